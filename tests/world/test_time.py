"""One clock, for the test, its tasks and its threads."""

import asyncio
import datetime
import pickle
import queue
import sched
import threading
import time
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from time import monotonic as early_monotonic
from time import sleep as early_sleep

import pytest

from nondet import aio, exhaustive, nondet, threads
from tests.threads.conftest import outcomes


@dataclass
class Stamped:
    made: datetime.datetime = field(default_factory=datetime.datetime.now)


def readings():
    return [
        time.time(),
        time.monotonic(),
        early_monotonic(),
        time.perf_counter(),
        time.time_ns() / 1e9,
        Stamped().made.timestamp(),
        datetime.datetime.now(tz=datetime.UTC).timestamp(),
    ]


def elapsed(action):
    before = readings()
    action()
    return {round(now - then, 3) for then, now in zip(before, readings(), strict=True)}


async def nap():
    await asyncio.sleep(3600)


@pytest.mark.parametrize(
    "action",
    [
        lambda: early_sleep(3600),
        lambda: aio.run(nap()),
        lambda: threads.run(lambda: time.sleep(3600)),
        lambda: threads.run(lambda: asyncio.run(nap())),
        lambda: threads.run(lambda: aio.run(nap())),
        lambda: aio.run(asyncio.to_thread(time.sleep, 3600)),
        lambda: ((plan := sched.scheduler()).enter(3600, 1, int), plan.run()),
    ],
)
def test_every_clock_moves_with_every_sleep(action):
    assert outcomes(lambda: threads.run() or elapsed(action) == {3600}) == {True}


def test_the_loops_clock_is_the_monotonic_one():
    async def main():
        start = time.monotonic()
        await aio.io(longest=7)
        return time.monotonic() - start, time.monotonic() == asyncio.get_running_loop().time()

    assert outcomes(lambda: aio.run(main())) == {(0, True), (7, True)}


def test_a_sleep_is_never_short_and_is_the_same_in_every_run():
    async def main():
        lengths = []
        for seconds in (0.1, 0.2, 0.3, 0.7):
            start = time.time(), time.monotonic()
            await asyncio.sleep(seconds)
            lengths += [time.time() - start[0], time.monotonic() - start[1]]
            assert seconds <= min(lengths[-2:]) and lengths[-1] == pytest.approx(seconds)
        return tuple(lengths)

    assert len({nondet(lambda: aio.run(main()))().one() for _ in range(20)}) == 1


def test_a_blocking_sleep_overruns_a_timeout():
    async def main():
        async with asyncio.timeout(1):
            time.sleep(2)
            await asyncio.sleep(0.5)

    with pytest.raises(TimeoutError):
        exhaustive(main)()


def test_the_date_moves():
    def program():
        threads.run()
        today = datetime.date.today()
        time.sleep(10 * 86400)
        return (datetime.date.today() - today).days in (9, 10, 11)

    assert outcomes(program) == {True}


def test_code_that_spins_on_the_clock_ends():
    async def main():
        end = time.monotonic() + 0.02
        while time.monotonic() < end:
            pass

    exhaustive(main)()


def test_a_real_wait_after_the_threads_keeps_real_time():
    @exhaustive
    def test():
        threads.run(int)
        with pytest.raises(queue.Empty):
            queue.Queue().get(timeout=0.001)
        asyncio.run(asyncio.sleep(0.001))

    test()


def test_other_threads_and_later_code_keep_real_time():
    asked, told = queue.SimpleQueue(), queue.SimpleQueue()
    guest = threading.Thread(target=lambda: told.put(asked.get() and (time.time(), datetime.datetime.now())))
    guest.start()

    def program():
        aio.run(asyncio.sleep(10**6))
        assert (
            pickle.loads(pickle.dumps(time.sleep)) is time.sleep
            and repr(time.sleep) == "<built-in function sleep>"
        )
        asked.put(True)
        return told.get()

    start = time.time()
    seconds, moment = nondet(program)().one()
    guest.join()
    assert start <= seconds <= moment.timestamp() + 1e-6 <= time.time() + 1e-5 < start + 10**5
    assert time.sleep.__self__ is time


@pytest.mark.parametrize("is_inside", [True, False])
def test_time_machine_nests_either_way(is_inside):
    time_machine = pytest.importorskip("time_machine")
    travel = partial(time_machine.travel, datetime.datetime(2001, 6, 1, tzinfo=datetime.UTC))

    async def main():
        with travel() if is_inside else nullcontext():
            await asyncio.sleep(86400)
            return f"{datetime.datetime.now(datetime.UTC):%Y %d}"

    for _ in range(2):
        with nullcontext() if is_inside else travel():
            assert outcomes(lambda: aio.run(main())) <= {"2001 01", "2001 02"}
        assert datetime.date.today().year > 2001
