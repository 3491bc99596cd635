"""Say what each task does, as notes on the branch."""

import asyncio
import linecache
from traceback import walk_tb
from typing import Any

from nondet.aio.events import name_of_callback
from nondet.aio.tasks import Roster, awaiting_line, is_plumbing, running_line
from nondet.base.locations import NOWHERE, Location, defined_at, line_of, suspended_frames
from nondet.threads.controlled import running
from nondet.threads.report import Remark
from nondet.threads.sources import is_installed
from nondet.world.branch import Branch


class Narrator:
    """A loop has one only while someone reads the notes, since finding lines takes time."""

    def __init__(self, branch: Branch, roster: Roster, home: Location) -> None:
        """`home` is the line to name for what has none of its own."""
        self._branch, self._roster, self._home = branch, roster, home
        self._births: dict[int, Location] = {}

    def say(self, text: str, location: Location = NOWHERE) -> None:
        location = self._home if location is NOWHERE else location
        if (thread := running.thread) is None:
            self._branch.note(text, location)
        elif not (scheduler := thread.control.scheduler).is_over:  # The threads' story is told at their end.
            scheduler.remarks.append(Remark(len(scheduler.steps), text, location, thread.number))

    def welcome(self, task: asyncio.Task[Any]) -> None:
        """Remember where a task was made. That stands for its line if it runs no code of the user's."""
        self._births[id(task)] = running_line()

    def line_of(self, task: asyncio.Task[Any]) -> Location:
        location = awaiting_line(task)
        return self._births.get(id(task), NOWHERE) if location is NOWHERE else location

    def run(self, handle: Any) -> None:
        """Run a callback, and tell of it if it is a task's step or a function of the user's."""
        callback = handle._callback
        task = getattr(callback, "__self__", None)
        if isinstance(task, asyncio.Task) and _is_step(callback):
            self._step(task, handle)
            return
        if not str(getattr(callback, "__module__", None) or "asyncio").startswith(
            ("asyncio", "anyio", "nondet")
        ):
            self.say(f"the loop calls {name_of_callback(callback)}", defined_at(callback))
        handle._run()

    def _step(self, task: Any, handle: asyncio.Handle) -> None:
        name, start = self._roster.name(task), self.line_of(task)
        if task._must_cancel or (task._fut_waiter is not None and task._fut_waiter.cancelled()):
            self.say(f"{name} gets CancelledError here", start)
        handle._run()
        if not task.done():
            location = self.line_of(task)
            source = linecache.getline(*location).strip()
            self.say(
                f"{name} runs to " + (f"`{source}`" if source else "this line") + _callers(task), location
            )
        elif task.cancelled():
            self.say(f"{name} ends, cancelled", start)
        elif (error := task._exception) is None:  # `exception()` would count as retrieving it.
            self.say(f"{name} runs from here to its end", start)
        else:
            lines = [
                Location(frame.f_code.co_filename, line)
                for frame, line in walk_tb(error.__traceback__)
                if not is_plumbing(frame)
            ]
            self.say(f"{name} raises {type(error).__name__}", lines[-1] if lines else start)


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
