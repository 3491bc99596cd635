"""Strategies decide which choice point an engine explores next. None of them runs a program."""

from nondet.strategies.depth_first import dfs
from nondet.strategies.iterative import Deepening, Restarts
from nondet.strategies.queues import Beam, BestFirst, BreadthFirst, Fair

bfs, fair, best_first, deepening = BreadthFirst(), Fair(), BestFirst(), Deepening()

__all__ = [
    "Beam",
    "Restarts",
    "best_first",
    "bfs",
    "deepening",
    "dfs",
    "fair",
]  # Stored paths look for these here.
