"""The propagation layer, against brute force."""

import pickle
import random
from collections import namedtuple
from dataclasses import dataclass
from itertools import combinations, permutations, product

import pytest

from nondet import NoSolution, UsageError, require
from nondet.domains import Domains, deduce, maximum, solve
from puzzles.battleships import Board, Ship, rules


def random_rule(rng, size):
    """Return how to post a rule on a model, and the same rule as a test of values."""
    kind = rng.choice(["different", "sum", "table", "require", "propagator", "total"])
    scope = (
        rng.sample(range(size), rng.randint(1, size))
        if kind == "different"
        else rng.choices(range(size), k=3)
    )
    views = [rng.choice([None, None, abs, lambda n: n % 2, lambda n: n // 2]) for _ in scope]
    low, rows = rng.randint(-1, 4), [tuple(rng.choices(range(-1, 3), k=3)) for _ in range(25)]
    holds = {
        "different": lambda *v: len(set(v)) == len(v),
        "sum": lambda *v: low <= sum(v) <= low + 1,
        "total": lambda a, b, c: a + b == c,
        "table": lambda *v: v in rows,
        "require": lambda a, b, c: a * b <= c + low,
        "propagator": lambda a, b, c: a <= b,
    }[kind]

    def post(model, variables):
        chosen = [variables[i].attribute(f) if f else variables[i] for i, f in zip(scope, views, strict=True)]

        def at_most(domains):
            domains.keep(chosen[0], range(-9, max(domains[chosen[1]]) + 1))

        {
            "different": lambda: model.all_different(chosen),
            "sum": lambda: model.sum(chosen, at_least=low, at_most=low + 1),
            "total": lambda: model.sum(chosen[:2], chosen[2]),
            "table": lambda: model.table(chosen, rows),
            "require": lambda: model.require(holds, chosen),
            "propagator": lambda: model.propagator(at_most, chosen),
        }[kind]()

    return post, lambda values: holds(*[(f or int)(values[i]) for i, f in zip(scope, views, strict=True)])


@pytest.mark.parametrize("first", range(0, 120, 40))
def test_random_models(strategy, first):
    for seed in range(first, first + 40):
        rng = random.Random(seed)
        domains = [rng.sample(range(-1, 4), rng.randint(1, 4)) for _ in range(4)]
        posted = [random_rule(rng, 4) for _ in range(rng.randint(1, 3))]

        def state(model, domains=domains, posted=posted):
            variables = tuple(map(model.variable, domains))
            for post, _ in posted:
                post(model, variables)
            model.cost(variable.attribute(abs) for variable in variables)
            return variables

        expected = [values for values in product(*domains) if all(holds(values) for _, holds in posted)]
        search = strategy(solve(state))
        assert sorted(search) == sorted(expected)
        assert sum(map(abs, search.best(()))) == min((sum(map(abs, v)) for v in expected), default=0)


@pytest.mark.parametrize("seed", range(60))
def test_channel(seed):
    rng = random.Random(seed)
    pool = rng.sample(range(6), 4)
    pieces = [rng.choice([pool, rng.sample(range(6), 3)]) for _ in range(rng.randint(1, 3))]
    places = [[*rng.sample(range(7), 2), *["empty"] * (rng.random() < 0.8)] for _ in range(3)]

    def state(model):
        views = [list(map(model.variable, side)) for side in (pieces, places)]
        model.channel(*views)
        return tuple(map(tuple, views))

    shared = {value for piece in pieces for value in piece}
    expected = {
        (left, right)
        for left, right in product(product(*pieces), product(*places))
        if all(
            (v in left) == (took == v)
            for took, place in zip(right, places, strict=True)
            for v in shared & set(place)
        )
    }
    if not any(shared & set(place) for place in places):
        pytest.skip("the views share nothing")
    found = solve(state).all()
    assert (set(found), len(found)) == (expected, len(expected))


def test_interchangeable_and_all_different():
    def state(model, interchangeable):
        variables = tuple(model.variable("abcde") for _ in range(3))
        model.all_different(variables, interchangeable=interchangeable)
        return variables

    assert sorted(solve(state, True)) == list(combinations("abcde", 3))
    assert sorted(solve(state, False)) == list(permutations("abcde", 3))


def test_nothing_is_repeated_on_replay(strategy):
    built, seen = [], []

    def state(model):
        built.append(model)
        variables = [model.variable(range(3)) for _ in range(3)]
        model.propagator(lambda domains: seen.append([domains[v] for v in variables]), variables)

    run = strategy(solve(state)).run()
    assert len(list(run)) == 27
    assert (len(built), len(seen)) == (1, 1 + run.stats.nodes + 27)  # the start, each node, each solution


def test_an_attribute_and_its_owner_narrow_each_other():
    Car = namedtuple("Car", "color doors")

    def state(model):
        car = model.variable([Car("red", 2), Car("red", 4), Car("blue", 4), Car("green", 5)])
        model.sum([car.attribute("doors")], 4)
        model.require(lambda color: color != "blue", [car.attribute("color")])
        return car, car.attribute("color").attribute(len)

    assert deduce(state) == ((Car("red", 4),), (3,))


def test_gents_case_needs_no_search():
    """The square belongs to the battleship or a cruiser, and its column has room for only two squares."""
    board = Board((2, 2, 1, 1, 5, 1, 2, 2, 2, 2), (2, 2, 2, 2, 2, 2, 2, 2, 2, 2))

    def state(model, known):
        square = rules(model, board)[4, 4]
        if known:
            model.require(lambda length: length >= 3, [square.attribute("length")])
        return square.attribute("length"), square.attribute("across"), square

    assert set(deduce(state, False)[1]) == {True, False}
    lengths, across, ships = deduce(state, True)
    assert (set(lengths), across) == ({3, 4}, (True,))
    assert Ship(4, 4, 2, True) in ships


def test_objects_as_values():
    class Nurse:
        pass

    @dataclass
    class Day:
        early: object
        late: object

    nurses = [Nurse(), Nurse()]

    def state(model):
        day = Day(model.variable(nurses), model.variable(nurses))
        model.all_different([day.early, day.late])
        return {"monday": day}

    assert solve(state).all() == [{"monday": Day(*nurses)}, {"monday": Day(*nurses[::-1])}]


def test_decimals_add_up_as_written():
    def state(model):
        prices = [model.variable({0.1, 0.2}) for _ in range(2)]
        model.sum(prices, 0.3)
        return prices

    assert solve(state).all() == [[0.1, 0.2], [0.2, 0.1]]


def test_a_propagator_that_reads_more_than_it_lists():
    def state(model, size):
        x, y = model.variable(range(size)), model.variable(range(size))
        model.propagator(lambda domains: require(min(domains[x]) < max(domains[y])), [x])
        return x, y

    assert solve(state, size=3).all() == [(0, 1), (0, 2), (1, 2)]


@pytest.mark.parametrize(
    ("module", "thing"),
    [("labelling", solve), ("labelling", deduce), ("expressions", maximum), ("own_propagators", Domains)],
)
def test_names_that_a_release_has_pickled(module, thing):
    assert pickle.loads(f"cnondet.domains.{module}\n{thing.__name__}\n.".encode()) is thing


def test_impossible_models():
    assert not solve(lambda model: model.variable([])).exists()
    with pytest.raises(NoSolution):
        deduce(lambda model: model.propagator(lambda domains: require(False), []))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda model, x: bool(x == 1),
        lambda model, x: x and 1,
        lambda model, x: require(x != model.variable([1])),
        lambda model, x: model.propagator(lambda domains: domains.remove(x, "red"), [x]),
        lambda model, x: model.propagator(lambda domains: len(domains[x]) > 1, [x]),
        lambda model, x: model.require(lambda value: (yield), [x]),
        lambda model, x: model.channel([x], [model.variable("ab")]),
        lambda model, x: model.channel([x], [model.variable([1, 2]) for _ in "ab"]),
        lambda model, x: model.variable([1], blank=0),
        lambda model, x: {x},
        lambda model, x: model.variable([[]]),
        lambda model, x: model.variable(3),
        lambda model, x: model.all_different([x, 1]),
        lambda model, x: model.all_different([x, x]),
        lambda model, x: model.sum([x]),
        lambda model, x: model.sum([x.attribute(str)], 1),
        lambda model, x: model.table([x], [1, 2]),
        lambda model, x: model.require(True, [x]),
        lambda model, x: model.cost([x.attribute(lambda n: -n)]),
        lambda model, x: model.propagator(lambda domains: domains.remove(x, 1), [x]),
        lambda model, x: model.propagator(lambda domains: model.variable([1]), [x]),
    ],
)
def test_misuse(misuse):
    with pytest.raises(UsageError, match=r"test_domains.py:\d+"):
        solve(lambda model: misuse(model, model.variable([1, 2]))).all()
