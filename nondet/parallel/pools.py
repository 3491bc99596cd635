"""Where tasks run: a private pool, the caller's executor, or a Dask client."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Any

from nondet.parallel.worker import Result, Task, run_task


class Pool:
    """The caller's executor. It is theirs to shut down, and cannot be replaced once it breaks."""

    longest_task = 0.2  # seconds

    def __init__(self, executor: Executor, workers: int | None) -> None:
        self.executor, self.workers = executor, workers

    def capacity(self) -> int:
        return self.workers or getattr(self.executor, "_max_workers", None) or os.cpu_count() or 1

    def submit(self, task: Task) -> Future[Result]:
        try:
            return self.executor.submit(run_task, task)
        except BrokenExecutor as error:  # a worker died while idle
            failed: Future[Result] = Future()
            failed.set_exception(error)
            return failed

    def recover(self) -> bool:
        """Replace workers after one has died, and tell whether that could be done."""
        return False

    def close(self) -> None:
        pass


class PrivatePool(Pool):
    def __init__(self, workers: int | None) -> None:
        import loky

        self.workers = workers or loky.cpu_count()
        # With one hash seed, all workers go through a set in the same order.
        seed = os.environ.get("PYTHONHASHSEED", "")
        env = {"PYTHONHASHSEED": seed if seed.isdigit() else str(int.from_bytes(os.urandom(3)))}
        self._new: Callable[[], Executor] = lambda: loky.ProcessPoolExecutor(
            self.workers, initializer=_attach, initargs=(os.getpid(),), env=env
        )
        self.executor = self._new()

    def submit(self, task: Task) -> Future[Result]:
        if not hasattr(signal, "pthread_sigmask"):
            return super().submit(task)
        # Workers start here and inherit the mask, so Ctrl-C cannot catch one before it ignores that.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            return super().submit(task)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def recover(self) -> bool:
        self.close()
        self.executor = self._new()
        return True

    def close(self) -> None:
        self.executor.shutdown(wait=True, kill_workers=True)  # type: ignore[call-arg]


def _attach(parent: int) -> None:
    """Leave Ctrl-C to the coordinator, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.getppid() == parent:  # on Windows a launcher may stand between
        threading.Thread(target=watch, daemon=True).start()


class DaskPool(Pool):
    """Dask runs a dead worker's task again by itself. Each task has one result, however often it ran."""

    longest_task = 0.5

    def __init__(self, client: Any, workers: int | None) -> None:
        super().__init__(client.get_executor(pure=False), workers)
        self.client, self._threads, self._asked = client, 1, -float("inf")

    def submit(self, task: Task) -> Future[Result]:
        # Dask would search a tuple for keys of other tasks, and rebuild it.
        return self.executor.submit(_Sealed(task))

    def capacity(self) -> int:
        if self.workers is None and time.monotonic() - self._asked > 2:  # workers come and go
            self._threads, self._asked = sum(self.client.nthreads().values()), time.monotonic()
        return self.workers or max(self._threads, 1)


class _Sealed:
    __name__ = "nondet"

    def __init__(self, task: Task) -> None:
        self.task = task

    def __call__(self) -> Result:
        return run_task(self.task)


def open_pool(workers: int | None, executor: Any) -> Pool:
    if executor is None:
        return PrivatePool(workers)
    return DaskPool(executor, workers) if hasattr(executor, "get_executor") else Pool(executor, workers)
