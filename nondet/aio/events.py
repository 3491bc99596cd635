"""What reaches an event loop from outside, at a turn that the loop cannot know beforehand."""

import asyncio
import contextvars
import math
from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import Any

from nondet.base.formatting import name_of
from nondet.base.locations import Location
from nondet.world.events import Event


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
        self, name: str, location: Location, longest: float | None, settle: Callable[["Reply"], None]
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
        self,
        name: str,
        location: Location,
        handle: asyncio.Handle,
        main: asyncio.Task[Any] | None,
        longest: float | None,
    ) -> None:
        """With no `longest`, it may never come."""
        super().__init__(name, location, math.inf if longest is None else longest)
        self._handle, self._main, self.is_certain = handle, main, longest is not None

    def is_wanted(self) -> bool:
        return self._main is None or not self._main.done()

    def happen(self) -> None:
        self._handle._run()


def name_of_callback(function: Any, arguments: tuple[Any, ...] = ()) -> str:
    """Name the function that is called in the end, through `partial` and `Context.run`."""
    while isinstance(function, partial):
        function, arguments = function.func, (*function.args, *arguments)
    if arguments and isinstance(getattr(function, "__self__", None), contextvars.Context):
        return name_of_callback(arguments[0], arguments[1:])
    return name_of(function)
