"""Whenever a search switches engines, it gives what replay gives. Where that is not proved, it says why."""

import importlib.util
import linecache
import signal
import subprocess
import sys
import traceback
import tracemalloc
from collections import Counter, defaultdict
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from unittest import mock

import pytest

from nondet import CompileWarning, LimitReached, ReplayError, choice, cost, nondet, require
from nondet.compiler.link import listing
from nondet.engine.plugins import Plugin
from puzzles.maze import Grid, maze
from puzzles.queens import queens
from puzzles.twophase import start, twophase
from tests.compiler import fuzz, programs


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_random_programs(first):
    assert Counter(fuzz.compare(seed) for seed in range(first, first + 50))["compiled"] >= 12


def outcome(function, strategy, compiled, *arguments):
    run = strategy(nondet(function, compiled=compiled)(*arguments)).detailed().run()
    return list(run), run.stats.nodes, run.stats.failures


@pytest.mark.parametrize(
    "name",
    """growing_loop objects_in_solutions row_shared_by_options lazy_wrapper with_methods with_a_heap kept_iterator
    changing_reads changes_of_several_kinds attribute_of_a_tuple identity_of_a_cache
    values_of_an_ordered_dict all_over_a_set""".split(),
)
def test_resumed(name, strategy):
    function = getattr(programs, name)
    assert outcome(function, strategy, True) == outcome(function, strategy, False)


REFUSED = {
    "a_copy_with_holes": "lazily from a dict",
    "counting_in_floats": "cannot go back",
    "formatting_a_defaultdict": "by formatting",
    "keys_that_move": "lazily from a dict",
    "large_heap": "replay is faster",
    "set_in_a_pair": "set whose order",
    "set_in_a_pattern": "set whose order",
    "solutions_with_sets": "cannot be copied",
    "wording_of_an_error": "except ... as",
    "attribute_of_a_class": "uses type",
    "attribute_of_a_function": "with a decorator",
    "cache_of_a_function": "as a key for later branches",
    "cache_on_a_method": "can call total",
    "cached_state": "cached property cells",
    "catching_everything": "BaseException",
    "choose_late": "can call choose",
    "class_of_an_object": "uses the attribute",
    "container_subclass": "can call Stack",
    "factory_state": "inner generator function",
    "foreign_object_late": "can call record",
    "frozen_in_name_only": "can call getattr",
    "frozenset_that_becomes_a_set": "set whose order",
    "global_added_to": "outer variable 'total'",
    "global_list": "changes a list that it has not made",
    "global_state": "outer variable 'TOTAL'",
    "helper_that_cannot": "`finally`",
    "kept_method": "keeps the method append",
    "library_call": "can call Random",
    "live_iterator": "keeps an iterator",
    "loop_over_iterator": "cannot go back",
    "member_replaced_by_an_equal_one": "set whose order",
    "numbering": "attribute __next__",
    "operator_that_keeps": "__add__ may change an object",
    "order_of_a_set": "set whose order",
    "order_of_evaluation": "unusual place",
    "own_class": "class definition",
    "printing": "can call print",
    "returns_an_inner_generator": "no generator function",
    "sly_property": "next may change an object",
    "spoilt_groups": "can call groupby",
    "values_that_change_ahead": "OrderedDict",
    "within_with": "`with`",
}


@pytest.mark.parametrize("name", REFUSED)
def test_replayed(name, strategy):
    function = getattr(programs, name)
    expected = outcome(function, strategy, False)
    with pytest.warns(CompileWarning, match=REFUSED[name]) as caught:
        assert outcome(function, strategy, True) == expected
    assert [warning.filename for warning in caught] == [programs.__file__]
    with fuzz.switching_at(1):  # With no option set, there is no warning.
        assert outcome(function, strategy, None) == expected


@pytest.mark.parametrize(
    "search", [queens(4), twophase(start()), maze(Grid(("..",)), (0, 0), ((0, 1),))], ids=repr
)
def test_puzzles_that_are_compiled(search):
    with fuzz.switching_at(0), search.run() as run:
        assert run.count() > 0 and run.engine == "compiled"


def test_a_run_and_a_time_limit_name_the_engine():
    def endless():
        print(end="")
        while True:
            require((yield choice((0, 1))))

    line = endless.__code__.co_firstlineno + 1
    with fuzz.switching_at(0), pytest.raises(LimitReached, match=f"was replay, because .*print.*py:{line}"):
        nondet(endless)().limit(seconds=0.3).all()
    assert nondet(endless, compiled=False)().run().engine == "replay"


