"""The nodes of the search of a model: the domains after propagation, and the choice that comes next.

Under a bound there are two sets of domains. To find a best solution quickly, the best cost so far has to prune as a
rule would. But that cost depends on when a node is reached, and if it narrowed the domains that choices are made from,
a path would mean one thing under `best` and another when it is replayed, or in another worker. So a node keeps plain
domains, which depend on its path alone and give the options, and bounded ones, which also have the objective below the
bound. The invariant is that bounded domains only ever end a branch, and only one in which no solution beats the bound.
They are propagated first, since most branches end there.
"""

from fractions import Fraction
from typing import Any, NamedTuple, NoReturn

from nondet.base.errors import UsageError
from nondet.domains.modelling.evaluation import shown_value
from nondet.domains.modelling.expressions import Expression, Variable
from nondet.domains.modelling.rules import Broken
from nondet.domains.propagation.branching import Brancher
from nondet.domains.propagation.building import Built
from nondet.domains.propagation.network import Cells, Contradiction, Propagation
from nondet.domains.propagation.stages import Beaten, Stage
from nondet.domains.propagation.stores import Interval
from nondet.engine.costs import cost_affects_search, within_bound
from nondet.engine.instructions import fail

_LEVELS_BETWEEN_CHECKS = 8


def first_propagation(built: Built) -> Propagation:
    """Run all the propagators and checks on the whole domains."""
    network = built.network
    propagation = Propagation(network, network.initial, range(len(network.propagators)))
    propagation.log += range(len(network.initial))
    try:
        propagation.settle()
        propagation.check()
    except Contradiction as contradiction:
        _fail(contradiction)
    return propagation


def _fail(contradiction: Contradiction) -> NoReturn:
    fail(None if contradiction.rule is None else Broken(contradiction.rule))


class Prices:
    """Turns the loss, which is the objective as a whole number to be made least, into the search's cost."""

    def __init__(self, built: Built, cells: Cells) -> None:
        goal, objective = built.goal, built.problem.objective
        assert goal is not None and objective is not None and built.loss is not None
        self.loss = built.loss
        self._scale, self._notation = goal.scale, objective.expression.notation
        # A cost cannot be negative, so such a loss is counted from the least that it could be.
        self._origin = 0 if self.loss.bounds(cells)[0] >= 0 else goal.linear.low
        if self._origin and cost_affects_search():
            raise UsageError(
                "this objective is maximized or can be negative, so its cost is counted from the model's own "
                "limit, and cannot be compared with that of another branch or model. Minimize something "
                "that is never negative, such as a fixed ceiling less the gain",
                objective.location,
            )

    def cost(self, loss: int) -> Any:
        above = loss - self._origin
        return self._notation.present(above if self._scale == 1 else Fraction(above, self._scale))

    def limit(self, cells: Cells, last: int | None) -> int | None:
        """Return the greatest loss that the search still wants, or None if it wants all that can be."""
        if last is not None and within_bound(self.cost(last)) and not within_bound(self.cost(last + 1)):
            return last
        low, high = self.loss.bounds(cells)
        if within_bound(self.cost(high)):
            return None
        low -= 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if within_bound(self.cost(middle)) else (low, middle)
        return low


class _Tree(NamedTuple):
    """What all the nodes of a model share."""

    built: Built
    brancher: Brancher
    prices: Prices | None


class _Domains(NamedTuple):
    """The outcome of a propagation."""

    cells: Cells
    queue: set[int]
    """The propagators that still had work to do."""
    limit: int | None = None
    """The greatest loss that these allow for, if they depend on the best solution so far."""


class Node(Stage):
    """A stage with its domains. Nothing changes one, so all the runs that pass through it share it."""

    def __init__(self, tree: _Tree, propagation: Propagation, depth: int, bounded: _Domains | None) -> None:
        self._tree, self._depth, self._bounded = tree, depth, bounded
        self._branch = tree.brancher.branch(propagation.cells)
        if self._branch is None:
            # A user's propagator may read a variable that it has not listed.
            propagation.queue |= propagation.network.of_users
            propagation.settle(may_stop_early=False)
        self._domains = _Domains(propagation.cells, propagation.queue)
        label, options = (None, ()) if self._branch is None else self._branch[:2]
        super().__init__(label, options, self._floor(), tree.built.problem.shape)

    @staticmethod
    def root(built: Built) -> "Node":
        propagation = first_propagation(built)
        prices = None if built.goal is None else Prices(built, propagation.cells)
        try:
            root = Node(_Tree(built, Brancher(built), prices), propagation, 0, None)
        except Contradiction as contradiction:
            _fail(contradiction)
        root.problem = built.problem
        return root

    def after(self, option: Any, heeds_bound: bool = True) -> Stage:
        prices, bounded = self._tree.prices, self._bounded
        limit = None
        if heeds_bound and prices is not None:
            limit = prices.limit(self._domains.cells, bounded and bounded.limit)
        try:
            bounded = None if limit is None else self._bounded_after(option, limit)
        except Contradiction:
            assert prices is not None and limit is not None
            return Beaten(None, (), prices.cost(limit + 1))
        try:
            propagation = Propagation(self._tree.built.network, *self._domains[:2])
            self._take(propagation, option, is_checked=bounded is None)
            return Node(self._tree, propagation, self._depth + 1, bounded)
        except Contradiction as contradiction:
            _fail(contradiction)

    def _bounded_after(self, option: Any, limit: int) -> _Domains:
        prices, start = self._tree.prices, self._bounded
        assert prices is not None
        if start is None or start.limit is None or start.limit < limit:
            start = self._domains
        propagation = Propagation(self._tree.built.network, start.cells, start.queue)
        propagation.runs_users_code = False  # Its `fail` would end the branch without telling what it costs.
        prices.loss.clamp(propagation, prices.loss.bounds(start.cells)[0], limit)
        self._take(propagation, option, is_checked=True)
        return _Domains(propagation.cells, propagation.queue, limit)

    def _take(self, propagation: Propagation, option: Any, is_checked: bool) -> None:
        assert self._branch is not None
        self._branch.take(propagation, option)
        propagation.settle()
        is_classic = self._tree.built.problem.is_classic
        if is_checked and not (is_classic and (self._depth + 1) % _LEVELS_BETWEEN_CHECKS):
            propagation.check()

    def _floor(self) -> Any:
        built, _, prices = self._tree
        cells = self._domains.cells
        if prices is not None:
            return prices.cost(prices.loss.bounds(cells)[0])
        if not built.problem.costs:
            return None
        stores = map(built.layout.store, built.problem.costs)
        return sum(
            it.bounds(cells)[0] if isinstance(it, Interval) else min(it.values(cells)) for it in stores
        )

    def value_of(self, expression: Expression) -> Any:
        return shown_value(expression, self._value_of_root)

    def _value_of_root(self, variable: Variable[Any]) -> Any:
        return self._tree.built.layout.stores[variable].only(self._domains.cells)
