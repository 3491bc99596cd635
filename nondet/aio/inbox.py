"""Where an event loop meets controlled threads.

Once a branch has threads, the loop's own is one of them. All that the others can do to a loop is to add a callback to
its queue, so each use of that queue is a step, and an idle loop is a thread that waits for it. What others have added
is kept apart until the loop next looks. So a loop that has nothing to do waits, whether or not something has come
already, and those two orders are one schedule.
"""

import asyncio
import math
import sys
from collections import deque
from collections.abc import Callable
from typing import Any

from nondet.aio.sockets import Selector
from nondet.threads.controlled import Caller, Use, Wait, as_library, running
from nondet.world.branch import Abort


class Inbox:
    """The callbacks that other threads have given one loop. Only a controlled thread may use it."""

    def __init__(self, ready: deque[asyncio.Handle], selector: Selector, describe: Callable[[], str]) -> None:
        """`describe` says what the loop waits for."""
        self._ready, self._selector, self._describe = ready, selector, describe
        self._handles: list[asyncio.Handle] = []
        self._is_woken = False

    def _step(self, use: Use, wait: Wait | None = None) -> None:
        if (thread := running.thread) is not None and not thread.in_library_code:
            caller = Caller(thread, sys._getframe(1))
            as_library(thread, thread.control.primitives.use, caller, self, use, self.is_woken, wait)

    def is_woken(self) -> bool:
        return self._is_woken or bool(self._selector.select())

    def post(self, handle: asyncio.Handle, wakes: bool) -> None:
        """Only `call_soon_threadsafe` wakes the loop. Any other call has to wait until something else does."""
        self._step(Use.CHANGE)
        self._handles.append(handle)
        self._is_woken |= wakes

    def collect(self, wait: Wait | None = None) -> None:
        """Move what has come to the loop's own queue."""
        if (thread := running.thread) is not None and not thread.in_library_code:
            self._step(Use.CHANGE if wait is None else Use.POP, wait)
            self._ready.extend(self._handles)
            self._handles, self._is_woken = [], False

    def wait(self, deadline: float = math.inf, until_quiet: bool = False) -> None:
        """Wait for a callback, for the deadline, or perhaps until no thread can run."""
        self.collect(Wait(self.is_woken, self._describe, deadline, ends_when_quiet=until_quiet))


def threads_scheduler() -> Any:
    """Return the scheduler of the running thread. Raise `Abort` if that has stopped."""
    assert running.thread is not None
    if (scheduler := running.thread.control.scheduler).is_over:
        raise Abort
    return scheduler


def in_one_piece(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call a function with no switch to another thread. It must not block."""
    thread = running.thread
    return function(*args, **kwargs) if thread is None else as_library(thread, function, *args, **kwargs)
