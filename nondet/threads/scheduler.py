"""Who has the turn. The thread that has it decides who is next, so a step with no switch makes no system call.

Users keep paths, so the order of options here must never change: the thread that ran last, the others by age, and then
the passing of time.
"""

import math
from collections.abc import Callable, Iterable

from nondet.base.errors import Endless, UsageError
from nondet.base.locations import Location
from nondet.threads.controlled import (
    TICK,
    Control,
    ControlledThread,
    For,
    Gate,
    Operation,
    ScheduleStep,
    Use,
    Wait,
)
from nondet.threads.footprints import Footprint, Places
from nondet.threads.holds import Holds
from nondet.threads.outsiders import outsider_with, waits_for_outsider
from nondet.threads.reduction.sleep_sets import Reduction
from nondet.threads.report import Remark
from nondet.world.branch import Abort, Branch
from nondet.world.deadlock import MOST_BEATS, ONLY_BEATS, Deadlock, deadlock
from nondet.world.world import World

_CHANGES, _NEED_IT_FREE = (Use.POP, Use.CHANGE), (Use.TAKE, Use.POP)
_MOST_STEPS = 100_000
_LAST_NAPS = 10
"""After the end of a test, the clock moves so often for the threads that are asleep."""


class Scheduler:
    """The threads of one run, and its steps."""

    def __init__(self, branch: Branch, world: World, control: Control, home: Location) -> None:
        self._branch, self._world, self._home = branch, world, home
        self._preemptions: int | None = None
        """How many are left."""
        self._bound = ""
        self.places = Places()
        self.steps: list[ScheduleStep] = []
        self.remarks: list[Remark] = []
        self.clock = world.clock
        self.failed: list[ControlledThread] = []
        """The threads that have raised, in that order."""
        self.stopped_by: BaseException | None = None
        self.is_over = False
        """Once it is, a thread that reaches a switch point gives its turn to the supervisor."""
        self.supervisor_gate = Gate()
        self.wait_for_turn: Callable[[ControlledThread], None]
        self._reduction, self._holds = Reduction(branch, world, self, home), Holds(world)
        self._naps_left: int | None = None
        """None until the thread that the others work for has come to its end."""
        self._beats = self._beats_since = 0

        # The caller's return is a step too, since it matters how far the daemons have got by then.
        everything = Footprint(self.places)
        everything.is_everything = True
        ending = Wait(self._is_work_done, str, after=lambda: last_steps(self.threads))
        self._caller = ControlledThread(
            0, "threads.run returns", control, True, Operation(home, everything, wait=ending)
        )
        self._tick = ControlledThread(TICK, "time passes", control, False, Operation(home, None))
        self.threads: list[ControlledThread] = []
        self.current: ControlledThread | None = None
        """The one that has the turn, or None if the supervisor has."""
        self.last: ControlledThread | None = None
        """The one that took the last step, unless all have waited since."""

    def bound(self, preemptions: int | None) -> None:
        """Allow only so many more preemptions."""
        if preemptions is not None:
            self._preemptions, self._bound = preemptions, f"preemptions={preemptions}"
            self._reduction.become_bounded()

    def wind_up(self) -> None:
        """From now on, a thread that waits for a signal has done its work. A teardown may be meant to give that."""
        self._naps_left = _LAST_NAPS

    def stop(self, error: BaseException | None) -> None:
        if not self.is_over:
            self.is_over, self.stopped_by = True, error

    # The turn

    def pause(self, thread: ControlledThread, operation: Operation) -> None:
        """Announce an operation, and return when it is the thread's turn to carry it out, or the run is over."""
        operation.traced_at = len(self.steps)
        thread.announce(operation)
        if self.pass_turn() is not thread:
            self.wait_for_turn(thread)
        if thread.is_killed and not thread.aborts:
            thread.aborts += 1
            raise Abort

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
        while runnable := self._options():
            if len(self.steps) >= _MOST_STEPS and not self._branch.has_time_limit:
                raise self._endless(runnable[0])
            thread, step = self._reduction.choose(runnable)
            if step is not None:
                self._account_for(
                    step, thread, is_preemption=self.last in runnable and thread is not self.last
                )
                return None if thread is self._caller else thread
            self._hold_up(runnable[:-1])
        return None

    def _options(self) -> list[ControlledThread]:
        while not (runnable := self.runnable()) and not self._is_work_done():
            self._move_clock()
        if not runnable and not any(thread.is_daemon for thread in self.threads):
            return []
        if self._preemptions == 0 and len(runnable) > 1 and runnable[0] is self.last:
            self._world.series.bounds_reached.add(self._bound)
            del runnable[1:]
        if not runnable or (runnable[0].is_daemon and self._is_work_done()):
            runnable.insert(0, self._caller)
        elif self._world.delays and self._holds.next_stop(self.next_deadline(), len(runnable)) < math.inf:
            self._world.depart()
            runnable.append(self._tick)
        return runnable

    def _account_for(self, step: ScheduleStep, thread: ControlledThread, is_preemption: bool) -> None:
        if self._preemptions is not None and is_preemption and thread is not self._caller:
            self._preemptions -= 1
        if not thread.has_progressed:
            thread.has_progressed = step.use in _CHANGES or step.footprint.writes_other_than(step.primitive)
        if (wait := thread.operation.wait) is not None and wait.deadline <= self.clock.latest:
            self._check_not_for_outsider(thread, wait)
        step.reach = self._holds.reach()
        self._holds.note_step(thread)
        thread.last_step, self.last = len(self.steps), thread
        self.steps.append(step)

    def runnable(self) -> list[ControlledThread]:
        found: list[ControlledThread] = []
        now, stopped = self.clock.latest, self._holds.stopped()
        for thread in self.threads:
            if thread.is_finished or thread in stopped:
                continue
            if (
                (wait := thread.operation.wait) is None
                or wait.deadline <= now
                or wait.is_over()
                or (thread.is_killed and not thread.aborts)
            ):
                found.insert(0 if thread is self.last else len(found), thread)
        return found

    def _is_work_done(self) -> bool:
        return self.have_done(self.threads)

    def have_done(self, threads: Iterable[ControlledThread]) -> bool:
        for thread in threads:
            if not (thread.is_finished or thread.is_daemon):
                wait = thread.operation.wait
                if (
                    wait is None
                    or not (thread.life is not None or self._may_stay(wait))
                    or wait.deadline <= self.clock.latest
                    or wait.is_over()
                ):
                    return False
        return True

    def _may_stay(self, wait: Wait) -> bool:
        if self._naps_left is None:
            return wait.kind is For.JOB
        return wait.kind is not For.LOCK and (wait.kind is not For.TIME or self._naps_left <= 0)

    def _waiting(self) -> dict[ControlledThread, Wait]:
        return {
            thread: wait
            for thread in self.threads
            if not thread.is_finished and (wait := thread.operation.wait) is not None
        }

    # Time

    def note_reading(self, thread: ControlledThread) -> None:
        thread.has_progressed = True  # A loop that waits for a time must not be taken to wait for a thread.
        if thread.last_step >= 0 and not self.is_over:
            self.steps[thread.last_step].reads_clock = self._holds.is_time_read = True

    def deadlines(self) -> set[float]:
        """Return when the waits give up, of those that are not over."""
        return {
            wait.deadline
            for thread in self.threads
            if (wait := thread.operation.wait) is not None
            and self.clock.latest < wait.deadline < math.inf
            and not (thread.is_finished or wait.is_over())
        }

    def next_deadline(self) -> float:
        return min(self.deadlines(), default=math.inf)

    def _move_clock(self) -> None:
        """No thread can run."""
        if (traffic := self._world.traffic) is not None and traffic.has_arrivals():
            self._reduction.clock_moves()
            traffic.arrive_at_rest([], self.deadlines)
            self.last = None
            return
        waiting, soonest = self._waiting(), min(self.next_deadline(), self._holds.until())
        soonest = soonest if traffic is None else min(soonest, traffic.next_time())
        for wait in waiting.values():
            if wait.ends_when_quiet:
                soonest = wait.deadline = self.clock.latest
        if soonest == math.inf:
            for thread, wait in waiting.items():
                self._check_not_for_outsider(thread, wait)
            if not self.runnable():  # Otherwise such a thread has just given its signal.
                raise self._deadlock()
            return
        self._count_beat(waiting)
        if self._naps_left is not None:
            self._naps_left -= 1
        self._reduction.clock_moves()
        self._set_time(soonest)

    def _hold_up(self, threads: list[ControlledThread]) -> None:
        deadline = self._holds.next_stop(self.next_deadline(), len(threads))
        self._holds.tick(threads, deadline)
        text = f"{' and '.join(thread.name for thread in threads)} held up here, while time passes"
        self.remarks.append(Remark(len(self.steps), text, threads[0].operation.location))
        self._set_time(deadline)

    def _set_time(self, time: float) -> None:
        self.clock.set(time, self._world.events)
        self.last = None

    def _count_beat(self, waiting: dict[ControlledThread, Wait]) -> None:
        """Notice a deadlock beside a thread that only wakes now and then."""
        self._beats += 1
        if self._beats % MOST_BEATS == 0 and not self._branch.has_time_limit:
            for thread, wait in waiting.items():
                is_stuck = wait.deadline == math.inf and wait.kind in (For.LOCK, For.SIGNAL)
                if is_stuck and not thread.is_daemon and thread.last_step < self._beats_since:
                    raise self._deadlock(ONLY_BEATS)
        elif self._beats % MOST_BEATS == 1:
            self._beats_since = len(self.steps)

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
        is_waiting = wait is not None and wait.deadline > self.clock.latest
        if wait is not None and is_waiting and wait.is_over():
            after += wait.after()
        elif wait is not None and not is_waiting and self._reduction.is_bounded:
            footprint.is_everything = True  # It comes after all that came before the clock moved.
        is_free = operation.is_free is None or operation.is_free()
        waits = is_waiting and operation.primitive is not None
        use = Use.LOOK if not is_free and operation.use in _NEED_IT_FREE else operation.use
        step = ScheduleStep(
            thread.number, operation.location, footprint, operation.primitive, use, is_free, waits, after
        )
        step.time, step.deadline = self.clock.latest, math.inf if wait is None else wait.deadline
        step.is_internal, step.context = operation.is_internal, operation.context
        return step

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

    def _check_not_for_outsider(self, thread: ControlledThread, wait: Wait) -> None:
        if wait.subject is not None and not wait.is_over():
            own = [each.native for each in self.threads]
            if (outsider := outsider_with(wait.subject, own)) is not None:
                raise UsageError(waits_for_outsider(thread.name, outsider), thread.operation.location)

    def _deadlock(self, remark: str = "") -> Deadlock:
        parts = [
            f"{thread.name} at {thread.operation.location} {wait.describe()}"
            for thread, wait in self._waiting().items()
            if wait.kind is not For.JOB and wait.deadline == math.inf and not thread.is_killed
        ]
        return deadlock("thread", parts, self._home, remark)

    def _endless(self, thread: ControlledThread) -> Endless:
        thread = self.current or thread
        return Endless(
            f"the threads have taken {_MOST_STEPS:,} steps, so {thread.name} may spin for ever here. If it waits "
            "for another thread, wait on an Event, or sleep in the loop. A limit on seconds lifts this guard",
            thread.operation.location,
        )


def last_steps(threads: Iterable[ControlledThread]) -> list[int]:
    return [thread.last_step for thread in threads if not thread.is_daemon]
