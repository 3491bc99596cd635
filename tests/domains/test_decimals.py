"""Every rule takes two numbers for equal exactly when `==` does."""

import random
from decimal import Decimal
from fractions import Fraction
from itertools import product

import pytest

from nondet import NoSolution, UsageError
from nondet.domains import optimize, solve

SPELLINGS = {
    "three tenths": [0.3, 0.1 + 0.2, Decimal("0.3"), Fraction(3, 10)],
    "one": [1, 1 + 2**-52, 1 - 2**-53],
    "zero": [0, 0.0],
    "nothing": [None],
}
MEANING = {value: meaning for meaning, values in SPELLINGS.items() for value in values}


def same(a, b):
    return MEANING[a] == MEANING[b]


def in_table(a, b, c):
    return (same(a, c) and same(b, 1)) or (a == 0 and same(b, c))


def regular(model, x, y, c):
    model.regular([x, y], 0, {(0, c): 1, (1, c): 2}, [2])


RULES = {
    "==": (lambda m, x, y, c: m.add(x == y), lambda a, b, c: same(a, b)),
    "constant": (lambda m, x, y, c: m.add((x == c) | (y == 0)), lambda a, b, c: same(a, c) or b == 0),
    "all_different": (lambda m, x, y, c: m.all_different([x, y]), lambda a, b, c: not same(a, b)),
    "table": (lambda m, x, y, c: m.table([x, y], [(c, 1), (0, c)]), in_table),
    "regular": (regular, lambda a, b, c: same(a, c) and same(b, c)),
}


def check(rules, expected):
    assert sorted(map(repr, solve(rules))) == sorted(map(repr, expected))
    if expected:
        assert optimize(rules, workers=1).value in expected
    else:
        with pytest.raises(NoSolution):
            optimize(rules, workers=1)


@pytest.mark.parametrize("name", RULES)
def test_against_brute_force(name):
    state, holds = RULES[name]
    for seed in range(40):
        rng = random.Random(seed)
        domains = [range(2) if rng.random() < 0.25 else rng.sample(list(MEANING), 4) for _ in "xy"]
        constant = rng.choice(list(MEANING))

        def rules(model, domains=domains, constant=constant):
            x, y = map(model.variable, domains)
            state(model, x, y, constant)
            return x, y

        check(rules, [pair for pair in product(*domains) if holds(*pair, constant)])


def test_a_channel():
    def rules(model):
        piece, place = model.variable([0.1 + 0.2, 1]), model.variable([0.3, None])
        model.channel([piece], [place])
        return piece, place

    check(rules, [(0.1 + 0.2, 0.3), (1, None)])


def test_a_circuit():
    def rules(model):
        model.circuit(successors := [model.variable([0, 1 - 2**-53]), model.variable(range(2))])
        return successors

    check(rules, [[1 - 2**-53, 0]])


def test_interchangeable_variables():
    def rules(model):
        pair = [model.variable([0.3, 2]), model.variable([0.1 + 0.2, 2])]
        model.all_different(pair, interchangeable=True)
        return pair

    assert solve(rules).one() in ([0.3, 2], [2, 0.1 + 0.2])


def test_transitions_that_contradict_each_other():
    with pytest.raises(UsageError, match=r"test_decimals.py:\d+: two transitions"):
        solve(lambda m: m.regular([m.variable([0.3])], 0, {(0, 0.3): 0, (0, 0.1 + 0.2): 1}, [0])).all()
