"""Locks, queues, threads and time, as a thread under control uses them.

The real lock or queue keeps the state. A thread waits in the scheduler until the real call would not block,
and then makes it. The standard library builds `Condition`, `Event`, `Queue` and the rest from these.
"""

import _queue
import _thread
import logging
import math
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import FrameType
from typing import Any, NoReturn

from nondet.base import frames
from nondet.base.errors import UsageError
from nondet.base.locations import Location
from nondet.threads.bytecode import calls
from nondet.threads.bytecode.watcher import Watcher
from nondet.threads.controlled import Caller, ControlledThread, For, Operation, Use, Wait
from nondet.threads.footprints import Footprint
from nondet.threads.outsiders import waits_for_outsider
from nondet.threads.scheduler import Scheduler

RLock: Any = vars(_thread)["RLock"]
REAL: dict[Any, dict[str, Any]] = {
    owner: dict(vars(owner))
    for owner in (_thread.LockType, RLock, _queue.SimpleQueue, threading.Thread, ThreadPoolExecutor)
}
"""The attributes of what gets patched, as they are without the patches."""

_CONDITION_WAIT = threading.Condition.wait.__code__
_CONDITION_IS_OWNED = vars(threading.Condition)["_is_owned"].__code__
_POOL_SUBMIT = ThreadPoolExecutor.submit.__code__
_POOL_WORKER = vars(sys.modules[ThreadPoolExecutor.__module__])["_worker"].__code__
_MOST_POLITE_ABORTS = 5
_TICK = 2.0**-20
"""A thread waits for whole ticks, so that sums of its waits are exact."""


@dataclass(slots=True)
class _Holding:
    """A lock that a thread has taken."""

    lock: Any
    thread: ControlledThread
    location: Location
    count: int = 1


def _real(lock: object, name: str) -> Any:
    return REAL[_thread.LockType if type(lock) is _thread.LockType else RLock][name]


def is_unlocked(lock: object) -> bool:
    if type(lock) is _thread.LockType:
        return not _real(lock, "locked")(lock)
    return not RLock.__repr__(lock).startswith("<locked")  # It has no `locked` before Python 3.14.


