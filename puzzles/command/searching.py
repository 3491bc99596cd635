"""Search one instance, as the flags ask."""

import signal
import threading
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from nondet import LimitReached, Run, Search, Solution, Stats, UsageError
from puzzles.command.deadline import LEAST_SECONDS, Overdue, allowance, deadline
from puzzles.readers.text import Instance

MAX_TREE = 10_000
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
    position: tuple[int, ...] | None = None  # where to go on, if the search is unfinished and can be resumed


@dataclass(frozen=True)
class Plan:
    """A search, and how to get its answers."""

    search: Search[Any]
    strategy: str
    pruned: bool  # whether it keeps only enough routes to be sure of one
    probe: Search[Any] | None = None  # a far smaller search that has a solution if this one has
    spent: float = 0.0  # the seconds that the instance has taken so far

    @property
    def is_depth_first(self) -> bool:
        return self.strategy in DEPTH_FIRST

    @property
    def can_be_split(self) -> bool:
        return self.is_depth_first and not self.pruned


def ordered(search: Search[Any], strategy: str, options: Namespace, pruned: bool) -> Search[Any]:
    """Return the search under a strategy, or raise if that cannot give what the flags ask for."""
    if options.count and strategy in ("improving", "restarts"):
        raise UsageError(f"--count needs a strategy that gives every solution once, not {strategy}")
    if strategy == "restarts" and wanted(options) is None:
        raise UsageError("restarts gives samples without end, so --all needs --limit")
    if options.after is not None and options.after.within and strategy not in DEPTH_FIRST:
        raise UsageError(f"--after goes on with a depth-first search, not with {strategy}")
    if options.after is not None and options.after.within and pruned:
        raise UsageError("--after cannot go on with a search for one route: add --all or --count")
    if options.width and strategy != "beam":
        raise UsageError("--width needs --strategy beam")
    if strategy == "beam":
        return search.beam(options.width or USUAL_WIDTH)
    if strategy == "restarts" and pruned:
        return search.restarts().improving()
    modified: Search[Any] = getattr(search, strategy.replace("-", "_"))()
    return modified


def wanted(options: Namespace) -> int | None:
    """Return how many solutions the flags ask for, or None for all."""
    limit: int | None = options.limit
    return limit or (None if options.all or options.count else 1)


def without_search(instance: Instance, options: Namespace) -> Result | None:
    if instance.is_unread:
        return Result(complete=False, limit=f"{_no_more_time(options)}, while reading the file")
    return Result() if instance.impossible else None


def carry_out(plan: Plan, options: Namespace, show: Callable[[Any], None] | None = None) -> Result:
    """Run a plan. Solutions go to `show` as they come, or else into the result."""
    if plan.probe is not None:
        with plan.probe.limit(seconds=_seconds_left(plan, options), quiet=True).run() as probe:
            if not list(islice(probe, 1)) and probe.complete:
                return Result(stats=probe.stats)
        plan = replace(plan, spent=plan.spent + probe.stats.seconds)
    return _search(plan, options, show)


def _seconds_left(plan: Plan, options: Namespace) -> float | None:
    timeout: float | None = options.timeout
    return None if timeout is None else max(0, min(timeout, max(timeout, LEAST_SECONDS) - plan.spent))


def _no_more_time(options: Namespace) -> str:
    return f"no more time after {options.timeout:g} s"


def _search(plan: Plan, options: Namespace, show: Callable[[Any], None] | None) -> Result:
    result, seconds = Result(), _seconds_left(plan, options)
    by_cost = _must_compare_costs(plan, options)
    with (plan.search.detailed() if by_cost else plan.search).limit(seconds=seconds).run() as run:
        try:
            with deadline(allowance(seconds), applies=lambda: run.stats.nodes == run.stats.solutions == 0):
                _hand_over(
                    _solutions(run, plan, options),
                    None if options.count else show or result.solutions.append,
                    result,
                )
        except Overdue:
            result.limit = _no_more_time(options)
        except LimitReached as limit:
            timed_out = seconds is not None and run.stats.seconds >= seconds
            result.limit = _no_more_time(options) if timed_out else limit.args[0]
        except KeyboardInterrupt:
            result.limit, result.is_interrupted = "interrupted", True
    result.stats = run.stats
    result.count = result.count if by_cost else run.stats.solutions
    result.complete = run.complete and not ((plan.pruned or plan.strategy == "improving") and result.count)
    if plan.strategy == "beam" and not (run.complete or result.count or result.limit):
        result.limit = f"a beam of width {options.width or USUAL_WIDTH} has missed any that there are"
    # A position would lie behind the solutions that were held back to find the cheapest.
    result.position = None if by_cost else _position_of(run)
    return result


def _must_compare_costs(plan: Plan, options: Namespace) -> bool:
    """Most strategies come to the cheapest solution only at some point, so they have to see the search out."""
    wants_cheapest = plan.pruned or (plan.strategy == "improving" and wanted(options) == 1)
    return wants_cheapest and plan.strategy not in ("best-first", "deepening")


def _solutions(run: Run[Any], plan: Plan, options: Namespace) -> Iterable[Any]:
    if options.count and wanted(options) is None:
        run.count()
    if _must_compare_costs(plan, options):
        return _cheapest(run, even_so_far=plan.strategy in ("improving", "restarts"))
    return islice(run, wanted(options))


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


def _position_of(run: Run[Any]) -> tuple[int, ...] | None:
    with suppress(UsageError):
        return None if run.complete else run.position
    return None


class _CtrlC:
    """A signal handler that lets a solution be shown first, since the search's position is already behind it."""

    is_waiting = has_come = False

    def __call__(self, number: int, frame: object) -> None:
        if self.has_come or not self.is_waiting:
            raise KeyboardInterrupt
        self.has_come = True

    @contextmanager
    def installed(self) -> Iterator[None]:
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, self)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _hand_over(solutions: Iterable[Any], show: Callable[[Any], None] | None, result: Result) -> None:
    with (ctrl_c := _CtrlC()).installed():
        for solution in solutions:
            ctrl_c.is_waiting = True
            result.count += 1
            if show is not None:
                show(solution)
            ctrl_c.is_waiting = False
            if ctrl_c.has_come:
                raise KeyboardInterrupt
