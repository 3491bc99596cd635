"""How to save and put back each kind of object. A class that is not understood is refused."""

import functools
import gc
import operator
import re
import types
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from nondet.compiler.syntax import Unresumable
from nondet.plain import no_parts, parts_of

UNBOUND = object()

Snapshot: TypeAlias = list[tuple[Any, Any, Any]]
"""Objects with their contents and how to put those back: None for a list, True for a dict, False
where order does not matter, or else a function."""
Saver: TypeAlias = Callable[[Any, Snapshot, list[Any]], object]
"""Adds an object's entries to a snapshot, and what it holds to the values still to look at."""

_CONSTANT = (
    *(
        type,
        types.ModuleType,
        types.CodeType,
        types.EllipsisType,
        types.NotImplementedType,
        types.GenericAlias,
    ),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, re.Pattern, re.Match),
)
_HOLDERS: Any = (
    *(slice, functools.partial, operator.itemgetter, operator.attrgetter, types.MappingProxyType),
    *(type({}.keys()), type({}.values()), type({}.items())),
)
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


@functools.lru_cache(maxsize=1024)
def immutable_parts(cls: Any) -> Callable[[Any], Iterable[Any]] | None:
    if issubclass(cls, _CONSTANT) or cls is object or getattr(cls, "__nondet_constant__", False):
        return lambda value: ()
    if cls.__module__ == "logging":
        return lambda value: ()
    parts = parts_of(cls)
    if parts is None or parts is no_parts or not cls.__dictoffset__:
        return parts
    caches = any(
        type(part) is functools.cached_property for base in cls.__mro__ for part in vars(base).values()
    )
    return None if caches or issubclass(cls, tuple | frozenset) else lambda value: vars(value).values()


def save_nothing(value: Any, snapshot: Snapshot, pending: list[Any]) -> None:
    pass


def save_referents(value: Any, snapshot: Snapshot, pending: list[Any]) -> None:
    pending += gc.get_referents(value)


def _save_cell(cell: Any, snapshot: Snapshot, pending: list[Any]) -> None:
    contents = gc.get_referents(cell)
    snapshot.append((cell, contents, _restore_cell))
    pending += contents


def _restore_cell(cell: Any, contents: list[Any]) -> None:
    cell.cell_contents = contents[0] if contents else None
    if not contents:
        del cell.cell_contents


def _save_function(function: Any, snapshot: Snapshot, pending: list[Any]) -> None:
    if "<locals>" in function.__code__.co_qualname and not hasattr(function, "__wrapped__"):
        pending += function.__defaults__, function.__kwdefaults__, vars(function)
    pending += function.__closure__ or ()


def _save_method(method: Any, snapshot: Snapshot, pending: list[Any]) -> None:
    pending += method.__self__, getattr(method, "__func__", None)


def _save_cached(function: Any, snapshot: Snapshot, pending: list[Any]) -> None:
    if "<locals>" in function.__qualname__:
        raise Unresumable("a local reaches a function with a cache")


def _container_saver(base: Any) -> Saver:
    """Go by the base class's own methods, since a subclass may have changed their meaning."""
    mapping = issubclass(base, dict)
    refill = {list: list.extend, deque: deque.extend, bytearray: bytearray.extend}.get(base) or base.update

    def put_back(container: Any, saved: Any) -> None:
        base.clear(container)
        if base is OrderedDict:
            for key, value in saved:
                OrderedDict.__setitem__(container, key, value)
        else:
            refill(container, saved)  # type: ignore[operator]

    def save(container: Any, snapshot: Snapshot, pending: list[Any]) -> None:
        saved = list(base.items(container) if mapping else base.__iter__(container))
        snapshot.append((container, saved, put_back))
        pending += [part for pair in saved for part in pair] if mapping else saved

    return save


def _slot_saver(slots: list[Any]) -> Saver:
    def put_back(instance: Any, saved: list[Any]) -> None:
        for slot, value in zip(slots, saved, strict=True):
            slot.__set__(instance, value)
            if value is UNBOUND:
                slot.__delete__(instance)

    def read(slot: Any, instance: Any) -> Any:
        try:
            return slot.__get__(instance)
        except AttributeError:
            return UNBOUND

    def save(instance: Any, snapshot: Snapshot, pending: list[Any]) -> None:
        saved = [read(slot, instance) for slot in slots]
        snapshot.append((instance, saved, put_back))
        pending += saved

    return save


def save_attributes(instance: Any, snapshot: Snapshot, pending: list[Any]) -> None:
    pending.append(object.__getattribute__(instance, "__dict__"))


_SAVERS: dict[type, Saver] = {
    types.CellType: _save_cell,
    types.FunctionType: _save_function,
    types.MethodType: _save_method,
    types.BuiltinMethodType: _save_method,
    types.MethodWrapperType: _save_method,
    type(functools.cache(len)): _save_cached,
}
_BASES: dict[type, Saver] = {
    **{base: _container_saver(base) for base in (OrderedDict, dict, list, set, deque, bytearray)},
    **dict.fromkeys((tuple, frozenset), lambda value, _, pending: pending.extend(value)),
    **dict.fromkeys((object, defaultdict, types.SimpleNamespace, int, float, str, bytes), save_nothing),
}


@functools.lru_cache(maxsize=1024)
def saver_of(cls: Any) -> Saver:
    if cls in _SAVERS:
        return _SAVERS[cls]
    if issubclass(cls, _HOLDERS) and cls.__module__ in ("builtins", "functools", "operator"):
        return save_referents
    if (parts := immutable_parts(cls)) is not None:
        return lambda value, _, pending: pending.extend(parts(value))
    own = [base for base in cls.__mro__ if base not in _BASES]
    is_run = hasattr(cls, "__next__") and cls.__module__.startswith("nondet.")
    if is_run or hasattr(cls, "__del__") or not all(map(_is_python_class, own)):
        what = "a live iterator" if hasattr(cls, "__next__") else "a foreign object"
        raise Unresumable(f"a local reaches {what} ({cls.__name__}), whose state cannot be put back")
    savers = [next(_BASES[base] for base in cls.__mro__ if base in _BASES and base is not defaultdict)]
    if cls.__dictoffset__:
        savers.append(save_attributes)
    if slots := [
        slot for base in own for slot in vars(base).values() if type(slot) is types.MemberDescriptorType
    ]:
        savers.append(_slot_saver(slots))
    savers = [saver for saver in savers if saver is not save_nothing]
    if len(savers) == 1:
        return savers[0]
    return lambda value, snapshot, pending: [saver(value, snapshot, pending) for saver in savers]


def _is_python_class(cls: type) -> bool:
    """A class that C code made may keep state where Python cannot see it."""
    native = isinstance(vars(cls).get("__new__"), types.BuiltinFunctionType)
    return (cls.__module__, cls.__name__) == ("typing", "Generic") or (
        not native and cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE
    )
