"""Reach a node by running the program afresh with the choices that lead to it.

Python cannot copy a running generator, so a branch cannot be saved at a choice and resumed twice. Replay keeps
only the indices that were taken, and makes the state again from them. That works for any code, whatever objects
it holds, and it takes time in proportion to the depth of each leaf.

The result is right only if the program does the same thing whenever it gets the same choices. Nothing can prove
that, so each run is checked against the earlier ones at every point where it shows itself:

- `reread` compares each repeated choice with what was first seen there.
- `repetition` counts the steps that change the ledger, and compares the cost on arrival.
- `arguments` and `leaks` look for what a run has left behind for the next.

A full comparison at each choice would cost more than most programs do. So the inner loop accepts what is plainly
the same, such as the very tuple of options, and hands everything else to those modules.

The invariant is that nothing of a run is live while `explore` is suspended: its clean-up has run and its
iterators are closed or parked. So a strategy may keep any choice point for as long as it likes.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from inspect import isgeneratorfunction
from itertools import chain, pairwise
from operator import length_hint
from typing import Any, TypeAlias

import nondet.engine.replay.reread as reread
from nondet.base.classes import ATOMS
from nondet.base.cpython import guarded_offsets, position_in
from nondet.base.errors import Failure, OutOfTime, ReplayError, locate, not_repeated
from nondet.base.formatting import show
from nondet.base.locations import (
    NOWHERE,
    Location,
    caller,
    defined_at,
    raised_at,
    running_lines,
    suspended_at,
    suspended_lines,
)
from nondet.engine.budget import UNLIMITED
from nondet.engine.calls import GO_ON, CallStack, Enter, Resumption, delegates, is_body
from nondet.engine.cleanup import chained, has_cleanup, is_failure, raise_after, swallowed_failure, unwind
from nondet.engine.context import Context
from nondet.engine.instructions import Call, Choice, Instruction, Pick, fail, returned_instruction
from nondet.engine.interface import Engine
from nondet.engine.ledger import EMPTY, Ledger
from nondet.engine.options import INDEXED, indexed, iterate, open_choice, remove
from nondet.engine.plugins import Origin, Schedule
from nondet.engine.points import ChoicePoint, Leaf, annotate
from nondet.engine.replay.repetition import Repetition
from nondet.engine.semantics import NO_OPTIONS, Accounts, End, perform
from nondet.engine.streams import END
from nondet.engine.visits import CallSite, Scope, Scopes

_Repeat: TypeAlias = tuple[type | None, Sequence[Any], int, Any, Any]
"""A choice to repeat: its kind, its options, the index and value taken, and its `ChoicePoint`.

