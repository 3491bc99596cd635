"""The turns of an event loop, in which all that asyncio leaves open is a choice.

A turn of asyncio's loop runs the callbacks that were ready, then those of the events that its selector
has found, then the timers that are due. Users keep paths, so the order of options here must never change.
"""

import asyncio
import math
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import Context
from operator import attrgetter
from typing import Any

from nondet.aio.beats import Beats
from nondet.aio.events import Callback, Reply
from nondet.aio.gaps import Gaps
from nondet.aio.inbox import Inbox, threads_scheduler
from nondet.aio.narrator import Narrator
from nondet.aio.sockets import Ready, Selector
from nondet.aio.tasks import Roster, running_line
from nondet.aio.timers import Timer, Timers
from nondet.base.errors import Endless
from nondet.base.locations import NOWHERE, Location
from nondet.engine.plugins import Schedule
from nondet.threads.controlled import running
from nondet.world.branch import Branch, told_apart
from nondet.world.clock import MOMENT
from nondet.world.deadlock import ONLY_BEATS, Deadlock, deadlock
from nondet.world.events import Event, first_deadline
from nondet.world.hosts import Life, Traffic, current_life
from nondet.world.world import World

_is_certain = attrgetter("is_certain")
_NOT_YET = "nothing yet"
_TIME_PASSES = "time passes"
_TURNS_TO_A_MOMENT = 101
"""It is prime, so that it does not keep missing a timer that is due in every second turn."""
_TURNS_TO_A_TIMER = 100 * _TURNS_TO_A_MOMENT
_MOST_TURNS = 1_000_000
_MOST_PUT_OFF = 1_000


class Stopped(BaseException):
    """Leaves the loop at once, because the branch has ended or there is an error to raise."""


