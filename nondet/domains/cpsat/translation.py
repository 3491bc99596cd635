"""State a model's rules to OR-Tools CP-SAT."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from itertools import pairwise, product
from math import gcd, prod
from typing import Any

from ortools.sat.python import cp_model

from nondet.base.errors import UsageError, locate
from nondet.base.locations import Location
from nondet.domains.cpsat.variables import Encoding, Literal, checked
from nondet.domains.modelling import flat, rules
from nondet.domains.modelling.expressions import Variable
from nondet.domains.modelling.flattening import Flattener
from nondet.domains.modelling.values import MAX_LISTED, is_true, typed


class Translation:
    """Some rules, and perhaps an objective, as a model of CP-SAT."""

    def __init__(self, stated: Iterable[rules.Rule], objective: rules.Objective | None = None) -> None:
        self.model = cp_model.CpModel()
        self.encoding = Encoding(self.model)
        self.objective = objective
        self._unit = self._offset = Fraction()
        """The loss is CP-SAT's objective times the unit, plus the offset."""
        flattener = Flattener()
        for rule in stated:
            if isinstance(rule, rules.ValueRule) and not isinstance(rule, rules.Total):
                with _blaming(rule.location):
                    self._post_rule(rule)
            else:
                flattener.add(rule)
        if objective is not None:
            loss, scale = flattener.loss(objective)
            unit = gcd(*loss.terms.values()) or 1
            with _blaming(objective.location):
                weighted = self.encoding.weighted(loss.divided(unit))
            self.model.minimize(weighted.without_constant())
            self._unit = Fraction(unit, scale)
            self._offset = self._unit * weighted.constant + Fraction(loss.constant, scale)
        for primitive in flattener.primitives:
            with _blaming(primitive.rule.location):
                self._post_primitive(primitive)

    def unscaled(self, inner: int) -> Fraction:
        """Return a value of CP-SAT's objective as one of the user's."""
        assert self.objective is not None
        loss = inner * self._unit + self._offset
        return -loss if self.objective.is_maximum else loss

    def _forbid(self, literals: Iterable[Literal]) -> None:
        self.model.add_bool_and([~literal for literal in literals])

    def _require(self, holds: bool) -> None:
        if not holds:
            self.model.add_bool_or([])

    # Rules about values

    def _post_rule(self, rule: rules.ValueRule) -> None:
        if isinstance(rule, rules.OwnPropagator):
            raise UsageError("optimize cannot run a propagator of your own. State it as rules, or use solve")
        if not rule.operands:
            self._require(rule.holds([]))
        elif isinstance(rule, rules.AllDifferent):
            self._all_different(rule)
        elif isinstance(rule, rules.Table):
            self._table(list(map(self.encoding.by_value, rule.operands)), rule.rows, allows=True)
        elif isinstance(rule, rules.Predicate):
            self._predicate(rule)
        elif isinstance(rule, rules.Channel):
            self._channel(rule)
        elif isinstance(rule, rules.Circuit):
            self._circuit(rule.operands)
        else:
            assert isinstance(rule, rules.Regular)
            self._regular(rule)

    def _all_different(self, rule: rules.AllDifferent) -> None:
        encoding = self.encoding
        ranges = [variable for variable in rule.operands if isinstance(variable.given_values, range)]
        if len(ranges) == len(rule.operands) and not rule.interchangeable:
            self.model.add_all_different(list(map(encoding.of_range, ranges)))
            return
        columns = list(map(encoding.by_value, rule.operands))
        for literals in _literals_by_value(columns).values():
            self.model.add_at_most_one(literals)
        if rule.interchangeable:
            codes = _codes(columns[0])
            for lower, higher in pairwise(encoding.coded(column, codes) for column in columns):
                self.model.add(lower < higher)

    def _table(self, columns: list[dict[Any, Literal]], rows: Iterable[Sequence[Any]], allows: bool) -> None:
        codes = list(map(_codes, columns))
        coded = ([known.get(value, -1) for known, value in zip(codes, row, strict=True)] for row in rows)
        possible = [row for row in coded if -1 not in row]
        if not possible:
            self._require(not allows)
        elif len(columns) == 1:
            listed = {code for (code,) in possible}
            self._forbid(it for code, it in enumerate(columns[0].values()) if (code in listed) != allows)
        else:
            post = self.model.add_allowed_assignments if allows else self.model.add_forbidden_assignments
            post(list(map(self.encoding.coded, columns, codes)), possible)

    def _predicate(self, rule: rules.Predicate) -> None:
        if (size := prod(map(_distinct_count, rule.operands))) > MAX_LISTED:
            raise UsageError(
                f"optimize has to try a predicate on all combinations of values, and here are {size:,}. "
                "State the rule with model.add and expressions"
            )
        columns = [self.encoding.by_value(variable, is_typed=True) for variable in rule.operands]
        rows: dict[bool, list[Sequence[Any]]] = {True: [], False: []}
        for row in product(*columns):
            rows[is_true(rule.function(*[value for value, _ in row]))].append(row)
        allows = len(rows[True]) <= len(rows[False])
        self._table(columns, rows[allows], allows)

    def _channel(self, rule: rules.Channel) -> None:
        columns = list(map(self.encoding.by_value, rule.operands))
        places = _literals_by_value(columns[rule.pieces :])
        for value, takers in _literals_by_value(columns[: rule.pieces]).items():
            for held in places.get(value, []):
                self.model.add_bool_or([~held, *takers])
                for taker in takers:
                    self.model.add_implication(taker, held)

    def _circuit(self, successors: Sequence[Variable[Any]]) -> None:
        arcs, size = [], len(successors)
        for place, successor in enumerate(successors):
            literals = self.encoding.by_value(successor)
            others = [index for index in range(size) if index in literals and (index != place or size == 1)]
            arcs += [(place, index, literals.pop(index)) for index in others]
            self._forbid(literals.values())
        if arcs and size > 1:
            self.model.add_circuit(arcs)

    def _regular(self, rule: rules.Regular) -> None:
        columns = list(map(self.encoding.by_value, rule.operands))
        letters = _codes(_literals_by_value(columns))
        states = _codes(dict.fromkeys([rule.start, *rule.transitions.values()]))
        moves = [
            (states[state], letters[value], states[target])
            for (state, value), target in rule.transitions.items()
            if state in states and value in letters
        ]
        goals = [code for state, code in states.items() if state in rule.accepting]
        self._require(bool(moves and goals))
        if moves and goals:
            word = [self.encoding.coded(column, letters) for column in columns]
            self.model.add_automaton(word, states[rule.start], goals, moves)

    # Arithmetic

    def _post_primitive(self, primitive: flat.Primitive) -> None:
        model, integer = self.model, self.encoding.integer
        if isinstance(primitive, flat.Within):
            self._within(primitive)
        elif isinstance(primitive, flat.Same):
            self._same(primitive)
        elif isinstance(primitive, flat.Function):
            result, operands = integer(primitive.result), list(map(integer, primitive.operands))
            if isinstance(primitive, flat.Greatest):
                model.add_max_equality(result, operands)
            elif isinstance(primitive, flat.Multiplied):
                model.add_multiplication_equality(result, operands)
            else:
                model.add_element(operands[0], operands[1:], result)
        elif isinstance(primitive, flat.Distinct):
            model.add_all_different(list(map(integer, primitive.items)))
        elif isinstance(primitive, flat.Exclusive):
            model.add_no_overlap(list(map(self._interval, primitive.tasks)))
        elif isinstance(primitive, flat.Cumulative):
            demands, capacity = list(map(self._amount, primitive.demands)), self._amount(primitive.capacity)
            model.add_cumulative(list(map(self._interval, primitive.tasks)), demands, capacity)
        else:
            assert isinstance(primitive, flat.Disjoint)
            checked(max((start.high for start in primitive.starts), default=0) + sum(primitive.lengths))
            tasks = zip(map(integer, primitive.starts), map(checked, primitive.lengths), strict=True)
            model.add_no_overlap([model.new_fixed_size_interval_var(*task, "") for task in tasks])

    def _amount(self, atom: flat.Atom) -> cp_model.IntVar | int:
        if atom.low == atom.high:
            return checked(atom.low)
        # An atom's own bounds may be looser than its expression's, which is never negative.
        if atom.low < 0:
            self.model.add(
                (amount := self.model.new_int_var(0, checked(atom.high), "")) == self.encoding.integer(atom)
            )
            return amount
        return self.encoding.integer(atom)

    def _interval(self, task: flat.Task) -> cp_model.IntervalVar:
        start, length, present = (
            self.encoding.integer(task.start),
            self._amount(task.length),
            self._amount(task.present),
        )
        latest_end = checked(task.start.high + task.length.high)
        if isinstance(length, int):
            return self.model.new_optional_fixed_size_interval_var(start, length, present, "")
        end = self.model.new_int_var(task.start.low, latest_end, "")
        self.model.add(start + length == end)
        return self.model.new_optional_interval_var(start, length, end, present, "")

    def _within(self, within: flat.Within) -> None:
        linear, low, high = within.linear, within.low, within.high
        is_inside = not isinstance(within, flat.Unequal)
        if low > high or not linear.terms:
            assert within.flag is None
            self._require((low <= 0 <= high) == is_inside)
            return
        weighted = self.encoding.weighted(linear)
        confine = partial(self.model.add_linear_expression_in_domain, weighted.without_constant())
        inside = cp_model.Domain(checked(low - weighted.constant), checked(high - weighted.constant))
        constraint = confine(inside if is_inside else inside.complement())
        if within.flag is not None:
            constraint.only_enforce_if(holds := self.encoding.integer(within.flag))
            confine(inside.complement()).only_enforce_if(~holds)

    def _same(self, same: flat.Same) -> None:
        flag, others = self.encoding.integer(same.flag), self.encoding.by_value(same.right)
        for value, literal in self.encoding.by_value(same.left).items():
            if value in others:
                self.model.add_bool_or([~literal, ~flag, others[value]])
                self.model.add_bool_or([~literal, ~others[value], flag])
            else:
                self.model.add_implication(literal, ~flag)


@contextmanager
def _blaming(location: Location) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        locate(error, location)
        raise


def _distinct_count(variable: Variable[Any]) -> int:
    values = variable.given_values
    return variable.value_count if isinstance(values, range) else len(set(map(typed, values)))


def _codes(values: Iterable[Hashable]) -> dict[Hashable, int]:
    return {value: code for code, value in enumerate(values)}


def _literals_by_value(columns: Iterable[dict[Any, Literal]]) -> dict[Hashable, list[Literal]]:
    found: dict[Hashable, list[Literal]] = {}
    for column in columns:
        for value, literal in column.items():
            found.setdefault(value, []).append(literal)
    return found
