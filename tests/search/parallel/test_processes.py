"""A private pool's workers act as the caller would, and end with it."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import psutil
import pytest

from nondet import NondetError, choose, nondet
from tests.search.parallel.scripts import output_of, script

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these tests send signals")


def test_a_slim_container(tmp_path):
    """There is no psutil and no pgrep, a worker dies, and another is killed in the middle of a node."""
    source = f"""
        import os, sys, time
        sys.modules["psutil"] = None

        @nondet
        def program(marker):
            if not os.path.exists(marker):
                open(marker, "w").close()
                os._exit(1)
            if (yield choice(range(3))):
                time.sleep(600)
            return "done"

        print(program({str(tmp_path / "died")!r}).parallel(2).first())
    """
    assert output_of(tmp_path, source, "-Werror", env={**os.environ, "PATH": ""}) == ["done"]


def test_the_callers_settings_hold_in_workers(tmp_path):
    source = """
        import decimal, sys
        sys.setrecursionlimit(20_000)
        sys.set_int_max_str_digits(0)
        decimal.getcontext().prec = 3

        def depth(n):
            return n and 1 + depth(n - 1)

        @nondet
        def program():
            n = yield choice([19_950])
            return depth(n), len(str(10**n)), str(1 / decimal.Decimal(3)), __debug__, sys.flags.optimize

        print(program().parallel(2).all(), program().all())
    """
    assert output_of(tmp_path, source, "-O") == [" ".join(["[(19950, 19951, '0.333', False, 1)]"] * 2)]


def test_what_workers_print_reaches_a_pipe(tmp_path):
    source = """
        @nondet
        def program():
            print("branch", (yield choice(range(200))))

        print("before")
        program().parallel(2).count()
        nondet(lambda: print("no newline", end=""))().parallel(1).first()
        print(" after")
    """
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    first, *branches, last = output_of(tmp_path, source, env=environment)
    assert (first, last) == ("before", "no newline after")
    assert sorted(branches) == sorted(f"branch {n}" for n in range(200))


ENDLESS = """
    import subprocess, sys, time

    @nondet
    def program():
        yield choice(range(9))
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
        time.sleep(60)

    try:
        program().parallel(2).count()
    except KeyboardInterrupt:
        sys.exit(130)
"""


def in_own_group():
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def survivors(processes):
    deadline = time.monotonic() + 20

    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    while (alive := list(filter(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return alive


@pytest.mark.parametrize("descendants", [1, 2, 4], ids=["first starting", "second starting", "working"])
@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_the_parent_ends(tmp_path, descendants, ending, status):
    command = [sys.executable, script(tmp_path, ENDLESS)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=in_own_group) as parent:
        while len(children := psutil.Process(parent.pid).children(recursive=True)) < descendants:
            assert parent.poll() is None
        os.killpg(parent.pid, ending)
        # The pipe closes only once every worker has ended, since they inherit it.
        assert (parent.communicate(timeout=30)[1], parent.returncode) == (b"", status)
    assert survivors(children) == []


def test_ctrl_c_in_the_command():
    command = [sys.executable, "-m", "puzzles", "binary", "--size", "40", "--all", "--workers", "2"]
    with subprocess.Popen(command, stdout=-1, stderr=-1, preexec_fn=in_own_group) as process:
        assert process.stdout.readline() and process.stdout.readline()
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        message = process.communicate(timeout=30)[1]
        assert b"--after" in message and b"Traceback" not in message, message
    assert (process.returncode, len(children), survivors(children)) == (130, 2, [])


def test_a_run_that_is_left_open_at_exit(tmp_path):
    source = """
        import itertools
        run = nondet(lambda: choose(itertools.count()))().parallel(2).run()
        print(next(run))
    """
    assert output_of(tmp_path, source, "-Werror") == ["0"]


def test_an_executor_that_is_shut_down_midway():
    with ThreadPoolExecutor(2) as executor:
        run = nondet(lambda: choose(count()))().parallel(executor=executor).run()
        assert next(run) == 0
    with pytest.raises(NondetError, match=r"executor.*shutdown"):
        run.count()


def test_a_time_limit_ends_the_tasks_on_the_callers_executor():
    search = nondet(lambda: choose(n for n in count() if n < 4))().limit(seconds=0.5, quiet=True)
    with ThreadPoolExecutor(2) as executor:  # Leaving this block waits for the tasks.
        run = search.parallel(executor=executor).run()
        found = list(run)
    assert (found, run.complete) == ([0, 1, 2, 3][: len(found)], False)


def test_a_program_that_raises_keyboard_interrupt():
    @nondet
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted().parallel(1).all()
