"""The real threads of a run: how they start, live and end, under the eye of the thread in which the search runs."""

import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures import _base as futures
from contextlib import ExitStack, suppress
from functools import partial
from time import monotonic
from types import FrameType
from typing import Any

from nondet.base.cpython import frames_of, raise_in_thread
from nondet.base.errors import Endless, Failure
from nondet.base.formatting import name_of
from nondet.base.locations import NOWHERE, Location, defined_at
from nondet.engine.instructions import current
from nondet.threads.bytecode.tracing import Monitoring, TraceFunctions
from nondet.threads.carriers import Carrier, can_carry, idle_carriers
from nondet.threads.controlled import Control, ControlledThread, Operation, call, running
from nondet.threads.footprints import Footprint
from nondet.threads.host import ThreadHost
from nondet.threads.primitives import REAL
from nondet.threads.scheduler import Scheduler
from nondet.world import timekeeping
from nondet.world.branch import Abort, Branch
from nondet.world.hosts import current_life
from nondet.world.world import world_of

_POLL, _SLOW_POLL = 0.05, 0.5
_DEBUGGERS = ("bdb", "pdb", "pydevd", "_pydevd")
_WAKE = getattr(signal, "SIGURG", None)
"""This ends a blocking call of the main thread. Nothing is lost by handling it, since by default it is ignored."""
_STALL = 5.0
"""The seconds that a thread may go without a switch point."""
_GRACE, _PRODDING = 0.2, 1.0
"""A thread gets so many seconds to end by itself, and is then interrupted again and again for so many more."""


