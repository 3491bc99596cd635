"""Have `time` and `datetime` tell the simulated time, in the threads that belong to a branch."""

import datetime
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from types import FrameType
from typing import Any, Protocol

from nondet.world.clock import READINGS
from nondet.world.patching import Shared


class Keeper(Protocol):
    """A world, as the stand-ins see it. Each method takes the frame that asks."""

    def simulates(self, frame: FrameType) -> bool: ...

    def read(self, name: str, frame: FrameType) -> float:
        """This must not raise."""

    def sleep(self, seconds: float, frame: FrameType) -> None: ...


class _Kept(threading.local):
    """Who keeps the time for the running thread, if it is not real."""

    by: Keeper | None = None


kept = _Kept()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=partial(setattr, kept, "by", None))


def _simulated(name: str) -> float | None:
    """Return None if the code that asks is to have the real time."""
    if (keeper := kept.by) is None:
        return None
    frame = sys._getframe(2)
    while frame.f_back is not None and frame.f_globals.get("__name__") == "nondet.base.natives":
        frame = frame.f_back
    return keeper.read(name, frame) if keeper.simulates(frame) else None


def _reading(name: str, in_nanoseconds: bool, real: Callable[[], float]) -> Callable[..., float]:
    def read(module: object) -> float:
        if (seconds := _simulated(name)) is None:
            return real()
        fraction, whole = math.modf(seconds)
        return int(whole) * 10**9 + int(fraction * 1e9) if in_nanoseconds else seconds

    return read


def _dating(real: Any) -> Callable[..., Any]:
    is_utc = real.__name__ == "utcnow"

    def date(cls: Any, tz: datetime.tzinfo | None = None) -> Any:
        seconds = _simulated("time") or time.time()
        if is_utc:
            return cls.fromtimestamp(seconds, datetime.UTC).replace(tzinfo=None)
        return cls.fromtimestamp(seconds) if tz is None else cls.fromtimestamp(seconds, tz)

    return date


def _sleeping(real: Callable[[float], None]) -> Callable[[float], None]:
    def sleep(seconds: float, /) -> None:
        if (keeper := kept.by) is None or not keeper.simulates(frame := sys._getframe(1)) or not seconds > 0:
            return real(seconds)  # This also raises the usual errors.
        return keeper.sleep(seconds, frame)

    return sleep


_REAL = dict(vars(time))
_DATES = (
    datetime.datetime.now,
    vars(datetime.datetime)["utcnow"].__get__(None, datetime.datetime),
    datetime.date.today,
)


@cache
def _detours() -> list[Any]:
    from nondet.base.natives import CodeDetour, ObjectDetour  # Most programs do not need ctypes.

    return [
        *(CodeDetour(_REAL[name], partial(_reading, name, False)) for name in READINGS),
        *(CodeDetour(_REAL[f"{name}_ns"], partial(_reading, name, True)) for name in READINGS),
        *(CodeDetour(method, _dating) for method in _DATES),
        ObjectDetour(_REAL["sleep"], _sleeping),
    ]


def _install(undo: ExitStack) -> None:
    undo.callback(_remove)
    for detour in _detours():
        detour.install()


def _remove() -> None:
    for detour in _detours():
        detour.remove()


stand_ins = Shared(_install)
