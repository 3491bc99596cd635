"""The tables behind `visit`. Each tells whether a branch that reaches a key is worth going on with."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, TypeAlias

from nondet.base.errors import UsageError
from nondet.engine.ledger import Cost


class CallSite(NamedTuple):
    """Where a program has yielded a call."""

    function: int
    """The id of its code."""
    line: int | None
    column: int | None


Scope: TypeAlias = tuple[CallSite, ...]
"""The places of the calls that a `visit` is within, less each cycle of a recursion.

What follows a call depends on where it was made, so only visits with the same scope share their keys.
"""


class Scopes:
    """Works scopes out. It remembers those of recent calls, or a deep recursion would take quadratic time."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[object, Scope]] = {}

    def within(self, function: int, calls: Iterable[tuple[object, CallSite]]) -> Scope:
        """`calls` has an object that stands for each call in progress, with its place, the innermost first."""
        new = []
        scope: Scope = ()
        for call, site in calls:
            if id(call) in self._known:
                scope = self._known[id(call)][1]
                break
            new.append((call, site))
        if len(self._known) > 1000:
            self._known.clear()
        for call, site in reversed(new):
            self._known[id(call)] = call, (scope := entered(site, scope))
        return seen_from(function, scope)


def entered(site: CallSite, scope: Scope) -> Scope:
    """Return the scope within a call that is made in this one."""
    return *seen_from(site.function, scope), site


def seen_from(function: int, scope: Scope) -> Scope:
    for depth, site in enumerate(scope):
        if site.function == function:
            return scope[:depth]
    return scope


class VisitTable:
    """The least cost at which each key has been reached."""

    def __init__(self) -> None:
        self._reached: dict[Hashable, Any] = {}
        self.latest_node = -2
        """The count of nodes when a key was last admitted."""
        self._latest: tuple[Hashable, Any, int]

    def enter(self, key: Hashable, cost: Cost, depth: int, node: int) -> bool:
        """Tell whether this is a better way to the key than all before it, and remember it if so."""
        before = self._reached.get(key)
        if before is not None and before <= cost:
            return False
        self._reached[key], self.latest_node, self._latest = cost, node, (key, before, depth)
        return True

    def readmits(self, cost: Cost) -> bool:
        """Judge the latest key again, since its node has paid more. That cost may belong to the step to the key."""
        self.retract()
        key, _, depth = self._latest
        return self.enter(key, cost, depth, self.latest_node)

    def retract(self) -> None:
        """Forget the latest key, whose node will not pay all that it might."""
        key, before, _ = self._latest
        del self._reached[key]
        if before is not None:
            self._reached[key] = before

    @property
    def is_used(self) -> bool:
        return bool(self._reached)

    def clear(self) -> None:
        self._reached.clear()
        self.latest_node = -2


class _Route(NamedTuple):
    """A way by which a key was reached."""

    cost: Cost
    depth: int


class DepthAwareVisitTable(VisitTable):
    """The table under a depth limit, where a short and expensive route may reach what a cheap one cannot."""

    def enter(self, key: Hashable, cost: Cost, depth: int, node: int) -> bool:
        routes: list[_Route] = self._reached.get(key, [])
        if any(route.cost <= cost and route.depth <= depth for route in routes):
            return False
        unbeaten = [route for route in routes if route.cost < cost or route.depth < depth]
        self._reached[key] = [*unbeaten, _Route(cost, depth)]
        self.latest_node, self._latest = node, (key, routes or None, depth)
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

    def enter(self, key: Hashable, cost: Cost, depth: int, node: int) -> bool:
        length: Cost = depth if self._by_depth else cost
        if self._earlier.get(key, length) < length:
            return False
        return super().enter(key, length, depth, node)

    def clear(self) -> None:
        self._earlier.update(self._reached)
        super().clear()


class NoVisitTable(VisitTable):
    """Stands in where `visit` would give wrong answers, and says why."""

    def __init__(self, reason: str) -> None:
        super().__init__()
        self._reason = reason

    def enter(self, key: Hashable, cost: Cost, depth: int, node: int) -> bool:
        raise UsageError(self._reason)
