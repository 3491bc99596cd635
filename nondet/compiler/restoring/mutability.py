"""What can change in an object of each class. Nothing else in the compiler decides that.

A class is immutable or restorable only if this file shows it to be. Every other class is refused.
"""

import enum
import functools
import io
import numbers
import operator
import sys
import types
from collections import OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias

from nondet.base.classes import KINDS, Kind, is_standard_value
from nondet.base.cpython import CachedFunction, held_by, is_python_class
from nondet.compiler.sites import Site, Unbound, contents_of


@dataclass(frozen=True, eq=False)
class Layer:
    """One part of an object's state, as a list of the values that it holds."""

    read: Callable[[Any], list[Any]]
    write: Callable[[Any, list[Any]], object]
    columns: int = 1
    """A mapping reads as two columns of one length: all its keys, and then all its values."""


@dataclass(frozen=True)
class Immutable:
    """Nothing changes such an object, though its parts may change."""

    parts: Callable[[Any], Iterable[Any]]
    thawed: "Restorable | None" = None
    """For a frozen dataclass, what it is to code that gets round that with `object.__setattr__`."""


@dataclass(frozen=True)
class Restorable:
    """The layers are all that can change in such an object."""

    layers: tuple[Layer, ...]
    hashes_by_value: bool = False
    """Whether restoring such an object may move its place in a set or dict."""


@dataclass(frozen=True)
class Unrestorable:
    """Such an object may hold state that cannot be read or put back."""

    what: str
    fix: str


Mutability: TypeAlias = Immutable | Restorable | Unrestorable
CONSTANT = Immutable(lambda value: ())


def is_shared_by_name(value: Any) -> bool:
    """Tell a class or function that its module holds by name. Like any global, it is not the program's state."""
    cls = type(value)
    if not (cls is types.FunctionType or cls is CachedFunction or issubclass(cls, type)):
        return False
    if issubclass(cls, type) and not is_python_class(value):
        return True
    found: Any = sys.modules.get(getattr(value, "__module__", None) or "")
    for name in getattr(value, "__qualname__", "?").split("."):
        found = getattr(found, name, None)
    return getattr(found, "__func__", found) is value


def special_method(cls: type, name: str) -> Any:
    """Look a name up in a class without running a descriptor. That of a mock would make another mock."""
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)


def is_iterator(cls: type) -> bool:
    return special_method(cls, "__next__") is not None


def declares_constant(cls: type) -> bool:
    return any(vars(base).get("__nondet_constant__") for base in cls.__mro__)


def _classify(cls: Any) -> Mutability:
    if cls in _BUILT_IN:
        return _BUILT_IN[cls]
    if issubclass(cls, type):
        return Restorable((_CLASS_ATTRIBUTES,))
    if _is_constant(cls):
        return CONSTANT
    bases = [base for base in cls.__mro__ if base not in _BASE_LAYERS]
    if special_method(cls, "__del__") is not None or not all(map(is_python_class, bases)):
        return _refusal(cls)
    layers = [*next(_BASE_LAYERS[base] for base in cls.__mro__ if base in _BASE_LAYERS)]
    if slots := slots_of(cls):
        layers.append(_slot_layer(slots))
    if issubclass(cls, tuple | frozenset) and not cls.__dictoffset__ and not slots:
        return Immutable(tuple.__iter__ if issubclass(cls, tuple) else frozenset.__iter__)
    hashes_by_value = not any(special_method(cls, "__hash__") is usual for usual in (None, object.__hash__))
    restorable = Restorable((*layers, _CLASS_AND_DICT if cls.__dictoffset__ else _CLASS), hashes_by_value)
    if _is_frozen(cls) and len(layers) == bool(slots):
        return Immutable(
            lambda value: [*attributes_of(value).values(), *(layers[0].read(value) if slots else ())],
            restorable,
        )
    return restorable


mutability: Callable[[type], Mutability] = functools.lru_cache(maxsize=1024)(_classify)


