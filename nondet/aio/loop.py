"""asyncio's own base loop, with the scheduler in place of its selector and its clock."""

import asyncio
import math
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import Context, copy_context
from functools import partial
from itertools import count
from typing import Any, NoReturn

from nondet.aio.inbox import in_one_piece
from nondet.aio.libraries import collect_young_garbage, repeatable
from nondet.aio.scheduler import Scheduler, Stopped
from nondet.aio.sockets import SocketLoop
from nondet.aio.tasks import Future, Task, running_line
from nondet.base.errors import UsageError
from nondet.base.locations import Location
from nondet.threads import futures
from nondet.threads.controlled import running
from nondet.threads.primitives import is_unlocked
from nondet.world.branch import Abort, Branch
from nondet.world.clock import GRAIN
from nondet.world.hosts import Life, current_life
from nondet.world.world import world_of

_OTHER_POOLS = ("ProcessPoolExecutor", "InterpreterPoolExecutor")


class _WeakSet(weakref.WeakKeyDictionary[Any, None]):
    """A weak set that keeps its order. Async generators are closed in that order."""

    def add(self, item: object) -> None:
        self[item] = None

    def discard(self, item: object) -> None:
        self.pop(item, None)


class Loop(SocketLoop):
    """An event loop for one branch."""

    _ready: deque[asyncio.Handle]
    _default_executor: Executor | None
    main: asyncio.Task[Any] | None = None
    """The task of `aio.run`. A loop that the program runs for itself has none."""

    def __init__(self, branch: Branch, home: Location) -> None:
        """`home` is the line to name for what has none of its own."""
        super().__init__(world_of(branch))
        self._world.start_clock()
        self._world.loops += 1
        self.scheduler = Scheduler(self._ready, self._selector, branch, self._world, home)
        self.unretrieved: list[BaseException] = []
        """The exceptions of tasks and futures that nobody has asked for."""
        self.jobs = _WeakSet()
        """The futures of the default executor."""
        self._futures, self._asyncgens = _WeakSet(), _WeakSet()
        self._deadlines: dict[float, float] = {}
        """For each reading of the clock that a timer has been set for, the time that it stands for."""
        self._signals: set[int] = set()
        self._numbers = count(1)
        self._thread: int | None = None
        """The one that has last run it."""
        self._is_done: Callable[[], bool] = bool

    def start(self, coroutine: object) -> asyncio.Task[Any]:
        self.main = main = self.create_task(coroutine)
        return main

    def run_until(self, is_done: Callable[[], bool]) -> bool:
        """Take turns until the condition holds or the program stops the loop. Return True if it gets stuck."""
        self._is_done, self._is_stuck = is_done, False
        if not is_done():
            self.run_forever()
        return self._is_stuck

    def run_forever(self) -> None:
        self._thread = threading.get_ident()
        try:
            with repeatable:
                super().run_forever()
        except Stopped:
            if self.main is not None or running.thread is None:
                raise
            running.thread.control.fail(next(iter(self.scheduler.errors), None))
            raise Abort from None

    def close(self) -> None:
        if not self.is_closed() and not self.is_running():
            self._world.loops -= 1
            self.scheduler.drop_events()
            if self.main is None and running.thread is not None:
                self.look_for_unretrieved()
                for error in self.unretrieved:
                    running.thread.control.fail(error)
        super().close()

    def _run_once(self) -> None:
        if running.thread is not None and self._stopping:  # type: ignore[attr-defined]
            self.call_soon(bool)  # The last turn of a loop that has been stopped does not wait.
        self._is_stuck = not self.scheduler.take_turn(self._is_done)
        if self._is_stuck or self._is_done():
            self.stop()

    def refuse(self, message: str) -> NoReturn:
        """The error also fails the branch, since the program may take it for a failed call and go on."""
        self.scheduler.report(error := UsageError(message, running_line()))
        raise error

    def unfinished_tasks(self) -> list[asyncio.Task[Any]]:
        """Return them oldest first."""
        roster = self.scheduler.roster
        for task in asyncio.all_tasks(self):
            roster.title(task)
        return [task for task in roster.tasks() if not task.done()]

    def has_open_generators(self) -> bool:
        return any(generator.ag_frame is not None for generator in self._asyncgens)

    def forget(self) -> None:
        """Let go of all that the program has made."""
        self.forget_transports()
        self.scheduler.forget()
        self.main, self._is_done = None, bool

    def look_for_unretrieved(self) -> None:
        """Do for the tasks and futures that are still alive what asyncio does when they die."""
        if self._with_unretrieved():
            tasks = self.unfinished_tasks()  # These must not die.
            collect_young_garbage()  # An owner may retrieve an exception as it dies.
            del tasks
        for future in self._with_unretrieved():
            message = f"{type(future).__name__} exception was never retrieved"
            self.call_exception_handler(
                {"message": message, "exception": future.exception(), "future": future}
            )

    def _with_unretrieved(self) -> list[Any]:
        return [each for each in (*self.scheduler.roster.tasks(), *self._futures) if each._log_traceback]

    def default_exception_handler(self, context: dict[str, Any]) -> None:
        """Fail the branch with what asyncio would only log."""
        if not self.is_closed() and not _is_of_crashed_host(context):
            error = context.get("exception") or RuntimeError(context.get("message"))
            error.add_note(f"nondet: asyncio would only log this: {context.get('message')}")
            # When a future dies depends on who holds it, so that must not decide where the branch ends.
            (self.unretrieved.append if "future" in context else self.scheduler.report)(error)

    # Time

    def time(self) -> float:
        self._world.now()
        if self._world.threads is not None and sys._getframe(1).f_globals is not globals():
            self._world.threads.note_reading()
        return self._world.clock.readings["monotonic"]

    def call_later(self, delay: float, callback: Any, *args: Any, context: Any = None) -> asyncio.TimerHandle:  # type: ignore[override]
        if delay is None:
            raise TypeError("delay must not be None")
        return self._set_timer(self._world.now() + delay, self.time() + delay, callback, args, context)

    def call_at(self, when: float, callback: Any, *args: Any, context: Any = None) -> asyncio.TimerHandle:  # type: ignore[override]
        if when is None:
            raise TypeError("when cannot be None")
        # The caller has most likely added a round number of seconds to a reading, and that sum was rounded.
        delay = when - self.time()
        meant = round(delay, 7) if abs(round(delay, 7) - delay) < GRAIN else delay
        time = self._deadlines.get(when, -math.inf)
        if time <= self._world.now():
            time = self._deadlines[when] = self._world.now() + (meant or delay)
        return self._set_timer(time, when, callback, args, context)

    def _set_timer(
        self, time: float, reading: float, callback: Any, args: Any, context: Any
    ) -> asyncio.TimerHandle:
        self._check_closed()  # type: ignore[attr-defined]
        handle = asyncio.TimerHandle(reading, callback, args, self, context)
        self.scheduler.add_timer(time, handle, asyncio.current_task(self))
        if (life := current_life.get()) is not None and not life.is_over:
            life.on_crash(handle.cancel)
        return handle

    # Tasks and futures

    def create_future(self) -> Future:
        future = Future(loop=self)
        future._number, future._life = next(self._numbers), current_life.get()
        self._futures.add(future)
        return future

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        roster, narrator = self.scheduler.roster, self.scheduler.narrator
        if self.get_task_factory() is None:
            self._check_closed()  # type: ignore[attr-defined]
            if options.get("name") is None:
                options["name"] = f"Task-{len(roster) + 1}"
            task: asyncio.Task[Any] = Task(next(self._numbers), coro, loop=self, **options)
        else:
            task = super().create_task(coro, **options)
        roster.title(task)
        context = options.get("context")
        if (life := current_life.get() if context is None else context.get(current_life)) is not None:
            life.on_crash(partial(_kill, weakref.ref(task), life))
        if narrator is not None:
            narrator.welcome(task)
        return task

    # Threads and signals

    def call_soon(self, callback: Any, *args: Any, context: Any = None) -> asyncio.Handle:  # type: ignore[override]
        if running.thread is not None:
            if self._thread not in (None, threading.get_ident()):
                return self._post(callback, args, context, wakes=False)
            self.scheduler.inbox.collect()
        if self._closed or self._debug:  # type: ignore[attr-defined]
            return super().call_soon(callback, *args, context=context)
        self._ready.append(handle := asyncio.Handle(callback, args, self, context))
        return handle

    def call_soon_threadsafe(self, callback: Any, *args: Any, context: Any = None) -> asyncio.Handle:  # type: ignore[override]
        if threading.get_ident() == self._thread:
            return self.call_soon(callback, *args, context=context)
        if running.thread is None:
            message = (
                f"the thread {threading.current_thread().name!r} has called into the loop, but was started outside "
                "the branch, and so runs at moments that no search can repeat. Start it in the test"
            )
            self.scheduler.report(UsageError(message, running_line()))
        return self._post(callback, args, context, wakes=True)

    def _post(self, callback: Any, args: Any, context: Any, wakes: bool) -> asyncio.Handle:
        self._check_closed()  # type: ignore[attr-defined]
        self.scheduler.inbox.post(handle := asyncio.Handle(callback, args, self, context), wakes)
        return handle

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        self._check_closed()  # type: ignore[attr-defined]
        if executor is None:
            self._check_default_executor()  # type: ignore[attr-defined]
            # The real number of workers depends on the machine, and a path must not.
            executor = self._default_executor = self._default_executor or ThreadPoolExecutor(32, "asyncio")
        if any(cls.__name__.endswith(_OTHER_POOLS) for cls in type(executor).__mro__):
            self.refuse(
                "a pool of processes runs at moments that no search can repeat. Pass a ThreadPoolExecutor"
            )
        job = executor.submit(func, *args)
        if executor is self._default_executor:
            self.jobs.add(job)
        if isinstance(job, futures.Future):
            job.take_interest()  # From here on it is asyncio that decides what to log.
            if is_unlocked(
                vars(job._condition)["_lock"]
            ):  # Whether the job starts before or after this makes no difference.
                return in_one_piece(asyncio.wrap_future, job, loop=self)  # type: ignore[no-any-return]
        return asyncio.wrap_future(job, loop=self)

    def add_signal_handler(self, sig: int, callback: Callable[..., object], *args: Any) -> None:  # type: ignore[override]
        """No signal ever comes. `aio.later` can stand for one."""
        self._signals.add(sig)

    def remove_signal_handler(self, sig: int) -> bool:
        had_one = sig in self._signals
        self._signals.discard(sig)
        return had_one


