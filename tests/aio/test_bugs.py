"""Real kinds of bug, each found, and each with a fixed twin that passes."""

import asyncio
import sys
from contextlib import nullcontext, suppress

import pytest

from nondet import Deadlock, aio, exhaustive


@pytest.fixture(params=[False, True], ids=["broken", "fixed"])
def fixed(request):
    return request.param


def check(test, passes, error=AssertionError, match=None):
    with nullcontext() if passes else pytest.raises(error, match=match):
        exhaustive(test)()


def test_a_cache_stampede(fixed):
    async def test():
        cache, loads, lock = {}, [], asyncio.Lock()

        async def get():
            await aio.io("request")
            if "key" not in cache:
                async with lock:
                    if not (fixed and "key" in cache):
                        loads.append(await aio.io("load"))
                        cache["key"] = 1

        await asyncio.gather(get(), get())
        assert len(loads) == 1, "loaded twice"

    check(test, fixed, match="loaded twice")


def test_a_pool_that_leaks_when_cancelled(fixed):
    async def test():
        pool = asyncio.Queue()
        pool.put_nowait("connection")

        async def query():
            connection = await pool.get()
            if not fixed:
                await aio.io("ping")
            try:
                await aio.io("query")
            finally:
                pool.put_nowait(connection)

        task = asyncio.create_task(query())
        aio.later(task.cancel)
        await asyncio.wait([task])
        assert pool.qsize() == 1, "leaked"

    check(test, fixed, match="leaked")


def test_a_lost_wake_up(fixed):
    async def test():
        items, arrived = [], asyncio.Event()

        async def consume():
            while not items:
                if fixed:
                    arrived.clear()
                await aio.io("log")
                if not fixed:
                    arrived.clear()
                await arrived.wait()

        async def produce():
            items.append(await aio.io("receive"))
            arrived.set()

        await asyncio.gather(consume(), produce())

    check(test, fixed, Deadlock, r"consume waits at .*test_bugs.py:\d+")


def test_a_retry_that_charges_twice(fixed):
    async def test():
        charges = {}

        async def charge(key):
            await aio.io("request")
            charges[key] = 10
            await aio.io("response", longest=8)

        for attempt in range(2):
            with suppress(TimeoutError):
                await asyncio.wait_for(charge("order" if fixed else attempt), 5)
                break
        assert sum(charges.values()) == 10, "charged twice"

    check(test, fixed, match="charged twice")


def test_wait_for_swallows_a_cancellation_before_python_3_12():
    """CPython's issue 86296."""

    async def test():
        accepted = []
        task = asyncio.create_task(asyncio.wait_for(aio.io(longest=0), 10))
        aio.later(lambda: accepted.append(task.cancel()))
        await asyncio.wait([task])
        assert task.cancelled() or True not in accepted, "swallowed"

    check(test, sys.version_info >= (3, 12), match="swallowed")


def test_a_notification_is_lost_with_a_cancelled_waiter_before_python_3_13():
    """CPython's issue 112202."""

    async def test():
        condition, items = asyncio.Condition(), []

        async def consume():
            async with condition:
                await condition.wait_for(lambda: items)
                items.pop()

        first, _second = asyncio.create_task(consume()), asyncio.create_task(consume())
        aio.later(first.cancel)
        await aio.io()
        async with condition:
            items.append(1)
            condition.notify()
        await asyncio.sleep(1)
        assert not items, "lost"

    check(test, sys.version_info >= (3, 13), match="lost")
