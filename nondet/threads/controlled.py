"""A thread under control, what it is about to do, and the record of what it has done."""

import _thread
import enum
import math
import os
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from types import FrameType
from typing import Any, NamedTuple, Protocol

from nondet.base.locations import Location
from nondet.threads.footprints import Footprint
from nondet.world.agendas import Agenda
from nondet.world.hosts import Life
from nondet.world.loops import LoopBreaker

# The scheduler's own locks must not go through the patches on their class.
_acquire, _release, _is_locked = _thread.LockType.acquire, _thread.LockType.release, _thread.LockType.locked


TICK = -1
"""The number of what counts as a thread among the options, and stands for the passing of time."""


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


class For(enum.Enum):
    """What a thread waits for."""

    LOCK = enum.auto()
    SIGNAL = enum.auto()
    """An event, an item, a result, or the like."""
    THREAD = enum.auto()
    TIME = enum.auto()
    JOB = enum.auto()
    """It is a pool's worker, and has nothing to do."""


@dataclass(slots=True, eq=False)
class Wait:
    """What an operation needs before it can go on."""

    is_over: Callable[[], bool]
    describe: Callable[[], str]
    deadline: float = math.inf
    """The time on the virtual clock at which it gives up."""
    after: Callable[[], Sequence[int]] = tuple
    """Gives the steps that have to come before it, once it is over."""
    kind: For = For.SIGNAL
    subject: object = None
    """The lock or queue that it waits on."""
    ends_when_quiet: bool = False
    """Whether it also ends once no thread can run."""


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
    is_internal: bool = False
    """Whether it is the work of a pool or an event loop, which a report leaves out."""
    context: str = ""
    """Where in a library it is, or who has called that, if anyone is going to read it."""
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
    time: float = 0.0
    deadline: float = math.inf
    """That of its wait, if it had one."""
    is_internal: bool = False
    context: str = ""
    reads_clock: bool = False
    reach: float = 0.0
    """For less than so many seconds it could have been held up."""
    runnable: Sequence[int] = ()
    """The threads that could have run in its place, in the order of the options. One may be `TICK`."""
    agenda: Agenda | None = None
    asleep: Sequence[int] = ()


class Control(Protocol):
    """The parts of a run that the patches and Python's hooks find through the running thread."""

    watcher: Any
    primitives: Any
    pools: Any
    world: Any
    scheduler: Any
    branch: Any

    def fail(self, error: BaseException | None) -> None:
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

    starter: "ControlledThread | None" = None
    origin: Location | None = None
    """The line that has started it, or has submitted its job."""
    life: Life | None = None
    """That of the host which it belongs to."""
    is_killed: bool = False
    is_home: bool = False
    """Whether it is the thread in which the search runs."""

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
    error: BaseException | None = None
    locals_used: dict[int, Any] = field(default_factory=dict)
    """By their ids, the `threading.local` objects in which it may have values."""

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
    take_control: Callable[[FrameType], None] | None = None
    """If there is one, it is called before this thread starts another, and may make both controlled."""
    host: object = None
    """The search that it serves."""


running = _Running()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: vars(running).clear())

_RUN_THE_PROGRAM = (
    "nondet.aio.",
    "nondet.net.",
    "nondet.threads.",
    "nondet.testing.",
    "nondet.engine.replay.engine",
    "nondet.engine.calls",
)


def is_for_library(frame: FrameType | None) -> bool:
    """Tell code that the library has called for its own ends, such as a `__repr__`. That differs between runs."""
    while frame is not None:
        if (module := str(frame.f_globals.get("__name__"))).startswith("nondet."):
            return not module.startswith(_RUN_THE_PROGRAM)
        frame = frame.f_back
    return False


class Caller(NamedTuple):
    """Who uses a primitive."""

    thread: ControlledThread
    frame: FrameType


def caller_at(frame: FrameType) -> Caller | None:
    """Return None unless this code runs for the program, in a controlled thread."""
    thread = running.thread
    if thread is None or thread.in_library_code or (thread.is_home and is_for_library(frame)):
        return None
    return Caller(thread, frame)


def as_library(thread: ControlledThread, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function in one piece: nothing in it is watched, and the locks that it uses are the real ones."""
    was_in_library, thread.in_library_code = thread.in_library_code, True
    if (tracer := thread.tracer) is not None and sys.gettrace() is tracer:
        sys.settrace(None)  # Tracing would make the scheduler much slower.
    else:
        tracer = None
    try:
        return function(*args, **kwargs)
    finally:
        if tracer is not None and sys.gettrace() is None:
            sys.settrace(tracer)
        thread.in_library_code = was_in_library


def as_step(operation: Callable[..., Any], *args: Any) -> Any:
    """Call an operation of the library's own, which takes a `Caller` first, in the running controlled thread."""
    thread = running.thread
    assert thread is not None
    return as_library(thread, operation, Caller(thread, sys._getframe(1)), *args)


def call(function: Callable[[], Any]) -> Any:
    """Call a thread's function from a frame that is traced, since it may be a C function."""
    return function()
