"""Find the steps that it is worth holding up.

`races` treats each move of the clock as a wall, which no step can cross. A delay can take one across. So this looks at
the whole run for a step that races with one that comes less than a second later, or that ends a wait which was about
to time out. There the search has to let time pass. If the other thread has yet to start its wait, it goes first.
"""

from collections.abc import Sequence

from nondet.threads.controlled import TICK, ScheduleStep
from nondet.threads.holds import LONGEST
from nondet.threads.reduction.races import SourceSets, try_instead
from nondet.world.world import World


class Delays(SourceSets):
    """The analysis of all the steps of a run."""

    def __init__(
        self, steps: Sequence[ScheduleStep], pending: Sequence[ScheduleStep], threads: int, world: World
    ) -> None:
        super().__init__(steps, 0, pending, threads)
        self._world = world
        self._rivals: list[int] = []
        self._readers: dict[int, int] = {}
        """For each thread, its latest step that has read the clock."""

    def _reverse(self, rival: int, step: ScheduleStep, number: int, needs: int) -> None:
        self._rivals.append(rival)

    def _place(self, step: ScheduleStep, number: int, seeks_races: bool) -> list[int]:
        self._rivals = []
        clock = super()._place(step, number, seeks_races)
        for rival in self._rivals:
            self._hold(rival, step, step.time, clock)
        if step.deadline > step.time and (rivals := self._history.rivals(step.footprint)):
            self._hold(max(rivals), step, step.deadline, clock)
        elif step.deadline <= step.time:
            for reader in self._readers.values():
                self._hold(reader, step, step.time, clock)
        if number == len(self._steps):
            self._hold_before_pending(step, clock)
        if step.reads_clock:
            self._part_readings(step)
            self._readers[step.thread] = number
        return clock

    def _part_readings(self, step: ScheduleStep) -> None:
        """Let time pass between this reading and another thread's, in either order."""
        for thread, reader in self._readers.items():
            if (
                thread != step.thread
                and (earlier := self._steps[reader]).time == step.time
                and earlier.reach >= LONGEST
            ):
                try_instead(earlier, [step.thread])
                try_instead(self._steps[reader + 1], [TICK])

    def _hold_before_pending(self, step: ScheduleStep, clock: list[int]) -> None:
        """Nothing is known of what a thread that is still asleep at the end would have gone on to do."""
        if step.deadline > step.time:
            latest = {each.thread: number for number, each in enumerate(self._steps)}
            for rival in latest.values():
                self._hold(rival, step, step.deadline, clock)

    def _hold(self, rival: int, step: ScheduleStep, until: float, clock: list[int]) -> None:
        """See that the search holds up the step `rival` until this time, for `step` to come first."""
        state = self._steps[rival]
        if state.thread == step.thread or until <= state.time:
            return
        if until - state.time > state.reach:
            if until - state.time <= LONGEST:
                self._world.miss_delay()
            # The thread may have been held up a moment ago, and to go on with that is free.
            if (rival := self._holdable_before(rival, until)) < 0:
                return
            state = self._steps[rival]
        leaders = [
            thread
            for thread in state.runnable
            if thread not in (TICK, 0, state.thread) and (thread == step.thread or clock[thread] > rival)
        ]
        try_instead(state, leaders[:1] or [TICK])

    def _holdable_before(self, number: int, until: float) -> int:
        """Return the latest step of the same thread, at the same time, that could be held for so long, or -1."""
        later = self._steps[number]
        for earlier in reversed(range(number)):
            if (step := self._steps[earlier]).time < later.time:
                break
            if step.thread == later.thread and until - step.time <= step.reach:
                return earlier
        return -1
