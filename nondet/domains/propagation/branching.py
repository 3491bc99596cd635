"""What to choose next. That depends on the domains alone, so it is the same whenever a path is replayed."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from nondet.domains.modelling import flat
from nondet.domains.modelling.expressions import NO_BLANK, Variable, text
from nondet.domains.propagation.building import Built
from nondet.domains.propagation.groups import independent_groups
from nondet.domains.propagation.machines import AS_GIVEN, SWAPPED, UNDECIDED, Machine, Pair
from nondet.domains.propagation.network import Cells, Contradiction, Propagation
from nondet.domains.propagation.stages import Another, Between, Label, Order
from nondet.domains.propagation.stores import Interval, Listed

_LAST = 1 << 256
_MAX_CLASSIC_OPTIONS = 1_000_000
_VALUES_AT_A_TIME = 4


class Branch(NamedTuple):
    """A choice. An option is a value of the store, a part of its values, or an order of the pair of tasks."""

    label: Label
    options: Sequence[Any]
    subject: Listed | Interval | Pair

    def take(self, propagation: Propagation, option: Any) -> None:
        subject = self.subject
        if isinstance(subject, Listed):
            if type(option) is Another:
                subject.remove(propagation, subject.select(self.options[:-1]))
            else:
                subject.keep(propagation, subject.masks[option])
        elif isinstance(subject, Interval):
            low, high = (option.low, option.high) if type(option) is Between else (option, option)
            subject.clamp(propagation, low, high)
        else:
            order = SWAPPED if option.is_swapped else AS_GIVEN
            propagation.narrow(subject.slot, propagation.cells[subject.slot] & order)


class _Decision(NamedTuple):
    """A variable to branch on."""

    slot: int
    blank: int
    """The bit of the blank value, or 0."""
    variable: Variable[Any]


class Brancher:
    """Orders of tasks come first. Then, in the first group that is not done, the variable with the fewest values."""

    def __init__(self, built: Built) -> None:
        self._built, self._stores, self._loss = built, built.layout.stores, built.loss
        problem = built.problem
        groups = [problem.variables] if problem.is_classic else independent_groups(problem)
        self._groups = [list(map(self._decision, group)) for group in groups]

    def _decision(self, variable: Variable[Any]) -> _Decision:
        store = self._stores[variable]
        if variable.blank_value is NO_BLANK or isinstance(store, Interval):
            return _Decision(store.slot, 0, variable)
        return _Decision(store.slot, store.masks[variable.blank_value], variable)

    def branch(self, cells: Cells) -> Branch | None:
        if self._built.machines and (order := self._tightest_order(cells)):
            return order
        for group in self._groups:
            if (variable := self._most_constrained(group, cells)) is not None:
                label = Label(variable.shown_as, variable.made_at)
                return Branch(label, self._options(variable, cells), self._stores[variable])
        return None

    def _most_constrained(self, group: list[_Decision], cells: Cells) -> Variable[Any] | None:
        best, fewest = None, 4 * _LAST
        for slot, blank, variable in group:
            if type(left := cells[slot]) is not int:
                if left[0] == left[1]:
                    continue
                count = self._weight_of_range(variable, cells)
            elif left & (left - 1):
                count = left.bit_count() + _LAST if left & blank else left.bit_count()
            else:
                continue
            if count < fewest:
                if count == 2:
                    return variable
                best, fewest = variable, count
        return best

    def _weight_of_range(self, variable: Variable[Any], cells: Cells) -> int:
        store = self._stores[variable]
        assert isinstance(store, Interval)
        can_be_blank = variable.blank_value is not NO_BLANK and store.has(cells, variable.blank_value)
        return min(store.size(cells), _LAST) + _LAST * can_be_blank

    def _options(self, variable: Variable[Any], cells: Cells) -> Sequence[Any]:
        store = self._stores[variable]
        if isinstance(store, Interval):
            low, high = store.bounds(cells)
            if self._built.problem.is_classic and (high - low) // store.step < _MAX_CLASSIC_OPTIONS:
                return store.numbers(cells)[:: -1 if store.is_falling else 1]
            return self._halves(store, cells)
        values = store.values(cells)
        if self._loss is None:
            return values
        if losses := self._losses.get(variable):
            values = tuple(sorted(values, key=losses.__getitem__))
        if len(values) <= _VALUES_AT_A_TIME + 1:
            return values
        # The bound often rules out all the later values, and so it can do that in one step.
        return (*values[:_VALUES_AT_A_TIME], Another())

    @cached_property
    def _losses(self) -> dict[Variable[Any], Counter[Hashable]]:
        """What each value of a listed variable adds to the objective's sum."""
        assert self._built.goal is not None
        losses: dict[Variable[Any], Counter[Hashable]] = {}
        for atom, factor in self._built.goal.linear.terms.items():
            if isinstance(atom, flat.Plain | flat.Lookup) and isinstance(self._stores[atom.variable], Listed):
                values = atom.variable.given_values
                numbers = atom.numbers if isinstance(atom, flat.Lookup) else values
                added = {value: factor * number for value, number in zip(values, numbers, strict=True)}
                losses.setdefault(atom.variable, Counter()).update(added)
        return losses

    def _halves(self, store: Interval, cells: Cells) -> Sequence[Any]:
        """Split a wide range into its two ends and the halves between them."""
        (low, high), step = store.bounds(cells), store.step
        if (high - low) // step <= _VALUES_AT_A_TIME:
            spans = [(number, number) for number in store.numbers(cells)]
        else:
            middle = low + (high - low) // step // 2 * step
            spans = [(low, low), (low + step, middle), (middle + step, high - step), (high, high)]
        spans = spans[::-1] if store.is_falling else spans
        if self._loss is not None:
            spans.sort(key=lambda span: self._promise(store, cells, *span))
        return tuple([first if first == last else Between(first, last) for first, last in spans])

    def _promise(self, store: Interval, cells: Cells, low: int, high: int) -> tuple[bool, int, bool]:
        """Try a part of a range out. Those with the least loss come first, and of those a single value."""
        assert self._loss is not None
        trial = Propagation(self._built.network, cells)
        trial.runs_users_code = False
        try:
            store.clamp(trial, low, high)
            trial.settle()
        except Contradiction:
            return True, 0, False
        return False, self._loss.bounds(trial.cells)[0], low < high

    def _tightest_order(self, cells: Cells) -> Branch | None:
        """Take the pair with the least slack, and try first the order that leaves more (Smith and Cheng)."""
        best: tuple[Machine, Pair, bool] | None = None
        least = None
        for machine in self._built.machines:
            (earliest, latest), lengths = machine.windows(cells), machine.lengths
            for pair in machine.pairs:
                slot, first, second = pair
                if cells[slot] == UNDECIDED:
                    as_given = latest[second] - earliest[first] - lengths[first]
                    swapped = latest[first] - earliest[second] - lengths[second]
                    slack = (as_given, swapped) if as_given > swapped else (swapped, as_given)
                    if least is None or slack < least:
                        best, least = (machine, pair, swapped > as_given), slack
        if best is None:
            return None
        machine, pair, is_swapped = best
        one, other = (text(machine.rule.operands[task]) for task in (pair.first, pair.second))
        orders = Order(one, other, is_swapped=False), Order(other, one, is_swapped=True)
        label = Label("the order of two tasks", machine.rule.location)
        return Branch(label, orders[::-1] if is_swapped else orders, pair)
