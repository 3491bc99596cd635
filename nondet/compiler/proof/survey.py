"""Find all the code and data that a search can reach, and refuse whatever is not understood.

What is found is closed: running the code on the data calls no other code than that of `library`, and makes only
instances of the classes found. The objects found are the program's *surroundings*, which it must not change.
"""

import abc
import dataclasses
import enum
import functools
import operator
import re
import sys
import types
import typing
from collections import defaultdict
from collections.abc import Iterable
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

from nondet.base.classes import ATOMS, KINDS, Kind, is_standard_value
from nondet.base.cpython import held_by, is_python_class
from nondet.base.formatting import name_of
from nondet.base.locations import Location, defined_at, in_library
from nondet.base.outline import fields_of
from nondet.base.plain import parts_of
from nondet.compiler.proof import library
from nondet.compiler.proof.reading import Reading, Route, reading_of
from nondet.compiler.proof.shape import Meaning, Outline, Shape, Trait, Unseen, Wrapper
from nondet.compiler.proof.watch import Watch
from nondet.compiler.unproved import Unproved
from nondet.engine.calls import Vouched
from nondet.engine.instructions import program_function
from nondet.tabling.calls import Tabled

_MOST_FUNCTIONS = 200
_SEEN = Unseen(0)
_ROLES = {"__init__": Unseen.CONSTRUCTOR, "__post_init__": Unseen.CONSTRUCTOR, "__iter__": Unseen.ITERATOR}
_CACHE = type(functools.cache(len))
_INERT = frozenset({re.Pattern, re.Match, re.RegexFlag, types.EllipsisType, types.NotImplementedType, object})
_WRAPPERS = frozenset(
    {slice, functools.partial, operator.itemgetter, types.MappingProxyType, types.UnionType}
)
_BASES = frozenset(
    {object, tuple, int, float, str, abc.ABC, typing.Generic}
    | {enum.Enum, enum.ReprEnum, enum.IntEnum, enum.StrEnum, enum.Flag, enum.IntFlag}
)
_NOT_USERS = sys.stdlib_module_names - {"__main__"} | {"nondet"}
_METACLASSES = (type, abc.ABCMeta, enum.EnumType)
_WRITERS_OF_METHODS = frozenset({"collections", "dataclasses", "enum", "functools", "reprlib", "typing"})
_HOOKS = frozenset(
    {"__getattr__", "__next__", "__getattribute__", "__setattr__", "__new__", "__del__", "__get__"}
)
_ARITHMETIC = "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor".split()
_TRAITS = {
    **{f"__{side}{name}__": Trait.OPERATORS for name in _ARITHMETIC for side in ("", "r", "i")},
    **dict.fromkeys(["__getitem__", "__setitem__", "__iter__", "__reversed__", "copy"], Trait.OPERATORS),
    **dict.fromkeys(["__contains__", "__eq__", "__ne__", "__le__", "__ge__"], Trait.COMPARISONS),
    **dict.fromkeys(["__repr__", "__str__", "__format__"], Trait.FORMATS),
    **dict.fromkeys(["__lt__", "__gt__"], Trait.COMPARISONS | Trait.PARTIAL_ORDERS),
    "frozenset": Trait.PARTIAL_ORDERS,
    **dict.fromkeys(["date", "datetime"], Trait.DATES),
    "defaultdict": Trait.DEFAULTS,
}
"""By the name of a method, or of something in the library."""


class TooLarge(Exception):
    """The data has more items than it is worth looking through as yet."""


@dataclasses.dataclass
class Found:
    """A function, and what its routes lead to."""

    function: FunctionType
    reading: Reading
    values: list[Any] = dataclasses.field(default_factory=list)
    meanings: list[Meaning] = dataclasses.field(default_factory=list)
    unseen: Unseen = _SEEN


