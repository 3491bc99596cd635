"""Find the steps of a run that could have gone the other way, and say which thread to try instead, and where.

Without a bound this is source-set partial-order reduction (Abdulla, Aronis, Jonsson and Sagonas, POPL 2014).
With a bound on preemptions that loses outcomes, so it is then the more cautious search of Coons, Musuvathi
and McKinley (OOPSLA 2013).
"""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence

from nondet.threads.controlled import ScheduleStep
from nondet.threads.footprints import WHOLE, Footprint


class _History:
    """For each part of each place, the latest read and the latest write by each thread."""

    def __init__(self, steps: Iterable[ScheduleStep]) -> None:
        """It ignores the places that none of these steps writes, which is most of them."""
        self._places: dict[int, dict[Hashable, tuple[dict[int, int], dict[int, int]]]] = {}
        self._latest: dict[int, int] = {}
        self._of_everything: dict[int, int] = {}
        self._contested = {each.place for step in steps for each in step.footprint.accesses if each.is_write}

    def add(self, number: int, step: ScheduleStep) -> None:
        self._latest[step.thread] = number
        if step.footprint.is_everything:
            self._of_everything[step.thread] = number
        for place, part, is_write in step.footprint.accesses:
            if place not in self._contested:
                continue
            parts = self._places.setdefault(place, {})
            if (by_thread := parts.get(part)) is None:
                by_thread = parts[part] = {}, {}
            by_thread[is_write][step.thread] = number

    def rivals(self, footprint: Footprint) -> set[int]:
        """Return steps that conflict with this: at least the latest such of each thread."""
        found = set((self._latest if footprint.is_everything else self._of_everything).values())
        for place, part, is_write in footprint.accesses:
            if (parts := self._places.get(place)) is None:
                continue
            for key in parts if part is WHOLE else (part, WHOLE):
                if key in parts:
                    reads, writes = parts[key]
                    found.update(writes.values())
                    if is_write:
                        found.update(reads.values())
        return found


def try_instead(step: ScheduleStep, threads: Iterable[int]) -> None:
    """Have the search try these threads in place of a step, as far as they could run there."""
    if step.agenda is not None:
        for thread in threads:
            if thread in step.runnable and thread not in step.asleep:
                step.agenda.add(step.runnable.index(thread))


def try_all(step: ScheduleStep) -> None:
    try_instead(step, step.runnable)


class SourceSets:
    """The analysis of some steps, between which the clock does not move."""

    def __init__(
        self, steps: Sequence[ScheduleStep], start: int, pending: Sequence[ScheduleStep], threads: int
    ) -> None:
        """It takes the steps from `start` on. All before come before all of these in any order."""
        self._steps, self._start, self._threads = steps, start, threads
        self._pending = pending
        self._history = _History([*steps[start:], *pending])
        self._clocks: dict[int, list[int]] = {}
        """For each step, the latest step of each thread that happens before it."""
        self._latest: dict[int, int] = {}
        self._uses: dict[int, list[int]] = {}
        """For each lock or queue, the steps that use it."""

    def analyse(self, first_new: int) -> None:
        """Earlier runs have dealt with the steps before `first_new`."""
        for number in range(self._start, len(self._steps)):
            step = self._steps[number]
            self._clocks[number] = clock = self._place(step, number, seeks_races=number >= first_new)
            clock[step.thread] = self._latest[step.thread] = number
            self._history.add(number, step)
            if step.primitive is not None:
                self._uses.setdefault(step.primitive, []).append(number)
        for step in self._pending:
            self._place(step, len(self._steps), seeks_races=True)

    def _place(self, step: ScheduleStep, number: int, seeks_races: bool) -> list[int]:
        """Return the clock of a step, and reverse each race that it has with an earlier one."""
        clocks = self._clocks
        clock = clocks[self._latest[step.thread]][:] if step.thread in self._latest else [-1] * self._threads
        for earlier in step.after:
            if earlier >= self._start and clock[self._steps[earlier].thread] < earlier:
                clock = list(map(max, clock, clocks[earlier]))
        needs, rivals = max(clock), self._history.rivals(step.footprint)
        if not rivals:
            return clock
        if step.waits:
            rivals.update(self._uses_since_free(step))
        while_blocked = []
        for rival in sorted(rivals, reverse=True):
            if clock[self._steps[rival].thread] >= rival:
                continue
            if step.waits and not self._was_free_before(step, rival):
                while_blocked.append(rival)
                continue
            if seeks_races:
                self._reverse(rival, step, number, needs)
            clock = list(map(max, clock, clocks[rival]))
        for rival in while_blocked:
            clock = list(map(max, clock, clocks[rival]))
        return clock

    def _uses_since_free(self, step: ScheduleStep) -> Iterator[int]:
        """Give the uses of a step's primitive, back to the latest that it could have taken the place of."""
        for number in reversed(self._uses.get(step.primitive, ())):  # type: ignore[arg-type]
            yield number
            if self._steps[number].was_free:
                return

    def _was_free_before(self, step: ScheduleStep, rival: int) -> bool:
        uses = self._uses.get(step.primitive, ())  # type: ignore[arg-type]
        following = bisect_right(uses, rival - 1)
        return self._steps[uses[following]].was_free if following < len(uses) else step.was_free

    def _reverse(self, rival: int, step: ScheduleStep, number: int, needs: int) -> None:
        """See that the search tries a thread that can start the way to `step` with `rival` left out.

        `needs` is the latest step that it comes after for another reason than a conflict.
        """
        state = self._steps[rival]
        if state.agenda is None:
            return
        starters, seen, is_first = [], {state.thread}, needs < rival
        for between in range(rival + 1, number):
            other, clock = self._steps[between], self._clocks[between]
            if clock[state.thread] >= rival:
                continue
            is_first = is_first and not step.footprint.conflicts_with(other.footprint)
            if other.thread not in seen:
                seen.add(other.thread)
                if all(latest < rival or latest == between for latest in clock):
                    starters.append(other.thread)
        if is_first:
            starters.insert(0, step.thread)
        starters = [thread for thread in starters if thread in state.runnable]
        if not any(
            thread in state.asleep or state.runnable.index(thread) in state.agenda for thread in starters
        ):
            try_instead(state, starters[:1])


def analyse_within_bound(steps: Sequence[ScheduleStep], pending: Sequence[ScheduleStep]) -> None:
    """For each conflict, try the later thread at the earlier step, and also where that costs no preemption."""
    by_thread: defaultdict[int, deque[ScheduleStep]] = defaultdict(deque)
    for step in (*steps, *pending):
        by_thread[step.thread].append(step)
    history = _History([*steps, *pending])
    turn_starts: list[ScheduleStep] = []  # For each step, the first of its thread's unbroken turn.

    def reverse(rival: int, thread: int) -> None:
        if steps[rival].thread != thread:
            for state in (steps[rival], turn_starts[rival]):
                try_instead(state, [thread] if thread in state.runnable else state.runnable)

    # In each state, every thread's next step is held against the latest conflicting one of each other thread.
    for number, step in enumerate(steps):
        turn_starts.append(turn_starts[-1] if number and steps[number - 1].thread == step.thread else step)
        history.add(number, step)
        by_thread[step.thread].popleft()
        for thread, to_come in by_thread.items():
            if to_come and thread == step.thread:
                for rival in history.rivals(to_come[0].footprint):
                    reverse(rival, thread)
            elif to_come and to_come[0].footprint.conflicts_with(step.footprint):
                reverse(number, thread)