class Supervisor:
    """The supervisor is the thread in which the search runs. If that takes turns too, it is called *home*."""

    def __init__(
        self,
        branch: Branch,
        scheduler: Scheduler,
        control: Control,
        hooks: Monitoring | TraceFunctions,
        home: Location,
    ) -> None:
        self._branch, self._scheduler, self._control = branch, scheduler, control
        self._hooks, self._home = hooks, home
        self._namesakes: Counter[str] = Counter()
        series = world_of(branch).series
        self._idle = series.keep(Carrier, idle_carriers) if series.is_of_test and can_carry() else None
        self._carriers: dict[ControlledThread, Carrier] = {}
        self._home_thread: ControlledThread | None = None
        self._progress = (-1, 0.0)
        """The number of steps at the last look, and the real time at which it was first seen."""
        scheduler.wait_for_turn = self._wait_for_turn
        self.lost: list[ControlledThread] = []
        """The threads that would not end."""

    # Starting

    def start(
        self, functions: Sequence[Callable[[], Any]], starter: ControlledThread | None
    ) -> list[ControlledThread]:
        titles, started = [_title(function) for function in functions], []
        for function, title in zip(functions, titles, strict=True):
            name = self._unique(title, is_numbered=titles.count(title) > 1)
            started.append(self._spawn(threading.Thread(name=name, daemon=False), name, function, starter))
        return started

    def start_worker(
        self, native: threading.Thread, name: str, work: Callable[[], None], starter: ControlledThread
    ) -> ControlledThread:
        return self._spawn(native, self._unique(name, is_numbered=True), work, starter)

    def enlist_home(self, undo: ExitStack) -> ControlledThread:
        """Make the running thread one that takes turns, and that has the turn."""
        scheduler, native = self._scheduler, threading.current_thread()
        first = Operation(self._home, Footprint(scheduler.places))
        thread = ControlledThread(1, "main", self._control, False, first, native, scheduler.supervisor_gate)
        thread.is_home, self._namesakes["main"] = True, 1
        scheduler.threads.append(thread)
        scheduler.current = scheduler.last = running.thread = self._home_thread = thread
        if (
            _WAKE is not None
            and native is threading.main_thread()
            and signal.getsignal(_WAKE) is signal.SIG_DFL
        ):
            undo.callback(signal.signal, _WAKE, signal.signal(_WAKE, lambda number, frame: None))
        return thread

    def _unique(self, name: str, is_numbered: bool) -> str:
        self._namesakes[name] += 1
        return f"{name}#{self._namesakes[name]}" if is_numbered or self._namesakes[name] > 1 else name

    def adopt(self, native: threading.Thread, starter: ControlledThread) -> None:
        """Start a thread of the program's own."""
        if native.ident is not None:
            raise RuntimeError("threads can only be started once")
        target = vars(native).get("_target")
        is_worker = getattr(target, "__module__", None) == ThreadPoolExecutor.__module__
        name = "worker" if is_worker else _title(target) if target is not None else type(native).__name__
        self._spawn(native, self._unique(name, is_numbered=is_worker), native.run, starter, is_programs=True)

    def _spawn(
        self,
        native: Any,
        name: str,
        function: Callable[[], Any],
        starter: ControlledThread | None,
        is_programs: bool = False,
    ) -> ControlledThread:
        """Start a thread, which waits at its gate. If it `is_programs`, the program has its object, and can join it."""
        scheduler = self._scheduler
        location = defined_at(vars(native).get("_target") or function)
        first = Operation(self._home if location is NOWHERE else location, Footprint(scheduler.places))
        thread = ControlledThread(
            len(scheduler.threads) + 1, name, self._control, native.daemon, first, native
        )
        thread.starter, thread.last_step = starter, -1 if starter is None else starter.last_step
        thread.origin = None if starter is None else starter.operation.location
        if (life := current_life.get()) is not None:
            thread.life = life
            life.on_crash(partial(setattr, thread, "is_killed", True))
        thread.own_run = vars(native).get("run")
        # It starts as a daemon, so that Python can exit even if it never ends.
        vars(native).update(run=partial(self._live, thread, function, is_programs), _daemonic=True)
        try:
            if self._idle is None or is_programs:
                REAL[threading.Thread]["start"](native)
            else:
                self._carriers[thread] = self._idle.pop() if self._idle else Carrier()
                self._carriers[thread].carry(native)
        finally:
            if native.ident is not None:  # Ctrl-C may have come after it had started.
                scheduler.threads.append(thread)
        native._daemonic = thread.is_daemon
        return thread

    def _live(self, thread: ControlledThread, function: Callable[[], Any], is_programs: bool) -> None:
        """The life of a thread. It ends only with the run, so that no other thread gets its id."""
        scheduler = self._scheduler
        running.thread, timekeeping.kept.by = thread, world_of(self._branch)
        current_life.set(thread.life)
        current.host = ThreadHost(self._branch, scheduler, self._control.watcher, thread)
        with suppress(Abort):  # The supervisor's interruption may come late.
            self._wait_for_turn(thread)
            try:
                if not (scheduler.is_over or thread.is_killed):
                    thread.result = self._run(thread, function)
            except BaseException as error:
                is_quiet = isinstance(error, Abort | Failure) or (
                    is_programs and isinstance(error, SystemExit)
                )
                if not (is_quiet or scheduler.is_over or thread.is_killed):
                    thread.error = error
                    scheduler.failed.append(thread)
            thread.breaker.close()
            if is_programs and not scheduler.is_over:
                (footprint := Footprint(scheduler.places)).write(thread.native, "ended")
                scheduler.pause(thread, Operation(thread.operation.location, footprint))
        thread.is_finished = True
        listed = vars(threading)["_active"]
        del listed[threading.get_ident()]  # `threading.enumerate` must not show it.
        scheduler.pass_turn()
        thread.gate.wait()
        listed[threading.get_ident()] = thread.native

    def _run(self, thread: ControlledThread, function: Callable[[], Any]) -> Any:
        self._hooks.enlist(thread, None)
        try:
            try:
                return call(function)
            finally:
                # The real thread outlives its function, but what it keeps in a `threading.local` must not.
                while thread.locals_used:
                    threading.local.__getattribute__(thread.locals_used.popitem()[1], "__dict__").clear()
        finally:
            self._hooks.dismiss(thread)

    # Supervising

    def supervise(self) -> None:
        """Wait until the supervisor has the turn, or the run is over."""
        scheduler = self._scheduler
        try:
            while not scheduler.supervisor_gate.wait(_POLL):
                if (thread := scheduler.current) is not None and self._has_stalled(
                    thread, self._branch.check_time
                ):
                    raise self._stalled(thread)
        except BaseException as error:
            scheduler.is_over, scheduler.stopped_by = True, error
            self.get_turn_back()

    def _wait_for_turn(self, thread: ControlledThread) -> None:
        """The home thread cannot watch itself, so those that it keeps waiting do."""
        scheduler, home = self._scheduler, self._home_thread
        if thread is home:
            self.supervise()
            return
        while not thread.gate.wait(-1 if home is None else _SLOW_POLL):
            if (
                home
                and scheduler.current is home
                and not scheduler.is_over
                and thread in scheduler.runnable()
            ):
                if self._has_stalled(home, bool):
                    scheduler.stop(self._stalled(home))
                    _interrupt(home)

    def _has_stalled(self, thread: ControlledThread, check_time: Callable[[], object]) -> bool:
        steps = len(self._scheduler.steps)
        is_debugged = any(
            str(frame.f_globals.get("__name__")).startswith(_DEBUGGERS) for frame in _frames(thread)
        )
        if is_debugged or steps != self._progress[0]:
            self._progress = steps, monotonic()
        if not is_debugged:
            check_time()
        return monotonic() - self._progress[1] > _STALL

    def _stalled(self, thread: ControlledThread) -> Endless:
        return Endless(
            f"{thread.name} has gone {_STALL:g} s here without a switch point: it spins, or is blocked on "
            "something outside control, such as a socket. A real server belongs in a fixture",
            self._control.watcher.location(next(_frames(thread), None)),
        )

    def get_turn_back(self) -> None:
        """Wait for the running thread to end or to block, now that the run is over."""
        scheduler, started = self._scheduler, monotonic()
        while (thread := scheduler.current) is not None and not thread.is_home:
            waited = monotonic() - started
            if waited > _GRACE + _PRODDING:
                self.lost.append(thread)
                scheduler.current = None
            elif (
                not scheduler.supervisor_gate.wait(_GRACE if waited < _GRACE else 0.001)
                and not thread.in_library_code
            ):
                assert thread.native is not None and thread.native.ident is not None
                thread.aborts += 1
                raise_in_thread(thread.native.ident, Abort)

    def end(self) -> None:
        """Unwind the threads that have not finished, one at a time, and then let all of them exit."""
        scheduler = self._scheduler
        scheduler.is_over = True
        started = [thread for thread in scheduler.threads if not thread.is_home]
        logger, was_disabled = futures.LOGGER, futures.LOGGER.disabled
        logger.disabled = True  # A pool's worker logs any exception that ends it.
        try:
            while left := [
                thread for thread in started if not thread.is_finished and thread not in self.lost
            ]:
                scheduler.current = thread = min(left, key=_is_blocked_in_cleanup)
                thread.gate.open()
                self.get_turn_back()
        finally:
            logger.disabled = was_disabled
        for thread in started:
            thread.gate.open()
        for thread in started:
            self._bury(thread)

    def _bury(self, thread: ControlledThread) -> None:
        native = thread.native
        if (carrier := self._carriers.get(thread)) is None:
            if thread not in self.lost:
                REAL[threading.Thread]["join"](native)
        elif thread not in self.lost and self._idle is not None:
            carrier.set_down(native)
            self._idle.append(carrier)
        del vars(native)["run"]
        if thread.own_run is not None:
            vars(native)["run"] = thread.own_run


def _frames(thread: ControlledThread) -> Iterator[FrameType]:
    assert thread.native is not None and thread.native.ident is not None
    return frames_of(thread.native.ident)


def _interrupt(home: ControlledThread) -> None:
    assert home.native is not None and home.native.ident is not None
    home.aborts += 1
    raise_in_thread(home.native.ident, Abort)
    if _WAKE is not None:
        signal.pthread_kill(home.native.ident, _WAKE)


def _is_blocked_in_cleanup(thread: ControlledThread) -> bool:
    wait = thread.operation.wait
    return thread.aborts > 0 and wait is not None and not wait.is_over()


def _title(function: Any) -> str:
    while isinstance(function, partial) and not hasattr(function, "__name__"):
        function = function.func
    return name_of(function)
