"""Plain values: those that nothing can change, and that mean the same in every run and process."""

import dataclasses
import enum
import numbers
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from nondet.base.classes import ATOMS, is_standard_value

Parts = Callable[[Any], Iterable[Any]]


def no_parts(value: object) -> tuple[()]:
    return ()


@lru_cache(maxsize=1024)
def parts_of(cls: Any) -> Parts | None:
    """Return how to list what a value of an immutable class holds; None for any other class."""
    if cls in ATOMS or issubclass(cls, enum.Enum) or is_standard_value(cls):
        return no_parts
    if issubclass(cls, tuple | frozenset):
        return iter
    if issubclass(cls, numbers.Number | str | bytes) and not cls.__dictoffset__:
        return no_parts
    if getattr(vars(cls).get("__dataclass_params__"), "frozen", False):
        names = [field.name for field in dataclasses.fields(cls)]
        return lambda value: [getattr(value, name, None) for name in names]
    return None


def is_plain(value: object, lasting: bool = False) -> bool:
    """A `lasting` value also equals what the same code would make in another run."""
    pending, seen = [value], set()
    while pending:
        value = pending.pop()
        cls: type = type(value)
        if cls in ATOMS or id(value) in seen:
            continue
        if (parts := parts_of(cls)) is None or (lasting and not _is_lasting(cls)):
            return False
        seen.add(id(value))
        pending += parts(value)
    return True


def _is_lasting(cls: Any) -> bool:
    by_identity = cls.__eq__ is object.__eq__ and not issubclass(cls, enum.Enum)
    return not by_identity and "<locals>" not in cls.__qualname__


def sort_key(value: Any) -> tuple[Any, ...]:
    """Order all plain values totally, by content alone.

    Stored paths rest on this order: it must never change.
    """
    cls: Any = type(value)
    if value is None:
        return (0,)
    if isinstance(value, enum.Enum):
        names = list(cls.__members__)
        rank = names.index(value.name) if value.name in names else len(names)
        return (7, cls.__qualname__, rank, str(value.name))
    if isinstance(value, numbers.Number):
        number: Any = value
        return (1, number.real, number.imag) if number == number else (2,)
    if isinstance(value, str):
        return (3, value)
    if isinstance(value, bytes):
        return (4, value)
    if isinstance(value, tuple):
        return (5, *map(sort_key, value))
    if isinstance(value, frozenset):
        return (6, *sorted(map(sort_key, value)))
    parts = parts_of(cls)
    if parts is None or parts is no_parts:
        return (9, cls.__qualname__, str(value))
    return (8, cls.__qualname__, *map(sort_key, parts(value)))


def in_order(items: Iterable[Any]) -> tuple[Any, ...] | None:
    """Return a set's items in the same order in every process, or None if they are not plain."""
    listed = list(items)
    classes = set(map(type, listed))
    if classes == {int} or classes == {str} or len(listed) < 2:
        return tuple(sorted(listed))
    return tuple(sorted(listed, key=sort_key)) if all(map(is_plain, listed)) else None


def agree(one: Any, other: Any) -> bool:
    """Tell whether two runs may have made these as the same value. Only plain values can disagree."""
    try:
        if one is other or (type(one) is tuple and one == other):
            return True
    except Exception:  # It holds an array, or nests very deeply. The keys decide.
        pass
    if is_plain(one) != is_plain(other):
        return False
    try:
        return not is_plain(one) or sort_key(one) == sort_key(other)
    except RecursionError:
        return True
