"""The compiled engine gives what replay gives: by resuming where it must, and with one warning elsewhere."""

import importlib.util
import io
import traceback
from collections import Counter, OrderedDict, UserList, deque
from dataclasses import dataclass
from functools import cached_property
from itertools import count, groupby
from random import Random

import pytest

from nondet import CompileWarning, ReplayError, choice, choose, nondet, pick, record, require, visit
from nondet.compiler import crosscheck
from tests.compiler import fuzz


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_random_programs(first):
    ways = Counter(fuzz.compare(seed) for seed in range(first, first + 50))
    assert ways["barriers"] > 15 and ways["snapshots"] > 10 and ways["replay"] < 8


def both(function, strategy, *args):
    return [strategy(nondet(function, compiled=c)(*args)).detailed().all() for c in (False, True)]


def test_it_resumes_through_calls_and_closures(strategy, monkeypatch):
    monkeypatch.setattr(crosscheck, "IS_ON", False)
    starts = []

    def helper(seen):
        starts.append("helper")
        seen.append((yield choice("ab")))

    @nondet(compiled=True)
    def outer():
        starts.append("outer")
        seen = []
        yield from helper(seen)
        return "".join(seen) + (yield choice("cd"))

    assert sorted(strategy(outer())) == ["ac", "ad", "bc", "bd"]
    assert starts == ["outer", "helper"]


class Base:
    def step(self):
        self.log.append((yield choice("ab")))


class Derived(Base):
    __mark = "!"

    def step(self, times=2):
        self.log = []
        for _ in range(times):
            yield from super().step()
        return "".join(self.log) + self.__mark


def test_methods(strategy):
    replayed, resumed = both(Derived.step, strategy, Derived())
    assert resumed == replayed
    assert nondet(Derived().step, compiled=True)(1).all() == ["a!", "b!"]


@dataclass
class Node:
    items: list


class Stack(list):
    def clear(self):
        raise NotImplementedError


def growing_loop():
    todo = [1]
    for item in todo:
        if item < 3 and (yield choice((True, False))):
            todo.append(item + 1)
    return todo


def values_that_change_ahead():
    prices, seen = OrderedDict(a=1, b=2), []
    for price in prices.values():
        prices["b"] += yield choice((0, 10))
        seen.append(price)
    return seen


def objects_in_solutions():
    node = Node([])
    node.items.append((yield choice("ab")))
    node.items.append((yield pick({1, 2})))
    return node, node.items


def container_subclass():
    stack, queue = Stack(), deque()
    stack.name = ""
    for _ in range(2):
        stack.append((yield choice("ab")))
        stack.name += stack[-1]
        queue.appendleft(stack[-1])
    return list(stack), stack.name, list(queue)


def factory_state():
    def counter():
        total = 0

        def add():
            nonlocal total
            for _ in range(2):
                total += yield choice((1, 2))
            return total

        return add()

    return (yield from counter())


def row_shared_by_options():
    row, x = yield choice((row, x) for row in ([],) for x in range(3))
    row.append(x)
    return row


def dead_foreign_object():
    with io.StringIO("a\nb") as file:
        lines = file.read().split()
    return (yield choice(lines))


def lazy_wrapper():
    items = [1, 2]
    _, item = yield choice(enumerate(items))
    items.append(item * 10)
    yield choice((0, 1))
    return items


@dataclass(frozen=True)
class Frozen:
    @cached_property
    def cells(self):
        return [0, 0]


def cached_state():
    frozen = Frozen()
    frozen.cells[(yield choice((0, 1)))] = 1
    return list(frozen.cells)


class Keeper:
    def __add__(self, other):
        self.kept = other
        return self


def operator_that_keeps():
    items = [0]
    keeper = Keeper() + items
    items[0] = yield choice((1, 2))
    return list(keeper.kept)


def loops_over_other_sequences():
    total, table, fixed = 0, {1: 2, 3: 4}, sorted((2, 1))
    for items in (Stack([1]), UserList([2]), bytearray(b"a")):
        for item in items:
            total += item * (yield choice(key for key in reversed(table)))
    for item in fixed:
        total += item * (yield choice(enumerate(table)))[1]
    return total, fixed


def order_of_evaluation():
    log = []
    table = {log.append(1): (yield choice("ab")), **{2: log.append(2)}, (yield choice("cd")): list(log)}
    table[(yield choice((2, 3)))], *table["rest"] = len(log), (yield choice("e"))
    del table[(yield choice((None, 2)))]
    return table


@pytest.mark.parametrize(
    "function",
    [
        growing_loop,
        values_that_change_ahead,
        objects_in_solutions,
        container_subclass,
        factory_state,
        row_shared_by_options,
        dead_foreign_object,
        order_of_evaluation,
        lambda: [(yield choice("ab")), (yield choice("cd"))],
    ],
)
def test_resumes_without_warning(function, strategy):
    replayed, resumed = both(function, strategy)
    assert resumed == replayed
    assert len(resumed) > 1


@pytest.mark.parametrize(
    "function", [lazy_wrapper, cached_state, operator_that_keeps, loops_over_other_sequences]
)
def test_aliases_that_are_easy_to_miss(function, strategy):
    replayed, resumed = both(function, strategy)
    assert resumed == replayed


BUCKETS = [[], []]


def test_a_global_container_is_not_copied():
    @nondet(compiled=True)
    def bucket():
        return (yield choice(BUCKETS))

    assert list(map(id, bucket().all())) == list(map(id, BUCKETS))


