"""What all the layers need, and that knows nothing of searches."""
