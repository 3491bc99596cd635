"""Worker processes that can be killed at any moment, and never outlive their parent. This needs POSIX.

The pools of loky and of the standard library cannot promise that. They start helper processes that complain
when the parent dies, their workers print a traceback if that happens as they start, and loky cannot kill
a worker without psutil or `pgrep`. Here a worker has two pipes and nothing else, and it ends when they do.
"""

import atexit
import io
import marshal
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any, NamedTuple, NoReturn

import cloudpickle

from nondet.base.cpython import interpreter_flags
from nondet.search.parallel.job import STACK_ALLOWANCE

# A worker cannot import anything of ours until it has its parent's `sys.path`.
_BOOT = f"""\
import marshal, sys
requests, replies = open(int(sys.argv[1]), "rb"), open(int(sys.argv[2]), "wb")
try:
    sys.path[:], sys.argv[:] = marshal.load(requests)
except EOFError:
    import os
    os._exit(0)
__import__({__name__!r}, fromlist=["serve"]).serve(requests, replies)
"""


class _Request(NamedTuple):
    """A pickled call, and where its result goes."""

    call: bytes
    future: Future[Any]


class WorkerProcesses(Executor):
    """An executor for functions that raise nothing. A call whose worker dies raises `BrokenExecutor`."""

    def __init__(
        self, count: int, initializer: Callable[..., None], initargs: tuple[Any, ...], env: Mapping[str, str]
    ) -> None:
        self._requests: SimpleQueue[_Request | None] = SimpleQueue()
        self._workers: list[_Worker] = []
        self._parent = os.getpid()
        # A run that is left open is closed so late in Python's exit that the threads can no longer let go of the pipes.
        atexit.register(self.kill)
        setup = cloudpickle.dumps((initializer, initargs))
        try:
            for _ in range(count):
                self._workers.append(_Worker(env))
            for worker in self._workers:
                worker.start_serving(setup, self._requests)
        except BaseException:
            self.kill()
            raise

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        assert not kwargs
        self._requests.put(request := _Request(cloudpickle.dumps((function, args)), Future()))
        return request.future

    def kill(self) -> None:
        """End the workers now, with any processes that they have started."""
        atexit.unregister(self.kill)
        if os.getpid() != self._parent:
            return  # This is a fork of the parent, and the workers are not its own.
        workers, self._workers = self._workers, []
        for worker in workers:
            worker.kill()
            self._requests.put(None)
        for worker in workers:
            worker.join()


class _Worker:
    """The parent's side of one worker: its process, its pipes, and the thread that talks through them."""

    def __init__(self, env: Mapping[str, str]) -> None:
        their_requests, self._requests = _pipe()
        self._replies, their_replies = _pipe()
        self._thread: threading.Thread | None = None
        with their_requests, their_replies:
            ends = their_requests.fileno(), their_replies.fileno()
            # In a session of its own, it gets no Ctrl-C from the terminal, and leads a group that can be killed.
            self._process = subprocess.Popen(
                [sys.executable, *interpreter_flags(), "-c", _BOOT, *map(str, ends)],
                stdin=subprocess.DEVNULL,
                pass_fds=ends,
                env={**os.environ, **env},
                start_new_session=True,
            )

    def start_serving(self, setup: bytes, requests: SimpleQueue[_Request | None]) -> None:
        thread = threading.Thread(
            target=self._relay, args=(setup, requests), name="nondet worker", daemon=True
        )
        thread.start()
        self._thread = thread

    def _relay(self, setup: bytes, requests: SimpleQueue[_Request | None]) -> None:
        with suppress(BrokenExecutor, OSError):  # If the worker is dead, the first request will show that.
            marshal.dump((list(map(str, sys.path)), list(map(str, sys.argv))), self._requests)
            self._exchange(setup)
        while (request := requests.get()) is not None:
            try:
                request.future.set_result(self._exchange(request.call))
            except BrokenExecutor as error:
                request.future.set_exception(error)

    def _exchange(self, call: bytes) -> Any:
        try:
            _send(call, self._requests)
            return pickle.load(self._replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            raise BrokenExecutor(f"worker process {self._process.pid} has ended") from None

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # It has ended already.
            os.killpg(self._process.pid, signal.SIGKILL)

    def join(self) -> None:
        self._process.wait()
        if self._thread is not None and self._thread is not threading.current_thread():
            self._thread.join(1)
        # Closing a pipe would wait for a thread that still uses it.
        if self._thread is None or not self._thread.is_alive():
            for pipe in (self._requests, self._replies):
                with suppress(OSError):
                    pipe.close()


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return open(reading, "rb"), open(writing, "wb")


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def serve(requests: IO[bytes], replies: IO[bytes]) -> NoReturn:
    """Be a worker: make each call that comes, and send its result back."""
    for pipe in (requests, replies):
        os.set_inheritable(pipe.fileno(), False)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # The lines of two workers then stay whole.
    sys.setrecursionlimit(sys.getrecursionlimit() + STACK_ALLOWANCE)
    calls: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()
    while True:
        function, args = pickle.loads(calls.get())
        result = function(*args)
        try:
            _send(result, replies)
        except OSError:
            _end_with_descendants()


def _listen(requests: IO[bytes], calls: SimpleQueue[bytes]) -> None:
    """Read in a thread of its own, so that the end of the parent is noticed in the middle of a call too."""
    try:
        while True:
            calls.put(pickle.load(requests))
    finally:
        _end_with_descendants()


def _end_with_descendants() -> None:
    os.killpg(os.getpid(), signal.SIGKILL)
