"""A strategy and some plug-ins from outside the package, with no edit to the core."""

import pytest

from nondet import LimitReached, UsageError, choice, visit
from nondet.engine.interface import Strategy
from nondet.engine.plugins import Observer, Plugin, Priority
from nondet.engine.points import Leaf
from nondet.search.search import with_plugin, with_strategy
from nondet.strategies import dfs


def bits():
    word = ""
    for _ in range(3):
        word += yield choice("01", label=len(word))
        yield visit(word)
    return word


WORDS = [f"{n:03b}" for n in range(8)]


@pytest.fixture
def search(program):
    return program(bits)()


class LastFirst(Strategy):
    """Keeps the choices on a stack, and goes on with the one that it found last."""

    name = "last_first"

    def __call__(self, engine, context):
        stack = [context.new_pass()]
        while stack:
            point = stack.pop()
            for found in engine.explore(point, point.depth + 1):
                if isinstance(found, Leaf):
                    yield found
                else:
                    stack.append(found)


def test_a_new_strategy(search):
    found = with_strategy(search, LastFirst()).detailed().all()
    assert [each.value for each in found] == ["110", "111", "100", "101", "010", "011", "000", "001"]
    assert all(search.replay(each.path) == each.value for each in found)


def test_a_strategy_gets_only_what_it_declares(search):
    search = with_strategy(search, LastFirst())
    with pytest.raises(UsageError, match=r"splits a depth-first search.*not last_first\(\)"):
        search.parallel(2)
    with pytest.raises(UsageError, match="has a position only under"):
        search.run().position  # noqa: B018


class Twice(Strategy):
    name, ends = "twice", False

    def __call__(self, engine, context):
        yield from dfs(engine, context)
        yield from dfs(engine, context)


def test_a_second_pass_starts_afresh_and_adds_to_the_counts(search):
    with with_strategy(search, Twice()).run() as run:
        assert (list(run), run.stats.nodes, run.stats.depth) == (WORDS * 2, 28, 3)
    with pytest.raises(UsageError, match=r"twice\(\) gives samples without end"):
        with_strategy(search, Twice()).all()


def test_passes_share_one_budget(search):
    limited = with_strategy(search, Twice()).limit(nodes=17)
    assert limited.limit(quiet=True).all() == [*WORDS, "000"]
    with pytest.raises(LimitReached, match="after 17 nodes"):
        limited.all()


class Reverse(Plugin):
    priority = Priority.REORDERS

    def on_choice(self, point, label):
        point.order = range(point.stop)[::-1]


class FirstTriedOnly(Plugin):
    """Leaves the choice with this label the option that it would have tried first."""

    priority = Priority.PICKS

    def __init__(self, label):
        self.label, self.taken = label, set()

    def on_choice(self, point, label):
        if label == self.label:
            self.taken.add(point.options[point.index_at(0)])
            point.stop = 1


def test_plugins_act_by_priority_whatever_the_order_of_attaching(search):
    picker = FirstTriedOnly(1)
    search = with_plugin(with_plugin(search, lambda context: picker), lambda context: Reverse())
    assert (search.all(), picker.taken) == (["111", "110", "011", "010"], {"1"})


class EveryFifth(Plugin):
    due = 0

    def __init__(self, context, seen):
        self.context, self.seen = context, seen

    def on_check(self, point):
        if self.context.nodes >= self.due:
            self.seen.append(self.context.nodes)
            self.due += 5


class Entries(Observer):
    def __init__(self, seen):
        self.seen = seen

    def enter(self, point, index, value):
        self.seen.append(value)


def test_each_iteration_has_plugins_with_a_state_of_their_own(search):
    checks, values = [], []
    checked = with_plugin(search, lambda context: EveryFifth(context, checks))
    assert (checked.all(), checked.count(), checks) == (WORDS, 8, [0, 5, 10] * 2)
    assert with_plugin(checked, lambda context: Entries(values)).all() == WORDS
    assert "".join(values) == "00011011001101"
