"""Run tasks on a Dask cluster. Only the functions that need Dask import it."""

import math
import uuid
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from time import monotonic
from typing import Any

from nondet.base.errors import NondetError
from nondet.base.locations import caller
from nondet.search.parallel.job import LARGE, PYTHON, other_python
from nondet.search.parallel.pools import Pool
from nondet.search.parallel.tasks import Task
from nondet.search.parallel.worker import run_task

_RECOUNT = 2
"""Seconds between counts of the cluster's workers, which come and go."""
PATIENCE = 3
"""Seconds without any worker before the user is told."""


class DaskPool(Pool):
    """The caller's Dask client. Dask runs a dead worker's task again by itself, and gives it one result."""

    longest_task = 0.5

    def __init__(self, job: bytes, workers: int | None, client: Any) -> None:
        self._client = client
        self._plugin_name: str | None = None
        self._threads, self._counted = 0, -math.inf
        self._last_had_workers, self._has_warned = monotonic(), False
        with self._connection():
            versions = client.get_versions()
            super().__init__(job, workers, client.get_executor(pure=False))
        for worker in versions["workers"].values():
            theirs = ".".join(worker.get("host", {}).get("python", PYTHON).split(".")[:2])
            if theirs != PYTHON:
                raise other_python(theirs, PYTHON)
        if len(job) >= LARGE:
            self._send_once(job)

    def _send_once(self, job: bytes) -> None:
        """The scheduler hands a plug-in to every worker, also to those that join or restart later."""
        plugin = import_module("distributed").WorkerPlugin()
        plugin.job, name = job, f"nondet-{uuid.uuid4().hex}"
        with self._connection():
            self._client.register_plugin(plugin, name=name)
        self._plugin_name, self.job = name, partial(_job_of_plugin, name)

    @contextmanager
    def _connection(self) -> Iterator[None]:
        """Give one clear error for the many ways in which a closed client fails."""
        self._require_connection()
        try:
            yield
        except Exception as error:
            self._require_connection()
            raise NondetError(
                f"the Dask scheduler did not answer ({type(error).__name__}: {error})"
            ) from error

    def _require_connection(self) -> None:
        if self._client.status != "running":
            raise NondetError(
                "the Dask client is closed, or has lost its scheduler, so the search cannot go on"
            ) from None

    def capacity(self) -> int:
        return self._workers or max(self._count_threads(), 1)

    def _count_threads(self) -> int:
        if monotonic() - self._counted > _RECOUNT:
            with self._connection():
                self._threads, self._counted = sum(self._client.nthreads().values()), monotonic()
        return self._threads

    def submit(self, task: Task) -> Future[bytes]:
        self._require_connection()
        return self._call(_Sealed(task))

    def check(self) -> None:
        self._require_connection()
        if self._count_threads():
            self._last_had_workers = monotonic()
        elif not self._has_warned and self._counted - self._last_had_workers >= PATIENCE:
            self._has_warned = True
            message = "the Dask cluster has no workers, so the search is waiting for one to join"
            warnings.warn_explicit(message, RuntimeWarning, *caller())

    def close(self, in_flight: Sequence[Future[bytes]]) -> None:
        with suppress(NondetError), self._connection():
            super().close(in_flight)
            if self._plugin_name is not None:
                self._client.unregister_worker_plugin(self._plugin_name)


def _job_of_plugin(name: str) -> bytes:
    job: bytes = import_module("distributed").get_worker().plugins[name].job
    return job


class _Sealed:
    """A task as a callable. Dask would search a tuple for the keys of other tasks, and rebuild it."""

    __name__ = "nondet"

    def __init__(self, task: Task) -> None:
        self.task = task

    def __call__(self) -> bytes:
        return run_task(self.task)
