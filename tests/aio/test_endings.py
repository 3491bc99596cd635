"""How a run of the loop ends: with errors, in a deadlock, or with its branch."""

import asyncio
import gc
import queue
import sys
import threading
from contextlib import suppress

import pytest

from nondet import Deadlock, LimitReached, UsageError, aio, choose, exhaustive, fail, nondet, require
from nondet.aio import scheduler


def search(main):
    return nondet(lambda: aio.run(main()))()


@pytest.fixture(autouse=True)
def nothing_is_left(caplog):
    tracer, hooks = sys.gettrace(), sys.get_asyncgen_hooks()
    yield
    gc.collect(1)
    assert caplog.get_records("call") + caplog.records == []
    assert (sys.gettrace(), sys.get_asyncgen_hooks(), gc.isenabled()) == (tracer, hooks, True)
    assert asyncio._get_running_loop() is None


async def crash():
    raise KeyError("crashed")


KEPT = []
UNSEEN = {
    "task": lambda loop: asyncio.create_task(crash()),
    "task that is kept": lambda loop: KEPT.append(asyncio.create_task(crash())),
    "task made directly": lambda loop: asyncio.Task(crash()),
    "gather": lambda loop: asyncio.gather(crash()),
    "callback": lambda loop: loop.call_soon({}.pop, "crashed"),
    "timer": lambda loop: loop.call_later(0.5, {}.pop, "crashed"),
    "later": lambda loop: aio.later(lambda: {}["crashed"]),
    "job": lambda loop: loop.run_in_executor(None, {}.pop, "crashed"),
}


@pytest.mark.parametrize("start", UNSEEN)
def test_an_exception_that_nobody_retrieves_is_raised(start):
    async def main():
        UNSEEN[start](asyncio.get_running_loop())
        await asyncio.sleep(1)

    with pytest.raises(KeyError, match="crashed"):
        search(main).all()


def test_an_exception_that_is_retrieved_or_handled_is_not():
    async def main():
        task = asyncio.create_task(crash())
        await asyncio.sleep(1)
        with suppress(KeyError):
            await task
        asyncio.get_running_loop().set_exception_handler(
            lambda loop, report: seen.append(report["exception"])
        )
        KEPT.append(asyncio.create_task(crash()))
        await asyncio.sleep(1)

    seen = []
    assert search(main).all() == [None]
    assert [error.args for error in seen] == [("crashed",)]


def test_a_crash_explains_a_deadlock_and_outweighs_a_skip():
    async def main(ending):
        KEPT.append(asyncio.create_task(crash()))
        await asyncio.sleep(0)
        await ending()

    with pytest.raises(KeyError, match="also raised Deadlock"):
        search(lambda: main(asyncio.Event().wait)).all()
    with pytest.raises(KeyError):
        search(lambda: main(pytest.skip)).all()


def test_a_deadlock_names_each_tasks_line():
    async def take(first, second):
        async with first:
            await aio.io()
            async with second:
                pass

    async def main():
        a, b = asyncio.Lock(), asyncio.Lock()
        await asyncio.gather(take(a, b), asyncio.create_task(take(b, a), name="rival"))

    with pytest.raises(Deadlock) as raised:
        search(main).all()
    inner, outer = (
        f"tests/aio/test_endings.py:{f.__code__.co_firstlineno + n}" for f, n in [(take, 3), (main, 2)]
    )
    for name, line in [("main", outer), ("take#2", inner), ("rival", inner)]:
        assert f"{name} waits at " in str(raised.value)
        assert str(raised.value).split(f"{name} waits at ")[1].split(";")[0].endswith(line.rpartition("/")[2])


def test_tasks_and_generators_that_are_left_are_closed_as_asyncio_run_does():
    async def numbers(log):
        try:
            yield 1
        finally:
            await aio.io()
            log.append("generator")

    async def background(log):
        try:
            await asyncio.sleep(100)
        finally:
            await aio.io()
            log.append("task")

    async def main():
        KEPT.append(generator := numbers(log := []))
        await anext(generator)
        KEPT.append(asyncio.create_task(background(log)))
        await asyncio.sleep(0)
        return log

    assert search(main).all() == [["task", "generator"]]


async def rejects():
    await aio.io()
    require(number := choose([0, 1]))
    return number


async def in_the_background():
    queue = asyncio.Queue()

    async def put():
        queue.put_nowait(await rejects())

    KEPT.append(asyncio.create_task(put()))
    return await queue.get()


async def in_gather():
    return (await asyncio.gather(rejects(), asyncio.sleep(1), return_exceptions=True))[0]


async def in_a_group():
    async with asyncio.TaskGroup() as group:
        task = group.create_task(rejects())
        group.create_task(asyncio.sleep(1))
    return task.result()


async def in_a_callback():
    future = asyncio.get_running_loop().create_future()
    future.get_loop().call_soon(lambda: future.set_result(choose([0, 1]) or fail()))
    return await future


