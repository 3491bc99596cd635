"""Take a branch from one choice to the next: calls, returns, and instructions that were not compiled away."""

import gc
from functools import lru_cache, partial
from inspect import CO_VARARGS, CO_VARKEYWORDS
from itertools import compress
from types import FunctionType, GeneratorType, MethodType
from typing import Any, TypeAlias

from nondet.compiler.link import Variant, template
from nondet.compiler.names import level_of, quick_level
from nondet.compiler.snapshot import Snapshots, are_atoms
from nondet.compiler.syntax import Unresumable
from nondet.engine.context import TOO_DEAR, VISITED, Context
from nondet.engine.options import remove
from nondet.engine.stopping import swallowed_failure
from nondet.errors import NondetError
from nondet.instructions import (
    Call,
    Choice,
    Pick,
    Proceed,
    Record,
    cost,
    fail,
    is_body,
    not_an_instruction,
    note,
    program_function,
    visit,
    yield_from_search,
)
from nondet.places import Place, defined_at, in_library
from nondet.plain import ATOMS

Result: TypeAlias = tuple[Any, Any, Any, Any, Any] | None
"""What a resume function returns: see `split`."""
Frame: TypeAlias = "tuple[Any, Any, Frame, Roots] | None"
"""A caller that waits: its resume function and state, its own caller, and what all of them watch."""
Roots: TypeAlias = "tuple[list[Any], Roots] | None"


class Interpreter:
    def __init__(self, call: Call, context: Context) -> None:
        self.call, self.context = call, context
        self._snapshots: Snapshots | None = None
        # For a function and its arguments' levels: its `$start`, its defaults, and whether it is no program.
        self._shortcuts: dict[tuple[object, ...], tuple[Any, list[Any], bool]] = {}
        self._strict = False  # whether to check the arguments at every node

    @property
    def snapshots(self) -> Snapshots:
        if self._snapshots is None:
            self._snapshots = Snapshots(self.call)
        return self._snapshots

    def begin(self, context: Context, *unused: object) -> Result:
        call = self.call
        made = call.function(*call.args, **call.kwargs)
        return self.enter(made, is_root=True) if is_body(made) else ("return", made, None, None, ())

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
        levels = tuple(map(self.level_of if is_root else quick_level, arguments))
        found = template(function, Variant(self.context.observer is not None, is_root, levels))
        start = found.start(function)
        watched = self.context.arguments
        if watched is not None and any(map(watched.holds, compress(arguments, found.changes))):
            # It may change an argument and change it back, which only a look at every node would catch.
            self._strict, self.context.next_audit, self.context.alarm = True, 0, 0
        if called and count == code.co_argcount and function in (called[0], program_function(called[0])):
            if len(self._shortcuts) > 256:  # closures come and go
                self._shortcuts.clear()
            self._shortcuts[called[0], _signature(called[1])] = (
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
                    shortcut = self._shortcuts.get((function, _signature(arguments)))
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
                        raise located(yield_from_search(given), self.place(resume, frame))
                    self.checked(given._check_callable, resume, frame)
                    value = given = given.function(*given.args, **given.kwargs)
                if kind is GeneratorType or is_body(given):
                    frame = resume, state, frame, self.roots(watch, frame)
                    try:
                        result = self.enter(given, called=called)
                    except Unresumable as refusal:
                        if refusal.place is not None and in_library(refusal.place.file):
                            refusal.args, refusal.place = ("its threads are live generators",), None
                        refusal.place = refusal.place or self.place(resume, frame)
                        raise
                    continue
            elif kind is Choice:
                return (Choice, given.options, resume, state, watch), frame
            elif kind is Pick:
                items = given.options
                return (Pick, items, _finish_pick, (items, resume, state), (*watch, items)), frame
            elif kind is Record:
                outside = self._snapshots and self._snapshots.outside
                before = outside.look() if outside else []
                value, raised = self.checked(partial(context.record, given), resume, frame)
                if outside and outside.has_changed(before):
                    raise Unresumable(
                        "a recorded function changes an object that it uses", self.place(resume, frame)
                    )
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
                raise located(not_an_instruction(given), self.place(resume, frame))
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
        link = above
        for _ in range(8):  # far enough for mutual recursion
            if link is not None and new:
                known, link = set(map(id, link[0])), link[1]
                new = [value for value in new if id(value) not in known]
        return (new, above) if new else above

    def failed(self, reason: str | None, resume: Any, frame: Frame) -> Result:
        self.context.failures += 1
        if self.context.observer is not None:
            self.context.report_failure(reason, self.place(resume, frame))
        return None

    def swallowed(self) -> BaseException:
        halted = self.context.halted
        assert halted is not None
        return halted if isinstance(halted, Unresumable) else swallowed_failure(halted)

    def place(self, resume: Any, frame: Frame) -> Place:
        """Return the user's line at which a resume function, or else one of its callers, waits."""
        while in_library((place := defined_at(resume)).file):
            if frame is None:
                return defined_at(self.call.function)
            resume, _, frame, _ = frame
        return place


def _signature(arguments: tuple[Any, ...]) -> object:
    for argument in arguments:
        if type(argument) not in ATOMS:
            return tuple(map(quick_level, arguments))
    return len(arguments)


def located(error: NondetError, place: Place) -> NondetError:
    error._place = place
    return error


def _finish_pick(context: Context, value: Any, index: int, state: Any) -> Any:
    items, resume, state = state
    remove(items, index, value)
    return resume(context, value, index, state)


@lru_cache(maxsize=1024)
def _on_line(file: str, line: int) -> Any:
    """Return a function that calls its argument from a frame on the given line."""
    code = (lambda action: action()).__code__
    return FunctionType(code.replace(co_filename=file, co_firstlineno=line, co_name="<yield>"), {})
