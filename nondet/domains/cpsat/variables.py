"""A model's variables and atoms as those of OR-Tools CP-SAT. Each form is made when a rule first needs it."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from decimal import Decimal
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

from ortools.sat.python import cp_model

from nondet.base.errors import UsageError
from nondet.domains.modelling import flat
from nondet.domains.modelling.expressions import Variable, listed_values
from nondet.domains.modelling.values import typed

Literal: TypeAlias = Any
"""A Boolean variable of CP-SAT, or its negation."""

_LARGEST = 2**53
"""CP-SAT holds 64 bits, but parts of it reason in floats. Past this it can prove a solution best that is not."""


def checked(number: int) -> int:
    if abs(number) > _LARGEST:
        raise UsageError(
            f"CP-SAT is exact only on whole numbers up to 2**53, and this needs {Decimal(abs(number)):.1e}. "
            "Use narrower ranges, round each float as in round(distance, 3), or use solve"
        )
    return number


class Weighted(NamedTuple):
    """A constant, plus each of CP-SAT's variables times its factor."""

    variables: list[cp_model.IntVar]
    factors: list[int]
    constant: int

    def without_constant(self) -> cp_model.LinearExpr:
        return cp_model.LinearExpr.weighted_sum(self.variables, self.factors)


class Encoding:
    """A variable has a Boolean for each value where rules compare values, and an integer where they compute."""

    def __init__(self, model: cp_model.CpModel) -> None:
        self.model, self.largest_factor = model, 0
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
            return next(compress(root.given_values, map(read, self._literals[root])))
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

    def by_value(self, variable: Variable[Any], is_typed: bool = False) -> dict[Any, Literal]:
        """Return a literal for each value of a variable or an attribute, or for each `typed` one."""
        positions: dict[Hashable, list[int]] = {}
        for position, value in enumerate(listed_values(variable)):
            positions.setdefault(typed(value) if is_typed else value, []).append(position)
        root = variable.root_variable
        return {value: self._any_of(root, tuple(among)) for value, among in positions.items()}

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
        domain = cp_model.Domain.from_values(list(map(checked, numbers)))
        return self.model.new_int_var_from_domain(domain, "")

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
            if root.value_count > 1 and (step := abs(values.step)) > 1:
                self.model.add(integer == low + step * self.model.new_int_var(0, root.value_count - 1, ""))
            self._link(root)
        return self._integers[root]

    def integer(self, atom: flat.Atom) -> cp_model.IntVar:
        if isinstance(atom, flat.Plain):
            return self.of_range(atom.variable)
        if atom not in self._atoms:
            if isinstance(atom, flat.Lookup):
                integer, weighted = self._among(set(atom.numbers)), self.weighted(flat.Linear({atom: 1}))
                self.model.add(integer - weighted.without_constant() == weighted.constant)
            else:
                integer = self.model.new_int_var(checked(atom.low), checked(atom.high), "")
            self._atoms[atom] = integer
        return self._atoms[atom]

    def weighted(self, linear: flat.Linear) -> Weighted:
        variables, factors, constant, reach = [], [], linear.constant, 0
        for atom, factor in linear.terms.items():
            if isinstance(atom, flat.Lookup):
                part = self._lookup(atom)
                size = sum(map(abs, part.factors))
            else:
                part, size = Weighted([self.integer(atom)], [1], 0), max(-atom.low, atom.high, 1)
            variables += part.variables
            factors += [factor * each for each in part.factors]
            constant, reach = constant + factor * part.constant, reach + abs(factor) * size
        checked(reach)  # Terms that cancel in the end must not be too large on the way.
        self.largest_factor = max([self.largest_factor, *map(abs, factors)])
        return Weighted(variables, factors, constant)

    def _lookup(self, lookup: flat.Lookup) -> Weighted:
        """The commonest number is the constant, so that `x != a` takes one Boolean. None is a negation."""
        if lookup not in self._lookups:
            literals, numbers = self.literals(lookup.variable), lookup.numbers
            counts = Counter(numbers)
            usual = numbers[0] if len(numbers) == 2 else min(counts, key=lambda it: (-counts[it], it))
            rises = [number - usual for number in numbers]
            self._lookups[lookup] = Weighted([*compress(literals, rises)], [*filter(None, rises)], usual)
        return self._lookups[lookup]
