"""`@exhaustive`: a test that passes only if every branch does."""
