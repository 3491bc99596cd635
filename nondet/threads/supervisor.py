"""The real threads of a run: how they start, live and end, under the eye of the thread that has called `run`."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import _base as futures
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any

from nondet.base.cpython import frames_of, raise_in_thread
from nondet.base.errors import Endless, Failure
from nondet.base.formatting import name_of
from nondet.base.locations import NOWHERE, Location, defined_at
from nondet.engine.instructions import current
from nondet.threads.bytecode.tracing import Monitoring, TraceFunctions
from nondet.threads.controlled import Abort, Control, ControlledThread, Operation, running
from nondet.threads.footprints import Footprint
from nondet.threads.host import ThreadHost
from nondet.threads.pools import Pools
from nondet.threads.primitives import REAL
from nondet.threads.scheduler import Scheduler
from nondet.world.branch import Branch

_POLL = 0.05
_STALL = 5.0
"""The seconds that a thread may go without a switch point."""
_GRACE, _PRODDING = 0.2, 1.0
"""A thread gets so many seconds to end by itself, and is then interrupted again and again for so many more."""


class Supervisor:
    """Every method but `adopt` is for the supervisor, which is the thread that has called `run`."""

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
        self._pools = Pools()
        self.lost: list[ControlledThread] = []
        """The threads that would not end."""

    # Starting

    def start(self, functions: Sequence[Callable[[], Any]]) -> None:
        titles = [_title(function) for function in functions]
        for function, title in zip(functions, titles, strict=True):
            name = self._unique(title, is_numbered=titles.count(title) > 1)
            self._spawn(threading.Thread(name=name, daemon=False), name, function, None)

    def _unique(self, name: str, is_numbered: bool) -> str:
        self._namesakes[name] += 1
        return f"{name}#{self._namesakes[name]}" if is_numbered or self._namesakes[name] > 1 else name

    def adopt(self, native: threading.Thread, starter: ControlledThread) -> None:
        """Start a thread of the program's own."""
        if native.ident is not None:
            raise RuntimeError("threads can only be started once")
        target = vars(native).get("_target")
        is_worker = self._pools.enter(native)
        name = "worker" if is_worker else _title(target) if target is not None else type(native).__name__
        self._spawn(native, self._unique(name, is_numbered=is_worker), native.run, starter)

    def _spawn(
        self, native: Any, name: str, function: Callable[[], Any], starter: ControlledThread | None
    ) -> None:
        """Start a thread, which waits at its gate."""
        scheduler = self._scheduler
        location = defined_at(vars(native).get("_target") or function)
        first = Operation(self._home if location is NOWHERE else location, Footprint(scheduler.places))
        thread = ControlledThread(
            len(scheduler.threads) + 1, name, self._control, native.daemon, first, native
        )
        thread.last_step = -1 if starter is None else starter.last_step
        thread.own_run = vars(native).get("run")
        # It starts as a daemon, so that Python can exit even if it never ends.
        vars(native).update(run=partial(self._live, thread, function, starter is not None), _daemonic=True)
        try:
            REAL[threading.Thread]["start"](native)
        finally:
            if native.ident is not None:  # Ctrl-C may have come after it had started.
                scheduler.threads.append(thread)
        native._daemonic = thread.is_daemon

    def _live(self, thread: ControlledThread, function: Callable[[], Any], is_programs: bool) -> None:
        """The life of a thread. It ends only with the run, so that no other thread gets its id."""
        scheduler = self._scheduler
        running.thread = thread
        current.host = ThreadHost(self._branch, scheduler, self._control.watcher, thread)
        with suppress(Abort):  # The supervisor's interruption may come late.
            thread.gate.wait()
            try:
                if not scheduler.is_over:
                    thread.result = self._hooks.run(thread, function)
            except BaseException as error:
                is_quiet = isinstance(error, Abort | Failure) or (
                    is_programs and isinstance(error, SystemExit)
                )
                if not (is_quiet or scheduler.is_over):
                    scheduler.errors.append(error)
            thread.breaker.close()
            if is_programs and not scheduler.is_over:
                (footprint := Footprint(scheduler.places)).write(thread.native, "ended")
                scheduler.pause(thread, Operation(thread.operation.location, footprint))
        thread.is_finished = True
        scheduler.pass_turn()
        thread.gate.wait()

    # Supervising

    def supervise(self) -> None:
        """Give out the first turn, and wait until the run is over."""
        scheduler = self._scheduler
        scheduler.pass_turn()
        steps, since = -1, monotonic()
        while (thread := scheduler.current) is not None:
            if scheduler.supervisor_gate.wait(_POLL):
                continue
            self._branch.check_time()
            if steps != len(scheduler.steps):
                steps, since = len(scheduler.steps), monotonic()
            elif monotonic() - since > _STALL:
                raise self._stalled(thread)

    def _stalled(self, thread: ControlledThread) -> Endless:
        assert thread.native is not None and thread.native.ident is not None
        frame = next(frames_of(thread.native.ident), None)
        return Endless(
            f"{thread.name} has gone {_STALL:g} s here without a switch point: it spins, or is blocked on "
            "something outside control, such as a socket or a thread from before threads.run",
            self._control.watcher.location(frame),
        )

    def get_turn_back(self) -> None:
        """Wait for the running thread to end or to block, now that the run is over."""
        scheduler, started = self._scheduler, monotonic()
        while (thread := scheduler.current) is not None:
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
        started = scheduler.threads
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
        self._pools.forget_workers()

    def _bury(self, thread: ControlledThread) -> None:
        native = thread.native
        if thread not in self.lost:
            REAL[threading.Thread]["join"](native)
        del vars(native)["run"]
        if thread.own_run is not None:
            vars(native)["run"] = thread.own_run


def _is_blocked_in_cleanup(thread: ControlledThread) -> bool:
    wait = thread.operation.wait
    return thread.aborts > 0 and wait is not None and not wait.is_over()


def _title(function: Any) -> str:
    while isinstance(function, partial):
        function = function.func
    return name_of(function)
