"""The choices in progress. They are nested generators, and become choice points only when something asks."""

import inspect
from collections.abc import Iterator
from types import FrameType, TracebackType
from typing import Any

from nondet.base.errors import Failure
from nondet.compiler.restoring.state import Saved, State
from nondet.compiler.sites import Jump, Paused, is_choice, jump_along, running_in
from nondet.engine.context import Context
from nondet.engine.instructions import Choice
from nondet.engine.options import open_choice
from nondet.engine.points import ChoicePoint, Leaf

_MOST_LENT = 64
"""Options lent at once. A wide choice may be settled after each, and each loan copies its options."""
_MOST_NESTED = 40
"""Each nested generator counts against Python's recursion limit, and each solution has to pass through it."""


def running_index(point: ChoicePoint) -> int:
    """Return the index of the option whose node is running."""
    return point.index_at(point.next - 1)


def running_option(point: ChoicePoint) -> Any:
    return point.options[running_index(point)] if point.stream is None else point.stream.value


class Stack:
    """The engine *lends* some options of one choice point to generated code, which descends from there alone.

    To *settle* is to take those back, and to make a choice point of each generator that has started since.
    """

    def __init__(self, context: Context, state: State) -> None:
        self._context, self._state = context, state
        self.point: ChoicePoint
        """The point that is lent, or else the innermost one."""
        self.events: Any = None
        """The generator of the point that is lent, or None."""
        self._lent: Any = None
        self._lent_stop = 0
        # Generated code reads these two.
        self.room = 0
        """From this level on, a new choice is left to the engine."""
        self.admitted = -1
        """The count of nodes at which the engine has already made its check."""

    def lend_root(self, root: ChoicePoint, start: Jump) -> None:
        self.point, self._lent, self._lent_stop, self.events = root, iter(()), 1, jump_along(start)
        self.room = 0

    def lend(self, point: ChoicePoint, index: int, value: Any, deepest: int | None) -> None:
        """Lend the next option of a point, which has this index and value.

        If `deepest` is given, lend the options after it too, and allow branches of that many choices.
        """
        if deepest is None or point.stream is not None:
            options: Any = (value,)
        else:
            options = point.options[index : min(point.stop, index + _MOST_LENT)]
        self.point, self._lent, self._lent_stop = point, iter(options), point.next + len(options)
        self.events = point.saved.paused.run(self._lent, index, point.depth + 1)
        self.room = 0 if deepest is None else min(deepest, point.depth + _MOST_NESTED)
        self.admitted, self._context.ledger = self._context.nodes, point.ledger

    def count_failure(self) -> bool:
        """Account for a `Failure` that generated code has caught, and tell whether it only ends the branch."""
        context = self._context
        if type(context.halted) is not Failure:
            return False
        context.halted = None
        context.failures += 1
        return True

    def demand_attention(self) -> None:
        self.room = 0

    def settle(self, traceback: TracebackType | None = None) -> ChoicePoint:
        """Return the innermost choice point. If a node is running, it is of the option before `next` there.

        If an exception has ended the generators, their frames are in its traceback.
        """
        events, point = self.events, self.point
        if events is None:
            return point
        point.next = self._lent_stop - self._lent.__length_hint__()
        if events.gi_yieldfrom is not None:
            self.point = self._points_for(list(_delegates(events)), point)
        elif events.gi_frame is None and traceback is not None:
            self.point = self._points_for(list(_choices_in(traceback))[1:], point)
        self.events = None
        return self.point

    def _points_for(self, frames: list[FrameType], point: ChoicePoint) -> ChoicePoint:
        choices, trail = list(map(running_in, frames)), self._state.trail
        marks = [len(trail.undos)]
        for choice in reversed(choices):
            marks.append(marks[-1] if choice.mark is None else choice.mark)
        for choice in choices:
            size = _size(choice.paused.options)
            child = self.open(choice.paused, point)
            assert child is not None
            child.ledger, child.next = choice.ledger or point.ledger, size - choice.options_left
            if child.stream is not None:  # A range that is too long for `len` counts as an iterator.
                child.stream.seek(child.next - 1)
            child.saved, point = Saved(choice.paused, trail.version_at(marks.pop())), child
        return point

    def open(self, paused: Paused, parent: ChoicePoint) -> ChoicePoint | None:
        """Return the choice point below the running option of `parent`, or None if it has no options."""
        options, paused.options = paused.options, None
        point = open_choice(
            Choice, options, parent, running_index(parent), running_option(parent), self._context
        )
        if point is not None:
            point.kind = paused.site.kind
        return point

    def running_roots(self) -> list[Any]:
        """From within a node, return values that reach all that it could have reached when it started."""
        undos, point = self._state.trail.undos, self.point
        frame = inspect.currentframe() if self.events is not None else None
        while frame is not None and not is_choice(frame):
            frame = frame.f_back
        if frame is None or frame is self.events.gi_frame:
            # The node, or the reading of an option, is the lent point's.
            options = point.options if point.stream is None else point.stream.value
            return [*point.saved.paused.roots(), options, *undos[point.saved.version.end :]]
        choice = running_in(frame)
        return [*choice.paused.roots(), choice.paused.options, *undos[choice.mark or 0 :]]


def _delegates(generator: Any) -> Iterator[FrameType]:
    while (generator := generator.gi_yieldfrom) is not None:
        yield generator.gi_frame


def _choices_in(traceback: TracebackType | None) -> Iterator[FrameType]:
    """Give the first run of choices in a traceback. Any later one belongs to a search that is nested in this."""
    while traceback is not None and not is_choice(traceback.tb_frame):
        if traceback.tb_frame.f_code is jump_along.__code__:
            return
        traceback = traceback.tb_next
    while traceback is not None and is_choice(traceback.tb_frame):
        # A signal's exception can strike before a choice has begun.
        if "$here" in traceback.tb_frame.f_locals:
            yield traceback.tb_frame
        traceback = traceback.tb_next


def _size(options: Any) -> int:
    size: int = (options[-1] - options[0]) // options.step + 1 if type(options) is range else len(options)
    return size


class LazyLeaf(Leaf):
    """The latest solution of a descent. Its choice point is made only if it is asked for."""

    __slots__ = ("_stack",)

    def __init__(self, stack: Stack) -> None:
        self._stack = stack

    @property
    def point(self) -> ChoicePoint:  # type: ignore[override]
        return self._stack.settle()

    @property
    def index(self) -> int:  # type: ignore[override]
        return running_index(self.point)
