"""Generated models with every rule and operator, and their solutions by brute force.

A rule is written once, as a function of its operands. Plain numbers give the truth, and variables the model.
`python -m tests.domains.oracle FIRST LAST [cpsat]` compares more of them than the tests do.
"""

import operator
import random
import sys
from fractions import Fraction
from itertools import combinations, product
from typing import NamedTuple

from nondet import NoSolution, UsageError, require
from nondet.domains import Expression, deduce, element, maximum, minimum, optimize, solve

SIGNS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
WORDS = ["a", "b", "cc", 1]
NUMBERS = 4


def is_symbolic(*values):
    return any(isinstance(value, Expression) for value in values)


def either(symbolic, plain, *parts):
    """Return a function of the operands that applies one of two operations to what the parts give."""

    def apply(operands):
        values = [part(operands) for part in parts]
        return (symbolic if is_symbolic(*values) else plain)(*values)

    return apply


def both(operation, *parts):
    return either(operation, operation, *parts)


def constant(value):
    return lambda operands: value


def leaf(rng):
    i = rng.randrange(NUMBERS)
    return rng.choice(
        [
            *[lambda v: v[i]] * 6,
            constant(rng.randint(-3, 4)),
            either(lambda x: x.attribute(lambda n: n % 3), lambda n: n % 3, lambda v: v[i]),
            either(lambda x: x.attribute(str).attribute(len), lambda w: len(str(w)), lambda v: v[NUMBERS]),
        ]
    )


def number(rng, depth):
    if not depth or rng.random() < 0.2:
        return leaf(rng)
    a, b, c = (number(rng, depth - 1) for _ in range(3))
    index = rng.choice([condition(rng, depth - 1), both(operator.add, condition(rng, 0), condition(rng, 0))])
    return rng.choice(
        [
            both(operator.add, a, b),
            both(operator.sub, a, b),
            both(operator.mul, a, b),
            both(lambda x: x * x, a),
            both(operator.mul, constant(rng.choice([-2, 0, 3, 400, Fraction(1, 2), Fraction(-2, 3)])), a),
            both(operator.neg, a),
            both(abs, a),
            both(rng.choice([operator.floordiv, operator.mod]), a, constant(rng.choice([1, 2, 3, 7]))),
            both(lambda *v: sum(v), a, b, c),
            either(lambda *v: maximum(v), max, a, b, c),
            either(lambda *v: minimum(v), min, a, b),
            either(lambda i, *v: element(v, i), lambda i, *v: v[i], index, a, b, c),
            condition(rng, depth - 1),
        ]
    )


def condition(rng, depth):
    if not depth or rng.random() < 0.5:
        if rng.random() < 0.2:
            other = rng.choice([constant(rng.choice(WORDS)), lambda v: v[NUMBERS + 1], lambda v: v[0]])
            return both(rng.choice(SIGNS[:2]), lambda v: v[NUMBERS], other)
        return both(rng.choice(SIGNS), number(rng, depth), number(rng, max(depth - 1, 0)))
    a, b = condition(rng, depth - 1), condition(rng, depth - 1)
    return rng.choice(
        [
            both(operator.and_, a, b),
            both(operator.or_, a, b),
            either(operator.invert, operator.not_, a),
            either(
                lambda p, q: p.implies(q) if is_symbolic(p) else q | (not p), lambda p, q: q or not p, a, b
            ),
            both(rng.choice(SIGNS[:2]), a, b),
        ]
    )


class Rule(NamedTuple):
    """How to state a rule on a model, and the same rule as a test of values."""

    state: object
    holds: object


def added(rng):
    holds = condition(rng, rng.randint(0, 2))
    return Rule(lambda model, v: model.add(holds(v)), holds)


def apart(rng):
    items = [both(operator.add, lambda v, i=i: v[i], number(rng, 1)) for i in rng.sample(range(NUMBERS), 3)]
    return Rule(lambda m, v: m.all_different(f(v) for f in items), lambda v: len({f(v) for f in items}) == 3)


def different(rng):
    scope = rng.sample(range(NUMBERS + 2), rng.randint(2, 4))
    return Rule(
        lambda m, v: m.all_different(v[i] for i in scope), lambda v: len({v[i] for i in scope}) == len(scope)
    )


