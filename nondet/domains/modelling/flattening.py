"""Turn rules that hold expressions into the primitives of `flat`.

Users nest expressions freely, over fractions and over any objects, while a solver has a few constraints over whole
numbers. So every expression gets a *form*: a sum of atoms with whole factors, divided by a scale. Adding and scaling
only combine forms. An expression of one variable is computed for each of its values and becomes a `Lookup`, which
propagates perfectly and needs no constraint. Anything else gets a new atom, and a primitive that ties the atom to the
forms of its operands. A condition at the top of a rule is required directly, so only one further down needs a flag.

The invariant is that the variables determine every atom. So an atom is never branched on, and flattening neither adds
a solution nor counts one twice. Which primitives come out decides how much is pruned, and stored paths rest on that.
"""

import math
from collections.abc import Hashable, Sequence
from typing import Any

from nondet.base.locations import Location
from nondet.domains.modelling import expressions, flat, rules, tasks
from nondet.domains.modelling.evaluation import bottom_up
from nondet.domains.modelling.exact import Exact, common_denominator
from nondet.domains.modelling.expressions import Comparison, Expression, Junction, Number, Variable
from nondet.domains.modelling.flat import Atom, Linear, Scaled, combined
from nondet.domains.modelling.functions import Element, Extreme

MAX_TABULATED = 64
"""The widest range for which an expression of that variable alone is computed for each value."""

_OPPOSITE = {"==": "!=", "!=": "==", "<=": ">", ">": "<=", ">=": "<", "<": ">="}


