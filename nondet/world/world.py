"""What the test, the tasks and the threads of one branch share."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import Any, Protocol

from nondet.base.errors import Failure
from nondet.base.locations import Location, caller
from nondet.base.numbers import optional_whole
from nondet.engine.plugins import Plugin, Schedule
from nondet.world import timekeeping
from nondet.world.branch import Abort, Branch
from nondet.world.clock import Clock
from nondet.world.events import Event
from nondet.world.hosts import Traffic
from nondet.world.series import Series

_REAL_TIME = tuple(
    f"{name}."
    for name in """
    nondet _pytest pluggy pytest_timeout xdist execnet coverage hypothesis rich loky debugpy pydevd
    asyncio.base_events multiprocessing selectors socket subprocess
    """.split()
)
"""These time the program from outside, or wait for what is real."""
_OF_SOCKETS = ("selectors.", "socket.")
_WAITS_ON_LOCKS = ("threading.", "queue.", "concurrent.futures.")
_READS_TO_A_NAP, _NAP = 10_000, 0.01
"""Code that spins until a time has come relies on the clock to move, so reading it takes a microsecond."""
NEEDS_DELAY = "nondet: this branch needs a delay"
_TIME = Schedule(is_narrated=True)


class Threads(Protocol):
    """The controlled threads of a branch, as its world sees them."""

    def controls(self, frame: FrameType) -> bool:
        """Tell whether this code runs for the program, in one of them."""

    def sleep(self, seconds: float, frame: FrameType) -> None: ...

    def note_reading(self) -> None:
        """The running thread has read the clock."""

    def tell(self, text: str, location: Location) -> None:
        """Add a line to their story."""


class World(Plugin):
    """One for each run of a branch. The first to ask makes it."""

    def __init__(self, branch: Branch) -> None:
        self._branch = branch
        self.undo = ExitStack()
        """It closes when the branch ends."""
        self.clock: Clock
        self.events: list[Event] = []
        self.threads: Threads | None = None
        self.traffic: Traffic | None = None
        self.loops = 0
        """How many are running."""
        self._has_clock = self.has_departed = False
        self._reads = 0
        self.unseen_errors: dict[weakref.ref[Any], BaseException] = {}
        """What the jobs of pools have raised, by their futures, until somebody asks."""

        self.preemptions: int | None = None
        self.watch: Sequence[str] | None = None
        """These two are what the test asks of its threads."""
        self.delays = 1
        """How often something may be held up in the whole branch."""
        self._remarks: list[str] = []
        """One for each time that something has been."""
        self.switches = 0
        """The preemptions and delays so far."""
        self.series = Series(self.undo, is_of_test=False)

    def depart(self) -> None:
        """Call this before doing what the schedulers of stored paths did not. See `departures`."""
        if not self.has_departed:
            self.has_departed = True
            self._branch.depart()

    def take_unseen_errors(self, only_if_lost: bool = False) -> list[BaseException]:
        """With `only_if_lost`, leave those whose futures the program still has, and so may yet ask."""
        futures = [future for future in self.unseen_errors if not only_if_lost or future() is None]
        errors = [self.unseen_errors.pop(future) for future in futures]
        for error in errors:
            error.add_note("nondet: a pool's job raised this, and nobody asked its future for the result")
        return errors

    def tell(self, text: str, location: Location) -> None:
        """Add a line to the story of the branch. Once there are threads, that is told at their end."""
        if self.threads is None:
            self._branch.note(text, location)
        else:
            self.threads.tell(text, location)

    # Delays

    @contextmanager
    def allowing(self, delays: int | None) -> Iterator[None]:
        """Have another number of delays within a block. An error that leaves it tells of those that it took."""
        optional_whole("delays", delays)
        outer, self.delays = self.delays, self.delays if delays is None else delays
        try:
            yield
        except Exception as error:
            for remark in self._remarks:
                if (note := f"{NEEDS_DELAY}: {remark}") not in getattr(error, "__notes__", ()):
                    error.add_note(note)
            raise
        finally:
            self.delays = outer

    @property
    def delays_left(self) -> int:
        return self.delays - len(self._remarks)

    def spend_delay(self, remark: str) -> None:
        """The remark says what is held up, and how to rule that out."""
        self._remarks.append(remark)

    def miss_delay(self) -> None:
        self.series.bounds_reached.add(f"delays={self.delays}")

    # Time

    def start_clock(self) -> None:
        """Simulate the time from now on. Call this whenever a scheduler starts."""
        if not self._has_clock:
            self._has_clock, self.clock = True, Clock()
            self.undo.enter_context(timekeeping.stand_ins)
            self.undo.callback(setattr, timekeeping.kept, "by", timekeeping.kept.by)
            timekeeping.kept.by = self
        elif self.threads is None and not self.loops:
            self.clock.earliest = self.clock.latest = (
                0.0  # Which sums of floats are equal depends on the start.
            )

    def now(self) -> float:
        """Return the time by which timers go. If that has been left open, choose it."""
        clock = self.clock
        if clock.earliest < clock.latest:
            times = {f"the time is {time:.9g} s": time for time in (clock.earliest, clock.latest)}
            chosen = self._branch.choose([*times], _TIME)
            if times[chosen] > clock.earliest and self._branch.is_observed:
                self._branch.note(f"that wait was as long as it could be: {chosen}", caller())
            clock.set(times[chosen], self.events)
        return clock.latest

    def simulates(self, frame: FrameType) -> bool:
        module = f"{frame.f_globals.get('__name__')}."
        if module.startswith(_WAITS_ON_LOCKS) or module == "nondet.threads.controlled.":
            return self.threads is not None and self.threads.controls(frame)
        if self.traffic is not None and module.startswith(_OF_SOCKETS):
            return True
        return not module.startswith(_REAL_TIME)

    def read(self, name: str, frame: FrameType) -> float:
        # A path has to be the same whatever is logged. Nor does a timeout tell the program the time.
        if not f"{frame.f_globals.get('__name__')}.".startswith(
            ("logging.", "socketserver.", *_WAITS_ON_LOCKS)
        ):
            with suppress(
                Failure, Abort
            ):  # What ends a branch or its threads does so again at the next step.
                self._look_at_clock(frame)
        return self.clock.readings[name]

    def _look_at_clock(self, frame: FrameType) -> None:
        self._reads += 1
        if self._reads % _READS_TO_A_NAP == 0:
            self.sleep(_NAP, frame)
        if self.threads is not None:
            self.threads.note_reading()
        elif self.clock.earliest < self.clock.latest and self.delays:
            self.depart()
            self.now()

    def sleep(self, seconds: float, frame: FrameType) -> None:
        if self.threads is not None:
            self.threads.sleep(seconds, frame)
        else:
            if self.loops:
                self.depart()
            self.clock.set(self.now() + seconds, self.events)


def world_of(branch: Branch) -> World:
    context = branch.context
    if (world := context.plugins.find(World)) is None:
        world = context.attach(World(branch))
        world.undo.callback(context.plugins.remove, world)
        context.streams.call_at_end_of_run(world.undo.close)
    return world
