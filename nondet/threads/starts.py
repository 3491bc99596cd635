"""The calls that start a thread. The first of them in a test, or in `aio.run`, puts the caller under control too."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from types import FrameType
from typing import Any

from nondet.threads.controlled import Caller, as_library, caller_at, running
from nondet.threads.futures import track
from nondet.threads.primitives import REAL
from nondet.world.patching import Patch, Shared, apply


def take_control(frame: FrameType) -> Caller | None:
    """Put the running thread under control, if it may be and is not yet."""
    if running.thread is None and running.take_control is not None:
        running.take_control(frame)
    return caller_at(frame)


def _start(native: threading.Thread) -> None:
    if (caller := take_control(sys._getframe(1))) is None:
        REAL[threading.Thread]["start"](native)
    else:
        as_library(caller.thread, caller.thread.control.primitives.start, caller, native)


def _pools_for(caller: Caller | None, executor: ThreadPoolExecutor) -> Any:
    """Return what stands for the executor's own code, or None if that is to run."""
    if caller is not None and as_library(caller.thread, caller.thread.control.pools.stands_for, executor):
        return caller.thread.control.pools
    return None


def _submit(executor: ThreadPoolExecutor, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    caller = take_control(sys._getframe(1))
    if caller is not None and (pools := _pools_for(caller, executor)) is not None:
        return as_library(caller.thread, pools.submit, caller, executor, function, *args, **kwargs)
    future = REAL[ThreadPoolExecutor]["submit"](executor, function, *args, **kwargs)
    if caller is not None:
        as_library(caller.thread, track, future, caller.thread.control.world)
    return future


def _shutdown(executor: ThreadPoolExecutor, wait: bool = True, *, cancel_futures: bool = False) -> None:
    caller = caller_at(sys._getframe(1))
    if caller is None or (pools := _pools_for(caller, executor)) is None:
        REAL[ThreadPoolExecutor]["shutdown"](executor, wait, cancel_futures=cancel_futures)
    else:
        as_library(caller.thread, pools.shutdown, caller, executor, wait, cancel_futures=cancel_futures)()


def _new_event_loop(real: Callable[[], Any]) -> Any:
    """This serves `asyncio.run` too. On a real loop, the threads that tasks start would run in only one order."""
    if take_control(sys._getframe(1)) is None:
        return real()
    from nondet.aio.loop import (
        loop_for_thread,  # Tasks can start threads, so `aio` stands above this package.
    )

    return loop_for_thread()


_STAND_INS: dict[type, dict[str, Any]] = {
    threading.Thread: {"start": _start},
    ThreadPoolExecutor: {"submit": _submit, "shutdown": _shutdown},
}


def _install(undo: ExitStack) -> None:
    for cls, methods in _STAND_INS.items():  # A test that has put a mock in place keeps it.
        apply(
            [
                Patch(
                    cls, {name: each for name, each in methods.items() if vars(cls)[name] is REAL[cls][name]}
                )
            ],
            undo,
        )
    if (asyncio := sys.modules.get("asyncio")) is not None:
        entries = {"new_event_loop": partial(_new_event_loop, asyncio.new_event_loop)}
        apply([Patch(asyncio, entries), Patch(asyncio.events, entries)], undo)


starts = Shared(_install)
