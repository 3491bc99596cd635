"""Have `time` and `datetime` tell the simulated time, in the threads that belong to a branch."""

import datetime
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from types import FrameType
from typing import Any, Protocol

from nondet.base.errors import Failure
from nondet.world.clock import READINGS
from nondet.world.patching import Shared


class Keeper(Protocol):
    """A world, as the stand-ins see it. Each method takes the frame that asks."""

    def simulates(self, frame: FrameType) -> bool: ...

    def read(self, name: str, frame: FrameType) -> float: ...

    def sleep(self, seconds: float, frame: FrameType) -> None: ...


class _Kept(threading.local):
    """Who keeps the time for the running thread, if it is not real."""

    by: Keeper | None = None


kept = _Kept()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=partial(setattr, kept, "by", None))


def _reading(name: str, in_nanoseconds: bool, real: Callable[[], float]) -> Callable[[], float]:
    def read() -> float:
        if (keeper := kept.by) is None or not keeper.simulates(frame := sys._getframe(1)):
            return real()
        fraction, whole = math.modf(seconds := keeper.read(name, frame))
        return int(whole) * 10**9 + int(fraction * 1e9) if in_nanoseconds else seconds

    return read


def _sleeping(real: Callable[[float], None]) -> Callable[[float], None]:
    def sleep(seconds: float, /) -> None:
        if (keeper := kept.by) is None or not keeper.simulates(frame := sys._getframe(1)) or not seconds > 0:
            return real(seconds)  # This also raises the usual errors.
        return keeper.sleep(seconds, frame)

    return sleep


def _timestamp() -> float:
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_globals.get("__name__") in (__name__, "nondet.base.natives"):
        frame = frame.f_back
    if (keeper := kept.by) is None or not keeper.simulates(frame):
        return time.time()
    with suppress(Failure):  # No exception can get out. The branch stays ended.
        keeper.read("time", frame)
    return keeper.read("time", frame)


def _now(cls: Any, tz: datetime.tzinfo | None = None) -> Any:
    return cls.fromtimestamp(_timestamp(), tz)


def _today(cls: Any) -> Any:
    return cls.fromtimestamp(_timestamp())


def _utcnow(cls: Any) -> Any:
    return _now(cls, datetime.UTC).replace(tzinfo=None)


_REAL = dict(vars(time))
_DATES = {
    _now: datetime.datetime.now,
    _utcnow: vars(datetime.datetime)["utcnow"].__get__(None, datetime.datetime),
    _today: datetime.date.today,
}


@cache
def _detours() -> list[Any]:
    from nondet.base.natives import ClassDetour, Detour  # Most programs do not need ctypes.

    return [
        *(Detour(_REAL[name], partial(_reading, name, False)) for name in READINGS),
        *(Detour(_REAL[f"{name}_ns"], partial(_reading, name, True)) for name in READINGS),
        Detour(_REAL["sleep"], _sleeping),
        *(ClassDetour(method, target) for target, method in _DATES.items()),
    ]


def _install(undo: ExitStack) -> None:
    for detour in _detours():
        detour.install(undo)


stand_ins = Shared(_install)