async def in_a_job():
    return await asyncio.to_thread(lambda: choose([0, 1]) or fail())


async def under_endless_retries():
    while True:
        try:
            return await rejects()
        except BaseException:
            continue


async def under_retries_that_never_await():
    number = choose([0, 1])
    while True:
        try:
            require(number)
            return number
        except BaseException:
            pass


async def beside_a_task_that_will_not_stop():
    async def stubborn():
        while not done:
            with suppress(BaseException):
                await asyncio.sleep(1)

    done = []
    task = asyncio.create_task(stubborn())
    done.append(await rejects())
    await task
    return done[0]


async def before_a_task_starts():
    task = asyncio.create_task(asyncio.wait_for(asyncio.sleep(1, 1), 2))
    waiting = asyncio.sleep(1)
    require(choose([0, 1]))
    await waiting
    return await task


@pytest.mark.parametrize(
    "main",
    [
        *(in_the_background, in_gather, in_a_group, in_a_callback, in_a_job, before_a_task_starts),
        *(under_endless_retries, under_retries_that_never_await, beside_a_task_that_will_not_stop),
    ],
)
def test_no_task_can_swallow_the_end_of_a_branch(main, strategy):
    assert set(strategy(search(main))) == {1}


def test_no_task_goes_on_after_the_end_but_each_cleans_up():
    async def other():
        try:
            await asyncio.sleep(0)
            log.append("went on")
        finally:
            await aio.io()
            log.append(choose(["cleaned up", "twice"]))

    async def main():
        KEPT.append(asyncio.create_task(other()))
        await asyncio.sleep(0)
        fail("here")

    log = []
    [cause] = search(main).why()
    assert (log, cause.reason, cause.line) == (["cleaned up"], "here", main.__code__.co_firstlineno + 3)


REAL = {
    "connection": lambda: asyncio.open_connection("127.0.0.1", 9),
    "server": lambda: asyncio.start_server(print, "127.0.0.1"),
    "process": lambda: asyncio.create_subprocess_exec(sys.executable, "-V"),
    "bad longest": lambda: aio.io(longest=-1),
}


@pytest.mark.parametrize("name", REAL)
def test_real_io_is_refused_even_if_the_program_goes_on(name):
    async def main():
        with suppress(Exception):
            await REAL[name]()

    with pytest.raises(UsageError, match=r"test_endings.py:\d+: .*(aio.io|longest)"):
        search(main).all()


def test_a_thread_from_outside_may_not_call_into_the_loop():
    loops, posted = queue.SimpleQueue(), threading.Event()
    thread = threading.Thread(
        target=lambda: (loops.get().call_soon_threadsafe(int), posted.set()), name="guest"
    )
    thread.start()

    async def main():
        loops.put(asyncio.get_running_loop())
        posted.wait()

    with pytest.raises(UsageError, match="'guest' has called into the loop"):
        search(main).all()
    thread.join()


def test_misuse():
    async def nested():
        aio.run(asyncio.sleep(0))

    async def later_of_a_coroutine_function():
        aio.later(crash)

    async def later_of_a_coroutine():
        aio.later(lambda: crash())
        await aio.io()

    for action, message in [
        (search(later_of_a_coroutine).all, "returned a coroutine"),
        (lambda: aio.run(asyncio.sleep(0)), "needs a search"),
        (lambda: asyncio.run(aio.io()), "only within aio.run"),
        (nondet(lambda: aio.run(nested))().all, "needs a coroutine"),
        (search(nested).all, "while an event loop is running"),
        (search(later_of_a_coroutine_function).all, "plain function"),
    ]:
        with pytest.raises(UsageError, match=message):
            action()


async def heartbeat():
    while True:
        await asyncio.sleep(1)


def test_a_coroutine_that_never_ends_meets_a_limit(monkeypatch):
    monkeypatch.setattr(scheduler, "_MOST_TURNS", 500)
    with pytest.raises(LimitReached, match="seconds"):
        search(heartbeat).limit(seconds=0.05).all()
    with pytest.raises(AssertionError, match=r"not every branch.*500 turns.*heartbeat waits at"):
        exhaustive(heartbeat)()


def test_polling_meets_a_guard(monkeypatch):
    async def polls():
        task = asyncio.create_task(aio.io("reply"))
        while not task.done():
            await asyncio.sleep(0)

    monkeypatch.setattr(scheduler, "_MOST_PUT_OFF", 30)
    with pytest.raises(AssertionError, match=r"reply ends' has been put off 30 times"):
        exhaustive(polls)()
    monkeypatch.undo()
    exhaustive(samples=20)(polls)()


def test_an_escaping_cancellation_is_shrunk():
    async def test():
        aio.later(asyncio.current_task().cancel)
        await aio.io()

    with pytest.raises(asyncio.CancelledError) as raised:
        exhaustive(test)()
    assert "gets CancelledError here" in raised.value.__notes__[-1]
    assert '@exhaustive(path="0-' in raised.value.__notes__[-1]
