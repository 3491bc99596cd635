"""Save what some values reach, and put it back in place, so that aliases and closures stay true."""

import functools
import gc
import operator
import re
import sys
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from nondet.compiler.outside import Outside
from nondet.compiler.syntax import Unresumable
from nondet.instructions import Call
from nondet.plain import ATOMS, no_parts, parts_of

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
are_atoms = ATOMS.issuperset
_GUARDED = frozenset({list, dict, set, deque, defaultdict, OrderedDict, Counter})
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


def restore(snapshot: Snapshot) -> None:
    for target, saved, how in snapshot:
        if how is None:
            target[:] = saved
        elif how is False:
            target.update(saved)
            if len(target) != len(saved):
                target.clear()
                target.update(saved)
        elif how is True:
            target.clear()
            target.update(saved)
        else:
            how(target, saved)


class Snapshots:
    """Takes one search's snapshots, and remembers what needs none."""

    def __init__(self, call: Call) -> None:
        self.constant: dict[int, object] = {}  # by id; holding each keeps its id from being reused
        self._call = call
        self.outside: Outside | None = None  # found when first needed
        self._sweep_at = 4096
        self._tuples: set[type] = {tuple, frozenset}  # and the named tuples seen so far
        self._ordinary: set[type] = set()  # classes whose state is all in `__dict__`
        arguments = [*call.args, *call.kwargs.values()]
        self._skip_outer_cells([getattr(call.function, "__func__", call.function), *arguments])
        for argument in arguments:
            self._skip_if_guarded(argument)

    def _skip_outer_cells(self, functions: list[Any]) -> None:
        """Variables of the functions around a program are, like globals, not its state."""
        for function in functions:
            for cell in (type(function) is types.FunctionType and function.__closure__) or ():
                if id(cell) not in self.constant:
                    self.constant[id(cell)] = cell
                    functions += gc.get_referents(cell)

    def _skip_if_guarded(self, argument: Any) -> None:
        """Skip an argument in which the search would notice any change."""
        pending, found = [argument], {}
        while pending:
            if id(value := pending.pop()) in found or self.is_constant(value):
                continue
            cls: Any = type(value)
            if cls not in _GUARDED and _immutable_parts(cls) is None:
                return
            found[id(value)] = value
            pending += (_immutable_parts(cls) or iter)(value)
            pending += value.values() if isinstance(value, dict) else ()
        self.constant.update(found)

    def is_constant(self, value: Any) -> bool:
        """Tell whether a value reaches nothing that can change, in time for only what is new in it."""
        constant, pending, new = self.constant, [value], {}
        for value in pending:  # breadth first, so that a mutable part near the top ends it early
            cls: Any = type(value)
            if cls in ATOMS or id(value) in constant or id(value) in new:
                continue
            if cls in self._tuples:
                pending += value
            elif (parts := _immutable_parts(cls)) is not None:
                if parts is iter:
                    self._tuples.add(cls)
                pending += parts(value)
            else:
                return False
            new[id(value)] = value
        constant.update(reversed(new.items()))
        if len(constant) > self._sweep_at:
            self._sweep()
        return True

    def _is_shallow(self, value: Any, room: int = 2) -> bool:
        """The quick case of `is_constant`: a few layers of tuples and frozensets, over atoms and known values."""
        long = len(value) > 16
        for part in value:
            if type(part) not in ATOMS:
                if id(part) in self.constant:
                    long = True  # it may be the head of a chain
                elif not (type(part) in self._tuples and room and self._is_shallow(part, room - 1)):
                    return False
        if long:
            self.constant[id(value)] = value
        return True

    def _sweep(self) -> None:
        """Forget what only this table holds. Holders come after what they hold, so chains go in one pass."""
        constant = self.constant
        constant[0] = []
        alone = sys.getrefcount(constant[0])
        for key in reversed(list(constant)):
            if sys.getrefcount(constant[key]) <= alone:
                del constant[key]
        self._sweep_at = max(4096, 2 * len(constant))

    def take(self, values: list[Any], iterator: object = None, lean: bool = False) -> Snapshot:
        """Save all that the values reach. Of iterators, only the one that gives options may be among it.

        `lean` leaves out large containers that only the iterator reaches, which its branches cannot change.
        """
        snapshot: Snapshot = []
        seen: set[int] = set()
        self._walk(values, snapshot, seen, _saver, False)
        if snapshot:
            outside = self._outside()
            for key in outside.objects.keys() & seen:
                outside.saved[key] = outside.objects[key]
        if iterator is not None:
            self._walk([iterator], snapshot, seen, self._option_saver, lean)
        return snapshot

    def _outside(self) -> Outside:
        if self.outside is None:
            self.outside = Outside(self._call)
        return self.outside

    def _walk(
        self,
        pending: list[Any],
        snapshot: Snapshot,
        seen: set[int],
        saver: Callable[[Any], Saver],
        lean: bool,
    ) -> None:
        constant, atoms, ordinary, tuples = self.constant, ATOMS, self._ordinary, self._tuples
        for value in pending:  # it grows meanwhile
            cls: Any = type(value)
            if cls in atoms or (key := id(value)) in constant or key in seen:
                continue
            if cls in tuples and (self._is_shallow(value) or self.is_constant(value)):
                continue
            seen.add(key)
            if lean and (cls is list or cls is dict) and len(value) > 32:
                continue
            if cls is list or cls is set:
                snapshot.append((value, value.copy(), None if cls is list else False))
                if len(value) < 5 or not are_atoms(map(type, value)):
                    pending += value
            elif cls in ordinary:
                attributes = value.__dict__
                snapshot.append((attributes, attributes.copy(), False))
                pending += attributes.values()
            elif cls in tuples:
                pending += value
            elif cls is dict:
                snapshot.append((value, value.copy(), True))
                for parts in (value, value.values()):
                    if not are_atoms(map(type, parts)):
                        pending += parts
            elif _immutable_parts(cls) is None or not self.is_constant(value):
                (save := saver(cls))(value, snapshot, pending)
                if save is _save_attributes and cls.__getattribute__ is object.__getattribute__:
                    ordinary.add(cls)
        if len(constant) > self._sweep_at:
            self._sweep()

    def _option_saver(self, cls: Any) -> Saver:
        if cls is types.FrameType:
            return _nothing
        if not hasattr(cls, "__next__") or cls.__module__ not in ("builtins", "itertools"):
            return _saver(cls)
        if cls.__name__.startswith(("dict_", "set_", "odict_")):
            return self._check_source
        return _referents

    def _check_source(self, iterator: Any, snapshot: Snapshot, pending: list[Any]) -> None:
        """Restoring a dict or set would derail its iterator."""
        sources = [part for part in gc.get_referents(iterator) if isinstance(part, dict | set | frozenset)]
        if not all(map(self.is_constant, sources)):
            raise Unresumable("an iterator of options goes over a dict or set that may change")

    def detach(self, value: Any, copies: dict[int, Any]) -> Any:
        """Return a copy of built-in data that later branches cannot change, or raise `Unresumable`."""
        cls = type(value)
        if cls in ATOMS or id(value) in self.constant:
            return value
        if len(self.constant) > self._sweep_at:
            self._sweep()
        if cls in self._tuples and self._is_shallow(value):
            return value
        if id(value) in copies:
            return copies[id(value)]
        if cls in (list, dict, set) and id(value) in self._outside().objects:
            raise Unresumable("the solution holds a container that the program may not have built")
        if cls is list:
            twin = copies[id(value)] = value.copy()
            if not are_atoms(map(type, value)):
                twin[:] = [self.detach(item, copies) for item in value]
        elif cls in (dict, set) and all(map(self.is_constant, value)):
            twin = copies[id(value)] = value.copy()
            if cls is dict:
                twin.update({key: self.detach(item, copies) for key, item in value.items()})
        elif self.is_constant(value):
            return value
        elif cls is tuple:
            twin = copies.setdefault(id(value), tuple([self.detach(item, copies) for item in value]))
        else:
            raise Unresumable("the solution holds an object")
        return twin


