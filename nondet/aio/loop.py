"""asyncio's own base loop, with the scheduler in place of its selector, clock and threads."""

import asyncio
import threading
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from typing import Any, NoReturn

from nondet.aio.events import name_of_callback
from nondet.aio.jobs import Job
from nondet.aio.scheduler import Scheduler
from nondet.aio.tasks import Future, Task, running_line
from nondet.base.errors import UsageError
from nondet.base.locations import Location
from nondet.world.branch import Branch

_REAL_IO = """
    add_reader add_writer connect_accepted_socket connect_read_pipe connect_write_pipe create_connection
    create_datagram_endpoint create_server create_unix_connection create_unix_server getaddrinfo getnameinfo
    sendfile sock_accept sock_connect sock_recv sock_recv_into sock_recvfrom sock_recvfrom_into sock_sendall
    sock_sendfile sock_sendto start_tls subprocess_exec subprocess_shell
""".split()


class _Generators(weakref.WeakKeyDictionary[Any, None]):
    """A weak set of async generators that keeps their order, which is the order in which they are closed."""

    def add(self, generator: object) -> None:
        self[generator] = None

    def discard(self, generator: object) -> None:
        self.pop(generator, None)


class Loop(asyncio.BaseEventLoop):
    """An event loop for one branch."""

    _ready: deque[asyncio.Handle]
    _default_executor: object
    main: asyncio.Task[Any]

    def __init__(self, branch: Branch, home: Location) -> None:
        """`home` is the line to name for what has none of its own."""
        super().__init__()
        self.scheduler = Scheduler(self._ready, branch, home)
        self.futures: list[Future] = []
        self._asyncgens = _Generators()
        self._executors: list[ThreadPoolExecutor] = []
        self._numbers = count(1)
        self._thread = threading.get_ident()

    def start(self, coroutine: object) -> asyncio.Task[Any]:
        self.main = self.create_task(coroutine)
        return self.main

    def run_until(self, is_done: Callable[[], bool]) -> bool:
        """Take turns until the condition holds or the program stops the loop. Return True if it gets stuck."""
        self._is_done, self._is_stuck = is_done, False
        if not is_done():
            self.run_forever()
        return self._is_stuck

    def _run_once(self) -> None:
        self._is_stuck = not self.scheduler.take_turn(self._is_done)
        if self._is_stuck or self._is_done():
            self.stop()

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
        self.scheduler.forget()
        self.futures.clear()
        while self._executors:
            del vars(self._executors.pop())["shutdown"]
        del self.main, self._is_done

    def default_exception_handler(self, context: dict[str, Any]) -> None:
        """Fail the branch with what asyncio would only log."""
        if not self.is_closed():
            error = context.get("exception") or RuntimeError(context.get("message"))
            error.add_note(f"nondet: asyncio would only log this: {context.get('message')}")
            self.scheduler.report(error)

    # Time

    def time(self) -> float:
        return self.scheduler.now()

    def call_at(self, when: float, callback: Any, *args: Any, context: Any = None) -> asyncio.TimerHandle:  # type: ignore[override]
        if when is None:
            raise TypeError("when cannot be None")
        self._check_closed()  # type: ignore[attr-defined]
        handle = asyncio.TimerHandle(when, callback, args, self, context)
        self.scheduler.add_timer(handle, asyncio.current_task(self))
        return handle

    # Tasks and futures

    def create_future(self) -> Future:
        future = Future(loop=self)
        future._number = next(self._numbers)
        self.futures.append(future)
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
        if narrator is not None:
            narrator.welcome(task)
        return task

    # Threads and signals

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> Future:  # type: ignore[override]
        self._check_closed()  # type: ignore[attr-defined]
        if getattr(executor := executor or self._default_executor, "_shutdown", None) is True:
            raise RuntimeError("cannot schedule new futures after shutdown")
        scheduler = self.scheduler
        title = f"{scheduler.roster.title(asyncio.current_task(self))}: {name_of_callback(func, args)}"
        if isinstance(executor, ThreadPoolExecutor) and executor not in self._executors:
            self._adopt(executor)
        job = Job(title, running_line(), executor, future := self.create_future(), partial(func, *args))
        future.add_done_callback(partial(scheduler.settle_cancellation, job))
        scheduler.add_event(job)
        return future

    def _adopt(self, executor: ThreadPoolExecutor) -> None:
        """The pool never sees its jobs, so do what it would before the first and when it is shut down."""

        def shutdown(wait: bool = True, *, cancel_futures: bool = False) -> None:
            self.scheduler.shut_down(executor, wait, cancel_futures)
            type(executor).shutdown(executor, wait, cancel_futures=cancel_futures)

        self._executors.append(executor)
        state = vars(executor)
        state["shutdown"] = shutdown
        if "_create_worker_context" in state:  # This is Python 3.14's way.
            state["_create_worker_context"]().initialize()
        elif state.get("_initializer") is not None:
            state["_initializer"](*state["_initargs"])

    def _write_to_self(self) -> None:
        """asyncio calls this to wake the loop after `call_soon_threadsafe`."""
        if threading.get_ident() != self._thread:
            message = (
                "a real thread has called into the loop, at a moment that no search can repeat. "
                "Use asyncio.to_thread or run_in_executor, or aio.later to stand for the thread"
            )
            self.scheduler.report(UsageError(message, running_line()))

    def add_signal_handler(self, sig: int, callback: Callable[..., object], *args: Any) -> None:  # type: ignore[override]
        """No signal ever comes. `aio.later` can stand for one."""

    def remove_signal_handler(self, sig: int) -> bool:
        return False


def _refusal(name: str) -> Callable[..., NoReturn]:
    def refuse(loop: Loop, *args: object, **kwargs: object) -> NoReturn:
        error = UsageError(
            f"loop.{name}() needs a real socket, pipe or process, whose timing no search can repeat. "
            "Put a fake in its place that awaits aio.io()",
            running_line(),
        )
        loop.scheduler.report(error)  # The program may take it for a failed connection, and go on.
        raise error

    return refuse


for _name in _REAL_IO:
    setattr(Loop, _name, _refusal(_name))
