"""Where tasks run: on the caller's executor, or in a private pool."""

import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from typing import Any

from nondet.search.parallel.processes import WorkerProcesses
from nondet.search.parallel.tasks import JobSource, Task
from nondet.search.parallel.worker import run_task


class Pool:
    """The caller's executor. It is theirs to shut down, and cannot be replaced once it breaks."""

    longest_task = 0.2
    """Seconds. Longer tasks waste less on their way, and shorter ones share the last work better."""

    def __init__(self, job: JobSource, workers: int | None, executor: Executor) -> None:
        self.job, self._workers, self._executor = job, workers, executor

    def capacity(self) -> int:
        """Return how many tasks can run at once."""
        return self._workers or getattr(self._executor, "_max_workers", None) or os.cpu_count() or 1

    def submit(self, task: Task) -> Future[bytes]:
        return self._call(run_task, task)

    def _call(self, function: Callable[..., bytes], *args: Any) -> Future[bytes]:
        try:
            return self._executor.submit(function, *args)
        except Exception as error:  # A worker has died while idle, or the executor has been shut down.
            failed: Future[bytes] = Future()
            failed.set_exception(error)
            return failed

    def check(self) -> None:
        """Raise or warn if the tasks in flight cannot end."""

    def recover(self) -> bool:
        """Replace the workers after one has died, and tell whether that could be done."""
        return False

    def close(self, in_flight: Sequence[Future[bytes]]) -> None:
        for future in in_flight:
            future.cancel()


class PrivatePool(Pool):
    """Processes that belong to one iteration. Each is sent the job once, as it starts."""

    def __init__(self, job: bytes, workers: int | None) -> None:
        self._packed_job = job
        # With one hash seed, all workers go through a set in the same order.
        seed = os.environ.get("PYTHONHASHSEED", "")
        self._env = {"PYTHONHASHSEED": seed if seed.isdigit() else str(int.from_bytes(os.urandom(3)))}
        self._count = workers or _usable_cores()
        super().__init__(_held_job, self._count, self._start())

    def _start(self) -> Executor:
        if os.name == "posix":
            return WorkerProcesses(self._count, _hold_job, (self._packed_job,), self._env)
        import loky

        executor: Executor = loky.ProcessPoolExecutor(
            self._count, initializer=_hold_job, initargs=(self._packed_job,), env=self._env
        )
        return executor

    def recover(self) -> bool:
        self.close([])
        self._executor = self._start()
        return True

    def close(self, in_flight: Sequence[Future[bytes]]) -> None:
        if isinstance(self._executor, WorkerProcesses):
            self._executor.kill()
        else:
            self._executor.shutdown(wait=True, kill_workers=True)  # type: ignore[call-arg]


def _usable_cores() -> int:
    import loky  # Unlike `os`, it knows a container's quota.

    return int(loky.cpu_count())


_job_of_this_worker = b""


def _hold_job(job: bytes) -> None:
    """Set up a worker of a private pool. Ctrl-C is for the coordinator alone."""
    global _job_of_this_worker
    _job_of_this_worker = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _held_job() -> bytes:
    return _job_of_this_worker
