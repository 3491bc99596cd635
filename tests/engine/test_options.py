"""Options of every shape give the right answers."""

import enum
import os
import subprocess
import sys
from dataclasses import dataclass, field
from itertools import count, groupby

import pytest

from nondet import ReplayError, UsageError, choice, choose, nondet, pick, record, require


def test_mutable_options_belong_to_their_run(program, strategy):
    @program
    def fill(lazy):
        boxes = [[] for _ in range(40)]
        box = yield choice(iter(boxes) if lazy else boxes)
        box.append((yield choice("ab")))
        return ["".join(b) for b in boxes]

    expected = sorted([c * (i == j) for j in range(40)] for i in range(40) for c in "ab")
    assert sorted(strategy(fill(False))) == sorted(strategy(fill(True))) == expected


@pytest.mark.parametrize("n", [5, 100])
def test_generator_over_locals_that_change(program, strategy, n):
    @program
    def pairs():
        used, step = [], 1
        a = yield choice(x * step for x in range(n) if x not in used)
        used.append(a + 1)
        step = 7
        return a, (yield choice("xy"))

    assert sorted(strategy(pairs())) == [(a, b) for a in range(n) for b in "xy"]


@pytest.mark.parametrize("n", [5, 100])
@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_generator_over_attributes_that_change(program, n):
    class Solver:
        @program
        def solve(self):
            self.used = set()
            x = yield choice(x for x in range(n) if x not in self.used)
            self.used.add(x + 1)
            return x

    assert Solver().solve().all() == list(range(n))


def test_generator_within_try_sees_no_clean_up():
    @nondet
    def guarded():
        live = [True]
        try:
            return (yield choice(x for x in range(80) if live))
        finally:
            live.clear()

    assert guarded().all() == list(range(80))


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_iterators_are_read_lazily_and_in_linear_time(program):
    reads = []

    @program
    def numbers(n):
        return (yield choice(reads.append(x) or x for x in range(n)))

    assert numbers(9).take(3) == [0, 1, 2]
    assert max(reads) == 2
    reads.clear()
    assert numbers(5000).all() == list(range(5000))
    assert len(reads) < 6 * 5000


def test_options_that_spoil_when_the_next_is_read(strategy):
    @nondet
    def runs():
        _, group = yield choice(groupby("aabccc"))
        return "".join(group)

    assert sorted(strategy(runs())) == ["aa", "b", "ccc"]


def test_huge_range(program):
    @program
    def any_of():
        return (yield choice(range(10**30)))

    assert any_of().take(40) == list(range(40))


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_pick(program):
    @program
    def two(make):
        items = make([3, 1, 2])
        return (yield pick(items)), (yield from pick(items)), len(items)

    assert two(list).take(3) == [(3, 1, 1), (3, 2, 1), (1, 3, 1)]
    assert two(set).take(3) == [(1, 2, 1), (1, 3, 1), (2, 1, 1)]
    with pytest.raises(UsageError, match="list or a set"):
        two(tuple).all()


class Color(enum.Enum):
    RED = 1
    BLUE = 2


@dataclass(frozen=True)
class Point:
    x: object


def test_the_order_of_a_set_is_fixed():
    order = [None, -1, 2.5, 10, "B", "a", b"a", (), (1, "a"), (1, (2,))]
    order += [frozenset({1, 3}), frozenset({2}), Color.RED, Color.BLUE, Point(2), Point("1")]
    assert nondet(lambda: choose(set(order)))().all() == order


def test_sets_under_another_hash_seed():
    code = (
        "from nondet import *\n"
        "options = {'a', 'b', ('c', None), frozenset('xy'), frozenset('z'), frozenset('w')}\n"
        "print([sorted(o) if type(o) is frozenset else o for o in nondet(lambda: choose(options))()])"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", code], env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "123"
    }
    assert outputs == {b"['a', 'b', ('c', None), ['w'], ['x', 'y'], ['z']]\n"}


