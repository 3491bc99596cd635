"""How a search is to be run: all that its modifiers have said."""

from collections.abc import Callable
from typing import Any, NamedTuple

from nondet import strategies
from nondet.engine.bound import Bound
from nondet.engine.budget import Budget
from nondet.engine.context import Context
from nondet.engine.instructions import Call
from nondet.engine.interface import Engine, Strategy
from nondet.engine.ledger import Cost
from nondet.engine.plugins import Plugin
from nondet.search.engines import Adaptive
from nondet.strategies.positions import Bookmark, Position
from nondet.strategies.shuffle import Shuffler


class Parallelism(NamedTuple):
    """The arguments of `Search.parallel`."""

    workers: int | None
    executor: Any
    ordered: bool


class Settings(NamedTuple):
    """The engine and the modifiers of a search. A recorded search is pickled, so new fields go last."""

    engine: Callable[[Call, Context], Engine] = Adaptive
    strategy: Strategy = strategies.dfs
    seed: int | None = None
    """The seed of a shuffle."""
    nodes: int | None = None
    depth: int | None = None
    seconds: float | None = None
    quiet: bool = False
    detailed: bool = False
    parallel: Parallelism | None = None
    progress: float | None = None
    """The delay before the display appears."""
    improving: bool = False
    below: Cost | None = None
    """What even the first solution has to beat."""
    start: Position | None = None
    """Where an earlier iteration has stopped."""
    plugins: tuple[Callable[[Context], Plugin], ...] = ()
    """Each of these makes a plug-in for every iteration."""

    @property
    def has_modifiers(self) -> bool:
        return self[1:] != _UNMODIFIED

    @property
    def has_nothing_left(self) -> bool:
        """Whether the modifiers alone rule out every solution."""
        return (self.below is not None and self.below <= 0) or (
            self.start is not None and self.start.is_at_end
        )

    def budget(self) -> Budget:
        """Return the limits of an iteration that starts now."""
        return Budget(self.nodes, self.depth, self.seconds)

    def context(self, bound: Bound | None = None) -> Context:
        """Return the state of an iteration that starts now."""
        context = Context(self.budget(), bound or Bound(self.improving, self.below), self.strategy)
        if self.seed is not None:
            context.attach(Shuffler(self.seed, context.budget))
        if self.start is not None and self.start.has_cut:
            context.budget.cut(0)
        for make in self.plugins:
            context.attach(make(context))
        return context

    def bookmark(self, call: Call, context: Context) -> Bookmark:
        start = (self.start or Position())._replace(seed=self.seed, depth=self.depth, bound=self.below)
        return context.attach(Bookmark(call, start, context))


_UNMODIFIED = Settings()[1:]


class StoredSettings:
    """Opens settings that were pickled with three more fields, which no user's search has set."""

    def __new__(cls, *fields: Any) -> Any:
        settings = Settings(*fields[:10], *fields[13:])
        return settings._replace(parallel=settings.parallel and Parallelism(*settings.parallel))
