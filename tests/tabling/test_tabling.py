"""Tabled programs, against a fixed point by hand and published counts."""

import math
import pickle
from fractions import Fraction
from itertools import count

import pytest

from nondet import (
    CompileWarning,
    LimitReached,
    ReplayError,
    UsageError,
    choice,
    choose,
    cost,
    fail,
    interleave,
    nondet,
    pick,
    record,
    require,
    visit,
)
from nondet.engine.budget import Budget
from nondet.tabling.shortcut import Shortcut
from tests.search.parallel.test_coordinator import Inline
from tests.tabling import oracle

tabled = nondet(tabled=True)


@pytest.fixture(params=["shortcut", "solver"])
def either_way(request, monkeypatch):
    if request.param == "solver":
        monkeypatch.setattr(Shortcut, "finish", lambda *_: False)


@tabled
def expression(text, at):
    """E -> E + E | 1, which gives where it ends."""
    if (yield choice((True, False))):
        middle = yield expression(text, at)
        require(text[middle : middle + 1] == "+")
        return (yield expression(text, middle + 1))
    require(text[at : at + 1] == "1")
    return at + 1


def parse(text):
    require((yield expression(text, 0)) == len(text))


@tabled
def climb(steps):
    if steps:
        step = yield choice([1, 2][:steps])
        yield cost(step + 1)
        yield climb(steps - step)


@tabled
def subtotal(n):
    return 0 if n == 0 else (yield subtotal(n - 1)) + (yield choice((0, n)))


def two_subtotals(n):
    first = yield subtotal(n)
    return first, (yield subtotal(first % 3))


def test_generated_systems():
    assert set(map(oracle.compare, range(150))) == {"few", "several", "endless"}


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_catalan_many_parses(program):
    assert program(parse)("+".join("1" * 21)).ways() == math.comb(40, 20) // 21 == 6_564_120_420
    assert program(parse)("1+1+1").all() == [None]
    assert program(parse)("1+").ways() == 0


def test_a_hundred_thousand_calls_deep():
    @tabled
    def down(n):
        return n and (yield down(n - 1)) + 1

    assert down(100_000).all() == [100_000]


def test_a_long_cycle_needs_no_recursion():
    @tabled
    def ring(n):
        if n == 4999 and (yield choice((True, False))):
            return "out"
        yield cost(1)
        return (yield ring((n + 1) % 5000))

    assert ring(0).detailed().all() == [("out", 4999, (0,))]


def test_counts_are_exact_and_are_made_only_when_asked_for(either_way):
    @tabled
    def doubling(n):
        if n:
            yield doubling(n - 1)
            yield doubling(n - 1)
        else:
            yield choice("ab")

    @tabled
    def then_spin():
        yield (then_spin() if (yield choice((True, False))) else doubling(12))

    assert doubling(12).ways() == 2**4096
    assert doubling(200).count() == 1
    assert then_spin().ways() == math.inf


def test_a_cycle_that_leads_to_no_solution_does_not_count():
    @tabled
    def spin():
        return (yield spin()) if (yield choice((True, False))) else "spun"

    @nondet
    def caller():
        require((yield (spin() if (yield choice((True, False))) else climb(3))) is None)

    assert caller().ways() == 3


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_each_call_is_searched_once_in_an_iteration(program, either_way):
    started = []

    @tabled
    def square(n):
        yield cost(Fraction(1, 3))
        started.append(n)
        return n * n

    def caller():
        return (yield square((yield choice((2, 3, 2))))) + (yield square(3))

    search = program(caller)().detailed()
    assert [found[:2] for found in search] == [(total, Fraction(2, 3)) for total in (13, 18, 13)]
    assert (started, search.count(), started) == ([2, 3, 2, 3], 3, [2, 3, 2, 3])


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_any_strategy_and_any_path(program, strategy):
    search = strategy(program(two_subtotals)(3)).detailed()
    found = sorted(search)
    assert [each.value for each in found] == [
        (a, b) for a in range(7) for b in ([0], [0, 1], range(4))[a % 3]
    ]
    assert [search.replay(each.path) for each in found] == found
    assert search.ways() == sum(2 ** (total % 3) for total in (0, 1, 2, 3, 3, 4, 5, 6))


def test_in_parallel():
    search = nondet(two_subtotals)(5).detailed()
    assert search.parallel(2, Inline()).all() == search.parallel(2).all() == search.all()
    assert subtotal(4).parallel(2, Inline()).all() == list(range(11))
    with pytest.raises(LimitReached, match="nodes=50"):
        subtotal(100).parallel(2, Inline()).limit(nodes=50).all()


def test_attempts_share_the_tables():
    run = climb(500).restarts(1).run()
    assert (next(run), nodes := run.stats.nodes, next(run), run.stats.nodes) == (None, nodes, None, nodes + 1)


def test_methods_keywords_and_decorating_again():
    class Stairs:
        @nondet(tabled=True, compiled=True)
        def climb(self, steps=0):
            if steps:
                yield self.climb(steps=steps - (yield choice([1, 2][:steps])))

    assert Stairs().climb(30).ways() == nondet(climb, compiled=True)(30).ways() == 1_346_269
    assert pickle.loads(pickle.dumps(climb))(30).ways() == 1_346_269


def test_equal_arguments_of_other_classes_are_other_calls(either_way):
    @tabled
    def named(value):
        return (yield choice([repr(value)]))

    @tabled
    def caller():
        return (yield named((yield choice([1, 1.0, True]))))

    assert caller().all() == ["1", "1.0", "True"]


