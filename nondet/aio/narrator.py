"""Say what each task does, as notes on the branch."""

import asyncio
import linecache
from functools import partial
from traceback import walk_tb
from typing import Any

from nondet.aio.events import name_of_callback
from nondet.aio.tasks import Roster, awaiting_line, is_plumbing, running_line
from nondet.base.locations import NOWHERE, Location, defined_at, line_of, suspended_frames
from nondet.base.told import Mark, Told
from nondet.threads.sources import is_installed
from nondet.world.hosts import current_life
from nondet.world.world import World

_OF_ASYNCIO = (
    "_accept_connection2",
    "_create_server_getaddrinfo",
    "start_server",
    "shutdown_asyncgens",
    "shutdown_default_executor",
)
"""The tasks in which asyncio sets up sockets or closes its loop tell the reader nothing."""


class Narrator:
    """A loop has one only while someone reads the notes, since finding lines takes time."""

    def __init__(self, world: World, roster: Roster, home: Location) -> None:
        """`home` is the line to name for what has none of its own."""
        self._world, self._roster, self._home = world, roster, home
        self._births: dict[int, Location] = {}
        self._hosts: dict[str, str] = {}
        """By the name of each task that runs on another host than the test's."""

    def say(self, text: str, location: Location, actor: str | None = None, mark: Mark = "") -> None:
        """The name of an event or a timer starts with that of its task, if it has one."""
        if actor is None:
            actor = text.partition(": ")[0] if ": " in text else "other events"
        told = Told.of(self._hosts.get(actor, actor), text, mark)
        self._world.tell(told, self._home if location is NOWHERE else location)

    def welcome(self, task: asyncio.Task[Any]) -> None:
        """Remember where a task was made. That stands for its line if it runs no code of the user's."""
        self._births[id(task)] = running_line()

    def line_of(self, task: asyncio.Task[Any]) -> Location:
        location = awaiting_line(task)
        return self._births.get(id(task), NOWHERE) if location is NOWHERE else location

    def run(self, handle: Any) -> None:
        """Run a callback, and tell of it if it is a task's step or a function of the user's."""
        callback = handle._callback
        while isinstance(callback, partial):
            callback = callback.func
        task = getattr(callback, "__self__", None)
        if isinstance(task, asyncio.Task) and _is_step(callback):
            if getattr(task.get_coro(), "__name__", "") in _OF_ASYNCIO:
                handle._run()
            else:
                self._step(task, handle)
            return
        if not str(getattr(callback, "__module__", None) or "asyncio").startswith(
            ("asyncio", "anyio", "nondet")
        ):
            self.say(f"the loop calls {name_of_callback(callback)}", defined_at(callback))
        handle._run()

    def _step(self, task: Any, handle: Any) -> None:
        name, start = self._roster.name(task), self.line_of(task)
        if (life := handle._context.get(current_life)) is not None:
            self._hosts[name] = life.host.name
        say = partial(self.say, actor=name)
        if task._must_cancel or (task._fut_waiter is not None and task._fut_waiter.cancelled()):
            say(f"{name} gets CancelledError here", start)
        was_connecting = _is_connecting(task)
        handle._run()
        if not task.done():
            if (location := self.line_of(task)) == start and was_connecting:
                return
            source = linecache.getline(*location).strip()
            say(f"{name} runs to " + (f"`{source}`" if source else "this line") + _callers(task), location)
        elif task.cancelled():
            say(f"{name} ends, cancelled", start)
        elif (error := task._exception) is None:  # `exception()` would count as retrieving it.
            say(f"{name} runs from here to its end", start)
        else:
            lines = [
                Location(frame.f_code.co_filename, line)
                for frame, line in walk_tb(error.__traceback__)
                if not is_plumbing(frame)
            ]
            say(f"{name} raises {type(error).__name__}", lines[-1] if lines else start)


def _is_connecting(task: asyncio.Task[Any]) -> bool:
    names = (frame.f_code.co_name for frame in suspended_frames(task.get_coro()) if is_plumbing(frame))
    return any(name in ("create_connection", "create_server") for name in names)


def _callers(task: asyncio.Task[Any]) -> str:
    """A helper's line says little without the line that has called it, and a library's without the user's."""
    frames = [each for each in suspended_frames(task.get_coro()) if not is_plumbing(each)][-2::-1]
    own = [frame for frame in frames if not is_installed(frame.f_code.co_filename)]
    names = [
        f"{frame.f_code.co_name} at {line_of(frame)}" for frame in dict.fromkeys([*frames[:1], *own[:1]])
    ]
    return f" (called from {', from '.join(names)})" if names else ""


def _is_step(callback: object) -> bool:
    """Tell how the loop resumes a task, from the task's public methods such as `cancel`."""
    return getattr(callback, "__name__", "__step") in ("__step", "__wakeup", "task_wakeup")
