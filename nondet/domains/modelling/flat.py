"""Arithmetic in the form that both solvers take: a few primitives over sums of whole numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nondet.domains.modelling.expressions import Variable
from nondet.domains.modelling.rules import Rule


@dataclass(eq=False)
class Atom:
    """A whole number that is not yet known. One of just this class is the result of a primitive."""

    low: int
    high: int


@dataclass(eq=False)
class Plain(Atom):
    """A variable over a range."""

    variable: Variable[Any]


@dataclass(eq=False)
class Lookup(Atom):
    """One of these numbers for each value of a variable."""

    variable: Variable[Any]
    numbers: Sequence[int]


@dataclass(eq=False)
class Linear:
    """A constant, plus each atom times its factor, which is not 0."""

    terms: dict[Atom, int] = field(default_factory=dict)
    constant: int = 0

    @property
    def low(self) -> int:
        return self.constant + sum(k * (atom.low if k > 0 else atom.high) for atom, k in self.terms.items())

    @property
    def high(self) -> int:
        return self.constant + sum(k * (atom.high if k > 0 else atom.low) for atom, k in self.terms.items())

    def times(self, factor: int, plus: int = 0) -> "Linear":
        return combined([(factor, self)], plus)

    def divided(self, divisor: int) -> "Linear":
        """Return the terms alone, divided by a common factor."""
        return Linear({atom: factor // divisor for atom, factor in self.terms.items()})


def combined(parts: Iterable[tuple[int, Linear]], constant: int = 0) -> Linear:
    terms: dict[Atom, int] = {}
    for factor, linear in parts:
        constant += factor * linear.constant
        for atom, each in linear.terms.items():
            terms[atom] = terms.get(atom, 0) + factor * each
    return Linear({atom: factor for atom, factor in terms.items() if factor}, constant)


class Scaled(NamedTuple):
    """An exact number: a whole one, divided by a scale."""

    linear: Linear
    scale: int = 1


@dataclass(eq=False)
class Primitive:
    """A constraint on atoms."""

    rule: Rule
    """The rule that it is part of."""


@dataclass(eq=False)
class Within(Primitive):
    """A sum with no constant is from `low` to `high`. If there is a flag, that tells whether it is.

    With a flag, the ends are equal, or else one of them is beyond the sum's reach.
    """

    linear: Linear
    low: int
    high: int
    flag: Atom | None = None


class Unequal(Within):
    """The sum is not the number that both ends are. It has no flag."""


@dataclass(eq=False)
class Same(Primitive):
    """The flag tells whether two variables have equal values."""

    left: Variable[Any]
    right: Variable[Any]
    flag: Atom


@dataclass(eq=False)
class Function(Primitive):
    """The result follows from the operands."""

    result: Atom
    operands: Sequence[Atom]


class Greatest(Function):
    """The result is the greatest of the operands."""


class Multiplied(Function):
    """The result is the product of two operands."""


class Selected(Function):
    """The first operand has to be a position among the others, and the result is the one there."""


@dataclass(eq=False)
class Distinct(Primitive):
    """No two of these are equal. Each is a new atom, which no earlier primitive but its own sum holds."""

    items: Sequence[Atom]


@dataclass(eq=False)
class Disjoint(Primitive):
    """Tasks that do not overlap."""

    starts: Sequence[Atom]
    lengths: Sequence[int]


class Task(NamedTuple):
    """A task that may be absent, or vary in length."""

    start: Atom
    length: Atom
    present: Atom


@dataclass(eq=False)
class Exclusive(Primitive):
    """No two of those that are present overlap."""

    tasks: Sequence[Task]


@dataclass(eq=False)
class Cumulative(Primitive):
    """Those that are present and running never demand more than the capacity."""

    tasks: Sequence[Task]
    demands: Sequence[Atom]
    capacity: Atom