@functools.lru_cache(maxsize=1024)
def _immutable_parts(cls: Any) -> Callable[[Any], Iterable[Any]] | None:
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


def _nothing(value: Any, snapshot: Snapshot, pending: list[Any]) -> None:
    pass


def _referents(value: Any, snapshot: Snapshot, pending: list[Any]) -> None:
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


def _save_attributes(instance: Any, snapshot: Snapshot, pending: list[Any]) -> None:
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
    **dict.fromkeys((object, defaultdict, types.SimpleNamespace, int, float, str, bytes), _nothing),
}


@functools.lru_cache(maxsize=1024)
def _saver(cls: Any) -> Saver:
    if cls in _SAVERS:
        return _SAVERS[cls]
    if issubclass(cls, _HOLDERS) and cls.__module__ in ("builtins", "functools", "operator"):
        return _referents
    if (parts := _immutable_parts(cls)) is not None:
        return lambda value, _, pending: pending.extend(parts(value))
    own = [base for base in cls.__mro__ if base not in _BASES]
    is_run = hasattr(cls, "__next__") and cls.__module__.startswith("nondet.")
    if is_run or hasattr(cls, "__del__") or not all(map(_is_python_class, own)):
        what = "a live iterator" if hasattr(cls, "__next__") else "a foreign object"
        raise Unresumable(f"a local reaches {what} ({cls.__name__}), whose state cannot be put back")
    savers = [next(_BASES[base] for base in cls.__mro__ if base in _BASES and base is not defaultdict)]
    if cls.__dictoffset__:
        savers.append(_save_attributes)
    if slots := [
        slot for base in own for slot in vars(base).values() if type(slot) is types.MemberDescriptorType
    ]:
        savers.append(_slot_saver(slots))
    savers = [saver for saver in savers if saver is not _nothing]
    if len(savers) == 1:
        return savers[0]
    return lambda value, snapshot, pending: [saver(value, snapshot, pending) for saver in savers]


def _is_python_class(cls: type) -> bool:
    """A class that C code made may keep state where Python cannot see it."""
    native = isinstance(vars(cls).get("__new__"), types.BuiltinFunctionType)
    return (cls.__module__, cls.__name__) == ("typing", "Generic") or (
        not native and cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE
    )
