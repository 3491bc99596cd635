"""Who has the turn. The thread that has it decides who is next, so a step with no switch makes no system call.

Users keep paths, so the order of options here must never change: the thread that ran last, and then the
others by age.
"""

import math

from nondet.base.errors import Endless
from nondet.base.locations import Location
from nondet.threads.controlled import Control, ControlledThread, Gate, Operation, ScheduleStep, Use, Wait
from nondet.threads.footprints import Footprint, Places
from nondet.threads.reduction.sleep_sets import Reduction
from nondet.world.branch import Branch
from nondet.world.deadlock import Deadlock, deadlock

_CHANGES, _NEED_IT_FREE = (Use.POP, Use.CHANGE), (Use.TAKE, Use.POP)
_MOST_STEPS = 100_000


class Scheduler:
    """The threads of one run, its steps, and its clock."""

    def __init__(self, branch: Branch, control: Control, home: Location, preemptions: int | None) -> None:
        self._branch, self._home, self._preemptions = branch, home, preemptions
        self.places = Places()
        self.steps: list[ScheduleStep] = []
        self.clock = branch.world.clock
        self.errors: list[BaseException] = []
        """What the threads have raised."""
        self.stopped_by: BaseException | None = None
        self.is_over = False
        """Once it is, a thread that reaches a switch point gives its turn to the supervisor."""
        self.supervisor_gate = Gate()
        self._reduction = Reduction(branch, self, home, preemptions is not None)

        # The caller's return is a step too, since it matters how far the daemons have got by then.
        everything = Footprint(self.places)
        everything.is_everything = True
        ending = Wait(self._is_work_done, str, for_threads=self._workers)
        self._caller = ControlledThread(
            0, "threads.run returns", control, True, Operation(home, everything, wait=ending)
        )
        self.threads: list[ControlledThread] = []
        self.current: ControlledThread | None = None
        """The one that has the turn, or None if the supervisor has."""
        self._last: ControlledThread | None = None
        """The one that took the last step, unless all have waited since."""

    def stop(self, error: BaseException) -> None:
        if not self.is_over:
            self.is_over, self.stopped_by = True, error

    # The turn

    def pause(self, thread: ControlledThread, operation: Operation) -> None:
        """Announce an operation, and return when it is the thread's turn to carry it out, or the run is over."""
        operation.traced_at = len(self.steps)
        thread.announce(operation)
        if self.pass_turn() is not thread:
            thread.gate.wait()

    def pass_turn(self) -> ControlledThread | None:
        """Give the turn to the next thread, or to the supervisor if there is none. Return who has it."""
        holder = self.current
        try:
            following = None if self.is_over or self._branch.failure is not None else self._next()
        except BaseException as error:
            self.stop(error)
            following = None
        if following is None:
            self.is_over, self.current = True, None
            self.supervisor_gate.open()
        elif following is not holder:
            self.current = following
            following.gate.open()
        return following

    def _next(self) -> ControlledThread | None:
        while not (runnable := self._runnable()) and not self._is_work_done():
            self._move_clock()
        if not runnable and not any(thread.is_daemon for thread in self.threads):
            return None
        last, is_preemptible = self._last, bool(runnable) and runnable[0] is self._last
        if is_preemptible and self._preemptions == 0:
            del runnable[1:]
        if not runnable or (runnable[0].is_daemon and self._is_work_done()):
            runnable.insert(0, self._caller)
        if len(self.steps) >= _MOST_STEPS and not self._branch.has_time_limit:
            raise self._endless(runnable[0])
        thread, step = self._reduction.choose(runnable)
        if (
            self._preemptions is not None
            and is_preemptible
            and thread is not last
            and thread is not self._caller
        ):
            self._preemptions -= 1
        if not thread.has_progressed:
            thread.has_progressed = step.use in _CHANGES or step.footprint.writes_other_than(step.primitive)
        thread.last_step, self._last = len(self.steps), thread
        self.steps.append(step)
        return None if thread is self._caller else thread

    def _runnable(self) -> list[ControlledThread]:
        found: list[ControlledThread] = []
        for thread in self.threads:
            if thread.is_finished:
                continue
            if (wait := thread.operation.wait) is None or wait.deadline <= self.clock.now or wait.is_over():
                found.insert(0 if thread is self._last else len(found), thread)
        return found

    def _workers(self) -> list[ControlledThread]:
        return [thread for thread in self.threads if not thread.is_daemon]

    def _is_work_done(self) -> bool:
        for thread in self.threads:
            if not (thread.is_finished or thread.is_daemon):
                wait = thread.operation.wait
                if wait is None or not wait.is_idle or wait.is_over():
                    return False
        return True

    def _move_clock(self) -> None:
        waits = [thread.operation.wait for thread in self._unfinished()]
        if (soonest := min(wait.deadline for wait in waits if wait is not None)) == math.inf:
            raise self._deadlock()
        self._reduction.clock_moves()
        self.clock.now, self._last = soonest, None

    def _unfinished(self) -> list[ControlledThread]:
        return [thread for thread in self.threads if not thread.is_finished]

    # Steps

    def footprint_of(self, thread: ControlledThread) -> Footprint:
        operation = thread.operation
        if operation.retrace is not None and (
            operation.footprint is None or operation.traced_at != len(self.steps)
        ):
            operation.footprint, operation.traced_at = Footprint(self.places), len(self.steps)
            operation.retrace(operation.footprint)
        assert operation.footprint is not None
        return operation.footprint

    def step_of(self, thread: ControlledThread) -> ScheduleStep:
        operation, footprint = thread.operation, self.footprint_of(thread)
        wait, after = operation.wait, [thread.last_step]
        is_waiting = wait is not None and wait.deadline > self.clock.now
        if wait is not None and is_waiting and wait.is_over():
            after += [other.last_step for other in wait.for_threads()]
        elif wait is not None and not is_waiting and self._preemptions is not None:
            footprint.is_everything = True  # It comes after all that came before the clock moved.
        is_free = operation.is_free is None or operation.is_free()
        waits = is_waiting and operation.primitive is not None
        use = Use.LOOK if not is_free and operation.use in _NEED_IT_FREE else operation.use
        return ScheduleStep(
            thread.number, operation.location, footprint, operation.primitive, use, is_free, waits, after
        )

    def finish(self) -> None:
        """Tell the search what else to try. This has to come before the threads are unwound."""
        is_halted = self._branch.failure is not None
        self._reduction.finish(was_cut=is_halted or not isinstance(self.stopped_by, Deadlock | None))

    def forget(self) -> None:
        """Break the cycles among the run's objects, which would keep the program's alive until a collection."""
        self.steps.clear()
        for thread in self.threads:
            thread.operation = self._caller.operation
        self.places.clear()

    # Errors

    def _deadlock(self) -> Deadlock:
        parts = [
            f"{thread.name} at {thread.operation.location} {wait.describe()}"
            for thread in self._unfinished()
            if (wait := thread.operation.wait) is not None and not wait.is_idle
        ]
        return deadlock("thread", parts, self._home)

    def _endless(self, thread: ControlledThread) -> Endless:
        thread = self.current or thread
        return Endless(
            f"the threads have taken {_MOST_STEPS:,} steps, so {thread.name} may spin for ever here. If it waits "
            "for another thread, wait on an Event, or sleep in the loop. A limit on seconds lifts this guard",
            thread.operation.location,
        )
