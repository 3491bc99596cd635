"""The replay engine: reach a node by running the program afresh with the choices that lead to it."""

from collections.abc import Iterator
from functools import partial
from inspect import isgeneratorfunction
from types import GeneratorType
from typing import Any, TypeAlias

from nondet.engine import reread
from nondet.engine.base import EMPTY, Leaf, Open, annotate
from nondet.engine.context import NO_OPTIONS, TOO_DEAR, VISITED, Context, differs, recall
from nondet.engine.options import END, INDEXED, Stream, close_all, indexed, iterate, open_choice, remove
from nondet.engine.records import Outcome, oldest_last
from nondet.engine.stopping import guarded_offsets, has_cleanup, is_failure, stop, swallowed_failure
from nondet.errors import Failure, NondetError, UsageError
from nondet.instructions import (
    Call,
    Choice,
    Instruction,
    Pick,
    Proceed,
    Record,
    cost,
    fail,
    is_body,
    not_an_instruction,
    note,
    returned_instruction,
    visit,
)
from nondet.places import NOWHERE, Place, caller, defined_at, raised_at, show, suspended_at
from nondet.plain import ATOMS

Step: TypeAlias = tuple[Any, Any, int, Any, Any]
"""A choice to repeat: its kind (None for an iterator), options, index, value and `Open`."""

_FRONTIER: Step = (None, (), 0, None, None)
_STOP: Any = object()


def _step_to(point: Open) -> Step:
    parent = point.parent
    kind = None if type(parent.options) is Stream else parent.kind
    return kind, parent.options, point.index, point.value, parent