The kind is None for an iterator, which no shortcut may match. This is a bare tuple because the inner loop
unpacks one for each repeated choice, and it does not leave this file.
"""

_NO_REPEAT: _Repeat = (None, (), 0, None, None)
_STOP: Any = object()
"""In place of an option or a result, this says that the run goes no further."""
_MAX_LATE_CHOICES = 10_000


def _repeat_of(point: ChoicePoint) -> _Repeat:
    parent = point.parent
    return parent.kind if parent.stream is None else None, parent.options, point.index, point.value, parent


class Replay(Engine):
    """An engine that runs the program once for each leaf of the tree.

    A run repeats the `prefix` of choices above `point`, takes the next option of `point`, and descends by
    first options from there, moving `point` down with it.
    """

    description = "replay, as was asked for"

    def __init__(self, call: Call, context: Context) -> None:
        self._call, self._context = call, context
        self._head_start: Ledger | None = None
        """The ledger with which another engine has given up the next node."""
        self.next_review = UNLIMITED
        """Once the count of nodes has come to this, `review` is called."""
        self._observers, self._steering = context.plugins.observers, context.plugins.of_choices
        self._start_program = partial(call.function, *call.args, **call.kwargs)
        self._is_generator = isgeneratorfunction(call.function)
        self._code_without_cleanup: object = None
        self._max_depth = 0
        self._scopes = Scopes()
        self._point: ChoicePoint
        self._prefix: list[_Repeat] = []

        # These describe the run that is live.
        self._repeats: Iterator[_Repeat]
        self._stack = CallStack()
        self._repetition = Repetition(context, self._differs)
        self._index: int | None = None
        """The index of the option that the run has taken at `point`, or None until it gets there."""
        self._value: Any = None
        self._cut: ChoicePoint | None = None
        """The choice at `max_depth` that has stopped the run."""

        # `choose` cannot suspend the program, so it stops a run by raising a failure of its own.
        self._is_choosing = False
        self._choose_failure: Failure | None = None
        self._choose_error: BaseException | None = None
        self._late_failure: Failure | None = None
        self._late_choices = 0

    def review(self) -> Engine | None:
        """Return the engine that should go on with the search, if there is a better one."""
        return None

    def explore(
        self, start: ChoicePoint, max_depth: int, point: ChoicePoint | None = None
    ) -> Iterator[Leaf | ChoicePoint]:
        context, point, budget = self._context, point or start, self._context.budget
        self._max_depth = max_depth
        self._prefix = prefix = [_repeat_of(each) for each in point.lineage()[1:]]
        context.engine = self
        while True:
            while point.next >= point.stop:
                if point is start:
                    return
                point = point.parent
                if prefix:
                    prefix.pop()
            if context.nodes >= self.next_review and (successor := self.review()) is not None:
                yield from successor.explore(start, max_depth, point)
                return
            self._point = point
            found = self._run(point)
            point = self._point
            if context.nodes >= context.next_audit:
                context.audit(None if self._index is None else Leaf(None, point, self._index, context.ledger))
            if found is not None:
                yield found
            elif budget.spent:
                yield from point.remaining(start)
                return

    def live_generators(self) -> Sequence[Any]:
        """Return the call stack of the live run, for a plug-in that looks at the program's locals."""
        return self._stack

    def is_repeating(self) -> bool:
        return self._index is None

    def scope(self) -> Scope:
        stack = self._stack
        if len(stack) == 1 and stack[0].gi_yieldfrom is None:
            return ()
        generators = (inner for outer in reversed(stack) for inner in reversed(delegates(outer)))
        innermost = next(generators)
        calls = (
            (callee, CallSite(id(caller.gi_code), *position_in(caller.gi_code, caller.gi_frame.f_lasti)))
            for callee, caller in pairwise(chain([innermost], generators))
        )
        return self._scopes.within(id(innermost.gi_code), calls)

    def latest_choice(self) -> ChoicePoint:
        if self._index is not None:
            return self._point
        point: ChoicePoint = self._prefix[-1 - length_hint(self._repeats)][-1]
        return point

    # One run

    def _run(self, point: ChoicePoint) -> Leaf | ChoicePoint | None:
        """Run the program once, and leave nothing of the run live."""
        context, stack = self._context, self._stack
        ledger = context.ledger = self._head_start or point.ledger
        self._repeats = iter(self._prefix)
        self._index = self._cut = self._head_start = context.halted = None
        if ledger is not EMPTY or self._repetition.steps_left:
            self._repetition.begin(ledger, point.is_root)
        if point.depth >= 0:
            context.replayed += point.depth
        else:
            self._index, self._value, point.next, context.level = 0, None, 1, 0
        try:
            try:
                result = self._start_program()
                if self._is_generator or is_body(result):
                    stack.append(result)
                    result = self._drive(result.send)
            except (Failure, BaseExceptionGroup) as signal:
                result = self._unwound(signal)
            found = self._cut if result is _STOP else self._finish(result)
            if stack:
                # Most runs stop in one generator with no `try` or `with`, which need only be dropped.
                last = stack.pop()
                if stack or last.gi_code is not self._code_without_cleanup or last.gi_yieldfrom is not None:
                    stack.append(last)
                    self._stop()
        except BaseException as error:
            self._abort(error)
            raise
        if context.streams.of_run:
            context.streams.close_run()
        return found

    def _drive(self, send: Any) -> Any:  # noqa: C901 (the inner loop of replay, over choices)
        """Run the stack of generators to the program's result, or to _STOP."""
        context, stack, repeats = self._context, self._stack, self._repeats
        value: Any = None
        resumption: Resumption | None = None
        while True:
            try:
                if resumption is None:
                    instruction = send(value)
                else:
                    instruction = stack.resume(resumption)
                    send, resumption = stack[-1].send, None
                kind = type(instruction)
                if kind is Choice or kind is Pick:
                    # Nearly all of a search's time goes into this loop, which repeats choices that are
                    # plainly as they were. It ends at another instruction, at a choice that needs a closer
                    # look, or at the end of the prefix, which leaves `point` None.
                    for expected, seen, index, old, point in repeats:  # noqa: B007
                        options = instruction.options
                        if options is seen and kind is expected:
                            instruction = send(old)
                        elif (
                            kind is expected
                            and type(options) in INDEXED
                            and len(options) == len(seen)
                            and ((value := options[index]) is old or (type(value) in ATOMS and value == old))
                        ):
                            if kind is Pick:
                                del options[index]
                            instruction = send(value)
                        else:
                            break
                        kind = type(instruction)
                        if kind is not Choice and kind is not Pick:
                            break
                    else:
                        options, point = instruction.options, None
            except StopIteration as returned:
                stack.pop()
                if not stack:
                    return returned.value
                send, value, resumption = stack[-1].send, returned.value, None
                continue
            except Failure as failure:
                if self._observers or self._index is None or self._choose_failure is not None:
                    stack.leave(failure)
                    raise
                stack.pop()
                context.failures += 1
                context.halted = None
                return _STOP
            except BaseException as ending:
                if (resumption := stack.leave(ending)) is None:
                    raise
                continue

            if context.halted is not None:
                raise self._swallowed(context.halted)
            if kind is Choice or kind is Pick:
                if point is not None:
                    value = reread.known_option(point, kind, options, index, old, context.streams)
                elif (value := self._advance(kind, options, instruction)) is _STOP:
                    return _STOP
                else:
                    index = self._index  # type: ignore[assignment]
                if kind is Pick and type(options) is list:
                    del options[index]
                elif kind is Pick:
                    remove(options, index, value)
            elif instruction is fail and not self._observers and self._index is not None:
                context.failures += 1
                return _STOP
            elif (resumption := self._perform(instruction)) is GO_ON:
                value = resumption = None
            elif resumption is None:
                return _STOP

    def _perform(self, instruction: object) -> Resumption | None:
        """Carry out an instruction that does not branch. Return how the run goes on, if it does."""
        repetition = self._repetition
        accounts: Accounts = repetition if self._index is None or repetition.steps_left else self._context
        reply = perform(instruction, accounts, self._location)
        if type(reply) is Enter and accounts is not repetition:
            accounts.check_call(len(self._stack), reply.body.__name__)
        elif type(reply) is End:
            self._fail(reply.reason)
            return None
        return reply  # type: ignore[return-value]

    # New nodes

    def _advance(self, kind: type, given: Any, request: object) -> Any:  # noqa: C901 (inner loop, over nodes)
        """Take an option that no run has taken, of `point` or of a new choice. Return it, or _STOP.

        `request` is the instruction that was yielded, or the label that was given to `choose`.
        """
        context, point = self._context, self._point
        if self._index is None:
            if context.ledger is not EMPTY:
                self._repetition.arrive(point.ledger)
            index = point.next if point.order is None else point.order[point.next]
            if given is point.options and kind is point.kind:
                value = given[index]
            elif point.stream is None:
                value = reread.next_option(point, kind, given, index, context.streams)
            elif (value := self._next_streamed(kind, given, index)) is _STOP:
                return _STOP
        elif self._descend(kind, given, request, self._index):
            point = self._point
            index = point.next if point.order is None else point.order[point.next]
            if point.stream is None:
                value = point.options[index]
            elif (value := self._unless_end(point.stream.seek(index))) is _STOP:
                return _STOP
        else:
            return _STOP

        if context.nodes >= context.next_check and not context.admit(point, index, value):
            return _STOP
        context.nodes += 1
        point.next += 1
        context.level = level = point.depth + 1
        if level > context.depth:
            context.depth = level
        self._index, self._value = index, value
        return value

    def _descend(self, kind: type, given: Any, request: object, index: int) -> bool:
        """Open the choice below option `index` of `point`, and tell whether this run goes on into it."""
        context, parent = self._context, self._point
        point = open_choice(kind, given, parent, index, self._value, context)
        if point is None:
            self._fail(NO_OPTIONS.reason)
            return False
        if point.stream is not None or type(point.options[0]) not in ATOMS:
            point.saved = reread.looks(point)
        if self._observers:
            context.report_choice(point, self._origin(self._label_of(request)))
        if point.depth >= self._max_depth:
            self._cut = point
            return False
        if point.depth:
            known = parent.kind if parent.stream is None else None
            self._prefix.append((known, parent.options, index, self._value, parent))
        self._point, self._index = point, None
        if not self._steering:
            return True
        stream, label = point.stream, self._label_of(request)
        for plugin in self._steering:
            plugin.on_choice(point, label)
        if point.stream is stream:
            return point.next < point.stop
        # A plug-in has read the stream to its end, which may have spoilt the earlier options of this run.
        point.saved = reread.looks(point)
        return False

    def _next_streamed(self, kind: type, given: Any, index: int) -> Any:
        point, stream = self._point, self._point.stream
        assert stream is not None
        if reread.wants_parking(stream, index) and not self._is_choosing and not has_cleanup(self._stack):
            point.stream = reread.parked(stream, given)
            return _STOP
        return self._unless_end(reread.next_streamed(point, stream, kind, given, index))

    def _unless_end(self, value: Any) -> Any:
        """Return an option of the stream at `point`. If it has run out, close the point and return _STOP."""
        if value is not END:
            return value
        point = self._point
        assert point.stream is not None
        point.stop = point.next
        point.stream.close()
        return _STOP

    # `choose`

    def choose(self, given: Any, label: object = None) -> Any:
        """Make a choice from within a call. What goes wrong travels as a `Failure`, past user handlers."""
        context = self._context
        if context.halted is not None:
            return self._choose_late(given, context.halted)
        expected, seen, index, old, point = next(self._repeats, _NO_REPEAT)
        if expected is Choice and type(given) in INDEXED and len(given) == len(seen) and given[index] is old:
            return old
        self._is_choosing = True
        try:
            if point is not None:
                return reread.known_option(point, Choice, given, index, old, context.streams)
            if (value := self._advance(Choice, given, label)) is not _STOP:
                return value
        except (Exception, OutOfTime) as error:
            locate(error, self._origin(label).location)
            self._choose_error = error
        finally:
            self._is_choosing = False
        self._choose_failure = Failure(None)
        if context.shield is not None:
            context.shield.end(self._choose_failure)
        context.halted = self._choose_failure
        raise self._choose_failure

    def _choose_late(self, given: Any, halted: Failure) -> Any:
        """Give clean-up code a first option, so that it can finish. The branch is over anyway.

        Code that goes on choosing is no clean-up, but a loop that has swallowed the failure.
        """
        self._late_choices = self._late_choices + 1 if self._late_failure is halted else 1
        self._late_failure = halted
        if (shield := self._context.shield) is not None and not shield.is_cleaning_up():
            shield.end(halted)
        if self._late_choices < _MAX_LATE_CHOICES:
            for value in indexed(given) or iterate(given):
                return value
        elif shield is None:
            self._choose_error = self._swallowed(halted)
        raise halted

    # The ways in which a run ends

    def _finish(self, result: Any) -> Leaf:
        context = self._context
        if context.halted is not None:
            raise self._swallowed(context.halted)
        if self._index is None:
            raise self._differs(f"an early end, returning {show(result)}")
        if isinstance(result, Instruction):
            raise returned_instruction(result)
        if self._observers:
            context.report_solution(result)
        return Leaf(result, self._point, self._index, context.ledger)

    def _fail(self, reason: object, location: Location = NOWHERE) -> None:
        context = self._context
        if self._index is None:
            raise self._differs("a failure")
        context.failures += 1
        if self._observers:
            context.report_failure(reason, self._location() if location is NOWHERE else location)

    def _unwound(self, signal: BaseException) -> Any:
        """Account for a run that a `Failure` has ended, and return _STOP. A group may hold errors too."""
        if not is_failure(signal):
            raise signal
        context = self._context
        if self._choose_error is not None:
            raise_after(None, self._choose_error)
        failure = context.halted or signal
        if failure is not self._choose_failure:
            wants_location = self._observers and self._index is not None
            self._fail(failure.args[0], raised_at(failure.__traceback__) if wants_location else NOWHERE)
        failure.__traceback__ = None  # The traceback holds frames that hold the failure.
        return _STOP

    def _stop(self, earlier: BaseException | None = None) -> None:
        """Run the clean-up of the generators that are still live."""
        if self._stack and not guarded_offsets(code := self._stack[0].gi_code):
            self._code_without_cleanup = code
        self._context.halted = Failure(None)
        shield = self._context.shield
        (unwind if shield is None else shield.unwind)(self._stack, earlier)

    def _abort(self, error: BaseException) -> None:
        """Say where an error came from, and clean up after it. The clean-up may raise another."""
        if self._choose_error is not None:
            chained(self._choose_error, error)
        locate(
            error, raised_at(error.__traceback__), suspended_at(self._stack), defined_at(self._call.function)
        )
        annotate(error, self._point, self._index, self._value)
        try:
            self._stop(error)
        except BaseException as later:
            self._context.streams.close_run(later)
            raise
        self._context.streams.close_run(error)

    def _swallowed(self, halted: Failure) -> BaseException:
        """Return what to raise for a program that has gone on after its branch was ended."""
        return self._choose_error or (swallowed_failure(halted) if self._context.shield is None else halted)

    def _differs(self, now: str) -> ReplayError:
        """Return the error for a run that gave `now` where an earlier one made a choice."""
        *_, point = next(self._repeats, _NO_REPEAT)
        error = not_repeated(reread.describe(point or self._point), now)
        if (halted := self._context.halted) is not None:
            locate(error, raised_at(halted.__traceback__))
        return error

    def _location(self) -> Location:
        location = caller() if self._is_choosing else suspended_at(self._stack)
        return defined_at(self._call.function) if location is NOWHERE else location

    def _label_of(self, request: object) -> object:
        return request if self._is_choosing else getattr(request, "label", None)

    def _origin(self, label: object) -> Origin:
        location = label.location if type(label) is Schedule else None
        return Origin(location or self._location(), label, self._callers)

    def _callers(self) -> list[Location]:
        if self._is_choosing:
            return [*running_lines(), *suspended_lines(self._stack[:-1])][1:]
        return list(suspended_lines(self._stack))[1:]
