"""The future of a pool's job, which keeps account of an exception that nobody asks about."""

import concurrent.futures
import sys
import weakref
from collections.abc import Callable
from typing import Any

from nondet.threads.controlled import Caller, For, as_step, caller_at
from nondet.world.world import World


class Future(concurrent.futures.Future[Any]):
    """`track` turns a plain future into one of these."""

    _unseen: dict[weakref.ref[Any], BaseException]
    _is_of_interest = False
    on_seen: Callable[[], None] | None = None
    """It is called in the first thread to get the outcome."""

    def take_interest(self) -> None:
        """Somebody has taken charge of the outcome, or has given it up."""
        self._is_of_interest = True
        self._unseen.pop(weakref.ref(self), None)

    def _before_asking(self, timeout: float | None) -> float | None:
        """Return for how long the real method is to wait."""
        return timeout

    def _after_asking(self) -> None:
        if self._state == "FINISHED":
            self.take_interest()
            if (on_seen := vars(self).pop("on_seen", None)) is not None:
                on_seen()

    def result(self, timeout: float | None = None) -> Any:
        try:
            return super().result(self._before_asking(timeout))
        finally:
            self._after_asking()
            del self  # The traceback of its error must not keep it alive.

    def exception(self, timeout: float | None = None) -> BaseException | None:
        try:
            return super().exception(self._before_asking(timeout))
        finally:
            self._after_asking()

    def cancel(self) -> bool:
        self.take_interest()
        return super().cancel()

    def set_exception(self, exception: BaseException | None) -> None:
        if exception is not None and not self._is_of_interest:
            self._unseen[weakref.ref(self)] = exception
        super().set_exception(exception)


class PoolFuture(Future):
    """A wait for this is one step, which follows the job's end. Its lock would race with the job in three ways."""

    _done_at: int | None = None

    def _invoke_callbacks(self) -> None:
        is_controlled = caller_at(sys._getframe()) is not None
        self._done_at = as_step(self._end) if is_controlled else -1
        super()._invoke_callbacks()  # type: ignore[misc]

    def _end(self, caller: Caller) -> int:
        step: int = caller.thread.control.primitives.step(caller, lambda footprint: footprint.write(self))
        return step

    def _wait(self, caller: Caller, timeout: float | None) -> None:
        primitives = caller.thread.control.primitives
        wait = primitives.wait(
            lambda: self._done_at is not None, lambda: "waits in Future.result()", timeout, For.SIGNAL
        )
        if wait is not None:
            wait.after = lambda: [self._done_at]
        primitives.step(caller, lambda footprint: footprint.read(self), wait)

    def _before_asking(self, timeout: float | None) -> float | None:
        if caller_at(sys._getframe()) is None:
            return timeout
        as_step(self._wait, timeout)
        return 0


def track(future: Any, world: World, cls: type[Future] = Future) -> Future:
    future.__class__, future._unseen = cls, world.unseen_errors
    if future._exception is not None:
        world.unseen_errors[weakref.ref(future)] = future._exception
    tracked: Future = future
    return tracked
