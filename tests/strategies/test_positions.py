"""Stop anywhere, and go on: each solution comes exactly once."""

import ast
import json
import random
import signal
import subprocess
import sys
from itertools import count, islice

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nondet import ReplayError, UsageError, choice, choose, nondet, record, threads, visit
from nondet.domains import solve
from nondet.search.parallel import worker
from puzzles.queens import queens
from tests.conftest import ROOT
from tests.search.parallel.test_coordinator import Inline
from tests.strategies.test_long_searches import priced
from tests.tabling.test_tabling import two_subtotals
from tests.trees import nodes, trees, walk

generated = settings(max_examples=40, suppress_health_check=list(HealthCheck))
unrecorded_trees = trees.filter(lambda tree: "record" not in str(tree))
ORDERS = {
    "dfs": lambda search: search,
    "shuffled": lambda search: search.shuffled(3),
    "improving": lambda search: search.improving(),
    "to a depth": lambda search: search.limit(depth=2, quiet=True),
}


def in_steps(search, stop):
    """Return the solutions, resuming a search whose next run `stop` has made and cut short."""
    found, position = [], ()
    for _ in range(10_000):
        run = stop(search.after(position), found)
        if run.position == position:
            return found
        position = run.position
    raise AssertionError("it gets no further")


def after_nodes(limit):
    def stop(search, found):
        found += (run := search.limit(nodes=limit, quiet=True).run())
        return run

    return stop


def after_one_solution(search, found):
    with search.run() as run:
        found += islice(run, 1)
    return run


@pytest.mark.parametrize("order", ORDERS)
@generated
@given(tree=unrecorded_trees)
def test_stopping_at_every_node_and_every_solution(program, order, tree):
    search = ORDERS[order](program(walk)(tree).detailed())
    expected = search.all()
    assert in_steps(search, after_nodes(1)) == in_steps(search, after_one_solution) == expected
    for limit in range(len(nodes(tree)) + 1):
        run = search.limit(nodes=limit, quiet=True).run()
        assert [*run, *search.after(run.position)] == expected


@pytest.mark.parametrize("order", ["dfs", "shuffled", "to a depth"])
@generated
@given(tree=unrecorded_trees, seed=st.integers(0, 99))
def test_in_parallel_and_back(order, tree, seed):
    search, rng = ORDERS[order](nondet(walk)(tree).detailed()), random.Random(seed)

    def stop(search, found):
        return after_one_solution(search.parallel(2, Inline()) if rng.random() < 0.7 else search, found)

    expected, parallel = search.all(), search.parallel(2, Inline())
    assert in_steps(parallel, after_nodes(1)) == expected
    found, position = [], ()
    for _ in expected:
        position = stop(search.after(position), found).position
        assert parallel.after(position).count() == len(expected) - len(found)
    assert found == expected


def test_a_time_slice_that_is_over_at_once_still_gets_further(program, monkeypatch):
    """On a busy machine, a worker may be held up for longer than its slice before it tries a node."""
    monkeypatch.setattr(worker, "_WORK_PER_SETUP", 0)
    tasks = count()

    class HeldUp(Inline):
        def submit(self, function, task):
            assert next(tasks) < 1000, "it gets no further"
            return super().submit(function, task._replace(seconds=0))

    search = program(queens)(4)
    assert in_steps(search.parallel(2, HeldUp()), after_nodes(1)) == search.all()