class Survey:
    """The surroundings of one search."""

    def __init__(self, function: FunctionType, arguments: Iterable[object], most_items: float) -> None:
        self.functions: list[Found] = []
        self.objects: dict[int, object] = {}
        """The surroundings by their ids, less those that plainly hold nothing that can change."""
        self.classes: dict[type, set[str]] = {}
        """For each of the user's classes, the names of its members that have not been looked at."""
        self.methods: dict[tuple[str, Meaning], object] = {}
        self.watch = Watch()
        self._numbers: dict[FunctionType, int] = {}
        self._attributes: set[str] = set()
        self._fields: set[str] = set()
        self._callable: set[type] = set()
        """The classes whose constructors may run. With `type` among them, any may."""
        self.cached_properties: set[str] = set()
        self._traits = Trait(0)
        self._room = most_items
        self._place: Location = defined_at(function)

        self._number_of(function)
        for argument in arguments:
            self._add_data(argument, "an argument")
        done = 0
        while done < len(self.functions) or self._add_members():
            if done < len(self.functions):
                self._read(self.functions[done])
                done += 1

    def shape(self) -> Shape:
        outlines = (Outline(each.reading, tuple(each.meanings), each.unseen) for each in self.functions)
        names = frozenset(self._fields), frozenset(self.cached_properties)
        return Shape(tuple(outlines), tuple(self.methods), *names, self._traits)

    def missed_change(self) -> str | None:
        """Return the name of data that the program can read, and whose change the watch has seen too late."""
        if not self.watch.catch_up():
            return None
        named = set().union(*(each.reading.attributes for each in self.functions))
        for cls in self.classes:
            if dataclasses.is_dataclass(cls) and "__lt__" in vars(cls):
                named.update(field.name for field in dataclasses.fields(cls) if field.compare)
        return self.watch.name_of_late_change(named)

    def _unknown(self, name: str, value: object) -> Unproved:
        if callable(value) and hasattr(value, "__name__"):
            return Unproved(f"it can call {name_of(value)}, whose effects are not known", self._place)
        return Unproved(f"{name} holds a {type(value).__name__}, whose workings are not known", self._place)

    # Code

    def _number_of(self, function: FunctionType) -> int:
        if function not in self._numbers:
            if self.functions and in_library(function.__code__.co_filename):
                raise Unproved(f"it can call {name_of(function)}, which needs replay", self._place)
            if len(self.functions) >= _MOST_FUNCTIONS:
                raise Unproved(f"it can call over {_MOST_FUNCTIONS} functions", self._place)
            self._numbers[function] = len(self.functions)
            self.functions.append(Found(function, reading_of(function)))
            self.objects[id(function)] = function
        return self._numbers[function]

    def _read(self, found: Found) -> None:
        function = found.function
        self._attributes |= found.reading.attributes
        for route, line in zip(found.reading.routes, found.reading.lines, strict=True):
            self._place = Location(function.__code__.co_filename, line)
            value, modules = self._follow(function, route)
            found.values.append(value)
            found.meanings.append(self._meaning(value, repr(route[modules]))._replace(modules=modules))
        self._place = defined_at(function)
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self.watch.add_defaults(function)
        names = [name for name in vars(function) if not name.startswith("__")]
        for name in names:
            self.watch.add_variable(vars(function), name, vars(function)[name])
        for value in [*defaults, *map(vars(function).get, names)]:
            self._add_data(value, f"a default or attribute of {function.__name__}")

    def _follow(self, function: FunctionType, route: Route) -> tuple[Any, int]:
        """Return the first thing on a route that is no module, and the number of modules before it."""
        name, free = route[0], function.__code__.co_freevars
        home: CellType | dict[str, Any] = function.__globals__
        if name in free:
            home = (function.__closure__ or ())[free.index(name)]
        elif name not in function.__globals__:
            home = typing.cast(Any, function).__builtins__
        for modules, name in enumerate(route):
            try:
                value = home.cell_contents if isinstance(home, CellType) else home[name]
            except (KeyError, ValueError):
                raise Unproved(f"{name!r} has no value as yet", self._place) from None
            self.watch.add_variable(home, name, value)
            if type(value) is not ModuleType:
                return value, modules
            home = vars(value)
        raise Unproved(f"it uses the module {name} as a value", self._place)

    def _meaning(self, value: Any, name: str) -> Meaning:
        if callable(value) and (known := library.name_in_library(value)) is not None:
            self._add_trait(known)
            return Meaning(library=known)
        function, wrapper = value, Wrapper.NONE
        if type(value) is _CACHE:
            function, wrapper = value.__wrapped__, Wrapper.CACHE
        elif type(value) is FunctionType and (inner := program_function(value)) is not None:
            is_tabled = type(inner) is Tabled
            function, wrapper = (inner.__wrapped__, Wrapper.TABLED) if is_tabled else (inner, Wrapper.PROGRAM)
        if type(function) is not FunctionType:
            self._add_data(value, name)
            return Meaning()
        number = self._number_of(function)
        self.functions[number].unseen |= Unseen.CACHED if wrapper is Wrapper.CACHE else _SEEN
        return Meaning(routine=number, wrapper=wrapper)

    def _add_unseen(self, function: Any, name: str, role: Unseen = Unseen.OTHERWISE) -> None:
        if type(function) is not FunctionType or program_function(function) is not None:
            raise self._unknown(name, function)
        self.functions[self._number_of(function)].unseen |= role

    def _add_trait(self, name: str) -> None:
        if name in ("type", "replace"):
            self._callable.add(type)
        if name in _TRAITS:
            self._traits |= _TRAITS[name]

    # Data

    def _add_data(self, root: object, name: str) -> None:
        self.watch.add_name(name, root)
        pending, objects = [root], self.objects
        for value in pending:
            cls: type = type(value)
            if cls in ATOMS or id(value) in objects:
                continue
            if cls is tuple and ATOMS.issuperset(map(type, value)):  # type: ignore[call-overload]
                continue
            objects[id(value)] = value
            parts = self._parts(value, name, is_root=value is root)
            self._room -= 4 + len(parts)
            if self._room < 0:
                raise TooLarge
            if not ATOMS.issuperset(map(type, parts)):
                pending += parts

    def _parts(self, value: Any, name: str, is_root: bool) -> Any:
        """Take note of an object, and return a collection of what it holds."""
        cls = type(value)
        if cls is tuple or cls is frozenset:
            self._add_trait(cls.__name__)
            return value
        if cls in library.CONTAINERS:
            self.watch.add_container(value, is_root)
            if cls is defaultdict:
                self._traits |= Trait.DEFAULTS
                return [*value, *value.values(), value.default_factory]
            return [*value, *value.values()] if isinstance(value, dict) else value
        if cls in _WRAPPERS or KINDS.get(cls) is Kind.VIEW:
            return [part for part in held_by(value) if part is not cls]
        if cls is MethodType:
            return value.__func__, value.__self__
        if isinstance(value, type | FunctionType | types.BuiltinFunctionType | types.MethodDescriptorType):
            return self._callable_parts(value, name)
        return self._instance_parts(value, name, is_root)

    def _callable_parts(self, value: Any, name: str) -> Any:
        if (known := library.name_in_library(value)) is not None:
            if known in library.NAMED_ONLY:
                raise Unproved(f"{name} holds {known}, which it has to call by name", self._place)
            self._add_trait(known)
        elif isinstance(value, type):
            self._add_class(value, name)
            self._callable.update(value.__mro__)
        elif type(value) is FunctionType:
            self._add_unseen(value, name)
        elif type(owner := getattr(value, "__self__", None)) in (
            str,
            dict,
            re.Pattern,
        ) and library.only_reads(value):
            return (owner,)
        elif getattr(value, "__objclass__", None) is not str or not library.only_reads(value):
            raise self._unknown(name, value)
        return ()

    def _instance_parts(self, value: Any, name: str, is_root: bool) -> Any:
        cls = type(value)
        if cls in _INERT or (is_standard_value(cls) and library.name_in_library(cls)):
            self._add_trait(cls.__name__)
            return ()
        if isinstance(value, Vouched):
            return value.samples()
        if cls.__module__ == "numpy" and _is_numeric_array(value):
            self._traits |= Trait.ARRAYS
            self.watch.add_array(value)
            return ()
        self._add_class(cls, name, value)
        fields = fields_of(value)
        self._fields.update(key for key, part in fields.items() if callable(part))
        if isinstance(value, enum.Enum):
            fields = {key: part for key, part in fields.items() if key != "__objclass__"}
        elif fields or cls.__dictoffset__:
            self.watch.add_instance(value, is_root)
        return [*fields.values(), *(value if isinstance(value, tuple) else ())]

    # Classes

    def _add_class(self, cls: type, name: str, instance: object = None) -> None:
        for base in cls.__mro__:
            if base in self.classes or (base in _BASES and base is not cls) or _is_error(base, cls):
                continue
            is_own = is_python_class(base) and base.__module__.partition(".")[0] not in _NOT_USERS
            if not is_own or type(base) not in _METACLASSES:
                raise self._unknown(name, cls if instance is None else instance)
            self.classes[base], self.objects[id(base)] = set(vars(base)), base
            self._add_fields(base, name)

    def _add_fields(self, cls: Any, name: str) -> None:
        if issubclass(cls, enum.Enum):
            self._add_data(tuple(cls.__members__.values()), name)
        elif parts_of(cls) is None or cls.__eq__ is object.__eq__:
            self._traits |= Trait.OBJECTS
        self._fields.update(getattr(cls, "_fields", ()) if issubclass(cls, tuple) else ())
        self._add_data(tuple(getattr(cls, "_field_defaults", {}).values()), name)
        for names in (self._attributes, self._fields):
            names.update(getattr(cls, "__match_args__", ()))
        for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
            self._fields.add(field.name)
            self._attributes.add(field.name)
            for default in (field.default, field.default_factory):
                if default is not dataclasses.MISSING:
                    self._add_data(default, f"the field {field.name!r}")

    def _add_members(self) -> bool:
        """Look at the members that the code found so far can reach, and tell whether there were any new."""
        due = [
            (cls, name)
            for cls, names in self.classes.items()
            for name in sorted(names)
            if name in self._attributes or self._is_implied(cls, name)
        ]
        for cls, name in due:
            self.classes[cls].remove(name)
            self._add_member(cls, name, vars(cls)[name])
        return bool(due)

    def _is_implied(self, cls: type, name: str) -> bool:
        """Tell a member that Python may use though no code names it."""
        if _ROLES.get(name) is Unseen.CONSTRUCTOR:
            return cls in self._callable or type in self._callable
        return name.startswith("__") or name == "_missing_"

    def _add_member(self, cls: type, name: str, member: Any) -> None:
        title, is_special = f"{cls.__name__}.{name}", name.startswith("__") or name == "_missing_"
        function = member.__func__ if type(member) in (staticmethod, classmethod) else member
        if _is_written_for(cls, name, function) or (is_special and not callable(function)):
            return
        self.watch.add_variable(vars(cls), name, member)
        self._add_trait(name)
        if type(member) is classmethod:
            self._callable.add(type)
        if type(member) in (property, functools.cached_property):
            self._add_property(name, member, title)
        elif name in _HOOKS:
            raise Unproved(f"it uses a class that has {title}", self._place)
        elif is_special:
            self._add_unseen(function, title, _ROLES.get(name, Unseen.OTHERWISE))
        elif type(function) is FunctionType:
            self.methods[name, self._meaning(function, title)] = member
        else:
            self._add_data(member, title)

    def _add_property(self, name: str, member: Any, title: str) -> None:
        self._fields.add(name)
        if type(member) is not property:
            self.cached_properties.add(name)
            self.watch.ignore(name)
        for function in (member.fget, member.fset) if type(member) is property else (member.func,):
            if function is not None:
                self._add_unseen(function, title)


