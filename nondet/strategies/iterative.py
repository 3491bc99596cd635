"""Strategies that go over the tree from its root again and again."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import count

from nondet.base.errors import ReplayError
from nondet.engine.bound import Bound
from nondet.engine.context import Context
from nondet.engine.interface import Engine, Strategy
from nondet.engine.ledger import Cost
from nondet.engine.plugins import Skipping
from nondet.engine.points import Leaf
from nondet.engine.shares import Estimate
from nondet.engine.visits import NoVisitTable, RememberingVisitTable, VisitTable
from nondet.strategies.depth_first import leave_out
from nondet.strategies.shuffle import Shuffler, nth_seed

ATTEMPT_NODES = 128
"""The nodes that the shortest attempts of `restarts` may take."""


class _Ceiling(Bound):
    """The bound of one pass, which allows its own cost."""

    __slots__ = ()

    reason = "too expensive for this pass"

    def __init__(self, cost: Cost) -> None:
        super().__init__(cost=cost, keeps_ties=True)


@dataclass(frozen=True, order=True)
class _Reach:
    """How far a pass goes, or has to go to meet a solution. Depth counts only where there is no cost."""

    cost: Cost
    depth: float

    @staticmethod
    def of(leaf: Leaf) -> "_Reach":
        """An estimate that is too high, if only by rounding, puts a solution into a later pass than its cost would."""
        cost = max([leaf.ledger.floor, *(point.ledger.floor for point in leaf.point.lineage())])
        return _Reach(cost, _ANY_DEPTH if cost else leaf.depth)


_ANY_DEPTH = float("inf")


class Deepening(Strategy):
    """Korf's IDA*. Until a pass meets a cost, the passes go one choice deeper each time."""

    name, ranks_by_cost, skipping = "deepening", True, Skipping.BY_PATH

    def __call__(self, engine: Engine, context: Context) -> Iterator[Leaf]:
        bound, visits = context.bound, context.visits
        context.attach(Estimate())
        try:
            yield from _Passes(engine, context).leaves()
        finally:
            context.bound, context.visits = bound, visits


class _Passes:
    """The passes of one iteration. Each gives the solutions that lie beyond the reach of the one before it."""

    def __init__(self, engine: Engine, context: Context) -> None:
        self._engine, self._context = engine, context
        self._bound, self._own_visits = context.bound, context.visits
        self._covered = _Reach(-1, 0)
        self._given = 0

    def leaves(self) -> Iterator[Leaf]:
        context, budget = self._context, self._context.budget
        reach: _Reach | None = _Reach(0, 0)
        self._use(RememberingVisitTable(by_depth=True))
        while reach is not None and not self._bound.beats(reach.cost):
            if reach.cost and not self._covered.cost:
                self._use(self._own_visits if budget.limits_depth else RememberingVisitTable(by_depth=False))
            following = yield from self._pass(reach)
            self._covered, reach = reach, following
        context.visits.clear()

    def _use(self, visits: VisitTable) -> None:
        if not isinstance(self._own_visits, NoVisitTable):
            self._context.visits = visits

    def _pass(self, reach: _Reach) -> Generator[Leaf, None, _Reach | None]:
        """Give the new solutions within a reach, and return the next reach if there is to be another pass."""
        context, budget = self._context, self._context.budget
        context.bound = ceiling = _Ceiling(reach.cost)
        given_before, met_again, goes_deeper = self._given, 0, False
        for found in self._engine.explore(context.new_pass(), int(min(reach.depth, budget.max_depth))):
            if not isinstance(found, Leaf):
                if budget.spent:
                    # The passes before this one have covered all that is cheaper.
                    budget.leave_out(reach.cost)
                elif found.depth < budget.max_depth:
                    goes_deeper = True
                else:
                    leave_out(found, budget)
            elif _Reach.of(found) <= self._covered:
                met_again += 1
            else:
                self._given += 1
                yield found
                if self._bound.beats(reach.cost):
                    return None
        if budget.spent:
            return None
        if met_again > given_before or (met_again < given_before and not context.visits.is_used):
            raise _passes_differ(given_before, met_again)
        if goes_deeper:
            return _Reach(0, reach.depth + 1 if ceiling.least_beaten is None else _ANY_DEPTH)
        return None if ceiling.least_beaten is None else _Reach(ceiling.least_beaten, _ANY_DEPTH)


def _passes_differ(before: int, now: int) -> ReplayError:
    return ReplayError(
        f"deepening() found {before:,} solutions within a bound, and in a later pass {now:,} within the same bound. "
        "Likely causes: an estimate that is too high; a recorded function, which each pass calls again, "
        "that gave something else; state outside the program"
    )


@dataclass(frozen=True)
class Restarts(Strategy):
    """Shuffled attempts on the schedule of Luby, Sinclair and Zuckerman, of which each ends at its first solution."""

    seed: int
    name, ends, skipping = "restarts", False, Skipping.BY_PATH

    def __call__(self, engine: Engine, context: Context) -> Iterator[Leaf]:
        budget = context.budget
        context.attach(Estimate())
        for attempt in count(1):
            shuffler = context.attach(Shuffler(nth_seed(self.seed, attempt), budget))
            context.start_slice(ATTEMPT_NODES * luby(attempt))
            try:
                leaf = _first_leaf(engine, context)
            finally:
                context.plugins.remove(shuffler)
                is_unfinished = budget.spent
                budget.end_slice()
            if leaf is not None:
                yield leaf
                if not leaf.depth or context.bound.beats(0):
                    return  # With no choice there is no other order, and nothing is cheaper than free.
            elif not is_unfinished or not budget.allows(context.nodes):
                return


def _first_leaf(engine: Engine, context: Context) -> Leaf | None:
    for found in engine.explore(context.new_pass(), context.budget.max_depth):
        if isinstance(found, Leaf):
            return Leaf(found.value, found.point, found.index, found.ledger)  # This outlasts the descent.
        leave_out(found, context.budget)
    return None


def luby(number: int) -> int:
    """Return a term of 1, 1, 2, 1, 1, 2, 4, 1, ..., counting from 1."""
    while number & (number + 1):
        number -= (1 << (number.bit_length() - 1)) - 1
    return (number + 1) // 2
