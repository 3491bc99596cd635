"""The simulated time of one branch.

Schedulers order their timers by plain sums of seconds from 0. What the program reads is the real time at the start,
plus each move since, rounded up to a power of two. So the difference of two readings is the same in every run, and
never less than the sleep between them.

The time is left open for as long as nobody looks at it. While a loop is idle, an event may come at once, or as late as
its own limit and the next timer allow. The order of callbacks is the same either way, so the clock keeps both readings.
They become two branches only if the program reads the time or sets a timer.
"""

import math
import time
from collections.abc import Iterable

from nondet.world.events import Event

MOMENT = 1e-6
"""The seconds by which an event comes "just before" a timer."""
GRAIN = 2.0**-28
_GRAINS = {"monotonic": GRAIN, "perf_counter": GRAIN, "time": 2.0**-22}
"""By the name of its function in `time`, the least step of each reading. The date leaves a float fewer digits."""
_REAL = {name: getattr(time, name) for name in _GRAINS}
READINGS = tuple(_GRAINS)


class Clock:
    """The time if every event has come at once, and the time if every event has come as late as it could."""

    def __init__(self) -> None:
        self.earliest = self.latest = 0.0
        self.readings: dict[str, float] = {
            name: math.ceil(read() * 512) / 512 for name, read in _REAL.items()
        }
        """They stand for `earliest`."""

    def wait_for_event(self, deadline: float, next_timer: float) -> None:
        """Account for an idle loop that an event wakes, by the deadline of the first that is due."""
        limit = min(deadline, next_timer - MOMENT)
        if self.latest < limit < math.inf:
            self.latest = limit

    def set(self, time: float, pending: Iterable[Event] = ()) -> None:
        if (seconds := time - self.earliest) > 0:
            for name, grain in _GRAINS.items():
                # A sum of floats may be a hair too large, which must not count as a further grain.
                self.readings[name] += grain * max(1, math.ceil(seconds / grain - 1e-3))
        self.earliest = self.latest = time
        for event in pending:
            event.started = min(event.started, max(time, event.not_before))
