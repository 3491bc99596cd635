"""A thread under control, what it is about to do, and the record of what it has done."""

import _thread
import enum
import math
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Protocol

from nondet.base.locations import Location
from nondet.threads.footprints import Footprint
from nondet.world.branch import Agenda
from nondet.world.loops import LoopBreaker

# The scheduler's own locks must not go through the patches on their class.
_acquire, _release, _is_locked = _thread.LockType.acquire, _thread.LockType.release, _thread.LockType.locked


class Abort(BaseException):
    """Unwinds a thread whose run is over."""


class Gate:
    """Where a thread waits until another lets it through, once for each time that it is opened."""

    __slots__ = ("_lock",)

    def __init__(self) -> None:
        self._lock = _thread.allocate_lock()
        _acquire(self._lock)

    def open(self) -> None:
        if _is_locked(self._lock):  # Once a run is over, a gate may be opened twice.
            _release(self._lock)

    def wait(self, seconds: float = -1) -> bool:
        return _acquire(self._lock, True, seconds)


class Use(enum.Enum):
    """What an operation does with a lock or a queue."""

    TAKE = enum.auto()
    GIVE = enum.auto()
    """It releases a lock that the same thread has taken."""
    POP = enum.auto()
    CHANGE = enum.auto()
    LOOK = enum.auto()
    """It changes nothing, as with a `TAKE` or `POP` that fails."""


@dataclass(slots=True, eq=False)
class Wait:
    """What an operation needs before it can go on."""

    is_over: Callable[[], bool]
    describe: Callable[[], str]
    deadline: float = math.inf
    """The time on the virtual clock at which it gives up."""
    for_threads: Callable[[], Sequence["ControlledThread"]] = tuple
    """Gives those whose steps so far have to come before it."""
    is_idle: bool = False
    """Whether it is a pool's worker that waits for a job."""


@dataclass(slots=True, eq=False)
class Operation:
    """What a thread does when it next has the turn. Until its next operation it touches nothing else shared."""

    location: Location
    footprint: Footprint | None
    """None until it is first needed, for one that is a switch point whatever it touches."""
    retrace: Callable[[Footprint], None] | None = None
    """Finds the footprint again, which may depend on what other threads have done since."""
    wait: Wait | None = None
    primitive: int | None = None
    """The place of the lock or queue that it uses."""
    is_free: Callable[[], bool] | None = None
    """Tells whether an operation that waits for that primitive could go on."""
    use: Use | None = None
    traced_at: int = 0
    """The number of steps before the footprint was found."""


@dataclass(slots=True, eq=False)
class ScheduleStep:
    """An operation that was carried out, or that was still to come when the run stopped."""

    thread: int
    location: Location
    footprint: Footprint
    primitive: int | None
    use: Use | None
    was_free: bool
    """Whether the primitive was, just before."""
    waits: bool
    """Whether it could not have run while the primitive was not free."""
    after: Sequence[int]
    """The steps of other threads that it cannot precede."""
    runnable: Sequence[int] = ()
    """The threads that could have run in its place, in the order of the options."""
    agenda: Agenda | None = None
    asleep: Sequence[int] = ()


class Control(Protocol):
    """The parts of a run that the patches and Python's hooks find through the running thread."""

    watcher: Any
    primitives: Any

    def fail(self, error: BaseException) -> None:
        """Stop the run with an error of the library's own."""


@dataclass(slots=True, eq=False)
class ControlledThread:
    """A thread of the program."""

    number: int
    name: str
    control: Control
    is_daemon: bool
    operation: Operation
    native: threading.Thread | None = None
    gate: Gate = field(default_factory=Gate)

    last_step: int = -1
    """Before its first step, this is the step that started it."""
    is_finished: bool = False
    in_library_code: bool = True
    """Whether it is running the library's code, or something else that is to take no turns."""
    aborts: int = 0
    """How often it has been told to end."""
    breaker: LoopBreaker = field(default_factory=LoopBreaker)
    tracer: Any = None
    """Its trace function, if that is ours and serves nobody else."""
    own_run: object = None
    """Any attribute `run` that the thread's object had."""
    result: Any = None

    # These serve to notice that it spins.
    has_progressed: bool = True
    locks_held: int = 0

    option: str = ""
    """The option that gives it the turn. With the line in it, a replay that differs is noticed sooner."""

    def __post_init__(self) -> None:
        self.announce(self.operation)

    def announce(self, operation: Operation) -> None:
        self.operation, self.option = operation, _option(self.name, operation.location)


@lru_cache(maxsize=4096)
def _option(name: str, location: Location) -> str:
    """A replay checks an option quickest if it is the same object."""
    return f"{name} at {os.path.basename(location.file)}:{location.line}"


class _Running(threading.local):
    """What controls the running thread, if anything does."""

    thread: ControlledThread | None = None


running = _Running()


def call(function: Callable[[], Any]) -> Any:
    """Call a thread's function from a frame that is traced, since it may be a C function."""
    return function()
