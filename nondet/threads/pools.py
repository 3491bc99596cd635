"""Make a `ThreadPoolExecutor` do the same in every run, and leave it fit for use afterwards."""

import threading
from concurrent.futures import thread as executors
from typing import Any

from nondet.world.ordered import OrderedSet

WORKER = vars(executors)["_worker"]
"""The function that each thread of a pool runs."""


class Pools:
    """The workers that have been started under control, each with a weak reference to its pool."""

    def __init__(self) -> None:
        self._workers: list[tuple[threading.Thread, Any]] = []

    def enter(self, thread: threading.Thread) -> bool:
        """Take note of a thread that is about to start, and tell whether it is a pool's worker."""
        if vars(thread).get("_target") is not WORKER:
            return False
        reference = vars(thread)["_args"][0]
        self._workers.append((thread, reference))
        pool = reference()
        if type(pool._threads) is set:  # `shutdown` joins them in this set's order.
            pool._threads = OrderedSet(pool._threads)
        return True

    def forget_workers(self) -> None:
        """Tell each pool that its workers are gone, so that it starts new ones if it gets more jobs."""
        for thread, reference in self._workers:
            if (pool := reference()) is not None:
                pool._threads.discard(thread)
                while pool._idle_semaphore.acquire(blocking=False):
                    pass
