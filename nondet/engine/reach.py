"""Find the code that a program can run, and refuse an instruction in it that is never yielded.

`fail` or `helper(x)` as a statement does nothing, and Python has no hook for a value that is dropped. So the slip is
found by reading: before a search, each name is followed from the program to the functions that it leads to. That
costs the search itself nothing. It stays within the modules that import nondet, since the rest cannot make the slip.
"""

import inspect
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from more_itertools import collapse

from nondet.base import bytecode
from nondet.base.bytecode import Expression
from nondet.base.classes import ATOMS
from nondet.base.cpython import is_python_class
from nondet.base.errors import UsageError
from nondet.base.layers import Unbound, attributes_of, contents_of
from nondet.base.locations import Location, in_library
from nondet.engine import instructions
from nondet.engine.calls import SearchedApart
from nondet.engine.instructions import Call, Instruction, fail, program_function, require

_MAKERS = (instructions.choice, instructions.pick, instructions.record)
_COLLECTING = frozenset({"add", "append", "extend"})
_MOST_ITEMS = 32
"""So many items of a container are looked at, in case they are functions."""


class Variable(NamedTuple):
    """A global, or a variable of an enclosing function."""

    name: str
    home: dict[str, Any] | CellType


class _Frame(NamedTuple):
    """A function's code, with what is known of its names."""

    code: CodeType
    names: dict[str, Any]
    module: dict[str, Any]


class Reach:
    """What one call leads to. Making one raises a `UsageError` if any of that code drops an instruction."""

    def __init__(self, call: Call) -> None:
        self.variables: dict[tuple[str, int], Variable] = {}
        """Those that the code reads, other than to add to a collection of results."""
        self.collections: list[Any] = []
        """The values of the other variables."""
        self.held: list[tuple[str, Any]] = []
        """What functions hold other than in variables, each with a name for messages."""
        self.actions: list[object] = []
        """The constant names of actions, and None for each that is worked out."""
        self.modules: dict[int, bool] = {}
        """By the id of its globals, whether each module is read."""
        self._seen: dict[int, object] = {}
        self._classes: list[type] = []
        self._attributes: set[str] = set()
        self._pending: list[tuple[Any, tuple[Any, ...]]] = [
            (value, ()) for value in (*call.args, *call.kwargs.values())
        ]
        self._pending.append((call.function, call.args))
        self._keywords = call.kwargs
        """They belong to the first function that is read."""
        if type(root := _unwrapped(call.function)) is FunctionType:
            self.modules[id(root.__globals__)] = True
        while self._pending:
            value, arguments = self._pending.pop()
            if type(value) not in ATOMS and (arguments or id(value) not in self._seen):
                self._seen[id(value)] = value
                self._follow(value, arguments)
            if not self._pending:
                self._pending += self._new_members()

    def _follow(self, value: Any, arguments: tuple[Any, ...]) -> None:
        cls = type(value)
        if cls is MethodType:
            self._pending += (value.__self__, ()), (value.__func__, (value.__self__, *arguments))
        elif (inner := _unwrapped(value)) is not value:
            self._pending.append((inner, arguments))
        elif cls is FunctionType:
            self._read_function(value, arguments)
        elif cls in (list, tuple, dict):
            items = islice(value.values() if cls is dict else value, _MOST_ITEMS)
            self._pending += [(item, ()) for item in items if callable(item)]
        elif not issubclass(cls, type):
            self._pending.append((cls, ()))
        elif is_python_class(value) and not value.__module__.startswith("nondet."):
            self._classes.append(value)

    def _new_members(self) -> Iterator[tuple[Any, tuple[Any, ...]]]:
        """Give the methods that the code names. The class stands for their `self`."""
        for cls in self._classes:
            for base in cls.__mro__[:-1]:
                for name in self._attributes.intersection(vars(base)):
                    if type(member := vars(base)[name]) not in ATOMS and id(member) not in self._seen:
                        yield member, (cls,) if type(member) is FunctionType else ()

    def _read_function(self, function: FunctionType, arguments: tuple[Any, ...]) -> None:
        code, module = function.__code__, function.__globals__
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        names = {name: contents_of(cell) for name, cell in cells.items()}
        if in_library(code.co_filename):
            self._pending += [(value, ()) for value in names.values() if callable(value)]
            self.held += [("self", value.__self__) for value in names.values() if type(value) is MethodType]
            return
        if id(module) not in self.modules:
            self.modules[id(module)] = any(map(_is_ours, module.values()))
        if not self.modules[id(module)]:
            return
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self.held += [("a default", each) for each in defaults]
        given = dict(zip(code.co_varnames[: code.co_argcount], arguments, strict=False))
        given, self._keywords = given | self._keywords, {}
        loads = self._read_code(_Frame(code, names | given, module))
        for name, count in loads.items():
            home = cells.get(name) or (module if name in module else None)
            if home is not None:
                self._pending.append((value := names[name] if name in cells else module[name], ()))
                if count:
                    self.variables[name, id(home)] = Variable(name, home)
                else:
                    self.collections.append(value)

    def _read_code(self, frame: _Frame) -> Counter[str]:
        """Check a function and those within it. Return how often they use the value of each outer name."""
        code, names, _ = frame
        uses, loaded = bytecode.read(code)
        self._attributes.update(code.co_names)
        loads = Counter(loaded)
        _add_locals(frame, uses)
        for expression, opname, _, line in uses:
            if expression is None or expression.defines:
                continue
            value = _resolve(expression.route, frame)
            self._pending.append((value, ()))
            if problem := _slip(expression, value, opname, code):
                raise UsageError(problem, Location(code.co_filename, line))
            if opname == "POP_TOP" and expression.route[-1] in _COLLECTING and len(expression.route) == 2:
                loads[expression.route[0]] -= expression.route[0] in loads
            if value is instructions.action:
                self.actions.append(expression.first_argument)
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                shared = {name: names.get(name, Unbound) for name in inner.co_freevars}
                loads.update(self._read_code(_Frame(inner, shared, frame.module)))
        return Counter({name: loads[name] for name in loads if name not in code.co_cellvars})