def test_why_a_tabled_search_is_replayed():
    @nondet(tabled=True)
    def ring(n):
        return (yield choice((0, 1))) or (yield ring(1 - n))

    for search, reason in ((ring(0), "a cycle"), (distance("abcd", "bc").limit(nodes=999), "limit on nodes")):
        with search.run() as run:
            assert run.count() == 1 and reason in run.engine


def test_a_short_search_does_not_load_the_compiler():
    code = """
import sys
from nondet import choice, nondet
from nondet.search import engines
engines.PATIENCE = float(sys.argv[1])
from puzzles.queens import queens
print(queens(6).count(), "nondet.compiler" in sys.modules)
"""
    for patience, expected in (("600", "4 False"), ("0", "4 True")):
        assert subprocess.check_output([sys.executable, "-c", code, patience], text=True).strip() == expected


class Graph:
    def __init__(self, edges):
        self.next = defaultdict(list)
        for one, other in edges:
            self.next[one].append(other)

    def walk(self, steps):
        route = [0]
        for _ in range(steps):
            route.append((yield choice(self.next[route[-1]])))
        return route


def test_the_constructor_of_an_argument_does_not_matter(strategy):
    graph = Graph([(0, 1), (1, 0), (1, 1)])
    assert outcome(graph.walk, strategy, True, 4) == outcome(graph.walk, strategy, False, 4)


def test_a_change_by_the_consumer_is_noticed_as_replay_notices_it():
    def found(compiled):
        banned = []

        def words():
            known = len(banned)
            return (yield choice("ab")) + (yield choice("ab")), known

        with fuzz.switching_at(0), pytest.raises(ReplayError, match="'banned' has changed"):
            banned.extend(nondet(words, compiled=compiled)())
        return banned

    assert found(None) == found(False)


class Shop:
    def __init__(self):
        self.prices = [1] * 200
        self.shelves = [{"price": 1} for _ in range(20)]
        self.stock = Counter(range(20))


@pytest.mark.parametrize("then_counts", [False, True])
@pytest.mark.parametrize(
    "edit", ["long list", "deep dict", "counter", "helper", "library function", "default", "keyword"]
)
def test_any_change_by_the_consumer_counts_from_the_next_node(strategy, edit, then_counts):
    def found(compiled):
        shop, choose_from = Shop(), min

        def tax(rate=0, *, extra=0):
            return rate + extra

        def bill():
            a = yield choice(range(4))
            price = shop.prices[a] + shop.shelves[a]["price"] + shop.stock[a] + tax() + choose_from(0, 1)
            b = yield choice(range(8))
            require(price == 3 or b % 2)
            return a, b, price

        # An audit would end both searches with an error, and so hide a difference between them.
        with fuzz.switching_at(0), mock.patch("nondet.search.run.Leaks", lambda *_: Plugin()):
            run = strategy(nondet(bill, compiled=compiled)()).run()
            early = [next(run) for _ in range(10)]
            assert (run.engine == "compiled") == (compiled is None)
            for index in range(4):
                shop.prices[index] += edit == "long list"
                shop.shelves[index]["price"] += edit == "deep dict"
                shop.stock[index] += edit == "counter"
            if edit == "default":
                tax.__defaults__ = (1,)
            tax.__kwdefaults__["extra"] += edit == "keyword"
            tax = (lambda: 1) if edit == "helper" else tax
            choose_from = max if edit == "library function" else min
            return early, run.count() if then_counts else list(run)

    assert found(None) == found(False)


def rows_and_cells():
    rows = [dict.fromkeys(range(50), 1) for _ in range(100)]

    @nondet(compiled=True)
    def cells():
        first = rows[(yield choice(range(100)))][0]
        return first + (yield choice(range(50)))

    return rows, cells()


@pytest.mark.parametrize("when", [1010, 3333, 4990])
def test_a_change_that_is_seen_late_is_an_error(strategy, when):
    rows, search = rows_and_cells()
    with pytest.raises(ReplayError, match="may mix the old with the new"):
        for number, _ in enumerate(strategy(search)):
            rows[99][0] += number == when


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
@pytest.mark.parametrize("is_late_too", [False, True])
def test_a_change_that_is_seen_at_once_hides_no_earlier_one(is_late_too):
    rows, search = rows_and_cells()
    with pytest.raises(ReplayError, match="may mix") if is_late_too else nullcontext():
        for number, _ in enumerate(search):
            rows[66][0] += is_late_too and number == 3310
            if number == 3320:
                rows.append({})
        assert number == 4999


class Incomparable:
    def __eq__(self, other):
        raise ValueError("it is like an array")


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_an_attribute_may_be_replaced_by_what_cannot_be_compared(strategy):
    town, found = Town(toll=1), []

    @nondet(compiled=True)
    def pairs():
        return (yield choice(range(5))), (yield choice(range(5))) + town.toll

    for pair in strategy(pairs()):
        found.append(pair)
        if len(found) == 12:
            town.visits = Incomparable()
    assert sorted(found) == [(a, b + 1) for a in range(5) for b in range(5)]


