"""Choose who runs next, and skip the turns that would only repeat a schedule in another order.

Every thread that can run is always an option, so a path means the same with and without this.
"""

import math
import sys
from collections.abc import Sequence
from functools import partial
from typing import Protocol

from nondet.base.errors import Failure
from nondet.base.locations import Location
from nondet.engine.plugins import Schedule, Skipping
from nondet.threads.controlled import TICK, ControlledThread, ScheduleStep
from nondet.threads.footprints import Footprint
from nondet.threads.reduction import races
from nondet.threads.reduction.delays import Delays
from nondet.world.agendas import Agenda
from nondet.world.branch import Branch
from nondet.world.world import World


class Execution(Protocol):
    """The scheduler, as the reduction sees it."""

    steps: list[ScheduleStep]
    threads: list[ControlledThread]
    last: ControlledThread | None

    def footprint_of(self, thread: ControlledThread) -> Footprint: ...

    def step_of(self, thread: ControlledThread) -> ScheduleStep:
        """Return the step that a thread would take now."""


class Reduction:
    """A thread is *asleep* if another branch has tried its next step, and nothing has conflicted with that since."""

    def __init__(self, branch: Branch, world: World, execution: Execution, home: Location) -> None:
        self._branch, self._world, self._execution, self.is_bounded = (
            branch,
            world,
            execution,
            branch.is_cautious,
        )
        self._options: list[ControlledThread] = []
        self._label = Schedule(home, True, partial(_line_of, self._options))
        self._is_lazy = self._is_analysing = branch.skipping is Skipping.LAZILY
        self._is_by_path = branch.skipping is Skipping.BY_PATH
        self._asleep: dict[int, Footprint] = {}
        self._first_new = sys.maxsize
        """The first step that no earlier run has taken."""
        self._analysed = 0

    def become_bounded(self) -> None:
        """Under a bound no thread sleeps, since the other branch may have used up its preemptions."""
        self.is_bounded, self._is_by_path, self._asleep = True, False, {}

    def choose(self, runnable: Sequence[ControlledThread]) -> tuple[ControlledThread, ScheduleStep | None]:
        """Choose who takes the next step. There is none if time is to pass."""
        execution = self._execution
        index, agenda = self._choose_index(runnable)
        thread, asleep = runnable[index], self._asleep
        self._world.switches += self._is_switch(thread, runnable)
        if self._is_by_path and thread.number in asleep:
            self._branch.end(Failure("the same as another schedule, but for the order of independent steps"))
        if self._is_analysing and len(execution.steps) < self._first_new and not self._branch.is_repeating:
            self._first_new = len(execution.steps)
        if thread.number == TICK:
            self.clock_moves()
            self._asleep = {}
            return thread, None
        step = execution.step_of(thread)
        tried_before: Sequence[int] = range(index) if self._is_by_path else ()
        if self._is_analysing and agenda is not None:
            step.agenda, step.asleep = agenda, tuple(asleep)
            step.runnable = [each.number for each in runnable]
            tried_before = () if self.is_bounded else agenda.before(index)
        for earlier in tried_before:
            if runnable[earlier].number != TICK:
                asleep[runnable[earlier].number] = execution.footprint_of(runnable[earlier])
        if asleep:
            self._asleep = {
                n: other for n, other in asleep.items() if not step.footprint.conflicts_with(other)
            }
        return thread, step

    def _choose_index(self, runnable: Sequence[ControlledThread]) -> tuple[int, Agenda | None]:
        first = self._first_awake(runnable) if self._asleep and self._is_analysing else 0
        if len(runnable) == 1:
            return 0, None
        self._options[:] = runnable
        options = [thread.option for thread in runnable]
        if self._is_lazy:
            switches = [self._world.switches + self._is_switch(thread, runnable) for thread in runnable]
            return self._branch.choose_lazily(options, self._label, first, switches)
        return options.index(self._branch.choose(options, self._label)), None

    def _is_switch(self, thread: ControlledThread, runnable: Sequence[ControlledThread]) -> bool:
        return thread.number == TICK or (thread is not runnable[0] is self._execution.last)

    def _first_awake(self, runnable: Sequence[ControlledThread]) -> int:
        for index, thread in enumerate(runnable):
            if thread.number not in self._asleep:
                return index
        # The rest of the run shows nothing new. It goes on only so that no thread has to be aborted.
        # The races of blocked threads have to be found now, before the sleepers' steps come in between.
        self.finish(was_cut=False)
        self._asleep = {}
        return 0

    def _pending(self) -> list[ScheduleStep]:
        return [
            self._execution.step_of(thread) for thread in self._execution.threads if not thread.is_finished
        ]

    def clock_moves(self) -> None:
        """No thread can run, so no later step can come before these."""
        if not self._is_analysing or self.is_bounded:
            return
        steps, threads = self._execution.steps, len(self._execution.threads) + 1
        if self._first_new <= len(steps):
            races.SourceSets(steps, self._analysed, self._pending(), threads).analyse(self._first_new)
        self._analysed = len(steps)

    def finish(self, was_cut: bool) -> None:
        """If the last step `was_cut`, nothing is known of what the other threads would have gone on to do."""
        if not self._is_analysing:
            return
        steps = self._execution.steps
        if was_cut and steps:
            steps[-1].footprint.is_everything |= self.is_bounded
            races.try_all(steps[-1])
        if self.is_bounded:
            races.analyse_within_bound(steps, self._pending())
        else:
            self.clock_moves()
        pending = self._pending()
        if any(step.deadline < math.inf or step.reads_clock for step in (*steps, *pending)):
            Delays(steps, pending, len(self._execution.threads) + 1, self._world).analyse(0)
        self._is_analysing = False


def _line_of(threads: list[ControlledThread], index: int) -> Location:
    return threads[index].operation.location
