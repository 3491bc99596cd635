"""What `solve` has to know of a node: its label, its options and its least cost.

A path that is pickled with its records holds these and no propagators. So their names and fields must stay.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from nondet.base.errors import UsageError
from nondet.base.locations import Location, Placed
from nondet.domains.modelling.expressions import Expression
from nondet.domains.modelling.rules import FunctionRule, Problem
from nondet.domains.modelling.shapes import substitute


class Label(Placed):
    """What a choice is about, and the line that has made that."""

    __nondet_constant__ = True

    def __init__(self, name: str, location: Location) -> None:
        self.name, self.location = name, location

    def __str__(self) -> str:
        return self.name

    __repr__ = __str__


@dataclass(frozen=True, repr=False)
class Between:
    """The option that a variable is in one part of a wide range."""

    low: int
    high: int

    def __repr__(self) -> str:
        return f"from {self.low} to {self.high}"


@dataclass(frozen=True, repr=False)
class Another:
    """The option that a variable has none of the values that the other options name."""

    def __repr__(self) -> str:
        return "another value"


@dataclass(frozen=True, repr=False)
class Order:
    """The option that one task ends before another starts."""

    first: str
    second: str
    is_swapped: bool
    """Whether the rule has them the other way round."""

    def __repr__(self) -> str:
        return f"{self.first} before {self.second}"


class Known(Expression):
    """A value of a solution, in the place of its variable."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Stage:
    """How far the search of a model has come: to a choice, or to a solution if there are no options."""

    __nondet_constant__ = True

    problem: Problem | None = None
    """The first stage takes the rules along to other processes, where stating them again might give others."""
    node: Any = None
    """The same stage with its domains, once a pickled one has needed those."""

    def __init__(self, label: Label | None, options: Sequence[Any], floor: Any, shape: Any = None) -> None:
        self.label, self.options = label, options
        self.floor = floor
        """No solution from here on costs less. It is None if the model has no costs."""
        self.shape = shape
        """What the rules have returned. Only a solution needs it."""

    def value_of(self, expression: Any) -> Any:
        return expression.value

    def solution(self) -> Any:
        return substitute(self.shape, self.value_of)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        shape = None if self.options else substitute(self.shape, lambda each: Known(self.value_of(each)))
        return Stage, (self.label, self.options, self.floor, shape)

    def __nondet_ship__(self) -> tuple[Any, ...]:
        for rule in self.problem.rules if self.problem else ():
            if isinstance(rule, FunctionRule) and rule.holds_own_values:
                raise UsageError(
                    "workers get copies of this rule's values, which may not equal those that its function "
                    "reads. Give them an equality: make them named tuples or frozen dataclasses",
                    rule.location,
                )
        return *self.__reduce__(), {"problem": self.problem}


class Beaten(Stage):
    """A node under which no solution can beat the best so far."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Beaten, (None, (), self.floor)
