"""The plain values that users give: those of a variable, and the verdict of a predicate."""

import inspect
from collections.abc import Hashable, Iterable, Sequence
from types import GeneratorType
from typing import TypeVar

from nondet.base.errors import UsageError
from nondet.base.truth import truth

T = TypeVar("T", bound=Hashable)


MAX_LISTED = 200_000
"""The most values of a range that are ever gone through one by one."""


def distinct_values(values: Sequence[T]) -> tuple[T, ...]:
    try:
        return tuple(dict.fromkeys(values))
    except TypeError as error:
        raise UsageError(f"a variable's values must be hashable ({error}): use a tuple") from None


def typed(value: T) -> tuple[T, object]:
    """Return a key under which values that are equal but of different types, as 1 and True, stay apart."""
    return value, (type(value), *map(typed, value)) if isinstance(value, tuple) else type(value)


def unspent(items: Iterable[T]) -> Iterable[T]:
    if isinstance(items, GeneratorType) and inspect.getgeneratorstate(items) == inspect.GEN_CLOSED:
        raise UsageError("this generator has been used up, so it would count as empty. Make it a list")
    return items


def is_true(verdict: object) -> bool:
    return truth(verdict, "the predicate gave")
