"""`improving`, `deepening`, `beam` and `restarts`, against brute force."""

import gc
import heapq
import random
import signal
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nondet import (
    LimitReached,
    NoSolution,
    ReplayError,
    UsageError,
    choice,
    choose,
    cost,
    nondet,
    record,
    require,
    visit,
)
from nondet.strategies import iterative
from tests.bench.strategies import slide, slide_by_hand
from tests.search.parallel.test_coordinator import Inline
from tests.strategies.test_strategies import by_path, roam
from tests.trees import nodes, solutions, trees, walk

generated = settings(max_examples=60, suppress_health_check=list(HealthCheck))


@pytest.fixture
def short_attempts(monkeypatch):
    monkeypatch.setattr(iterative, "ATTEMPT_NODES", 1)


def priced(prices):
    yield cost(price := (yield choice(prices)))
    return price


def records_among(found, below=None):
    kept = []
    for each in found:
        if below is None or each[1] < below:
            kept.append(each)
            below = each[1]
    return kept


@generated
@given(trees, st.none() | st.integers(0, 8))
def test_improving(program, tree, below):
    search, expected = program(walk)(tree).detailed().improving(below), records_among(solutions(tree), below)
    assert search.all() == expected
    assert search.count() == len(expected)
    assert search.best(None) == (expected[-1] if expected else None)
    others = search.bfs(), search.fair(), search.best_first(), search.deepening(), search.beam(100)
    for other in (*others, search.restarts(1), search.parallel(2, Inline())):
        found = list(run := other.run())
        assert run.complete
        assert found == records_among(found, below)
        assert all(each in solutions(tree) for each in found)
        assert [each.cost for each in found[-1:]] == [each[1] for each in expected[-1:]]


@generated
@given(trees, st.integers(0, 3))
def test_deepening(program, tree, depth):
    search, expected = program(walk)(tree).detailed().deepening(), solutions(tree)
    found = list(run := search.run())
    assert (by_path(found), run.complete) == (expected, True)
    assert [each.cost for each in found] == sorted(paid for _, paid, _ in expected)
    if "cost" not in str(tree):
        assert found == search.bfs().all()
    run = search.limit(depth=depth, quiet=True).run()
    assert by_path(run) == [each for each in expected if len(each[2]) <= depth]
    assert run.complete == all(len(path) <= depth for path in nodes(tree))
    assert search.tree(10_000).nodes == len(nodes(tree))


@generated
@given(trees, st.integers(0, 12))
def test_a_limit_never_looks_like_an_answer(program, short_attempts, tree, limit):
    search, expected = program(walk)(tree).detailed().limit(nodes=limit), solutions(tree)
    for other in (search.deepening(), search.restarts(2), search.beam(100)):
        try:
            best = other.best(None)
        except LimitReached:
            continue
        assert (best and best.cost) == min((paid for _, paid, _ in expected), default=None)


def test_deepening_gets_past_an_endless_branch(program):
    def tally():
        n = 0
        while (yield choice((True, False))):
            n += 1
        return n

    assert program(tally)().deepening().take(4) == [0, 1, 2, 3]


def test_deepening_solves_a_sliding_puzzle():
    start = (1, 5, 2, 3, 9, 8, 6, 7, 4, 13, 0, 11, 12, 14, 10, 15)
    assert slide(start).deepening().first() == slide_by_hand(start)


def test_an_estimate_that_is_too_high_loses_no_solution(program):
    def boastful():
        first = yield choice((1, 2))
        yield cost(first, 10 * (first == 1))
        yield cost(second := (yield choice((0.1, 0.2))))
        return first, second

    assert sorted(program(boastful)().deepening()) == [(1, 0.1), (1, 0.2), (2, 0.1), (2, 0.2)]


@pytest.mark.parametrize("seed", range(8))
def test_visit_starts_afresh_in_each_pass(program, short_attempts, seed):
    rng = random.Random(seed)
    edges = [[(rng.randrange(7), rng.randint(0, 3) * (seed % 2)) for _ in range(2)] for _ in range(7)]
    least, heap = {}, [(0, 0)]
    while heap:
        paid, here = heapq.heappop(heap)
        if here not in least:
            least[here] = paid
            for there, length in edges[here]:
                heapq.heappush(heap, (paid + length, there))
    search = program(roam)(edges).detailed()
    assert {each.value: each.cost for each in search.deepening()} == least
    assert {each.value for each in search.beam(100)} == least.keys()
    assert {each.value for each in search.restarts(seed).take(30)} <= least.keys()


def test_records_under_deepening():
    calls = count()

    @nondet
    def early():
        return (yield record(next, calls)), choose("ab"), choose("cd")

    @nondet
    def late():
        if choose((True, False)):
            require((yield record(next, calls)) == 1)
        else:
            choose("ab")

    assert {found[0] for found in early().deepening()} == {0}
    with pytest.raises(ReplayError, match="each pass calls again"):
        late().deepening().all()


def beam_by_hand(prices, width):
    level, dropped = [(0, ())], False
    for row in prices:
        dropped |= len(level) > width
        kept = sorted(level, key=lambda entry: entry[0])[:width]
        level = [(paid + row[sum(path) % 3][i], (*path, i)) for paid, path in kept for i in range(3)]
    return level, dropped


