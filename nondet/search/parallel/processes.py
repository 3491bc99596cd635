"""The private pool: worker processes that can be killed at any moment, and never outlive their parent.

The pools of loky and of the standard library cannot promise that. They start helper processes that complain
when the parent dies, their workers print a traceback if that happens as they start, and loky cannot kill
a worker without psutil or `pgrep`. Here a worker has one connection and nothing else, and it ends when that does.
"""

import atexit
import io
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, NamedTuple

import cloudpickle

from nondet.base.cpython import interpreter_flags
from nondet.search.parallel.job import STACK_ALLOWANCE
from nondet.search.parallel.pools import Pool
from nondet.search.parallel.tasks import Task
from nondet.search.parallel.worker import run_task

# A worker cannot import anything of ours until it has its parent's `sys.path`.
_BOOT = f"""\
import os, sys
from multiprocessing import connection
parent = getattr(connection, sys.argv[1])(int(sys.argv[2]))
try:
    sys.path[:], sys.argv[:] = parent.recv()
except (EOFError, OSError):
    os._exit(0)
__import__({__name__!r}, fromlist=["serve"]).serve(parent)
"""


class _Request(NamedTuple):
    """A pickled task, and where its result goes."""

    task: bytes
    future: Future[bytes]


class PrivatePool(Pool):
    """Processes that belong to one iteration. Each is sent the job once, as it starts."""

    def __init__(self, job: bytes, workers: int | None) -> None:
        self.job, self._packed_job, self._workers = b"", job, workers or _usable_cores()
        # With one hash seed, all workers go through a set in the same order.
        seed = os.environ.get("PYTHONHASHSEED", "")
        self._seed = seed if seed.isdigit() else str(int.from_bytes(os.urandom(3)))
        self._parent = os.getpid()
        self._running: list[_Worker] = []
        self.recover()

    def submit(self, task: Task) -> Future[bytes]:
        self._requests.put(request := _Request(cloudpickle.dumps(task), Future()))
        return request.future

    def recover(self) -> bool:
        self.close()
        self._requests: SimpleQueue[_Request | None] = SimpleQueue()
        # A run that is left open is closed so late in Python's exit that its threads no longer run.
        atexit.register(self.close)
        try:
            for _ in range(self.capacity()):
                self._running.append(_Worker(self._seed))
            for worker in self._running:
                worker.start_serving(self._packed_job, self._requests)
        except BaseException:
            self.close()
            raise
        return True

    def close(self, in_flight: Sequence[Future[bytes]] = ()) -> None:
        """End the workers now, with any processes that they have started."""
        atexit.unregister(self.close)
        if os.getpid() != self._parent:
            return  # This is a fork of the parent, and the workers are not its own.
        workers, self._running = self._running, []
        for worker in workers:
            _kill(worker.process.pid)
            self._requests.put(None)
        for worker in workers:
            worker.join()


def _usable_cores() -> int:
    import loky  # Unlike `os`, it knows a container's quota.

    return int(loky.cpu_count())


class _Worker:
    """The parent's side of one worker: its process, its connection, and the thread that talks through that."""

    def __init__(self, hash_seed: str) -> None:
        self._connection, theirs = Pipe()
        self._thread: threading.Thread | None = None
        boot = ["-P", "-c", _BOOT, type(theirs).__name__, str(theirs.fileno())]
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, *interpreter_flags(), *boot],
                stdin=subprocess.DEVNULL,
                env={**os.environ, "PYTHONHASHSEED": hash_seed},
                **_in_own_group(inheriting=theirs.fileno()),
            )

    def start_serving(self, job: bytes, requests: SimpleQueue[_Request | None]) -> None:
        thread = threading.Thread(target=self._relay, args=(job, requests), name="nondet worker", daemon=True)
        thread.start()
        self._thread = thread

    def _relay(self, job: bytes, requests: SimpleQueue[_Request | None]) -> None:
        with suppress(OSError):  # If the worker is dead, the first request will show that.
            self._connection.send((list(map(str, sys.path)), list(map(str, sys.argv))))
            self._connection.send_bytes(job)
        while (request := requests.get()) is not None:
            try:
                self._connection.send_bytes(request.task)
                request.future.set_result(self._connection.recv_bytes())
            except (OSError, EOFError):
                request.future.set_exception(BrokenExecutor(f"worker process {self.process.pid} has ended"))

    def join(self) -> None:
        self.process.wait()
        if self._thread is not None and self._thread is not threading.current_thread():
            self._thread.join(1)
        if self._thread is None or not self._thread.is_alive():
            self._connection.close()


def _in_own_group(inheriting: int) -> dict[str, Any]:
    """Return the options for a process that gets no Ctrl-C from the terminal."""
    if sys.platform == "win32":
        os.set_handle_inheritable(inheriting, True)
        handles = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [inheriting]})
        return {"startupinfo": handles, "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"pass_fds": [inheriting], "start_new_session": True}


def _kill(worker: int) -> None:
    """End a process and, except on Windows, its group."""
    with suppress(OSError):  # It has ended already.
        os.kill(worker, signal.SIGTERM) if sys.platform == "win32" else os.killpg(worker, signal.SIGKILL)


def serve(parent: Connection) -> None:
    """Be a worker: run each task that comes, and send its result back."""
    getattr(os, "set_handle_inheritable", os.set_inheritable)(parent.fileno(), False)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # The lines of two workers then stay whole.
    sys.setrecursionlimit(sys.getrecursionlimit() + STACK_ALLOWANCE)
    messages: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(parent, messages), daemon=True).start()
    job = messages.get()
    while True:
        result = run_task(pickle.loads(messages.get())._replace(job=job))
        with suppress(OSError):  # The parent has ended, which `_listen` is about to see.
            parent.send_bytes(result)


def _listen(parent: Connection, messages: SimpleQueue[bytes]) -> None:
    """Read in a thread of its own, so that the end of the parent is noticed in the middle of a task too."""
    try:
        while True:
            messages.put(parent.recv_bytes())
    finally:
        _kill(os.getpid())
