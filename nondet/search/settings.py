"""How a search is to be run: all that its modifiers have said."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from nondet import strategies
from nondet.base.locations import Location
from nondet.engine.bound import Bound
from nondet.engine.budget import Budget
from nondet.engine.context import Context
from nondet.engine.instructions import Call
from nondet.engine.interface import Engine, Skipping
from nondet.engine.ledger import Cost
from nondet.engine.records import Outcome
from nondet.engine.replay import Replay
from nondet.engine.replay.follow import narrow
from nondet.engine.visits import NoVisitTable
from nondet.strategies.positions import Bookmark, Position
from nondet.strategies.shuffle import shuffler


class Parallelism(NamedTuple):
    """The arguments of `Search.parallel`."""

    workers: int | None
    executor: Any
    ordered: bool


class Settings(NamedTuple):
    """The engine and the modifiers of a search. A recorded search is pickled, so new fields go last."""

    engine: Callable[[Call, Context], Engine] = Replay
    strategy: strategies.Strategy = strategies.dfs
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
    prefix: tuple[int, ...] = ()
    """What every path is to start with, under `dfs`."""
    visit_refusal: str | None = None
    """Why the program may not use `visit`, if it may not."""
    skipping: Skipping | None = None
    """What the strategy allows, if it is not one of the modifiers'."""
    improving: bool = False
    below: Cost | None = None
    """What even the first solution has to beat."""
    start: Position | None = None
    """Where an earlier iteration has stopped."""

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

    def context(
        self,
        bound: Bound | None = None,
        script: list[Outcome] | None = None,
        warn: Callable[[str, Location], None] | None = None,
    ) -> Context:
        """Return the state of an iteration that starts now."""
        visits = None if self.visit_refusal is None else NoVisitTable(self.visit_refusal)
        context = Context(self.budget(), bound or Bound(self.improving, self.below), visits, script, warn)
        is_plain_dfs = self.strategy is strategies.dfs and self.seed is None and self.parallel is None
        context.skipping = self.skipping or (Skipping.LAZILY if is_plain_dfs else Skipping.BY_PATH)
        context.ranks_by_cost = isinstance(self.strategy, strategies.Beam) or self.strategy in _CHEAPEST_FIRST
        if self.seed is not None:
            context.hooks.append(shuffler(self.seed, context.budget))
        if self.start is not None:
            context.to_skip = self.start.skip
            if self.start.has_cut:
                context.budget.cut(0)
        if self.prefix:
            context.hooks.append(partial(narrow, path=self.prefix))
        return context

    def bookmark(self, context: Context) -> Bookmark | None:
        """Return what keeps the position of an iteration, if it is of a kind that has one."""
        if self.strategy is not strategies.dfs or (self.parallel is not None and not self.parallel.ordered):
            return None
        start = self.start or Position()
        bookmark = Bookmark(start._replace(seed=self.seed, depth=self.depth, bound=self.below), context)
        if self.parallel is None:
            context.monitors.append(bookmark.move_to_node)
        return bookmark


_CHEAPEST_FIRST = (strategies.best_first, strategies.deepening)
_UNMODIFIED = Settings()[1:]
