"""Drive resume functions, and hand over to replay whatever they cannot do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import GeneratorType
from typing import Any, NoReturn

from nondet.compiler.interpreter import Frame, Interpreter, located
from nondet.compiler.names import quick_level
from nondet.compiler.savers import Snapshot
from nondet.compiler.snapshot import are_atoms, restore
from nondet.compiler.syntax import Unresumable
from nondet.engine.calls import is_body
from nondet.engine.cleanup import is_failure
from nondet.engine.follow import follow
from nondet.engine.ledger import Ledger
from nondet.engine.options import open_choice
from nondet.engine.points import ChoicePoint, Leaf, annotate
from nondet.engine.replay import Replay
from nondet.engine.semantics import NO_OPTIONS
from nondet.engine.streams import END, Stream
from nondet.errors import ReplayError, locate, warn_of_replay
from nondet.formatting import name_of
from nondet.instructions import Call, Choice, Instruction, Pick, current, returned_instruction
from nondet.locations import caller, defined_at, raised_at
from nondet.plain import is_plain

MAX_SAVED = 100_000_000  # items in the containers that one path's choices keep


@dataclass(slots=True)
class Special:
    """What a choice needs if its options cannot just be tried in order, on state that never changes."""

    snapshot: Snapshot | None
    roots: tuple[list[Any], object] | None  # for an iterator: what to save after each option is read


class Compiled(Interpreter):
    """A `ChoicePoint`'s `saved` is its resume function, its state, its `Frame`, and a `Special` or None."""

    replay: Replay | None = None
    _head_start: Ledger | None = None  # The ledger of a node that was given up half done.
    _weigh_at = 8192

    def explore(self, start: ChoicePoint, max_depth: int) -> Iterator[Leaf | ChoicePoint]:
        context, point = self.context, start
        if self.replay is not None:
            yield from self.hand_over(start, start, max_depth)
            return
        if start.depth < 0:
            start.saved = self.begin, None, None, None
        context.chooser = _refuse_to_choose
        # Short of this depth, a choice with nothing to snapshot needs no preparing.
        simple_to = 0 if context.hooks or context.observers else min(max_depth, self._weigh_at)
        resume, state, frame, special = point.saved
        options, ledger, fresh = point.options, point.ledger, False
        context.level = level = point.depth + 1
        try:
            # One turn is one node. The locals above describe `point`, and change with it.
            while True:
                if (index := point.next) >= point.stop:
                    while True:
                        if point is start:
                            if point.untried() == 0 and point.stream is None:
                                point.saved = None  # its children wait in a queue, and keep it alive
                            return
                        point = point.parent
                        if (index := point.next) < point.stop:
                            break
                    resume, state, frame, special = point.saved
                    options, ledger, fresh = point.options, point.ledger, False
                    context.level = level = point.depth + 1
                if special is None:
                    value = options[index]
                else:
                    if special.snapshot and not fresh:
                        restore(special.snapshot)
                    fresh = False
                    if point.order is not None:
                        index = point.order[index]
                    if special.roots is None:
                        value = options[index]
                    elif (value := self.pull(point, special, index)) is END:
                        continue
                if level:  # Starting the program is no node.
                    if context.nodes >= context.next_check and not self.admit(point, index, value):
                        yield from point.remaining(start)
                        return
                    context.nodes += 1
                point.next += 1
                context.ledger = ledger
                if level > context.depth:
                    context.depth = level

                try:
                    result = resume(context, value, index, state)
                    if context.halted is not None:
                        raise self.swallowed()
                    if result is None:
                        context.failures += 1
                        continue
                    how, given, then, kept, watch = result
                    inner = frame
                    while then is None and inner is not None:  # a return to a caller
                        then, kept, inner, _, _ = inner
                        if (result := then(context, given, 0, kept)) is None or context.halted:
                            how = None
                            break
                        how, given, then, kept, watch = result
                    if then is not None and how is not Choice and how is not Pick:
                        if result is None and context.halted is None:
                            context.failures += 1
                            continue
                        result, inner = self.interpret(result, inner)
                        if result is None:
                            continue
                        how, given, then, kept, watch = result
                    if then is None:
                        if watch is not None or context.observers:
                            given = self.solution(given, point, index)
                    else:
                        if (cls := type(given)) is list:
                            offered = tuple(given)
                        else:
                            offered = given if how is Choice and (cls is tuple or cls is range) else ()
                        try:
                            stop = len(offered)
                        except OverflowError:
                            stop = 0
                        if (
                            watch is not None
                            and are_atoms(map(type, watch))
                            and (cls is range or (stop and are_atoms(map(type, offered))))
                        ):
                            watch = None
                        if level < simple_to and (
                            stop == 1 or (stop and watch is None and not (inner and inner[3]))
                        ):
                            # All that `open_choice` and `prepare` would do, at half the cost of calling them.
                            child = ChoicePoint()
                            child.parent = point
                            child.index = index
                            child.value = value
                            child.depth = level
                            child.ledger = ledger = context.ledger
                            child.kind = how
                            child.options = options = offered
                            child.stream = child.order = special = None
                            child.next = 0
                            child.stop = stop
                            child.saved = then, kept, inner, None
                            point = child
                            resume, state, frame = then, kept, inner
                            context.level = level = level + 1
                            continue
                        if (opened := open_choice(how, given, point, index, value, context)) is None:
                            self.failed(NO_OPTIONS.reason, then, inner)
                            continue
                        self.prepare(opened, result, inner, level >= max_depth)
                except BaseException as error:
                    self.unwound(error, point, index, value, resume, frame)
                    continue

                if then is None:
                    outside = self._snapshots and self._snapshots.outside
                    before = outside.look() if outside and outside.saved else None
                    yield Leaf(given, point, index, context.ledger)
                    if outside and before is not None and outside.has_changed(before):
                        raise Unresumable("the code that takes its solutions changes an object that it uses")
                elif level >= max_depth:
                    yield opened  # type: ignore[misc]
                else:
                    point = opened  # type: ignore[assignment]
                    resume, state, frame, special = point.saved
                    options, ledger, fresh = point.options, point.ledger, True
                    context.level = level = level + 1
                    simple_to = 0 if context.hooks or context.observers else min(max_depth, self._weigh_at)
        except Unresumable as refusal:
            self.fall_back(refusal, point)
        yield from self.hand_over(point, start, max_depth)

    def admit(self, point: ChoicePoint, index: int, value: object) -> bool:
        context = self.context
        if context.nodes >= context.next_audit:
            context.audit()
            if self._strict:
                context.request_audit()
        return context.admit(point, index, value)

    def prepare(self, child: ChoicePoint, result: Any, frame: Frame, exported: bool) -> None:
        """Make a new choice resumable."""
        _, given, resume, state, watch = result
        context, stream = self.context, child.stream
        for hook in () if exported else context.hooks:
            hook(child)
        values, options, snapshot, roots = list(watch or ()), child.options, None, None
        above = frame[3] if frame else None
        try:
            if child.stream is not None or exported or child.stop - child.next > 1:
                while above is not None:
                    more, above = above
                    values += more
                if child.stream is not None:
                    child.stream.park()
                    # A search is its own iterator's only link to the program's state.
                    roots = (
                        ([*values, given], None)
                        if isinstance(given, Call)
                        else (values, child.stream.iterator)
                    )
                    snapshot = self.snapshots.take([*roots[0], child.stream.value], roots[1])
                else:
                    if watch is not None and options is given:
                        values.append(options)  # the same tuple may come again, and be known
                    elif watch is not None and type(options) is tuple:
                        values += options
                    if values:
                        snapshot = (self._snapshots or self.snapshots).take(values)
            if stream is not None and child.stream is None and _needs_each_reading(stream, options):
                raise Unresumable("its options cannot all be read before the first is tried")
            if child.depth >= self._weigh_at:
                self._weigh_at *= 2
                _check_weight(child.parent)
        except Unresumable as refusal:
            refusal.location = self.location(resume, frame)
            raise
        special = Special(snapshot, roots) if snapshot or roots or child.order is not None else None
        child.saved = resume, state, frame, special
        if context.observers:
            context.report_choice(child, self.location(resume, frame))

    def pull(self, point: ChoicePoint, special: Special, index: int) -> Any:
        """Read an iterator's next option, with the state as it was at the choice, and save what that made."""
        stream, roots = point.stream, special.roots
        assert stream is not None and roots is not None
        if index == stream.index:
            return stream.value
        try:
            value = stream.seek(index)
        except Exception as error:
            annotate(error, point)
            raise
        if value is END:
            point.stop = point.next
            stream.close()
        else:
            last_for_now = point.next + 1 == point.stop  # other branches may run before the next
            special.snapshot = self.snapshots.take([*roots[0], value], roots[1], lean=not last_for_now)
        return value

    def solution(self, value: Any, point: ChoicePoint, index: int) -> Any:
        """Return a solution that shares nothing with later branches: a copy, or else a replay's."""
        context = self.context
        if isinstance(value, Instruction):
            raise located(returned_instruction(value), defined_at(self.call.function))
        if context.observers:
            context.report_solution(value)
        if not context.wants_values or quick_level(value, 3) == 0:
            return value
        try:
            return self.snapshots.detach(value, {})
        except (Unresumable, RecursionError):
            pass
        context.replayed += point.depth + 1
        found = follow(self.call, point.path(index, context.ledger), context.budget.max_calls)
        if not isinstance(found, Leaf):
            raise ReplayError(
                "a solution's path failed when it was replayed. Does the program depend on the order of a set?",
                defined_at(self.call.function),
            )
        return found.value

    def unwound(
        self, error: BaseException, point: ChoicePoint, index: int, value: Any, resume: Any, frame: Frame
    ) -> None:
        """Account for a node that a failure has ended, and raise anything else."""
        context = self.context
        failure, context.halted = context.halted or error, None
        if isinstance(failure, Unresumable):
            # Replay does this node again, and must not repeat the visits and records made so far.
            point.next -= 1
            context.nodes -= not point.is_root
            self._head_start = context.ledger
            raise failure
        if is_failure(error):
            context.failures += 1
            if context.observers:
                context.report_failure(failure.args[0], raised_at(failure.__traceback__))
            failure.__traceback__ = None
            return
        locate(error, raised_at(error.__traceback__), self.location(resume, frame))
        if isinstance(error, StopIteration):
            error, error.__cause__ = RuntimeError("generator raised StopIteration"), error
        annotate(error, point, index, value)
        raise error

    def fall_back(self, refusal: Unresumable, point: ChoicePoint) -> None:
        function = self.call.function
        location = refusal.location or self.location(point.saved[0], point.saved[2])
        message = (
            f"{name_of(function)} is replayed instead of resumed, because {refusal.args[0]} (at {location})"
        )
        (self.context.warn or partial(warn_of_replay, function))(message, location)
        self.replay = Replay(self.call, self.context, self._head_start)

    def hand_over(
        self, point: ChoicePoint, start: ChoicePoint, max_depth: int
    ) -> Iterator[Leaf | ChoicePoint]:
        assert self.replay is not None
        for rest in point.remaining(start):
            if rest.saved is not None and rest.stream is not None:
                rest.stream.abandon()
            rest.saved = None
            yield from [rest] if self.context.budget.spent else self.replay.explore(rest, max_depth)


