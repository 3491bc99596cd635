"""One iteration of a search."""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import chain
from time import monotonic
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

import more_itertools

from nondet.base.errors import LimitReached, OutOfTime, ReplayError, UsageError, locate, misuse
from nondet.base.formatting import show_path
from nondet.base.locations import caller, defined_at
from nondet.engine.arguments import watch
from nondet.engine.context import Context
from nondet.engine.instructions import Call, Host, current
from nondet.engine.ledger import Actions
from nondet.engine.plugins import Plugin
from nondet.engine.points import Leaf, Solutions
from nondet.engine.reach import Reach
from nondet.engine.replay.leaks import Leaks
from nondet.search.settings import Settings
from nondet.strategies.positions import Bookmark, resumed

T_co = TypeVar("T_co", covariant=True)

UNSETTLED = "That does not settle the answer: raise the limit"


class Solution(NamedTuple, Generic[T_co]):
    """A solution, with its cost and the path that `replay` takes to it.

    >>> nondet(lambda: choose("ab"))().detailed().all()
    [Solution(value='a', cost=0, path=(0,)), Solution(value='b', cost=0, path=(1,))]
    """

    value: T_co
    cost: float
    path: tuple[int, ...]


def detail(leaf: Leaf) -> Solution[Any]:
    return Solution(leaf.value, leaf.cost, leaf.path())


@dataclass(frozen=True)
class Stats:
    """What an iteration has done so far.

    >>> run = nondet(lambda: require(choose("abc") != "b"))().run()
    >>> run.count()
    2
    >>> run.stats
    Stats(nodes=3, failures=1, solutions=2, depth=1, replayed=0, seconds=...)
    """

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


def stats_of(context: Context, seconds: float) -> Stats:
    return Stats(context.nodes, context.failures, context.solutions, context.depth, context.replayed, seconds)


def serial(call: Call, settings: Settings, context: Context) -> Generator[Any, None, None]:
    """Give the solutions found in this process.

    The search is its thread's current one, except while the consumer has a solution.
    """
    detailed, bound = settings.detailed, context.bound
    is_plain = context.strategy.can_resume and not (
        detailed or bound.optimizing or settings.start is not None
    )
    with _Supervision(call, context):
        outer, current.host = current.host, context
        try:
            for leaf in _leaves(call, settings, context, outer):
                if type(leaf) is not Leaf:
                    assert isinstance(leaf, Solutions)
                    current.host = outer
                    try:
                        yield from leaf.values
                    finally:
                        outer, current.host = current.host, context
                    continue
                if not context.solutions:
                    context.audit(leaf)
                    context.wants_leaves = not is_plain
                if bound.optimizing or (not context.solutions and context.strategy.ranks_by_cost):
                    _check_estimates(call, leaf, context)
                solution = detail(leaf) if detailed else leaf.value
                if bound.optimizing:
                    bound.tighten(leaf)
                    bound.best = leaf.ledger.cost
                # No call comes between here and the `yield`, so Ctrl-C cannot part the count from the giving.
                context.solutions += 1
                context.leaf, current.host = leaf, outer
                try:
                    yield solution
                finally:
                    outer, current.host = current.host, context
                context.leaf = None
        finally:
            current.host = outer


def _check_estimates(call: Call, leaf: Leaf, context: Context) -> None:
    """A solution that is cheaper than an estimate on its way shows that cheaper ones may have been pruned."""
    highest = max([point.ledger.floor for point in leaf.point.lineage()], default=0)
    if highest > leaf.cost and not context.strategy.takes_guesses and not math.isclose(highest, leaf.cost):
        raise UsageError(
            f"an estimate is too high, so the cheapest solution may be missed: on the path {show_path(leaf.path())}, "
            f"cost plus estimate came to {highest}, but the solution costs {leaf.cost}. An estimate is the least "
            "that the rest can cost. Only beam() takes a mere guess",
            defined_at(call.function),
        )


def _leaves(call: Call, settings: Settings, context: Context, outer: Host | None) -> Iterator[Leaf]:
    engine = settings.engine(call, context)
    engine.is_hosted = outer is not None and outer.shield is not None
    leaves = context.strategy(engine, context)
    return leaves if settings.start is None else resumed(leaves, settings.start.place, context)


class _Supervision:
    """Watches the clock and the arguments during an iteration, and tidies up however it ends."""

    def __init__(self, call: Call, context: Context) -> None:
        self._call, self._context = call, context

    def __enter__(self) -> None:
        call, context = self._call, self._context
        if isinstance(outer := current.host, Context):
            for plugin in outer.plugins.all:
                plugin.on_nested_search(context)
        if (arguments := watch(call)) is not None:
            context.attach(arguments)
        # A search within another may be one of millions, and its code is part of the outer one's.
        if outer is None:
            context.attach(Leaks(call, Reach(call), context))
        self._context.budget.start_clock(self._context.request_check)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        context, budget = self._context, self._context.budget
        budget.stop_clock()
        context.streams.close_parked(error)
        # An `OutOfTime` that this search has not raised is meant for one that it is nested in.
        is_out_of_time = isinstance(error, OutOfTime) and budget.abandoned is not None
        if is_out_of_time:
            budget.exhaust()
            budget.leave_out(0)  # Nothing is known of what the engine had left, so it may cost anything.
        if error is None or is_out_of_time:
            context.audit()
        elif isinstance(error, Exception):
            locate(error, caller())
            _blame_arguments(context, error)
        return is_out_of_time


def _blame_arguments(context: Context, error: Exception) -> None:
    """Raise the error for a changed argument, if there is one, since it explains whatever went wrong later."""
    try:
        context.audit()
    except ReplayError as cause:
        if cause.args != error.args:
            raise cause from error


