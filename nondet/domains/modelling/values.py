"""The values that users give a variable."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Protocol, TypeVar

from nondet.base.errors import UsageError

T = TypeVar("T", bound=Hashable)


class HasValues(Protocol[T]):
    """A variable, as far as this file needs one."""

    shown_as: str
    given_values: Sequence[T]


def distinct_values(values: Iterable[T]) -> tuple[T, ...]:
    listed = list(values)
    try:
        return tuple(dict.fromkeys(listed))
    except TypeError:
        for value in listed:
            _check_hashable(value)
        raise


def typed(value: T) -> tuple[T, object]:
    """Return a key under which values that are equal but of different types, as 1 and True, stay apart."""
    return value, (type(value), *map(typed, value)) if isinstance(value, tuple) else type(value)


def _check_hashable(value: object) -> None:
    try:
        hash(value)
    except TypeError:
        raise UsageError(f"a variable's values must be hashable, and {value!r} is not: use a tuple") from None


MAX_LISTED = 200_000
"""The most values of a range that are ever gone through one by one."""


def width(variable: HasValues[Any]) -> int:
    """Return the number of a variable's values, which may be more than `len` can give."""
    values = variable.given_values
    if isinstance(values, range) and values:
        return (values[-1] - values[0]) // values.step + 1
    return len(values)


def listed_values(variable: HasValues[T]) -> Sequence[T]:
    if isinstance(variable.given_values, range) and width(variable) > MAX_LISTED:
        raise UsageError(
            f"{variable.shown_as} has {width(variable):,} values, which are too many to go through. "
            "Give it a narrower range, or use arithmetic on it"
        )
    return tuple(variable.given_values)
