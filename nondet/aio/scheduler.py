"""The turns of an event loop, in which all that asyncio leaves open is a choice.

A turn of asyncio's loop runs the callbacks that were ready, then those of the events that its selector
has found, then the timers that are due. Users keep paths, so the order of options here must never change.
"""

import asyncio
import math
import sys
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from nondet.aio.events import Reply
from nondet.aio.gaps import Gaps
from nondet.aio.jobs import Job, within_workers
from nondet.aio.narrator import Narrator
from nondet.aio.tasks import Roster, running_line
from nondet.aio.timers import Timer, Timers
from nondet.base.errors import Endless
from nondet.base.locations import NOWHERE, Location
from nondet.engine.plugins import Schedule
from nondet.world.branch import Branch
from nondet.world.clocks import MOMENT, Clock, first_deadline
from nondet.world.events import Event

_NOT_YET = "nothing yet"
_TIME_PASSES = "time passes"
_AFTER_CANCELLATION = ("the cancelled job never starts", "the cancelled job has started")
_TURNS_TO_A_MOMENT = 101
"""It is prime, so that it does not keep missing a timer that is due in every second turn."""
_TURNS_TO_A_TIMER = 100 * _TURNS_TO_A_MOMENT
_MOST_TURNS = 1_000_000
_MOST_PUT_OFF = 1_000


class Stopped(BaseException):
    """Leaves the loop at once, because the branch has ended or there is an error to raise."""


