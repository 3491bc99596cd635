"""Turn what watched code is about to do into switch points."""

import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from types import FrameType
from typing import Any, NoReturn

from nondet.base import frames
from nondet.base.classes import ATOMS
from nondet.base.cpython import handler_lines
from nondet.base.locations import Location, line_of
from nondet.engine.instructions import choose
from nondet.threads.bytecode import calls
from nondet.threads.bytecode.effects import effect_of
from nondet.threads.bytecode.opcodes import Action, Site
from nondet.threads.bytecode.scope import Role, Scope, Script
from nondet.threads.controlled import (
    ControlledThread,
    Operation,
    ScheduleStep,
    Use,
    Wait,
    is_for_library,
    running,
)
from nondet.threads.footprints import Access, Footprint
from nondet.threads.scheduler import Scheduler
from nondet.threads.sources import is_installed
from nondet.world.branch import Abort
from nondet.world.world import World

_YIELD = Action.YIELD
_CALLS = frozenset({Action.CALL, Action.CALL_UNPACKED})
_OF_ATTRIBUTES = frozenset({Action.GET_ATTRIBUTE, Action.SET_ATTRIBUTE})
_DRIVERS = ("nondet.aio.", "nondet.engine.")
"""What lies beyond the frames of these modules is no part of the running step."""
_OF_LOOPS = frozenset({Action.START_LOOP, Action.NEXT})
_FIXED_SEQUENCES = frozenset({range, tuple, str, bytes, frozenset})
_NAMED = frozenset(
    {Action.GET_GLOBAL, Action.SET_GLOBAL, Action.GET_CELL, Action.SET_CELL, Action.GET_ATTRIBUTE}
)
"""These have the same footprint whatever other threads do, and are over before any code that they call."""


@dataclass(slots=True)
class _Lap:
    """The start of a pass through a loop."""

    loop: tuple[int, int]
    """The id of the frame, and the offset of the loop's head."""
    values: list[Any]
    """The frame's locals."""
    first_step: int


