"""Turn the rules of a model into a network of propagators."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from nondet.base.locations import caller
from nondet.domains.modelling import flat, rules
from nondet.domains.modelling.exact import Exact, common_denominator, exact
from nondet.domains.modelling.expressions import Expression
from nondet.domains.modelling.flattening import Flattener
from nondet.domains.propagation import functions, propagators, sums
from nondet.domains.propagation.layout import Layout
from nondet.domains.propagation.machines import Machine
from nondet.domains.propagation.matching import can_differ
from nondet.domains.propagation.network import Check, Network, Propagator
from nondet.domains.propagation.own_propagators import own_propagator
from nondet.domains.propagation.stores import Attribute, Interval, Ladder, Listed, Numeric, Watchable

_LONG_SUM = 40


class Built:
    """A model, ready to be searched. Every variable of it has a value to begin with."""

    def __init__(self, problem: rules.Problem, watched: Iterable[Expression] = ()) -> None:
        """Each watched expression gets a form: a sum of at most one atom."""
        self.problem, self.network = problem, Network()
        self.machines: list[Machine] = []
        flattener, direct = Flattener(), []
        for rule in problem.rules:
            if isinstance(rule, rules.ValueRule) and (
                problem.is_classic or not isinstance(rule, rules.Total)
            ):
                direct.append(rule)
            else:
                flattener.add(rule)
        self.forms = {each: flattener.single(each, rules.Holds(caller(), None, [each])) for each in watched}
        self.goal = None if problem.objective is None else flattener.goal(problem.objective)
        self.layout = Layout(problem, self.network, flattener.lookups.values())
        # The atoms that must differ get their bits before any sum asks for them.
        for primitive in sorted(flattener.primitives, key=lambda each: not isinstance(each, flat.Distinct)):
            self._post_primitive(primitive)
        for rule in direct:
            self._post_rule(rule)
        for atom in [atom for form in self.forms.values() for atom in form.linear.terms]:
            self.layout.numeric(atom)
        self.loss = None if self.goal is None else self.layout.numeric(self.goal.atom)

    def _post(self, propagator: Propagator, rule: rules.Rule, watched: Iterable[Watchable]) -> int:
        number = self.network.add_propagator(propagator, rule)
        for store in watched:
            store.watch(self.network, number)
        return number

    # Rules about values

    def _post_rule(self, rule: rules.ValueRule) -> None:
        stores = list(map(self.layout.store, rule.operands))
        listed = [store for store in stores if isinstance(store, Listed)]
        if isinstance(rule, rules.AllDifferent):
            self._post_all_different(rule, stores)
        elif isinstance(rule, rules.Total):
            self._post_total(rule, stores)
        elif isinstance(rule, rules.Table):
            self._post(propagators.table(listed, rule.rows), rule, stores)
        elif isinstance(rule, rules.Predicate):
            self._post(propagators.predicate(rule.function, stores), rule, stores)
        elif isinstance(rule, rules.Regular):
            self._post(
                propagators.regular(listed, rule.start, rule.transitions, rule.accepting), rule, stores
            )
        elif isinstance(rule, rules.Channel):
            self._post_channel(rule, self._spelled(listed, rule))
        elif isinstance(rule, rules.Circuit):
            self._post_differing_bits(rule, spelled := self._spelled(listed, rule))
            self._post(propagators.no_short_cycles(spelled), rule, spelled)
        else:
            assert isinstance(rule, rules.OwnPropagator)
            number = self._post(own_propagator(rule, self.layout), rule, stores)
            self.network.slow.add(number)
            self.network.of_users.add(number)

    def _spelled(self, stores: Sequence[Listed], rule: rules.Rule) -> list[Listed]:
        """Give each attribute a domain of its own, for rules that compare values by their bits."""
        spelled = list(stores)
        for position, store in enumerate(stores):
            if type(store) is Attribute:
                own = spelled[position] = self.layout.new_listed(self.problem.alphabet.bits_of(store.masks))
                self._post(propagators.equal_values(store, own), rule, [store, own])
        return spelled

    def _post_all_different(self, rule: rules.AllDifferent, stores: Sequence[Listed | Interval]) -> None:
        if len(listed := [store for store in stores if isinstance(store, Listed)]) < len(stores):
            self._post(propagators.distinct(stores), rule, stores)
        elif rule.interchangeable:
            spelled = self._spelled(listed, rule)
            self._post(propagators.ascending([store.slot for store in spelled]), rule, spelled)
        else:
            self._post_differing_bits(rule, self._spelled(listed, rule))

    def _post_differing_bits(self, rule: rules.Rule, stores: Sequence[Watchable]) -> None:
        initial, given, loose = self.network.initial, 0, []
        for store in stores:
            if (left := initial[store.slot]) & (left - 1) or left & given:
                loose.append(store)
            else:
                given |= left
        slots = [store.slot for store in loose]
        self._post(propagators.all_different(slots, given), rule, loose)
        if len(slots) > 3:
            self.network.checks.append(Check(partial(can_differ, slots), rule))

    def _post_channel(self, rule: rules.Channel, stores: Sequence[Listed]) -> None:
        network, slots = self.network, [store.slot for store in stores]
        memory = network.add_slot(0)
        network.add_slot(0)
        pieces, places = slots[: rule.pieces], slots[rule.pieces :]
        self._post(propagators.channel(pieces, places, network.initial, memory), rule, stores)

    def _post_total(self, rule: rules.Total, stores: Sequence[Listed | Interval]) -> None:
        """Terms of one variable are not merged here, since pruning more would change the released paths."""
        columns: list[dict[Any, int]] = list(map(_numbers_of, stores))
        scale = common_denominator(number for column in columns for number in column)
        if scale > 1:
            columns = [{int(number * scale): mask for number, mask in column.items()} for column in columns]
        terms = [
            sums.Term(factor * scale, store)
            if isinstance(store, Interval)
            else sums.Term(factor, Ladder(store.slot, column))
            for factor, store, column in zip(rule.factors, stores, columns, strict=True)
        ]
        initial = self.network.initial
        low = sum(t.reach(initial)[0] for t in terms) if rule.least is None else math.ceil(rule.least * scale)
        high = sum(t.reach(initial)[1] for t in terms) if rule.most is None else math.floor(rule.most * scale)
        self._post_sum(rule, terms, low, high)

    # Arithmetic

    def _post_primitive(self, primitive: flat.Primitive) -> None:
        rule, numeric = primitive.rule, self.layout.numeric
        if isinstance(primitive, flat.Within) and primitive.flag is None:
            self._post_sum(rule, self._terms(primitive.linear), primitive.low, primitive.high)
        elif isinstance(primitive, flat.Within):
            self._post_flagged(primitive)
        elif isinstance(primitive, flat.Unequal):
            terms = self._terms(primitive.linear)
            whole = sums.Terms(terms, self.network.initial)
            self._post(sums.unequal(whole, primitive.number), rule, [term.numeric for term in terms])
        elif isinstance(primitive, flat.Same):
            left, right = self.layout.listed(primitive.left), self.layout.listed(primitive.right)
            self._post(
                propagators.same(left, right, flag := numeric(primitive.flag)), rule, [left, right, flag]
            )
        elif isinstance(primitive, flat.Distinct):
            self._post_distinct(primitive)
        elif isinstance(primitive, flat.Disjoint):
            self._post_machine(primitive)
        else:
            self._post_function(primitive)

    def _terms(self, linear: flat.Linear) -> list[sums.Term]:
        return [sums.Term(factor, self.layout.numeric(atom)) for atom, factor in linear.terms.items()]

    def _post_sum(self, rule: rules.Rule, terms: list[sums.Term], low: int, high: int) -> None:
        whole = sums.Terms(terms, self.network.initial)
        propagator = (sums.by_shifting(terms, low) if low == high else None) or sums.within(whole, low, high)
        number = self._post(propagator, rule, [term.numeric for term in terms])
        self.network.gaps[number] = partial(whole.gaps, low=low, high=high)
        if len(terms) > _LONG_SUM:
            self.network.slow.add(number)

    def _post_flagged(self, within: flat.Within) -> None:
        assert within.flag is not None
        terms = self._terms(within.linear)
        flag = self.layout.numeric(within.flag)
        initial = self.network.initial
        flagged = sums.Flagged(sums.Terms(terms, initial), within.low, within.high, flag, initial)
        number = self._post(flagged.propagate, within.rule, [flag, *[term.numeric for term in terms]])
        self.network.gaps[number] = flagged.gaps

    def _post_distinct(self, distinct: flat.Distinct) -> None:
        share_bits = self.layout.align(distinct.items)
        items = list(map(self.layout.numeric, distinct.items))
        if share_bits:
            self._post_differing_bits(distinct.rule, items)
        else:
            intervals = [item for item in items if isinstance(item, Interval)]
            self._post(propagators.distinct(intervals), distinct.rule, items)

    def _post_machine(self, disjoint: flat.Disjoint) -> None:
        starts = list(map(self.layout.numeric, disjoint.starts))
        self.machines.append(machine := Machine(self.network, disjoint.rule, starts, disjoint.lengths))
        number = self._post(machine.propagate, disjoint.rule, starts)
        for pair in machine.pairs:
            self.network.on_change[pair.slot].add(number)
        self.network.gaps[number] = machine.gaps
        self.network.slow.add(number)

    def _post_function(self, primitive: flat.Primitive) -> None:
        assert isinstance(primitive, flat.Greatest | flat.Multiplied | flat.Selected)
        numeric: Callable[[flat.Atom], Numeric] = self.layout.numeric
        rule, result = primitive.rule, numeric(primitive.result)
        if isinstance(primitive, flat.Multiplied):
            left, right = numeric(primitive.left), numeric(primitive.right)
            product = (
                functions.squared(result, left)
                if left is right
                else functions.multiplied(result, left, right)
            )
            self._post(product, rule, [result, left, right])
            return
        items = list(map(numeric, primitive.items))
        if isinstance(primitive, flat.Selected):
            index = numeric(primitive.index)
            self._post(functions.selected(result, index, items), rule, [result, index, *items])
        else:
            number = self._post(functions.greatest(result, items), rule, [result, *items])
            self.network.gaps[number] = partial(functions.gaps_to_greatest, result, items)


def _numbers_of(store: Listed | Interval) -> dict[Exact, int]:
    """Return the mask of each exact number of a listed store. Two floats may be one number."""
    masks: dict[Exact, int] = {}
    if isinstance(store, Listed):
        for value, mask in store.masks.items():
            number = exact(value)
            masks[number] = masks.get(number, 0) | mask
    return masks
