"""Weights, `distribution`, `counts` and `sample`, against sums of fractions by hand and a test of fit."""

import decimal
import math
import random
from collections import Counter
from fractions import Fraction
from itertools import count, repeat

import pytest

from nondet import (
    LimitReached,
    NoSolution,
    ReplayError,
    UsageError,
    choice,
    choose,
    interleave,
    nondet,
    pick,
    require,
    visit,
)
from nondet.domains import solve
from nondet.search import chances


def grown(rng, depth):
    """Return a tree: a result, None for a failure, or a form, the weights and what lies below."""
    if not depth or rng.random() < 0.15:
        return rng.choice([None, None, 0, 1, 2, 3])
    below = tuple(grown(rng, depth - 1) for _ in range(rng.randint(1, 3)))
    form = rng.choice(["equal", "iterator", "pick", "weights", "weights", "choose", "twice"])
    weights = [rng.choice([0, 1, 2, Fraction(1, 3)]) for _ in below[1:]] + [5]
    return form, tuple(weights if form in ("weights", "choose") else [1] * len(below)), below


def branches(tree):
    """List the result and the chance of each solution."""
    if not isinstance(tree, tuple):
        return [] if tree is None else [(tree, Fraction(1))]
    form, weights, below = tree
    found = [
        (value, chance * weight / sum(weights))
        for weight, child in zip(weights, below, strict=True)
        for value, chance in branches(child)
        if weight
    ]
    if form == "twice":
        return [((a + b) % 4, p * q) for a, p in found for b, q in branches(below[0])]
    return found


def walker(is_tabled):
    @nondet(tabled=is_tabled)
    def walk(tree):
        require(tree is not None)
        if not isinstance(tree, tuple):
            return tree
        form, weights, below = tree
        if form == "choose":
            child = choose(below, weights=weights)
        elif form == "pick":
            child = yield pick(list(below))
        elif form == "weights":
            child = yield choice(below, weights=weights)
        else:
            child = yield choice(iter(below) if form == "iterator" else below)
        value = yield walk(child)
        return (value + (yield walk(below[0]))) % 4 if form == "twice" else value

    return walk


def expected(tree):
    masses = Counter()
    for value, chance in branches(tree):
        masses[value] += chance
    return {value: mass / masses.total() for value, mass in masses.items()}


@pytest.mark.parametrize("is_tabled", [False, True])
def test_generated_trees(is_tabled, strategy):
    walk, solvable = walker(is_tabled), 0
    for tree in (grown(random.Random(seed), 3) for seed in range(60)):
        search = strategy(walk(tree))
        assert search.counts() == Counter(value for value, _ in branches(tree))
        if branches(tree):
            solvable += 1
            assert (found := search.distribution()) == expected(tree)
            assert {type(chance) for chance in found.values()} == {Fraction}
        else:
            with pytest.raises(NoSolution):
                search.distribution()
    assert 30 < solvable < 60


def fits(draws, chances):
    """Pearson's statistic has to lie within what chance exceeds about once in a million times."""
    seen, size = Counter(draws), len(draws)
    statistic = sum((seen[value] - size * chance) ** 2 / (size * chance) for value, chance in chances.items())
    return seen.keys() <= chances.keys() and statistic < 24 + 3 * len(chances)


@pytest.mark.parametrize("is_tabled", [False, True])
def test_draws_fit(is_tabled):
    walk = walker(is_tabled)
    for tree in (grown(random.Random(seed), 3) for seed in range(12)):
        if ways := Counter(value for value, _ in branches(tree)):
            assert fits(walk(tree).sample(600, seed=1), expected(tree))
            shares = {value: number / ways.total() for value, number in ways.items()}
            assert fits(walk(tree).sample(600, seed=1, uniform=True), shares)
        else:
            with pytest.raises(NoSolution):
                walk(tree).sample(1)


def uneven(depth):
    if (yield choice(["short", "long"], weights=[1, 2**depth])) == "short":
        return ["short"]
    for _ in range(depth):
        require((yield choice([False, True])))
    return ["long"]


@pytest.mark.parametrize("depth", [2, 40])
def test_a_deep_failure_biases_no_draw(depth):
    draws = [nondet(uneven, compiled=each)(depth).sample(1000, seed=3) for each in (False, True, None)]
    assert draws[0] == draws[1] == draws[2] != nondet(uneven)(depth).sample(1000, seed=4)
    assert fits([word for [word] in draws[0]], {"short": 0.5, "long": 0.5})
    assert len(set(map(id, draws[0]))) == 1000


def test_uniform_draws_from_many_chunks(monkeypatch, program):
    monkeypatch.setattr(chances, "_CHUNK", 7)

    def number():
        return (yield choice(range(50))) // 10

    draws = [each for seed in range(100) for each in program(number)().sample(5, seed, uniform=True)]
    assert fits(draws, dict.fromkeys(range(5), 0.2))


@nondet
def coins(n, heads):
    total = 0
    for _ in range(n):
        total += yield choice((0, 1))
    require(total >= heads)
    return total


def test_a_tree_too_large_to_list(monkeypatch):
    monkeypatch.setattr(chances, "_MOST_LISTED", 1000)
    monkeypatch.setattr(chances, "_MOST_FRUITLESS", 30_000)
    monkeypatch.setattr(chances, "_FREE_FAILURES", 10)
    assert all(total >= 22 for total in coins(30, 22).sample(3, seed=1))
    with pytest.raises(LimitReached, match="rarely or never"):
        coins(100, 100).sample(1)
    with pytest.raises(LimitReached, match=r"limit\(nodes=5000\)"):
        coins(100, 100).limit(nodes=5000).sample(1)


