"""`run`: the life of one loop, from its main task to leaving nothing behind."""

import asyncio
import traceback
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, TypeVar

from nondet.aio.libraries import collect_young_garbage, repeatable
from nondet.aio.loop import Loop
from nondet.aio.scheduler import Stopped
from nondet.aio.tasks import users_line
from nondet.base.errors import Endless, UsageError, misuse
from nondet.base.formatting import show
from nondet.base.interruptions import is_interruption
from nondet.base.locations import NOWHERE, Location, caller, suspended_frames
from nondet.threads.controlled import running
from nondet.threads.execution import controlling
from nondet.threads.outsiders import outsider_with, waits_for_outsider
from nondet.world.branch import Abort, Branch
from nondet.world.deadlock import Deadlock
from nondet.world.world import world_of

T = TypeVar("T")

_CANCELLATIONS = 4
_TURNS_TO_CLEAN_UP = 200
"""The tasks of an abandoned loop are cancelled so many times, and get so many turns after each."""


def run(coroutine: Coroutine[Any, Any, T], *, delays: int | None = None) -> T:
    """Like `asyncio.run`, from any program, on a loop whose open decisions are choices.

    `delays` is how often in the branch something may be held up, by default once.

    >>> import asyncio
    >>> async def fetch(name, log):
    ...     await aio.io(name)
    ...     log.append(name)
    >>> async def both():
    ...     await asyncio.gather(fetch("a", log := []), fetch("b", log))
    ...     return "".join(log)
    >>> sorted(set(nondet(lambda: aio.run(both()))()))
    ['ab', 'ba']
    """
    __tracebackhide__ = True
    if not asyncio.iscoroutine(coroutine):
        raise misuse(f"aio.run needs a coroutine, not {show(coroutine)}: write aio.run(main())")
    runner = None
    try:
        if asyncio._get_running_loop() is not None:
            raise misuse("aio.run cannot be called while an event loop is running in this thread")
        home = users_line(suspended_frames(coroutine))
        home = caller() if home is NOWHERE else home
        with _branch() as branch, world_of(branch).allowing(delays), repeatable, controlling(branch, home):
            branch.insist_on_replay()
            runner = _Runner(branch, home)
            result: T = runner.run(coroutine)
            return result
    finally:
        if runner is None:
            coroutine.close()  # Python would add a warning that it was never awaited.


def _branch() -> AbstractContextManager[Branch]:
    """A thread other than the search's own is within the branch's block already."""
    thread = running.thread
    return Branch("aio.run") if thread is None or thread.is_home else nullcontext(thread.control.branch)


class _Runner:
    """Does what `asyncio.Runner` does, and then looks for errors that nobody has seen."""

    def __init__(self, branch: Branch, home: Location) -> None:
        self._branch, self._home = branch, home
        self._is_outermost = running.thread is None or running.thread.is_home
        self._loop = Loop(branch, home)
        self._scheduler = self._loop.scheduler
        self._errors, self._scheduler.frozen = self._scheduler.errors, []
        """In the order of how much they explain."""

    def run(self, coroutine: Coroutine[Any, Any, T]) -> Any:
        __tracebackhide__ = True
        try:
            result = self._run_to_the_end(coroutine)
            self._leave_nothing()
        finally:
            self._loop.close()
        late = self._loop.unretrieved
        errors = [*self._errors, *(filter(is_interruption, late) if self._errors else late)]
        error = self._branch.chief_error([each for each in errors if not isinstance(each, Abort)] or errors)
        self._errors.clear()
        errors.clear()
        if error is not None:
            raise error
        return result

    def _run_to_the_end(self, coroutine: Coroutine[Any, Any, T]) -> T | None:
        main = self._loop.start(coroutine)
        stopped_by = None
        try:
            self._complete(main)
            self._shut_down()
        except BaseException as error:
            stopped_by = error
        result = None
        if main.done():
            try:
                result = main.result()
            except BaseException as error:
                self._errors.append(error)
        # A task that has crashed explains a deadlock. Any other stop may have come before a task was awaited.
        if stopped_by is None or isinstance(stopped_by, Deadlock | Endless | Abort):
            self._loop.look_for_unretrieved()
        self._errors += self._loop.unretrieved
        if stopped_by is not None and not isinstance(stopped_by, Stopped):
            self._errors.append(stopped_by)
        return result

    # The usual way to end

    def _complete(self, task: asyncio.Task[Any]) -> None:
        """Run to the end of the turn after the task's last, as `run_until_complete` does."""
        finished: list[object] = []
        task.add_done_callback(finished.append)
        self._run_until(lambda: bool(finished))

    def _run_until(self, is_done: Callable[[], bool]) -> None:
        is_stuck = self._loop.run_until(is_done)
        if self._errors:
            raise Stopped
        if is_stuck:
            self._loop.unfinished_tasks()  # This enters any task that was made without the loop's help.
            raise self._stuck()
        if not is_done():
            raise RuntimeError("Event loop stopped before Future completed.")

    def _stuck(self) -> Exception:
        if (outsider := outsider_with(self._loop, [])) is not None:
            return UsageError(waits_for_outsider("the event loop", outsider), self._home)
        return self._scheduler.deadlock()

    def _shut_down(self) -> None:
        loop = self._loop
        self._scheduler.thaw()
        if self._is_outermost and (traffic := world_of(self._branch).traffic) is not None:
            traffic.stop()
        if tasks := loop.unfinished_tasks():
            for task in tasks:
                task.cancel()
            self._run_until(lambda: all(task.done() for task in tasks))
        if loop.has_open_generators():
            self._complete(loop.create_task(loop.shutdown_asyncgens()))
        if loop._default_executor is not None:  # This takes fewer schedules than `shutdown_default_executor`.
            self._run_until(lambda: all(job._state not in ("PENDING", "RUNNING") for job in loop.jobs))
            loop._default_executor.shutdown()

    # What is left over

    def _leave_nothing(self) -> None:
        if self._branch.failure is not None or self._errors or self._loop.unfinished_tasks():
            self._branch.forgive_coroutines()
            self._abandon()
        self._release()

    def _abandon(self) -> None:
        """End every task, in a bounded time, and let those that are willing clean up."""
        loop = self._loop
        for _ in range(_CANCELLATIONS):
            self._scheduler.abandon(_TURNS_TO_CLEAN_UP)
            if loop.has_open_generators() and not loop.unfinished_tasks():
                loop.create_task(loop.shutdown_asyncgens())
            else:
                for task in loop.unfinished_tasks():
                    task.cancel()
            with suppress(SystemExit, Abort):
                loop.run_until(lambda: not loop.unfinished_tasks())
        stubborn: Any
        for stubborn in loop.unfinished_tasks():
            stubborn._log_destroy_pending = False
            self._branch.force_to_end(stubborn.get_coro())

    def _release(self) -> None:
        """Drop the tasks. A future that was made without the loop's help reports its exception as it goes."""
        self._errors.extend(_interruptions_in(self._scheduler.roster.tasks()))
        self._loop.forget()
        for error in self._errors:
            if isinstance(error, Abort):  # Its frames may hold coroutines that have not started.
                traceback.clear_frames(error.__traceback__)
        self._branch.drop_locals()
        collect_young_garbage()


def _interruptions_in(tasks: list[Any]) -> list[BaseException]:
    """Return those that have struck within a task. The program may have taken one for the task's own error."""
    return [task._exception for task in tasks if task._exception and is_interruption(task._exception)]
