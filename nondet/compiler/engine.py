"""Drive resume functions, and hand over to replay whatever they cannot do."""

import gc
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import FunctionType, GeneratorType, MethodType
from typing import Any, NoReturn, TypeAlias

from nondet.compiler.link import Variant, template
from nondet.compiler.names import level_of
from nondet.compiler.snapshot import Snapshot, Snapshots, are_atoms, restore
from nondet.compiler.syntax import Unresumable
from nondet.engine.base import Leaf, Open, annotate
from nondet.engine.context import NO_OPTIONS, TOO_DEAR, VISITED, Context
from nondet.engine.follow import follow
from nondet.engine.options import END, Stream, open_choice, remove
from nondet.engine.replay import Replay
from nondet.engine.stopping import is_failure, swallowed_failure
from nondet.errors import CompileWarning, NondetError, ReplayError
from nondet.instructions import (
    Call,
    Choice,
    Instruction,
    Pick,
    Proceed,
    Record,
    cost,
    current,
    fail,
    not_an_instruction,
    note,
    program_function,
    returned_instruction,
    visit,
    yield_from_search,
)
from nondet.places import NOWHERE, Place, caller, defined_at, in_library, name_of, raised_at
from nondet.plain import ATOMS, is_plain

Result: TypeAlias = tuple[Any, Any, Any, Any, Any] | None
"""What a resume function returns: see `split`."""
Frame: TypeAlias = "tuple[Any, Any, Frame, Roots] | None"
"""A caller that waits: its resume function and state, its own caller, and what all of them watch."""
Roots: TypeAlias = "tuple[list[Any], Roots] | None"

MAX_SAVED = 100_000_000  # items in the containers that one path's choices keep


@dataclass(slots=True)
class Special:
    """What a choice needs if its options cannot just be tried in order, on state that never changes."""

    snapshot: Snapshot | None
    roots: tuple[list[Any], object] | None  # for an iterator: what to save after each option is read


