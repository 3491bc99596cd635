"""Make asyncio, anyio and the garbage collector do the same in every run, for as long as a loop runs."""

import asyncio
import contextvars
import gc
import importlib
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import count
from typing import Any

from nondet.threads.controlled import call
from nondet.world.ordered import OrderedSet
from nondet.world.patching import Patch, Shared, apply, no_collection

_ANYIO = "anyio._backends._asyncio"
_USERS_OF_SETS = ("asyncio.tasks", "asyncio.taskgroups", _ANYIO)
"""These start or cancel tasks in the order of a set, which depends on addresses. Any order is right."""

_collections = count(1)


def _through_executor(module: Any, backend: Any) -> Callable[..., Any]:
    """Have anyio use the loop's pool. Its own outlives the branch, and its locks would multiply the schedules."""
    original = backend.run_sync_in_worker_thread

    async def run_sync(func: Callable[..., Any], args: tuple[Any, ...], *more: Any, **options: Any) -> Any:
        if not type(loop := asyncio.get_running_loop()).__module__.startswith("nondet."):
            return await original(func, args, *more, **options)
        options |= dict(zip(("abandon_on_cancel", "limiter"), more, strict=False))
        abandon_on_cancel = options.get("abandon_on_cancel") or options.get("cancellable")  # As in anyio 4.0.
        job = partial(contextvars.copy_context().run, func, *args)

        def work(scope: Any) -> Any:
            with module.claim_worker_thread(backend, loop):
                module.threadlocals.current_cancel_scope = scope
                return call(job)

        await backend.checkpoint()
        async with options.get("limiter") or backend.current_default_thread_limiter():
            with backend.create_cancel_scope(shield=not abandon_on_cancel) as scope:
                seen_by_job = scope if abandon_on_cancel else scope._parent_scope or scope
                return await loop.run_in_executor(None, work, seen_by_job)

    return run_sync


def _patch(undo: ExitStack) -> None:
    undo.enter_context(no_collection)
    if "anyio" in sys.modules:
        module = sys.modules.get(_ANYIO) or importlib.import_module(_ANYIO)
        backend, method = getattr(module, "AsyncIOBackend", None), "run_sync_in_worker_thread"
        if backend is not None and method in vars(backend):  # anyio 3 has no such class.
            apply([Patch(backend, {method: staticmethod(_through_executor(module, backend))})], undo)
    apply(
        [Patch(sys.modules[name], {"set": OrderedSet}) for name in _USERS_OF_SETS if name in sys.modules],
        undo,
    )


def collect_young_garbage() -> None:
    """Free what a run has made. That keeps Python from ever collecting by itself, so older garbage gets a turn."""
    number = next(_collections)
    gc.collect(2 if number % 10_000 == 0 else 1 if number % 100 == 0 else 0)


repeatable = Shared(_patch)
