"""The sites that generated code jumps to for a call that it has not made before, or for any other instruction."""

from collections.abc import Callable
from functools import lru_cache, partial
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import CellType, FunctionType, GeneratorType, MethodType
from typing import Any

from nondet.base.cpython import function_of
from nondet.base.errors import NondetError, UsageError, locate
from nondet.base.locations import NOWHERE, Location, defined_at, in_library
from nondet.base.plain import is_plain
from nondet.compiler.link import Linker
from nondet.compiler.restoring.mutators import Mutators
from nondet.compiler.restoring.state import State
from nondet.compiler.restoring.survey import Reach
from nondet.compiler.sites import FAILED, Frame, Jump, Site, callers, depth_of, frames, return_to, users_line
from nondet.compiler.stack import Stack
from nondet.compiler.translation.syntax import Unresumable
from nondet.engine.calls import Enter, SearchedApart, Send, is_body
from nondet.engine.cleanup import swallowed_failure
from nondet.engine.context import Context
from nondet.engine.instructions import (
    Call,
    Choice,
    Instruction,
    Nondet,
    Pick,
    Proceed,
    Record,
    choice,
    pick,
    program_function,
    yield_from_search,
)
from nondet.engine.semantics import End, Reply, perform
from nondet.engine.visits import Scope, Scopes

_MOST_FUNCTIONS = 256
"""Closures come and go, so no more functions than this are remembered."""


def _choosing(options: Any) -> Nondet[Any]:
    """A choice that was made as a value, and yielded elsewhere, becomes a call of this."""
    return (yield choice(options))


def _picking(items: Any) -> Nondet[Any]:
    return (yield pick(items))