@dataclass
class Town:
    toll: int
    visits: int = 0

    @cached_property
    def label(self):
        return f"toll {self.toll}"


class Planner:
    def __init__(self):
        self.towns, self.good = [Town(toll) for toll in range(70)], {"totals": []}

    @nondet(compiled=True)
    def trips(self):
        return (yield choice(self.towns)).toll + (yield choice(self.towns)).toll


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_a_late_change_that_the_program_cannot_read_is_no_error(strategy):
    planner = Planner()
    for number, total in enumerate(strategy(planner.trips())):
        if number >= 3000:
            planner.good["totals"].append((total, planner.towns[3].label))
            planner.towns[5].visits += 1
    assert len(planner.good["totals"]) == 1900


def test_a_late_change_to_an_attribute_that_the_program_reads_is_an_error():
    planner = Planner()
    with pytest.raises(ReplayError, match=r"has (been )?changed"):
        for number, _ in enumerate(planner.trips()):
            planner.towns[69].toll += number == 4890


def test_a_consumer_may_change_large_data_as_it_stops():
    rows, search = rows_and_cells()
    with mock.patch("nondet.search.run.Leaks", lambda *_: Plugin()), search.run() as run:
        assert len([next(run) for _ in range(3000)]) == 3000
        rows[99][0] = 2
    assert run.engine == "compiled"


BUCKETS = [[], []]


def test_solutions_share_only_what_the_program_has_not_made():
    @nondet(compiled=True)
    def boxes():
        inner = []
        outer = [inner, inner]
        return [*outer, (yield choice(BUCKETS))]

    one, other = boxes()
    assert one[0] is one[1] is not other[0]
    assert one[2] is BUCKETS[0] and other[2] is BUCKETS[1]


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


@pytest.mark.skipif(not hasattr(linecache, "_register_code"), reason="this Python's prompt keeps no source")
def test_the_prompt():
    typed = "from nondet import *\ndef f():\n    return (yield choice('ab'))\n\n"
    typed += "print(nondet(f, compiled=True)().all())\n"
    done = subprocess.run([sys.executable, "-Werror", "-qi"], input=typed, capture_output=True, text=True)
    assert done.stdout.strip() == "['a', 'b']", done.stderr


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


def test_an_error_is_reported_as_replay_reports_it():
    @nondet(compiled=True)
    def asserting():
        word = (yield choice("ab")) * 2
        assert word == "aa"

    with pytest.raises(AssertionError, match="'bb' == 'aa'") as error:
        asserting().all()
    assert error.value.__notes__ == ["nondet: on the path (1,), which chose 'b'"]
    assert traceback.extract_tb(error.tb)[-1].name == "asserting"


@nondet(tabled=True)
def distance(one, other):
    if not one or not other:
        yield cost(len(one) + len(other))
        return
    i, j = yield choice([(1, 1), (0, 1), (1, 0)])
    yield cost(i != j or one[0] != other[0])
    yield distance(one[i:], other[j:])


@pytest.mark.parametrize("node", [0, 1, 5, 40])
def test_tabled_programs(node):
    with fuzz.switching_at(node), distance("kitten", "sitting").detailed().run() as run:
        assert ([each.cost for each in run], run.engine) == ([3], "compiled")
        assert distance("abc", "abc").ways() == 63  # It is the Delannoy number D(3, 3).
    replayed = nondet(distance, compiled=False)("kitten", "sitting").run()
    assert (replayed.count(), replayed.stats.nodes) == (1, run.stats.nodes)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="this system has no timers that signal")
@pytest.mark.parametrize(
    "search", [nondet(queens, compiled=True)(30), nondet(distance, compiled=True)("a" * 3000, "b" * 3000)]
)
def test_a_timeout_by_signal_is_not_taken_for_an_error_of_the_program(search):
    def time_out(*arguments):
        raise TimeoutError

    before = signal.signal(signal.SIGVTALRM, time_out)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
    try:
        with pytest.raises(TimeoutError):
            search.limit(seconds=30).count()
    finally:
        signal.signal(signal.SIGVTALRM, before)


def test_listings():
    assert "def solve0" in listing(distance("a", "b"))
    assert "replayed, because it can call print" in listing(nondet(programs.printing)())


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_grows_no_faster_than_the_depth():
    @nondet(compiled=True)
    def growing(depth):
        seen = set()
        for level in range(depth):
            require((yield choice((0, 1))))
            seen.add(level)
        return len(seen)

    growing(1).first()
    assert peak_bytes(growing(20_000).first) < 20 * peak_bytes(growing(2000).first)
