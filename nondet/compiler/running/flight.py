"""One run of the flat code, from a choice point down, as the rest of the engine sees it."""

import enum
from collections.abc import Callable, Generator, Iterator
from operator import length_hint
from typing import Any, NamedTuple, TypeAlias

from nondet.base.errors import LimitReached
from nondet.compiler.running.solutions import Shared
from nondet.compiler.runtime.iterators import Options
from nondet.compiler.unproved import BetweenNodes
from nondet.engine.context import Context
from nondet.engine.instructions import Choice, Pick
from nondet.engine.ledger import Ledger
from nondet.engine.points import ENDLESS, UNLISTED, ChoicePoint, Leaf, Solutions

Level: TypeAlias = tuple[Any, ...]
"""A choice in progress, as `writing.flat` lays it out."""


class Phase(enum.Enum):
    """How far the node of the latest option has got."""

    NOT_STARTED = enum.auto()
    RUNNING = enum.auto()
    FINISHED = enum.auto()


class Ground(NamedTuple):
    """What a flight needs of its engine."""

    context: Context
    is_pick: dict[int, bool]
    has_ledger: bool
    max_depth: int
    copy: Callable[[Any], Any]
    replay: Callable[[Leaf], Any]
    review: Callable[[], None]
    """It raises `Unproved` if the search should go back to replay."""


class _Spent(Exception):
    """The budget allows no further node."""


def choice_point(
    parent: ChoicePoint, index: int, value: Any, ledger: Ledger, is_pick: bool, options: Any
) -> ChoicePoint:
    point = ChoicePoint()
    point.parent = parent
    point.index = index
    point.value = value
    point.depth = parent.depth + 1
    point.ledger = ledger
    point.kind = Pick if is_pick else Choice
    point.order = point.saved = None
    point.next = 0
    if type(options) is Options:
        point.options, point.stream, point.stop = UNLISTED, options, ENDLESS
    else:
        point.options, point.stream, point.stop = options, None, len(options)
    return point


class Flight(Solutions):
    """The flat code keeps no choice points. This makes them from its stack whenever they are needed."""

    def __init__(self, base: ChoicePoint, ground: Ground) -> None:
        self.base, self._ground, self._context = base, ground, ground.context
        self.stack: list[Level] = []
        self.where: Callable[[], Level]
        """It gives the level of the choice that is not on the stack, since its options are being tried."""
        self.gives = 0
        """1 while solutions go straight to the consumer, and so have to be counted as they go."""
        self.trouble: BaseException | None = None
        self.phase = Phase.RUNNING
        self._points, self._iterators = [base], [None]
        self._context.depth, self._first_depth = max(self._context.depth, base.depth + 1), self._context.depth
        self._record = 0 if self._first_depth < self._context.depth else None
        """The height of the stack at the choice that has last raised the search's depth."""
        self._nodes_at_record = self._context.nodes

    def start(self, fly: Callable[..., Generator[Any, None, None]], frame: tuple[Any, ...]) -> None:
        label, options, variables = frame[:3]
        iterator: Any
        if type(options) is Options:
            iterator = options.starting_at(self.base.next)
            options.taken = self.base.next - 1
        else:
            iterator = iter(range(len(options)) if self._ground.is_pick[label] else options)
            iterator.__setstate__(self.base.next)
        self._iterators[0] = iterator
        self.values = fly(self, label, options, iterator, variables)

    # What the flat code calls

    @property
    def room(self) -> int:
        """The height of the stack from which on one more choice makes the search deeper than it has been."""
        return min(self._context.depth, self._ground.max_depth) - self.base.depth - 1

    def deepen(self) -> int:
        depth = self.base.depth + len(self.stack) + 1
        if depth >= self._ground.max_depth:
            raise LimitReached("a path is as long as the guard allows")
        if depth >= self._context.depth:
            self._context.depth, self._nodes_at_record = depth + 1, self._context.nodes
            self._record = len(self.stack) + 1
        return self.room

    def check(self) -> None:
        self.phase, context = Phase.NOT_STARTED, self._context
        point = self.mirror()
        point.next = index = point.next - 1
        is_record = self._record == len(self.stack) and self._nodes_at_record == context.nodes
        context.depth -= is_record  # The node that reaches that depth has not started.
        if context.nodes >= context.next_audit:
            context.audit()
        self._ground.review()
        if not context.admit(point, index, _option(self.where()[1], index)):
            raise _Spent
        context.depth += is_record
        self.phase = Phase.RUNNING

    def own(self, solution: Any) -> Any:
        try:
            return self._ground.copy(solution)
        except (Shared, RecursionError):
            return self._ground.replay(self.leaf(None))

    # Choice points

    def mirror(self) -> ChoicePoint:
        """Bring the choice points up to date, and return the last. Each has started the option that it has drawn."""
        points, iterators, stack = self._points, self._iterators, self.stack
        stack.append(self.where())
        try:
            known = min(len(points), len(stack))
            while iterators[known - 1] is not stack[known - 1][2]:
                known -= 1
            del points[known:], iterators[known:]
            point, above = points[-1], stack[known - 1]
            point.next = _drawn(above)
            for level in stack[known:]:
                index, ledger = point.next - 1, level[3] if self._ground.has_ledger else point.ledger
                point = choice_point(
                    point, index, _option(above[1], index), ledger, self._ground.is_pick[level[0]], level[1]
                )
                point.next, above = _drawn(level), level
                points.append(point)
                iterators.append(level[2])
        finally:
            stack.pop()
        return point

    def leaf(self, value: Any) -> Leaf:
        point = self.mirror()
        return Leaf(value, point, point.next - 1, self._context.ledger)

    @property
    def latest(self) -> Leaf:
        return self.leaf(None)

    @property
    def ledger(self) -> Ledger:  # type: ignore[override]
        return self._context.ledger

    def leaves(self) -> Iterator[Leaf]:
        """Give the solutions one by one, and give up the options that a better bound has closed."""
        for value in self.values:
            yield self.leaf(value)
            for point, iterator in (
                zip(self._points, self._iterators, strict=True) if self._context.bound.optimizing else ()
            ):
                if point.stop <= point.next:
                    _exhaust(iterator, point)

    def land(self) -> ChoicePoint:
        """Return the last choice point of a flight that has ended in trouble."""
        point = self.mirror()
        if isinstance(self.trouble, BetweenNodes) and self.phase is Phase.RUNNING:
            self.phase = Phase.FINISHED
        point.next -= self.phase is Phase.NOT_STARTED
        return point

    @property
    def is_out_of_budget(self) -> bool:
        return isinstance(self.trouble, _Spent)


def _drawn(level: Level) -> int:
    """Return how many options have been taken from a level's iterator."""
    options = level[1]
    return options.taken + 1 if type(options) is Options else len(options) - length_hint(level[2])


def _option(options: Any, index: int) -> Any:
    return options.value if type(options) is Options else options[index]


def _exhaust(iterator: Any, point: ChoicePoint) -> None:
    if isinstance(iterator, Generator):
        iterator.close()
    else:
        iterator.__setstate__(len(point.options))
