"""Part a solution from all that later branches may change."""

from collections.abc import Iterable
from typing import Any

from nondet.base.classes import ATOMS
from nondet.base.plain import Parts, parts_of
from nondet.compiler.proof.survey import Survey

_are_atoms = ATOMS.issuperset


class Shared(Exception):
    """A solution holds something that cannot simply be copied."""


class Copier:
    """Copies the lists and dicts that a program has made, and shares what cannot change."""

    def __init__(self, survey: Survey, may_change_sets: bool) -> None:
        self._outside = survey.objects
        # A frozenset may have got its order from a set whose changes have been undone.
        self._parts: dict[type, Parts | None] = {frozenset: None} if may_change_sets else {}

    def own(self, value: Any) -> Any:
        """Return a solution in a form that later branches leave alone, or raise `Shared`."""
        cls = type(value)
        if cls is list and _are_atoms(map(type, value)) and id(value) not in self._outside:
            return value[:]
        if cls is tuple and (_are_atoms(map(type, value)) or self._are_fixed(value)):
            return value
        return self._copy(value, {})

    def _are_fixed(self, values: Iterable[Any]) -> bool:
        for value in values:
            cls: type = type(value)
            if cls in ATOMS:
                continue
            if cls is not tuple:
                if cls not in self._parts:
                    has_attributes = cls.__dictoffset__ and "__dataclass_fields__" not in vars(cls)
                    self._parts[cls] = None if has_attributes else parts_of(cls)
                if (parts := self._parts[cls]) is None:
                    if id(value) in self._outside:
                        continue
                    return False
                value = [*parts(value)]
            if not (_are_atoms(map(type, value)) or self._are_fixed(value)):
                return False
        return True

    def _copy(self, value: Any, copies: dict[int, Any]) -> Any:
        cls = type(value)
        if cls in ATOMS or id(value) in self._outside:
            return value
        if id(value) in copies:
            return copies[id(value)]
        made: Any
        if cls is list:
            copies[id(value)] = made = []
            made += value if self._are_fixed(value) else [self._copy(item, copies) for item in value]
        elif cls is dict:
            copies[id(value)] = made = {}
            made.update({self._copy(key, copies): self._copy(item, copies) for key, item in value.items()})
        elif self._are_fixed([value]):
            made = value
        elif cls is tuple:
            made = copies.setdefault(id(value), tuple([self._copy(item, copies) for item in value]))
        else:
            raise Shared
        return made
