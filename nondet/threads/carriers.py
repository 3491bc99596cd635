"""Run one thread of the program after another on the same thread of the operating system.

To start and join those takes a quarter of a short schedule's time. A carrier can be used again only if nothing of one
life is left for the next. Up to Python 3.12 all of a thread's own values are in one dict, which can be emptied. Later
versions keep those of `threading.local` out of reach, so there each thread is a new one.
"""

import ctypes
import threading
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import Context
from functools import cache
from typing import Any

from nondet.threads.controlled import Gate
from nondet.threads.primitives import REAL

_LISTED: dict[int, threading.Thread] = vars(threading)["_active"]


def _drop_own_values() -> None:
    address = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_GetDict", ctypes.pythonapi))
    ctypes.cast(address(), ctypes.py_object).value.clear()


@cache
def can_carry() -> bool:
    found: list[bool] = []

    def probe() -> None:
        local = threading.local()
        local.value = 1
        _drop_own_values()
        found.append(not hasattr(local, "value") and hasattr(thread, "_tstate_lock"))

    REAL[threading.Thread]["start"](thread := threading.Thread(target=probe))
    REAL[threading.Thread]["join"](thread)
    return all(found)


class Carrier:
    """A thread that waits for lives to live."""

    def __init__(self) -> None:
        self._life: Callable[[], None] | None = None
        self._has_life, self.is_free = Gate(), Gate()
        self._thread: Any = threading.Thread(target=self._work, daemon=True)
        REAL[threading.Thread]["start"](self._thread)

    def _work(self) -> None:
        while self._has_life.wait() and (life := self._life) is not None:
            Context().run(life)
            life = self._life = None
            _drop_own_values()
            self.is_free.open()
        _LISTED[self._thread.ident] = self._thread

    def carry(self, native: Any) -> None:
        """Make a new `Thread` look as if it had started, and call its `run`."""
        own = vars(self._thread)
        vars(native).update(
            {name: own[name] for name in ("_ident", "_native_id", "_started", "_tstate_lock")}
        )
        _LISTED[native.ident], self._life = native, native.run
        self._has_life.open()

    def set_down(self, native: Any) -> None:
        self.is_free.wait()
        vars(native).update(_is_stopped=True, _tstate_lock=None)
        del _LISTED[native.ident]

    def stop(self) -> None:
        self._has_life.open()
        REAL[threading.Thread]["join"](self._thread)


def idle_carriers(undo: ExitStack) -> list[Carrier]:
    """Return a list for them, all of which stop when `undo` closes."""
    idle: list[Carrier] = []
    undo.callback(_stop, idle)
    return idle


def _stop(carriers: list[Carrier]) -> None:
    for carrier in carriers:
        carrier.stop()