def test_what_the_shortcut_leaves_to_the_solver():
    calls = []

    @tabled
    def unusual(n):
        first = yield pick([1, 2])
        yield record(calls.append, first)
        return first + choose((0, n))

    @tabled
    def caller(n):
        return (yield unusual(n)) if (yield choice((True, False))) else 0

    assert (caller(10).all(), calls) == ([0, 1, 2, 11, 12], [1, 2])


def test_within_a_thread_of_interleave():
    def thread(log):
        log.append((yield subtotal(1)))

    @nondet
    def race():
        yield interleave(thread(log := []), thread(log))
        return tuple(log)

    assert set(race()) == {(0, 0), (0, 1), (1, 0), (1, 1)}


def test_the_compiler_does_not_keep_a_table_for_an_object_that_changes():
    class Box:
        n = 0

    @tabled
    def inside(box):
        return (yield choice([box.n]))

    def caller():
        box = Box()
        box.n = yield choice((1, 2))
        return (yield inside(box))

    with pytest.warns(CompileWarning):
        assert nondet(caller, compiled=True)().all() == nondet(caller)().all() == [1, 2]


def test_explain_tree_and_why():
    assert str(subtotal(2).explain((3,))).splitlines()[0].endswith("subtotal(2): chose 3")
    assert "test_tabling.py" in str(subtotal(2).explain((3,)))
    assert subtotal(2).tree().nodes == 4
    lines = {cause.line for cause in expression("2", 0).why()}
    assert expression.__wrapped__.__code__.co_firstlineno + 7 in lines


@tabled
def endless_results():
    return (yield endless_results()) + 1 if (yield choice((True, False))) else 0


@tabled
def endless_calls(n=0):
    yield endless_calls(n + 1)


@tabled
def endless_options():
    require((yield choice(count())) < 0)


@tabled
def endless_branch():
    while True:
        yield choice((1,))


@pytest.mark.parametrize("endless", [endless_results, endless_calls, endless_options, endless_branch])
@pytest.mark.parametrize("limit", [{"nodes": 300}, {"seconds": 0.02}])
def test_limits(endless, limit, either_way):
    with pytest.raises(LimitReached, match=rf"limit\({next(iter(limit))}=.*the tabled call endless"):
        endless().limit(**limit).all()
    with pytest.raises(LimitReached):
        endless().limit(nodes=20, quiet=True).ways()


@pytest.mark.parametrize(
    ("endless", "words"),
    [(endless_results, "results"), (endless_calls, "calls"), (endless_branch, "choices")],
)
def test_guards(endless, words, either_way, monkeypatch):
    for guard in ("max_width", "max_calls", "max_depth"):
        monkeypatch.setattr(Budget, guard, 50)
    with pytest.raises(LimitReached, match=f"over 50 .*{words}"):
        endless().all()


def test_a_call_is_one_choice_to_a_limit_on_depth():
    assert subtotal(4).limit(depth=1).count() == 11


@pytest.mark.parametrize(
    ("instruction", "words"),
    [
        (lambda: visit(1), "visit cannot be used in a tabled program"),
        (lambda: climb([1]), r"hashable, and those of climb\(\[1\]\)"),
        (lambda: climb(1).bfs(), "cannot have its own"),
        (lambda: tabled(lambda: [])(), "must be plain"),
        (lambda: 5, "not an instruction"),
    ],
)
def test_misuse_names_a_line_and_cannot_be_caught(instruction, words, program, either_way):
    @tabled
    def wrong():
        yield instruction()

    def careless():
        try:
            yield wrong()
        except Exception:
            return "caught"

    for search in (wrong(), nondet(careless)()):
        with pytest.raises(UsageError, match=rf"test_tabling.py:\d+: .*{words}"):
            search.all()


def test_an_exception_names_the_calls(either_way):
    @tabled
    def share(n):
        return (yield share(n - 1)) if n else 1 // (yield choice((1, 0)))

    with pytest.raises(ZeroDivisionError) as caught:
        share(1).all()
    assert caught.value.__notes__[0] == "nondet: in the tabled call share(0), from share(1)"


def test_a_program_that_does_not_repeat_itself(either_way):
    sizes = count(2)

    @tabled
    def growing():
        return (yield choice(range(next(sizes))))

    with pytest.raises(ReplayError):
        growing().all()


def test_a_swallowed_failure(either_way):
    def swallow():
        try:
            fail()
        except BaseException:
            pass

    @tabled
    def careless():
        yield choice((1, 2))
        swallow()

    with pytest.raises(UsageError, match="swallowed"):
        careless().all()


def test_an_argument_that_each_run_makes_anew():
    @tabled
    def callee(thing):
        return choose((1, 2))

    @tabled
    def caller():
        return (yield callee(object()))

    with pytest.raises(UsageError, match="equals only itself"):
        caller().all()


def test_clean_up_runs_when_a_callee_raises():
    log = []

    def holding():
        try:
            yield broken()
        finally:
            log.append("released")

    @tabled
    def broken():
        yield choice([1 // 0])

    @tabled
    def caller():
        yield from holding()

    with pytest.raises(ZeroDivisionError):
        caller().all()
    assert log == ["released"]


def test_ways_without_tabling_and_with_visit():
    def total(part):
        n = (yield part(1)) + (yield choice((0, 1)))
        yield visit(n)
        return n

    assert nondet(total)(nondet(lambda n: choose((0, n)))).ways() == 3
    with pytest.raises(UsageError, match="visit"):
        nondet(total)(subtotal).ways()
    with pytest.raises(UsageError, match="improving"):
        climb(3).improving().ways()