class Interpreter:
    """Starts the generated functions of one search, and gives them all that they name."""

    def __init__(self, call: Call, context: Context, world: Reach, state: State, stack: Stack) -> None:
        self._call, self._context, self._state, self._stack = call, context, state, stack
        self.linker = Linker(world.plan, bool(context.plugins.observers), self._provide)
        self._mutators = Mutators(world, state, self.linker.twin_of) if world.plan else None
        self._instance_classes, self._outside = world.instance_classes, world.outside.ids()
        self._starts: dict[FunctionType, Site] = {}
        self._shortcuts: dict[str, dict[int, Site]] = {}
        """For each way to call and each number of arguments, where a function with this id starts."""
        self._callees: list[Any] = []
        """The functions in `_shortcuts`, which must stay alive so that their ids do."""
        self.begin = Site(self._begin)
        self._scopes = Scopes()
        self.frame: Frame
        """That of the instruction that is being carried out."""
        self.label: object = None
        """The label of the choice that is being made, until the engine takes it."""

    def _provide(self, name: str) -> CellType:
        return self._state.log_cell if name == "$log" else CellType(self._value_of(name))

    def _value_of(self, name: str) -> Any:
        prefix, _, rest = name.partition("_")
        if prefix == "$starts":
            return self._shortcuts.setdefault(rest, {})
        if prefix == "$perform":
            return Site(partial(self._perform, rest == "from"))
        if name in ("$through_yield", "$through_from"):
            return Site(partial(self._call_through, rest))
        shared = {
            "$context": self._context,
            "$budget": self._context.budget,
            "$scope": self.scope,
            "$stack": self._stack,
            "$trail": self._state.trail.undos,
            "$escape": self._state.escape,
            "$instances": self._instance_classes,
        }
        if name in shared:
            return shared[name]
        assert self._mutators is not None
        if prefix in ("$method", "$call"):
            return self._mutators.methods(rest) if prefix == "$method" else self._mutators.caller(rest)
        return getattr(self._mutators, name[1:])

    # Calls

    def _begin(self, value: None, frame: Frame, level: int) -> Jump:
        function: Any
        function, arguments = self._call.function, self._call.args
        if type(function) is MethodType:
            function, arguments = function.__func__, (function.__self__, *arguments)
        made = self._with_barriers(function)(*arguments, **self._call.kwargs)
        if not is_body(made):
            return return_to(frame, made)
        function, arguments = _taken_apart(made)
        return self._start_of(function), arguments, frame

    def _with_barriers(self, callee: Any) -> Any:
        return self._mutators.twins[callee] if self._mutators and type(callee) is FunctionType else callee

    def _start_of(self, function: FunctionType) -> Site:
        if function not in self._starts:
            if len(self._starts) > _MOST_FUNCTIONS:
                self._starts.clear()
            is_root = function is getattr(self._call.function, "__func__", self._call.function)
            self._starts[function] = self.linker.start_of(function, is_root)
        return self._starts[function]

    def _call_through(self, how: str, call: tuple[Any, tuple[Any, ...]], frame: Frame, level: int) -> Jump:
        """Make the call in `yield callee(*arguments)`, and remember how to skip this the next time."""
        callee, arguments = call
        made = _on_line(*self._location(frame))(partial(self._with_barriers(callee), *arguments))
        target = callee if type(made) is GeneratorType else program_function(callee)
        jump = self._perform(how == "from", made, frame, level)
        if type(target) is FunctionType and self._starts.get(target) is jump[0] and _is_positional(target):
            self._add_shortcut(f"{how}_{len(arguments)}", callee, jump[0], jump[1][len(arguments) :])
        return jump

    def _add_shortcut(self, table: str, callee: Any, start: Site, defaults: tuple[Any, ...]) -> None:
        if len(self._callees) > _MOST_FUNCTIONS:
            self._callees.clear()
            for shortcuts in self._shortcuts.values():
                shortcuts.clear()
        shortcuts = self._shortcuts.setdefault(table, {})
        if id(callee) not in shortcuts:
            self._callees.append(callee)
            padded = Site(lambda arguments, frame, level: (start, arguments + defaults, frame))
            shortcuts[id(callee)] = padded if defaults else start

    # Instructions

    def _perform(self, is_delegated: bool, given: Any, frame: Frame, level: int) -> Jump:
        """Carry out what was given to `yield` or `yield from`."""
        context = self._context
        if context.halted is not None:
            raise swallowed(context)
        if type(given) is Choice or type(given) is Pick:
            self.label = getattr(given, "label", None)
            return self._start_of(_choosing if type(given) is Choice else _picking), (given.options,), frame  # type: ignore[arg-type]
        context.level, self.frame = level, frame
        reply = self._reply(given, is_delegated, location := self._location(frame))
        if type(reply) is Send:
            return return_to(frame, reply.value)
        if type(reply) is Enter:
            return self._enter(reply.body, frame, location)
        if type(reply) is End:
            context.failures += 1
            context.report_failure(reply.reason, location)
            return FAILED
        raise reply.error  # type: ignore[union-attr]  # No compiled yield lies within a `try`, so no caller can catch it.

    def scope(self, frame: Frame, here: Site) -> Scope:
        """Return the scope of a `visit` in the function of this site, which returns to this frame."""
        return self._scopes.within(
            here.call_site.function, ((each, each[0].call_site) for each in frames(frame))
        )

    def _reply(self, given: Any, is_delegated: bool, location: Location) -> Reply:
        if is_delegated and isinstance(given, Call):
            raise UsageError(yield_from_search(given).args[0], location)
        if is_delegated and not isinstance(given, GeneratorType | Instruction | Proceed):
            raise Unresumable("yield from is given an iterable", location)
        if type(given) is GeneratorType and (given.gi_frame is None or given.gi_suspended):
            raise Unresumable("a generator that has already run is called", location)
        if isinstance(given, Call) and isinstance(given.function, SearchedApart):
            self._check_tabled(given, location)
        exposed = self._state.exposed() if type(given) is Record else None
        reply: Reply = _on_line(*location)(partial(perform, given, self._context, lambda: location))
        if exposed is not None and exposed.changes():
            raise Unresumable(
                "a recorded function changes an object that it uses", location, "Return the result instead"
            )
        return reply

    def _check_tabled(self, call: Call, location: Location) -> None:
        """Each replay would make its own objects and closures, and so would not find an earlier branch's table."""
        for part in (call.function, *call.args, *call.kwargs.values()):
            if not (is_plain(part) or id(part) in self._outside or self._state.snapshots.is_fixed(part)):
                raise Unresumable("a tabled call depends on an object that the program has made", location)

    def _enter(self, generator: Any, frame: Frame, location: Location) -> Jump:
        try:
            self._context.check_call(depth_of(frame), generator.__name__)
            function, arguments = _taken_apart(generator)
            return self._start_of(function), arguments, frame
        except NondetError as error:
            locate(error, location)
            raise
        except Unresumable as refusal:
            if refusal.location is not None and in_library(refusal.location.file):
                raise Unresumable("its threads are live generators", location) from None
            refusal.location = refusal.location or location
            raise

    def _location(self, frame: Frame) -> Location:
        location = users_line(callers(frame))
        return defined_at(self._call.function) if location is NOWHERE else location


def swallowed(context: Context) -> BaseException:
    """Return what to raise for a program that has gone on after its branch was ended."""
    halted = context.halted
    assert halted is not None
    return halted if isinstance(halted, Unresumable) else swallowed_failure(halted)


def _is_positional(function: FunctionType) -> bool:
    code = function.__code__
    return not code.co_kwonlyargcount and not code.co_flags & (CO_VARARGS | CO_VARKEYWORDS)


def _taken_apart(generator: Any) -> tuple[FunctionType, tuple[Any, ...]]:
    """Close a new generator, and return its function with the values of all its parameters."""
    if generator.gi_frame is None or generator.gi_suspended or generator.gi_running:
        raise Unresumable("a generator that has already run is called")
    code, values = generator.gi_code, generator.gi_frame.f_locals
    count = code.co_argcount + code.co_kwonlyargcount
    count += bool(code.co_flags & CO_VARARGS) + bool(code.co_flags & CO_VARKEYWORDS)
    arguments = tuple([values[name] for name in code.co_varnames[:count]])
    if (function := function_of(generator)) is None:
        raise Unresumable("a generator's function cannot be found")
    generator.close()
    return function, arguments


@lru_cache(maxsize=1024)
def _on_line(file: str, line: int) -> Callable[[Callable[[], Any]], Any]:
    """Return a function that calls its argument from the given line, so that errors and warnings point there."""
    code = (lambda action: action()).__code__
    return FunctionType(code.replace(co_filename=file, co_firstlineno=line, co_name="<yield>"), {})
