"""Ways to see a search. Each attaches to a context, and costs nothing when it is absent."""