def test_with_real_workers_and_in_another_process():
    search = queens(7).shuffled()
    with search.parallel(2).run() as run:
        first = [next(run) for _ in range(13)]
    code = f"from puzzles.queens import queens; print(queens(7).shuffled().after({run.position}).all())"
    printed = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, check=True).stdout
    assert first + json.loads(printed) == search.all()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="it needs a timer's signal")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_at_any_moment(program):
    search, rng, is_armed = program(queens)(7).shuffled(1), random.Random(1), False
    expected = search.all()

    def interrupt(number, frame):
        if is_armed:
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        for _ in range(15):
            found, run = [], search.run()
            try:
                is_armed = True
                signal.setitimer(signal.ITIMER_VIRTUAL, rng.uniform(0.0001, 0.01))
                for solution in run:
                    found.append(solution)
                is_armed = False
            except KeyboardInterrupt:
                is_armed = False
            assert found + search.after(run.position).all() == expected
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def test_the_way_down_is_not_counted():
    list(run := queens(6).limit(nodes=100, quiet=True).run())
    list(rest := queens(6).after(run.position).run())
    list(whole := queens(6).run())
    assert (rest.stats.nodes, rest.complete) == (whole.stats.nodes - 100, True)


def test_tables_and_domains():
    def rules(model):
        model.all_different(cells := [model.variable(range(3)) for _ in range(3)])
        return cells

    for search in (solve(rules), nondet(two_subtotals)(3)):
        assert in_steps(search, after_one_solution) == search.all()


def test_a_position_carries_the_bound():
    with nondet(priced)((5, 2.5, 4, 1, 3)).improving().run() as run:
        assert (next(run), next(run)) == (5, 2.5)
    assert nondet(priced)((5, 2.5, 4, 1, 3)).after(run.position).all() == [1]


def test_stored_positions_still_open():
    """Users keep positions, so never change these."""
    plain, shuffled = (
        (0, 2, 5, 1, 4, 0, 4, 138812, 903634),
        (1, 3349669150, 90656334, 3, 0, 1, 0, 5, 3, 138812, 954120),
    )
    assert queens(6).after(plain).all() == queens(6).all()[2:]
    assert queens(6).after(shuffled).all() == queens(6).shuffled(1).all()[2:]
    assert nondet(priced)((5, 2.5, 4, 1)).after((40, 5, 2, 2, 798008, 497696)).all() == [1]


def test_what_a_limit_on_depth_has_cut_is_not_forgotten():
    search = nondet(lambda: choose("ab") if choose((True, False, False)) else "c")()
    with search.limit(depth=1).run() as run:
        next(run)
    with pytest.raises(UsageError, match=r"limit\(depth=1\)"):
        search.after(run.position).all()
    rest = search.after(run.position).limit(depth=1, quiet=True).run()
    assert (list(rest), rest.complete) == (["c"], False)


def visiting():
    yield visit((yield choice("aba")))


def recording():
    yield choice((yield record(list, "ab")))


def racing():
    log = []
    threads.run(lambda: log.append(1), lambda: log.append(2))


@pytest.mark.parametrize(
    ("search", "words"),
    [
        (nondet(visiting)(), "visit"),
        (nondet(recording)(), "record"),
        (nondet(recording)().parallel(2, Inline()), "record"),
        (nondet(racing)(), "threads"),
        (queens(4).bfs(), "only under dfs"),
        (queens(4).parallel(2, Inline(), ordered=False), "in order"),
    ],
)
def test_runs_with_no_position(search, words):
    with search.run() as run:
        next(run)
    with pytest.raises(UsageError, match=words):
        _ = run.position


def test_positions_that_do_not_fit(program):
    with queens(6).run() as run:
        next(run)
    position = run.position
    for wrong in ((0, 1, 2), position[:-1], (1, *position[1:]), "0,1", 5):
        with pytest.raises(UsageError, match="whole and unchanged"):
            queens(6).after(wrong)
    for size in (2, 5, 7):
        for search in (program(queens)(size), queens(size).parallel(2, Inline())):
            with pytest.raises(ReplayError, match="other arguments") as refusal:
                search.after(position).all()
            unchecked = ast.literal_eval(str(refusal.value).partition("write after")[2])
            with pytest.raises(ReplayError, match="does not fit"):
                search.after(unchecked).all()
    with pytest.raises(UsageError, match="not bfs"):
        queens(6).after(position).bfs()
    with pytest.raises(UsageError, match="no other order"):
        queens(6).after(position).shuffled(1).all()
