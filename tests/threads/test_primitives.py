"""Locks, queues, threads and time, however and whenever they were made."""

import io
import logging
import queue
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from threading import Thread, Timer
from time import monotonic, sleep
from types import SimpleNamespace

import pytest

from nondet import Deadlock, UsageError, choose, threads
from tests.threads.conftest import outcomes

EARLY = {
    "Lock": threading.Lock(),
    "RLock": threading.RLock(),
    "Condition": threading.Condition(),
    "Condition on a Lock": threading.Condition(threading.Lock()),
    "Semaphore": threading.BoundedSemaphore(),
}
BOUND_EARLY = {name: (lock.acquire, lock.release) for name, lock in EARLY.items()}


@pytest.mark.parametrize("name", EARLY)
def test_a_lock_made_long_before_excludes(name):
    def program():
        log, (acquire, release), lock = [], BOUND_EARLY[name], EARLY[name]

        def by_methods():
            acquire()
            log.append("a")
            log.append("a")
            release()

        def by_with():
            with lock:
                log.append("b")
                log.append("b")

        threads.run(by_methods, by_with)
        return "".join(log)

    assert outcomes(program) == {"aabb", "bbaa"}


@pytest.mark.parametrize("name", ["Condition", "Condition on a Lock"])
def test_a_condition_made_long_before_waits(name):
    def program():
        condition, items = EARLY[name], []

        def take():
            condition.acquire()
            try:
                return condition.wait_for(lambda: items, timeout=60) and items.pop()
            finally:
                condition.release()

        def give():
            with condition:
                items.append("mail")
                condition.notify()

        return threads.run(take, give)[0]

    assert outcomes(program) == {"mail"}


def test_a_reentrant_lock_is_held_again_after_a_wait():
    def program():
        condition = threading.Condition()

        def waits():
            with condition, condition:
                return condition.wait(5)

        def notifies():
            with condition:
                condition.notify()

        return threads.run(waits, notifies)[0]

    assert outcomes(program) == {True, False}


def test_events_barriers_queues_and_futures():
    def event():
        flag = threading.Event()
        return threads.run(flag.is_set, flag.wait, flag.set)

    def barrier():
        both = threading.Barrier(2)
        return threads.run(both.wait, both.wait)

    def bounded_queue():
        box = queue.Queue(1)
        return threads.run(lambda: box.put(1) or box.put(2), lambda: (len(box.queue), box.get(), box.get()))[
            1
        ]

    def future():
        promise = Future()
        return threads.run(promise.done, promise.result, lambda: promise.set_result(7))[:2]

    assert outcomes(event) == {(False, True, None), (True, True, None)}
    assert outcomes(barrier) == {(0, 1), (1, 0)}
    assert outcomes(bounded_queue) == {(0, 1, 2), (1, 1, 2)}
    assert outcomes(future) == {(False, 7), (True, 7)}


def test_time_is_virtual_however_it_was_imported():
    def timed(clock, action):
        start = clock()
        action()
        return round(clock() - start, 3)

    def never():
        with pytest.raises(queue.Empty):
            queue.Queue().get(timeout=0.1)

    def program():
        return threads.run(
            lambda: timed(monotonic, lambda: sleep(3600)),
            lambda: timed(time.time, lambda: time.sleep(0.5)),
            lambda: timed(time.perf_counter, never),
            lambda: timed(time.monotonic_ns, lambda: threading.Event().wait(2)),
            delays=0,
        )

    assert outcomes(program) == {(3600, 0.5, 0.1, 2e9)}


def test_a_thread_that_sleeps_in_a_loop_lets_the_others_run():
    def program():
        box = SimpleNamespace(is_ready=False)

        def polls():
            while not box.is_ready:
                sleep(0.4)
            return True

        return threads.run(polls, lambda: Timer(1, setattr, (box, "is_ready", True)).start())[0]

    assert outcomes(program) == {True}


def test_threads_started_inside():
    def program():
        log = []

        class Worker(Thread):
            def run(self):
                log.append("worker")

        def main():
            (worker := Worker()).start()
            was_alive = worker.is_alive()
            log.append("main")
            worker.join()
            with pytest.raises(RuntimeError, match="once"):
                worker.start()
            return was_alive, worker.is_alive(), *log

        return threads.run(main)[0]

    expected = {
        (True, False, "main", "worker"),
        (True, False, "worker", "main"),
        (False, False, "worker", "main"),
    }
    assert outcomes(program) == expected


