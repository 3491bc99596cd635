"""Strategies decide which choice point an engine explores next. None of them runs a program."""

from nondet.strategies.iterative import Restarts, deepening
from nondet.strategies.queues import Beam, Strategy, best_first, bfs, dfs, fair

__all__ = ["Beam", "Restarts", "Strategy", "best_first", "bfs", "deepening", "dfs", "fair"]
