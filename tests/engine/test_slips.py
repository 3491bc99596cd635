"""Ordinary slips give the right answer or an error that names the line, and correct programs are not refused."""

import array
import itertools
import random
import re
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import SimpleNamespace

import pytest

import nondet as nd
from nondet import (
    ReplayError,
    UsageError,
    choice,
    choose,
    cost,
    fail,
    interleave,
    nondet,
    require,
    visit,
    wait,
)
from nondet.temporal import action
from tests.conftest import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::nondet.CompileWarning")


def line_of_slip(error):
    """Return the source line that an error names."""
    file, line = re.match(r"(.*?):(\d+): ", str(error.value)).groups()
    return (ROOT / file).read_text("utf-8").splitlines()[int(line) - 1]


# Never yielded


def odd(n):
    if n % 2 == 0:
        yield fail


@nondet
def odd_program(n):
    require(n % 2)


def pay(amount):
    return cost(amount)


def plain_helper(n):
    if n > 5:
        fail  # noqa: B018 (slip)


class Board:
    def place(self, n):
        yield from odd(n)

    def fill(self):
        self.place((yield choice(range(4))))  # slip


RULES = [odd]


def dropping():
    def bare_fail():
        if (yield choice(range(4))) % 2:
            fail  # noqa: B018 (slip)

    def effect():
        cost((yield choice([2, 1])), estimate=0 if RULES else 1)  # slip

    def through_the_module():
        nd.visit((yield choice([1, 1])))  # slip

    def an_action():
        action(*["go"])  # slip
        yield choice("ab")

    def a_choice():
        choice("ab")  # slip

    def generator():
        odd((yield choice(range(4))))  # slip

    def program():
        (n := (yield choice(range(4)))) and odd_program(n)  # slip

    def returned_by_a_helper():
        pay((yield choice([2, 1])))  # slip

    def in_a_plain_helper():
        plain_helper(choose(range(9)))

    def inner_generator():
        def check(n):
            yield from odd(n)

        check((yield choice(range(4))))  # slip

    def inner_program():
        @nondet
        def check(n):
            require(n)

        check((yield choice(range(4))))  # slip

    def method_of_a_local():
        board = Board()
        board.place((yield choice(range(4))))  # slip

    def in_a_method():
        yield Board().fill()

    def from_a_list():
        n = yield choice(range(4))
        for rule in RULES:
            rule(n)  # slip

    def in_a_thread():
        def reader():
            wait(lambda: RULES)  # slip
            yield

        yield interleave(reader())

    return list(locals().values())


@pytest.mark.parametrize("function", dropping(), ids=lambda function: function.__name__)
def test_never_yielded(program, strategy, function):
    with pytest.raises(UsageError, match="is never yielded, so it does nothing: write yield") as error:
        strategy(program(function)()).all()
    assert "slip" in line_of_slip(error)


def test_never_yielded_through_arguments_and_wrappers(program):
    def applying(rule):
        rule((yield choice(range(4))))

    searches = [program(applying)(odd), program(applying)(rule=partial(odd)), program(Board().fill)()]
    for search in (*searches, nondet(Board.fill, tabled=True)(Board())):
        with pytest.raises(UsageError, match="never yielded"):
            search.all()
    assert program(applying)(abs).count() == 4


def test_never_yielded_with_no_source():
    code = "from nondet import *\n@nondet\ndef f():\n    if (yield choice([0, 1])): fail\nf().all()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT)
    assert "<string>:4: fail is never yielded" in done.stderr


def test_what_is_used_for_its_value_is_no_slip(program):
    def squares(n):
        yield from (i * i for i in range(n))

    @program
    def correct():
        odd = set()  # This hides the generator of that name.
        moves = [("near", cost(1)), ("far", cost(5))]
        name, price = yield choice(moves)
        yield price
        yield pay(sum(squares(2)))
        odd_program(1).exists()
        list(squares(2))
        odd.add(name)
        name == "far" and fail("too far")
        return odd

    assert correct().detailed().all() == [({"near"}, 2, (0,))]


# Always true


async def later():
    return False


@pytest.mark.parametrize(
    ("condition", "advice"),
    [
        (lambda n: (n < limit for limit in (2, 3)), r"all\(\) or any\(\)"),
        (lambda n: map(bool, [n]), r"all\(\) or any\(\)"),
        (lambda n: [n < limit for limit in (2, 3)], r"all\(\.\.\.\)"),
        (lambda n: str(n).isalpha, "a call missing"),
        (lambda n: lambda: n, "a call missing"),
        (lambda n: later(), "an await missing"),
    ],
)
def test_conditions_that_are_always_true(program, condition, advice):
    @program
    def small():
        n = yield choice(range(4))
        require(n >= 0 and condition(n))  # slip

    with pytest.raises(UsageError, match=advice) as error:
        small().all()
    assert "slip" in line_of_slip(error)