class Primitives:
    """The operations of one run. Each is called in place of the real one, with the thread `in_library_code`."""

    def __init__(
        self,
        scheduler: Scheduler,
        watcher: Watcher,
        adopt: Callable[[threading.Thread, ControlledThread], None],
    ) -> None:
        """`adopt` starts a thread under control, for the thread that asks."""
        self._scheduler, self._watcher, self._adopt = scheduler, watcher, adopt
        self._held: dict[int, _Holding] = {}
        """By the lock's id."""
        self._starters: dict[int, ControlledThread] = {}
        """By the thread's id."""

    def perform(self, caller: Caller, operation: Operation) -> None:
        """Return when the operation can go on or has timed out. Once the run is over, that may raise `Abort`."""
        scheduler, (thread, frame) = self._scheduler, caller
        if not scheduler.is_over:
            scheduler.pause(thread, operation)
        wait, operation.wait = operation.wait, None  # While it runs, it waits for nothing.
        if not scheduler.is_over or wait is None or wait.is_over():
            return
        if 0 < thread.aborts < _MOST_POLITE_ABORTS and not thread.is_home:
            # It is cleaning up, and another's clean-up may let it go on.
            thread.operation, operation.wait = operation, wait
            scheduler.pass_turn()
            thread.gate.wait()
            if wait.is_over():
                return
        self._watcher.abort(thread, frame)

    def operation(
        self, caller: Caller, touch: Callable[[Footprint], None], is_acquiring: bool = False
    ) -> Operation:
        def retrace(footprint: Footprint) -> None:
            touch(footprint)
            self._watcher.resume_unwatched(footprint, caller.frame, is_acquiring)

        context = self._watcher.context(caller.frame) if self._watcher.tells_callers else ""
        return Operation(self._watcher.location(caller.frame), None, retrace, context=context)

    def step(self, caller: Caller, touch: Callable[[Footprint], None], wait: Wait | None = None) -> int:
        """Take a step for the library's own bookkeeping, which no report shows. Return its number."""
        operation = self.operation(caller, touch)
        operation.wait, operation.is_internal = wait, True
        self.perform(caller, operation)
        return caller.thread.last_step

    def use(
        self,
        caller: Caller,
        primitive: object,
        use: Use,
        is_free: Callable[[], bool],
        wait: Wait | None = None,
    ) -> Location:
        is_acquiring = use is Use.TAKE and caller.frame.f_code is not _CONDITION_WAIT
        operation = self.operation(caller, lambda footprint: footprint.write(primitive), is_acquiring)
        if wait is not None:
            wait.subject = primitive
        operation.primitive, operation.use = self._scheduler.places.number(primitive), use
        operation.is_free, operation.wait = is_free, wait
        operation.is_internal = caller.frame.f_globals.get("__package__") == "nondet.aio"
        self.perform(caller, operation)
        return operation.location

    def wait(
        self, is_over: Callable[[], bool], describe: Callable[[], str], seconds: float | None, kind: For
    ) -> Wait | None:
        if seconds is None or seconds >= 1e12:
            return Wait(is_over, describe, kind=kind)
        deadline = self._scheduler.clock.latest + math.ceil(seconds / _TICK) * _TICK
        return Wait(is_over, describe, deadline, kind=kind) if seconds > 0 else None

    def _refuse(self, caller: Caller, message: str) -> NoReturn:
        self._scheduler.stop(UsageError(message, self._watcher.location(caller.frame)))
        self._watcher.abort(*caller)

    # Locks

    def acquire(self, caller: Caller, lock: Any, blocking: bool = True, timeout: float = -1) -> bool:
        take = _real(lock, "acquire")
        if timeout != -1 and not (blocking and 0 <= timeout <= threading.TIMEOUT_MAX):
            return bool(take(lock, blocking, timeout))  # This raises the usual error.
        holding = self._held.get(id(lock))
        if type(lock) is not _thread.LockType and lock._is_owned():
            if holding is not None:
                holding.count += 1
            return bool(take(lock))
        code = caller.frame.f_code
        if code is _CONDITION_IS_OWNED and holding is not None and holding.thread is caller.thread:
            return False
        # A waiter's lock is new and private. Logging takes some locks only until its caches are full, and
        # all its calls conflict anyway.
        if ((code is _CONDITION_WAIT and holding is None) or _is_in_logging(caller)) and take(lock, False):
            return self._hold(caller.thread, lock, self._watcher.location(caller.frame))
        is_free = partial(is_unlocked, lock)
        seconds = 0 if not blocking else None if timeout == -1 else timeout
        kind = For.SIGNAL if code is _CONDITION_WAIT else For.LOCK
        while True:
            wait = self.wait(is_free, partial(self._describe_lock, caller.frame, lock), seconds, kind)
            location = self.use(caller, lock, Use.TAKE, is_free, wait)
            if take(lock, False):
                return self._hold(caller.thread, lock, location)
            if seconds is not None:  # Otherwise a thread outside control has been quicker.
                return False

    def _hold(self, thread: ControlledThread, lock: object, location: Location) -> bool:
        self._held[id(lock)] = _Holding(lock, thread, location)
        thread.locks_held += 1
        return True

    def release(self, caller: Caller, lock: Any, *exception: object) -> None:
        holding, is_reentrant = self._held.get(id(lock)), type(lock) is not _thread.LockType
        if is_reentrant and (holding is None or holding.thread is not caller.thread or holding.count > 1):
            _real(lock, "release")(lock)  # This raises unless the thread has the lock.
            if holding is not None:
                holding.count -= 1
            return
        self._let_go(caller, lock)
        _real(lock, "release")(lock)

    def _let_go(self, caller: Caller, lock: object) -> None:
        holding = self._held.get(id(lock))
        if not _is_in_logging(caller):
            is_own = holding is not None and holding.thread is caller.thread
            self.use(caller, lock, Use.GIVE if is_own else Use.CHANGE, partial(is_unlocked, lock))
        if (holding := self._held.pop(id(lock), None)) is not None:
            holding.thread.locks_held -= 1
            holding.thread.has_progressed |= holding.thread is not caller.thread

    def locked(self, caller: Caller, lock: object) -> bool:
        self.use(caller, lock, Use.LOOK, partial(is_unlocked, lock))
        return not is_unlocked(lock)

    def release_save(self, caller: Caller, lock: object) -> object:
        self._let_go(caller, lock)
        return _real(lock, "_release_save")(lock)

    def acquire_restore(self, caller: Caller, lock: object, state: tuple[int, int]) -> None:
        for _ in range(state[0]):
            self.acquire(Caller(caller.thread, caller.frame.f_back or caller.frame), lock)

    def release_all(self) -> None:
        """Release the locks that the threads have left held."""
        for holding in self._held.values():
            lock = holding.lock
            with suppress(RuntimeError):  # The program has released it since.
                _real(lock, "release" if type(lock) is _thread.LockType else "_release_save")(lock)
            if not is_unlocked(lock) and hasattr(lock, "_at_fork_reinit"):
                lock._at_fork_reinit()  # From Python 3.14 only its owner can release an `RLock`.

    def holds_locks(self) -> bool:
        return bool(self._held)

    def _describe_lock(self, frame: FrameType, lock: object) -> str:
        """Say what a thread waits for, by the outermost call into the standard library's classes."""
        if frame.f_code is _CONDITION_WAIT:
            while (outer := frame.f_back) is not None and self._is_of_standard_class(outer):
                frame = outer
            return f"waits in {frame.f_code.co_qualname}()"
        name = "a Lock" if type(lock) is _thread.LockType else "an RLock"
        if (holding := self._held.get(id(lock))) is None:
            return f"waits for {name} that was taken before the threads started"
        ended = ", and has ended" * holding.thread.is_finished
        return (
            f"waits for {name} that {holding.thread.name} holds, having taken it at {holding.location}{ended}"
        )

    def _is_of_standard_class(self, frame: FrameType) -> bool:
        script = self._watcher.scope.script(frame)
        return calls.is_synchronised(script.module) and not script.is_traced

    # `SimpleQueue`

    def put(
        self, caller: Caller, queue: Any, item: object, block: bool = True, timeout: object = None
    ) -> None:
        if caller.frame.f_code is _POOL_SUBMIT:
            self._check_pool(caller)
        self.use(caller, queue, Use.CHANGE, partial(_has_items, queue))
        REAL[_queue.SimpleQueue]["put"](queue, item)

    def _check_pool(self, caller: Caller) -> None:
        pool = frames.local_values(caller.frame)[0]
        if any(self._controlled(worker) is None for worker in pool._threads):
            self._refuse(
                caller,
                "this pool has workers from before threads.run, which would run the job outside control. "
                "Make a new pool in the test",
            )

    def get(self, caller: Caller, queue: Any, block: bool = True, timeout: float | None = None) -> Any:
        if block and timeout is not None and timeout < 0:
            raise ValueError("'timeout' must be a non-negative number")
        has_items = partial(_has_items, queue)
        kind = For.JOB if caller.frame.f_code is _POOL_WORKER else For.SIGNAL
        wait = self.wait(has_items, lambda: "waits in SimpleQueue.get()", timeout if block else 0, kind)
        self.use(caller, queue, Use.POP, has_items, wait)
        return REAL[_queue.SimpleQueue]["get_nowait"](queue)

    def get_nowait(self, caller: Caller, queue: Any) -> Any:
        return self.get(caller, queue, block=False)

    def qsize(self, caller: Caller, queue: Any) -> int:
        self.use(caller, queue, Use.LOOK, partial(_has_items, queue))
        return int(REAL[_queue.SimpleQueue]["qsize"](queue))

    def empty(self, caller: Caller, queue: Any) -> bool:
        return not self.qsize(caller, queue)

    # Threads

    def start(self, caller: Caller, native: threading.Thread) -> None:
        self.perform(caller, self.operation(caller, lambda footprint: footprint.write(native, "started")))
        if self._scheduler.is_over:
            self._watcher.abort(*caller)
        self._starters[id(native)] = caller.thread
        self._adopt(native, caller.thread)

    def _controlled(self, native: threading.Thread) -> ControlledThread | None:
        return next((thread for thread in self._scheduler.threads if thread.native is native), None)

    def join(self, caller: Caller, native: threading.Thread, timeout: float | None = None) -> None:
        if self._starters.get(id(native)) is not caller.thread:
            self.perform(caller, self.operation(caller, lambda footprint: footprint.read(native, "started")))
        if (other := self._controlled(native)) is None or other is caller.thread:
            if other is None and REAL[threading.Thread]["is_alive"](native):
                self._refuse(caller, waits_for_outsider(caller.thread.name, native))
            REAL[threading.Thread]["join"](native, timeout)
            return
        operation = self.operation(caller, lambda footprint: footprint.read(native, "ended"))
        operation.wait = wait = self.wait(
            lambda: other.is_finished, lambda: f"waits for {other.name} to end", timeout, For.THREAD
        )
        if wait is not None:
            wait.after = lambda: [other.last_step]
        self.perform(caller, operation)

    def is_alive(self, caller: Caller, native: threading.Thread) -> bool:
        self.perform(caller, self.operation(caller, lambda footprint: footprint.read(native)))
        thread = self._controlled(native)
        return bool(REAL[threading.Thread]["is_alive"](native)) if thread is None else not thread.is_finished

    # Time

    def sleep(self, caller: Caller, seconds: float) -> None:
        operation = self.operation(caller, lambda footprint: None)
        operation.wait = self.wait(bool, lambda: "sleeps for ever", seconds, For.TIME)
        caller.thread.has_progressed = True
        self.perform(caller, operation)


def _has_items(queue: object) -> bool:
    return not REAL[_queue.SimpleQueue]["empty"](queue)


def _is_in_logging(caller: Caller) -> bool:
    return caller.frame.f_globals is vars(logging)
