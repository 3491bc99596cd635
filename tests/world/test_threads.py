"""The threads that a test, a task or a pool starts are controlled."""

import asyncio
import codecs
import contextvars
import copy
import io
import json
import logging.handlers
import multiprocessing.dummy
import os
import queue
import socket
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections import Counter, UserDict
from concurrent import futures
from dataclasses import dataclass

import pytest

from nondet import Deadlock, ReplayError, UsageError, aio, choice, choose, exhaustive, require, threads
from tests.threads.conftest import nothing_is_left, outcomes  # noqa: F401


def seen_by(test, **options):
    """Return all that a test's branches have given to the function that it takes."""
    found = set()
    exhaustive(**options)(test)(found.add)
    return found


class Total:
    value = 0

    def add(self):
        self.value += 1


def by_threads(total):
    workers = [threading.Thread(target=total.add) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def by_main_and_a_thread(total):
    (worker := threading.Thread(target=total.add)).start()
    total.value += 1
    worker.join()


def by_a_pool(total):
    with futures.ThreadPoolExecutor(2) as pool:
        pool.submit(total.add), pool.submit(total.add)


def by_a_timer_and_run(total):
    (timer := threading.Timer(0, total.add)).start()
    threads.run(total.add)
    timer.join()


def by_to_thread(total):
    async def main():
        await asyncio.gather(asyncio.to_thread(total.add), asyncio.to_thread(total.add))

    aio.run(main())


def by_a_task_and_a_job(total):
    async def main():
        job = asyncio.get_running_loop().run_in_executor(None, total.add)
        total.add()
        await job

    aio.run(main())


def by_loops_in_threads(total):
    async def main():
        await aio.io()
        total.add()

    threads.run(lambda: asyncio.run(main()), lambda: aio.run(main()))


@pytest.mark.parametrize(
    "race",
    [
        *(by_threads, by_main_and_a_thread, by_a_pool, by_a_timer_and_run),
        *(by_to_thread, by_a_task_and_a_job, by_loops_in_threads),
    ],
)
def test_an_update_is_lost_however_the_threads_start(race):
    assert seen_by(lambda give: race(total := Total()) or give(total.value)) == {1, 2}

    def test():
        race(total := Total())
        assert total.value == 2

    with pytest.raises(AssertionError) as raised:
        exhaustive(test)()
    report = raised.value.__notes__[-1]
    assert "<- reads value" in report or "<- reads and writes value" in report
    with pytest.raises(AssertionError):
        exhaustive(path=report.split('path="')[1].split('"')[0])(test)()


@dataclass
class Option:
    name: str


def test_a_generator_test_with_threads_and_choices():
    def test(give):
        total = Total()
        (worker := threading.Thread(target=total.add)).start()
        option = yield choice([Option("a"), Option("b"), Option("c")])
        require(option.name != "c")
        while choose([False, True]) and total.value < 0:
            pass
        total.add()
        worker.join()
        give((option.name, total.value))

    assert seen_by(test) == {(name, value) for name in "ab" for value in (1, 2)}


def test_preemptions_bound_a_test():
    assert seen_by(lambda give: by_threads(total := Total()) or give(total.value), preemptions=0) == {2}


@pytest.mark.parametrize("pause", [0, 60])
def test_an_exception_in_a_thread_that_nobody_joins(pause):
    with pytest.raises(ZeroDivisionError):
        exhaustive(lambda: threading.Thread(target=lambda: time.sleep(pause) or 1 / 0).start())()


def test_threads_that_wait_for_a_teardown_end_with_the_test():
    @exhaustive
    def test():
        threading.Thread(target=queue.Queue().get).start()
        threading.Timer(60, lambda: 1 / 0).start()

    test()


def test_a_deadlock_with_the_tests_own_thread():
    @exhaustive
    def test():
        with (lock := threading.Lock()):
            (worker := threading.Thread(target=lock.acquire)).start()
            worker.join()

    with pytest.raises(Deadlock, match=r"main at .*test_threads.py:\d+ waits for acquire to end"):
        test()


def test_a_test_that_blocks_on_a_socket_for_its_thread_is_stopped(monkeypatch):
    monkeypatch.setattr("nondet.threads.supervisor._STALL", 0.1)
    monkeypatch.setattr("nondet.threads.supervisor._SLOW_POLL", 0.05)
    one, other = socket.socketpair()
    one.settimeout(None if threading.current_thread() is threading.main_thread() else 1)

    @exhaustive
    def test():
        threading.Thread(target=other.send, args=[b"x"]).start()
        one.recv(1)

    with one, other, pytest.raises(AssertionError, match=r"main has gone .* such as a socket"):
        test()


@pytest.mark.parametrize(
    "wait",
    [lambda done, guest: done.wait(), lambda done, guest: done.wait(3), lambda done, guest: guest.join()],
)
def test_a_wait_for_a_thread_from_outside_names_it(wait):
    go, done = threading.Event(), threading.Event()
    (guest := threading.Thread(target=lambda: go.wait() and done.set(), name="guest")).start()
    while not go._cond._waiters:
        time.sleep(0.001)
    try:
        with pytest.raises(UsageError, match="waits for the thread 'guest'"):
            outcomes(lambda: threads.run(lambda: wait(done, guest)))
    finally:
        go.set()
        guest.join()


def test_a_thread_that_has_ended_is_gone_with_its_local_values():
    def test(give):
        local, closed = threading.local(), []

        def work():
            local.session = session = Total()
            weakref.finalize(session, closed.append, "closed")

        (worker := threading.Thread(target=work)).start()
        worker.join()
        give((*closed, worker in threading.enumerate()))

    assert seen_by(test) == {("closed", False)}


# Pools


@pytest.mark.parametrize("delays", [0, 1])
def test_a_jobs_exception_fails_the_test_unless_somebody_asks(delays):
    def test(asks):
        def main():
            with futures.ThreadPoolExecutor(1) as pool:
                return pool.submit(lambda: 1 / 0)

        [future] = threads.run(main, preemptions=0)
        assert not asks or future.exception()

    exhaustive(delays=delays)(test)(True)
    with pytest.raises(ZeroDivisionError, match="nobody asked"):
        exhaustive(delays=delays)(test)(False)


def test_a_map_that_is_given_up_at_its_first_error_is_quiet():
    @exhaustive
    def test():
        with futures.ThreadPoolExecutor(2) as pool, pytest.raises(ValueError, match="'a'"):
            list(pool.map(int, "ab"))

    test()


def test_a_pool_keeps_its_contract():
    @exhaustive
    def test():
        with futures.ThreadPoolExecutor(4, "named") as pool:
            assert {pool.submit(lambda: threading.current_thread().name).result() for _ in "ab"} == {
                "named_0"
            }
        with pytest.raises(RuntimeError, match="after shutdown"):
            pool.submit(int)
        with futures.ThreadPoolExecutor(1, initializer=lambda: 1 / 0) as pool:
            assert isinstance(pool.submit(int).exception(), futures.BrokenExecutor)

    test()


def test_jobs_in_a_row_have_one_schedule():
    async def test(give):
        for _ in range(10):
            await asyncio.to_thread(int)
            await aio.io()
        give(object())

    assert len(seen_by(test)) == 1


def test_a_job_calls_into_the_loop():
    async def test(give):
        loop = asyncio.get_running_loop()
        give(
            await asyncio.to_thread(
                lambda: asyncio.run_coroutine_threadsafe(asyncio.sleep(9, 7), loop).result()
            )
        )

    assert seen_by(test) == {7}


def test_a_thread_that_sets_an_asyncio_event_does_not_wake_the_loop():
    async def test(is_safe):
        event, loop = asyncio.Event(), asyncio.get_running_loop()
        threading.Thread(
            target=lambda: loop.call_soon_threadsafe(event.set) if is_safe else event.set()
        ).start()
        await event.wait()

    exhaustive(test)(True)
    with pytest.raises(Deadlock, match="runs an event loop, in which test waits at"):
        exhaustive(test)(False)


def test_an_executors_own_submit_is_called_and_a_process_pool_is_refused():
    class Full(futures.ThreadPoolExecutor):
        def submit(self, *args):
            raise OverflowError

    async def test(make):
        with make(1) as pool:
            await asyncio.get_running_loop().run_in_executor(pool, int)

    with pytest.raises(OverflowError):
        exhaustive(test)(Full)
    with pytest.raises(UsageError, match="pool of processes"):
        exhaustive(test)(futures.ProcessPoolExecutor)


# What asyncio logs


def test_a_handled_reset_is_quiet_and_a_dropped_future_is_freed():
    @exhaustive
    async def test():
        protocol = asyncio.StreamReaderProtocol(reader := asyncio.StreamReader())
        protocol.connection_made(asyncio.Transport())
        protocol.connection_lost(ConnectionResetError())
        with pytest.raises(ConnectionResetError):
            await reader.read(1)
        reference = weakref.ref(asyncio.get_running_loop().create_future())
        assert reference() is None

    test()


def test_a_loop_in_a_thread_reports_what_asyncio_would_log():
    async def main():
        asyncio.get_running_loop().call_soon(lambda: 1 / 0)
        await asyncio.sleep(0)

    with pytest.raises(ZeroDivisionError, match="would only log"):
        outcomes(lambda: threads.run(lambda: asyncio.run(main())))


# The standard library


def caught(function, *args):
    try:
        return function(*args)
    except RuntimeError:
        return "changed size"


def in_deepcopy():
    state = {"a": [1], "b": [2]}
    return threads.run(lambda: caught(copy.deepcopy, state) == "changed size", lambda: state.update(c=3))[0]


def in_counter():
    hits = Counter(k=1)
    threads.run(*[lambda: hits.update({"k": 1})] * 2)
    return hits["k"] == 2


def in_a_mixin():
    table = UserDict()
    return threads.run(lambda: table.setdefault("k", 1), lambda: table.setdefault("k", 2)) == (1, 2)


def in_json():
    stream = io.StringIO()
    threads.run(lambda: json.dump([1], stream), lambda: json.dump(2, stream))
    return stream.getvalue() == "[12]"


def in_codecs():
    writer = codecs.getwriter("utf-8")(raw := io.BytesIO())
    threads.run(lambda: writer.write("a"), lambda: writer.write("b"))
    return raw.getvalue() == b"ba"


def in_logging():
    (logger := logging.Logger("test")).addHandler(handler := logging.handlers.BufferingHandler(9))
    return threads.run(lambda: logger.error("a"), lambda: not handler.buffer)[1]


@pytest.mark.parametrize("race", [in_deepcopy, in_counter, in_a_mixin, in_json, in_codecs, in_logging])
def test_a_race_within_the_standard_library(race):
    assert outcomes(race) == {True, False}


def test_a_file_is_seen_half_written(tmp_path):
    def program():
        (tmp_path / "state").write_text("old")
        read, write = (tmp_path / "state").read_text, lambda: (tmp_path / "state").write_text("new")
        return threads.run(read, write, preemptions=1)[0]

    assert outcomes(program) == {"old", "", "new"}


# Paths

SOURCE = """
import io, select, sys
from nondet import exhaustive, threads
from nondet.threads import supervisor
supervisor._STALL = 0.05

class Person(io.StringIO):
    def readline(self):
        select.select([], [], [], 0.2)
        return super().readline()

sys.stdin = Person("p box\\nnext\\ncontinue\\n" * 9)

def test():
    box = [0]
    def add():
        seen = box[0]
        {line}
        box[0] = seen + 1
    threads.run(add, add)
    assert box == [2]

try:
    exhaustive(path={path!r})(test)()
except Exception as error:
    print(type(error).__name__, *error.__notes__)
"""


def test_a_path_outlives_a_breakpoint_but_not_a_change(tmp_path):
    def run(line, path=None):
        (script := tmp_path / "script.py").write_text(SOURCE.format(line=line, path=path))
        done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
        return done.stdout + done.stderr

    path = run("pass").split('path="')[1].split('"')[0]
    assert len(path) < 30
    debugged = run("breakpoint(); pass\n        pass", path)
    assert "(Pdb) [0]" in debugged, debugged
    assert "AssertionError nondet: " in debugged and "unknown debugging event" not in debugged
    assert run("box[0] = 5", path).startswith(ReplayError.__name__)


def test_a_path_is_refused_once_its_options_have_moved():
    def test(options):
        assert choose(options) != "bad"

    with pytest.raises(AssertionError) as raised:
        exhaustive(test)(["good", "bad", "other"])
    path = raised.value.__notes__[-1].split('path="')[1].split('"')[0]
    with pytest.raises(ReplayError, match="no longer means"):
        exhaustive(path=path)(test)(["good", "other", "bad"])


# Other ways to use threads


def test_a_loop_that_runs_in_the_background():
    def test(give):
        loop = asyncio.new_event_loop()
        (thread := threading.Thread(target=loop.run_forever)).start()
        give(asyncio.run_coroutine_threadsafe(asyncio.sleep(9, 3), loop).result())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()

    assert seen_by(test) == {3}


def test_timestamps_can_be_logged_out_of_order():
    def stamped():
        log = []

        def stamp():
            now = time.time()
            log.append(now)

        threads.run(stamp, stamp)
        return log == sorted(log)

    assert outcomes(stamped) == {True, False}


def test_a_logger_and_a_temporary_file_may_be_made(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "_name_sequence", None)

    def work():
        logging.Logger("new")
        os.close(tempfile.mkstemp(dir=tmp_path)[0])

    assert outcomes(lambda: threads.run(work, work, preemptions=0)) == {(None, None)}


def test_the_thread_pool_of_multiprocessing_is_refused():
    with pytest.raises(UsageError, match="use a ThreadPoolExecutor"):
        exhaustive(lambda: multiprocessing.dummy.Process(target=int).start())()


def test_independent_jobs_have_few_schedules():
    def test(give):
        with futures.ThreadPoolExecutor(5) as pool:
            give((object(), *pool.map(abs, range(5))))

    assert len(seen_by(test)) == 1


def test_pytests_own_frames_add_no_schedule():
    @exhaustive(nodes=5000)
    async def test():
        await asyncio.gather(asyncio.to_thread(int), asyncio.to_thread(int))

    test()


def test_nothing_of_one_branchs_thread_is_left_for_the_next():
    local, variable = threading.local(), contextvars.ContextVar("variable")

    def work():
        me = threading.current_thread()
        assert (getattr(local, "seen", None), variable.get(None), vars(me).get("seen")) == (None, None, None)
        setattr(local, "seen", choose("ab")), variable.set(1), setattr(me, "seen", 1)
        assert me.is_alive() and not me.daemon and me in threading.enumerate()

    exhaustive(lambda: threads.run(work, work))()


@pytest.mark.parametrize("then_more", [False, True])
def test_jobs_that_have_had_to_wait_race_too(then_more):
    def test(give):
        total = Total()
        with futures.ThreadPoolExecutor(2) as pool:
            for future in [pool.submit(job) for job in (int, int, total.add, total.add)]:
                future.result()
            if then_more:
                pool.submit(int).result()
        give(total.value)

    assert seen_by(test) == {1, 2}