class Compiled:
    """An `Open`'s `saved` is its resume function, its state, its `Frame`, and a `Special` or None."""

    def __init__(self, call: Call, context: Context) -> None:
        self.call, self.context = call, context
        self.replay: Replay | None = None
        self._snapshots: Snapshots | None = None
        # For a function and a number of arguments: its `$start`, its defaults, and whether it is no program.
        self._shortcuts: dict[tuple[FunctionType, int], tuple[Any, list[Any], bool]] = {}
        self._strict = False  # whether to check the arguments at every node
        self._weigh_at = 8192

    @property
    def snapshots(self) -> Snapshots:
        if self._snapshots is None:
            self._snapshots = Snapshots(self.call)
        return self._snapshots

    def explore(self, start: Open, max_depth: int) -> Iterator[Leaf | Open]:
        context, point = self.context, start
        if self.replay is not None:
            yield from self.hand_over(start, start, max_depth)
            return
        if start.depth < 0:
            start.saved = self.begin, None, None, None
        context.chooser = _refuse_to_choose
        # Short of this depth, a choice with nothing to snapshot needs no preparing.
        simple_to = 0 if context.hook or context.observer else min(max_depth, self._weigh_at)
        resume, state, frame, special = point.saved
        options, ledger, fresh = point.options, point.ledger, False
        context.level = level = point.depth + 1
        try:
            # One turn is one node. The locals above describe `point`, and change with it.
            while True:
                if (index := point.next) >= point.stop:
                    while True:
                        if point is start:
                            if type(options := point.options) is not Stream and point.next >= len(options):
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
                if context.nodes >= context.alarm and not self.admit(point, index, value):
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
                    if how is not Choice and how is not Pick and (then or frame):
                        result, inner = self.interpret(result, frame)
                        if result is None:
                            continue
                        how, given, then, kept, watch = result
                    if then is None:
                        if watch is not None or context.observer is not None:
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
                            child = Open()
                            child.parent = point
                            child.index = index
                            child.value = value
                            child.depth = level
                            child.ledger = ledger = context.ledger
                            child.kind = how
                            child.options = options = offered
                            child.order = special = None
                            child.next = 0
                            child.stop = stop
                            child.saved = then, kept, inner, None
                            point = child
                            resume, state, frame = then, kept, inner
                            context.level = level = level + 1
                            continue
                        if (opened := open_choice(how, given, point, index, value, context)) is None:
                            self.failed(NO_OPTIONS, then, inner)
                            continue
                        self.prepare(opened, result, inner, level >= max_depth)
                except BaseException as error:
                    self.unwound(error, point, index, value, resume, frame)
                    continue

                if then is None:
                    yield given, point, index, context.ledger
                elif level >= max_depth:
                    yield opened  # type: ignore[misc]
                else:
                    point = opened  # type: ignore[assignment]
                    resume, state, frame, special = point.saved
                    options, ledger, fresh = point.options, point.ledger, True
                    context.level = level = level + 1
                    simple_to = 0 if context.hook or context.observer else min(max_depth, self._weigh_at)
        except Unresumable as refusal:
            self.fall_back(refusal, point)
        yield from self.hand_over(point, start, max_depth)

    def admit(self, point: Open, index: int, value: object) -> bool:
        context = self.context
        if context.nodes >= context.next_audit:
            context.audit()
            if self._strict:
                context.next_audit = 0
        return context.admit(point, index, value)

    def begin(self, context: Context, *unused: object) -> Result:
        call = self.call
        made = call.function(*call.args, **call.kwargs)
        return self.enter(made, is_root=True) if _is_body(made) else ("return", made, None, None, ())

    def enter(self, generator: Any, is_root: bool = False, called: Any = None) -> Result:
        """Start the compiled form of a new generator, in its place.

        `called` is the function and arguments that it came from, if any.
        """
        if generator.gi_frame is None or generator.gi_suspended or generator.gi_running:
            raise Unresumable("a generator that has already run is called")
        code, values = generator.gi_code, generator.gi_frame.f_locals
        count = code.co_argcount + code.co_kwonlyargcount
        count += bool(code.co_flags & CO_VARARGS) + bool(code.co_flags & CO_VARKEYWORDS)
        arguments = [values[name] for name in code.co_varnames[:count]]
        # Only the collector can tell which function made a generator, and so which cells it closes over.
        for function in gc.get_referents(generator):
            if type(function) is FunctionType and function.__code__ is code:
                break
        else:
            raise Unresumable("a generator's function cannot be found")
        generator.close()
        levels = tuple(map(self.level_of, arguments)) if is_root else None
        found = template(function, Variant(self.context.observer is not None, levels))
        start = found.start(function)
        if is_root and found.changes_arguments and self.context.arguments is not None:
            self._strict, self.context.next_audit, self.context.alarm = True, 0, 0
        if called and count == code.co_argcount and function in (called[0], program_function(called[0])):
            if len(self._shortcuts) > 256:  # closures come and go
                self._shortcuts.clear()
            self._shortcuts[called[0], len(called[1])] = (
                start,
                arguments[len(called[1]) :],
                called[0] is function,
            )
        return start(self.context, *arguments)  # type: ignore[no-any-return]

    def level_of(self, argument: object) -> int | None:
        """A container counts as unchanging only if the search was given it, and so watches it."""
        level = level_of(argument)
        given = (*self.call.args, *self.call.kwargs.values()) if level else ()
        return level if not level or any(argument is value for value in given) else None

    def interpret(self, result: Result, frame: Frame) -> tuple[Result, Frame]:
        """Carry out calls, returns and other instructions, as far as a choice or the branch's end."""
        context = self.context
        while result is not None:
            if context.halted is not None:
                raise self.swallowed()
            how, given, resume, state, watch = result
            if resume is None and frame is not None:
                resume, state, frame, _ = frame
                result = resume(context, given, 0, state)
                continue
            if resume is None or how is Choice or how is Pick:
                return result, frame
            called = None
            if how == "yield call" or how == "from call":
                function, arguments = given
                if type(function) is MethodType:
                    arguments = (function.__self__, *arguments)
                    function = function.__func__
                if type(function) is FunctionType:
                    shortcut = self._shortcuts.get((function, len(arguments)))
                    if shortcut is not None and (shortcut[2] or how == "yield call"):
                        frame = resume, state, frame, self.roots(watch, frame)
                        result = shortcut[0](context, *arguments, *shortcut[1])
                        continue
                    called = function, arguments
                given, how = (
                    self.checked(partial(function, *arguments), resume, frame),
                    how.removesuffix(" call"),
                )
            kind, value = type(given), None
            if kind is GeneratorType or isinstance(given, Call):
                if kind is not GeneratorType:
                    if how == "from":
                        raise _at(yield_from_search(given), self.place(resume, frame))
                    self.checked(given.check_callable, resume, frame)
                    value = given = given.function(*given.args, **given.kwargs)
                if kind is GeneratorType or _is_body(given):
                    frame = resume, state, frame, self.roots(watch, frame)
                    try:
                        result = self.enter(given, called=called)
                    except Unresumable as refusal:
                        if refusal.place is None or in_library(refusal.place.file):
                            refusal.place = self.place(resume, frame)
                        raise
                    continue
            elif kind is Choice:
                return (Choice, given.options, resume, state, watch), frame
            elif kind is Pick:
                items = given.options
                return (Pick, items, _finish_pick, (items, resume, state), (*watch, items)), frame
            elif kind is Record:
                value, raised = self.checked(partial(context.record, given), resume, frame)
                if raised:
                    raise value
            elif kind is cost or kind is visit:
                given.yielded = True
                if kind is cost and not context.pay(given.amount, given.estimate):
                    return self.failed(TOO_DEAR, resume, frame), None
                if kind is visit and not self.checked(partial(context.visit, given.key), resume, frame):
                    return self.failed(VISITED, resume, frame), None
            elif given is fail:
                return self.failed(None, resume, frame), None
            elif kind is note:
                if context.observer is not None:
                    context.observer.noted(str(given.text), self.place(resume, frame))
            elif how == "from" and kind is not Proceed:
                raise Unresumable("yield from is given an iterable", self.place(resume, frame))
            elif kind is not Proceed:
                raise _at(not_an_instruction(given), self.place(resume, frame))
            result = resume(context, value, 0, state)
        if context.halted is not None:
            raise self.swallowed()
        context.failures += 1
        return None, None

    def checked(self, action: Any, resume: Any, frame: Frame) -> Any:
        """Do something on the program's behalf, so that errors and warnings point at the program's line."""
        return _on_line(*self.place(resume, frame))(action)

    def roots(self, watch: Any, frame: Frame) -> Roots:
        """Add what a caller watches to what its own callers do. Recursion adds nothing that it passes on."""
        above = frame[3] if frame else None
        if not watch or are_atoms(map(type, watch)):
            return above
        new = [value for value in watch if type(value) not in ATOMS and not self.snapshots.is_constant(value)]
        if above is not None and new:
            known = set(map(id, above[0]))
            new = [value for value in new if id(value) not in known]
        return (new, above) if new else above

    def prepare(self, child: Open, result: Any, frame: Frame, exported: bool) -> None:
        """Make a new choice resumable."""
        _, given, resume, state, watch = result
        context, stream = self.context, child.options
        if context.hook is not None and not exported:
            context.hook(child)
        values, options, snapshot, roots = list(watch or ()), child.options, None, None
        above = frame[3] if frame else None
        try:
            if type(options) is Stream or exported or child.stop - child.next > 1:
                while above is not None:
                    more, above = above
                    values += more
                if type(options) is Stream:
                    options.park()
                    # A search is its own iterator's only link to the program's state.
                    roots = (
                        ([*values, given], None) if isinstance(given, Call) else (values, options.iterator)
                    )
                    snapshot = self.snapshots.take([*roots[0], options.value], roots[1])
                else:
                    if watch is not None and options is given:
                        values.append(options)  # the same tuple may come again, and be known
                    elif watch is not None and type(options) is tuple:
                        values += options
                    if values:
                        snapshot = (self._snapshots or self.snapshots).take(values)
            if type(stream) is Stream and stream is not options and _is_body(stream.iterator):
                mutable = [id(option) for option in options if not is_plain(option)]
                if len(set(mutable)) < len(mutable):
                    raise Unresumable("an iterator gives one mutable object as several options")
            if child.depth >= self._weigh_at:
                self._weigh_at *= 2
                _check_weight(child.parent)
        except Unresumable as refusal:
            refusal.place = self.place(resume, frame)
            raise
        special = Special(snapshot, roots) if snapshot or roots or child.order is not None else None
        child.saved = resume, state, frame, special
        if context.observer is not None:
            context.observer.opened(child, self.place(resume, frame))

    def pull(self, point: Open, special: Special, index: int) -> Any:
        """Read an iterator's next option, with the state as it was at the choice, and save what that made."""
        stream, roots = point.options, special.roots
        assert roots is not None
        if index == stream.index:
            return stream.value
        try:
            value = stream.seek(index)
        except Exception as error:
            annotate(error, point, None)
            raise
        if value is END:
            point.stop = point.next
            stream.close()
        else:
            special.snapshot = self.snapshots.take([*roots[0], value], roots[1])
        return value

    def solution(self, value: Any, point: Open, index: int) -> Any:
        """Return a solution that shares nothing with later branches: a copy, or else a replay's."""
        context = self.context
        if isinstance(value, Instruction):
            raise _at(returned_instruction(value), defined_at(self.call.function))
        if context.observer is not None:
            context.observer.solved(value, context.ledger)
        if not context.wants_values:
            return None
        try:
            return self.snapshots.detach(value, {})
        except (Unresumable, RecursionError):
            pass
        context.replayed += point.depth + 1
        found = follow(self.call, point.path(index, context.ledger))
        if type(found) is not tuple:
            raise ReplayError(
                "a solution's path gave no solution when it was replayed", defined_at(self.call.function)
            )
        return found[0]

    def failed(self, reason: str | None, resume: Any, frame: Frame) -> Result:
        self.context.failures += 1
        if self.context.observer is not None:
            self.context.report_failure(reason, self.place(resume, frame))
        return None

    def swallowed(self) -> BaseException:
        halted = self.context.halted
        assert halted is not None
        return halted if isinstance(halted, Unresumable) else swallowed_failure(halted)

    def unwound(
        self, error: BaseException, point: Open, index: int, value: Any, resume: Any, frame: Frame
    ) -> None:
        """Account for a node that a failure has ended, and raise anything else."""
        context = self.context
        failure, context.halted = context.halted or error, None
        if isinstance(failure, Unresumable):
            # Replay does this node again, and must not repeat the visits and records made so far.
            point.next -= 1
            context.nodes -= 1
            context.ahead = context.ledger
            raise failure
        if is_failure(error):
            context.failures += 1
            if context.observer is not None:
                context.report_failure(failure.args[0], raised_at(failure.__traceback__))
            failure.__traceback__ = None
            return
        if isinstance(error, NondetError) and error._place is None:
            place = raised_at(error.__traceback__)
            error._place = self.place(resume, frame) if place is NOWHERE else place
        if isinstance(error, StopIteration):
            error, error.__cause__ = RuntimeError("generator raised StopIteration"), error
        annotate(error, point, (index, value))
        raise error

    def place(self, resume: Any, frame: Frame) -> Place:
        """Return the user's line at which a resume function, or else one of its callers, waits."""
        while in_library((place := defined_at(resume)).file):
            if frame is None:
                return defined_at(self.call.function)
            resume, _, frame, _ = frame
        return place

    def fall_back(self, refusal: Unresumable, point: Open) -> None:
        function = self.call.function
        place = refusal.place or self.place(point.saved[0], point.saved[2])
        message = (
            f"{name_of(function)} is replayed instead of resumed, because {refusal.args[0]} (at {place})"
        )
        names = getattr(function, "__globals__", {})
        registry = names.setdefault("__warningregistry__", {})
        warnings.warn_explicit(message, CompileWarning, *place, names.get("__name__", ""), registry)
        self.replay = Replay(self.call, self.context)

    def hand_over(self, point: Open, start: Open, max_depth: int) -> Iterator[Leaf | Open]:
        assert self.replay is not None
        for rest in point.remaining(start):
            if rest.saved is not None and type(stream := rest.options) is Stream:
                stream.parked = False  # it reads state that nothing restores any more
                stream.close()
            rest.saved = None
            yield from [rest] if self.context.spent else self.replay.explore(rest, max_depth)


def _is_body(made: object) -> bool:
    return type(made) is GeneratorType and made.gi_code.co_name != "<genexpr>"


def _at(error: NondetError, place: Place) -> NondetError:
    error._place = place
    return error


def _finish_pick(context: Context, value: Any, index: int, state: Any) -> Any:
    items, resume, state = state
    remove(items, index, value)
    return resume(context, value, index, state)


def _refuse_to_choose(options: object) -> NoReturn:
    host = current.host
    assert host is not None
    host.halted = Unresumable("choose() is called", caller())
    raise host.halted


def _check_weight(point: Open) -> None:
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


@lru_cache(maxsize=1024)
def _on_line(file: str, line: int) -> Any:
    """Return a function that calls its argument from a frame on the given line."""
    code = (lambda action: action()).__code__
    return FunctionType(code.replace(co_filename=file, co_firstlineno=line, co_name="<yield>"), {})
