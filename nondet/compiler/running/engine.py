"""The compiled engine. It can take a search over from replay at any choice point, and hand it back at any node."""

from collections.abc import Generator, Iterator
from itertools import islice
from typing import Any, Protocol, TypeAlias

from nondet.base.errors import Failure, ReplayError
from nondet.base.formatting import name_of
from nondet.base.locations import defined_at
from nondet.base.plain import agree
from nondet.compiler.proof.survey import Survey
from nondet.compiler.running.flight import Flight, Ground, Phase, choice_point
from nondet.compiler.running.link import Linked
from nondet.compiler.running.solutions import Copier, Shared
from nondet.compiler.runtime.iterators import Options
from nondet.compiler.unproved import Unproved
from nondet.compiler.writing.module import Use
from nondet.engine.budget import Budget
from nondet.engine.context import Context
from nondet.engine.instructions import Call
from nondet.engine.interface import Engine
from nondet.engine.ledger import Ledger
from nondet.engine.plugins import Plugin
from nondet.engine.points import ChoicePoint, Leaf
from nondet.engine.replay.follow import follow
from nondet.engine.streams import END

Frame: TypeAlias = tuple[Any, ...]
"""What a choice point saves: its label, its options, its variables, and the length and last entry of the trail.

It can be resumed while that entry is still in its place. Written code makes one at each node, so it is a bare tuple.
"""

_FREE_REPLAYS, _RUNS_A_REPLAY = 100, 10
"""A solution that cannot be copied is replayed on the side, which takes as long as several runs of a plain replay."""


class Fallback(Protocol):
    """Replay, as it takes a search back."""

    def __call__(
        self,
        trouble: BaseException,
        start: ChoicePoint,
        max_depth: int,
        point: ChoicePoint,
        ledger: Ledger | None,
    ) -> Iterator[Leaf | ChoicePoint]:
        """Go on with `explore` from a point. If its next node had begun, `ledger` has the steps that that has taken."""


class _Repeating:
    """The accounts of a node that has been run before."""

    def _ignore(self, *arguments: object) -> None:
        pass

    pay = visit = act = _ignore


class _LateChanges(Plugin):
    """Reports a change of large data that has been seen too late for replay to take over."""

    def __init__(self, call: Call, context: Context, survey: Survey) -> None:
        self._call, self._context, self._survey = call, context, survey

    def on_audit(self, last: Leaf | None, nodes: int) -> int:
        # A consumer that stops at a solution may have made its change after the last node.
        if self._context.leaf is None:
            self.settle()
        return super().on_audit(last, nodes)

    def settle(self) -> None:
        if (name := self._survey.missed_change()) is not None:
            raise ReplayError(
                f"{name}, which {name_of(self._call.function)} reads, has been changed during its search, "
                "so the latest solutions may mix the old with the new. Take the solutions with all() before you "
                "change it. If the change does not matter to the program, write @nondet(compiled=False)",
                defined_at(self._call.function),
            )


