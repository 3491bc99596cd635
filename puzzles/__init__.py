"""Puzzles, each as one generator. `python -m puzzles --help` lists them."""
