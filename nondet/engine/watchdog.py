"""Keep time in another thread, so that an engine need not look at the clock for each node."""

import _thread
from collections.abc import Callable
from time import monotonic

from nondet.base.cpython import frames_of, handler_lines, raise_in_thread
from nondet.base.errors import OutOfTime

GRACE = 0.1
"""Seconds for which the node that is running at the deadline is left alone, so that a quick one finishes."""


class Watchdog:
    """Calls `on_deadline` at the deadline, and any `on_overdue` after a further `GRACE`.

    It uses `_thread`, so that a program under test neither sees it in `threading.enumerate()` nor breaks
    it by patching `threading`. Making one raises `RuntimeError` where Python cannot start a thread.
    """

    def __init__(
        self, deadline: float, on_deadline: Callable[[], None], on_overdue: Callable[[], None] | None = None
    ) -> None:
        self._deadline, self._on_deadline, self._on_overdue = deadline, on_deadline, on_overdue
        self._reader: int | None = None  # The thread that is in `interruptibly`, if any.
        self._reader_lock = _thread.allocate_lock()
        # Each of these locks is held until its event, and waiting for the event is acquiring the lock.
        self._cancelled, self._finished = _thread.allocate_lock(), _thread.allocate_lock()
        self._cancelled.acquire()
        self._finished.acquire()
        _thread.start_new_thread(self._watch, ())

    def _watch(self) -> None:
        try:
            if not self._sleep_until(self._deadline):
                return
            self._on_deadline()
            if self._on_overdue is None or not self._sleep_until(monotonic() + GRACE):
                return
            self._on_overdue()
            while self._interrupt_reader() and self._sleep_until(monotonic() + GRACE):
                pass  # The reader was cleaning up, or may have swallowed the exception.
        finally:
            self._finished.release()

    def _sleep_until(self, time: float) -> bool:
        """Return False if the watchdog is cancelled first."""
        while (left := time - monotonic()) > 0:
            if self._cancelled.acquire(timeout=min(left, 3600)):
                return False
        return True

    def _interrupt_reader(self) -> bool:
        with self._reader_lock:
            if self._reader is not None and not _is_cleaning_up(self._reader):
                raise_in_thread(self._reader, OutOfTime)
            return self._reader is not None

    def interruptibly(self, read: Callable[[], None]) -> None:
        """Call a function that may never return. Once the time is overdue, `OutOfTime` is raised within it."""
        try:
            try:
                self._set_reader(_thread.get_ident())
                read()
            finally:
                self._set_reader(None)
        except OutOfTime:
            self._set_reader(None)  # The exception may have struck within the first try at this.
            raise

    def _set_reader(self, thread_id: int | None) -> None:
        with self._reader_lock:
            self._reader = thread_id
        _deliver_pending_exception()

    def cancel(self) -> None:
        self._cancelled.release()
        # The wait is bounded, since the thread does not run after a fork or while Python shuts down.
        self._finished.acquire(timeout=GRACE)


def _is_cleaning_up(thread_id: int) -> bool:
    """Tell whether what a thread runs within `interruptibly` is in a `finally`, an `except` or an `__exit__`."""
    for frame in frames_of(thread_id):
        if frame.f_code is Watchdog.interruptibly.__code__:
            break
        if frame.f_lineno in handler_lines(frame.f_code):
            return True
    return False


def _deliver_pending_exception() -> None:
    """Do nothing. Python raises an exception from another thread, at the latest, on entering a function."""
