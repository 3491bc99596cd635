"""A model as plain data: its variables, its rules and its objective. Both solvers read this."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

from nondet.base.locations import Location, Placed
from nondet.domains.modelling.alphabet import Alphabet
from nondet.domains.modelling.evaluation import Assignment, evaluate
from nondet.domains.modelling.exact import Exact, exact
from nondet.domains.modelling.expressions import Expression, Variable, listed_values, number, text

_SHOWN_NAMES = 5


@dataclass(eq=False)
class Rule(Placed):
    """Something that every solution must meet. It prints as its reason, or else as what it says."""

    location: Location
    reason: object
    operands: Sequence[Expression]
    pattern = "{}"
    """What it says, with a place for the names of the operands."""

    def holds(self, values: list[Any]) -> bool:
        """Tell whether these values of the operands meet the rule."""
        raise NotImplementedError

    def describe(self) -> str:
        return self.pattern.format(names_of(self.operands))

    def is_met_by(self, assignment: Assignment) -> bool:
        return self.holds([evaluate(operand, assignment) for operand in self.operands])

    @cached_property
    def _text(self) -> str:
        return self.describe() if self.reason is None else str(self.reason)

    def __str__(self) -> str:
        return self._text


def names_of(operands: Sequence[Expression]) -> str:
    names = [text(operand) for operand in operands[:_SHOWN_NAMES]]
    more = len(operands) - len(names)
    joint = "; " if any("," in name for name in names) else ", "
    return joint.join(names) + f" and {more:,} more" * bool(more)


class Broken(Placed):
    """The reason for a branch's end: one rule can no longer hold."""

    def __init__(self, rule: Rule) -> None:
        self.rule, self.location = rule, rule.location

    def __str__(self) -> str:
        return f"cannot hold: {self.rule}"


class Holds(Rule):
    """The one operand is true."""

    def holds(self, values: list[Any]) -> bool:
        return bool(values[0])


class Apart(Rule):
    """The operands are numbers, of which no two are equal."""

    pattern = "all differ: {}"

    def holds(self, values: list[Any]) -> bool:
        return len(set(values)) == len(values)


@dataclass(eq=False)
class NoOverlap(Rule):
    """The operands are the starts of tasks. Of any two, one has ended when the other starts."""

    lengths: Sequence[Exact]
    pattern = "no two overlap: {}"

    def holds(self, values: list[Any]) -> bool:
        tasks = [(start, start + length) for start, length in zip(values, self.lengths, strict=True)]
        return all(end <= later or last <= start for (start, end), (later, last) in combinations(tasks, 2))


@dataclass(eq=False)
class ValueRule(Rule):
    """A rule about the values of variables as they are, with no expression between."""

    operands: Sequence[Variable[Any]]


@dataclass(eq=False)
class AllDifferent(ValueRule):
    """No two operands have equal values."""

    interchangeable: bool

    def holds(self, values: list[Any]) -> bool:
        return len(set(values)) == len(values)

    def describe(self) -> str:
        order = ", and come in one fixed order as they are interchangeable" * self.interchangeable
        return f"all differ{order}: {names_of(self.operands)}"


@dataclass(eq=False)
class Total(ValueRule):
    """The operands times their factors, which are 1 or -1, add up to within these ends."""

    factors: Sequence[int]
    least: Exact | None
    most: Exact | None
    wanted: str

    def holds(self, values: list[Any]) -> bool:
        total = sum(factor * exact(value) for factor, value in zip(self.factors, values, strict=True))
        return (self.least is None or self.least <= total) and (self.most is None or total <= self.most)

    def describe(self) -> str:
        return f"the sum of {names_of(self.operands[: self.factors.count(1)]) or 'nothing'} is {self.wanted}"


@dataclass(eq=False)
class Table(ValueRule):
    """The operands have the values of one of the rows."""

    rows: Sequence[Sequence[Any]]
    pattern = "the table has a row for {}"

    def holds(self, values: list[Any]) -> bool:
        return any(list(row) == values for row in self.rows)


