"""Search one instance, as the flags ask."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from nondet import LimitReached, Run, Search, Solution, Stats, UsageError, nondet
from puzzles.command.flags import wanted
from puzzles.command.kinds import Puzzle
from puzzles.command.signals import LEAST_SECONDS, Overdue, deadline, hand_over
from puzzles.readers.text import Instance

USUAL_WIDTH = 100
DEPTH_FIRST = ("dfs", "shuffled", "improving")


@dataclass
class Result:
    """What the search of one instance came to."""

    count: int = 0
    complete: bool = True
    solutions: list[Any] = field(default_factory=list)  # those that are not shown yet
    stats: Stats = field(default_factory=lambda: Stats(0, 0, 0, 0, 0, 0.0))
    limit: str | None = None  # what cut the search short
    is_interrupted: bool = False
    may_not_be_cheapest: bool = False
    position: tuple[int, ...] | None = None  # where to go on, if the search is unfinished and can be resumed


def without_search(instance: Instance, options: Namespace) -> Result | None:
    if instance.is_unread:
        return Result(complete=False, limit=f"no more time after {options.timeout:g} s, while reading it")
    return Result() if instance.impossible else None


class Plan:
    """The search of one instance, and how to get its answers."""

    def __init__(self, puzzle: Puzzle, instance: Instance, options: Namespace) -> None:
        program = nondet(puzzle.program, compiled=options.engine and options.engine == "compiled")
        self.options, self.spent = options, instance.seconds
        self.width = options.width or USUAL_WIDTH
        # A pruned search keeps only enough routes to be sure of one.
        self.pruned = puzzle.just_one and wanted(options) == 1
        search = program(*instance.args, **({"just_one": True} if self.pruned else {}))
        # That makes it a cheap probe for whether a search for all routes has any.
        self.probe = program(*instance.args, just_one=True) if puzzle.just_one and not self.pruned else None
        by_cost = instance.costed and (self.pruned or not options.count)
        self.strategy: str = options.strategy or ("best-first" if by_cost else puzzle.strategy)
        self._check_flags()
        search = self._ordered(search)
        try:
            self.search = search.after(instance.position)
        except UsageError:
            raise UsageError("--after needs a position whole and unchanged, as it was printed") from None

    def _check_flags(self) -> None:
        options, strategy = self.options, self.strategy
        is_resumed = len(options.after or ()) > 1
        if options.count and strategy in ("improving", "restarts"):
            raise UsageError(f"--count needs a strategy that gives every solution once, not {strategy}")
        if strategy == "restarts" and wanted(options) is None:
            raise UsageError("restarts gives samples without end, so --all needs --limit")
        if is_resumed and strategy not in DEPTH_FIRST:
            raise UsageError(f"--after goes on with a depth-first search, not with {strategy}")
        if is_resumed and self.pruned:
            raise UsageError("--after cannot go on with a search for one route: add --all or --count")
        if options.width and strategy != "beam":
            raise UsageError("--width needs --strategy beam")

    def _ordered(self, search: Search[Any]) -> Search[Any]:
        if self.strategy == "beam":
            return search.beam(self.width)
        ordered: Search[Any] = getattr(search, self.strategy.replace("-", "_"))()
        return ordered.improving() if self.strategy == "restarts" and self.pruned else ordered

    def _seconds_left(self) -> float | None:
        timeout: float | None = self.options.timeout
        return None if timeout is None else max(0, min(timeout, max(timeout, LEAST_SECONDS) - self.spent))

    def carry_out(self, show: Callable[[Any], None] | None = None) -> Result:
        """Run the search. Solutions go to `show` as they come, or else into the result."""
        if self.probe is not None:
            with self.probe.best_first().limit(seconds=self._seconds_left(), quiet=True).run() as probe:
                if not list(islice(probe, 1)) and probe.complete:
                    return Result(stats=probe.stats)
            self.spent += probe.stats.seconds
        # Most strategies come to the cheapest solution only at some point, so they have to see the search out.
        wants_cheapest = self.pruned or (self.strategy == "improving" and wanted(self.options) == 1)
        compares = wants_cheapest and self.strategy not in ("best-first", "deepening")
        search = self.search.detailed() if compares else self.search
        with search.limit(seconds=self._seconds_left()).run() as run:
            result = self._follow(run, compares, show)
        result.stats, result.count = run.stats, result.count if compares else run.stats.solutions
        skips_some = self.pruned or self.strategy == "improving"
        result.complete = run.complete and not (skips_some and result.count)
        if self.strategy == "beam" and not (run.complete or result.count or result.limit):
            result.limit = f"a beam of width {self.width} has missed any that there are"
        result.may_not_be_cheapest = self.strategy == "beam" and self.pruned and not run.complete
        # A position would lie behind the solutions that were held back to find the cheapest.
        with suppress(UsageError):
            result.position = None if compares or run.complete else run.position
        return result

    def _follow(self, run: Run[Any], compares: bool, show: Callable[[Any], None] | None) -> Result:
        """Take solutions until there are enough, or something stops the run."""
        result, options, seconds = Result(), self.options, self._seconds_left()

        def take(solution: Any) -> None:
            result.count += 1
            if not options.count:
                (show or result.solutions.append)(solution)

        try:
            with deadline(seconds, applies=lambda: run.stats.nodes == run.stats.solutions == 0):
                if options.count and wanted(options) is None:
                    run.count()
                even_so_far = self.strategy in ("improving", "restarts")
                hand_over(_cheapest(run, even_so_far) if compares else islice(run, wanted(options)), take)
        except (Overdue, LimitReached) as stop:
            is_late = isinstance(stop, Overdue) or (seconds is not None and run.stats.seconds >= seconds)
            result.limit = f"no more time after {options.timeout:g} s" if is_late else stop.args[0]
        except KeyboardInterrupt:
            result.limit, result.is_interrupted = "interrupted", True
        return result


def _cheapest(run: Run[Solution[Any]], even_so_far: bool) -> Iterator[Any]:
    best: list[Solution[Any]] = []
    try:
        for found in run:
            best = [min([*best, found], key=lambda solution: solution.cost)]
            if found.cost == 0:
                break
    except (LimitReached, KeyboardInterrupt):
        yield from (solution.value for solution in best if even_so_far)
        raise
    yield from (solution.value for solution in best)