def _needs_each_reading(stream: Stream, options: Sequence[Any]) -> bool:
    """Tell whether reading a later option may have changed an earlier one, or the program's state."""
    mutable = [option for option in options if not is_plain(option)]
    reused = is_body(stream.iterator) and len(set(map(id, mutable))) < len(mutable)
    closures = any(
        getattr(option, "__closure__", None) or type(option) is GeneratorType for option in mutable
    )
    return reused or closures or not stream.owner.trusted


def _refuse_to_choose(options: object) -> NoReturn:
    host = current.host
    assert host is not None
    host.halted = Unresumable("choose() is called", caller())
    raise host.halted


def _check_weight(point: ChoicePoint) -> None:
    """Refuse a path whose choices each keep a copy of something that grows."""
    total = 0
    for above in point.lineage()[1::64]:  # a sample will do
        if above.saved is not None and above.parent.saved is not None:
            shared = set(map(id, above.parent.saved[1] or ()))
            _, state, _, special = above.saved
            for kept in (*state, *(entry[1] for entry in (special and special.snapshot) or ())):
                if isinstance(kept, list | dict | set) and id(kept) not in shared:
                    total += 64 * len(kept)
    if total > MAX_SAVED:
        raise Unresumable("each choice of a long path copies a large container; a linked tuple needs no copy")