@dataclass(eq=False)
class FunctionRule(ValueRule):
    """A rule that calls a function of the user's."""

    function: Callable[..., object]
    holds_own_values = False
    """Whether the function's data has values of the operands that are equal only to themselves."""


class Predicate(FunctionRule):
    """The function is true of the values of the operands."""

    def holds(self, values: list[Any]) -> bool:
        return bool(self.function(*values))

    def describe(self) -> str:
        name = str(getattr(self.function, "__name__", ""))
        return f"{name if name.isidentifier() else 'the predicate'} holds for {names_of(self.operands)}"


@dataclass(eq=False)
class Channel(ValueRule):
    """The first operands are the pieces, and the others the places."""

    pieces: int
    pattern = "the two views agree: {}"

    def holds(self, values: list[Any]) -> bool:
        shared = {value for piece in self.operands[: self.pieces] for value in piece.given_values}
        taken = set(values[: self.pieces])
        return all(
            (value in taken) == (value is held or value == held)
            for place, held in zip(self.operands[self.pieces :], values[self.pieces :], strict=True)
            for value in shared.intersection(place.given_values)
        )


class Circuit(ValueRule):
    """Operand i is the index that follows i, in one cycle through all."""

    pattern = "one cycle goes through {}"

    def holds(self, values: list[Any]) -> bool:
        seen, place = set(), 0
        while place not in seen and place in range(len(values)):
            seen.add(place)
            place = values[int(place)]
        return len(seen) == len(values) and place == 0


@dataclass(eq=False)
class Regular(ValueRule):
    """The values of the operands spell a word of an automaton."""

    start: Hashable
    transitions: Mapping[tuple[Hashable, Hashable], Hashable]
    accepting: frozenset[Hashable]
    pattern = "the automaton accepts {}"

    def holds(self, values: list[Any]) -> bool:
        state = self.start
        for value in values:
            if (state, value) not in self.transitions:
                return False
            state = self.transitions[state, value]
        return state in self.accepting


class OwnPropagator(FunctionRule):
    """A user's function that narrows domains. Only propagation can tell whether it holds."""

    pattern = "the propagator of {}"


class Objective(NamedTuple):
    """What a best solution has least of, or most."""

    expression: Expression
    is_maximum: bool
    location: Location


@dataclass(eq=False)
class Problem:
    """All that a function has told a model."""

    variables: list[Variable[Any]] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    costs: list[Variable[Any]] = field(default_factory=list)
    objective: Objective | None = None
    shape: Any = None
    """What the function has returned."""
    is_sealed: bool = False
    alphabet: Alphabet = field(default_factory=Alphabet)
    has_masks: bool = False
    spelled: dict[Variable[Any], dict[Hashable, int]] = field(default_factory=dict)
    """The bits of the variables whose values are in the alphabet already."""

    def __deepcopy__(self, memo: object) -> "Problem":
        return self

    @cached_property
    def goal(self) -> Objective | None:
        """The objective, or else the sum of the costs as one."""
        if self.costs:
            return Objective(number(sum(self.costs)), False, self.costs[0].made_at)
        return self.objective

    @cached_property
    def is_classic(self) -> bool:
        """Whether it has only rules over listed values, and no objective.

        Such a model branches without groups and lists wider ranges. Users' stored paths rest on that order.
        """
        return self.objective is None and all(
            isinstance(rule, ValueRule) and not isinstance(rule, Circuit | Regular) for rule in self.rules
        )

    def spell(self, variables: Iterable[Variable[Any]]) -> None:
        """Put these variables' values into the alphabet. Equal ranges share their bits."""
        of_ranges: dict[range, dict[Hashable, int]] = {}
        for variable in variables:
            if variable in self.spelled:
                continue
            if not isinstance(values := listed_values(variable), range):
                self.spelled[variable] = self.alphabet.bits_of(values)
            else:
                bits = of_ranges.get(values) or of_ranges.setdefault(values, self.alphabet.bits_of(values))
                self.spelled[variable] = bits
