"""The data that was there before the search: what its arguments, and the globals that it names, reach."""

import enum
import weakref
from collections import Counter, deque
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from nondet.base.classes import ATOMS
from nondet.base.cpython import CachedFunction
from nondet.base.layers import attributes_of, slots_of
from nondet.compiler.restoring.mutability import Immutable, Restorable, declares_constant, mutability
from nondet.compiler.restoring.snapshot import are_atoms

MOST_GLOBAL_OBJECTS = 50_000
"""Beyond this, looking at the globals would cost more than many a search does."""
_CODE = (FunctionType, BuiltinFunctionType, CachedFunction, ModuleType, type)
_CONTAINERS = frozenset({list, set, dict, deque, Counter})


@dataclass
class Findings:
    """What a walk over some data has met."""

    mutable: dict[int, Any] = field(default_factory=dict)
    """The restorable objects, by id."""
    classes: set[type] = field(default_factory=set)
    """The classes of all objects but atoms, tuples and code."""
    code: list[Any] = field(default_factory=list)
    """Functions, classes and modules, which the walk does not go into."""
    attribute_names: set[str] = field(default_factory=set)
    seen: dict[int, Any] = field(default_factory=dict)
    constant_parts: set[int] = field(default_factory=set)
    """The ids of the restorable objects within instances that are declared constant."""
    is_complete: bool = True
    is_within_constant: bool = False

    def walk(self, values: Iterable[Any], most: float = float("inf")) -> None:
        pending, seen = list(values), self.seen
        for value in pending:
            if (cls := type(value)) in ATOMS or id(value) in seen:
                continue
            if cls is tuple or cls is frozenset:
                if not are_atoms(map(type, value)):
                    seen[id(value)] = value
                    pending += value
                elif len(value) > 16:
                    seen[id(value)] = value
            else:
                seen[id(value)] = value
                pending += self._parts(value)
            if len(seen) > most:
                self.is_complete = False
                return

    def _parts(self, value: Any) -> Iterable[Any]:
        cls = type(value)
        if issubclass(cls, _CODE):
            self.code.append(value)
            return ()
        self.classes.add(cls)
        kind = mutability(cls)
        if cls not in _CONTAINERS and cls.__dictoffset__ and isinstance(kind, Immutable | Restorable):
            self.attribute_names.update(attributes_of(value))
        if type(kind) is Restorable:
            self.mutable[id(value)] = value
            parts = [part for layer in kind.layers for part in layer.read(value) if part is not cls]
            return () if are_atoms(map(type, parts)) else parts
        if issubclass(cls, enum.Enum):
            return [part for name, part in attributes_of(value).items() if name != "__objclass__"]
        if declares_constant(cls):
            if self.is_within_constant:
                return _held_by_constant(value)
            self._add(_within_constant(value))
        return kind.parts(value) if type(kind) is Immutable else ()

    def _add(self, other: "Findings") -> None:
        self.classes |= other.classes
        self.code += other.code
        self.attribute_names |= other.attribute_names
        self.constant_parts |= other.constant_parts


_WITHIN_CONSTANTS: dict[int, Findings] = {}


def _held_by_constant(instance: Any) -> list[Any]:
    slots = [getattr(instance, slot.__name__, None) for slot in slots_of(type(instance))]
    return [*attributes_of(instance).values(), *slots]


def _within_constant(instance: Any) -> Findings:
    """Such an instance is often large and given to many searches, and what is found in it stays true."""
    if (found := _WITHIN_CONSTANTS.get(key := id(instance))) is None:
        found = Findings(seen={key: None}, is_within_constant=True)
        found.walk(_held_by_constant(instance))
        found.constant_parts.update(found.mutable)
        found.seen, found.mutable = {}, {}  # What is kept must not keep the instance alive.
        if type(instance).__weakrefoffset__:
            _WITHIN_CONSTANTS[key] = found
            weakref.finalize(instance, _WITHIN_CONSTANTS.pop, key, None).atexit = False
    return found


class Outside:
    """The objects that the program has not made, and what that means for each.

    An *owned* object is state like any other: only the arguments reach it, and it is no container of theirs.
    A change to a *foreign* one is not the barriers' to undo.
    """

    def __init__(self, guarded: Container[int]) -> None:
        self.of_arguments, self.of_globals = Findings(), Findings()
        self.guarded = guarded
        """The ids of the arguments' containers, in which any change is an error."""
        self.fixed: dict[int, Any] = {}
        """By id, the functions, classes and variables around the program, which are no part of its state."""
        self.caches: list[Any] = []
        self._ids: set[int] | None = None

    def add_global(self, value: Any) -> None:
        if self.of_globals.is_complete:
            self.of_globals.walk([value], MOST_GLOBAL_OBJECTS)

    def guarded_containers(self) -> list[Any]:
        return [value for key, value in self.of_arguments.mutable.items() if key in self.guarded]

    def foreign(self) -> set[int]:
        guarded = set(map(id, self.guarded_containers()))
        constant = self.of_arguments.constant_parts | self.of_globals.constant_parts
        return guarded | self.of_globals.mutable.keys() | constant

    def owned(self) -> list[Any]:
        foreign = self.foreign()
        return [value for key, value in self.of_arguments.mutable.items() if key not in foreign]

    def ids(self) -> set[int]:
        """Return the ids of all that is outside the program and could be taken for its own, once the survey is over."""
        if self._ids is None:
            self._ids = {
                key
                for found in (self.of_arguments, self.of_globals)
                for key in (*found.seen, *found.constant_parts)
            }
        return self._ids
