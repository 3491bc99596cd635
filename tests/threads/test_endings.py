"""However a run ends, it leaves no thread, patch or held lock. `conftest` checks that after each test."""

import _thread
import os
import queue
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from nondet import (
    CompileWarning,
    Deadlock,
    LimitReached,
    UsageError,
    choice,
    choose,
    exhaustive,
    fail,
    nondet,
    require,
    threads,
)
from nondet.threads import scheduler, supervisor
from tests.threads.conftest import outcomes

LOCK, RLOCK = threading.Lock(), threading.RLock()


@pytest.fixture(autouse=True)
def the_locks_are_free():
    yield
    assert not LOCK.locked() and "unlocked" in repr(RLOCK)


def holds_and_waits():
    LOCK.acquire()
    RLOCK.acquire()
    RLOCK.acquire()
    threading.Event().wait()


def after_a_while(action):
    return lambda: (time.sleep(1), action())


def interrupt_and_spin():
    _thread.interrupt_main()
    while True:
        time.sleep(1)


@pytest.mark.parametrize(
    ("action", "error"),
    [(int, Deadlock), (lambda: 1 / 0, ZeroDivisionError), (interrupt_and_spin, KeyboardInterrupt)],
    ids=["deadlock", "exception", "Ctrl-C"],
)
def test_an_error_leaves_nothing(action, error):
    with pytest.raises(error):
        outcomes(lambda: threads.run(holds_and_waits, after_a_while(action)))


def test_a_time_limit_leaves_nothing():
    def for_ever():
        while True:
            time.sleep(1)

    with pytest.raises(LimitReached, match="seconds"):
        nondet(lambda: threads.run(holds_and_waits, for_ever))().limit(seconds=0.1).all()


def test_a_leaked_lock_can_be_seen_until_the_branch_ends():
    def program():
        threads.run(LOCK.acquire)
        return choose("ab"), LOCK.locked()

    assert outcomes(program) == {("a", True), ("b", True)}


def test_the_compiled_engine_falls_back_and_so_leaves_no_lock(strategy):
    @nondet(compiled=True)
    def program():
        threads.run(LOCK.acquire)
        return (yield choice("ab"))

    with pytest.warns(CompileWarning, match="it can call run"):
        assert sorted(strategy(program())) == ["a", "b"]


def test_a_skip_in_one_thread_hides_no_error_in_another():
    with pytest.raises((ZeroDivisionError, pytest.skip.Exception)) as raised:
        outcomes(lambda: threads.run(pytest.skip, after_a_while(lambda: 1 / 0)))
    assert raised.type is ZeroDivisionError


def test_an_exception_in_any_thread_is_raised_after_the_others_have_ended():
    def program():
        log = []
        with pytest.raises(ZeroDivisionError):
            threads.run(lambda: threading.Thread(target=lambda: 1 / 0).start(), lambda: log.append(1))
        return tuple(log)

    assert outcomes(program) == {(1,)}


def retries(action):
    while True:
        try:
            return action()
        except BaseException:
            continue


def in_a_pool(action):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(action).exception() or 1


@pytest.mark.parametrize("swallow", [retries, in_a_pool])
def test_no_thread_can_swallow_the_end_of_a_branch(swallow):
    def program():
        box = queue.SimpleQueue()
        return threads.run(
            lambda: box.put(swallow(lambda: choose([0, 1]) or fail())),
            lambda: retries(box.get),
            preemptions=0,
        )[1]

    assert outcomes(program) == {1}


def test_threads_clean_up_when_the_branch_ends():
    def careful():
        with LOCK:
            try:
                threading.Event().wait()
            finally:
                log.append(choose(["cleaned up", "twice"]))

    log = []
    search = nondet(
        lambda: threads.run(careful, after_a_while(lambda: require(False, "here")), preemptions=0)
    )()
    assert [cause.reason for cause in search.why()] == ["here"]
    assert set(log) == {"cleaned up"}


