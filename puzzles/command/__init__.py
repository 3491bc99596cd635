"""`python -m puzzles`. To add a puzzle, write its generator and give it a line in `kinds`."""
