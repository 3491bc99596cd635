"""The engine interface: what strategies, observers and workers know of a search."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, Protocol, TypeAlias

from nondet.engine.records import Records, attach
from nondet.places import Place, show

ENDLESS = sys.maxsize

Ledger: TypeAlias = tuple[Any, Any, int, Records]
"""What a branch has run up: cost, estimate, number of `cost`, `visit` and `record` steps, and records."""

EMPTY: Ledger = (0, 0, 0, None)


class Open:
    """A choice that a branch has reached, with the positions `next` to `stop` still to try.

    There is no __init__, because engines make one for each choice and the call would show.
    """

    __slots__ = (
        "depth",
        "index",
        "kind",
        "ledger",
        "next",
        "options",
        "order",
        "parent",
        "saved",
        "stop",
        "value",
    )
    parent: "Open"  # the first choice has root() for its parent
    index: int  # which option of the parent led here,
    value: Any  # and what that was
    depth: int  # the number of choices before this one
    ledger: Ledger
    kind: type | None  # Choice or Pick
    options: Any  # a sequence as first seen, or a Stream
    order: "Order | None"  # the index at each position, if they differ
    next: int
    stop: int  # ENDLESS until a Stream runs out
    saved: Any  # the engine's own

    def floor(self) -> Any:
        """Return a lower bound on the cost of the solutions below."""
        return self.ledger[0] + self.ledger[1]

    def lineage(self) -> list["Open"]:
        """Return the choices from the first down to this one."""
        points, point = [], self
        while point.depth >= 0:
            points.append(point)
            point = point.parent
        points.reverse()
        return points

    def path(self, index: int, ledger: Ledger) -> tuple[int, ...]:
        """Return the path that takes option `index` here, with the ledger's records."""
        indices = [point.index for point in self.lineage()[1:]]
        return attach((*indices, index) if self.depth >= 0 else (), ledger[3])

    def remaining(self, top: "Open") -> Iterator["Open"]:
        """Give what is left of a descent from `top` to here, in the order of paths."""
        point = self
        while True:
            if point.next < point.stop:
                yield point
            if point is top:
                return
            point = point.parent


_ABOVE = Open()
_ABOVE.depth = -2


def root() -> Open:
    """Return a whole search as an `Open` with one option, which starts the program."""
    point = Open()
    point.parent, point.index, point.value, point.depth, point.ledger = _ABOVE, 0, None, -1, EMPTY
    point.kind, point.options, point.order, point.saved = None, (None,), None, None
    point.next, point.stop = 0, 1
    return point


Leaf: TypeAlias = tuple[Any, Open, int, Ledger]
"""A solution: its value, the last choice with the index taken there, and its ledger."""


class Order(Protocol):
    def __getitem__(self, position: int, /) -> int: ...


class Engine(Protocol):
    def explore(self, start: Open, max_depth: int) -> Iterator[Leaf | Open]:
        """Try what is left of `start`, depth first, giving solutions and whatever is not explored.

        That is each choice with `max_depth` choices before it and, once the context's budget is
        spent, all that remains. No run has clean-up pending while this is suspended.
        """


class Observer:
    """Sees each node: `enter`, then any `noted`, then one of the other three.

    The start of the program comes first, with no `enter`. An `enter` may be repeated before
    its outcome, and then starts that node over.
    """

    def enter(self, point: Open, index: int, value: object) -> None:
        pass

    def noted(self, text: str, place: Place) -> None:
        pass

    def opened(self, point: Open, place: Place) -> None:
        pass

    def failed(self, reason: str | None, place: Place, ledger: Ledger) -> None:
        pass

    def solved(self, value: object, ledger: Ledger) -> None:
        pass


def annotate(error: BaseException, point: Open, taken: tuple[int, Any] | None) -> None:
    """Add to an error the branch that led to `point`, and the index and value `taken` there."""
    if isinstance(error, KeyboardInterrupt | SystemExit | GeneratorExit):
        return
    steps = [(step.index, step.value) for step in point.lineage()[1:]]
    if taken is not None and point.depth >= 0:
        steps.append(taken)
    path = str(tuple(index for index, _ in steps)) if len(steps) <= 1000 else f"of {len(steps):,} choices"
    error.add_note(f"nondet: on the path {path}, which chose {_listing([value for _, value in steps])}")


def _listing(values: Sequence[object]) -> str:
    shown = ", ".join(map(show, values[-100:])) or "nothing"
    return shown if len(values) <= 100 else f"..., {shown}"