def test_faults_count_choices_in_threads_and_not_schedules():
    @exhaustive(faults=1)
    def test():
        log = []
        threads.run(*(lambda word=word: log.append(choose([word, "!"])) for word in "ab"))
        seen.add("".join(log))

    seen = set()
    test()
    assert seen == {"ab", "ba", "a!", "!a", "b!", "!b"}


def test_a_spin_that_another_thread_ends_is_no_error():
    def program():
        box, lock, flag, mail = SimpleNamespace(n=0), threading.Lock(), threading.Event(), queue.Queue()

        def increment():
            while not lock.acquire(blocking=False):
                pass
            box.n += 1
            lock.release()

        def waits():
            while not flag.is_set():
                time.sleep(0)
            while mail.empty():
                pass

        threads.run(increment, increment)
        threads.run(waits, lambda: (flag.set(), mail.put(1)))
        return box.n

    assert outcomes(program) == {2}


def test_a_spin_that_nothing_ends_names_its_line(monkeypatch):
    def reads(box):
        while not box:
            pass

    def counts(box):
        while True:
            box.append(box.pop() if box else 0)

    def idles(box):
        while True:
            pass

    monkeypatch.setattr(scheduler, "_MOST_STEPS", 500)
    for spin in (reads, counts, idles):
        with pytest.raises((Deadlock, LimitReached), match="spin") as raised:
            outcomes(lambda spin=spin: threads.run(lambda: spin([])))
        assert any(f"py:{spin.__code__.co_firstlineno + n}" in str(raised.value) for n in (1, 2))


def test_a_thread_that_blocks_outside_control_names_its_line(monkeypatch):
    monkeypatch.setattr(supervisor, "_STALL", 0.5)
    monkeypatch.setattr(supervisor, "_PRODDING", 0.05)
    reading, writing = os.pipe()

    def blocks():
        return os.read(reading, 1)

    try:
        with pytest.raises(LimitReached, match=rf"py:{blocks.__code__.co_firstlineno + 1}: blocks has gone"):
            outcomes(lambda: threads.run(blocks))
    finally:
        [lost] = [thread for thread in threading.enumerate() if thread.name == "blocks"]
        os.close(writing)
        lost.join()
        os.close(reading)


def test_misuse():
    async def nothing():
        pass

    for action, message in [
        (lambda: threads.run(5), "plain function"),
        (lambda: threads.run(nothing), "plain function"),
        (lambda: threads.run(int, preemptions=-1), "preemptions"),
        (lambda: threads.run(int, delays=-1), "delays"),
        (lambda: threads.run(lambda: threads.run(int, watch=["json"])), "cannot change"),
    ]:
        with pytest.raises(UsageError, match=message):
            outcomes(action)
    with pytest.raises(UsageError, match="needs a search"):
        threads.run(int)
    assert outcomes(threads.run) == {()}


def test_a_failure_tells_the_turns_and_marks_the_conflicts():
    def test():
        box = SimpleNamespace(n=0, name="box")

        def increment():
            assert box.name
            box.n += 1

        threads.run(increment, increment)
        assert box.n == 2

    with pytest.raises(AssertionError) as raised:
        exhaustive(test)()
    assert re.findall(r"py:\d+: (.*?)(?: at line \d+)?$", raised.value.__notes__[-1], re.M) == [
        "increment#1 runs `assert box.name`",
        "increment#1 runs `box.n += 1`   <- reads n, which increment#2 writes",
        "increment#2 runs `assert box.name`",
        "increment#2 runs `box.n += 1`   <- reads and writes n, which increment#1 writes",
        "increment#1 runs `box.n += 1`   <- writes n, which increment#2 writes",
    ]


def test_a_thread_with_no_switch_point_is_interrupted(monkeypatch):
    def counts():
        with LOCK:
            number = 0
            while True:
                number += 1

    monkeypatch.setattr(supervisor, "_GRACE", 0.02)
    with pytest.raises(LimitReached, match="seconds"):
        nondet(lambda: threads.run(counts))().limit(seconds=0.05).all()
