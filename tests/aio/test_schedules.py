"""Which schedules `nondet.aio` runs, against asyncio's own loop and against what asyncio promises."""

import asyncio
import math
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from nondet import aio, choose, nondet
from tests.aio.oracle import compare


def search(main):
    return nondet(lambda: aio.run(main()))()


def outcomes(main):
    return set(search(main))


async def say(log, word, waiting):
    await waiting
    log.append(word)


@pytest.mark.parametrize("first", [0, 60])
def test_generated_programs_have_the_outcomes_that_asyncio_can_give(first):
    counts = list(filter(None, (compare(seed, 600) for seed in range(first, first + 60))))
    assert len(counts) > 40
    naive, ours, _ = map(sum, zip(*counts, strict=True))
    assert ours < naive / 2


@pytest.mark.parametrize(("tasks", "calls", "schedules"), [(1, 9, 1), (2, 3, 40), (3, 2, 396)])
def test_orders_that_cannot_differ_are_skipped(tasks, calls, schedules):
    async def client(number, log):
        for _ in range(calls):
            await say(log, number, aio.io())

    async def main():
        log = []
        await asyncio.gather(*(client(number, log) for number in range(tasks)))
        return tuple(log)

    found = search(main).all()
    assert len(set(found)) == math.factorial(tasks * calls) // math.factorial(calls) ** tasks
    assert len(found) == schedules


def test_ready_callbacks_are_first_in_first_out():
    async def main():
        log = []
        await asyncio.gather(*(say(log, word, asyncio.sleep(0)) for word in "abc"))
        return "".join(log)

    assert search(main).detailed().all() == [("abc", 0, ())]


def test_timers_keep_their_order_and_ties_take_any():
    async def main():
        log, start = [], time.monotonic()
        await asyncio.gather(
            *(say(log, w, asyncio.sleep(s)) for w, s in zip("abcd", [9, 3600, 9, 1], strict=True))
        )
        return "".join(log), asyncio.get_running_loop().time() - start

    assert search(main).all() == [("dacb", 3600), ("dcab", 3600)]


@pytest.mark.parametrize(
    ("longest", "expected"), [(0, {True}), (4.9, {True}), (5, {True, False}), (math.inf, {True, False})]
)
def test_io_outlasts_only_a_timeout_that_is_no_longer(longest, expected):
    async def main():
        try:
            async with asyncio.timeout(5):
                await aio.io(longest=longest)
        except TimeoutError:
            return False
        return True

    assert outcomes(main) == expected


def test_a_slow_io_uses_up_time():
    async def main():
        try:
            async with asyncio.timeout(7):
                try:
                    await asyncio.wait_for(aio.io(longest=10), 5)
                except TimeoutError:
                    return "the attempt timed out"
                await asyncio.sleep(3)
        except TimeoutError:
            return "the whole timed out"
        return "done"

    assert outcomes(main) == {"done", "the attempt timed out", "the whole timed out"}


def test_time_that_nobody_reads_makes_no_branch():
    async def unread():
        for _ in range(20):
            await aio.io(longest=2)

    async def read():
        start = asyncio.get_running_loop().time()
        await unread()
        return asyncio.get_running_loop().time() - start

    assert (search(unread).count(), search(read).all()) == (1, [0, 40])


def test_later_comes_before_or_after_any_timer_or_never():
    async def main():
        log = []
        aio.later(lambda: log.append("x"))
        for word in "ab":
            await say(log, word, asyncio.sleep(1))
        await asyncio.sleep(0)
        return log

    assert {"".join(log) for log in search(main)} == {"xab", "axb", "abx", "ab"}


def test_jobs_run_in_any_order_that_their_executor_allows():
    async def main(executor, jobs=3):
        log, loop = [], asyncio.get_running_loop()
        await asyncio.gather(*(loop.run_in_executor(executor, log.append, word) for word in "abc"[:jobs]))
        return "".join(log)

    assert outcomes(lambda: main(None, 2)) == {"ab", "ba"}
    assert outcomes(lambda: main(ThreadPoolExecutor(1))) == {"abc"}
    assert outcomes(lambda: main(ThreadPoolExecutor(2))) == {"abc", "acb", "bac", "bca"}


def test_a_jobs_result_may_arrive_after_that_of_a_later_job():
    async def main():
        database, cache = {"v": 1}, {}

        async def read():
            cache["v"] = await asyncio.to_thread(database.get, "v")

        async def write():
            await asyncio.to_thread(database.update, v=2)
            cache.pop("v", None)

        await asyncio.gather(read(), write())
        return cache.get("v")

    assert outcomes(main) == {None, 1, 2}


