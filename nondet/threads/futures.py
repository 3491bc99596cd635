"""The future of a pool's job, which keeps account of an exception that nobody asks about."""

import concurrent.futures
import weakref
from collections.abc import Callable
from typing import Any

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

    def _after_asking(self) -> None:
        if self._state == "FINISHED":
            self.take_interest()
            if (on_seen := vars(self).pop("on_seen", None)) is not None:
                on_seen()

    def result(self, timeout: float | None = None) -> Any:
        try:
            return super().result(timeout)
        finally:
            self._after_asking()
            del self  # The traceback of its error must not keep it alive.

    def exception(self, timeout: float | None = None) -> BaseException | None:
        try:
            return super().exception(timeout)
        finally:
            self._after_asking()

    def cancel(self) -> bool:
        self.take_interest()
        return super().cancel()

    def set_exception(self, exception: BaseException | None) -> None:
        if exception is not None and not self._is_of_interest:
            self._unseen[weakref.ref(self)] = exception
        super().set_exception(exception)


def track(future: Any, world: World) -> Future:
    future.__class__, future._unseen = Future, world.unseen_errors
    if future._exception is not None:
        world.unseen_errors[weakref.ref(future)] = future._exception
    tracked: Future = future
    return tracked