def gives_all(run: "Run[Any]") -> bool:
    """Tell whether a run that has ended has given every solution of its program."""
    context, settings = run._context, run._settings  # noqa: SLF001 (users have no need of this)
    return run.complete and not context.bound.optimizing and settings.start is None


def attach_to(run: "Run[Any]", plugin: Plugin) -> None:
    run._context.attach(plugin)  # noqa: SLF001 (users have no need of this)


def actions_taken(run: "Run[Any]") -> Actions:
    """Return the actions of the branch whose solution a run has just given."""
    leaf = run._context.leaf  # noqa: SLF001 (users have no need of it)
    if leaf is None:
        raise misuse("a step cannot be a parallel() search, since its actions would be lost")
    return leaf.ledger.actions


def engine_of(settings: Settings, context: Context) -> str:
    return context.engine.description if settings.parallel is None else "each worker's own choice"


def limit_reached(settings: Settings, context: Context, advice: str) -> LimitReached:
    """Return the error for an iteration that has left something out."""
    budget, resource = context.budget, "time"
    if budget.left_out is None:
        limit = budget.dropped_by
        advice = "That does not settle the answer: widen it, or use another strategy"
    elif not budget.spent:
        limit = f"limit(depth={settings.depth})"
    elif settings.seconds is None or (context.nodes >= budget.max_nodes and not budget.overdue):
        limit, resource = f"limit(nodes={settings.nodes})", "nodes"
    else:
        limit = f"limit(seconds={settings.seconds})"
    activity = f"The {resource} ran out while {budget.abandoned}. " if budget.abandoned else ""
    if resource == "time" and limit == f"limit(seconds={settings.seconds})":
        advice += f". The engine was {engine_of(settings, context)}"
    return LimitReached(
        f"{limit} left part of the search out, after {context.nodes:,} nodes and "
        f"{context.solutions:,} solutions. {activity}{advice}",
        caller(),
    )


@dataclass
class _End:
    """When and how an iteration has ended."""

    time: float | None = None
    is_exhausted: bool = False


def _to_end(
    solutions: Iterator[Any], settings: Settings, context: Context, end: _End
) -> Generator[Any, None, None]:
    try:
        yield from solutions
    finally:
        end.time = monotonic()
    end.is_exhausted = True
    if context.is_cut_short and not settings.quiet:
        raise limit_reached(
            settings, context, "Raise the limit, or pass quiet=True to iterate over what it allows"
        )


# With the `__next__` of `chain`, which is written in C, a solution costs no call of a Python function.
class Run(chain, Generic[T_co]):  # type: ignore[type-arg]
    """An iterator of solutions, as `Search.run` gives it. As a context manager, it ends the search on exit.

    >>> with nondet(lambda: choose("abc"))().run() as run:
    ...     next(run), next(run)
    ('a', 'b')
    """

    _solutions: Generator[Any, None, None]
    _settings: Settings
    _context: Context
    _end: _End

    def __new__(cls, solutions: Generator[Any, None, None], settings: Settings, context: Context) -> Self:
        solutions = _to_end(solutions, settings, context, end := _End())
        run = super().__new__(cls, solutions)
        run._solutions, run._settings, run._context, run._end = solutions, settings, context, end
        return run

    @property
    def complete(self) -> bool:
        """Whether the search ran to its end and left nothing out.

        >>> run = nondet(lambda: choose("abc"))().limit(nodes=2, quiet=True).run()
        >>> list(run), run.complete
        (['a', 'b'], False)
        """
        context = self._context
        return self._end.is_exhausted and not context.is_cut_short and context.budget.dropped_by is None

    @property
    def position(self) -> tuple[int, ...]:
        """Where a depth-first search has got to. `Search.after` goes on from there, in any process.

        >>> letters = nondet(lambda: choose("abc"))()
        >>> with letters.run() as run:
        ...     next(run)
        'a'
        >>> letters.after(run.position).all()
        ['b', 'c']
        """
        bookmark, parallel = self._context.plugins.find(Bookmark), self._settings.parallel
        if bookmark is None or (parallel is not None and not parallel.ordered):
            raise misuse(
                "a run has a position only under dfs() or shuffled(), and if its solutions come in order"
            )
        return bookmark.position(
            is_at_end=self._end.is_exhausted and not self._context.budget.spent
        ).encoded()

    @property
    def engine(self) -> str:
        """Either "compiled", or "replay" and the reason for that, with its line.

        >>> run = nondet(lambda: (yield choice("abc")))().run()
        >>> next(run), run.engine
        ('a', 'replay, since the search has been short')
        """
        return engine_of(self._settings, self._context)

    @property
    def stats(self) -> Stats:
        """What the search has done so far.

        >>> run = nondet(lambda: choose("abc"))().run()
        >>> next(run), run.stats.nodes
        ('a', 1)
        """
        return stats_of(self._context, (self._end.time or monotonic()) - self._context.budget.started)

    if TYPE_CHECKING:

        def __next__(self) -> T_co: ...

    def count(self) -> int:
        """Run to the end, and return the number of solutions not yet taken. None is copied or sent.

        >>> run = nondet(lambda: choose("abc"))().run()
        >>> next(run), run.count()
        ('a', 2)
        """
        before = self._context.solutions
        self._context.discard_values()
        more_itertools.consume(self)
        return self._context.solutions - before

    def close(self) -> None:
        """End the search now.

        >>> run = nondet(lambda: choose("abc"))().run()
        >>> run.close()
        >>> list(run), run.complete
        ([], False)
        """
        self._end.time = self._end.time or monotonic()
        self._solutions.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        is_early = self._end.time is None
        self.close()
        if is_early and error is None:
            self._context.audit()
