"""Make asyncio, anyio and the garbage collector do the same in every run, for as long as a loop runs."""

import asyncio
import contextvars
import gc
import importlib
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from typing import Any

from nondet.aio.loop import Loop
from nondet.base.cpython import pause_collection
from nondet.world.ordered import OrderedSet
from nondet.world.patching import Patch, apply

_ANYIO = "anyio._backends._asyncio"
_USERS_OF_SETS = ("asyncio.tasks", "asyncio.taskgroups", _ANYIO)
"""These start or cancel tasks in the order of a set, which depends on addresses. Any order is right."""

_collections = count(1)


def _threads_as_jobs(backend: Any) -> Callable[..., Any]:
    """Return a stand-in for the way that anyio runs a function in a thread, which uses no executor."""
    original = backend.run_sync_in_worker_thread

    async def run_sync(func: Callable[..., Any], args: tuple[Any, ...], *more: Any, **options: Any) -> Any:
        if not isinstance(loop := asyncio.get_running_loop(), Loop):
            return await original(func, args, *more, **options)
        options |= dict(zip(("abandon_on_cancel", "limiter"), more, strict=False))
        abandon_on_cancel = options.get("abandon_on_cancel") or options.get("cancellable")  # As in anyio 4.0.
        limiter = options.get("limiter")
        await backend.checkpoint()
        async with limiter or backend.current_default_thread_limiter():
            with backend.create_cancel_scope(shield=not abandon_on_cancel):
                return await loop.run_in_executor(None, contextvars.copy_context().run, func, *args)

    return run_sync


def _patch(undo: ExitStack) -> None:
    pause_collection(undo)
    if "anyio" in sys.modules:
        module = sys.modules.get(_ANYIO) or importlib.import_module(_ANYIO)
        backend, method = getattr(module, "AsyncIOBackend", None), "run_sync_in_worker_thread"
        if backend is not None and method in vars(backend):  # anyio 3 has no such class.
            apply([Patch(backend, {method: staticmethod(_threads_as_jobs(backend))})], undo)
    apply(
        [Patch(sys.modules[name], {"set": OrderedSet}) for name in _USERS_OF_SETS if name in sys.modules],
        undo,
    )


def collect_young_garbage() -> None:
    """Free what a run has made. That keeps Python from ever collecting by itself, so older garbage gets a turn."""
    number = next(_collections)
    gc.collect(2 if number % 10_000 == 0 else 1 if number % 100 == 0 else 0)


class _Repeatable:
    """A context that any number of threads may be in at once. The last to leave takes the patches away."""

    def __init__(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                _patch(self._undo)
            self._users += 1

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


repeatable = _Repeatable()