@nondet(tabled=True)
def dice(n, weights=None):
    return n and (yield dice(n - 1, weights)) + (yield choice(range(1, 7), weights=weights))


def test_twenty_dice():
    assert dice(20).counts()[70] == 189_456_975_899_496
    assert dice(20).distribution()[70] == Fraction(189_456_975_899_496, 6**20)
    with decimal.localcontext(prec=2):
        assert dice(5, (0.5,) * 6).distribution()[6] == 5 / 6**5


def test_floats_do_not_underflow():
    @nondet(tabled=True)
    def watched(n):
        if not n:
            return (yield choice([1, 2]))
        kind = yield watched(n - 1)
        require((yield choice([True, False], weights=[0.001 * (kind if n == 1 else 1), 0.5])))
        return kind

    assert watched(500).distribution()[2] == pytest.approx(2 / 502 / (1 / 501 + 2 / 502))
    assert set(watched(500).sample(50, seed=1)) == {1, 2}


@pytest.mark.parametrize("up", [Fraction(2, 5), 0.4])
def test_gamblers_ruin(up):
    @nondet(tabled=True)
    def play(money):
        if money in (0, 12):
            return money
        return (yield play(money + (yield choice([1, -1], weights=[up, 1 - up]))))

    ratio = Fraction(3, 2)
    assert play(5).distribution()[12] == pytest.approx((ratio**5 - 1) / (ratio**12 - 1), rel=1e-14)
    assert play(5).counts() == {0: math.inf, 12: math.inf}
    with pytest.raises(UsageError, match="endlessly many"):
        play(5).sample(1, uniform=True)


def test_a_cycle_that_branches_is_refused():
    @nondet(tabled=True)
    def dies_out():
        return (yield choice([True, False])) or ((yield dies_out()) and (yield dies_out()))

    with pytest.raises(UsageError, match="several calls that lead back"):
        dies_out().distribution()


def test_weights_change_no_order_and_no_path(program, strategy):
    def pair(weights):
        return (yield choice("abc", weights=weights)), (yield from choice("abc", weights=weights))

    plain = strategy(program(pair)(None)).detailed().all()
    assert strategy(program(pair)([9, 1, 5])).detailed().all() == plain
    assert strategy(program(pair)([0, 1, 5])).detailed().all() == [s for s in plain if "a" not in s.value]


@pytest.mark.parametrize(
    ("options", "weights", "message"),
    [
        ("ab", [1, -1], "0 or more, and not -1"),
        ("ab", [1, math.nan], "not nan"),
        ("ab", [1, math.inf], "not inf"),
        ("ab", [0, 0.0], "all the weights are 0"),
        ("ab", [1], "the options are 2 and the weights 1"),
        ("ab", ["1", "2"], "a weight is a number"),
        ("ab", [[1], [2]], "a weight is a number"),
        ("ab", 3, "have to be a list"),
        ("ab", repeat(1), "no end"),
        ({1, 2}, [1, 2], "a set has no order"),
        ([1, 2], {1: 5, 2: 7}, "would give its keys"),
    ],
)
def test_bad_weights(options, weights, message):
    for function in (
        lambda: choose(options, weights=weights),
        lambda: (yield choice(options, weights=weights)),
    ):
        with pytest.raises(UsageError, match=rf"test_chances.py:\d+: .*{message}"):
            nondet(function)().first()


@nondet
def visiting():
    yield visit(total := (yield choice([1, 2])) + (yield choice([1, 2])))
    return total


def process():
    yield


@pytest.mark.parametrize("answer", ["distribution", "counts", "sample", "uniform"])
def test_a_search_that_is_cut_is_refused(answer):
    def ask(search):
        if answer in ("sample", "uniform"):
            return search.sample(20, 1, answer == "uniform")
        return getattr(search, answer)()

    whole = coins(4, 0)
    for search in (
        whole.beam(2),
        whole.limit(nodes=5, quiet=True),
        whole.limit(depth=3),
        dice(3).limit(nodes=9),
    ):
        with pytest.raises(LimitReached):
            ask(search)
    for search in (visiting(), whole.improving(), whole.restarts(), whole.after(whole.run().position)):
        with pytest.raises(UsageError):
            ask(search)


def test_what_has_no_distribution():
    for search in (
        solve(lambda model: model.variable("ab")),
        nondet(lambda: (yield interleave(process(), process())))(),
    ):
        with pytest.raises(UsageError, match="have no chances"):
            search.distribution()
    with pytest.raises(UsageError, match="hashable"):
        nondet(uneven)(1).distribution()
    with pytest.raises(LimitReached, match="an iterator has over"):
        nondet(lambda: choose(count()))().sample(1)


def test_a_program_with_no_end_can_be_sampled(monkeypatch):
    monkeypatch.setattr("nondet.tabling.ways._LONGEST", 50)

    @nondet
    def throws():
        for number in count(1):
            if (yield choice([True, False])):
                return min(number, 3)

    assert fits(throws().sample(500, seed=1), {1: 0.5, 2: 0.25, 3: 0.25})
    with pytest.raises(LimitReached, match="over 50 choices"):
        throws().distribution()


@pytest.mark.parametrize("is_tabled", [False, True])
def test_weights_that_change_between_runs(is_tabled):
    bag = {"red": 2, "blue": 2}

    @nondet(tabled=is_tabled)
    def draw():
        bag[first := (yield choice(list(bag), weights=bag.values()))] += 1
        return first == (yield choice(list(bag), weights=bag.values()))

    with pytest.raises(ReplayError, match="other weights"):
        draw().distribution()
