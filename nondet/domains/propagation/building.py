"""Turn the rules of a model into a network of propagators."""

import math
from collections.abc import Iterable, Sequence
from functools import partial

from nondet.base.locations import caller
from nondet.domains.modelling import flat, rules
from nondet.domains.modelling.exact import common_denominator, exact
from nondet.domains.modelling.expressions import Expression
from nondet.domains.modelling.flattening import Flattener
from nondet.domains.propagation import different, equal, functions, resources, sums, tables
from nondet.domains.propagation.layout import Layout
from nondet.domains.propagation.machines import Machine
from nondet.domains.propagation.network import Check, Network, View
from nondet.domains.propagation.own_propagators import own_propagator
from nondet.domains.propagation.stores import Attribute, Interval, Ladder, Listed, Store, masks_by

_LONG_SUM = 40
_FUNCTIONS = {
    flat.Greatest: functions.greatest,
    flat.Multiplied: functions.multiplied,
    flat.Selected: functions.selected,
}


class Built:
    """A model, ready to be searched. Every variable of it has a value to begin with."""

    def __init__(self, problem: rules.Problem, watched: Iterable[Expression] = ()) -> None:
        """Each watched expression gets a form: a sum of at most one atom."""
        self.problem, self.network = problem, Network()
        self.machines: list[Machine] = []
        self._post = self.network.post
        flattener, direct = Flattener(), []
        for rule in problem.rules:
            if isinstance(rule, rules.ValueRule) and (problem.is_classic or type(rule) is not rules.Total):
                direct.append(rule)
            else:
                flattener.add(rule)
        self.forms = {each: flattener.single(each, caller()) for each in watched}
        self.goal = None if problem.objective is None else flattener.loss(problem.objective)
        """What a best solution has least of, as a sum. `loss` is the domain of that."""
        loss = None if self.goal is None else flattener.atom(self.goal.linear)
        self.layout = Layout(problem, self.network, flattener.lookups.values())
        # The atoms that must differ get their bits before any sum asks for them.
        for primitive in sorted(flattener.primitives, key=lambda each: not isinstance(each, flat.Distinct)):
            self._post_primitive(primitive)
        for rule in direct:
            self._post_rule(rule)
        for atom in [atom for form in self.forms.values() for atom in form.linear.terms]:
            self.layout.numeric(atom)
        self.loss = None if loss is None else self.layout.numeric(loss)

    # Rules about values

    def _post_rule(self, rule: rules.ValueRule) -> None:
        stores = list(map(self.layout.store, rule.operands))
        listed = [store for store in stores if isinstance(store, Listed)]
        if isinstance(rule, rules.AllDifferent):
            self._post_all_different(rule, stores)
        elif isinstance(rule, rules.Total):
            self._post_total(rule, stores)
        elif isinstance(rule, rules.Table):
            self._post(tables.table(listed, rule.rows), rule, stores)
        elif isinstance(rule, rules.Predicate):
            self._post(tables.predicate(rule.function, stores), rule, stores)
        elif isinstance(rule, rules.Regular):
            self._post(tables.regular(listed, rule), rule, stores)
        elif isinstance(rule, rules.Channel):
            spelled = self._spelled(listed, rule)
            self._post(equal.channel([it.slot for it in spelled], rule.pieces, self.network), rule, spelled)
        elif isinstance(rule, rules.Circuit):
            self._post_differing_bits(rule, spelled := self._spelled(listed, rule))
            self._post(different.no_short_cycles(spelled), rule, spelled)
        else:
            assert isinstance(rule, rules.OwnPropagator)
            number = self._post(own_propagator(rule, self.layout), rule, stores, is_slow=True)
            self.network.of_users.add(number)

    def _post_all_different(self, rule: rules.AllDifferent, stores: Sequence[Store]) -> None:
        if len(listed := [store for store in stores if isinstance(store, Listed)]) < len(stores):
            self._post(different.distinct(stores), rule, stores)
        elif rule.interchangeable:
            spelled = self._spelled(listed, rule)
            self._post(different.ascending([store.slot for store in spelled]), rule, spelled)
        else:
            self._post_differing_bits(rule, self._spelled(listed, rule))

    def _spelled(self, stores: Sequence[Listed], rule: rules.Rule) -> list[Listed]:
        """Give each attribute a domain of its own, for rules that compare values by their bits."""
        spelled = list(stores)
        for position, store in enumerate(stores):
            if type(store) is Attribute:
                own = spelled[position] = self.layout.new_listed(self.problem.alphabet.bits_of(store.masks))
                self._post(equal.equal_values(store, own), rule, [store, own])
        return spelled

    def _post_differing_bits(self, rule: rules.Rule, stores: Sequence[View]) -> None:
        initial, given, loose = self.network.initial, 0, []
        for store in stores:
            if (left := initial[store.slot]) & (left - 1) or left & given:
                loose.append(store)
            else:
                given |= left
        slots = [store.slot for store in loose]
        self._post(different.all_different(slots, given), rule, loose)
        if len(slots) > 3:
            self.network.checks.append(Check(partial(different.can_differ, slots), rule))

    def _post_total(self, rule: rules.Total, stores: Sequence[Store]) -> None:
        """Terms of one variable are not merged here, since pruning more would change stored paths."""
        columns = [list(map(exact, store.masks)) if isinstance(store, Listed) else [] for store in stores]
        scale, terms = common_denominator(number for column in columns for number in column), []
        for factor, store, column in zip(rule.factors, stores, columns, strict=True):
            if isinstance(store, Interval):
                terms.append(sums.Term(factor * scale, store))
            else:
                masks = masks_by([int(number * scale) for number in column], store.masks.values())
                terms.append(sums.Term(factor, Ladder(store.slot, masks)))
        whole = sums.Terms(terms, self.network.initial)
        least, most = whole.reach(self.network.initial)
        low = least if rule.least is None else math.ceil(rule.least * scale)
        self._post_sum(rule, whole, low, most if rule.most is None else math.floor(rule.most * scale))

    # Arithmetic

    def _post_primitive(self, primitive: flat.Primitive) -> None:
        rule, numeric = primitive.rule, self.layout.numeric
        match primitive:
            case flat.Within():
                self._post_within(primitive)
            case flat.Same():
                left, right = self.layout.listed(primitive.left), self.layout.listed(primitive.right)
                flag = numeric(primitive.flag)
                self._post(equal.same(left, right, flag), rule, [left, right, flag])
            case flat.Distinct() if self.layout.align(primitive.items):
                self._post_differing_bits(rule, list(map(numeric, primitive.items)))
            case flat.Distinct():
                intervals = [item for item in map(numeric, primitive.items) if isinstance(item, Interval)]
                self._post(different.distinct(intervals), rule, intervals)
            case flat.Disjoint():
                starts = list(map(numeric, primitive.starts))
                self.machines.append(Machine(self.network, rule, starts, primitive.lengths))
            case flat.Exclusive() | flat.Cumulative():
                self._post_resource(primitive)
            case _:
                assert isinstance(primitive, flat.Function)
                result, operands = numeric(primitive.result), list(map(numeric, primitive.operands))
                self._post(_FUNCTIONS[type(primitive)](result, operands), rule, [result, *operands])
                if isinstance(primitive, flat.Greatest):
                    self.network.gaps.append((partial(functions.gaps_to_greatest, result, operands), rule))

    def _post_resource(self, primitive: flat.Exclusive | flat.Cumulative) -> None:
        numeric = self.layout.numeric
        tasks = [resources.Task(*map(numeric, task)) for task in primitive.tasks]
        views = [view for task in tasks for view in task]
        if isinstance(primitive, flat.Exclusive):
            self._post(resources.exclusive(tasks), primitive.rule, views, is_slow=True)
        else:
            demands, capacity = list(map(numeric, primitive.demands)), numeric(primitive.capacity)
            timetable = resources.timetable(tasks, demands, capacity)
            self._post(timetable, primitive.rule, [*views, *demands, capacity], is_slow=True)

    def _post_within(self, within: flat.Within) -> None:
        rule, initial = within.rule, self.network.initial
        views = list(map(self.layout.numeric, within.linear.terms))
        whole = sums.Terms(list(map(sums.Term, within.linear.terms.values(), views)), initial)
        if isinstance(within, flat.Unequal):
            self._post(partial(whole.avoid, within.low), rule, views)
        elif within.flag is None:
            self._post_sum(rule, whole, within.low, within.high)
        else:
            flag = self.layout.numeric(within.flag)
            flagged = sums.Flagged(whole, within.low, within.high, flag, initial)
            self._post(flagged.propagate, rule, [flag, *views])
            self.network.gaps.append((flagged.gaps, rule))

    def _post_sum(self, rule: rules.Rule, whole: sums.Terms, low: int, high: int) -> None:
        shifting = sums.by_shifting(whole.all, low) if low == high else None
        views = [term.numeric for term in whole.all]
        self._post(shifting or partial(whole.confine, low, high), rule, views, len(views) > _LONG_SUM)
        self.network.gaps.append((partial(whole.gaps, low=low, high=high), rule))
