"""The tables behind `visit`. Each tells whether a branch that reaches a key is worth going on with."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from nondet.base.errors import UsageError
from nondet.engine.ledger import Cost


class VisitTable:
    """The least cost at which each key has been reached."""

    def __init__(self) -> None:
        self._reached: dict[Hashable, Any] = {}

    def admits(self, key: Hashable, cost: Cost, depth: int) -> bool:
        """Tell whether this is a better way to the key than all before it, and remember it if so."""
        before = self._reached.get(key)
        if before is not None and before <= cost:
            return False
        self._reached[key] = cost
        return True

    @property
    def is_used(self) -> bool:
        return bool(self._reached)

    def clear(self) -> None:
        self._reached.clear()


class _Route(NamedTuple):
    """A way by which a key was reached."""

    cost: Cost
    depth: int


class DepthAwareVisitTable(VisitTable):
    """The table under a depth limit, where a short and expensive route may reach what a cheap one cannot."""

    def admits(self, key: Hashable, cost: Cost, depth: int) -> bool:
        routes: list[_Route] = self._reached.get(key, [])
        if any(route.cost <= cost and route.depth <= depth for route in routes):
            return False
        unbeaten = [route for route in routes if route.cost < cost or route.depth < depth]
        self._reached[key] = [*unbeaten, _Route(cost, depth)]
        return True


class RememberingVisitTable(VisitTable):
    """The table of a search in passes, of which each covers all that the ones before it did.

    A way that is worse than one of an earlier pass is refused at once, since this pass will meet that too.
    An equal way is not: it may be the same one. Where there are no costs, the better way is the shorter.
    """

    def __init__(self, by_depth: bool) -> None:
        super().__init__()
        self._by_depth = by_depth
        self._earlier: dict[Hashable, Any] = {}

    def admits(self, key: Hashable, cost: Cost, depth: int) -> bool:
        length: Cost = depth if self._by_depth else cost
        if self._earlier.get(key, length) < length:
            return False
        return super().admits(key, length, depth)

    def clear(self) -> None:
        self._earlier.update(self._reached)
        super().clear()


class NoVisitTable(VisitTable):
    """Stands in where `visit` would give wrong answers, and says why."""

    def __init__(self, reason: str) -> None:
        super().__init__()
        self._reason = reason

    def admits(self, key: Hashable, cost: Cost, depth: int) -> bool:
        raise UsageError(self._reason)
