"""Take a branch from one choice to the next: calls, returns, and instructions that were not compiled away."""

from functools import lru_cache, partial
from inspect import CO_VARARGS, CO_VARKEYWORDS
from itertools import compress
from types import FunctionType, GeneratorType, MethodType
from typing import Any, TypeAlias

from nondet.compiler.link import Variant, template
from nondet.compiler.names import level_of, quick_level
from nondet.compiler.snapshot import Snapshots, are_atoms
from nondet.compiler.syntax import Unresumable
from nondet.cpython import function_of
from nondet.engine.calls import Enter, Send, is_body
from nondet.engine.cleanup import swallowed_failure
from nondet.engine.context import Context
from nondet.engine.options import remove
from nondet.engine.semantics import End, Reply, perform
from nondet.errors import NondetError, UsageError, locate
from nondet.instructions import (
    Call,
    Choice,
    Instruction,
    Pick,
    Proceed,
    Record,
    program_function,
    yield_from_search,
)
from nondet.locations import Location, defined_at, in_library
from nondet.plain import ATOMS

Result: TypeAlias = tuple[Any, Any, Any, Any, Any] | None
"""What a resume function returns: see `split`."""
Frame: TypeAlias = "tuple[Any, Any, Frame, Roots, int] | None"
"""A caller that waits: its resume function and state, its own caller, what all of them watch, and their number."""
Roots: TypeAlias = "tuple[list[Any], Roots] | None"


class Interpreter:
    """The part of the compiled engine that takes a branch through calls and instructions."""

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
        if (function := function_of(generator)) is None:
            raise Unresumable("a generator's function cannot be found")
        generator.close()
        levels = tuple(map(self.level_of if is_root else quick_level, arguments))
        found = template(function, Variant(bool(self.context.observers), is_root, levels))
        start = found.start(function)
        watched = self.context.arguments
        if watched is not None and any(map(watched.holds, compress(arguments, found.changes))):
            # It may change an argument and change it back, which only a look at every node would catch.
            self._strict = True
            self.context.request_audit()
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
                resume, state, frame, _, _ = frame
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
                        frame = self.push(result, frame, function.__name__)
                        result = shortcut[0](context, *arguments, *shortcut[1])
                        continue
                    called = function, arguments
                given, how = (
                    self.checked(partial(function, *arguments), resume, frame),
                    how.removesuffix(" call"),
                )
            if type(given) is Choice:
                return (Choice, given.options, resume, state, watch), frame
            if type(given) is Pick:
                items = given.options
                return (Pick, items, _finish_pick, (items, resume, state), (*watch, items)), frame
            reply = self.perform(given, how, resume, frame)
            if type(reply) is Send:
                result = resume(context, reply.value, 0, state)
            elif type(reply) is Enter:
                caller, frame = frame, self.push(result, frame, reply.body.__name__)
                try:
                    result = self.enter(reply.body, called=called)
                except Unresumable as refusal:
                    if refusal.location is not None and in_library(refusal.location.file):
                        refusal.args, refusal.location = ("its threads are live generators",), None
                    refusal.location = refusal.location or self.location(resume, caller)
                    raise
            elif type(reply) is End:
                return self.failed(reply.reason, resume, frame), None
            else:  # No compiled yield lies within a `try`, so no caller can catch this.
                raise reply.error  # type: ignore[union-attr]
        if context.halted is not None:
            raise self.swallowed()
        context.failures += 1
        return None, None

    def perform(self, given: Any, how: str, resume: Any, frame: Frame) -> Reply:
        """Carry out what was given to `yield` or `yield from`, other than a choice."""
        location = self.location(resume, frame)
        if how == "from" and isinstance(given, Call):
            raise UsageError(yield_from_search(given).args[0], location)
        if how == "from" and not isinstance(given, GeneratorType | Instruction | Proceed):
            raise Unresumable("yield from is given an iterable", location)
        if type(given) is GeneratorType and (given.gi_frame is None or given.gi_suspended):
            raise Unresumable("a generator that has already run is called", location)
        outside = self._snapshots.outside if self._snapshots and type(given) is Record else None
        before = outside.look() if outside else []
        reply: Reply = _on_line(*location)(partial(perform, given, self.context, lambda: location))
        if outside and outside.has_changed(before):
            raise Unresumable("a recorded function changes an object that it uses", location)
        return reply

    def push(self, result: Any, frame: Frame, callee: str) -> Frame:
        """Return the frame of a caller that now waits, unless a limit forbids the call."""
        _, _, resume, state, watch = result
        depth = frame[4] + 1 if frame else 1
        context = self.context
        try:
            context.budget.check_call(context.nodes, depth, callee)
        except NondetError as error:
            raise located(error, self.location(resume, frame)) from None
        return resume, state, frame, self.roots(watch, frame), depth

    def checked(self, action: Any, resume: Any, frame: Frame) -> Any:
        """Do something on the program's behalf, so that errors and warnings point at the program's line."""
        return _on_line(*self.location(resume, frame))(action)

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
        if self.context.observers:
            self.context.report_failure(reason, self.location(resume, frame))
        return None

    def swallowed(self) -> BaseException:
        halted = self.context.halted
        assert halted is not None
        return halted if isinstance(halted, Unresumable) else swallowed_failure(halted)

    def location(self, resume: Any, frame: Frame) -> Location:
        """Return the user's line at which a resume function, or else one of its callers, waits."""
        while in_library((location := defined_at(resume)).file):
            if frame is None:
                return defined_at(self.call.function)
            resume, _, frame, _, _ = frame
        return location


def _signature(arguments: tuple[Any, ...]) -> object:
    for argument in arguments:
        if type(argument) not in ATOMS:
            return tuple(map(quick_level, arguments))
    return len(arguments)


def located(error: NondetError, location: Location) -> NondetError:
    locate(error, location)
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
