"""Hold up the threads that could run, so that another's sleep or timeout ends first.

The passing of time is then an option beside the threads. It moves the clock to the next deadline, and takes one of the
world's delays. To go on holding the same threads is free, for less than a second in all. A thread that wakes every
millisecond would give a thousand such options in a row, so after the first few the hold lasts to its end.
With no deadline in reach, a hold is only long enough for two threads to read different times.
"""

import math
from collections.abc import Sequence

from nondet.threads.controlled import ControlledThread
from nondet.world.world import World

LONGEST = 1 - 2.0**-20
_BLINK = 2.0**-18
_SINGLE_TICKS = 3


class Holds:
    """The latest hold of one run."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._held: list[ControlledThread] = []
        """Those that have taken no step since it began."""
        self._ends = 0.0
        self._ticks = 0
        self.is_time_read = False

    def reach(self) -> float:
        """Return for how long the running threads could be held up from now."""
        if self.until() < math.inf:
            return 0
        return LONGEST * self._world.delays_left + (
            self._ends - self._world.clock.latest if self._held else 0
        )

    def next_stop(self, deadline: float, threads: int) -> float:
        """Return the time until which so many threads could be held up now, or infinity."""
        now = self._world.clock.latest
        if self._held and deadline <= self._ends:
            return deadline if self.until() == math.inf else math.inf
        if self._world.delays_left <= 0:
            return math.inf
        if deadline <= now + LONGEST:
            return deadline
        return now + _BLINK if self.is_time_read and threads > 1 else math.inf

    def tick(self, threads: Sequence[ControlledThread], deadline: float) -> None:
        if not self._held or deadline > self._ends:
            self._held, self._ends, self._ticks = [*threads], self._world.clock.latest + LONGEST, 0
            self._world.spend_delay(
                f"{' and '.join(thread.name for thread in threads)} could have run, but for a moment did not. Wait "
                "on an Event or a join with no timeout, or one of a second or more. delays=0 rules it out"
            )
        self._ticks += 1

    def until(self) -> float:
        """Return the end of a hold that is to last until then, if there is one."""
        is_long = self._ticks > _SINGLE_TICKS and self._held and self._world.clock.latest < self._ends
        return self._ends if is_long else math.inf

    def stopped(self) -> Sequence[ControlledThread]:
        return self._held if self._held and self.until() < math.inf else ()

    def note_step(self, thread: ControlledThread) -> None:
        if thread in self._held:
            self._held.remove(thread)
