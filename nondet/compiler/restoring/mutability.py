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
from collections import defaultdict, deque, namedtuple
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

from nondet.base.classes import KINDS, Kind, is_standard_value
from nondet.base.cpython import CachedFunction, held_by, is_python_class
from nondet.base.layers import (
    BASE_LAYERS,
    CELL,
    CLASS,
    CLASS_AND_DICT,
    CLASS_ATTRIBUTES,
    Layer,
    attributes_of,
    fixed_layer,
    slot_layer,
    slots_of,
)
from nondet.compiler.sites import Site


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
        return Restorable((CLASS_ATTRIBUTES,))
    if _is_constant(cls):
        return CONSTANT
    bases = [base for base in cls.__mro__ if base not in BASE_LAYERS]
    if special_method(cls, "__del__") is not None or not all(map(is_python_class, bases)):
        return _refusal(cls)
    layers = [*next(BASE_LAYERS[base] for base in cls.__mro__ if base in BASE_LAYERS)]
    if slots := slots_of(cls):
        layers.append(slot_layer(slots))
    if issubclass(cls, tuple | frozenset) and not cls.__dictoffset__ and not slots:
        return Immutable(tuple.__iter__ if issubclass(cls, tuple) else frozenset.__iter__)
    hashes_by_value = not any(special_method(cls, "__hash__") is usual for usual in (None, object.__hash__))
    restorable = Restorable((*layers, CLASS_AND_DICT if cls.__dictoffset__ else CLASS), hashes_by_value)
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


def _variables_of(function: types.FunctionType) -> list[types.CellType]:
    """Return a closure's cells, less those by which its barriers reach the engine."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return [cell for name, cell in cells if name[0] != "$"]


_FUNCTION = (
    slot_layer([vars(types.FunctionType)[name] for name in ("__defaults__", "__kwdefaults__", "__dict__")]),
    fixed_layer(_variables_of),
)
_BUILDERS = frozenset({"__init__", "__post_init__", "__setstate__", "__setattr__", "__delattr__"})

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
    **{cls: Restorable(BASE_LAYERS[cls]) for cls in (list, set, deque, dict, bytearray, defaultdict)},
    **dict.fromkeys(
        (types.BuiltinMethodType, types.MethodWrapperType), Immutable(lambda bound: [bound.__self__])
    ),
    types.MethodType: Immutable(lambda bound: [bound.__self__, bound.__func__]),
    types.FunctionType: Restorable(_FUNCTION),
    types.CellType: Restorable((CELL,)),
    Site: Immutable(lambda site: site.cells.values()),
    CachedFunction: Unrestorable("a function with a cache", "Define that function outside the program"),
}
