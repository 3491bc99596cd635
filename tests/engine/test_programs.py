"""Calls, `choose`, and searches that are live together."""

import asyncio
import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from nondet import ReplayError, UsageError, choice, choose, fail, nondet, note, require
from puzzles.queens import queens


def test_deep_recursion(program):
    @program
    def down(n):
        if n == 0:
            return (yield choice((1, 2)))
        return 1 + (yield down(n - 1))

    assert down(20_000).all() == [20_001, 20_002]


def test_long_path(program):
    @program
    def long():
        total = 0
        for _ in range(100_000):
            total += yield choice((1, 2))
        return total

    first, second = long().detailed().take(2)
    assert (first.value, second.value, second.path[-2:]) == (100_000, 100_001, (0, 1))
    assert long().replay(second.path) == 100_001


def test_exceptions_pass_through_calls():
    @nondet
    def risky():
        return 1 / (yield choice((0, 1)))

    @nondet
    def careful():
        try:
            return (yield risky())
        except ZeroDivisionError:
            return (yield choice("ab")), (yield choice("c"))

    assert careful().all() == [("a", "c"), ("b", "c"), 1]


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_zipped_nested_and_threaded(program):
    expected = queens(6).all()
    again = program(queens)
    assert list(zip(again(6), again(6).bfs(), strict=True)) == list(zip(expected, expected, strict=True))

    @program
    def unsolvable():
        n = yield choice(range(1, 7))
        require(not again(n).exists())
        return n

    assert unsolvable().all() == [2, 3]
    pairs = nondet(lambda: (choose(range(30)), choose(range(30))))()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(list, [pairs] * 8)) == [list(product(range(30), repeat=2))] * 8


def test_choose_mixes_with_yields(strategy):
    def flaky():
        try:
            return choose("ab")
        except Exception:
            return "caught"

    @nondet
    def mixed():
        return flaky(), (yield choice("cd")), (yield nondet(flaky)()), choose(iter("ef"))

    assert sorted(strategy(mixed())) == list(product("ab", "cd", "ab", "ef"))


def test_a_handler_cannot_hide_a_replay_error():
    options = [1, 2]

    @nondet
    def retrying():
        options.append(0)
        try:
            return choose(options)
        except Exception:
            return "hidden"

    with pytest.raises(ReplayError):
        retrying().all()


def test_choose_in_asyncio_tasks(strategy):
    async def task():
        await asyncio.sleep(0)
        value = choose((0, 1, 2))
        require(value != 1)
        return value

    async def both():
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(task()) for _ in range(2)]
        return [done.result() for done in tasks]

    assert sorted(strategy(nondet(lambda: asyncio.run(both()))())) == [[0, 0], [0, 2], [2, 0], [2, 2]]


def test_choose_from_another_thread():
    @nondet
    def threaded():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(choose, [1]).result()

    with pytest.raises(UsageError, match="another thread"):
        threaded().all()


def test_require_and_fail_after_yield(program):
    @program
    def odd():
        x = yield choice(range(4))
        yield require(x % 2)
        if x == 1:
            yield fail("one")
        return x

    assert odd().all() == [3]


def test_a_search_runs_nothing_until_asked():
    search = nondet(lambda n: 1 / n)(0)
    assert repr(search.bfs()) == "<Search <lambda>(0)>"
    for ask in (len, bool):
        with pytest.raises(TypeError):
            ask(search)
    assert list(inspect.signature(queens).parameters) == ["n"]


def test_explain(program):
    @program
    def story():
        box = yield choice([[1], [2]])
        box.append(0)
        yield note("filled")
        require(box[0] == 1, "too big")

    first = story.__wrapped__.__code__.co_firstlineno
    steps = story().explain((1,))
    assert [(s.file, s.line - first, s.text) for s in steps] == [
        (__file__, 2, "[2]"),
        (__file__, 4, "filled"),
    ]
    assert str(steps).endswith(f"test_programs.py:{first + 5}: failed: too big")


def test_import_is_light():
    code = "import sys; old = set(sys.modules); import nondet; print(*(set(sys.modules) - old))"
    loaded = {
        name.split(".")[0]
        for name in subprocess.check_output([sys.executable, "-c", code], text=True).split()
    }
    assert loaded - sys.stdlib_module_names <= {"nondet", "more_itertools", "typing_extensions"}
