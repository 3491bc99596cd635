"""Probabilities as numbers: exact fractions, or else decimals that never underflow."""

import decimal
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

_WIDE = decimal.Context(prec=34, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
"""The thread's own context belongs to the user, who may have made it coarse."""


@dataclass(slots=True)
class Rounded:
    """A chance that rests on a float. A product of a few thousand floats would come to 0."""

    value: Decimal

    @staticmethod
    def of(chance: "Chance") -> "Rounded":
        if isinstance(chance, Rounded):
            return chance
        return Rounded(_WIDE.divide(chance.numerator, chance.denominator))

    def __add__(self, other: "Chance") -> "Rounded":
        return Rounded(_WIDE.add(self.value, Rounded.of(other).value))

    def __mul__(self, other: "Chance") -> "Rounded":
        return Rounded(_WIDE.multiply(self.value, Rounded.of(other).value))

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: "Chance") -> "Rounded":
        return Rounded(_WIDE.subtract(Rounded.of(other).value, self.value))

    def __truediv__(self, other: "Chance") -> "Rounded":
        return Rounded(_WIDE.divide(self.value, Rounded.of(other).value))

    def __rtruediv__(self, other: "Chance") -> "Rounded":
        return Rounded.of(other) / self

    def __float__(self) -> float:
        return float(self.value)


Chance: TypeAlias = Any
"""A `Fraction`, a `Rounded`, or the whole number 0 or 1."""

CERTAIN = Fraction(1)