def test_other_true_values_hold(program):
    values = [1, "a", [0], (False,), {False}, re.match("a", "a"), Board(), Board, 0.5]
    assert program(lambda: require((yield choice([*values, 0, "", [], None]))))().count() == len(values)


# State that one run leaves for the next


class Tank:
    level = 0


@dataclass(slots=True)
class Bag:
    items: list = field(default_factory=list)
    used: dict = field(default_factory=dict)
    first: object = None


def attribute(tank):
    tank.level += yield choice([1, 2, 3])
    require(tank.level == 2)


def returned(tank):
    tank.level += yield choice([1, 2])
    return tank


def grown(bag):
    bag.items.append((yield choice("ab")))
    return len(bag.items)


def keyed(bag):
    for _ in range(2):
        require((letter := (yield choice("abc"))) not in bag.used)
        bag.used[letter] = True


def set_once(bag):
    letter = yield choice("ab")
    bag.first = bag.first or letter
    return bag.first


def late(tank):
    if sum([(yield choice(range(9))), (yield choice(range(9))), (yield choice(range(9)))]) > 20:
        tank.level += 1
    return tank.level


def in_an_array(cells):
    require(not cells[place := (yield choice([0, 0, 1]))])
    cells[place] = 1


def drawn(source):
    return (yield choice("ab")), source.random()


CHANGERS = [
    (attribute, Tank),
    (attribute, partial(SimpleNamespace, level=0)),
    (returned, Tank),
    (late, Tank),
    (grown, Bag),
    (grown, lambda: type("Shared", (), {"items": []})()),
    (keyed, Bag),
    (set_once, Bag),
    (in_an_array, partial(array.array, "i", [0, 0])),
    (drawn, partial(random.Random, 1)),
]


@pytest.mark.parametrize(("function", "make"), CHANGERS)
def test_a_changed_argument(strategy, function, make):
    name = function.__code__.co_varnames[0]
    with pytest.raises(ReplayError, match=rf"test_slips.py:\d+: '{name}' has changed .* but now it"):
        strategy(nondet(function)(make())).all()


TAKEN = []


def test_a_changed_outer_variable(program, strategy):
    total, seen = 0, set()

    def in_a_global():
        TAKEN.append((yield choice("ab")))
        return "".join(TAKEN)

    def in_a_closure():
        nonlocal total
        step = yield choice([1, 2])
        total += step
        return total

    def in_a_default(word=[]):  # noqa: B006
        word.append((yield choice("ab")))
        return len(word)

    def as_a_filter():
        require((n := (yield choice([1, 1, 2]))) not in seen)
        seen.add(n)

    for function in (in_a_global, in_a_closure, in_a_default, as_a_filter):
        with pytest.raises(ReplayError, match=r"has changed since|has restored"):
            strategy(program(function)()).all()


class Graph:
    def __init__(self):
        self.builds, self.calls, self.log, self._cache, self._last = [], 0, [], {}, None
        self._numbers = iter(range(10))

    @cached_property
    def nodes(self):
        self.builds.append("nodes")
        return [0, 1, 2]

    def neighbours(self, node):
        self.calls += 1
        self._last = node
        if node not in self._cache:
            self._cache[node] = [other for other in self.nodes if other != node]
        return self._cache[node]


@pytest.mark.parametrize("has_iterator", [False, True])
def test_caches_counters_and_logs_are_no_slip(strategy, capsys, has_iterator):
    memo, found, graph = {}, [], Graph()
    if not has_iterator:
        del graph._numbers

    def square(n):
        return memo.setdefault(n, n * n)

    @nondet
    def walk(graph):
        here = yield choice(graph.nodes)
        there = yield choice(graph.neighbours(here))
        graph.log.append(here)
        found.append(square(there))
        print("end")
        return graph.nodes, here, there

    assert sorted(each[1:] for each in strategy(walk(graph))) == list(itertools.permutations(range(3), 2))
    assert (sorted(found), sorted(graph.log), graph.builds) == (
        [0, 0, 1, 1, 4, 4],
        [0, 0, 1, 1, 2, 2],
        ["nodes"],
    )
    assert capsys.readouterr().out == "end\n" * 6


def test_a_consumer_may_change_what_it_is_given(strategy):
    tanks = [Tank(), Tank()]
    for tank in strategy(nondet(lambda tanks: choose(tanks))(tanks)):
        tank.level += 1
    assert [tank.level for tank in tanks] == [1, 1]


# Options that are objects


@dataclass(eq=False)
class Town:
    name: str
    visits: int = 0


@pytest.mark.parametrize("wrap", [list, iter, lambda towns: [(town, 1) for town in towns]])
@pytest.mark.parametrize("size", [3, 40])
def test_objects_in_another_order(strategy, wrap, size):
    turns = itertools.count()

    @nondet
    def tour():
        towns, turn = [Town(f"town {n}") for n in range(size)], next(turns) % size
        yield choice(wrap(towns[turn:] + towns[:turn]))

    with pytest.raises(ReplayError, match=r"test_slips.py:\d+: .* another order .* sorted"):
        strategy(tour()).all()


