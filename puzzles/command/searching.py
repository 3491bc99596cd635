"""Search one instance, as the flags ask."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from nondet import LimitReached, Search, Stats

MAX_TREE = 10_000


@dataclass
class Result:
    """What the search of one instance came to."""

    count: int = 0
    complete: bool = True
    solutions: list[Any] = field(default_factory=list)  # those that are not shown yet
    stats: Stats = field(default_factory=lambda: Stats(0, 0, 0, 0, 0, 0.0))
    limit: str | None = None  # what cut the search short


@dataclass(frozen=True)
class Plan:
    """A search, and how to get its answers."""

    search: Search[Any]
    strategy: str
    pruned: bool  # whether it keeps only enough routes to be sure of one

    @property
    def can_be_split(self) -> bool:
        return self.strategy in ("dfs", "shuffled") and not self.pruned


def wanted(options: Namespace) -> int | None:
    """Return how many solutions the flags ask for, or None for all."""
    limit: int | None = options.limit
    return limit or (None if options.all or options.count else 1)


def carry_out(plan: Plan, options: Namespace, show: Callable[[Any], None] | None = None) -> Result:
    """Run a plan. Solutions go to `show` as they come, or else into the result."""
    result = Result()
    # Other strategies come to the cheapest at some point, so they have to see a pruned search out.
    by_cost = plan.pruned and plan.strategy != "best-first"
    with (plan.search.detailed() if by_cost else plan.search).run() as run:
        try:
            if options.count and wanted(options) is None:
                run.count()
            solutions: Iterable[Any] = islice(run, wanted(options))
            if by_cost:
                solutions = [found.value for found in sorted(run, key=lambda found: found.cost)[:1]]
            for solution in solutions:
                result.count += 1
                if not options.count:
                    (show or result.solutions.append)(solution)
        except LimitReached as limit:
            timed_out = options.timeout is not None and run.stats.seconds >= options.timeout
            result.limit = f"no more time after {options.timeout:g} s" if timed_out else limit.args[0]
    result.count = result.count if by_cost else run.stats.solutions
    result.complete, result.stats = run.complete and not (plan.pruned and result.count), run.stats
    return result
