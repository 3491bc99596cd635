"""Nothing is lost, and nothing is doubled."""

import os
import re
import signal
import threading
import time
import traceback
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from itertools import count
from multiprocessing import get_context

import loky
import psutil
import pytest
from hypothesis import HealthCheck, given, settings

from nondet import (
    CompileWarning,
    LimitReached,
    NondetError,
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
from nondet.search.parallel import agenda
from puzzles.battleships import battleships
from puzzles.queens import queens
from puzzles.readers import battleships as boards
from puzzles.readers.segments import EXAMPLE
from puzzles.readers.text import split_lines
from tests.trees import nodes, solutions, trees, walk


class Inline(Executor):
    """Runs each task at once, on a budget of two nodes, so that small trees are split everywhere."""

    def submit(self, function, task):
        future = Future()
        future.set_result(function(task._replace(nodes=min(task.nodes, 2))))
        return future


@pytest.fixture(scope="module")
def pool():
    with loky.ProcessPoolExecutor(4) as executor:
        yield executor


def check_like_serial(search, tree, **how):
    serial = search.run()
    expected = list(serial)
    run = search.parallel(**how).run()
    assert list(run) == expected
    assert run.complete
    for name in ("nodes", "failures", "solutions", "depth"):
        assert getattr(run.stats, name) == getattr(serial.stats, name)
    assert search.parallel(**how).count() == len(solutions(tree))
    assert search.parallel(**how).best(None) == search.best(None)
    assert sorted(search.parallel(**how, ordered=False), key=lambda s: s.path) == solutions(tree)
    shallow = search.limit(depth=1, quiet=True).parallel(**how).run()
    assert list(shallow) == [s for s in expected if len(s.path) <= 1]
    assert shallow.complete == all(len(path) <= 1 for path in nodes(tree))


@pytest.mark.parametrize("workers", [1, 2, 4])
@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(trees)
def test_generated_programs(program, pool, workers, tree):
    search = program(walk)(tree).detailed()
    check_like_serial(search, tree, workers=workers, executor=pool)
    for order in (search, search.shuffled(3)):
        check_like_serial(order, tree, workers=workers, executor=Inline())


def test_private_pool_and_standard_executor(program):
    expected = queens(8).all()
    assert program(queens)(8).parallel(2).all() == expected
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        assert program(queens)(8).parallel(executor=executor).all() == expected


def test_records_and_models_travel(pool):
    @nondet
    def dice():
        roll = yield record(os.urandom, 8)
        return roll, (yield choice(range(50)))

    found = dice().detailed().parallel(executor=pool).all()
    assert len({solution.value[0] for solution in found}) == 1
    assert dice().replay(found[-1].path) == found[-1].value
    [board] = next(boards.read(split_lines("", boards.EXAMPLE), no_hints=True)).args
    assert nondet(battleships)(board).parallel(2, pool).count() == 89


@nondet
def numbers():
    return (yield choice(count()))


def workers_left():
    """Count this process's children, those that have ended and were never waited for too."""
    return len(psutil.Process().children())


def test_it_is_lazy_and_stops_its_workers():
    before = workers_left()
    for number in numbers().parallel(2):
        if number == 3000:
            break
    assert workers_left() == before

    @nondet
    def slow_after_first():
        if (yield choice(range(3))):
            time.sleep(600)

    assert slow_after_first().parallel(2).first() is None
    assert workers_left() == before


def test_buffers_are_bounded(monkeypatch):
    monkeypatch.setattr(agenda, "MAX_BUFFERED", 10)

    @nondet
    def barren_then_rich():
        if (yield choice((0, 1))):
            return (yield choice(count()))
        yield choice(range(600))
        yield choice(())

    with barren_then_rich().parallel(4, Inline()).run() as run:
        assert next(run) == 0
    assert run.stats.nodes < 600 + 2 + 200


def test_limits(pool):
    for limit in ({"nodes": 500}, {"seconds": 0.2}):
        with pytest.raises(LimitReached, match=next(iter(limit))):
            numbers().limit(**limit).parallel(executor=pool).count()

    @nondet
    def ever_cheaper():
        yield cost(1 / (1 + (yield choice(count()))))

    with pytest.raises(LimitReached) as limit:
        ever_cheaper().detailed().limit(nodes=50).parallel(executor=pool).best()
    assert limit.value.best.cost < 0.1


class Awkward(Exception):
    def __init__(self, code, text):
        super().__init__(f"{code} {text}")


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda: KeyError("k"), KeyError),
        (lambda: Awkward(1, "no"), Awkward),
        (lambda: ValueError(threading.Lock()), ValueError),
    ],
)
def test_exceptions_arrive_in_their_turn(pool, make, kind):
    @nondet
    def raising():
        if (x := (yield choice(range(9)))) == 6:
            raise make()
        return x

    found = []
    with pytest.raises(kind) as error:
        found.extend(raising().parallel(executor=pool))
    text = "".join(traceback.format_exception(error.value))
    assert (found, "on the path (6,)" in text, "raise make()" in text) == ([0, 1, 2, 3, 4, 5], True, True)