class Scheduler:
    """Takes the turns of one loop, and owns its timers, its pending events and its clock."""

    def __init__(self, ready: deque[asyncio.Handle], branch: Branch, home: Location) -> None:
        self._ready, self._branch = ready, branch
        self._label = Schedule(home, is_narrated=True)
        self.roster = Roster()
        self.narrator = Narrator(branch, self.roster, home) if branch.is_observed else None
        self.errors: list[BaseException] = []
        """The loop does not go on once there is one."""
        self._events: list[Event] = []
        self._has_had_others = False
        """Whether any event has been other than the end of an `io`. Until then there are shortcuts."""
        self._gaps = Gaps(ready)
        self._timers = Timers()
        self._clock = Clock()
        self._has_time_limit = branch.has_time_limit
        self._turns_left = sys.maxsize if branch.has_time_limit else _MOST_TURNS
        self._busy_turns = 0
        """Since the loop was last idle."""
        self._is_abandoned = False

        # These describe the turn that is being taken.
        self._due: list[Timer] = []
        self._is_last: Callable[[], bool] = bool

    def report(self, error: BaseException) -> None:
        if not self._is_abandoned:
            self.errors.append(error)

    def abandon(self, turns: int) -> None:
        """From now on take first options and report nothing, and stop after so many turns."""
        if not self._is_abandoned:
            self._is_abandoned, self.narrator = True, None
            self._events = []
        self._gaps.close_all()
        self._turns_left = turns

    def _choose(self, options: Sequence[str]) -> int:
        """Return the index of the option taken. Two options may read the same."""
        if len(options) == 1 or self._is_abandoned:
            return 0
        if len(set(options)) < len(options):
            options = [f"{text} [{number}]" for number, text in enumerate(options, 1)]
        return options.index(self._branch.choose(options, self._label))

    # What the program asks for

    def line_for_notes(self) -> Location:
        """Return the user's running line, if anyone is going to read it."""
        return NOWHERE if self.narrator is None else running_line()

    def add_event(self, event: Event) -> None:
        event.started = self._clock.latest
        self._events.append(event)
        self._has_had_others |= type(event) is not Reply

    def forget(self) -> None:
        self._events, self._due, self._is_last = [], [], bool
        self._timers.clear()
        self._gaps.clear()
        self._ready.clear()
        self.roster.clear()

    def has_jobs(self) -> bool:
        return any(type(event) is Job and event.is_wanted() for event in self._events)

    def add_timer(self, handle: asyncio.TimerHandle, owner: asyncio.Task[Any] | None) -> None:
        self.now()  # Whether the timer is due depends on the time.
        self._timers.add(handle, owner, self.line_for_notes())

    def now(self) -> float:
        clock = self._clock
        if clock.earliest < clock.latest:
            times = clock.earliest, clock.latest
            options = [f"the time is {time:.9g} s" for time in times]
            clock.set(times[index := self._choose(options)], self._events)
            if self.narrator is not None and index:
                self.narrator.say(f"that wait was as long as it could be: {options[index]}", running_line())
        return clock.latest

    def settle_reply(self, reply: Reply) -> None:
        if self._gaps and self._gaps.settle(reply, self._choose):
            self._tell_of(reply)

    def settle_cancellation(self, job: Job, future: asyncio.Future[Any]) -> None:
        """Cancelling a job stops it only if no worker has started it."""
        if future.cancelled() and not job.is_withdrawn:
            wanted = [event for event in self._events if event.is_wanted()]
            job.is_withdrawn = job not in within_workers(wanted) or not self._choose(_AFTER_CANCELLATION)

    def shut_down(self, executor: object, wait: bool, cancel_futures: bool) -> None:
        """Do to an executor's jobs what its `shutdown` would."""

        def waiting() -> list[Event]:
            return [e for e in self._events if type(e) is Job and e.executor is executor and e.is_wanted()]

        started = within_workers(waiting())
        job: Any
        for job in waiting() if cancel_futures else ():
            if job not in started or not self._choose(_AFTER_CANCELLATION):
                job.is_withdrawn = True
                job.future.cancel()
        while wait and (jobs := within_workers(waiting())):
            self._happen(jobs[self._choose([job.name for job in jobs])], jobs)

    # Turns

    def take_turn(self, is_last: Callable[[], bool]) -> bool:
        """Take a turn, or return False if nothing can happen any more."""
        self._turns_left -= 1
        if self._turns_left < 0:
            return self._run_out_of_turns()
        if self._has_time_limit and not self._is_abandoned:
            self._branch.check_time()
        self._is_last = is_last
        pending = self._events[:]  # Only an event that is pending now can be found in this turn.
        self._due = self._timers.take_due(self._clock.latest) if self._timers.heap else []
        if self._ready or self._due or self._gaps.wake_ups:
            self._busy_turns += 1
            if self._busy_turns % _TURNS_TO_A_MOMENT == 0:
                self._let_busy_time_pass()
            self._run_ready()
        elif not self._wait(pending):
            return False
        if pending:
            self._offer(pending)
        while self._due:
            self._fire_one()
        return True

    def _let_busy_time_pass(self) -> None:
        """A real clock moves while the loop is busy, and code that spins until a time has come relies on that."""
        next_timer = self._timers.next_deadline()
        wanted = [event for event in self._events if event.is_wanted()]
        if self._due:
            self._clock.set(self.now() + MOMENT, wanted)
        elif (
            self._busy_turns % _TURNS_TO_A_TIMER == 0
            and next_timer < math.inf
            and next_timer <= first_deadline(wanted)
        ):
            self._clock.set(next_timer, wanted)
        self._due += self._timers.take_due(self._clock.latest)

    def _is_busy(self) -> bool:
        """Tell whether anything is waiting to run. If not, an event now gives the same order as one later."""
        return bool(
            self._ready
            or self._due
            or self._gaps.wake_ups
            or self._is_last()
            or self._timers.next_deadline() <= self._clock.latest
        )

    def _run_ready(self) -> None:
        ready, gaps = self._ready, self._gaps
        for position in range(len(ready)):
            while gaps and gaps[0].position == position:
                self._fill_gap()
            self._run(ready.popleft())
        while gaps:
            self._fill_gap()

    def _fill_gap(self) -> None:
        gap = self._gaps[0]
        while (gap.candidates or gap.ended) and self._is_busy():
            gap.candidates = candidates = list(filter(Reply.is_wanted, gap.candidates))
            replies = [*gap.ended, *candidates]
            index = self._choose([reply.name for reply in replies] + [_NOT_YET] * (not gap.ended))
            if index == len(replies):
                self._put_off(candidates)
                break
            if (handles := gap.ended.pop(reply := replies[index], None)) is None:
                self._tell_of(reply)
                candidates.remove(reply)
                handles = self._gaps.end(reply)
            else:
                self._gaps.wake_ups -= 1
            for handle in handles:
                self._run(handle)
        self._gaps.popleft()

    def _run(self, handle: asyncio.Handle) -> None:
        if handle.cancelled():
            return
        if self.narrator is None:
            handle._run()
        else:
            self.narrator.run(handle)
        self._stop_if_over()

    def _stop_if_over(self) -> None:
        if (self.errors or self._branch.failure is not None) and not self._is_abandoned:
            raise Stopped

    def _wait(self, pending: list[Event]) -> bool:
        """Let an event wake the idle loop, or move the clock to the next timer. Return False if neither can."""
        self._gaps.clear()
        self._busy_turns = 0
        events, next_timer = self._possible(pending), self._timers.next_deadline()
        options, deadline = [event.name for event in events], first_deadline(pending)
        if next_timer < math.inf and next_timer <= deadline:
            options.append(_TIME_PASSES)
        if not options:
            return False
        if (index := self._choose(options)) < len(events):
            if deadline > self._clock.latest:
                self._clock.wait_for_event(deadline, next_timer)
            self._happen(events[index], pending)
        else:
            self._put_off(events)
            self._clock.set(next_timer, pending)
            self._due = self._timers.take_due(next_timer)
        return True

    def _offer(self, pending: list[Event]) -> None:
        """Let events happen in this turn. They run after the ready callbacks, so the choice can wait until now."""
        while pending and self._is_busy():
            events = self._possible(pending)
            if not self._has_had_others:
                self._gaps.open(events[:])  # type: ignore[arg-type]
                return
            self._gaps.open([event for event in events if type(event) is Reply])
            others = [event for event in events if type(event) is not Reply]
            if (index := self._choose([*[event.name for event in others], _NOT_YET])) == len(others):
                self._put_off(others)
                return
            self._happen(others[index], pending)

    def _possible(self, pending: list[Event]) -> list[Event]:
        """Drop the events that are no longer wanted, and return those that can happen next."""
        for event in pending[:]:
            if not event.is_wanted():
                pending.remove(event)
                self._events.remove(event)
        return within_workers(pending) if self._has_had_others else pending

    def _happen(self, event: Event, pending: list[Event]) -> None:
        self._events.remove(event)
        pending.remove(event)
        self._tell_of(event)
        if (sequel := event.happen()) is not None:
            self.add_event(sequel)
            pending.append(sequel)
        self._stop_if_over()

    def _tell_of(self, event: Event) -> None:
        if self.narrator is not None:
            self.narrator.say(event.name, event.location)

    def _fire_one(self) -> None:
        self._due = due = [timer for timer in self._due if not timer.handle.cancelled()]
        if not due:
            return
        tied = [timer for timer in due if timer.when == due[0].when]
        options = [f"{self.roster.title(timer.owner)}: its timer fires" for timer in tied]
        timer = due.pop(index := self._choose(options))
        if self.narrator is not None:
            self.narrator.say(f"{options[index]}, at {self._clock.latest:.9g} s", timer.location)
        self._run(timer.handle)

    # Guards

    def _put_off(self, events: Sequence[Event]) -> None:
        for event in events:
            event.put_off += 1
            if event.put_off > _MOST_PUT_OFF and not self._branch.has_limit:
                raise Endless(
                    f"{event.name!r} has been put off {_MOST_PUT_OFF:,} times, so the schedules may never run "
                    "out. Does a task poll for it? Wait on an asyncio.Event instead, or test with samples=. "
                    "Any limit lifts this guard",
                    self._label.location,
                )

    def _run_out_of_turns(self) -> bool:
        if self._is_abandoned:
            return False
        raise Endless(
            f"the loop has taken {_MOST_TURNS:,} turns, so the coroutine may never end: "
            f"{'; '.join(self.roster.waits())}. A limit on seconds lifts this guard",
            self._label.location,
        )