class Flattener:
    """Collects the primitives of the rules that it is given. A part that rules share is translated once."""

    def __init__(self) -> None:
        self.primitives: list[flat.Primitive] = []
        self._rule: rules.Rule
        self._forms: dict[int, Scaled] = {}
        self._columns: dict[int, Sequence[Any]] = {}
        self._tightest: dict[frozenset[tuple[Atom, int]], tuple[int, int]] = {}
        self._divisions: dict[Hashable, tuple[Atom, Atom]] = {}
        self.lookups: dict[tuple[Variable[Any], tuple[int, ...]], flat.Lookup] = {}

    def add(self, rule: rules.Rule) -> None:
        self._rule = rule
        if isinstance(rule, rules.Holds):
            self._enforce(rule.operands[0])
        elif isinstance(rule, rules.Total):
            self._total(rule)
        elif isinstance(rule, rules.Apart):
            items, _ = _on_one_scale(list(map(self._form, rule.operands)))
            self.primitives.append(flat.Distinct(rule, list(map(self._new_atom, items))))
        elif isinstance(rule, tasks.TaskRule):
            self._resource(rule)
        else:
            assert isinstance(rule, rules.NoOverlap)
            starts, scale = _on_one_scale(list(map(self._form, rule.operands)), rule.lengths)
            lengths = [int(length * scale) for length in rule.lengths]
            self.primitives.append(flat.Disjoint(rule, list(map(self.atom, starts)), lengths))

    def single(self, expression: Expression, location: Location) -> Scaled:
        """Return the form of an expression that is no rule, with at most one atom."""
        self._rule = rules.Holds(location, None, [expression])
        linear, scale = self._form(expression.settled())
        return Scaled(Linear({self.atom(linear): 1}) if len(linear.terms) > 1 else linear, scale)

    def loss(self, objective: rules.Objective) -> Scaled:
        """Return what a best solution has least of: the objective, or its negative."""
        self._rule = rules.Holds(objective.location, "the objective", [objective.expression])
        linear, scale = self._form(objective.expression)
        return Scaled(linear.times(-1 if objective.is_maximum else 1), scale)

    def atom(self, linear: Linear) -> Atom:
        """Return an atom that equals a sum."""
        if list(linear.terms.values()) == [1] and not linear.constant:
            return next(iter(linear.terms))
        return self._new_atom(linear)

    def _new_atom(self, linear: Linear) -> Atom:
        result = Atom(linear.low, linear.high)
        if linear.terms:
            difference = Linear({**linear.terms, result: -1})
            self.primitives.append(flat.Within(self._rule, difference, -linear.constant, -linear.constant))
        return result

    # Rules

    def _total(self, rule: rules.Total) -> None:
        total, scale = _weighted(rule.factors, [self._form(each.as_number) for each in rule.operands], 0)
        low = total.low if rule.least is None else math.ceil(rule.least * scale)
        high = total.high if rule.most is None else math.floor(rule.most * scale)
        self._require_within(total, low, high)

    def _resource(self, rule: tasks.TaskRule) -> None:
        forms, count = list(map(self._form, rule.operands)), rule.task_count
        times = list(map(self.atom, _on_one_scale(forms[: 2 * count])[0]))
        flags = [
            self.atom(
                linear if scale == 1 and linear.low >= 0 and linear.high <= 1 else self._flag(linear, ">")
            )
            for linear, scale in forms[2 * count : 3 * count]
        ]
        listed = list(map(flat.Task, times[:count], times[count:], flags))
        if isinstance(rule, tasks.Exclusive):
            self.primitives.append(flat.Exclusive(rule, listed))
        else:
            *demands, capacity = map(self.atom, _on_one_scale(forms[3 * count :])[0])
            self.primitives.append(flat.Cumulative(rule, listed, demands, capacity))

    def _enforce(self, whole: Expression) -> None:
        pending = [(whole, True)]
        while pending:
            part, truth = pending.pop()
            if isinstance(part, Junction) and truth == (part.sign == "&"):
                pending += [(operand, truth) for operand in reversed(part.operands)]
            elif isinstance(part, expressions.Negation):
                pending.append((part.operands[0], not truth))
            elif not _is_tabulated(part) and type(part) is Comparison:
                self._require(self._difference(part), part.sign if truth else _OPPOSITE[part.sign])
            elif not _is_tabulated(part) and isinstance(part, Junction | expressions.Implication):
                self._require(self._surplus(part), ">=" if truth else "<")
            else:
                form = self._form(part)
                self._require(form.linear.times(1, -form.scale * truth), "==")

    def _require(self, linear: Linear, sign: str) -> None:
        """A sum compares so with 0."""
        if sign != "!=":
            self._require_within(linear, *_ends(linear, sign))
        elif linear.low <= 0 <= linear.high:
            number = -linear.constant
            self.primitives.append(flat.Unequal(self._rule, Linear(linear.terms), number, number))

    def _require_within(self, linear: Linear, low: int, high: int) -> None:
        if low <= linear.low and high >= linear.high:
            return
        within = self._within(linear, low, high)
        # Two rules on one sum may leave it no room, which neither would notice before the last choice.
        terms = frozenset(within.linear.terms.items())
        least, most = self._tightest.get(terms, (within.low, within.high))
        least, most = self._tightest[terms] = max(least, within.low), min(most, within.high)
        if least > most:
            within.low, within.high = least, most
        self.primitives.append(within)

    def _within(self, linear: Linear, low: int, high: int) -> flat.Within:
        """Dividing by the common factor shows at once that 2x - 2y is not 1."""
        divisor = math.gcd(*linear.terms.values()) or 1
        low, high = max(low, linear.low) - linear.constant, min(high, linear.high) - linear.constant
        return flat.Within(self._rule, linear.divided(divisor), -(-low // divisor), high // divisor)

    # Expressions

    def _form(self, whole: Expression) -> Scaled:
        for part in bottom_up(whole, self._forms, _is_whole):
            self._forms[id(part)] = self._tabulate(part) if _is_tabulated(part) else self._translate(part)
        return self._forms[id(whole)]

    def _tabulate(self, whole: Expression) -> Scaled:
        """Compute an expression of one variable for each of that variable's values."""
        columns = self._columns
        for part in bottom_up(whole, columns, lambda part: isinstance(part, Number)):
            if isinstance(part, Variable):
                columns[id(part)] = part.given_values
            elif isinstance(part, Number):
                columns[id(part)] = part.variable.exact_values
            else:
                size = part.root_variables[0].value_count if part.root_variables else 1
                operands = [
                    columns[id(it)] if it.root_variables else [*columns[id(it)]] * size
                    for it in part.operands
                ]
                columns[id(part)] = list(map(part.compute, zip(*operands, strict=True) if operands else [()]))
        scale = common_denominator(column := columns[id(whole)])
        numbers = [int(number * scale) for number in column]
        if len(distinct := set(numbers)) < 2:
            return Scaled(Linear({}, numbers[0]), scale)
        return Scaled(self._lookup(whole.root_variables[0], numbers, distinct), scale)

    def _lookup(self, root: Variable[Any], numbers: list[int], distinct: set[int]) -> Linear:
        """Two numbers become a flag, so that `x == a`, `x != a` and their multiples share one atom."""
        factor, constant = 1, 0
        if len(distinct) == 2:
            constant = numbers[0]
            factor = sum(distinct) - 2 * constant
            numbers = [int(number != constant) for number in numbers]
        if (key := (root, tuple(numbers))) not in self.lookups:
            self.lookups[key] = flat.Lookup(min(numbers), max(numbers), *key)
        return Linear({self.lookups[key]: factor}, constant)

    def _translate(self, part: Expression) -> Scaled:
        if isinstance(part, Number):
            low, high = map(int, part.value_span)
            return Scaled(Linear({flat.Plain(low, high, part.variable): 1}))
        if isinstance(part, expressions.Equality):
            return Scaled(self._same(part))
        if isinstance(part, Comparison):
            return Scaled(self._flag(self._difference(part), part.sign))
        if isinstance(part, Junction | expressions.Implication):
            return Scaled(self._flag(self._surplus(part), ">="))
        operands = [self._forms[id(operand)] for operand in part.operands]
        if isinstance(part, expressions.Negation):
            return Scaled(operands[0].linear.times(-1, operands[0].scale), operands[0].scale)
        if isinstance(part, expressions.Sum):
            return _weighted(part.factors, operands, part.constant)
        if isinstance(part, expressions.Product):
            return self._product(*operands)
        if isinstance(part, expressions.Division):
            return self._division(part, *operands)
        if isinstance(part, Element):
            return self._element(operands[0], operands[1:])
        return self._extreme(part, operands)

    def _difference(self, comparison: Comparison) -> Linear:
        return _weighted([1, -1], list(map(self._form, comparison.operands)), 0).linear

    def _surplus(self, part: Junction | expressions.Implication) -> Linear:
        """Return a sum that is 0 or more exactly when the condition holds."""
        operands = list(map(self._form, part.operands))
        if isinstance(part, expressions.Implication):
            return _weighted([-1, 1], operands, 0).linear
        return _weighted([1] * len(operands), operands, -len(operands) if part.sign == "&" else -1).linear

    def _flag(self, linear: Linear, sign: str) -> Linear:
        """Return a sum that is 1 if another compares so with 0, and else 0."""
        if sign == "!=":
            return self._flag(linear, "==").times(-1, 1)
        low, high = _ends(linear, sign)
        if low <= linear.low and linear.high <= high:
            return Linear({}, 1)
        within = self._within(linear, low, high)
        if within.low > within.high:
            return Linear()
        within.flag = Atom(0, 1)
        self.primitives.append(within)
        return Linear({within.flag: 1})

    def _same(self, equality: expressions.Equality) -> Linear:
        left, right = equality.operands
        if isinstance(left, Variable) and isinstance(right, Variable):
            self.primitives.append(flat.Same(self._rule, left, right, flag := Atom(0, 1)))
            same = Linear({flag: 1})
        else:
            same = Linear()  # A number never equals what is no number.
        return same if equality.sign == "==" else same.times(-1, 1)

    def _product(self, left: Scaled, right: Scaled) -> Scaled:
        scale = left.scale * right.scale
        for one, other in ((left.linear, right.linear), (right.linear, left.linear)):
            if not one.terms:
                return Scaled(other.times(one.constant), scale)
        first = self.atom(left.linear)
        second = first if right is left else self.atom(right.linear)
        corners = [a * b for a in (first.low, first.high) for b in (second.low, second.high)]
        result = Atom(max(min(corners), 0) if first is second else min(corners), max(corners))
        self.primitives.append(flat.Multiplied(self._rule, result, [first, second]))
        return Scaled(Linear({result: 1}), scale)

    def _division(self, part: expressions.Division, dividend: Scaled) -> Scaled:
        """The quotient and the remainder are made together, and only once, so that each narrows the other."""
        linear, divisor = dividend.linear, part.divisor * dividend.scale
        key = frozenset(linear.terms.items()), linear.constant, divisor
        if key not in self._divisions:
            quotient, remainder = Atom(linear.low // divisor, linear.high // divisor), Atom(0, divisor - 1)
            self._divisions[key] = quotient, remainder
            self._require(Linear({**linear.terms, quotient: -divisor, remainder: -1}, linear.constant), "==")
        quotient, remainder = self._divisions[key]
        if isinstance(part, expressions.Quotient):
            return Scaled(Linear({quotient: 1}))
        return Scaled(Linear({remainder: 1}), dividend.scale)

    def _element(self, index: Scaled, operands: list[Scaled]) -> Scaled:
        items, scale = _on_one_scale(operands)
        result = Atom(min(item.low for item in items), max(item.high for item in items))
        return Scaled(self._defined(flat.Selected, result, [index.linear, *items]), scale)

    def _extreme(self, part: Expression, operands: list[Scaled]) -> Scaled:
        items, scale = _on_one_scale(operands)
        sign = -1 if isinstance(part, Extreme) and not part.is_maximum else 1
        items = [item.times(sign) for item in items]
        floors = [item.low for item in items]
        if isinstance(part, expressions.Absolute):
            items, floors = [items[0], items[0].times(-1)], [0]
        result = Atom(max(floors), max(item.high for item in items))
        return Scaled(self._defined(flat.Greatest, result, items).times(sign), scale)

    def _defined(self, kind: type[flat.Function], result: Atom, operands: list[Linear]) -> Linear:
        self.primitives.append(kind(self._rule, result, list(map(self.atom, operands))))
        return Linear({result: 1})


def _is_tabulated(part: Expression) -> bool:
    """A range that is only added and scaled is not, so that it stays a number."""
    if len(part.root_variables) != 1:
        return not part.root_variables
    root = part.root_variables[0]
    if not isinstance(root.given_values, range):
        return True
    if isinstance(part, expressions.Sum) or (isinstance(part, Number) and part.variable is root):
        return False
    if type(part) is Comparison and part.sign not in ("==", "!=") and all(map(_is_range, part.operands)):
        return False
    is_lookup = isinstance(part, Element) and all(type(item) is expressions.Constant for item in part.items)
    limit = max(MAX_TABULATED, len(part.operands)) if is_lookup else MAX_TABULATED
    return root.has_attributes or root.value_count <= limit


def _is_range(part: Expression) -> bool:
    if isinstance(part, Number):
        return part.variable.root_variable is part.variable
    return isinstance(part, expressions.Constant)


def _is_whole(part: Expression) -> bool:
    return isinstance(part, Number | expressions.Equality) or _is_tabulated(part)


def _ends(linear: Linear, sign: str) -> tuple[int, int]:
    """Return the values of a sum that compare so with 0, as far as it can reach."""
    low = {"==": 0, ">=": 0, ">": 1}.get(sign, linear.low)
    return low, {"==": 0, "<=": 0, "<": -1}.get(sign, linear.high)


def _on_one_scale(forms: list[Scaled], numbers: Sequence[Exact] = ()) -> tuple[list[Linear], int]:
    scale = math.lcm(common_denominator(numbers), *[form.scale for form in forms])
    return [form.linear.times(scale // form.scale) for form in forms], scale


def _weighted(factors: Sequence[Exact], forms: list[Scaled], constant: Exact) -> Scaled:
    pairs = list(zip(factors, forms, strict=True))
    scale = math.lcm(constant.denominator, *[factor.denominator * form.scale for factor, form in pairs])
    parts = [(int(factor * (scale // form.scale)), form.linear) for factor, form in pairs]
    return Scaled(combined(parts, int(constant * scale)), scale)