def test_what_cannot_be_parallel(pool):
    for search, message in [
        (lambda: nondet(lambda lock: 1)(threading.Lock()), "argument 1 of <lambda>, a lock"),
        (lambda: nondet(lambda: threading.Lock())(), "a solution cannot be pickled"),
        (lambda: nondet(lambda: (yield visit(1)))(), "visit"),
        (lambda: queens(4).bfs(), "not bfs"),
    ]:
        with pytest.raises(UsageError, match=message):
            search().parallel(executor=pool).all()
    with pytest.raises(UsageError, match="not fair"):
        queens(4).parallel().fair()


def test_one_warning_from_all_workers(pool):
    with pytest.warns(CompileWarning) as caught:
        assert nondet(lambda: choose(range(30)), compiled=True)().parallel(executor=pool).count() == 30
    assert len(caught) == 1


def team(people):
    chosen = []
    for person in people:
        if (yield choice([False, True])):
            chosen.append(person)
    return frozenset(chosen)


def test_a_loop_over_a_set_in_the_private_pool():
    assert len(set(nondet(team)(set("abcdefghijkl")).parallel(2))) == 2**12


def test_errors_that_one_process_would_not_meet_first():
    @nondet
    def pruned(error):
        if (yield choice([True, False])):
            require((yield choice(range(100))) == 99)
            yield cost(1)
            return {}["first"] if error else "cheap"
        yield cost(100)
        return 1 / 0

    assert pruned(False).parallel(2, Inline()).best() == "cheap"
    with pytest.raises(KeyError):
        pruned(True).parallel(2, Inline()).count()


def test_solutions_before_one_that_cannot_be_pickled(pool):
    search = nondet(lambda: n if (n := choose(range(30))) < 20 else threading.Lock())()
    assert search.parallel(1, pool).take(20) == list(range(20))


class Alternating(Executor):
    def __init__(self, executors):
        self.executors, self.turns = executors, count()

    def submit(self, *task):
        return self.executors[next(self.turns) % 2].submit(
            task[0], task[1]._replace(nodes=min(task[1].nodes, 3))
        )


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_workers_with_other_hash_seeds(program):
    class Name:
        def __init__(self, text):
            self.text = text

    @program
    def word(options):
        found = yield choice(options({f"w{i}" for i in range(20)}))
        return getattr(found, "text", found)

    with (
        loky.ProcessPoolExecutor(1, env={"PYTHONHASHSEED": "1"}) as one,
        loky.ProcessPoolExecutor(1, env={"PYTHONHASHSEED": "2"}) as other,
    ):
        assert word(set).parallel(2, Alternating([one, other])).all() == word(set).all()
        with pytest.raises(ReplayError, match="order of a set"):
            program(team)(set("abcdefgh")).parallel(2, Alternating([one, other])).all()
        patterns = lambda words: list(map(re.compile, words))  # noqa: E731
        for options in (
            list,
            patterns,
            lambda words: iter(list(words)),
            lambda words: list(map(Name, words)),
        ):
            with pytest.raises(ReplayError, match="order of a set"):
                word(options).parallel(2, Alternating([one, other])).all()


@nondet
def dying(marker):
    """Count 8 queens, and kill the worker in one branch: once, or with no marker every time."""
    columns = yield queens(8)
    if columns == [4, 0, 3, 5, 7, 1, 6, 2] and not (marker and os.path.exists(marker)):
        if marker:
            open(marker, "w").close()
        os.kill(os.getpid(), signal.SIGKILL)


def test_a_dead_worker_of_the_pool(tmp_path):
    run = dying(str(tmp_path / "died")).parallel(2).run()
    assert (run.count(), run.stats.nodes, (tmp_path / "died").exists()) == (92, 15720, True)


def test_a_branch_that_always_kills():
    with pytest.raises(NondetError, match=r"died.*prefix \(4, 0, 3, 5, 7, 1, 6, 2\)"):
        dying(None).parallel(2).count()


def test_the_command_spreads_instances(command):
    text = "\n".join([EXAMPLE, "ab | cd", EXAMPLE.replace("|", "| a").rpartition(" ")[0], EXAMPLE])
    result = command("segments", "-", "--json", "--workers", 2, stdin=text)
    assert [(line["instance"][-1], line["solutions"]) for line in result.lines] == [
        ("1", [1963]),
        ("3", []),
        ("4", [1963]),
    ]
    assert (result.status, command("queens", "--workers", 2, "--strategy", "bfs").status) == (2, 2)
    assert command("maze", "--workers", 2).status == 0
