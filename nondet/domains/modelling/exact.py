"""Exact arithmetic on the numbers that users give. A float counts as a decimal of 15 digits."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from enum import IntEnum
from fractions import Fraction
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, TypeAlias

from nondet.base.errors import UsageError

Exact: TypeAlias = int | Fraction


class Notation(IntEnum):
    """How a result is given back. Of two operands, the one that comes later here decides."""

    WHOLE = 0
    FRACTION = 1
    DECIMAL = 2
    FLOAT = 3

    def present(self, number: Exact) -> Any:
        if self is Notation.WHOLE:
            return int(number)
        if self is Notation.DECIMAL:
            return Decimal(number.numerator) / number.denominator
        return float(number) if self is Notation.FLOAT else Fraction(number)


def is_truth_value(value: object) -> bool:
    """Tell whether this is Python's True or False, or NumPy's."""
    cls = type(value)
    return cls is bool or (cls.__module__ == "numpy" and cls.__name__ in ("bool", "bool_"))


def is_number(value: object) -> bool:
    if isinstance(value, int | Fraction | Integral) or is_truth_value(value):
        return True
    if isinstance(value, Decimal):
        return value.is_finite()
    return isinstance(value, Real) and math.isfinite(value)


def exact(value: Any) -> Exact:
    """Return a number exactly as it is written, so that 0.1 and 0.2 make 0.3."""
    if isinstance(value, int) or isinstance(value, Integral) or is_truth_value(value):
        return int(value)
    if not is_number(value):
        raise UsageError(
            f"only finite numbers can be added up or put in order, not {value!r}. "
            "Use variable.attribute(function) to get one"
        )
    if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53:
        return int(value)
    fraction = Fraction(f"{value:.15g}" if isinstance(value, float) else str(value))
    return fraction.numerator if fraction.denominator == 1 else fraction


def as_compared(value: object) -> Any:
    """Return what `==` takes a value for."""
    return exact(value) if is_number(value) else value


def are_misread(values: Sequence[Any], ranges: Sequence[range]) -> bool:
    """Tell whether Python and exact arithmetic disagree on which of these, and of the ranges', are equal."""
    if not any(map(_is_fractional, set(map(type, values)))):
        return False
    pairs = {(value, as_compared(value)) for value in values}
    wholes = {int(it) for pair in pairs for it in pair if is_number(it)}
    pairs |= {(whole, whole) for whole in wholes if any(whole in each for each in ranges)}
    return any(len(set(side)) < len(pairs) for side in zip(*pairs, strict=True))


@lru_cache(maxsize=256)
def _is_fractional(cls: type) -> bool:
    return issubclass(cls, Real | Decimal) and not issubclass(cls, Integral)


def notation_of(value: object) -> Notation:
    if isinstance(value, int | Integral) or is_truth_value(value):
        return Notation.WHOLE
    if isinstance(value, Fraction):
        return Notation.FRACTION
    return Notation.DECIMAL if isinstance(value, Decimal) else Notation.FLOAT


def common_denominator(numbers: Iterable[Exact]) -> int:
    return math.lcm(*{number.denominator for number in numbers})
