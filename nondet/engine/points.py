"""The search tree as engines hand it around: choice points and leaves."""

import sys
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from nondet.base.formatting import show
from nondet.engine.ledger import EMPTY, Cost, Ledger
from nondet.engine.records import attach
from nondet.engine.streams import END, Stream

ENDLESS = sys.maxsize
UNLISTED: Sequence[Any] = []
"""The `options` of a choice point that has a `stream` instead."""
_PATH_NOTE = "nondet: on the path"


class Order(Protocol):
    """A permutation: the index of the option to try at each rank."""

    def __getitem__(self, rank: int, /) -> int: ...


class ChoicePoint:
    """A choice that a branch has reached, with the ranks from `next` up to `stop` still to try.

    An option's *index* is its place among the options as they were given, and paths hold indices. Its *rank* is its
    place in the order of trying, which a shuffle makes differ. `index_at` leads from the one to the other.

    - `parent`, `index`, `value`, `depth`, `ledger` and `kind` never change. Following `parent` spells the path.
    - Only an engine advances `next`, by one as each node starts.
    - A plug-in may set `next`, `stop` and `order` before any option is tried. After that, anyone may lower `stop` to
      give options up, and a strategy may raise it again, up to the number of options.
    - `value` and `options` are as the first run saw them. A later run gives the program its own objects.
    - Replay needs no `saved`, so it can take over any choice point.

    It has no `__init__`, because engines make one for each choice and that call would show in their speed.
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
        "stream",
        "value",
    )
    parent: "ChoicePoint"
    """The choice before this one. That of a program's first choice is the root."""
    index: int
    """The index of the parent's option that led here."""
    value: Any
    """That option, as the run that first came here saw it."""
    depth: int
    """The number of choices before this one, or -1 for the root."""
    ledger: Ledger
    kind: type | None
    """`Choice` or `Pick`, or None for the root."""
    options: Sequence[Any]
    """The options as they were first seen, or `UNLISTED`."""
    stream: Stream | None
    """The options, if they come from an iterator."""
    order: Order | None
    """None if the option at each rank is the one with that index. A list has only the options worth trying."""
    next: int
    stop: int
    """`ENDLESS` until a stream runs out."""
    saved: Any
    """Whatever the engine needs to come back here. Nothing else looks at it."""

    @property
    def is_root(self) -> bool:
        return self.depth < 0

    @property
    def size(self) -> int:
        """The number of options, or `ENDLESS` if they come from an iterator."""
        return len(self.options) if self.stream is None else ENDLESS

    def untried(self) -> int | None:
        """Return how many options lie from `next` on, or None if an iterator may still have some."""
        if self.stream is None:
            return len(self.order if isinstance(self.order, list) else self.options) - self.next
        return 0 if self.stream.value is END else None

    def index_at(self, rank: int) -> int:
        return rank if self.order is None else self.order[rank]

    def list_options(self, most: int) -> None:
        """Read a new choice's stream, if it has one, to its end or to one option more than `most`."""
        if (stream := self.stream) is not None:
            self.options = (stream.value, *stream.read(stream.iterator, most))
            self.stream, self.stop = None, len(self.options)
            stream.close()

    def lineage(self) -> list["ChoicePoint"]:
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
        return attach(() if self.is_root else (*indices, index), ledger.records)

    def remaining(self, top: "ChoicePoint") -> Iterator["ChoicePoint"]:
        """Give what is left of a descent from `top` to here, in the order of paths."""
        point = self
        while True:
            if point.next < point.stop:
                yield point
            if point is top:
                return
            point = point.parent


_ABOVE_ROOT = ChoicePoint()
_ABOVE_ROOT.depth = -2


def root() -> ChoicePoint:
    """Return a whole search as a choice point with one option, which starts the program and is no node."""
    point = ChoicePoint()
    point.parent = _ABOVE_ROOT
    point.depth = -1
    point.ledger = EMPTY
    point.options = (None,)
    point.value = point.kind = point.stream = point.order = point.saved = None
    point.index = point.next = 0
    point.stop = 1
    return point


@dataclass(slots=True, eq=False)
class Leaf:
    """A solution, with the last choice on its path and the index of the option taken there."""

    value: Any
    point: ChoicePoint
    index: int
    ledger: Ledger

    @property
    def cost(self) -> Cost:
        return self.ledger.cost

    @property
    def depth(self) -> int:
        return self.point.depth + 1

    def path(self) -> tuple[int, ...]:
        return self.point.path(self.index, self.ledger)

    @property
    def latest(self) -> "Leaf":
        return self


class Solutions(Leaf):
    """Many solutions in a row, which an engine gives in the place of their leaves if nobody wants those.

    `values` keeps `Context.solutions` and `Context.leaf` by itself. It has only `latest` and `ledger` of a leaf.
    """

    values: Generator[Any, None, None]


def annotate(error: BaseException, point: ChoicePoint, index: int | None = None, value: Any = None) -> None:
    """Add to an error the branch that led to `point`, and the option taken there, if one was."""
    if isinstance(error, KeyboardInterrupt | SystemExit | GeneratorExit):
        return
    steps = point.lineage()[1:]
    indices, values = [step.index for step in steps], [step.value for step in steps]
    if index is not None and not point.is_root:
        indices.append(index)
        values.append(value)
    path = str(tuple(indices)) if len(indices) <= 1000 else f"of {len(indices):,} choices"
    chosen = "..., " * (len(values) > 100) + (", ".join(map(show, values[-100:])) or "nothing")
    error.add_note(f"{_PATH_NOTE} {path}, which chose {chosen}")


def forget_path(error: BaseException) -> None:
    """Take back what `annotate` has just added."""
    notes: list[str] = getattr(error, "__notes__", [])
    if notes and notes[-1].startswith(_PATH_NOTE):
        notes.pop()
