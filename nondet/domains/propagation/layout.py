"""Give each variable and each atom of a model its store."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from nondet.domains.modelling import flat, rules
from nondet.domains.modelling.evaluation import variables_in
from nondet.domains.modelling.expressions import Variable
from nondet.domains.modelling.values import listed_values, width
from nondet.domains.propagation.network import Network
from nondet.domains.propagation.stores import MAX_BITS, Attribute, Interval, Ladder, Listed, Numeric, Run

_MAX_BITS_IN_ARITHMETIC = 256

_COMPARE_BITS = (rules.AllDifferent, rules.Channel, rules.Circuit)
_NEED_VALUES = (rules.Table, rules.Channel, rules.Circuit, rules.Regular)


class Layout:
    """Variables that are compared by their bits take those from the alphabet. Others have bits of their own."""

    def __init__(self, problem: rules.Problem, network: Network, atoms: Iterable[flat.Atom]) -> None:
        self.problem, self._network = problem, network
        self.stores: dict[Variable[Any], Listed | Interval] = {}
        self._numerics: dict[flat.Atom, Numeric] = {}
        self._own_bits: dict[Sequence[Hashable], dict[Hashable, int]] = {}
        listed = _listed_variables(problem, atoms)
        _spell(problem, listed)
        for variable in problem.variables:
            if variable in listed:
                masks = problem.spelled.get(variable) or self._bits_for(variable.given_values)
                self.stores[variable] = self.new_listed(masks)
            else:
                assert isinstance(variable.given_values, range)
                self.stores[variable] = Interval(network, variable.given_values)

    def new_listed(self, masks: dict[Hashable, int]) -> Listed:
        return Listed(self._network.add_slot(sum(masks.values())), masks)

    def store(self, variable: Variable[Any]) -> Listed | Interval:
        if (store := self.stores.get(variable)) is None:
            store = self.stores[variable] = Attribute(
                self.listed(variable.root_variable), variable.given_values
            )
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
            self._numerics[atom] = self._new_run(atom, offset) if fits else self._new_interval(atom)
        return fits

    def _bits_for(self, values: Sequence[Hashable]) -> dict[Hashable, int]:
        bits = self._own_bits.get(values) if isinstance(values, range) else None
        if bits is None:
            bits = self._own_bits[values] = {value: 1 << place for place, value in enumerate(values)}
        return bits

    def _new_numeric(self, atom: flat.Atom) -> Numeric:
        if isinstance(atom, flat.Lookup):
            return _view(self.listed(atom.variable), atom.numbers)
        if isinstance(atom, flat.Plain):
            store = self.store(atom.variable)
            return store if isinstance(store, Interval) else _view(store, atom.variable.given_values)
        is_narrow = atom.high - atom.low < _MAX_BITS_IN_ARITHMETIC
        return self._new_run(atom, atom.low) if is_narrow else self._new_interval(atom)

    def _new_run(self, atom: flat.Atom, offset: int) -> Run:
        return Run(self._network.add_slot((2 << atom.high - offset) - (1 << atom.low - offset)), offset)

    def _new_interval(self, atom: flat.Atom) -> Interval:
        return Interval(self._network, range(atom.low, atom.high + 1))


def _view(store: Listed, numbers: Sequence[int]) -> Numeric:
    """Return the view of a store that has one of these numbers for each of its values."""
    masks: dict[int, int] = {}
    for number, bit in zip(numbers, store.masks.values(), strict=True):
        masks[number] = masks.get(number, 0) | bit
    if len(masks) == len(numbers):
        if len(offsets := {number + 1 - bit.bit_length() for number, bit in masks.items()}) == 1:
            return Run(store.slot, offsets.pop())
    return Ladder(store.slot, masks)


def _listed_variables(problem: rules.Problem, atoms: Iterable[flat.Atom]) -> dict[Variable[Any], None]:
    """Return the variables that get a bit for each value, in order."""
    limit = MAX_BITS if problem.is_classic or problem.has_masks else _MAX_BITS_IN_ARITHMETIC
    wide = {
        each for each in problem.variables if isinstance(each.given_values, range) and width(each) > limit
    }
    if wide:
        needed = {atom.variable for atom in atoms if isinstance(atom, flat.Lookup)}
        needed.update(each for each in wide if each.has_attributes)
        for rule in problem.rules:
            if isinstance(rule, _NEED_VALUES) or (
                isinstance(rule, rules.AllDifferent) and rule.interchangeable
            ):
                needed.update(rule.operands)
            elif isinstance(rule, rules.AllDifferent | rules.Apart):
                needed.update(each for each in variables_in(rule.operands) if width(each) <= MAX_BITS)
        for variable in problem.variables:
            if variable in needed:
                listed_values(variable)  # This refuses a range that is too wide.
        wide -= needed
    return {variable: None for variable in problem.variables if variable not in wide}


def _spell(problem: rules.Problem, listed: dict[Variable[Any], None]) -> None:
    if problem.is_classic or problem.has_masks:
        problem.spell(listed)
        return
    compared = {each for rule in problem.rules if isinstance(rule, _COMPARE_BITS) for each in rule.operands}
    spelled = [variable for variable in listed if variable in compared]
    # With the numbers in order, a range has consecutive bits, so that arithmetic on it is shifting.
    ranges = {variable.given_values for variable in spelled if isinstance(variable.given_values, range)}
    problem.alphabet.bits_of(sorted({number for values in ranges for number in values}))
    problem.spell(spelled)
