"""The timer that holds `--timeout` over reading and building, and a Ctrl-C that waits for a solution to be shown.

A search's own limit cannot stop a file from being read, or a model from being built. A timer signal can, but only in
the main thread, and Windows has none.
"""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

LEAST_SECONDS = 1.0
"""Reading and building get this long under any timeout, so that a tiny one still gives each instance a position."""


class Overdue(KeyboardInterrupt):
    """The time is up. A search takes it for Ctrl-C, and so cleans up and keeps its position."""


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def deadline(seconds: float | None, applies: Callable[[], bool] = lambda: True) -> Iterator[None]:
    """Raise `Overdue` in the block if it takes too long and `applies()`."""

    def ring(number: int, frame: object) -> None:
        if applies():
            raise Overdue

    has_timer = hasattr(signal, "setitimer") and not signal.getitimer(signal.ITIMER_REAL)[0]
    with ExitStack() as undo:
        if has_timer and _is_main_thread() and seconds is not None and seconds <= 1e8:
            undo.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, ring))
            undo.callback(signal.setitimer, signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_REAL, max(seconds, LEAST_SECONDS))
        yield


def hand_over(solutions: Iterable[Any], show: Callable[[Any], None]) -> None:
    """Show each solution. A first Ctrl-C waits for that, since the search's position is already behind it."""
    is_showing = has_come = False

    def interrupt(number: int, frame: object) -> None:
        nonlocal has_come
        if has_come or not is_showing:
            raise KeyboardInterrupt
        has_come = True

    with ExitStack() as undo:
        if _is_main_thread() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            undo.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, interrupt))
        for solution in solutions:
            is_showing = True
            show(solution)
            is_showing = False
            if has_come:
                raise KeyboardInterrupt
