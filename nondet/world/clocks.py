"""Virtual time: `Clock` for an event loop, and `TickClock` for threads.

A loop's time is left open for as long as nobody looks at it. While the loop is idle, an event may come at once,
or as late as its own limit and the next timer allow. The order of callbacks is the same either way,
so the clock keeps both readings. They become two branches only if the program reads the time or sets a timer.
"""

import math
import time
from collections.abc import Iterable

from nondet.world.events import Event

MOMENT = 1e-6
"""The seconds by which an event comes "just before" a timer."""


class Clock:
    """The time if every event has come at once, and the time if every event has come as late as it could."""

    def __init__(self) -> None:
        self.earliest = self.latest = 0.0

    def wait_for_event(self, deadline: float, next_timer: float) -> None:
        """Account for an idle loop that an event wakes, by the deadline of the first that is due."""
        limit = min(deadline, next_timer - MOMENT)
        if self.latest < limit < math.inf:
            self.latest = limit

    def set(self, time: float, pending: Iterable[Event]) -> None:
        self.earliest = self.latest = time
        for event in pending:
            event.started = min(event.started, time)


def first_deadline(events: Iterable[Event]) -> float:
    """Return the time by which one of these events has to happen."""
    least = math.inf
    for event in events:  # This runs at every wait, and is several times as fast as `min`.
        if event.started + event.longest < least:
            least = event.started + event.longest
    return least


CLOCKS = ("monotonic", "time", "perf_counter")
_REAL = {name: getattr(time, name) for name in CLOCKS}
_TICK = 2.0**-20


class TickClock:
    """Times are whole ticks, so that sums of them are exact, and the same whatever the real clock says."""

    def __init__(self) -> None:
        self.now = 0.0
        self._origins = {name: math.ceil(read() * 1024) / 1024 for name, read in _REAL.items()}

    def deadline_after(self, seconds: float) -> float:
        return self.now + math.ceil(seconds / _TICK) * _TICK if seconds < 1e12 else math.inf

    def read(self, name: str) -> float:
        """Return what the function of this name in `time` is to give."""
        return float(self._origins[name] + self.now)

    def read_ns(self, name: str) -> int:
        return int(math.ceil(self._origins[name] * 1e9) + math.ceil(self.now * 1e9))