@pytest.mark.parametrize(("cancel", "expected"), [(False, {"iab"}), (True, {"i", "ia", "iab"})])
def test_a_pool_initializes_and_waits_for_its_jobs(cancel, expected):
    async def main():
        log, loop = [], asyncio.get_running_loop()
        pool = ThreadPoolExecutor(1, initializer=log.append, initargs="i")
        for word in "ab":
            loop.run_in_executor(pool, log.append, word)
        pool.shutdown(cancel_futures=cancel)
        return "".join(log)

    assert outcomes(main) == expected


def test_time_passes_for_code_that_spins_until_it_has():
    async def main():
        loop = asyncio.get_running_loop()
        task, end = asyncio.create_task(asyncio.sleep(5)), loop.time() + 5
        while not task.done():
            await asyncio.sleep(0)
        while loop.time() <= end:
            loop.call_at(end, (future := loop.create_future()).set_result, None)
            await future
        return round(loop.time() - end, 3)

    assert search(main).all() == [0]


def test_a_cancelled_job_may_run_all_the_same():
    async def main(log):
        task = asyncio.create_task(asyncio.to_thread(log.append, "ran"))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        log.append("cancelled")

    def program():
        aio.run(main(log := []))
        return tuple(log)

    assert set(nondet(program)()) == {("cancelled",), ("ran", "cancelled"), ("cancelled", "ran")}


def test_a_job_has_no_loop_and_may_choose_and_raise():
    def job():
        with pytest.raises(RuntimeError):
            asyncio.get_running_loop()
        return 1 // choose([1, 0])

    async def main():
        try:
            return await asyncio.to_thread(job)
        except ZeroDivisionError:
            return None

    assert search(main).all() == [1, None]


async def waits_for_cancellation(log, word):
    try:
        await asyncio.Event().wait()
    finally:
        log.append(word)


async def a_set_of_tasks(log):
    tasks = {asyncio.create_task(waits_for_cancellation(log, word)) for word in "abcdef"}
    await asyncio.sleep(0)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


async def as_completed(log):
    for each in asyncio.as_completed([say(log, word, asyncio.sleep(0)) for word in "abcdef"]):
        await each


async def anyio_group(log):
    async def child(word):
        with anyio.CancelScope():
            await waits_for_cancellation(log, word)

    async with anyio.create_task_group() as group:
        for word in "abcdef":
            group.start_soon(child, word)
        await anyio.sleep(1)
        group.cancel_scope.cancel()


@pytest.mark.parametrize("body", [a_set_of_tasks, as_completed, anyio_group])
def test_the_order_of_a_set_is_the_same_in_every_run(body):
    ballast = []

    async def main():
        ballast.append([(object(), [0] * size) for size in range(choose(range(30)))])
        await body(log := [])
        return "".join(log)

    assert len(outcomes(main)) == 1
    assert "set" not in vars(asyncio.tasks)


def test_anyio():
    async def main():
        send, receive = anyio.create_memory_object_stream(1)

        async def produce(word):
            await send.send(await anyio.to_thread.run_sync(str.upper, word))

        with send, receive:
            async with anyio.create_task_group() as group:
                group.start_soon(produce, "a")
                group.start_soon(produce, "b")
                words = await receive.receive() + await receive.receive()
        with anyio.move_on_after(1) as scope:
            await aio.io(longest=2)
        return words, scope.cancelled_caught

    assert outcomes(main) == {(words, late) for words in ("AB", "BA") for late in (False, True)}
    assert anyio.run(anyio.to_thread.run_sync, str.upper, "real") == "REAL"


async def race():
    log = []
    aio.later(lambda: log.append("x"), "alarm")
    await asyncio.gather(say(log, "a", aio.io("first")), say(log, choose("bc"), aio.io(longest=1)))
    return "".join(log)


def test_every_strategy_finds_the_same_and_paths_replay(strategy):
    expected = search(race).detailed().all()
    assert sorted(strategy(search(race)).detailed()) == sorted(expected)
    assert all(search(race).replay(found.path) == found.value for found in expected[::20])


def test_the_compiled_engine_falls_back():
    @nondet(compiled=True)
    def program():
        return aio.run(race())
        yield

    with pytest.warns(UserWarning, match="replayed"):
        assert program().all() == search(race).all()


def test_parallel_and_tree():
    assert search(race).parallel(2).all() == search(race).all()
    tree = str(search(race).tree(30))
    assert "'alarm happens'" in tree
    assert tree.count("race runs to") == 1  # A replay does not tell it again.


def test_the_order_of_options_is_a_stored_format():
    async def main():
        log = []
        aio.later(lambda: log.append("x"))
        await asyncio.gather(say(log, "a", aio.io(longest=5)), say(log, "b", asyncio.sleep(2)))
        return "".join(log)

    stored = {(0, 0): "xab", (1, 1, 0): "axb", (2, 1, 0, 0): "abx", (2, 1, 1, 1, 0): "bxa"}
    assert {path: search(main).replay(path) for path in stored} == stored
