"""Virtual time, which is left open for as long as nobody looks at it.

While the loop is idle, an event may come at once, or as late as its own limit and the next timer allow.
The order of callbacks is the same either way, so the clock keeps both readings. They become two branches
only if the program reads the time or sets a timer.
"""

import math
from collections.abc import Iterable

from nondet.aio.events import Event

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
