"""Each kind of object is put back whole, or else refused with the variable's name and a fix."""

import array
import datetime
import decimal
import functools
import logging
import random
import threading
from collections import OrderedDict, defaultdict
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import NamedTuple
from unittest.mock import MagicMock

import pytest

from nondet import CompileWarning, choice, nondet, require
from nondet.compiler.restoring.mutability import Immutable, Restorable, Unrestorable, mutability


@dataclass(frozen=True)
class Stock:
    name: str
    quantity: int = field(compare=False)


@dataclass(frozen=True)
class Lazy:
    def count(self):
        object.__setattr__(self, "calls", getattr(self, "calls", 0) + 1)
        return self.calls


class Game(NamedTuple):
    board: list


class Closed:
    pass


class Opened:
    pass


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (Immutable, [1, (), Stock("a", 1), Game([]), Fraction(1), Path(), datetime.date.min, [].append]),
        (Restorable, [[], OrderedDict(), Closed(), Lazy(), lambda: 0, logging.LoggerAdapter(None, {})]),
        (Unrestorable, [count(), decimal.Context(), random.Random(), threading.Lock(), array.array("i")]),
    ],
)
def test_classes(kind, values):
    assert [type(mutability(type(value))) for value in values] == [kind] * len(values)


def returns_an_inner_generator():
    placed = []

    def go():
        for _ in range(3):
            x = yield choice(range(3))
            require(x not in placed)
            placed.append(x)
        return tuple(placed)

    return go()


def member_replaced_by_an_equal_one():
    stock = {Stock("a", 5)}
    n = yield choice((1, 2, 3))
    item = stock.pop()
    stock.add(Stock("a", item.quantity - n))
    return item.quantity - n


def counted(function):
    @functools.wraps(function)
    def wrapper(*args):
        wrapper.calls += 1
        return function(*args)

    wrapper.calls = 0
    return wrapper


def attribute_of_a_function():
    size = counted(abs)
    size((yield choice((1, 2, 3))))
    return size.calls


def class_of_an_object():
    door = Closed()
    if (yield choice((True, False))):
        door.__class__ = Opened
    return type(door).__name__


def attribute_of_a_class():
    tally = type("Tally", (), {"total": 0})
    tally.total += yield choice((1, 2))
    return tally.total


def frozen_in_name_only():
    lazy = Lazy()
    yield choice("ab")
    return lazy.count()


def adapter_of_a_logger():
    log = logging.LoggerAdapter(logging.getLogger(), {"n": 0})
    log.extra["n"] += yield choice((1, 2))
    return log.extra["n"]


@pytest.mark.parametrize(
    "function",
    [
        returns_an_inner_generator,
        member_replaced_by_an_equal_one,
        attribute_of_a_function,
        class_of_an_object,
        attribute_of_a_class,
        frozen_in_name_only,
        adapter_of_a_logger,
    ],
)
def test_restored(function, strategy):
    assert strategy(nondet(function, compiled=True)()).all() == strategy(nondet(function)()).all()


@dataclass(frozen=True)
class Solver:
    placed: list = field(default_factory=list)

    def solve(self):
        self.placed.clear()
        for _ in range(3):
            x = yield choice(range(3))
            require(x not in self.placed)
            self.placed.append(x)
        return tuple(self.placed)


def test_a_list_in_a_frozen_self(strategy):
    assert (
        strategy(nondet(Solver.solve, compiled=True)(Solver())).all()
        == strategy(nondet(Solver.solve)(Solver())).all()
    )


def walk(game, at, steps):
    if steps == 0:
        return 0
    at += yield choice((1, -1))
    old, game.board[at] = game.board[at], 1
    revisits = yield from walk(game, at, steps - 1)
    game.board[at] = old
    return revisits + old


@pytest.mark.parametrize("size", [20, 4000])
def test_an_argument_that_is_changed_and_changed_back(size):
    assert nondet(walk, compiled=True)(Game([0] * size), 10, 3).all() == [0, 1, 1, 0, 0, 1, 1, 0]


class Bag:
    def __init__(self):
        self.items = []

    @functools.cache  # noqa: B019
    def total(self):
        return sum(self.items)


@functools.lru_cache(maxsize=8)
def weight(bags):
    return sum(bags[0].items)


def cache_on_a_method():
    bag = Bag()
    bag.items.append((yield choice((1, 2, 3))))
    return bag.total()


def cache_of_a_function():
    bag = Bag()
    bag.items.append((yield choice((1, 2, 3))))
    return weight((bag,))


def local_cache():
    double = functools.cache(functools.partial(pow, 2))
    return double((yield choice((1, 2))))


def numbering():
    numbers = defaultdict(count().__next__)
    return numbers[(yield choice("ab"))], numbers["c"]


def precision():
    context = decimal.Context(prec=2)
    context.prec += yield choice((1, 2))
    return context.prec


def only_read():
    weights = array.array("i", [4, 5])
    return weights[(yield choice((0, 1)))]


def reset():
    global total
    total = 0


def global_added_to():
    global total
    reset()
    total += yield choice((1, 2))
    return total


@pytest.mark.parametrize(
    ("function", "warning"),
    [
        (cache_on_a_method, "cache of total .* Pass that function immutable"),
        (cache_of_a_function, "cache of weight"),
        (local_cache, "variable 'double' reaches a function with a cache.* Define that function outside"),
        (numbering, "variable 'numbers' reaches a live iterator"),
        (precision, "variable 'context' reaches a foreign object"),
        (only_read, "variable 'weights' .* If it never changes, read it from a global"),
        (global_added_to, "'total'.* Make it a local"),
    ],
)
def test_refused(function, warning, strategy):
    with pytest.warns(CompileWarning, match=warning):
        assert strategy(nondet(function, compiled=True)()).all() == strategy(nondet(function)()).all()


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_a_mock():
    @nondet(compiled=True)
    def mocking():
        server = MagicMock()
        server.send((yield choice("ab")))
        server.send((yield choice("cd")))
        return "".join(call.args[0] for call in server.send.call_args_list)

    assert mocking().all() == ["ac", "ad", "bc", "bd"]


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_an_ordered_dict_that_is_reordered_under_its_loop(program):
    @program
    def reordering():
        queue = OrderedDict(a=1, b=2, c=3)
        for name in queue:
            if name == "b" and (yield choice((0, 1))):
                queue.move_to_end("b", last=False)

    with pytest.raises(RuntimeError, match="mutated"):
        reordering().all()


@dataclass(unsafe_hash=True)
class Key:
    n: int


@pytest.mark.parametrize("make", [set, dict.fromkeys])
def test_a_key_that_is_taken_out_changed_and_put_back(make, strategy):
    def rekeying():
        keys, counts = [Key(0), Key(2)], defaultdict(int)
        held, seen = make(keys), []
        for _ in range(3):
            step = yield choice((1, 2, 3))
            seen.append([key in held for key in keys])
            if Key(keys[0].n + step) not in held:
                held.remove(keys[0]) if make is set else held.pop(keys[0])
                keys[0].n += step
                held.update(make(keys[:1]))
            counts[step] += 1
        return seen, sorted(key.n for key in held)

    assert strategy(nondet(rekeying, compiled=True)()).all() == strategy(nondet(rekeying)()).all()


def test_a_frozen_dataclass_that_the_program_thaws(strategy):
    @nondet(compiled=True)
    def thawing():
        stock = Stock("a", 0)
        object.__setattr__(stock, "quantity", (yield choice((1, 2, 3))) + stock.quantity)
        return stock

    assert sorted(stock.quantity for stock in strategy(thawing()).all()) == [1, 2, 3]