class Watcher:
    """Gets Python's events for the threads of one run. Each comes in a thread that is not `in_library_code`."""

    def __init__(
        self,
        scheduler: Scheduler,
        scope: Scope,
        stand_in: Callable[[Any], Any],
        home: Location,
        world: World,
    ) -> None:
        """`stand_in` gives what to call in place of a C function that has to be controlled, or None."""
        self._scheduler, self.scope, self._stand_in, self._home = scheduler, scope, stand_in, home
        self._world = world
        self._in_progress: dict[int, Footprint] = {}
        """By a frame's id, what its instruction touches. C code goes on with that after each call of Python code."""
        self._private_loops: set[tuple[int, int]] = set()
        self._laps: dict[int, _Lap] = {}
        self.tells_callers = False
        self.unreadable: dict[str, None] = {}

    # Events

    def instruction(self, thread: ControlledThread, frame: FrameType, site: Site) -> None:  # noqa: C901 (inner loop, over instructions)
        if site.location is None and not self.scope.traces(frame):
            return
        self._in_progress.pop(id(frame), None)
        if site.is_loop_head:
            self._go_round(thread, frame, site)
        if (action := site.action) is None:
            return
        if action is _YIELD:
            # By the time that Python reports a yield, the generator looks suspended. Another thread could
            # then resume it while this one is still in it, which crashes Python.
            self.exit(thread, frame)
            return
        operands = frames.read(frame, site.slot, site.count) if site.count else []
        if action in _CALLS and self._redirect(thread, frame, site, operands):
            return
        if action in _OF_ATTRIBUTES and issubclass(type(operands[0]), threading.local):
            thread.locals_used[id(operands[0])] = operands[0]
            thread.control.scheduler.places.tells_threads_apart = True
        if action in _OF_LOOPS and self._is_private(thread, frame, site, operands[0]):
            return
        if (effect := effect_of(frame, site, operands)) is None:
            return
        effect(footprint := Footprint(self._scheduler.places))
        if footprint.accesses or footprint.is_everything:
            is_named = action in _NAMED
            operation = Operation(
                site.location or self.location(frame), footprint, None if is_named else effect
            )
            self.switch(thread, frame, operation)
            if not is_named:
                self._in_progress[id(frame)] = operation.footprint or footprint

    def entry(self, thread: ControlledThread, frame: FrameType, script: Script) -> None:
        """A function starts, or is resumed, that is neither watched nor a relay."""
        if script.role is Role.UNREADABLE:
            self.unreadable[f"{script.code.co_qualname} in {script.code.co_filename}"] = None
        if (caller := frame.f_back) is None or not self.scope.traces(caller):
            return
        if script.role is Role.STANDARD:
            if not (self._scheduler.is_over or (thread.is_home and is_for_library(frame))):
                self._world.depart()
            return
        if self._world.has_departed and calls.forgets_the_dead(script.module, script.code):
            return
        rest = self._in_progress.get(id(caller))

        def effect(footprint: Footprint) -> None:
            calls.python_call(footprint, frame, script.module)
            if footprint and rest is not None:  # Its return is no step, so this one covers what follows.
                footprint.include(rest)

        self.run_unseen(thread, frame, effect)

    def exit(self, thread: ControlledThread, frame: FrameType) -> None:
        """A traced function returns, raises, or is about to yield. Whatever has called it may touch more."""
        self._in_progress.pop(id(frame), None)
        if (lap := self._laps.get(thread.number)) is not None and lap.loop[0] == id(frame):
            del self._laps[thread.number]
        if (caller := frame.f_back) is None or not self.scope.traces(frame):
            return
        if (footprint := self._in_progress.get(id(caller))) is not None:
            self.switch(thread, frame, Operation(self.location(caller), footprint))
        elif self.scope.script(caller).role is not Role.OURS and not self.scope.traces(caller):
            self.run_unseen(thread, frame, partial(self.resume_unwatched, frame=caller))

    def run_unseen(
        self, thread: ControlledThread, frame: FrameType, effect: Callable[[Footprint], None]
    ) -> None:
        effect(footprint := Footprint(self._scheduler.places))
        if footprint:
            self.switch(thread, frame, Operation(self.location(frame), footprint, effect))

    def resume_unwatched(self, footprint: Footprint, frame: FrameType, is_acquiring: bool = False) -> None:
        """Add what the unwatched functions from this frame outwards may do before watched code runs again."""
        outer: FrameType | None = frame
        while outer is not None:
            script = self.scope.script(outer)
            if script.module.startswith(_DRIVERS):
                return
            if self.scope.traces(outer):
                if (rest := self._in_progress.get(id(outer))) is not None:
                    footprint.include(rest)
                return
            if script.role is not Role.OURS:
                calls.critical_section(footprint, outer, script.module, is_acquiring)
            outer = outer.f_back

    # Switch points

    def switch(self, thread: ControlledThread, frame: FrameType, operation: Operation) -> None:
        """Let other threads run before an operation that does not wait. Raise `Abort` if the run is over."""
        if thread.is_home and is_for_library(frame):
            return
        if self.tells_callers:
            operation.context = self.context(frame)
        if not self._scheduler.is_over:
            self._scheduler.pause(thread, operation)
        if self._scheduler.is_over and not self._is_cleaning_up(frame):
            self.abort(thread, frame)

    def abort(self, thread: ControlledThread, frame: FrameType) -> NoReturn:
        """End a thread. If it has caught that before and gone on, break its loops too."""
        if thread.aborts and sys.exception() is None:
            program = [each for each in _outwards(frame) if self.scope.script(each).role is Role.WATCHED]
            thread.breaker.trap(program, Abort())
        thread.aborts += 1
        raise Abort

    def _is_cleaning_up(self, frame: FrameType) -> bool:
        return sys.exception() is not None or any(
            outer.f_lineno in handler_lines(outer.f_code)
            for outer in _outwards(frame)
            if self.scope.script(outer).role is not Role.OURS
        )

    def location(self, frame: FrameType | None) -> Location:
        """Return the innermost line that is watched, or else the one that has given the thread its work."""
        while frame is not None and not (script := self.scope.script(frame)).module.startswith(
            "nondet.engine."
        ):
            if script.role is Role.WATCHED:
                return tuple.__new__(Location, (frame.f_code.co_filename, frame.f_lineno or 0))
            frame = frame.f_back
        return (running.thread and running.thread.origin) or self._home

    def context(self, frame: FrameType) -> str:
        """Name the function of the standard library that is running, and the user's line if another's is shown."""
        scripts = {each: self.scope.script(each) for each in _outwards(frame)}
        standard = [*takewhile(lambda script: script.role is Role.STANDARD, scripts.values())]
        watched = [each for each, script in scripts.items() if script.role is Role.WATCHED]
        own = next((each for each in watched if not is_installed(each.f_code.co_filename)), None)
        parts = [f"in {standard[-1].code.co_qualname}"] if standard else []
        return ", ".join(
            parts if own is None or own is watched[0] else [*parts, f"called from {line_of(own)}"]
        )

    def _redirect(self, thread: ControlledThread, frame: FrameType, site: Site, operands: list[Any]) -> bool:
        """Control a call of a C function that the program got hold of before the patches were in place."""
        position = int(operands[0] is frames.EMPTY)
        thread.has_progressed |= operands[position] is choose
        if (stand_in := self._stand_in(operands[position])) is not None:
            frames.replace(frame, site.slot + position, stand_in)
        return stand_in is not None

    # Loops

    def _is_private(self, thread: ControlledThread, frame: FrameType, site: Site, operand: object) -> bool:
        """Tell the start or a step of a loop over something that cannot change, with an iterator of its own."""
        if site.action is Action.NEXT:
            thread.has_progressed = True
            return (id(frame), site.offset) in self._private_loops and type(operand).__name__.endswith(
                "_iterator"
            )
        if type(operand) in _FIXED_SEQUENCES:
            self._private_loops.add((id(frame), site.next_offset))
            return True
        self._private_loops.discard((id(frame), site.next_offset))
        return False

    def _go_round(self, thread: ControlledThread, frame: FrameType, site: Site) -> None:
        """If a pass through a loop has changed nothing, have the thread wait until what it has read changes."""
        lap = self._laps.pop(thread.number, None)
        if thread.has_progressed or site.action is Action.NEXT:
            thread.has_progressed = False
            return
        steps, loop = self._scheduler.steps, (id(frame), site.offset)
        values = [thread.locks_held, *frames.local_values(frame)]
        self._laps[thread.number] = _Lap(loop, values, len(steps))
        if lap is None or lap.loop != loop or not all(map(_is_same, values, lap.values)):
            return
        del self._laps[thread.number]
        wait = Wait(partial(self._has_news, thread, lap.first_step), lambda: "spins for ever")
        seen = Footprint(self._scheduler.places)
        for step in steps[lap.first_step :]:
            if step.thread == thread.number:
                seen.accesses += [access._replace(is_write=False) for access in _learnt_from(step)]
        self.switch(thread, frame, Operation(self.location(frame), seen, wait=wait))

    def _has_news(self, thread: ControlledThread, first_step: int) -> bool:
        """Tell whether another thread has changed something since this one read it."""
        seen = Footprint(self._scheduler.places)
        for step in self._scheduler.steps[first_step:]:
            if step.thread == thread.number:
                seen.accesses += _learnt_from(step)
            elif step.use is not Use.LOOK and step.footprint.conflicts_with(seen):
                return True
        return False


def _learnt_from(step: ScheduleStep) -> list[Access]:
    """Return a step's accesses, but for that of a lock that the thread takes and gives back."""
    is_balanced = step.use in (Use.TAKE, Use.GIVE)
    return [access for access in step.footprint.accesses if not is_balanced or access.place != step.primitive]


def _is_same(one: object, other: object) -> bool:
    return one is other or (type(one) is type(other) and type(one) in ATOMS and one == other)


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back
