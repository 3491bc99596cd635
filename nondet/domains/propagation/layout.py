"""Give each variable and each atom of a model its store."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from nondet.domains.modelling import flat, rules
from nondet.domains.modelling.evaluation import variables_in
from nondet.domains.modelling.expressions import Variable, listed_values
from nondet.domains.propagation import stores
from nondet.domains.propagation.network import Network
from nondet.domains.propagation.stores import MAX_BITS, Attribute, Interval, Listed, Numeric, Store

_MAX_BITS_IN_ARITHMETIC = 256

_COMPARE_BITS = (rules.AllDifferent, rules.Channel, rules.Circuit)
_NEED_VALUES = (rules.Table, rules.Channel, rules.Circuit, rules.Regular)


class Layout:
    """Variables that are compared by their bits take those from the alphabet. Others have bits of their own."""

    def __init__(self, problem: rules.Problem, network: Network, atoms: Iterable[flat.Atom]) -> None:
        self.problem, self._network = problem, network
        self.stores: dict[Variable[Any], Store] = {}
        self._numerics: dict[flat.Atom, Numeric] = {}
        self._own_bits: dict[Sequence[Hashable], dict[Hashable, int]] = {}
        listed = _listed_variables(problem, atoms)
        _spell(problem, listed)
        for variable in problem.variables:
            if variable in listed:
                masks = problem.spelled.get(variable) or self._bits_for(listed_values(variable))
                self.stores[variable] = self.new_listed(masks)
            else:
                assert isinstance(variable.given_values, range)
                self.stores[variable] = Interval(network, variable.given_values)

    def new_listed(self, masks: dict[Hashable, int]) -> Listed:
        return Listed(self._network.add_slot(sum(masks.values())), masks)

    def store(self, variable: Variable[Any]) -> Store:
        if (store := self.stores.get(variable)) is None:
            owner = self.listed(variable.root_variable)
            store = self.stores[variable] = Attribute(owner, variable.given_values)
        return store

    def listed(self, variable: Variable[Any]) -> Listed:
        store = self.store(variable)
        assert isinstance(store, Listed)
        return store

    def numeric(self, atom: flat.Atom) -> Numeric:
        if (numeric := self._numerics.get(atom)) is None:
            numeric = self._numerics[atom] = self._new_numeric(atom)
        return numeric

    def align(self, atoms: Sequence[flat.Atom]) -> bool:
        """Give atoms that have no store yet the same bit for the same number. If that takes too many, give bounds."""
        offset = min((atom.low for atom in atoms), default=0)
        fits = all(atom.high - offset < 2 * MAX_BITS for atom in atoms)
        for atom in atoms:
            self._numerics[atom] = self._new_store(atom, offset if fits else None)
        return fits

    def _bits_for(self, values: Sequence[Hashable]) -> dict[Hashable, int]:
        bits = self._own_bits.get(values) if isinstance(values, range) else None
        if bits is None:
            bits = self._own_bits[values] = {value: 1 << place for place, value in enumerate(values)}
        return bits

    def _new_numeric(self, atom: flat.Atom) -> Numeric:
        if isinstance(atom, flat.Lookup):
            return stores.numbered(self.listed(atom.variable), atom.numbers)
        if isinstance(atom, flat.Plain):
            store, numbers = self.store(atom.variable), atom.variable.given_values
            return store if isinstance(store, Interval) else stores.numbered(store, numbers)
        return self._new_store(atom, atom.low if atom.high - atom.low < _MAX_BITS_IN_ARITHMETIC else None)

    def _new_store(self, atom: flat.Atom, offset: int | None) -> Numeric:
        """Bit 0 stands for the offset. Without one, the atom has only bounds."""
        if offset is None:
            return Interval(self._network, range(atom.low, atom.high + 1))
        bits = (2 << atom.high - offset) - (1 << atom.low - offset)
        return stores.Consecutive(self._network.add_slot(bits), offset)


def _listed_variables(problem: rules.Problem, atoms: Iterable[flat.Atom]) -> dict[Variable[Any], None]:
    """Return the variables that get a bit for each value, in order."""
    limit = MAX_BITS if problem.is_classic or problem.has_masks else _MAX_BITS_IN_ARITHMETIC
    ranges = [each for each in problem.variables if isinstance(each.given_values, range)]
    wide = {each for each in ranges if each.value_count > limit}
    if wide:
        needed = {atom.variable for atom in atoms if isinstance(atom, flat.Lookup)}
        needed.update(each for each in wide if each.has_attributes)
        for rule in problem.rules:
            is_ordered = isinstance(rule, rules.AllDifferent) and rule.interchangeable
            if is_ordered or isinstance(rule, _NEED_VALUES):
                needed.update(variables_in(rule.operands))
            elif isinstance(rule, rules.AllDifferent | rules.Apart):
                needed.update(each for each in variables_in(rule.operands) if each.value_count <= MAX_BITS)
        wide -= needed
    return {variable: None for variable in problem.variables if variable not in wide}


def _spell(problem: rules.Problem, listed: dict[Variable[Any], None]) -> None:
    if problem.is_classic or problem.has_masks:
        problem.spell(listed)
        return
    compared = {each for rule in problem.rules if isinstance(rule, _COMPARE_BITS) for each in rule.operands}
    spelled = [variable for variable in listed if variable in compared]
    # With the numbers in order, a range has consecutive bits, so that arithmetic on it is shifting.
    ranges = {listed_values(variable) for variable in spelled if isinstance(variable.given_values, range)}
    problem.alphabet.bits_of(sorted({number for values in ranges for number in values}))
    problem.spell(spelled)
