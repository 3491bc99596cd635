"""Calls that are handed to an executor. Each is two events: the function runs, and later its result arrives."""

import asyncio
import contextvars
from collections.abc import Callable
from functools import partial
from typing import Any

from nondet.base.interruptions import is_interruption
from nondet.base.locations import Location
from nondet.world.events import Event


class Result(Event):
    """What a job has returned or raised, on its way to the loop."""

    __slots__ = ("_deliver", "_future")

    def __init__(
        self, name: str, location: Location, future: asyncio.Future[Any], deliver: Callable[[], None]
    ) -> None:
        super().__init__(name, location, 0)
        self._future, self._deliver = future, deliver

    def is_wanted(self) -> bool:
        return not self._future.done()

    def happen(self) -> None:
        self._deliver()


class Job(Event):
    """A call that an executor has yet to make."""

    __slots__ = ("_call", "_title", "executor", "future", "is_withdrawn")

    def __init__(
        self,
        title: str,
        location: Location,
        executor: object,
        future: asyncio.Future[Any],
        call: Callable[[], object],
    ) -> None:
        super().__init__(f"{title} runs in a thread", location, 0)
        self._title, self._call = title, call
        self.executor, self.future = executor, future
        self.is_withdrawn = False

    def is_wanted(self) -> bool:
        return not self.is_withdrawn

    def happen(self) -> Result:
        """Call the function as a thread would: with no running loop, and in an empty context."""
        self.is_withdrawn = True
        loop = asyncio._get_running_loop()
        asyncio._set_running_loop(None)
        try:
            deliver = partial(self.future.set_result, contextvars.Context().run(self._call))
        except BaseException as error:
            if is_interruption(error):
                raise
            deliver = partial(self.future.set_exception, error)
        finally:
            asyncio._set_running_loop(loop)
        return Result(f"{self._title} returns from its thread", self.location, self.future, deliver)


def within_workers(events: list[Event]) -> list[Event]:
    """Leave out the jobs that have to wait: an executor starts them in order, as its workers come free."""
    found = []
    busy: dict[int, int] = {}
    for event in events:
        if type(event) is Job:
            busy[id(event.executor)] = ahead = busy.get(id(event.executor), -1) + 1
            workers = getattr(event.executor, "_max_workers", None)
            if type(workers) is int and ahead >= workers:
                continue
        found.append(event)
    return found
