"""`optimize`, against brute force and published optima."""

import math
import os
import random
import re
import signal
import sys
from decimal import Decimal
from fractions import Fraction
from itertools import combinations, product
from operator import mul

import pytest

from nondet import LimitReached, NondetError, NoSolution, UsageError
from nondet.domains import maximum, optimize, optimum, solve
from nondet.domains.cpsat import clashes
from tests.domains import models, oracle


@pytest.fixture(autouse=True)
def patient_trials(monkeypatch):
    """On a busy machine, a trial that ran out of time would leave a spare rule in a clash."""
    monkeypatch.setattr(clashes, "_LEAST_SECONDS_A_TRIAL", math.inf)


@pytest.mark.parametrize("first", range(0, 120, 40))
def test_generated_models(first):
    for seed in range(first, first + 40):
        oracle.check_optimize(oracle.Case(seed, oracle.SHARED_RULES))


@pytest.mark.parametrize("seed", range(15))
def test_channel_interchangeable_and_cost(seed):
    rng = random.Random(seed)
    prices, covers = rng.sample(range(20), 5), [rng.sample(range(5), 2) for _ in range(3)]

    def rules(model):
        pieces = [model.variable(range(5)) for _ in range(2)]
        places = [model.variable([*cover, "empty"]) for cover in covers]
        model.all_different(pieces, interchangeable=True)
        model.channel(pieces, places)
        model.cost(piece.attribute(prices.__getitem__) for piece in pieces)
        return pieces, places

    found, solutions = optimize(rules, workers=1), solve(rules).detailed().all()
    assert found.objective == min(each.cost for each in solutions)
    assert found.value in [each.value for each in solutions]


def test_published_optima(data):
    for name, least in {"ft06": 55, "la01": 666, "la16": 945}.items():
        assert optimize(models.job_shop, models.read_jobs(data / f"jobshop/{name}.txt"))[1:] == (
            least,
            least,
            True,
        )
    assert optimize(models.tour, models.read_distances(data / "tsp/gr17.tsp")).objective == 2085
    assert (
        optimize(models.rota, models.as_published(models.read_ward(data / "rota/Instance1.txt"))).objective
        == 607
    )


def test_four_weeks():
    found = optimize(models.four_weeks)
    models.check_four_weeks(found.value)
    assert found[1:] == (None, None, True)


def test_a_contract_that_cannot_be_kept(data):
    with pytest.raises(
        NoSolution, match=r"These 2 rules.*\n.*C works at most 3 of D\n.*C works at least 3360 minutes$"
    ):
        optimize(models.rota, models.read_ward(data / "rota/Instance1.txt"), workers=1)


@pytest.mark.parametrize("seed", range(6))
def test_the_rules_named_clash_and_none_is_spare(seed):
    rng = random.Random(seed)
    pairs = [(*rng.sample(range(4), 2), rng.randint(-1, 2)) for _ in range(14)]

    def rules(model):
        variables = [model.variable(range(4)) for _ in range(4)]
        for number, (i, j, gap) in enumerate(pairs):
            model.add(variables[i] + gap <= variables[j], f"rule {number}")

    def can_hold(chosen):
        return any(all(v[i] + gap <= v[j] for i, j, gap in chosen) for v in product(range(4), repeat=4))

    with pytest.raises(NoSolution) as caught:
        optimize(rules, workers=1)
    named = [pairs[int(n)] for n in re.findall(r"test_optimize.py:\d+: rule (\d+)", str(caught.value))]
    assert not can_hold(named) and all(map(can_hold, combinations(named, len(named) - 1)))


def hard(model, sign):
    marks = [model.variable(range(400)) for _ in range(13)]
    for number, mark in enumerate(marks[1:]):
        model.add(marks[number] < mark)
    model.all_different(b - a for a, b in combinations(marks, 2))
    (model.minimize if sign > 0 else model.maximize)(sign * (marks[-1] * Fraction(1, 2) + 1000))
    return marks


