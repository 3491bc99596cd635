"""Copy a solution, so that later branches cannot change it, and the consumer cannot change them."""

from collections import deque
from typing import Any

from nondet.base.classes import ATOMS
from nondet.base.layers import attributes_of, slots_of
from nondet.compiler.restoring.mutability import Immutable, mutability
from nondet.compiler.restoring.snapshot import Snapshots, are_atoms
from nondet.compiler.restoring.survey import Reach


class CannotCopy(Exception):
    """Only a replay can give this solution."""


class Copier:
    """Copies what the program has built. What was there before the search stays itself, as under replay."""

    def __init__(self, world: Reach, snapshots: Snapshots) -> None:
        self._outside, self._snapshots = world.outside.ids(), snapshots
        self._knows_outside = world.outside.of_globals.is_complete
        # Only in a closed world is it certain that an instance is not some module's own.
        self._instance_classes = world.instance_classes if world.plan else set()

    def copy(self, value: Any) -> Any:
        cls = type(value)
        if cls is list or cls is dict:
            is_flat = are_atoms(map(type, value)) and (cls is list or are_atoms(map(type, value.values())))
            if is_flat and self._knows_outside and id(value) not in self._outside:
                return value.copy()
        elif self._snapshots.is_small_data(value):
            return value
        try:
            return self._copy(value, {})
        except RecursionError:
            raise CannotCopy from None

    def _copy(self, value: Any, copies: dict[int, Any]) -> Any:
        cls = type(value)
        if cls in ATOMS:
            return value
        if id(value) in copies:
            return copies[id(value)]
        if type(self._snapshots.kind_of(cls)) is Immutable and not self._snapshots.frontier(value):
            return value
        if id(value) in self._outside or self._snapshots.is_fixed(value):
            return value
        if cls is tuple or (issubclass(cls, tuple) and type(mutability(cls)) is Immutable):
            parts = [self._copy(part, copies) for part in tuple.__iter__(value)]
            return copies.setdefault(id(value), tuple.__new__(cls, parts))
        if cls in self._instance_classes and not issubclass(cls, tuple | BaseException):
            return self._copy_instance(value, copies)
        if cls in (list, deque, set, dict) and self._knows_outside:
            return self._copy_container(value, copies)
        raise CannotCopy

    def _copy_container(self, value: Any, copies: dict[int, Any]) -> Any:
        twin = copies[id(value)] = value.copy()
        if type(value) in (set, dict):
            # A copy of a key might not be whole by the time that it is hashed.
            if not are_atoms(map(type, value)) and any(self._copy(key, copies) is not key for key in value):
                raise CannotCopy
            if type(value) is dict and not are_atoms(map(type, value.values())):
                twin.update({key: self._copy(item, copies) for key, item in value.items()})
        elif not are_atoms(map(type, value)):
            twin.clear()
            twin.extend([self._copy(item, copies) for item in value])
        return twin

    def _copy_instance(self, value: Any, copies: dict[int, Any]) -> Any:
        twin = copies[id(value)] = object.__new__(type(value))
        for name, part in attributes_of(value).items():
            attributes_of(twin)[name] = self._copy(part, copies)
        for slot in slots_of(type(value)):
            if hasattr(value, slot.__name__):
                slot.__set__(twin, self._copy(slot.__get__(value), copies))
        return twin