def _is_constant(cls: Any) -> bool:
    if declares_constant(cls) or issubclass(cls, enum.Enum | types.ModuleType):
        return True
    module = cls.__module__
    if (module, cls.__name__) in _UNIMPORTED_CONSTANTS or module == "typing" or is_standard_value(cls):
        return not is_iterator(cls)
    # A number that C code defines, such as NumPy's, is a value like Python's own.
    return issubclass(cls, numbers.Number | str | bytes) and not is_python_class(cls)


def may_thaw(code: types.CodeType) -> bool:
    """Tell whether a function may change a frozen dataclass that has already been made."""
    return code.co_name not in _BUILDERS and not {"__setattr__", "__dict__", "vars"}.isdisjoint(code.co_names)


def _is_frozen(cls: Any) -> bool:
    """Tell a frozen dataclass in which no method gets round that, as a `cached_property` does."""
    if not getattr(vars(cls).get("__dataclass_params__"), "frozen", False):
        return False
    for base in cls.__mro__[:-1]:
        for member in vars(base).values():
            code = getattr(member.fget if type(member) is property else member, "__code__", None)
            if type(member) is functools.cached_property or (type(code) is types.CodeType and may_thaw(code)):
                return False
    return True


def _refusal(cls: type) -> Unrestorable:
    if is_iterator(cls) and not issubclass(cls, io.IOBase):
        return Unrestorable(f"a live iterator ({cls.__name__})", "Make a list of it")
    return Unrestorable(
        f"a foreign object ({cls.__name__})",
        "If it never changes, read it from a global or from a variable of an enclosing function. "
        "Otherwise keep its contents in lists and dicts",
    )


def attributes_of(value: Any) -> dict[str, Any]:
    """Return an object's `__dict__`, or an empty one, without running any code of its class."""
    attributes: dict[str, Any] = (
        object.__getattribute__(value, "__dict__") if type(value).__dictoffset__ else {}
    )
    return attributes


def slots_of(cls: type) -> list[Any]:
    python_bases = filter(is_python_class, cls.__mro__)
    return [
        slot
        for base in python_bases
        for slot in vars(base).values()
        if type(slot) is types.MemberDescriptorType
    ]


# Layers. They use the methods of the built-in base, since a subclass may have given those another meaning.


def _sequence_layer(base: Any) -> Layer:
    def write(container: Any, items: list[Any]) -> None:
        base.clear(container)
        (set.update if base is set else base.extend)(container, items)

    return Layer(list.copy if base is list else lambda container: list(base.__iter__(container)), write)


def _mapping_layer(base: Any) -> Layer:
    def write(mapping: Any, items: list[Any]) -> None:
        base.clear(mapping)
        half = len(items) // 2
        for key, value in zip(items[:half], items[half:], strict=True):
            base.__setitem__(mapping, key, value)

    keys, values = base.keys, base.values
    return Layer(lambda mapping: [*keys(mapping), *values(mapping)], write, columns=2)


def _slot_layer(slots: list[Any]) -> Layer:
    def read(slot: Any, instance: Any) -> Any:
        try:
            return slot.__get__(instance)
        except AttributeError:
            return Unbound

    def write(instance: Any, values: list[Any]) -> None:
        for slot, value in zip(slots, values, strict=True):
            if read(slot, instance) is not value:
                slot.__set__(instance, value)
                if value is Unbound:
                    slot.__delete__(instance)

    return Layer(lambda instance: [read(slot, instance) for slot in slots], write)


def _write_cell(cell: types.CellType, contents: list[Any]) -> None:
    cell.cell_contents = contents[0]
    if contents[0] is Unbound:
        del cell.cell_contents


def _write_class_and_dict(instance: Any, parts: list[Any]) -> None:
    if type(instance) is not parts[0]:
        object.__setattr__(instance, "__class__", parts[0])
    if len(parts) > 1 and attributes_of(instance) is not parts[1]:
        object.__setattr__(instance, "__dict__", parts[1])


def _own_attributes(cls: type) -> dict[str, Any]:
    """Return a class's attributes, less the bookkeeping that Python and its libraries leave there."""
    return {
        name: value
        for name, value in vars(cls).items()
        if type(value) is types.FunctionType or not (name[0] == name[-1] == "_" or name == "_abc_impl")
    }


def _read_class(cls: type) -> list[Any]:
    attributes = _own_attributes(cls)
    return [*attributes, *attributes.values()]