@pytest.mark.parametrize("sign", [1, -1])
def test_ctrl_c_carries_the_best_so_far(sign, monkeypatch):
    lines = []

    class Interrupting:
        def write(self, text):
            if not lines:
                os.kill(os.getpid(), signal.SIGINT)
            lines.append(text)

        def flush(self):
            pass

    monkeypatch.setattr(sys, "stderr", Interrupting())
    with pytest.raises(KeyboardInterrupt) as caught:
        optimize(hard, sign, progress=True)
    best = caught.value.best
    assert re.fullmatch(r"[\d.]+ s: objective -?1\d\d\d(/2)?, bound \S+|.*objective -?2\d\d\d/2.*", lines[0])
    assert best.objective == sign * (best.value[-1] / 2 + 1000) and not best.optimal
    assert (
        1000 <= sign * best.bound <= 1053 <= sign * best.objective
    )  # The shortest such ruler has length 106.


def test_out_of_time_with_no_solution():
    with pytest.raises(LimitReached, match="may be one"):
        optimize(hard, 1, seconds=0)


def test_a_large_constant_or_common_factor_does_no_harm():
    def rules(model):
        x, y = model.variable(range(10**15)), model.variable(range(10))
        model.add(10**20 * (x + y) < 10**20 * (10**15 - 5))
        model.maximize(10**20 * (x + 2 * y) + 10**40 + 1)
        return x, y

    best = 10**40 + 10**20 * (10**15 + 3) + 1
    assert optimize(rules, seconds=Decimal("1e6")) == ((10**15 - 15, 9), best, best, True)


@pytest.mark.parametrize("unit", [2 * 10**10, 2 * 10**13, 2 * 10**15, 2 * 10**16])
def test_large_factors_that_differ_little(unit):
    """Left to itself, CP-SAT proves a wrong optimum for some of these, at each size."""
    for seed in range(400, 600):
        rng = random.Random(seed)
        rows = [[-4, 5, 5, 1], [-4, 2, 5, 2], [3, 5, 5, 3]]
        rows = [[factor * unit + rng.randint(-3, 3) for factor in row] for row in rows]
        most, least = 9 * unit + rng.randint(-8, 8), 24 * unit + rng.randint(-8, 8)

        def parts(values, rows=rows, most=most, least=least):
            gain, spent, earned = [sum(map(mul, row, values)) for row in rows]
            return gain, (spent <= most) & (earned >= least)

        def rules(model):
            gain, fits = parts([model.variable(range(3)) for _ in range(4)])
            model.add(fits)
            model.maximize(gain)

        if 32 * unit > 2**53:
            with pytest.raises(UsageError, match=r"test_optimize.py:\d+.*2\*\*53"):
                optimize(rules)
        else:
            best = max(gain for gain, fits in map(parts, product(range(3), repeat=4)) if fits)
            assert optimize(rules, workers=1)[1:] == (best, best, True)


def test_an_answer_is_checked_against_the_rules():
    def rules(model):
        answers = iter([True, False])
        model.require(lambda value: next(answers, False), [model.variable("ab")], "changes its mind")

    with pytest.raises(NondetError, match="breaks this rule: changes its mind"):
        optimize(rules)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda m, x, y: m.propagator(print, [x]), "cannot run a propagator"),
        (lambda m, x, y: m.require(max, [x, y]), "all combinations"),
        (lambda m, x, y: m.add(x * y * x * y > 5), "exact only"),
        (lambda m, x, y: m.add(x / 3 > y), "not /"),
        (lambda m, x, y: m.add(x * (1 / 3) > y), "exact only"),
        (lambda m, x, y: m.minimize(m.variable(range(2**64))), "exact only"),
        (lambda m, x, y: m.add(m.variable([0, 1, 2**53 + 1]) > x), "exact only"),
        (lambda m, x, y: m.minimize(maximum([m.variable([-(2**53), 1, 2**53]), x])), "exact only"),
        (lambda m, x, y: m.no_overlap([(x, 2**53), (y, 1)]), "exact only"),
        (lambda m, x, y: [m.add(m.variable(range(2**52)) > x) for _ in range(3000)], "64 bits"),
    ],
)
def test_refusals(misuse, message):
    with pytest.raises(UsageError, match=rf"test_optimize.py:\d+.*{message}"):
        optimize(lambda model: misuse(model, model.variable(range(10**6)), model.variable(range(10**6))))


def test_without_or_tools(monkeypatch):
    monkeypatch.setattr(optimum, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=re.escape("pip install '.[cpsat]'")):
        optimize(models.four_weeks)