def test_changes_from_outside_are_not_undone(strategy):
    @nondet(compiled=True)
    def any_of(nodes):
        return (yield choice(nodes))

    @nondet(compiled=True)
    def reporting(report):
        yield record(report, (yield choice("abc")))

    nodes, log = [Node([]) for _ in range(3)], []
    with pytest.warns(CompileWarning, match="takes its solutions"):
        for node in strategy(any_of(nodes)):
            node.items.append(1)
    with pytest.warns(CompileWarning, match="recorded function"):
        strategy(reporting(log.append)).all()
    assert (nodes, sorted(log)) == ([Node([1])] * 3, ["a", "b", "c"])


def put(board, mark):
    board[0][0] = mark


@pytest.mark.parametrize("by_helper", [False, True])
def test_a_move_made_and_unmade_in_an_argument(by_helper):
    def direct(board):
        require((yield choice(range(30))) in (0, 29))
        row = board[0]
        row[0] = 1
        seen = (yield choice("abc")), row[0]
        row[0] = 0
        return seen

    def indirect(board):
        require((yield choice(range(30))) == 29)
        put(board, 1)
        seen = (yield choice("abc")), board[0][0]
        put(board, 0)
        return seen

    board = [[0], *([n] for n in range(1000))]
    found = nondet(indirect if by_helper else direct, compiled=True)(board).all()
    assert (found[-3:], board[0]) == ([("a", 1), ("b", 1), ("c", 1)], [0])


def test_solutions_share_no_container():
    @nondet(compiled=True)
    def boxes():
        inner = []
        outer = [inner, inner]
        yield choice("ab")
        return outer

    one, other = boxes()
    assert one[0] is one[1] is not other[0]


def within_try():
    try:
        return (yield choice("ab"))
    finally:
        pass


def within_with():
    with io.StringIO() as file:
        return file.write((yield choice(["a", "bc"])))


def live_iterator():
    numbers = count()
    return (yield choice("ab")), next(numbers), (yield choice("cd")), next(numbers)


def loop_over_iterator():
    taken = ""
    for letter in iter("ab"):
        taken += letter * (yield choice((1, 2)))
    return taken


def foreign_object_late():
    a = yield choice(x for x in range(4))
    yield visit(a)
    noted = yield record(list, "x")
    dice = Random(a) if a == 2 else None
    return a, noted, (yield choice("ab")), dice and dice.random()


def choose_late():
    a = yield choice(range(4))
    yield visit(a)
    try:
        b = choose("xy") if a == 2 else None
    except Exception:
        b = "caught"
    return a, b


def helper_that_cannot():
    a = yield choice(range(3))
    return a, (yield from within_try()) if a == 1 else None


def spoilt_groups():
    _, group = yield choice(groupby("aab"))
    return list(group), (yield choice("xy"))


def global_state():
    global TOTAL
    TOTAL = 0
    TOTAL = TOTAL + (yield choice((1, 2)))
    TOTAL = TOTAL + (yield choice((1, 2)))
    return TOTAL


def own_class():
    class Tally:
        total = 0

    Tally.total += yield choice((1, 2))
    return Tally.total


@pytest.mark.parametrize(
    ("function", "reason", "line"),
    [
        (within_try, "`try`", 1),
        (within_with, "`with`", 1),
        (live_iterator, "live iterator", 2),
        (loop_over_iterator, "live iterator", 3),
        (foreign_object_late, "foreign object", 5),
        (choose_late, "choose", 4),
        (helper_that_cannot, "`try`", None),
        (spoilt_groups, "live iterator", 1),
        (global_state, "TOTAL", 2),
        (own_class, "class", 1),
    ],
)
def test_falls_back_with_one_warning(function, reason, line, strategy):
    replayed = strategy(nondet(function)()).detailed().run()
    resumed = strategy(nondet(function, compiled=True)()).detailed().run()
    with pytest.warns(CompileWarning, match=reason) as caught:
        assert list(resumed) == list(replayed)
    assert resumed.stats.nodes == replayed.stats.nodes
    assert [warning.filename for warning in caught] == [__file__]
    assert line is None or caught[0].lineno == function.__code__.co_firstlineno + line


def test_source_that_is_missing_or_changed(tmp_path):
    text = "from nondet import choice\ndef f():\n    return (yield choice((1, 2)))\n"
    exec(compile(text, "<no file>", "exec"), names := {})
    (path := tmp_path / "edited.py").write_text(text)
    spec = importlib.util.spec_from_file_location("edited", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    path.write_text(text.replace("1, 2", "3, 4"))
    for function, reason in ((names["f"], "not available"), (module.f, "has changed")):
        with pytest.warns(CompileWarning, match=reason):
            assert nondet(function, compiled=True)().all() == [1, 2]


def test_names_that_are_not_the_librarys():
    def make(require, options):
        def program():
            x = yield choice(options)
            require(x)
            y = yield choice("ab")
            return x + type(x)([y]) if isinstance(x, list) else x

        return nondet(program, compiled=True)()

    assert make(require, (0, 1)).all() == [1, 1]
    assert make(bool, (0, 1)).all() == [0, 0, 1, 1]
    assert make(bool, ([],)).all() == [["a"], ["b"]]


def test_changing_an_argument_and_changing_it_back_is_noticed():
    @nondet(compiled=True)
    def marking(seen):
        a = yield choice(range(99))
        if a == 70:
            seen.add(a)
            require((yield choice((0, 70))) not in seen)
            seen.discard(a)

    with pytest.raises(ReplayError, match="seen"):
        marking(set(range(100, 900))).all()


def test_tracebacks_show_the_users_line():
    @nondet(compiled=True)
    def dividing():
        x = yield choice((1, 0))
        return 1 / x

    with pytest.raises(ZeroDivisionError) as error:
        dividing().all()
    last = traceback.extract_tb(error.tb)[-1]
    assert (last.name, last.line) == ("dividing", "return 1 / x")
