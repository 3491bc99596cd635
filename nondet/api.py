"""The public names, which `nondet` itself loads when one of them is first used."""

from nondet.base.errors import (
    CompileWarning,
    LimitReached,
    NondetError,
    NoSolution,
    ReplayError,
    TooManySolutions,
    UsageError,
)
from nondet.checking.interleave import interleave, wait
from nondet.checking.results import CheckResult
from nondet.checking.states import check
from nondet.engine.instructions import Nondet, choice, choose, cost, fail, note, pick, record, require, visit
from nondet.observers.explain import Explanation, Step
from nondet.observers.tree import Tree
from nondet.observers.why import Cause, Why
from nondet.search.program import nondet
from nondet.search.run import Run, Solution, Stats
from nondet.search.search import Search
from nondet.testing.decorator import exhaustive
from nondet.world.deadlock import Deadlock

__all__ = [
    "Cause",
    "CheckResult",
    "CompileWarning",
    "Deadlock",
    "Explanation",
    "LimitReached",
    "NoSolution",
    "Nondet",
    "NondetError",
    "ReplayError",
    "Run",
    "Search",
    "Solution",
    "Stats",
    "Step",
    "TooManySolutions",
    "Tree",
    "UsageError",
    "Why",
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