def total(rng):
    scope, low = rng.choices(range(NUMBERS), k=3), rng.randint(-1, 5)
    return Rule(
        lambda m, v: m.sum([v[i] for i in scope], at_least=low, at_most=low + 2.5),
        lambda v: low <= sum(v[i] for i in scope) <= low + 2.5,
    )


def no_overlap(rng):
    tasks = [
        (rng.choice([leaf(rng), number(rng, 1)]), rng.choice([0, 1, 1, 2, Fraction(1, 2)])) for _ in range(3)
    ]

    def holds(v):
        spans = [(start(v), start(v) + length) for start, length in tasks]
        return all(a[1] <= b[0] or b[1] <= a[0] for a, b in combinations(spans, 2))

    return Rule(lambda m, v: m.no_overlap((start(v), length) for start, length in tasks), holds)


def resource(rng):
    """Tasks that may be absent, and whose lengths and demands may vary or be 0."""

    def size():
        fixed = constant(rng.choice([0, 1, 1, 2, 2, 3, Fraction(3, 2)]))
        return rng.choice([fixed, fixed, both(abs, leaf(rng)), both(operator.mod, leaf(rng), constant(3))])

    tasks = [
        (
            rng.choice([leaf(rng), leaf(rng), number(rng, 1)]),
            size(),
            rng.choice([constant(True), condition(rng, 0)]),
        )
        for _ in range(rng.randint(0, 4))
    ]
    demands, capacity, is_machine = [size() for _ in tasks], size(), rng.random() < 0.35

    def state(model, v):
        made = [model.task(*(part(v) for part in task)) for task in tasks]
        if is_machine:
            model.no_overlap(made)
        else:
            model.cumulative(made, [demand(v) for demand in demands], capacity(v))

    def holds(v):
        spans = [
            (start(v), start(v) + length(v), demand(v))
            for (start, length, present), demand in zip(tasks, demands, strict=True)
            if present(v)
        ]
        if is_machine:
            return all(a[1] <= b[0] or b[1] <= a[0] for a, b in combinations(spans, 2))
        moments = [(a + b) / Fraction(2) for a, b in combinations({t for span in spans for t in span[:2]}, 2)]
        return all(
            sum(need for start, end, need in spans if start <= t < end) <= capacity(v) for t in moments
        )

    return Rule(state, holds)


def circuit(rng):
    scope = rng.sample(range(NUMBERS), rng.randint(1, NUMBERS))

    def holds(v):
        tour = [0]
        while len(tour) <= len(scope) and tour[-1] in range(len(scope)):
            tour.append(v[scope[int(tour[-1])]])
        return tour[-1] == 0 and sorted(tour[1:]) == list(range(len(scope)))

    return Rule(lambda m, v: m.circuit(v[i] for i in scope), holds)


def regular(rng):
    scope, accepting = rng.choices(range(NUMBERS + 2), k=rng.randint(0, 4)), rng.sample("pqr", 2)
    moves = {key: rng.choice("pqr") for key in product("pqr", [*range(-1, 4), *WORDS]) if rng.random() < 0.85}

    def holds(v):
        state = "p"
        for i in scope:
            state = moves.get((state, v[i]))
        return state in accepting

    return Rule(lambda m, v: m.regular([v[i] for i in scope], "p", moves, accepting), holds)


def table(rng):
    scope = rng.choices(range(NUMBERS + 2), k=rng.randint(1, 3))
    rows = [row for row in product([*range(-1, 4), *WORDS], repeat=len(scope)) if rng.random() < 0.6]
    return Rule(
        lambda m, v: m.table([v[i] for i in scope], rows), lambda v: tuple(v[i] for i in scope) in rows
    )


def required(rng):
    i, j, limit = *rng.choices(range(NUMBERS), k=2), rng.randint(0, 3)
    return Rule(
        lambda m, v: m.require(lambda a, b: a * b % 4 <= limit, [v[i], v[j]]),
        lambda v: v[i] * v[j] % 4 <= limit,
    )