def _add_locals(frame: _Frame, uses: list[bytecode.Use]) -> None:
    """Work out the locals that are assigned just once, to something that is known."""
    code, names, _ = frame
    stores = [use for use in uses if use.opname.startswith(("STORE_FAST", "STORE_DEREF"))]
    counts = Counter(collapse(use.target for use in stores))  # One instruction may name two variables.
    names.update(dict.fromkeys(counts, Unbound))
    for name in (*code.co_varnames, *code.co_cellvars):
        names.setdefault(name, Unbound)
    for expression, opname, target, _ in uses:
        if expression is None or type(target) is not str or counts[target] != 1 or opname == "STORE_GLOBAL":
            continue
        value = _resolve(expression.route, frame)
        if (inner := expression.defines) is not None:
            is_program = expression.is_call and getattr(value, "__module__", None) == "nondet.search.program"
            is_generator = not expression.is_call and inner.co_flags & inspect.CO_GENERATOR
            value = (
                instructions.choice if is_program or is_generator else Unbound
            )  # It has to be yielded too.
        elif opname == "GET_ITER":
            value = value[0] if type(value) in (list, tuple) and value and not expression.is_call else Unbound
        elif expression.is_call and not issubclass(type(value), type):  # A class stands for its instance.
            value = Unbound
        names[target] = value


def _resolve(route: tuple[str, ...], frame: _Frame) -> Any:
    """Return what a route leads to, or `Unbound`. None of the user's code runs."""
    if not route:
        return Unbound
    value = frame.names[route[0]] if route[0] in frame.names else frame.module.get(route[0], Unbound)
    for name in route[1:]:
        if type(value) is ModuleType and value.__name__ == "nondet":
            value = getattr(value, name, Unbound)  # It loads its names on use.
        elif value is not Unbound:
            bases = (value if issubclass(type(value), type) else type(value)).__mro__
            homes = [{} if issubclass(type(value), type) else attributes_of(value), *map(vars, bases)]
            value = next((home[name] for home in homes if name in home), Unbound)
    return value


def _unwrapped(value: Any) -> Any:
    """Return the function within a program or a built-in wrapper, and any other value as it is."""
    cls = type(value)
    if cls is FunctionType:
        return program_function(value) or value
    if cls in (staticmethod, classmethod) or issubclass(cls, SearchedApart):
        return value.__wrapped__
    return value.func if cls is partial else value.fget if cls is property else value


def _is_ours(value: object) -> bool:
    if type(value) is ModuleType:
        return value.__name__.partition(".")[0] == "nondet"
    if type(value) in (FunctionType, type):
        return str(value.__module__).startswith("nondet.") or program_function(value) is not None
    return value is fail


def _needs_yield(value: Any, is_called: bool, is_returned: bool = False) -> bool:
    """Tell whether this, or its call, does nothing unless it is yielded."""
    if not is_called or value is fail:
        return not is_called and issubclass(type(value), Instruction)
    while type(value) in (MethodType, staticmethod, classmethod, partial):
        value = value.func if type(value) is partial else value.__func__
    if type(value) is not FunctionType:
        return issubclass(type(value), type) and issubclass(value, Instruction)
    if value in _MAKERS or program_function(value) is not None or "__nondet_yielded__" in vars(value):
        return True
    if is_returned or in_library(value.__code__.co_filename):
        return False
    if value.__code__.co_flags & inspect.CO_GENERATOR:
        return True
    frame = _Frame(value.__code__, dict.fromkeys(value.__code__.co_varnames, Unbound), value.__globals__)
    return any(
        _needs_yield(_resolve(expression.route, frame), expression.is_call, is_returned=True)
        for expression, opname, _, _ in bytecode.read(value.__code__).uses
        if opname == "RETURN_VALUE" and expression is not None
    )


def _slip(expression: Expression, value: Any, opname: str, code: CodeType) -> str | None:
    """Say what is wrong with one use of an expression, if anything is."""
    text = ".".join(expression.route) + "(...)" * expression.is_call
    is_generator = code.co_flags & inspect.CO_GENERATOR
    if expression.ends_in_test and expression.arguments == (1 if value is fail else 2 * (value is require)):
        return f"{text} takes this condition for its reason: write require(condition and condition, 'reason')"
    if opname == "POP_TOP" and _needs_yield(value, expression.is_call):
        also = f", and yield each call of {code.co_name} too" if expression.is_call else f", or call {text}()"
        return (
            f"{text} is never yielded, so it does nothing: write yield {text}{'' if is_generator else also}"
        )
    if not (expression.is_call and is_generator and type(value) is FunctionType):
        return None
    is_program = program_function(value) is not None
    is_tested = opname.startswith(bytecode.TESTS) and value.__code__.co_flags & inspect.CO_GENERATOR
    if is_tested or (is_program and opname == "RETURN_VALUE"):
        return f"{text} is never yielded, so it stands for no result: write (yield {text})"
    return None