def _is_error(base: type, cls: type) -> bool:
    """Tell a built-in base of an ordinary error. With `BaseException` itself, a program could catch a failure."""
    return base.__module__ == "builtins" and issubclass(base, BaseException) and issubclass(cls, Exception)


def _is_numeric_array(value: Any) -> bool:
    numpy = sys.modules["numpy"]
    return (
        type(value) is numpy.ndarray or isinstance(value, numpy.generic)
    ) and value.dtype.kind in "biufcUS"


def _is_written_for(cls: type, name: str, member: Any) -> bool:
    """Tell a member that the standard library has made: for a dataclass, named tuple or enum, or for a slot."""
    if type(member) is not FunctionType:
        is_field = type(member).__name__ in ("_tuplegetter", "member_descriptor", "wrapper_descriptor")
        is_of_enum = issubclass(cls, enum.Enum) and (name in cls.__members__ or name.startswith("__"))
        return is_field or is_of_enum
    if issubclass(cls, enum.Enum) and name in ("__init__", "__new_member__"):
        return True  # These ran when the class was made, and never will again.
    is_generated = dataclasses.is_dataclass(cls) or issubclass(cls, tuple)
    if is_generated and member.__code__.co_filename == "<string>":
        return True
    inner = getattr(member, "__wrapped__", None)
    is_standard = member.__globals__.get("__name__") in _WRITERS_OF_METHODS
    return is_standard and (inner is None or _is_written_for(cls, name, inner))