def _kill(reference: weakref.ref[Any], life: Life, tries: int = 100) -> None:
    """Cancel a task again at each turn that it gets, since its clean-up may wait for what has gone."""
    if tries and (task := reference()) is not None and not (task.done() or task.get_loop().is_closed()):
        task._life = life
        task.cancel()
        (context := Context()).run(current_life.set, life)
        task.get_loop().call_soon(_kill, reference, life, tries - 1, context=context)


def _is_of_crashed_host(report: dict[str, Any]) -> bool:
    """Nobody hears what goes wrong in a host that has crashed."""
    if "future" in report:
        life = getattr(report["future"], "_life", None)
    else:
        life = (report["handle"]._context if "handle" in report else copy_context()).get(current_life)
    return life is not None and life.is_over


def loop_for_thread() -> Loop:
    """Return a loop for a controlled thread to run by itself, as `asyncio.run` does."""
    assert running.thread is not None
    in_one_piece(running.thread.control.world.depart)
    loop = Loop(running.thread.control.branch, running_line())
    running.thread.control.world.undo.callback(_close, weakref.ref(loop))
    return loop


def _close(reference: weakref.ref[Loop]) -> None:
    """The branch may have ended before the program has closed it."""
    if (loop := reference()) is not None and not loop.is_running():
        loop.forget_transports()
        loop.close()