def _write_class(cls: type, items: list[Any]) -> None:
    half, now = len(items) // 2, _own_attributes(cls)
    for name in now.keys() - items[:half]:
        type.__delattr__(cls, name)
    for name, value in zip(items[:half], items[half:], strict=True):
        if now.get(name, Unbound) is not value:
            type.__setattr__(cls, name, value)


def _variables_of(function: types.FunctionType) -> list[types.CellType]:
    """Return a closure's cells, less those by which its barriers reach the engine."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return [cell for name, cell in cells if name[0] != "$"]


def _fixed_layer(parts: Callable[[Any], Iterable[Any]]) -> Layer:
    """Return a layer for what a restorable object holds and can never replace."""
    return Layer(lambda value: list(parts(value)), lambda value, items: None)


LIST = _sequence_layer(list)
SET = _sequence_layer(set)
DEQUE = _sequence_layer(deque)
DICT = _mapping_layer(dict)
_ORDERED_DICT = _mapping_layer(OrderedDict)
KEYED = (SET, DICT, _ORDERED_DICT)
_CLASS = Layer(lambda instance: [type(instance)], _write_class_and_dict)
_CLASS_AND_DICT = Layer(lambda instance: [type(instance), attributes_of(instance)], _write_class_and_dict)
_CLASS_ATTRIBUTES = Layer(_read_class, _write_class, columns=2)
_FUNCTION = (
    _slot_layer([vars(types.FunctionType)[name] for name in ("__defaults__", "__kwdefaults__", "__dict__")]),
    _fixed_layer(_variables_of),
)
_BUILDERS = frozenset({"__init__", "__post_init__", "__setstate__", "__setattr__", "__delattr__"})

_BASE_LAYERS: dict[Any, tuple[Layer, ...]] = {
    list: (LIST,),
    set: (SET,),
    deque: (DEQUE,),
    dict: (DICT,),
    bytearray: (_sequence_layer(bytearray),),
    OrderedDict: (_ORDERED_DICT,),
    defaultdict: (DICT, _slot_layer([vars(defaultdict)["default_factory"]])),
    tuple: (_fixed_layer(tuple.__iter__),),
    frozenset: (_fixed_layer(frozenset.__iter__),),
    **dict.fromkeys((object, types.SimpleNamespace, int, float, complex, str, bytes), ()),
}
"""The classes written in C that a restorable class may derive from."""
_BASE_LAYERS[Generic] = ()

_HOLDERS = (
    *(cls for cls, kind in KINDS.items() if kind in (Kind.WRAPPER, Kind.VIEW)),
    *(functools.partial, operator.itemgetter, operator.attrgetter, operator.methodcaller),
)
_CONSTANTS = (
    *(cls for cls, kind in KINDS.items() if kind is Kind.INERT),
    *(object, types.MethodDescriptorType, types.WrapperDescriptorType, types.MemberDescriptorType),
    *(types.GetSetDescriptorType, type(vars(namedtuple("Pair", "a")).get("a"))),
)
_UNIMPORTED_CONSTANTS = {("zoneinfo", "ZoneInfo"), ("logging", "Logger"), ("logging", "RootLogger")}
"""A logger is, like a file, a way out of the program."""
_BUILT_IN: dict[Any, Mutability] = {
    **dict.fromkeys(_CONSTANTS, CONSTANT),
    **dict.fromkeys(_HOLDERS, Immutable(held_by)),
    **dict.fromkeys((tuple, frozenset), Immutable(iter)),
    **{cls: Restorable(_BASE_LAYERS[cls]) for cls in (list, set, deque, dict, bytearray, defaultdict)},
    **dict.fromkeys(
        (types.BuiltinMethodType, types.MethodWrapperType), Immutable(lambda bound: [bound.__self__])
    ),
    types.MethodType: Immutable(lambda bound: [bound.__self__, bound.__func__]),
    types.FunctionType: Restorable(_FUNCTION),
    types.CellType: Restorable((Layer(lambda cell: [contents_of(cell)], _write_cell),)),
    Site: Immutable(lambda site: site.cells.values()),
    CachedFunction: Unrestorable("a function with a cache", "Define that function outside the program"),
}