class Scheduler:
    """Takes the turns of one loop, and owns its timers."""

    def __init__(
        self, ready: deque[asyncio.Handle], selector: Selector, branch: Branch, world: World, home: Location
    ) -> None:
        self._ready, self._branch, self._world, self._home = ready, branch, world, home
        self._label = Schedule(home, is_narrated=True)
        self.roster = Roster()
        self.narrator = Narrator(world, self.roster, home) if branch.is_observed else None
        self.errors: list[BaseException] = []
        """The loop does not go on once there is one."""
        self._events = world.events
        self._selector = selector
        self.inbox = Inbox(ready, selector, self._describe)
        self._beats = Beats(self.roster)
        self._has_had_others = False
        """Whether any event has been other than the end of an `io`. Until then there are shortcuts."""
        self._gaps = Gaps(ready)
        self._timers = Timers()
        self._clock = world.clock
        self._has_time_limit = branch.has_time_limit
        self._turns_left = sys.maxsize if branch.has_time_limit else _MOST_TURNS
        self._busy_turns = 0
        """Since the loop was last idle."""
        self._is_abandoned = False
        self.frozen: list[asyncio.Handle] | None = None
        """What hosts that have crashed would run next, if that can wait for the end of the run."""
        self._life = current_life.get()
        self.when_stuck: asyncio.Future[None] | None = None
        """If there is one, it gets a result in place of a deadlock."""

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
            self.drop_events()
            self._clock.set(self._clock.earliest)
        self.thaw()
        self._gaps.close_all()
        self._turns_left = turns

    def _choose(self, options: Sequence[str], delays: int = 0) -> int:
        """Return the index of the option taken. Two options may read the same. The last few may be delays."""
        if len(options) == 1 or self._is_abandoned:
            return 0
        options = told_apart(options)
        label = self._label._replace(rare=delays, switches=self._world.switches) if delays else self._label
        return options.index(self._branch.choose(options, label))

    # What the program asks for

    def line_for_notes(self) -> Location:
        """Return the user's running line, if anyone is going to read it."""
        return NOWHERE if self.narrator is None else running_line()

    def add_event(self, event: Event) -> None:
        event.started, event.owner = self._clock.latest, self
        self._events.append(event)
        self._has_had_others |= type(event) is not Reply

    def forget(self) -> None:
        self.drop_events()
        self._due, self._is_last = [], bool
        self._beats = Beats(self.roster)
        self._timers.clear()
        self._gaps.clear()
        self._ready.clear()
        self.roster.clear()

    def drop_events(self) -> None:
        self._events[:] = [event for event in self._events if event.owner is not self]

    def add_timer(self, when: float, handle: asyncio.TimerHandle, owner: asyncio.Task[Any] | None) -> None:
        self._timers.add(when, handle, self.roster.title(owner), self.line_for_notes())

    def settle_reply(self, reply: Reply) -> None:
        if self._gaps and self._gaps.settle(reply, self._choose):
            self._tell_of(reply)

    def deadlock(self, tasks: Sequence[asyncio.Task[Any]] = (), remark: str = "") -> Deadlock:
        return deadlock("task", self.roster.waits(tasks), self._home, remark + self._what_may_not_come())

    def _describe(self) -> str:
        return f"runs an event loop, in which {', and '.join(self.roster.waits())}{self._what_may_not_come()}"

    def _what_may_not_come(self) -> str:
        return "".join(
            f". What aio.later was given at {event.location} may never come: pass always=True if it must"
            for event in self._events
            if event.owner is self and not event.is_certain
        )

    # Turns

    def take_turn(self, is_last: Callable[[], bool]) -> bool:
        """Take a turn, or return False if nothing can happen any more."""
        self._turns_left -= 1
        if self._turns_left < 0:
            return self._run_out_of_turns()
        if self._has_time_limit and not self._is_abandoned:
            self._branch.check_time()
        self._is_last = is_last
        # Only an event that is pending now can be found in this turn.
        pending = (
            self._events[:]
            if self._world.loops == 1
            else [each for each in self._events if each.owner is self]
        )
        self._due = self._timers.take_due(self._clock.latest) if self._timers.heap else []
        if (traffic := self._world.traffic) is not None:
            self._poll(traffic)
        if self._ready or self._due or self._gaps.wake_ups:
            self._busy_turns += 1
            if self._busy_turns % _TURNS_TO_A_MOMENT == 0:
                self._let_busy_time_pass()
            if running.thread is not None:
                self.inbox.collect()
            self._run_ready()
        elif not self._wait(pending):
            return False
        if pending:
            self._offer(pending)
        while self._due:
            self._fire_one()
        return True

    def freeze_crashed(self) -> None:
        """Set aside what crashed hosts would run. A cancelled callback keeps the place of each in the turn."""
        if self.frozen is None:
            return
        handle: Any
        for index, handle in enumerate([*self._ready]):
            life = handle._context.get(current_life)
            if life is not None and life.is_over and life is not self._life:
                self.frozen.append(handle)
                self._ready[index] = blank = asyncio.Handle(bool, (), handle._loop, Context())
                blank.cancel()

    def thaw(self) -> None:
        self._ready += self.frozen or ()
        self.frozen = None

    def _poll(self, traffic: Traffic) -> None:
        if traffic.has_crashed:
            self.freeze_crashed()
        found = self._selector.select()
        is_busy = found or self._ready or self._due or self._gaps.wake_ups
        if is_busy and running.thread is None and not self._is_abandoned:
            if traffic.arrive_early(lambda: self._busy_lives(found)):
                found = self._selector.select()
        if found:
            self._selector.dispatch(found)

    def _busy_lives(self, found: Ready) -> list[Life | None] | None:
        handles: list[Any] = [*self._ready, *(handle for key, _ in found for handle in key.data if handle)]
        return (
            None
            if self._due or self._gaps.wake_ups
            else [handle._context.get(current_life) for handle in handles]
        )

    def _let_busy_time_pass(self) -> None:
        """A real clock moves while the loop is busy, and code that spins until a time has come relies on that."""
        wanted = [event for event in self._events if event.is_wanted()]
        next_timer = self._next_timer(wanted)
        if self._due or running.thread is not None:  # Other threads get their turns too.
            self._pass_time(self._world.now() + MOMENT)
        is_long = self._busy_turns % _TURNS_TO_A_TIMER == 0
        if is_long and not self._due and next_timer < math.inf and next_timer <= first_deadline(wanted):
            self._pass_time(next_timer)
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
        del handle  # The traceback of a task's error leads to this frame, which must not keep the task alive.
        self._stop_if_over()

    def _stop_if_over(self) -> None:
        if (self.errors or self._branch.failure is not None) and not self._is_abandoned:
            raise Stopped

    # Waiting

    def _next_timer(self, events: list[Event]) -> float:
        """Return the next time at which something is due to happen, in this loop or to a thread."""
        soonest = self._timers.next_deadline()
        if self._world.traffic is not None:
            soonest = min(soonest, self._world.traffic.next_time())
        for event in events:
            if self._clock.latest < event.not_before < soonest:
                soonest = event.not_before
        return soonest if self._is_alone else min(soonest, threads_scheduler().next_deadline())

    @property
    def _is_alone(self) -> bool:
        return running.thread is None or self._is_abandoned

    def _pass_time(self, time: float) -> None:
        """Another thread may wake the loop sooner."""
        if self._is_alone:
            self._clock.set(time, self._events)
        else:
            self.inbox.wait(time)

    def _wait(self, pending: list[Event]) -> bool:
        """Let an event wake the idle loop, or move the clock to the next timer. Return False if neither can."""
        self._gaps.clear()
        self._busy_turns = 0
        events = self._possible(pending)
        if (
            running.thread is not None
            and events
            and not self._is_alone
            and self._wakes_before_threads_rest(events, pending)
        ):
            return True
        if (traffic := self._world.traffic) is not None and traffic.has_arrivals():
            return self._wait_for_packet(traffic, events, pending)
        next_timer, deadline = self._next_timer(pending), first_deadline(pending)
        if next_timer == math.inf and not any(map(_is_certain, events)):
            return self._wait_for_threads()
        options = [event.name for event in events]
        if holds := self._holds(events, next_timer) if deadline < next_timer < math.inf else ():
            options += [f"{event.name} only after {time:.9g} s" for event, time in holds]
        if next_timer < math.inf and next_timer <= deadline:
            options.append(_TIME_PASSES)
        if (index := self._choose(options, len(holds))) < len(events):
            self._wake_for(events[index], pending, deadline, next_timer)
        elif holds:
            self._hold(*holds[index - len(events)])
        else:
            self._sleep(next_timer, events)
        return True

    def _wait_for_packet(self, traffic: Traffic, events: list[Event], pending: list[Event]) -> bool:
        if not self._is_alone:  # It is the scheduler of threads that delivers them.
            self.inbox.wait(self._timers.next_deadline())
        elif (
            index := traffic.arrive_at_rest([event.name for event in events], self._timers.deadlines)
        ) is None:
            self._put_off(events)
        else:
            self._happen(events[index], pending)
        return True

    def _wait_for_threads(self) -> bool:
        """Nothing within the loop can wake it. Return False if nothing else can."""
        if not self._is_alone:
            self.inbox.wait(until_quiet=self.when_stuck is not None)
        if (
            self.when_stuck is not None
            and not (self._ready or self._selector.select())
            and self._next_timer([]) == math.inf
        ):
            stuck, self.when_stuck = self.when_stuck, None
            stuck.set_result(None)
            return True
        return not self._is_alone

    def _wakes_before_threads_rest(self, events: list[Event], pending: list[Event]) -> bool:
        """Let an event come while other threads run, or else wait until they cannot. Return True if that wakes it."""
        has_packets = self._world.traffic is not None and self._world.traffic.has_arrivals()
        if not (has_packets or self.inbox.is_woken()) and threads_scheduler().runnable() in (
            [],
            [running.thread],
        ):
            return False
        if (index := self._choose([*(event.name for event in events), _NOT_YET])) < len(events):
            self._happen(events[index], pending)
            return True
        self._put_off(events)
        self.inbox.wait(self._timers.next_deadline(), until_quiet=True)
        return (
            bool(self._ready or self._selector.select()) or self._timers.next_deadline() <= self._clock.latest
        )

    def _wake_for(self, event: Event, pending: list[Event], deadline: float, next_timer: float) -> None:
        self._beats.count, clock = 0, self._clock
        if deadline > clock.latest:
            clock.wait_for_event(deadline, next_timer)
            if not self._is_alone and clock.earliest < (late := clock.latest):
                clock.latest = clock.earliest  # Threads need to know the time.
                if self._choose(["it comes at once", "it comes as late as it can"]):
                    self._pass_time(late)
        self._happen(event, pending)

    def _sleep(self, time: float, events: list[Event]) -> None:
        self._put_off(events)
        if not self._has_time_limit and not self._is_abandoned and (stuck := self._beats.stuck_tasks()):
            raise self.deadlock(stuck, ONLY_BEATS)
        self._pass_time(time)
        self._due = self._timers.take_due(self._clock.latest)

    def _holds(self, events: list[Event], next_timer: float) -> list[tuple[Event, float]]:
        """Return the ways to hold up an event that stands in the way of the next timer, each until some timer.

        Only the timers that are pending now count, so one that is set again and again adds one option.
        """
        in_the_way = [event for event in events if event.started + event.longest < next_timer]
        if self._is_abandoned or not in_the_way or not all(event.may_be_late for event in in_the_way):
            return []
        if len(in_the_way) > self._world.delays_left:
            self._world.miss_delay()
            return []
        self._world.depart()
        times = self._timers.deadlines() | {next_timer}
        return [
            (in_the_way[0], time)
            for time in sorted(times if self._is_alone else times | threads_scheduler().deadlines())
        ]

    def _hold(self, event: Event, time: float) -> None:
        event.started = event.not_before = time
        self._world.switches += 1
        self._world.spend_delay(
            f"{event.name!r} comes only after a timer, at {time:.9g} s. If it cannot take so long, say how long "
            "it can with aio.io(longest=...). delays=0 rules it out"
        )
        if self.narrator is not None:
            self.narrator.say(
                f"{event.name} only after the timer at {time:.9g} s", event.location, mark="fault"
            )

    # Events and timers

    def _offer(self, pending: list[Event]) -> None:
        """Let events happen in this turn. They run after the ready callbacks, so the choice can wait until now."""
        while pending and self._is_busy():
            events = self._possible(pending)
            if not self._has_had_others:
                self._gaps.open(events)  # type: ignore[arg-type]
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
        now = self._clock.latest
        return [event for event in pending if event.not_before <= now]

    def _happen(self, event: Event, pending: list[Event]) -> None:
        self._events.remove(event)
        pending.remove(event)
        self._tell_of(event)
        known = len(self._events)
        event.happen()
        if len(self._events) > known:  # What it has asked for at once can still come in this turn.
            pending += [
                sequel for sequel in self._events[known:] if type(sequel) is Callback and not sequel.longest
            ]
        self._stop_if_over()

    def _tell_of(self, event: Event) -> None:
        if self.narrator is not None:
            self.narrator.say(event.name, event.location)

    def _fire_one(self) -> None:
        self._due = due = [timer for timer in self._due if not timer.handle.cancelled()]
        if not due:
            return
        tied = [timer for timer in due if timer.when == due[0].when]
        options = [f"{timer.owner}: its timer fires" for timer in tied]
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
                    self._home,
                )

    def _run_out_of_turns(self) -> bool:
        if self._is_abandoned:
            return False
        raise Endless(
            f"the loop has taken {_MOST_TURNS:,} turns, so the coroutine may never end: "
            f"{'; '.join(self.roster.waits())}. A limit on seconds lifts this guard",
            self._home,
        )
