"""Nondeterministic programming: say `yield choice(...)` and `yield fail`, and explore every branch."""

from nondet.checking.states import CheckResult, check
from nondet.checking.testing import exhaustive
from nondet.checking.threads import Deadlock, interleave, wait
from nondet.errors import (
    CompileWarning,
    LimitReached,
    NondetError,
    NoSolution,
    ReplayError,
    TooManySolutions,
    UsageError,
)
from nondet.instructions import Nondet, choice, choose, cost, fail, note, pick, record, require, visit
from nondet.program import nondet
from nondet.run import Run, Solution, Stats
from nondet.search import Search

__all__ = [
    "CheckResult",
    "CompileWarning",
    "Deadlock",
    "LimitReached",
    "NoSolution",
    "Nondet",
    "NondetError",
    "ReplayError",
    "Run",
    "Search",
    "Solution",
    "Stats",
    "TooManySolutions",
    "UsageError",
    "check",
    "choice",
    "choose",
    "cost",
    "exhaustive",
    "fail",
    "interleave",
    "nondet",
    "note",
    "pick",
    "record",
    "require",
    "visit",
    "wait",
]
