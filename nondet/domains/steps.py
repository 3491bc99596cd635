"""What `solve` has to know of a node.

A path that is pickled with its records holds these and no propagators. So their names and fields must stay.
"""

from collections.abc import Callable, Sequence
from typing import Any, Self

from nondet.domains.network import Propagation
from nondet.domains.shapes import substitute
from nondet.layers import Location, Placed


class Label(Placed):
    """What a choice is about, and the line that has made that."""

    __nondet_constant__ = True

    def __init__(self, name: str, location: Location) -> None:
        self.name, self.location = name, location

    def __str__(self) -> str:
        return self.name

    __repr__ = __str__


class Part:
    """An option that narrows a variable to several of its values, or settles the order of two tasks."""

    __nondet_constant__ = True

    def __init__(
        self, describe: Callable[[], str], apply: Callable[[Propagation], None] = NotImplemented
    ) -> None:
        self._describe, self.apply = describe, apply

    def __repr__(self) -> str:
        return self._describe()

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Part) and repr(self) == repr(other))

    def __hash__(self) -> int:
        return hash(repr(self))

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Part, (repr(self).__str__,)


class Step:
    """A choice, or a solution if there are no options."""

    __nondet_constant__ = True

    def __init__(self, label: Label | None, options: Sequence[Any], floor: Any, solution: Any = None) -> None:
        self.label, self.options = label, options
        self.floor = floor
        """No solution from here on costs less. It is None if the model has no costs."""
        self._solution = solution

    def solution(self) -> Any:
        return substitute(self._solution, NotImplemented)  # This gives each run lists of its own.

    def __deepcopy__(self, memo: object) -> Self:
        return self


class Beaten(Step):
    """A node under which no solution can beat the best so far."""
