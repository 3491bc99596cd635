"""A model's variables and atoms as those of OR-Tools CP-SAT. Each form is made when a rule first needs it."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from ortools.sat.python import cp_model

from nondet.domains.modelling import flat
from nondet.domains.modelling.expressions import Variable
from nondet.domains.modelling.values import listed_values, width

Literal: TypeAlias = Any
"""A Boolean variable of CP-SAT, or its negation."""

_LARGEST = 2**62 - 1


class TooLarge(Exception):
    """A number that CP-SAT cannot hold."""


def checked(number: int) -> int:
    if abs(number) > _LARGEST:
        raise TooLarge(number)
    return number


class Weighted(NamedTuple):
    """A constant, plus each of CP-SAT's variables times its factor."""

    variables: list[cp_model.IntVar]
    factors: list[int]
    constant: int

    def without_constant(self) -> cp_model.LinearExpr:
        return cp_model.LinearExpr.weighted_sum(self.variables, list(map(checked, self.factors)))


class Encoding:
    """A variable has a Boolean for each value where rules compare values, and an integer where they compute."""

    def __init__(self, model: cp_model.CpModel) -> None:
        self.model = model
        self._literals: dict[Variable[Any], list[Literal]] = {}
        self._integers: dict[Variable[Any], cp_model.IntVar] = {}
        self._atoms: dict[flat.Atom, cp_model.IntVar] = {}
        self._lookups: dict[flat.Lookup, Weighted] = {}
        self._unions: dict[tuple[Variable[Any], tuple[int, ...]], Literal] = {}

    def value(self, root: Variable[Any], read: Callable[[Any], int]) -> Any:
        """Return a variable's value in a solution. One that no rule has needed takes its first."""
        if root in self._integers:
            return read(self._integers[root])
        if root in self._literals:
            return next(
                value for value, it in zip(root.given_values, self._literals[root], strict=True) if read(it)
            )
        return root.given_values[0]

    # Booleans

    def literals(self, root: Variable[Any]) -> list[Literal]:
        if root not in self._literals:
            if (size := len(listed_values(root))) == 2:
                second = self.model.new_bool_var("")
                self._literals[root] = [~second, second]
            else:
                self._literals[root] = [self.model.new_bool_var("") for _ in range(size)]
                self.model.add_exactly_one(self._literals[root])
            self._link(root)
        return self._literals[root]

    def by_value(
        self, variable: Variable[Any], key: Callable[[Any], Hashable] | None = None
    ) -> dict[Any, Literal]:
        """Return a literal for each value of a variable or an attribute, or for each key of those."""
        positions: dict[Hashable, list[int]] = {}
        for position, value in enumerate(listed_values(variable)):
            positions.setdefault(value if key is None else key(value), []).append(position)
        return {
            value: self._any_of(variable.root_variable, tuple(among)) for value, among in positions.items()
        }

    def _any_of(self, root: Variable[Any], positions: tuple[int, ...]) -> Literal:
        literals = self.literals(root)
        if len(positions) == 1:
            return literals[positions[0]]
        if (root, positions) not in self._unions:
            union = self._unions[root, positions] = self.model.new_bool_var("")
            self.model.add_exactly_one([~union, *[literals[position] for position in positions]])
        return self._unions[root, positions]

    def coded(self, literals: Mapping[Any, Literal], codes: Mapping[Any, int]) -> cp_model.IntVar:
        """Return an integer that is the code of the value whose literal is true."""
        integer = self._among([codes[value] for value in literals])
        self._equate(integer, [(codes[value], literal) for value, literal in literals.items()])
        return integer

    def _among(self, numbers: Iterable[int]) -> cp_model.IntVar:
        return self.model.new_int_var_from_domain(
            cp_model.Domain.from_values(list(map(checked, numbers))), ""
        )

    def _equate(self, integer: cp_model.IntVar, pairs: Iterable[tuple[int, Literal]]) -> None:
        for number, literal in pairs:
            self.model.add(integer == number).only_enforce_if(literal)
            self.model.add(integer != number).only_enforce_if(~literal)

    def _link(self, root: Variable[Any]) -> None:
        if root in self._literals and root in self._integers:
            self._equate(self._integers[root], zip(root.given_values, self._literals[root], strict=True))

    # Integers

    def of_range(self, root: Variable[Any]) -> cp_model.IntVar:
        if root not in self._integers:
            values = root.given_values
            assert isinstance(values, range)
            low, high = sorted([checked(values[0]), checked(values[-1])])
            integer = self._integers[root] = self.model.new_int_var(low, high, "")
            if width(root) > 1 and (step := abs(values.step)) > 1:
                self.model.add(integer == low + step * self.model.new_int_var(0, width(root) - 1, ""))
            self._link(root)
        return self._integers[root]

    def integer(self, atom: flat.Atom) -> cp_model.IntVar:
        if isinstance(atom, flat.Plain):
            return self.of_range(atom.variable)
        if atom not in self._atoms:
            if isinstance(atom, flat.Lookup):
                integer, weighted = self._among(set(atom.numbers)), self._lookup(atom)
                self.model.add(integer - weighted.without_constant() == weighted.constant)
            else:
                integer = self.model.new_int_var(checked(atom.low), checked(atom.high), "")
            self._atoms[atom] = integer
        return self._atoms[atom]

    def weighted(self, linear: flat.Linear) -> Weighted:
        variables, factors, constant = [], [], linear.constant
        for atom, factor in linear.terms.items():
            part = (
                self._lookup(atom)
                if isinstance(atom, flat.Lookup)
                else Weighted([self.integer(atom)], [1], 0)
            )
            variables += part.variables
            factors += [factor * each for each in part.factors]
            constant += factor * part.constant
        # CP-SAT would add up the factors of one variable in 64 bits.
        checked(sum(map(abs, factors)))
        return Weighted(variables, factors, constant)

    def _lookup(self, lookup: flat.Lookup) -> Weighted:
        """The commonest number is the constant, so that `x != a` takes one Boolean. None is a negation."""
        if lookup not in self._lookups:
            literals, numbers = self.literals(lookup.variable), lookup.numbers
            usual = numbers[0] if len(numbers) == 2 else _commonest(numbers)
            unusual = [
                (it, number - usual) for it, number in zip(literals, numbers, strict=True) if number != usual
            ]
            self._lookups[lookup] = Weighted([it for it, _ in unusual], [rise for _, rise in unusual], usual)
        return self._lookups[lookup]


def _commonest(numbers: Sequence[int]) -> int:
    counts = Counter(numbers)
    return min(counts, key=lambda number: (-counts[number], number))