class Replay:
    """A run repeats `trail`, takes a new option of `point`, and descends by first options from there."""

    def __init__(self, call: Call, context: Context) -> None:
        self.call, self.context = call, context
        self.begin = partial(call.function, *call.args, **call.kwargs)
        self.yields = isgeneratorfunction(call.function)
        self.max_depth = 0
        self.point: Open
        self.trail: list[Step] = []
        self.quiet_code: object = None  # code known to have no clean-up
        # The run that is live:
        self.steps: Iterator[Step]
        self.stack: list[Any] = []
        self.taken: tuple[int, Any] | None = None  # the index and value at `point`, once past it
        self.owed = 0  # how many `cost`, `visit` and `record` steps to come are already in the ledger
        self.paid: Any = 0
        self.outcomes: list[Outcome] | None = None
        self.cut: Open | None = None
        self.halt: Failure | None = None  # how `choose` stopped the run
        self.error: BaseException | None = None
        self.choosing = False  # whether `choose` is at work
        self.late: tuple[Failure | None, int] = None, 0  # how often it was called after this failure

    def explore(self, start: Open, max_depth: int) -> Iterator[Leaf | Open]:
        context, point = self.context, start
        self.max_depth = max_depth
        self.trail = trail = [_step_to(step) for step in start.lineage()[1:]]
        context.chooser = self.choose
        while True:
            while point.next >= point.stop:
                if point is start:
                    return
                point = point.parent
                if trail:
                    trail.pop()
            if context.nodes >= context.next_audit:
                context.audit()
            self.point = point
            found = self.run()
            point = self.point
            if found is not None:
                yield found
            elif context.spent:
                yield from point.remaining(start)
                return

    def run(self) -> Leaf | Open | None:
        """Run the program once, and leave nothing of the run live."""
        context, point, stack = self.context, self.point, self.stack
        ledger = context.ledger = context.ahead or point.ledger
        self.steps = iter(self.trail)
        self.owed, self.paid = ledger[2], 0
        self.taken = self.cut = self.outcomes = context.halted = context.ahead = None
        if point.depth < 0:
            self.taken, point.next, context.nodes = (0, None), 1, 0
        else:
            context.replayed += point.depth
        try:
            try:
                result = self.begin()
                if self.yields or is_body(result):
                    stack.append(result)
                    result = self.drive(result)
            except (Failure, BaseExceptionGroup) as signal:
                if not is_failure(signal):
                    raise
                result = self.unwound(signal)
            if result is not _STOP:
                return self.finish(result)
            if not stack:
                pass
            elif stack[-1].gi_code is self.quiet_code and len(stack) == 1 and stack[0].gi_yieldfrom is None:
                stack.pop()
            else:
                if not guarded_offsets(stack[0].gi_code):
                    self.quiet_code = stack[0].gi_code
                self.stop()
            return self.cut
        except BaseException as error:
            if isinstance(error, NondetError) and error._place is None:
                places = raised_at(error.__traceback__), suspended_at(stack), defined_at(self.call.function)
                error._place = next((place for place in places if place is not NOWHERE), NOWHERE)
            annotate(error, self.point, self.taken)
            self.stop(error)
            raise
        finally:
            if context.streams:
                close_all(context.streams)

    def stop(self, earlier: BaseException | None = None) -> None:
        self.context.halted = Failure(None)
        stop(self.stack, earlier)

    def drive(self, generator: Any) -> Any:
        """Run the stack of generators to the program's result, or to _STOP."""
        context, stack, steps = self.context, self.stack, self.steps
        send, value = generator.send, None
        while True:
            try:
                instruction = send(value)
                kind = type(instruction)
                if kind is Choice or kind is Pick:
                    # Nearly all of a search's time goes here, on choices that are as they were before.
                    for expected, seen, index, old, point in steps:  # noqa: B007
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
                send, value = stack[-1].send, returned.value
                continue
            except Failure as failure:
                stack.pop()
                if context.observer is not None or self.taken is None or self.halt is not None:
                    return self.unwound(failure)
                context.failures += 1
                context.halted = None
                return _STOP
            except BaseException as error:
                if len(stack) == 1 or stack[-1].gi_frame is not None or is_failure(error):
                    raise
                stack.pop()
                send, value = _thrower(stack[-1]), error
                continue

            if context.halted is not None:
                raise self.error or swallowed_failure(context.halted)
            if kind is Choice or kind is Pick:
                if point is None:
                    value = self.advance(kind, options)
                    if value is _STOP:
                        return _STOP
                    index = self.taken[0]  # type: ignore[index]
                else:
                    value = reread.known_option(point, kind, options, index, old, context)
                if kind is Pick and type(options) is list:
                    del options[index]
                elif kind is Pick:
                    remove(options, index, value)
            elif instruction is fail:
                if context.observer is not None or self.taken is None:
                    return self.failed(None)
                context.failures += 1
                return _STOP
            else:
                send, value = self.obey(instruction)
                if value is _STOP:
                    return _STOP

    def obey(self, instruction: Any) -> tuple[Any, Any]:
        """Carry out an instruction that does not branch. Return how to go on, and with what."""
        context, stack, kind = self.context, self.stack, type(instruction)
        value, raised = None, False
        if kind is cost or kind is visit or kind is Record:
            if kind is not Record:
                instruction.yielded = True
            if self.owed:
                self.owed -= 1
                if kind is cost:
                    self.paid += instruction.amount
                elif kind is Record:
                    if self.outcomes is None:
                        self.outcomes = oldest_last(context.ledger[3])
                    value, raised = recall(self.outcomes.pop() if self.outcomes else None, instruction)
            elif self.taken is None:
                raise self.differs(repr(instruction))
            elif kind is Record:
                value, raised = context.record(instruction)
            elif kind is cost:
                if not context.pay(instruction.amount, instruction.estimate):
                    value = self.failed(TOO_DEAR)
            elif not context.visit(instruction.key):
                value = self.failed(VISITED)
        elif kind is note:
            if context.observer is not None and self.taken is not None:
                context.observer.noted(str(instruction.text), self.place())
        elif isinstance(instruction, Call):
            instruction._check_callable()
            try:
                value = instruction.function(*instruction.args, **instruction.kwargs)
            except BaseException as error:
                if is_failure(error):
                    raise
                value, raised = error, True
            if is_body(value):
                stack.append(value)
                value = None
        elif kind is GeneratorType:
            if instruction.gi_frame is None or instruction.gi_suspended:
                raise UsageError("this generator has already run: call its function again for a new one")
            stack.append(instruction)
        elif kind is not Proceed:
            raise not_an_instruction(instruction)
        return _thrower(stack[-1]) if raised else stack[-1].send, value

    def advance(self, kind: type, given: Any) -> Any:
        """Take an option that no run has taken, of `point` or of a new choice. Return it, or _STOP."""
        context, point = self.context, self.point
        if self.taken is None:
            seen = point.options
            index = point.next if point.order is None else point.order[point.next]
            if context.ledger is not EMPTY and (
                self.owed != context.ledger[2] - point.ledger[2] or self.paid != point.ledger[0]
            ):
                raise differs(
                    f"{point.ledger[2]} cost, visit and record steps costing {point.ledger[0]}",
                    f"{context.ledger[2] - self.owed} costing {self.paid}",
                )
            if given is seen and kind is point.kind:
                value = seen[index]
            elif type(seen) is not Stream:
                value = reread.next_option(point, kind, given, index, context)
            elif reread.wants_parking(point, index) and not self.choosing and not has_cleanup(self.stack):
                reread.park(point, given)
                return _STOP
            else:
                value = reread.next_streamed(point, kind, given, index)
        else:
            index, value = self.taken
            child = open_choice(kind, given, point, index, value, context)
            if child is None:
                return self.failed(NO_OPTIONS)
            seen = child.options
            if context.observer is not None:
                context.observer.opened(child, self.place())
            if child.depth >= self.max_depth:
                self.cut = child
                return _STOP
            if context.hook is not None:
                context.hook(child)
            if child.depth:
                known = None if type(point.options) is Stream else point.kind
                self.trail.append((known, point.options, child.index, child.value, point))
            self.point = point = child
            self.taken = None
            index = point.next if point.order is None else point.order[point.next]
            if type(seen) is not Stream:
                value = seen[index]
            elif seen is point.options:
                value = seen.seek(index)
            else:  # the hook read to the end, which may have spoilt this run's earlier options
                return _STOP

        if value is END:
            point.stop = point.next
            point.options.close()
            return _STOP
        if context.nodes >= context.alarm and not context.admit(point, index, value):
            return _STOP
        context.nodes += 1
        point.next += 1
        context.level = level = point.depth + 1
        if level > context.depth:
            context.depth = level
        self.taken = index, value
        return value

    def choose(self, given: Any) -> Any:
        """Make a choice from within a call. What goes wrong travels as a `Failure`, past user handlers."""
        context = self.context
        if context.halted is not None:
            return self.choose_late(given, context.halted)
        expected, seen, index, old, point = next(self.steps, _FRONTIER)
        if expected is Choice and type(given) in INDEXED and len(given) == len(seen) and given[index] is old:
            return old
        self.choosing = True
        try:
            if point is not None:
                return reread.known_option(point, Choice, given, index, old, context)
            if (value := self.advance(Choice, given)) is not _STOP:
                return value
        except Exception as error:
            if isinstance(error, NondetError) and error._place is None:
                error._place = caller()
            self.error = error
        finally:
            self.choosing = False
        context.halted = self.halt = Failure(None)
        raise self.halt

    def choose_late(self, given: Any, halted: Failure) -> Any:
        """Give clean-up code a first option, so that it can finish. The branch is over anyway."""
        self.late = halted, self.late[1] + 1 if self.late[0] is halted else 1
        if self.late[1] < 10_000:
            for value in indexed(given) or iterate(given):
                return value
            raise halted
        self.error = self.error or swallowed_failure(halted)
        raise halted

    def unwound(self, signal: BaseException) -> Any:
        """Account for a run that a `Failure` has ended."""
        context = self.context
        if self.error is not None:
            raise self.error from self.error.__cause__
        failure = context.halted or signal
        if failure is self.halt:
            pass
        elif context.observer is None and self.taken is not None:
            context.failures += 1
        else:
            self.failed(failure.args[0], raised_at(failure.__traceback__))
        failure.__traceback__ = None  # it holds frames that hold it
        return _STOP

    def failed(self, reason: object, place: Place = NOWHERE) -> Any:
        context = self.context
        if self.taken is None:
            raise self.differs("a failure")
        context.failures += 1
        if context.observer is not None:
            context.report_failure(reason, self.place() if place is NOWHERE else place)
        return _STOP

    def finish(self, result: Any) -> Leaf:
        context = self.context
        if context.halted is not None:
            raise self.error or swallowed_failure(context.halted)
        if self.taken is None:
            raise self.differs(f"an early end, returning {show(result)}")
        if isinstance(result, Instruction):
            raise returned_instruction(result)
        if context.observer is not None:
            context.observer.solved(result, context.ledger)
        return result, self.point, self.taken[0], context.ledger

    def differs(self, now: str) -> NondetError:
        point = next(self.steps, _FRONTIER)[4] or self.point
        error = differs(reread.describe(point.kind, point.options), now)
        if (halted := self.context.halted) is not None:
            error._place = raised_at(halted.__traceback__)
        return error

    def place(self) -> Place:
        return caller() if self.choosing else suspended_at(self.stack)


def _thrower(generator: Any) -> Any:
    """Return a stand-in for `send` that throws its first value."""
    pending = [generator.throw]
    return lambda value: (pending.pop() if pending else generator.send)(value)
