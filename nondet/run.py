"""One iteration of a search."""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NamedTuple, Self, TypeVar

import more_itertools

from nondet import strategies
from nondet.engine.arguments import watch
from nondet.engine.base import ENDLESS, Engine
from nondet.engine.context import Context
from nondet.engine.follow import narrow
from nondet.engine.options import close_all
from nondet.engine.replay import Replay
from nondet.errors import LimitReached, NondetError, ReplayError
from nondet.instructions import Call, current
from nondet.places import caller, in_library

T_co = TypeVar("T_co", covariant=True)


class Solution(NamedTuple, Generic[T_co]):
    """A solution, with its cost and the path that `replay` takes to it."""

    value: T_co
    cost: float
    path: tuple[int, ...]


@dataclass(frozen=True)
class Stats:
    """What an iteration has done so far."""

    nodes: int
    """Options tried."""
    failures: int
    """Branches that failed or were pruned."""
    solutions: int
    depth: int
    """Choices on the longest path."""
    replayed: int
    """Choices made again on the way to a node."""
    seconds: float
    """Time from the start of the iteration to its end, or to now."""


class Settings(NamedTuple):
    """How a search is to be run."""

    engine: Callable[[Call, Context], Engine] = Replay
    strategy: strategies.Strategy = strategies.dfs
    seed: int | None = None  # of a shuffle
    nodes: int | None = None
    depth: int | None = None
    seconds: float | None = None
    quiet: bool = False
    detailed: bool = False
    parallel: tuple[int | None, Any, bool] | None = None  # workers, executor, ordered
    progress: float | None = None  # the delay
    prefix: tuple[int, ...] = ()  # that every path is to start with, under dfs

    def context(self, cls: type[Context] = Context) -> Context:
        context = cls()
        if self.nodes is not None or self.seconds is not None:
            context.max_depth = context.max_width = context.max_frontier = ENDLESS
            context.max_nodes = ENDLESS if self.nodes is None else self.nodes
        if self.depth is not None:
            context.max_depth, context.depth_limited = self.depth, True
        if self.seed is not None:
            context.hook = strategies.shuffler(self.seed, context)
        elif self.prefix:
            context.hook = partial(narrow, path=self.prefix)
        return context


def serial(call: Call, settings: Settings, context: Context) -> Generator[Any, None, None]:
    """Give the solutions found in this process. The search is the thread's current one only meanwhile."""
    context.arguments = watch(call)
    if context.arguments is not None:
        context.next_audit = 0
    context.arm()
    detailed, optimizing = settings.detailed, context.optimizing
    outer, current.host = current.host, context
    try:
        for value, point, index, ledger in settings.strategy(settings.engine(call, context), context):
            if not context.solutions:
                context.audit()
            context.solutions += 1
            if optimizing:
                context.tighten(ledger[0], point)
            current.host = outer
            try:
                yield Solution(value, ledger[0], point.path(index, ledger)) if detailed else value
            finally:
                outer, current.host = current.host, context
    except Exception as error:
        if isinstance(error, NondetError) and (error._place is None or in_library(error._place.file)):
            error._place = caller()
        _blame_arguments(context, error)
        raise
    else:
        context.audit()
    finally:
        current.host = outer
        if context.parked:
            close_all(context.parked)


def _blame_arguments(context: Context, error: Exception) -> None:
    """A changed argument explains whatever went wrong after it."""
    try:
        context.audit()
    except ReplayError as cause:
        if cause.args != error.args:
            raise cause from error


class Run(Generic[T_co]):
    """An iterator of solutions. As a context manager, it ends the search on exit."""

    def __init__(self, solutions: Generator[Any, None, None], settings: Settings, context: Context) -> None:
        self._settings, self._context = settings, context
        self._started = time.monotonic()
        self._ended: float | None = None
        self._exhausted = False
        if settings.seconds is not None:
            context.deadline = self._started + settings.seconds
        self._solutions = solutions

    @property
    def complete(self) -> bool:
        """Whether the search ran to its end and left nothing out."""
        return self._exhausted and self._context.left_out is None

    @property
    def stats(self) -> Stats:
        c, seconds = self._context, (self._ended or time.monotonic()) - self._started
        return Stats(max(c.nodes, 0), c.failures, c.solutions, c.depth, c.replayed, seconds)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T_co:
        try:
            for solution in self._solutions:
                return solution  # type: ignore[no-any-return]
        except BaseException:
            self._ended = time.monotonic()
            raise
        if self._ended is None:
            self._ended, self._exhausted = time.monotonic(), True
            if self._context.left_out is not None and not self._settings.quiet:
                raise self._limit_reached()
        raise StopIteration

    def count(self) -> int:
        """Run to the end, and return the number of solutions not yet taken. None is copied or sent."""
        before, self._context.wants_values = self._context.solutions, False
        more_itertools.consume(self)
        return self._context.solutions - before

    def _limit_reached(self) -> LimitReached:
        settings, context = self._settings, self._context
        if not context.spent:
            limit = f"depth={settings.depth}"
        elif settings.nodes is not None and context.nodes >= settings.nodes:
            limit = f"nodes={settings.nodes}"
        else:
            limit = f"seconds={settings.seconds}"
        return LimitReached(
            f"limit({limit}) left part of the search out, after {context.nodes:,} nodes and "
            f"{context.solutions:,} solutions. "
            "Raise the limit, or pass quiet=True to iterate over what it allows",
            caller(),
        )

    def close(self) -> None:
        """End the search now."""
        self._ended = self._ended or time.monotonic()
        self._solutions.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        early = self._ended is None
        self.close()
        if early and error is None:
            self._context.audit()