def test_objects_that_change_later_or_have_serial_numbers(strategy):
    serial_numbers = itertools.count()

    @nondet
    def tour():
        towns = [Town(name) for name in "abc"]
        for _ in range(2):
            (yield choice(towns)).visits += 1
        yield choice([Town("d", next(serial_numbers)), Town("d", next(serial_numbers))])
        return tuple(town.visits for town in towns)

    assert (len(found := strategy(tour()).all()), len(set(found))) == (18, 6)


# `visit` and `cost`


def cheapest(roads, goal):
    costs = {0: 0}
    for _ in roads:
        for here, ways in roads.items():
            for there, miles in ways if here in costs else ():
                costs[there] = min(costs.get(there, 99), costs[here] + miles)
    return costs.get(goal)


def visit_then_cost(roads, goal):
    here = 0
    while here != goal:
        here, miles = yield choice(roads[here])
        yield visit(here)
        yield cost(miles // 2)
        yield cost(miles - miles // 2)


@pytest.mark.parametrize("seed", range(8))
def test_a_cost_after_its_visit_still_counts(program, strategy, seed):
    rng = random.Random(seed)
    roads = {town: [(rng.randrange(7), rng.randrange(6)) for _ in range(3)] for town in range(7)}
    search = program(visit_then_cost)(roads, 6).detailed()
    for each in (strategy(search), search.deepening(), search.limit(depth=30)):
        best = each.best(None)
        assert (best and best.cost) == cheapest(roads, 6)


def walk(goal, n=0):
    while n != goal:
        n += yield choice([1, 2])
        require(n <= goal)
        yield visit(n)
    return n


def recursive_walk(goal, n=0):
    require(n <= goal)
    yield visit(n)
    if n == goal:
        return n
    if (yield choice([True, False])):
        return (yield recursive_walk(goal, n + 1))
    return (yield from recursive_walk(goal, n + 2))


@pytest.mark.parametrize("callee", [walk, recursive_walk])
def test_calls_from_two_places_share_no_keys(program, strategy, callee):
    def twice():
        return (yield callee(4)), (yield from callee(3))

    def through_a_helper():
        return (yield twice()), (yield twice())

    assert strategy(program(twice)()).all() == [(4, 3)]
    assert strategy(program(through_a_helper)()).all() == [((4, 3), (4, 3))]
    assert strategy(program(twice)()).why().solutions == 1


def test_recursion_and_a_helper_in_a_loop_share_keys(program):
    def step(n):
        yield visit(n := n + (yield choice([1, 2])))
        return n

    def looping(goal, n=0):
        while n < goal:
            n = yield step(n)
        return n

    assert program(recursive_walk)(60).limit(nodes=200).all() == [60]
    assert program(looping)(60).limit(nodes=200).all() == [60, 61]


def test_keys_keep_their_scope_when_replay_takes_over():
    def late_choose():
        first = yield walk(3)
        return first, choose([0]), (yield walk(2))

    assert nondet(late_choose, compiled=True)().all() == [(3, 0, 2)]


@pytest.mark.parametrize("order", ["dfs", "best_first", "deepening"])
def test_an_estimate_that_is_too_high(program, order):
    @program
    def trip():
        price = yield choice([3, 1])
        yield cost(0, estimate=10 - price)
        yield cost(price * (yield choice([1, 2])))

    with pytest.raises(UsageError, match=r"test_slips.py:\d+: an estimate is too high"):
        getattr(trip(), order)().best()
    assert trip().beam(9).detailed().first().cost == 3


# Positions


def test_a_position_knows_its_arguments(program):
    @program
    def pair(tank, size=5):
        a, b = (yield choice(range(size))), (yield choice(range(size)))
        require(a + b == tank.level)
        return a, b

    run = pair(SimpleNamespace(level=6)).run()
    next(run)
    assert pair(size=5, tank=SimpleNamespace(level=6)).after(run.position).all() == [(3, 3), (4, 2)]
    with pytest.raises(ReplayError, match=r"test_slips.py:\d+: .* other arguments"):
        pair(SimpleNamespace(level=1)).after(run.position).all()


# Conditions and results that go unused


def two_conditions():
    x = yield choice(range(4))
    require(x > 0, x < 3)  # slip


def reason_first():
    x = yield choice(range(4))
    yield require("big", x > 1)  # slip


def fails_if():
    x = yield choice(range(4))
    fail(x < 2)  # slip


def asks_a_generator():
    x = yield choice(range(4))
    if not odd(x):  # slip
        yield fail


def returns_a_program():
    x = yield choice(range(4))
    return odd_program(x)  # slip


@pytest.mark.parametrize(
    "slip", [two_conditions, reason_first, fails_if, asks_a_generator, returns_a_program]
)
def test_a_condition_or_a_result_that_goes_unused(program, slip):
    with pytest.raises(UsageError) as error:
        program(slip)().all()
    assert "# slip" in line_of_slip(error)
