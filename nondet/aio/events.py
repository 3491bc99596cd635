"""What reaches an event loop from outside, at a turn that the loop cannot know beforehand."""

import asyncio
import contextvars
import math
import sys
from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import Any

from nondet.base.formatting import name_of
from nondet.base.locations import Location


class Event:
    """Something that is going to happen within `longest` seconds of `started`."""

    __slots__ = ("location", "longest", "name", "put_off", "started")

    def __init__(self, name: str, location: Location, longest: float) -> None:
        self.name = sys.intern(name)
        """The option that makes it happen. A replay checks an interned string by its identity."""
        self.location, self.longest = location, longest
        self.started = 0.0
        self.put_off = 0
        """How often it could have happened, and did not."""

    def is_wanted(self) -> bool:
        """Tell whether it could still have an effect."""
        raise NotImplementedError

    def happen(self) -> "Event | None":
        """Return the event that follows from this one, if any."""
        raise NotImplementedError


class _ReplyFuture(asyncio.Future[None]):
    """What an `aio.io` awaits. Whether it is done may be left open until someone asks."""

    settle: Callable[[], None]

    def done(self) -> bool:
        self.settle()
        return super().done()

    def cancel(self, msg: object = None) -> bool:
        self.settle()
        return super().cancel(msg)


class Reply(Event):
    """The end of an `aio.io`."""

    __slots__ = ("future",)

    def __init__(
        self, name: str, location: Location, longest: float, settle: Callable[["Reply"], None]
    ) -> None:
        super().__init__(name, location, longest)
        self.future = _ReplyFuture()
        self.future.settle = MethodType(settle, self)

    def is_wanted(self) -> bool:
        return not asyncio.Future.done(self.future)

    def happen(self) -> None:
        self.future.set_result(None)


class Callback(Event):
    """The call that an `aio.later` has asked for."""

    __slots__ = ("_handle", "_main")

    def __init__(
        self, name: str, location: Location, handle: asyncio.Handle, main: asyncio.Task[Any]
    ) -> None:
        super().__init__(name, location, math.inf)
        self._handle, self._main = handle, main

    def is_wanted(self) -> bool:
        return not self._main.done()

    def happen(self) -> None:
        self._handle._run()


def name_of_callback(function: Any, arguments: tuple[Any, ...] = ()) -> str:
    """Name the function that is called in the end, through `partial` and `Context.run`."""
    while isinstance(function, partial):
        function, arguments = function.func, (*function.args, *arguments)
    if arguments and isinstance(getattr(function, "__self__", None), contextvars.Context):
        return name_of_callback(arguments[0], arguments[1:])
    return name_of(function)
