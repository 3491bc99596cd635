"""Notice a deadlock beside a task that only wakes now and then, so that the loop is never idle for good."""

import asyncio
from typing import Any

from nondet.aio.tasks import Roster
from nondet.base.locations import suspended_frames
from nondet.world.deadlock import MOST_BEATS

_OF_GROUPS = ("_on_task_done", "task_done")
"""A task group has these callbacks on all its tasks, whether or not it is waiting for them."""


class Beats:
    """Counts the timers in a row that have woken the loop."""

    def __init__(self, roster: Roster) -> None:
        self._roster, self.count = roster, 0
        self._waited_for: dict[asyncio.Task[Any], object] = {}

    def stuck_tasks(self) -> list[asyncio.Task[Any]]:
        """Count one. Now and then, return the tasks that have slept through many, if the first task is one."""
        self.count += 1
        if self.count % MOST_BEATS != 100:  # Most loops never get so far.
            return []
        tasks: list[Any] = [task for task in self._roster.tasks() if not task.done()]
        before, self._waited_for = self._waited_for, {task: task._fut_waiter for task in tasks}
        stuck = [task for task in tasks if task in before and before[task] is task._fut_waiter]
        if self.count < MOST_BEATS or not tasks or tasks[0] not in stuck or any(map(_is_ending_group, stuck)):
            return []
        return [] if any(_is_awaited(task) for task in tasks if task not in stuck) else stuck


def _is_awaited(task: Any) -> bool:
    return any(getattr(callback, "__name__", "") not in _OF_GROUPS for callback, _ in task._callbacks or ())


def _is_ending_group(task: asyncio.Task[Any]) -> bool:
    return any(
        frame.f_code.co_qualname == "TaskGroup.__aexit__" for frame in suspended_frames(task.get_coro())
    )