def test_a_daemon_gets_as_far_as_it_can_or_not_at_all():
    def program():
        log = []

        def for_ever():
            log.append(1)
            log.append(2)
            while True:
                sleep(1)

        threads.run(lambda: Thread(target=for_ever, daemon=True).start())
        return tuple(log)

    assert outcomes(program) == {(), (1,), (1, 2)}


def test_a_daemon_that_has_run_first_may_also_not_have_finished():
    def program():
        log, mail = [], queue.SimpleQueue()

        def main():
            Thread(target=lambda: (mail.put(1), log.append("late")), daemon=True).start()
            mail.get()

        threads.run(main)
        return tuple(log)

    assert outcomes(program) == {(), ("late",)}


def test_a_pool_with_workers_from_before_gives_them_no_job():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        assert outcomes(lambda: threads.run(lambda: pool.submit(choose, "ab").result())) == {("a",), ("b",)}
        with pytest.raises(UsageError, match="workers from before"):
            outcomes(lambda: threads.run(lambda: pool.submit(int).result(), delays=0))


def test_a_second_run_keeps_the_time():
    def program():
        [before] = threads.run(lambda: sleep(100) or monotonic())
        [after] = threads.run(monotonic)
        return choose("ab") and before == after == monotonic()

    assert outcomes(program) == {True}


def test_a_lock_order_deadlock_through_logging():
    def program():
        lock, logger = threading.Lock(), logging.Logger("test")
        logger.addHandler(logging.StreamHandler(io.StringIO()))

        class Account:
            def __str__(self):
                with lock:
                    return "account"

        def audit():
            with lock:
                logger.error("audit")

        threads.run(audit, lambda: logger.error("%s", Account()))

    with pytest.raises(Deadlock):
        outcomes(program)


def test_a_pool_that_is_left_open_still_works():
    def program():
        with ThreadPoolExecutor(1) as pool:
            [inside] = threads.run(lambda: pool.submit(int, "1").result())
            return inside, pool.submit(int, "2").result(timeout=10)

    assert outcomes(program) == {(1, 2)}


@pytest.mark.parametrize("how", [as_completed, lambda futures: wait(futures).done])
def test_waiting_for_futures_repeats_itself(how):
    def program():
        first, second = Future(), Future()
        results = threads.run(
            lambda: tuple(each.result() for each in how([first, second])),
            lambda: second.set_result(2),
            lambda: first.set_result(1),
            preemptions=1,
        )
        return tuple(sorted(results[0]))

    assert outcomes(program) == {(1, 2)}


def test_logging_repeats_itself(caplog):
    logger = logging.getLogger("test")
    caplog.set_level(logging.INFO, "test")

    def program():
        caplog.clear()
        threads.run(
            lambda: logger.info("a"), lambda: (logger.debug("quiet"), logger.info("b")), preemptions=0
        )
        return "".join(caplog.messages)

    assert outcomes(program) == {"ab", "ba"}


def test_a_deadlock_says_who_waits_where_for_what():
    def program():
        lock, box = threading.Lock(), queue.Queue()

        def holder():
            with lock:
                box.get()

        def rival():
            sleep(1)
            lock.acquire()

        threads.run(holder, rival)

    line = program.__code__.co_firstlineno
    with pytest.raises(Deadlock) as raised:
        outcomes(program)
    assert raised.value.args[0].replace(__file__, "").replace("tests/threads/test_primitives.py", "") == (
        f"no thread can go on: holder at :{line + 5} waits in Queue.get(); "
        f"rival at :{line + 9} waits for a Lock that holder holds, having taken it at :{line + 4}"
    )


def test_misused_primitives_raise_what_they_always_do():
    def misuse():
        for action, error in [
            (threading.Lock().release, RuntimeError),
            (threading.RLock().release, RuntimeError),
            (lambda: threading.Lock().acquire(False, 1), ValueError),
            (lambda: sleep(-1), ValueError),
            (queue.SimpleQueue().get_nowait, queue.Empty),
            (threading.current_thread().join, RuntimeError),
            (Thread().join, RuntimeError),
        ]:
            with pytest.raises(error):
                action()

    assert outcomes(lambda: threads.run(misuse)) == {(None,)}
