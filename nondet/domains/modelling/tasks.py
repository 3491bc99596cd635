"""Tasks, and the rules about the resources that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

from nondet.base.errors import UsageError
from nondet.domains.modelling.exact import Exact
from nondet.domains.modelling.expressions import Expression, condition, number, text
from nondet.domains.modelling.rules import Rule, names_of


@dataclass(frozen=True, eq=False)
class Task:
    """Something that runs from `start` up to `end`, if it is `present`. `Model.task` makes one.

    In a solution, each of the four is a value.

    >>> solve(lambda model: model.task(model.variable([1, 5]), 2)).all()
    [Task(start=1, length=2, present=True, end=3), Task(start=5, length=2, present=True, end=7)]
    """

    start: Any
    length: Any
    present: Any
    end: Any

    def _key(self) -> object:
        """Within a model a task is equal only to itself, so that it can be a key or be looked for in a list."""
        fields = self.start, self.length, self.present, self.end
        return id(self) if any(isinstance(field, Expression) for field in fields) else fields

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Task) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


def amount(given: object, role: str) -> Expression:
    """Return a length, a demand or a capacity as an operand."""
    operand = number(given)
    if operand.value_span.low < 0:
        if not operand.root_variables:
            raise UsageError(f"{role} is a number, 0 or more, and not {text(operand)}")
        raise UsageError(
            f"{role} cannot be negative, but {text(operand)} may be. Make a variable v for it, with values "
            "from 0 on, and say model.add(v == expression)"
        )
    return operand


def operands_of(tasks: Sequence[Task]) -> list[Expression]:
    """Return the starts, then the lengths, and then the conditions of being present."""
    return [
        *(number(task.start) for task in tasks),
        *(amount(task.length, "the length of a task") for task in tasks),
        *(condition(task.present) for task in tasks),
    ]


class _Period(NamedTuple):
    """When a task that is present runs."""

    position: int
    start: Exact
    end: Exact


@dataclass(eq=False)
class TaskRule(Rule):
    """A rule whose first operands are those that `operands_of` gives."""

    task_count: int

    def describe(self) -> str:
        return self.pattern.format(names_of(self.operands[: self.task_count]))

    def _periods(self, values: list[Any]) -> list[_Period]:
        count = self.task_count
        return [
            _Period(task, values[task], values[task] + values[count + task])
            for task in range(count)
            if values[2 * count + task]
        ]


class Exclusive(TaskRule):
    """It says what `NoOverlap` does, of tasks that may be absent or vary in length."""

    pattern = "no two overlap: {}"

    def holds(self, values: list[Any]) -> bool:
        pairs = combinations(self._periods(values), 2)
        return all(one.end <= other.start or other.end <= one.start for one, other in pairs)


class Cumulative(TaskRule):
    """The further operands are a demand for each task, and last the capacity."""

    pattern = "the capacity is enough for {}"

    def holds(self, values: list[Any]) -> bool:
        periods, (*demands, capacity) = self._periods(values), values[3 * self.task_count :]
        return all(
            sum(demands[task] for task, start, end in periods if start <= period.start < end) <= capacity
            for period in periods
        )
