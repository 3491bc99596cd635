"""Things can be late, and correct code stays quiet all the same."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from nondet import Deadlock, aio, exhaustive, nondet, threads
from nondet.search.search import with_plugin
from tests.threads.conftest import outcomes
from tests.world import programs
from tests.world.programs import within


@pytest.mark.parametrize(("delays", "most"), [(0, 0), (None, 1), (2, 2)])
@pytest.mark.parametrize("is_concurrent", [False, True])
def test_each_delay_lets_one_call_time_out(delays, most, is_concurrent):
    async def main():
        calls = (within(5, aio.io()) for _ in range(3))
        return (await asyncio.gather(*calls) if is_concurrent else [await call for call in calls]).count(
            "late"
        )

    assert outcomes(lambda: aio.run(main(), delays=delays)) == set(range(most + 1))


def test_a_call_with_a_longest_is_never_late():
    assert outcomes(lambda: aio.run(within(5, aio.io(longest=0)))) == {None}


def test_every_strategy_finds_the_late_call_and_paths_replay(strategy):
    search = nondet(lambda: aio.run(within(5, aio.io())))()
    found = strategy(search).detailed().all()
    assert sorted(found, key=repr) == sorted(search.detailed(), key=repr) and len(found) > 1
    assert [search.replay(each.path) for each in found] == [each.value for each in found]


def test_parallel_samples_and_positions():
    search = nondet(lambda: aio.run(within(5, aio.io())))()
    assert search.parallel(2).all() == search.all()
    with search.run() as run:
        first = next(run)
    assert [first, *search.after(run.position)] == search.all()

    async def test():
        assert await within(5, aio.io()) is None

    with pytest.raises(AssertionError):
        exhaustive(samples=30)(test)()


async def heartbeat():
    while True:
        await asyncio.sleep(1)


def test_a_retry_loop_beside_a_heartbeat_is_quiet_and_finite():
    async def main():
        beating = asyncio.create_task(heartbeat())
        for attempt in range(3):
            if await within(3600, aio.io()) is None:
                return beating.cancel() and attempt
            await asyncio.sleep(2**attempt)

    found = nondet(lambda: aio.run(main()))().all()
    assert set(found) == {0, 1} and len(found) < 30


def test_a_failure_names_its_delay_and_how_to_rule_it_out():
    async def of_tasks():
        await asyncio.wait_for(aio.io("reply"), 1)

    def of_threads():
        box = []
        threading.Thread(target=box.append, args=[1]).start()
        time.sleep(0.1)
        assert box

    for test, error, advice in (of_tasks, TimeoutError, "longest="), (of_threads, AssertionError, "Event"):
        with pytest.raises(error) as raised:
            exhaustive(test)()
        [note] = [note for note in raised.value.__notes__ if "needs a delay" in note]
        assert advice in note and "delays=0" in note
        exhaustive(delays=0)(test)()


@pytest.mark.parametrize(("seconds", "expected"), [(0.001, {True, False}), (0.9, {True, False}), (1, {True})])
def test_a_thread_is_held_up_for_less_than_a_second(seconds, expected):
    def program():
        ready = threading.Event()
        return threads.run(lambda: ready.wait(seconds), ready.set)[0]

    assert outcomes(program) == expected


def test_a_hold_outlasts_many_short_sleeps():
    def program():
        box = []

        def poll():
            for _ in range(50):
                if box:
                    return True
                time.sleep(0.01)
            return False

        return threads.run(poll, lambda: box.append(1))[0]

    assert outcomes(program) == {True, False}


def test_a_thread_with_a_heartbeat_and_a_guard_is_quiet():
    @exhaustive(nodes=5000)
    def test():
        stop = threading.Event()

        def beat():
            while not stop.wait(0.1):
                pass

        (thread := threading.Thread(target=beat)).start()
        stop.set()
        thread.join(5)
        assert not thread.is_alive()

    test()


@pytest.mark.parametrize("always", [False, True])
def test_later_rescues_a_deadlock_only_if_it_must_come(always):
    async def main():
        aio.later((event := asyncio.Event()).set, always=always)
        return await event.wait()

    if always:
        assert outcomes(lambda: aio.run(main())) == {True}
    else:
        with pytest.raises(Deadlock, match="always=True"):
            outcomes(lambda: aio.run(main()))


def test_a_deadlock_beside_a_heartbeat_names_only_those_that_are_stuck():
    async def stuck():
        async with asyncio.TaskGroup() as group:
            group.create_task(heartbeat())
            await asyncio.Event().wait()

    def beat():
        while True:
            time.sleep(1)

    with pytest.raises(Deadlock, match=r"go on: stuck waits at [^;]* as a heartbeat"):
        exhaustive(stuck)()
    with pytest.raises(Deadlock, match=r"go on: wait at [^;]* as a heartbeat"):
        outcomes(lambda: threads.run(beat, threading.Event().wait))


def test_a_long_loop_that_somebody_waits_for_is_no_deadlock():
    async def count():
        for _ in range(6000):
            await asyncio.sleep(1)

    async def main():
        await asyncio.gather(count())

    exhaustive(main)()


@pytest.mark.parametrize("seed", range(30))
def test_the_reduction_loses_no_outcome(seed):
    program = programs.of_threads(seed, (0.25, 0.5, 0.625, 2), most=1)
    search = nondet(lambda: program(threads.run))()
    every = with_plugin(search, lambda context: programs.NoReduction()).limit(nodes=150, quiet=True)
    assert set(every) | set(search.shuffled(seed).limit(nodes=150, quiet=True)) <= set(search), program.text


def really(*functions):
    with ThreadPoolExecutor(len(functions)) as pool:
        return tuple(future.result() for future in [pool.submit(function) for function in functions])


KINDS = {
    "threads": (programs.of_threads, really, threads.run),
    "a pool": (programs.of_a_pool, really, threads.run),
    "tasks": (programs.of_tasks, asyncio.run, aio.run),
}


def is_among_ours(kind, seed, runs, most):
    """Return None if the search is too large to tell."""
    generate, real, ours = KINDS[kind]
    program = generate(seed, (0.0005, 0.001))
    missing = {program(real) for _ in range(runs)}
    # A busy machine holds real threads up more than once.
    for delays in (1, 2, 3):
        search = nondet(lambda d=delays: program(lambda *given: ours(*given, delays=d)))()
        with search.run() as run:
            for count, outcome in enumerate(run):
                if not (missing := missing - {outcome}) or count == most:
                    return None if missing else True
    raise AssertionError(f"{missing} never comes of\n{program.text}")


@pytest.mark.parametrize("kind", KINDS)
def test_what_real_runs_give_is_among_the_outcomes(kind):
    assert sum(bool(is_among_ours(kind, seed, runs=3, most=30)) for seed in range(16)) >= 5