def test_set_of_objects_is_refused():
    with pytest.raises(UsageError, match="not plain"):
        nondet(lambda: choose({object(), object()}))().all()


def test_values_that_do_not_equal_themselves(strategy):
    @nondet
    def odd():
        class Local(enum.Enum):
            A = 1

        x = yield choice([float("nan"), (float("nan"),), Local.A])
        y = yield choice((i, Local.A) for i in range(40))
        return repr(x), y[0], y[1] is Local.A

    assert sorted(strategy(odd())) == sorted(
        (x, i, True) for x in ("nan", "(nan,)", "<Local.A: 1>") for i in range(40)
    )


@pytest.mark.parametrize(
    "options",
    [
        lambda run: range(2 + run),
        lambda run: [run, -1],
        lambda run: [-1, run],
        lambda run: [(0, run), (1,)],
        lambda run: {run, 99},
        lambda run: iter([run, 99]),
        lambda run: iter(range(1, 5) if run else range(5)),
        lambda run: (x + (run > 50) for x in range(200)),
        lambda run: [[], []] if run else [1, 2],
    ],
)
def test_options_that_differ(options):
    runs = count()

    @nondet
    def fickle():
        return (yield choice(options(next(runs))))

    with pytest.raises(ReplayError, match=r"test_options.py:\d+: .*first gave .* and now .*record"):
        fickle().all()


def test_shared_iterator_is_noticed():
    shared = iter([1, 1, 1])
    with pytest.raises(ReplayError):
        nondet(lambda: choose(shared))().all()


def test_record(strategy):
    calls = []

    def roll():
        calls.append(None)
        return [len(calls)]

    @nondet
    def game():
        a = yield choice("ab")
        rolled = yield record(roll)
        rolled.append((yield choice("xy")))
        yield choice("12")
        return a, *rolled

    found = strategy(game()).detailed().all()
    assert len(calls) == 2
    assert {len(s.value) for s in found} == {3}
    assert [game().replay(s.path) for s in found] == [s.value for s in found]
    assert len(calls) == 2
    assert game().replay(tuple(found[0].path))[1] == 3


def test_recorded_exception():
    class Refused(Exception):
        def __init__(self, code, text):
            super().__init__(f"{code} {text}")
            self.log = []

    def ask():
        asked.append(None)
        raise Refused(1, "no")

    @nondet
    def caller():
        try:
            yield record(ask)
        except Refused as error:
            error.log.append((yield choice("ab")))
            return str(error), error.log

    asked = []
    assert caller().all() == [("1 no", ["a"]), ("1 no", ["b"])]
    assert len(asked) == 1


def test_a_search_as_options(program):
    @nondet
    def inner():
        return (yield choice(range(50)))

    @nondet
    def outer():
        x = yield choice(inner())
        require(x % 20 == 0)
        return x

    assert outer().all() == [0, 20, 40]


def test_options_that_are_equal_but_not_the_same(program):
    @dataclass(unsafe_hash=True)
    class Bin:
        items: list = field(default_factory=list, compare=False)

    @program
    def filling():
        only, tokens = Bin(), [Token() for _ in range(40)]
        chosen = yield choice({only})
        token = yield choice(each for each in tokens)
        chosen.items.append((yield choice("ab")))
        return only.items, token in tokens

    assert filling().all() == [(["a"], True), (["b"], True)] * 40


@dataclass(frozen=True, eq=False)
class Token:
    pass


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_iterators_with_side_effects(program, strategy):
    def moves(board):
        for move in range(40):
            board.append(move)
            yield move
            board.pop()

    @program
    def made():
        board = []
        move = yield choice(moves(board))
        yield choice("ab")
        return board == [move]

    @program
    def named():
        x = yield choice(x for x in range(40) if (square := x * x) >= 0)
        return square == x * x

    assert strategy(made()).all() == strategy(named()).all() * 2 == [True] * 80
