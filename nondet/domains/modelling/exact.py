"""Exact arithmetic on the numbers that users give. A float counts as a decimal of 15 digits."""

import math
from collections.abc import Iterable
from decimal import Decimal
from enum import IntEnum
from fractions import Fraction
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


def notation_of(value: object) -> Notation:
    if isinstance(value, int | Integral) or is_truth_value(value):
        return Notation.WHOLE
    if isinstance(value, Fraction):
        return Notation.FRACTION
    return Notation.DECIMAL if isinstance(value, Decimal) else Notation.FLOAT


def common_denominator(numbers: Iterable[Exact]) -> int:
    return math.lcm(*{number.denominator for number in numbers})
