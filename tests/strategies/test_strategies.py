"""Every strategy and limit, against oracles."""

import heapq
import random
import tracemalloc
from itertools import count, islice

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nondet import LimitReached, NoSolution, TooManySolutions, choice, cost, fail, nondet, require, visit
from nondet.engine.budget import Budget
from tests.trees import nodes, solutions, trees, walk

generated = settings(max_examples=120, suppress_health_check=list(HealthCheck))


def by_path(found):
    return sorted(map(tuple, found), key=lambda solution: solution[2])


def bits(n):
    word = ()
    for _ in range(n):
        word += ((yield choice((0, 1))),)
    return word


@generated
@given(trees)
def test_orders(program, tree):
    search, expected = program(walk)(tree).detailed(), solutions(tree)
    assert search.all() == expected
    assert search.bfs().all() == sorted(expected, key=lambda s: (len(s[2]), s[2]))
    assert [s.cost for s in search.best_first()] == sorted(paid for _, paid, _ in expected)
    assert search.best(None) == min(expected, key=lambda s: s[1], default=None)
    assert [search.replay(path) for _, _, path in expected] == expected


@generated
@given(trees)
def test_answers_and_counts(program, strategy, tree):
    search, expected = strategy(program(walk)(tree)).detailed(), solutions(tree)
    run = search.run()
    assert by_path(run) == expected
    assert run.complete
    assert (run.stats.nodes, run.stats.solutions) == (len(nodes(tree)), len(expected))
    assert run.stats.depth == max(map(len, nodes(tree)), default=0)
    assert search.count() == len(expected)
    if expected:
        assert search.best().cost == min(paid for _, paid, _ in expected)


@generated
@given(trees, st.integers(0, 3))
def test_limits_never_look_like_exhaustion(program, strategy, tree, depth):
    search, expected, n = strategy(program(walk)(tree)).detailed(), solutions(tree), len(nodes(tree))
    assert by_path(search.limit(nodes=n)) == by_path(search.limit(nodes=n + 1)) == expected
    if n:
        with pytest.raises(LimitReached, match=f"nodes={n - 1}"):
            search.limit(nodes=n - 1).all()
    run = search.limit(depth=depth, quiet=True).run()
    assert by_path(run) == [s for s in expected if len(s[2]) <= depth]
    assert run.complete == all(len(path) <= depth for path in nodes(tree))


def roam(edges):
    here = 0
    yield visit(here)
    while not (yield choice((True, False))):
        here, length = yield choice(edges[here])
        yield cost(length)
        yield visit(here)
    return here


@pytest.mark.parametrize("seed", range(15))
def test_visit_keeps_least_costs(program, strategy, seed):
    rng = random.Random(seed)
    edges = [[(rng.randrange(8), rng.randrange(6)) for _ in range(rng.randrange(1, 4))] for _ in range(8)]
    for steps in (1, 2, 3, 8):
        expected, heap = {}, [(0, 0, 0)]
        while heap:
            paid, here, used = heapq.heappop(heap)
            if (here, used) not in expected:
                expected[here, used] = paid
                for there, length in edges[here] * (used < steps):
                    heapq.heappush(heap, (paid + length, there, used + 1))
        least = {here: paid for (here, _), paid in reversed(expected.items())}
        search = strategy(program(roam)(edges)).detailed()
        search = search if steps == 8 else search.limit(depth=2 * steps + 1, quiet=True)
        assert {s.value: s.cost for s in sorted(search, key=lambda s: -s.cost)} == least


def test_visit_compares_keys_not_hashes(program):
    @program
    def keys():
        key = yield choice((-1, -2, -1))
        yield visit(key)
        return key

    assert hash(-1) == hash(-2)
    assert keys().all() == [-1, -2]


def test_fair_passes_endless_options_and_branches(program):
    @program
    def needle():
        a = yield choice(count())
        while a == 0:
            yield choice([0])
        b = yield choice(count())
        require((a, b) == (40, 35))
        return a, b

    assert needle().fair().first() == (40, 35)


def test_best_prunes_and_stops_at_endless_options(program):
    @program
    def cheapest():
        yield cost(1)
        return (yield choice(count()))

    assert cheapest().best() == 0


def test_best_first_goes_deepest_on_ties(program):
    with program(bits)(30).best_first().run() as run:
        assert next(run) == (0,) * 30
    assert run.stats.nodes <= 60


def test_shuffled_depends_on_seed_and_path_alone(program):
    search = program(bits)(3)
    assert search.shuffled(1).all() == search.shuffled(1).all() != search.shuffled(2).all()
    assert [w[:3] for w in program(bits)(4).shuffled(1)][::2] == search.shuffled(1).all()
    unseeded = program(bits)(8).shuffled()
    assert unseeded.all() == unseeded.all() != program(bits)(8).shuffled().all()


def test_quiet_does_not_settle_answers(program):
    @program
    def late():
        x = yield choice(range(9))
        yield cost(9 - x)
        require(x >= 5)
        return x

    early, midway = late().limit(nodes=3, quiet=True), late().limit(nodes=6, quiet=True)
    assert (early.all(), early.take(2), early.count()) == ([], [], 0)
    for ask in (early.first, early.exists, early.one, early.best, midway.one, lambda: early.first(None)):
        with pytest.raises(LimitReached, match=r"test_strategies.py:\d+"):
            ask()
    assert midway.first() == 5
    with pytest.raises(LimitReached) as limit:
        midway.best()
    assert limit.value.best == 5
    with pytest.raises(TooManySolutions):
        late().one()
    with pytest.raises(NoSolution):
        nondet(lambda: fail())().first()


def forever():
    while True:
        yield choice((0, 1))


def test_time_limit(program, strategy):
    with pytest.raises(LimitReached, match="seconds"):
        strategy(program(forever)()).limit(seconds=0.05).all()


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_guards(program, monkeypatch):
    for guard in ("max_depth", "max_width", "max_frontier"):
        monkeypatch.setattr(Budget, guard, 50)

    @program
    def among(make):
        return (yield choice(make()))

    with pytest.raises(LimitReached, match="depth="):
        program(bits)(51).first()
    assert program(bits)(50).first() == program(bits)(60).limit(depth=60).first()[:50]
    with pytest.raises(LimitReached, match="dfs"):
        program(forever)().bfs().first()
    for order in ("bfs", "best_first", "shuffled"):
        for make in (count, lambda: range(51), lambda: iter(range(51))):
            with pytest.raises(LimitReached, match="fair"):
                getattr(among(make), order)().all()
        assert getattr(among(lambda: iter(range(50))), order)().count() == 50
        assert getattr(among(lambda: iter(range(60))), order)().limit(nodes=99).count() == 60


def test_dfs_memory_is_flat(program):
    run = program(bits)(40).run()
    tracemalloc.start()
    try:
        sizes = [(sum(1 for _ in islice(run, n)), tracemalloc.get_traced_memory()[0]) for n in (3000, 9000)]
    finally:
        tracemalloc.stop()
    assert sizes[1][1] < sizes[0][1] + 500_000
