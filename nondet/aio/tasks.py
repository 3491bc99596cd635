"""Tasks and futures that are alike in every run, and the names and lines by which a reader knows them."""

import asyncio
import contextlib
import os
import sys
import weakref
from collections import Counter
from collections.abc import Iterable
from types import FrameType
from typing import Any

from nondet.base.formatting import name_of
from nondet.base.interruptions import is_interruption
from nondet.base.locations import NOWHERE, Location, in_library, line_of, suspended_frames

_PLUMBING = (os.path.dirname(asyncio.__file__) + os.sep, contextlib.__file__)


class Task(asyncio.Task[Any]):
    """A task that hashes by its number, so that a set of tasks has the same order in every run."""

    _title: str

    def __init__(self, number: int, coroutine: Any, **options: Any) -> None:
        self._number = number
        super().__init__(coroutine, **options)

    def __hash__(self) -> int:
        return self._number

    def __del__(self) -> None:
        """The program may have taken an interruption for the task's own error."""
        task: Any = self
        if task._exception is not None and is_interruption(task._exception):
            task._log_traceback = True
        super().__del__()


class Future(asyncio.Future[Any]):
    """A future that hashes by its number, as `Task` does."""

    _number = 0
    _life: object = None

    def __hash__(self) -> int:
        return self._number


class Roster:
    """The tasks of one loop, in the order in which they were made, with a title for each."""

    def __init__(self) -> None:
        self._titles = weakref.WeakKeyDictionary[asyncio.Task[Any], str]()
        """A task that the program drops is freed, as on any loop."""
        self._namesakes: Counter[str] = Counter()

    def __len__(self) -> int:
        return self._namesakes.total()

    def tasks(self) -> list[asyncio.Task[Any]]:
        return list(self._titles)

    def title(self, task: asyncio.Task[Any] | None) -> str:
        """Return a name that is the same in every run. A task that is new here is entered."""
        if task is None:
            return "a callback"
        if (title := getattr(task, "_title", None) or self._titles.get(task)) is None:
            name = name_of(task.get_coro())
            self._namesakes[name] = count = self._namesakes[name] + 1
            self._titles[task] = title = name if count == 1 else f"{name}#{count}"
            if type(task) is Task:  # This is quicker to look up.
                task._title = title
        return title

    def name(self, task: asyncio.Task[Any]) -> str:
        """Return the name that the program gave the task, or else its title."""
        given, title = task.get_name(), self.title(task)
        if given.startswith("Task-") and given[5:].isdigit():
            return title
        namesakes = [other for other in self._titles if other.get_name() == given]
        return given if namesakes[0] is task else f"{given}#{namesakes.index(task) + 1}"

    def waits(self, tasks: Iterable[asyncio.Task[Any]] = ()) -> list[str]:
        """Say where each of these tasks waits, or else each that is unfinished."""
        lines = {self.name(task): awaiting_line(task) for task in tasks or self.tasks() if not task.done()}
        return [f"{name} waits" + f" at {line}" * (line is not NOWHERE) for name, line in lines.items()]

    def clear(self) -> None:
        self._titles.clear()


def is_plumbing(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    module = str(frame.f_globals.get("__name__"))
    return (
        in_library(file)
        or file.startswith(_PLUMBING)
        or module.startswith(("anyio.", "unittest.", "_pytest."))
        or module in ("socket", "ssl")
    )


def users_line(frames: Iterable[FrameType]) -> Location:
    """Return the line of the first frame that is the user's."""
    return next((line_of(frame) for frame in frames if not is_plumbing(frame)), NOWHERE)


def running_line() -> Location:
    """Return the innermost line of the user's that is running. In a callback, that is the `aio.run`."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and is_plumbing(frame):
        frame = frame.f_back
    return NOWHERE if frame is None or frame.f_globals.get("__package__") == "pluggy" else line_of(frame)


def awaiting_line(task: asyncio.Task[Any]) -> Location:
    """Return the innermost line of the user's at which a task waits, or NOWHERE."""
    return users_line(reversed(list(suspended_frames(task.get_coro()))))
