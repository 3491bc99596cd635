"""Passes, hooks, monitors and observers, as a new strategy or feature would use them."""

import pytest

from nondet import choice, visit
from nondet.compiler.engine import Compiled
from nondet.engine.interface import Observer
from nondet.engine.replay import Replay
from nondet.search.run import serial
from nondet.search.search import make_search
from nondet.search.settings import Settings
from nondet.strategies.queues import dfs


def bits():
    word = ""
    for _ in range(3):
        word += yield choice("01")
        yield visit(word)
    return word


WORDS = [f"{n:03b}" for n in range(8)]


@pytest.fixture(params=[Replay, Compiled])
def settings(request):
    return Settings(request.param)


def solutions(settings, context):
    return list(serial(make_search(bits, (), {}, settings), settings, context))


def twice(engine, context):
    yield from dfs(engine, context)
    yield from dfs(engine, context)


def test_a_second_pass_starts_afresh_and_adds_to_the_counts(settings):
    settings = settings._replace(strategy=twice)
    assert solutions(settings, context := settings.context()) == WORDS * 2
    assert (context.nodes, context.depth) == (28, 3)


def test_passes_share_one_budget(settings):
    settings = settings._replace(strategy=twice, nodes=17)
    assert solutions(settings, context := settings.context()) == [*WORDS, "000"]
    assert (context.nodes, context.budget.left_out) == (17, 0)


class Counter(Observer):
    entered = 0

    def enter(self, point, index, value):
        self.entered += 1


def test_attachments_compose(settings):
    def first_bit_is_one(point):
        point.next = 1 if point.depth == 0 else point.next

    def last_bit_is_zero(point):
        point.stop = 1 if point.depth == 2 else point.stop

    context, depths, counters = settings.context(), ([], []), [Counter(), Counter()]
    context.hooks += [first_bit_is_one, last_bit_is_zero]
    context.monitors += [lambda point, seen=seen: seen.append(point.depth) for seen in depths]
    context.observers += counters
    assert solutions(settings, context) == ["100", "110"]
    assert [counter.entered for counter in counters] == [5, 5]
    assert depths == ([0, 1, 2, 1, 2],) * 2
