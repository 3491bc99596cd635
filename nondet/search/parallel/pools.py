"""Run tasks on the caller's executor. The other pools derive from this."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from typing import Any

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
