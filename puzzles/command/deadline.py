"""Hold `--timeout` over the work that a search's own limit cannot stop: reading a file, and building a model."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LEAST_SECONDS = 1.0
"""Reading and building get this long under any timeout, so that a tiny one still gives each instance a position."""


class Overdue(KeyboardInterrupt):
    """The time is up. A search takes it for Ctrl-C, and so cleans up and keeps its position."""


def allowance(timeout: float | None) -> float | None:
    return None if timeout is None else max(timeout, LEAST_SECONDS)


@contextmanager
def deadline(seconds: float | None, applies: Callable[[], bool] = lambda: True) -> Iterator[None]:
    """Raise `Overdue` in the block if it takes too long and `applies()`.

    That needs a timer signal, which Windows has not.
    """
    can_signal = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    if seconds is None or seconds > 1e8 or not can_signal or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield
        return

    def ring(number: int, frame: object) -> None:
        if applies():
            raise Overdue

    before = signal.signal(signal.SIGALRM, ring)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        try:
            signal.setitimer(signal.ITIMER_REAL, 0)
        finally:
            signal.signal(signal.SIGALRM, before)
