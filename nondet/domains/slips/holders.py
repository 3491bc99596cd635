"""The things through which a function reaches its data: how to read what one holds, and to make it anew."""

import copy
import sys
import types
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dis import get_instructions
from functools import lru_cache, partial
from itertools import chain, compress
from operator import is_
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

from nondet.base.bytecode import nested_codes

_BOUND = types.BuiltinMethodType | types.MethodWrapperType
_DEFAULTS = "__defaults__", "__kwdefaults__"
_KNOWN: Any = dict, set, list, deque, tuple, FunctionType, MethodType, _BOUND, partial, types.SimpleNamespace


class Contents(NamedTuple):
    """What a thing holds. Its keys are only compared, and its parts are followed too."""

    keys: Sequence[Any]
    parts: Sequence[Any]

    def is_same(self, other: "Contents") -> bool:
        return all(
            one == another if type(one) is bytes else len(one) == len(another) and all(map(is_, one, another))
            for one, another in zip(self, other, strict=True)
        )


def is_standard(module: object) -> bool:
    """Tell whether this is the name of a module of Python's or of this library."""
    package = str(module).partition(".")[0]
    return package == "nondet" or package in sys.stdlib_module_names


@lru_cache(maxsize=1024)
def _is_holder(cls: Any) -> bool:
    has_attributes = cls.__dictoffset__ and not is_standard(cls.__module__) and not issubclass(cls, type)
    return bool(issubclass(cls, _KNOWN) or has_attributes or _is_array(cls))


def _is_array(cls: Any) -> bool:
    return (cls.__module__, cls.__name__) == ("numpy", "ndarray")


def holders_among(parts: Sequence[Any]) -> list[Any]:
    """Return the parts that are worth following. Tuples of plain values, which can be very many, are not."""
    level = parts
    while kinds := set(filter(_is_holder, set(map(type, level)))):
        if not all(issubclass(kind, tuple) for kind in kinds):
            return list(compress(parts, map(_is_holder, map(type, parts))))
        level = list(chain.from_iterable(part for part in level if type(part) in kinds))
    return []


def read(thing: Any, names: set[str]) -> Contents:
    """A function adds its own to the names. An object gives only the attributes that have those."""
    if isinstance(thing, dict | set):
        return Contents(list(thing), list(thing.values()) if isinstance(thing, dict) else ())
    if isinstance(thing, list | deque | tuple):
        return Contents((), list(thing))
    if isinstance(thing, partial):
        return Contents((), [thing.func, thing.args, thing.keywords])
    if isinstance(thing, MethodType | _BOUND):
        return Contents((), [thing.__self__, getattr(thing, "__func__", None)])
    if _is_array(type(thing)):
        return Contents(b"" if thing.dtype.hasobject else thing.tobytes(), ())
    found = _named(thing, names)
    return Contents(list(found), list(found.values()))


def _named(thing: object, names: set[str]) -> dict[str, object]:
    if isinstance(thing, FunctionType):
        return _outer_values(thing, names)
    for cls in type(thing).__mro__:
        for member in [getattr(it, "fget", it) for name, it in vars(cls).items() if name in names]:
            if isinstance(member, FunctionType):
                _outer_values(member, names)
    return {name: value for name, value in vars(thing).items() if name in names}


def _outer_values(function: FunctionType, names: set[str]) -> dict[str, object]:
    code, scope = function.__code__, function.__globals__
    found = {name: getattr(function, name) for name in _DEFAULTS}
    if not is_standard(function.__module__):
        names.update(*[part.co_names for part in nested_codes(code)])
        found.update({name: scope[name] for name in _globals_read(code) if name in scope})
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # A name that is not bound yet is meant to be seen with its later value.
            found[name] = cell.cell_contents
    return found


@lru_cache(maxsize=256)
def _globals_read(code: CodeType) -> list[str]:
    return [
        it.argval
        for part in nested_codes(code)
        for it in get_instructions(part)
        if it.opname == "LOAD_GLOBAL"
    ]


def remade(thing: Any, keys: Sequence[Any], parts: Sequence[Any]) -> object:
    """Return such a thing with these contents. A name that it has gained since keeps its later value."""
    if isinstance(thing, tuple):
        return tuple.__new__(type(thing), parts)
    if isinstance(thing, partial):
        return partial(parts[0], *parts[1], **parts[2])
    if isinstance(thing, MethodType | _BOUND):
        return getattr(parts[0], thing.__name__) if parts[1] is None else MethodType(parts[1], parts[0])
    if _is_array(type(thing)):
        return type(thing)(thing.shape, thing.dtype, bytearray(keys))
    if isinstance(thing, list | deque | dict | set):
        twin: Any = copy.copy(thing)
        twin.clear()
        if isinstance(twin, list | deque):
            twin.extend(parts)
        else:
            twin.update(dict(zip(keys, parts, strict=True)) if isinstance(thing, dict) else keys)
        return twin
    now = _named(thing, set(keys))
    changed = {
        name: it for name, it in zip(keys, parts, strict=True) if name not in now or now[name] is not it
    }
    if changed and isinstance(thing, FunctionType):
        return _rebound(thing, changed)
    if changed:
        vars(thing := copy.copy(thing)).update(changed)
    return thing


def _rebound(function: FunctionType, changed: dict[str, Any]) -> FunctionType:
    """The other names stay shared, since the function may assign to them."""
    code, scope = function.__code__, function.__globals__
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    closure = tuple([types.CellType(changed[name]) if name in changed else cell for name, cell in cells])
    if old_globals := {name: changed[name] for name in _globals_read(code) if name in changed}:
        scope = scope | old_globals
    twin = FunctionType(code, scope, function.__name__, closure=closure)
    for name in _DEFAULTS:
        setattr(twin, name, changed.get(name, getattr(function, name)))
    return twin