class Resumer(Engine):
    """Calls the function of a choice for each node, and leaves a plain depth-first search to the flat code."""

    description = "compiled"

    def __init__(self, call: Call, context: Context, fall_back: Fallback, most_items: float) -> None:
        self._call, self._context, self._fall_back = call, context, fall_back
        self._linked = linked = Linked(
            call, Use.QUEUE if context.strategy.keeps_queue else Use.STACK, most_items
        )
        self._steps, *flat = linked.functions(context)
        self._fly: Any = flat[0] if flat else None
        self._trail, self._watch = linked.trail, linked.survey.watch
        self._copy, self._replays = Copier(linked.survey, linked.module.may_change_sets).own, 0
        self._is_pick = linked.module.is_pick
        self._late_changes = _LateChanges(call, context, linked.survey)
        if self._watch.may_fall_behind:
            context.attach(self._late_changes)

    def explore(  # noqa: C901 (the inner loop, over nodes)
        self, start: ChoicePoint, max_depth: int, point: ChoicePoint | None = None
    ) -> Iterator[Leaf | ChoicePoint]:
        context, steps, trail, is_pick = self._context, self._steps, self._trail.entries, self._is_pick
        context.engine, steering, point = self, context.plugins.of_choices, point or start
        may_fly = self._fly is not None and max_depth >= Budget.max_depth
        is_running = False
        try:
            while True:
                while point.next >= point.stop:
                    if self._fly is None and len(trail) == 1 and point.next == len(point.options):
                        point.saved = None  # A queue keeps it only for its path.
                    if point is start:
                        return
                    point = point.parent
                frame = point.saved
                if type(frame) is not tuple or len(trail) != frame[3] or trail[-1] is not frame[4]:
                    frame = self._restore(point)
                if (
                    may_fly
                    and not steering
                    and point.order is None
                    and point.stop == point.size
                    and point.depth >= 0
                ):
                    flight = yield from self._flight(point, frame, max_depth)
                    if flight.trouble is None:
                        continue
                    point, is_running = flight.land(), flight.phase is Phase.RUNNING
                    if flight.is_out_of_budget:
                        break
                    raise flight.trouble

                label, options, variables, _, _ = frame
                index = point.next if point.order is None else point.order[point.next]
                if point.stream is None:
                    value = options[index]
                elif (value := options.seek(index)) is END:
                    point.stop = point.next
                    continue
                level = point.depth + 1
                if level:
                    if context.nodes >= context.next_check and not self._admits(point, index, value):
                        break
                    context.nodes += 1
                    if level > context.depth:
                        context.depth = level
                point.next += 1
                context.ledger, context.level, is_running = point.ledger, level, True
                try:
                    outcome = steps[label](variables, value, index, context)
                except Failure:
                    outcome = None
                if outcome is None:
                    context.failures += 1
                    is_running = False
                elif outcome[0] is None:
                    leaf = self._leaf(outcome[1], point, index)
                    is_running = False
                    yield leaf
                    self._watch.look(context.nodes)
                    self._trail.review()
                else:
                    below = choice_point(point, index, value, context.ledger, is_pick[outcome[0]], outcome[1])
                    below.saved = outcome
                    if level >= max_depth:
                        is_running = False
                        yield below
                        continue
                    if steering:
                        self._steer(below)
                    point, is_running = below, False
        except (Exception, Unproved) as trouble:
            if is_running:
                point.next -= 1
                context.nodes -= not point.is_root
            elif isinstance(trouble, Exception):
                raise  # It is no error of the program's, so replay might not meet it.
            self._late_changes.settle()
            rest = self._fall_back(trouble, start, max_depth, point, context.ledger if is_running else None)
        else:
            rest = point.remaining(start)
        yield from rest

    def _admits(self, point: ChoicePoint, index: int, value: object) -> bool:
        if self._context.nodes >= self._context.next_audit:
            self._context.audit()
        self._review()
        return self._context.admit(point, index, value)

    def _review(self) -> None:
        self._watch.look_if_due(self._context.nodes)
        self._trail.review()

    def _steer(self, point: ChoicePoint) -> None:
        stream = point.stream
        for plugin in self._context.plugins.of_choices:
            plugin.on_choice(point, None)
        if point.stream is not stream:  # A plug-in has read it to its end.
            if len(self._trail.entries) > point.saved[3]:
                raise Unproved("an iterator of options changes an object")
            point.saved = point.saved[0], point.options, *point.saved[2:]

    # Solutions

    def _leaf(self, value: Any, point: ChoicePoint, index: int) -> Leaf:
        leaf = Leaf(None, point, index, self._context.ledger)
        if self._context.wants_values:
            try:
                leaf.value = self._copy(value)
            except (Shared, RecursionError):
                leaf.value = self._replayed(leaf)
        return leaf

    def _replayed(self, leaf: Leaf) -> Any:
        self._replays += 1
        if (self._replays - _FREE_REPLAYS) * _RUNS_A_REPLAY > self._context.failures:
            raise Unproved(
                "most branches give a solution that holds more than tuples, lists and dicts, and so cannot be copied"
            )
        self._context.replayed += leaf.depth
        found = follow(self._call, leaf.path(), self._context.aside())
        if not isinstance(found, Leaf):
            raise Unproved("a branch has not repeated itself")
        return found.value

    def _flight(self, point: ChoicePoint, frame: Frame, max_depth: int) -> Generator[Leaf, None, Flight]:
        """Search all that is left of a point with the flat code."""
        module, is_whole = self._linked.module, False
        ground = Ground(
            self._context,
            self._is_pick,
            module.has_ledger,
            max_depth,
            self._copy,
            self._replayed,
            self._review,
        )
        self._context.ledger = point.ledger
        flight = Flight(point, ground)
        flight.start(self._fly, frame)
        try:
            leaves = flight.leaves()
            while self._context.wants_leaves and (leaf := next(leaves, None)) is not None:
                yield leaf
            if not self._context.wants_leaves:
                flight.gives = 1
                yield flight
            is_whole = flight.trouble is None
        finally:
            flight.values.close()
            if not is_whole:
                flight.mirror()  # A report of progress reads the choice points.
                self._trail.forget()  # The flat code has left changes that only it could have undone.
        if is_whole:
            point.next = point.stop = frame[1].taken + 1 if type(frame[1]) is Options else point.stop
        return flight

    # Getting back to a choice

    def _restore(self, point: ChoicePoint) -> Frame:
        """Undo to the nearest choice on a point's path that can be resumed, and run the path again from there."""
        trail = self._trail.entries
        way: list[ChoicePoint] = []
        while not point.is_root and not self._can_resume(point.saved, way[-1].index if way else None):
            way.append(point)
            point = point.parent
        frame: Frame = (0, (None,), self._linked.call, 1, trail[0]) if point.is_root else point.saved
        self._trail.undo(frame[3])
        for below in reversed(way):
            label, options, variables = frame[:3]
            value = options.seek(below.index) if type(options) is Options else options[below.index]
            self._context.replayed += below.depth > 0
            try:
                outcome = self._steps[label](variables, value, below.index, _Repeating())
            except (Exception, Failure):
                outcome = None
            if outcome is None or outcome[0] is None or not agree(value, below.value):
                raise Unproved("a branch has not repeated itself")
            below.saved = frame = self._matched(below, outcome)
        return frame

    def _can_resume(self, frame: Any, index: int | None) -> bool:
        trail = self._trail.entries
        if type(frame) is not tuple or len(trail) < frame[3] or trail[frame[3] - 1] is not frame[4]:
            return False
        return index is None or type(frame[1]) is not Options or frame[1].index <= index

    def _matched(self, point: ChoicePoint, frame: Frame) -> Frame:
        """Return the frame of a choice that has been reached again, with its options in the form that its point has."""
        label, options, *rest = frame
        if type(options) is Options and point.stream is not None:
            if point.stream.value is not END:
                point.stream = options
            return frame
        if type(options) is Options:
            options = tuple(islice(options, len(point.options)))
        if point.stream is not None or len(options) != len(point.options):
            raise Unproved("a branch has not repeated itself")
        return label, options, *rest