def pay_along(prices):
    path = ()
    for row in prices:
        index = yield choice(range(3))
        yield cost(row[sum(path) % 3][index])
        path += (index,)


@pytest.mark.parametrize("width", [1, 2, 5, 81])
def test_beam(program, width):
    rng = random.Random(width)
    prices = [[[rng.randrange(6) for _ in range(3)] for _ in range(3)] for _ in range(5)]
    expected, dropped = beam_by_hand(prices, width)
    search = program(pay_along)(prices).detailed().beam(width)
    run = search.run()
    assert [each[1:] for each in run] == expected
    assert run.complete is not dropped
    assert search.best().cost == min(expected)[0]


def test_a_beam_that_dropped_anything_proves_nothing():
    def word(wanted):
        require(choose("ab") + choose("cd") in wanted)

    missed, found = nondet(word)(["bc"]).beam(1), nondet(word)(["ac"]).beam(1)
    assert (missed.all(), found.first(), found.best()) == ([], None, None)
    for answer in (missed.first, missed.exists, missed.best, missed.one, missed.ways, found.one):
        with pytest.raises(LimitReached, match=r"beam\(1\)"):
            answer()
    with pytest.raises(NoSolution):
        nondet(word)([]).beam(2).first()


@generated
@given(trees)
def test_restarts(program, short_attempts, tree):
    search, expected = program(walk)(tree).detailed().restarts("seed"), solutions(tree)
    samples = search.take(4)
    assert samples == search.take(4)
    assert all(each in expected for each in samples)
    assert len(samples) == (0 if not expected else 4 if nodes(tree) else 1)
    assert (search.best().cost if expected else None) == min((paid for _, paid, _ in expected), default=None)


def test_restarts_leave_a_barren_subtree():
    @nondet
    def needle():
        if choose(range(4)):
            for _ in range(60):
                choose((0, 1))
            require(False)

    assert [needle().restarts(seed).limit(nodes=20_000).first() for seed in range(5)] == [None] * 5
    assert list(map(iterative.luby, range(1, 16))) == [1, 1, 2, 1, 1, 2, 4, 1, 1, 2, 1, 1, 2, 4, 8]


def test_samples_are_not_taken_for_all_solutions():
    only = nondet(lambda: require(choose("ab") == "a") and "a")().restarts(1)
    assert only.one() == "a"
    for answer in (only.all, only.count, only.why):
        with pytest.raises(UsageError, match="without end"):
            answer()
    assert nondet(lambda: require(not choose("ab")))().restarts().all() == []
    with pytest.raises(LimitReached, match="nodes=9"):
        only.limit(nodes=9).all()


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_ctrl_c_keeps_the_best_so_far(program):
    def interrupted():
        if (price := (yield priced((5, 3, 1)))) == 1:
            raise KeyboardInterrupt
        return price

    with pytest.raises(KeyboardInterrupt) as caught:
        program(interrupted)().best()
    assert caught.value.best == 3
    assert "3, at cost 3" in caught.value.__notes__[0]


@pytest.fixture
def quiet_collector():
    """Python ignores a Ctrl-C within other tests' finalizers, or Hypothesis's callback on the collector."""
    callbacks = gc.callbacks.copy()
    gc.collect()
    gc.callbacks.clear()
    yield
    gc.callbacks.extend(callbacks)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="it needs a timer's signal")
@pytest.mark.usefixtures("quiet_collector")
def test_ctrl_c_at_any_moment_reaches_the_caller(program):
    def bits():
        for _ in range(40):
            yield cost((yield choice((1, 1))))
        yield cost(1)

    search, previous = (
        program(bits)().limit(seconds=60),
        signal.signal(signal.SIGVTALRM, signal.default_int_handler),
    )
    search.first()
    try:
        for _ in range(40):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.005)
                search.best()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def test_progress_shows_the_best_cost(capsys):
    assert nondet(priced)((5, 2.5, 4)).progress().best() == 2.5
    assert "best cost 2.5" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("modify", "words"),
    [
        (lambda search: search.beam(0), "width must be a whole number, 1 or more"),
        (lambda search: search.improving("3"), "below must be a number"),
        (lambda search: search.improving(float("nan")), "below must be a number"),
        (lambda search: search.restarts([]), "a seed is"),
        (lambda search: search.deepening().parallel(), "not deepening"),
        (lambda search: search.parallel().beam(2), "not beam"),
        (lambda search: search.restarts().parallel(), "not restarts"),
    ],
)
def test_refusals(modify, words):
    with pytest.raises(UsageError, match=words):
        modify(nondet(priced)((1,)))


def test_visit_gives_each_state_once_under_deepening(program):
    def grid():
        x = y = 0
        while (yield choice((True, False))):
            dx, dy, price = yield choice([(1, 1, 3), (1, 0, 1), (0, 1, 1)])
            x, y = x + dx, y + dy
            require(x < 3 and y < 3)
            yield cost(price)
            yield visit((x, y))
        return x, y

    assert sorted(program(grid)().deepening()) == [(x, y) for x in range(3) for y in range(3)]