def looked_up(rng):
    i, j, items = *rng.sample(range(NUMBERS), 2), rng.choices(range(-1, 4), k=3)
    return Rule(
        lambda m, v: m.add(element(items, (v[i] > 0) + (v[j] > 1) + (v[i] > 1)) <= v[j]),
        lambda v: (k := (v[i] > 0) + (v[j] > 1) + (v[i] > 1)) < 3 and items[k] <= v[j],
    )


def propagated(rng):
    i, j = rng.sample(range(NUMBERS), 2)

    def state(model, v):
        def at_most(domains):
            top = max(domains[v[j]])
            domains.keep(v[i], [value for value in domains[v[i]] if value <= top])
            require(domains[v[i]] != (1,))

        model.propagator(at_most, [v[i], v[j]])

    return Rule(state, lambda v: 1 != v[i] <= v[j])


SHARED_RULES = [
    *[added] * 7,
    apart,
    different,
    total,
    no_overlap,
    resource,
    circuit,
    regular,
    table,
    required,
    looked_up,
]


def domain(rng):
    """Return a variable's values, and those of them that rules will leave. A wide range is kept as bounds."""
    low = rng.randint(-2, 1)
    narrow = range(low, low + rng.randint(2, 5))
    if rng.random() < 0.3:
        wide = rng.choice([range(-150, 150), range(300, -300, -2), range(-600, 600)])
        return wide, [value for value in narrow if value in wide]
    values = rng.choice(
        [narrow, narrow, narrow[::-1], range(low, 6, 2), rng.sample(range(-1, 4), 3), [0, 1], [2]]
    )
    values = [Fraction(1, 2), 1, 3] if rng.random() < 0.05 else values
    return values, values


class Case:
    """One generated model."""

    def __init__(self, seed, kinds=(*SHARED_RULES, propagated)):
        rng = random.Random(seed)
        self.domains = [domain(rng) for _ in range(NUMBERS)]
        self.domains += [(words, words) for words in (rng.sample(WORDS, 2), rng.sample(WORDS, 2))]
        self.rules = [rng.choice(kinds)(rng) for _ in range(rng.randint(1, 3))]
        self.objective, self.sign = number(rng, 2), rng.choice([1, -1])
        everything = product(*[values for _, values in self.domains])
        self.solutions = [v for v in everything if all(rule.holds(v) for rule in self.rules)]
        self.optimum = min((self.sign * self.objective(v) for v in self.solutions), default=None)

    def __call__(self, model, has_objective=True):
        variables = tuple(model.variable(values) for values, _ in self.domains)
        for variable, (values, left) in zip(variables, self.domains, strict=True):
            if left is not values:
                model.sum([variable], at_least=left[0], at_most=left[-1])
        for rule in self.rules:
            rule.state(model, variables)
        if has_objective:
            (model.minimize if self.sign > 0 else model.maximize)(self.objective(variables))
        return variables, self.objective(variables)


def check_solve(case, prepare=lambda search: search, program=solve):
    expected = sorted(((v, case.objective(v)) for v in case.solutions), key=str)
    for has_objective in (False, True):
        found = prepare(program(case, has_objective)).all()
        assert len(found) == len(expected) and set(found) == set(expected)
    best = prepare(program(case)).detailed().best(None)
    assert (best and case.sign * best.value[1]) == case.optimum
    if best:
        assert program(case).replay(tuple(best.path)) == best.value
        left, objectives = deduce(case)
        assert all(value in values for v in case.solutions for value, values in zip(v, left, strict=True))
        assert not isinstance(objectives, tuple) or {value for _, value in expected} <= set(objectives)


def check_optimize(case):
    try:
        optimum = optimize(case, workers=1)
    except NoSolution:
        assert not case.solutions
        return
    except UsageError as error:
        assert "all combinations" in str(error) and sum(len(values) > 200 for values, _ in case.domains)
        return
    assert optimum.optimal and optimum.value[0] in case.solutions
    assert optimum.objective == optimum.bound == optimum.value[1] == case.sign * case.optimum


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            check_optimize(Case(seed, SHARED_RULES)) if sys.argv[3:] else check_solve(Case(seed))
        except Exception as error:
            print(seed, repr(error)[:200], flush=True)
