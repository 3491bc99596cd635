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
from nondet.threads.controlled import Abort, Control, Operation, Strand, running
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


class Crew:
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
        self.lost: list[Strand] = []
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

    def adopt(self, thread: threading.Thread, starter: Strand) -> None:
        """Start a thread of the program's own."""
        if thread.ident is not None:
            raise RuntimeError("threads can only be started once")
        target = vars(thread).get("_target")
        is_worker = self._pools.enter(thread)
        name = "worker" if is_worker else _title(target) if target is not None else type(thread).__name__
        self._spawn(thread, self._unique(name, is_numbered=is_worker), thread.run, starter)

    def _spawn(self, thread: Any, name: str, function: Callable[[], Any], starter: Strand | None) -> None:
        """Start a thread, which waits at its gate."""
        scheduler = self._scheduler
        location = defined_at(vars(thread).get("_target") or function)
        first = Operation(self._home if location is NOWHERE else location, Footprint(scheduler.places))
        strand = Strand(len(scheduler.strands) + 1, name, self._control, thread.daemon, first, thread)
        strand.last_step = -1 if starter is None else starter.last_step
        strand.own_run = vars(thread).get("run")
        # It starts as a daemon, so that Python can exit even if it never ends.
        vars(thread).update(run=partial(self._live, strand, function, starter is not None), _daemonic=True)
        try:
            REAL[threading.Thread]["start"](thread)
        finally:
            if thread.ident is not None:  # Ctrl-C may have come after it had started.
                scheduler.strands.append(strand)
        thread._daemonic = strand.is_daemon

    def _live(self, strand: Strand, function: Callable[[], Any], is_programs: bool) -> None:
        """The life of a thread. It ends only with the run, so that no other thread gets its id."""
        scheduler = self._scheduler
        running.strand = strand
        current.host = ThreadHost(self._branch, scheduler, self._control.watcher, strand)
        with suppress(Abort):  # The supervisor's interruption may come late.
            strand.gate.wait()
            try:
                if not scheduler.is_over:
                    strand.result = self._hooks.run(strand, function)
            except BaseException as error:
                is_quiet = isinstance(error, Abort | Failure) or (
                    is_programs and isinstance(error, SystemExit)
                )
                if not (is_quiet or scheduler.is_over):
                    scheduler.errors.append(error)
            strand.breaker.close()
            if is_programs and not scheduler.is_over:
                (footprint := Footprint(scheduler.places)).write(strand.thread, "ended")
                scheduler.pause(strand, Operation(strand.operation.location, footprint))
        strand.is_finished = True
        scheduler.pass_turn()
        strand.gate.wait()

    # Supervising

    def supervise(self) -> None:
        """Give out the first turn, and wait until the run is over."""
        scheduler = self._scheduler
        scheduler.pass_turn()
        steps, since = -1, monotonic()
        while (strand := scheduler.current) is not None:
            if scheduler.supervisor.wait(_POLL):
                continue
            self._branch.check_time()
            if steps != len(scheduler.steps):
                steps, since = len(scheduler.steps), monotonic()
            elif monotonic() - since > _STALL:
                raise self._stalled(strand)

    def _stalled(self, strand: Strand) -> Endless:
        assert strand.thread is not None and strand.thread.ident is not None
        frame = next(frames_of(strand.thread.ident), None)
        return Endless(
            f"{strand.name} has gone {_STALL:g} s here without a switch point: it spins, or is blocked on "
            "something outside control, such as a socket or a thread from before threads.run",
            self._control.watcher.location(frame),
        )

    def get_turn_back(self) -> None:
        """Wait for the running thread to end or to block, now that the run is over."""
        scheduler, started = self._scheduler, monotonic()
        while (strand := scheduler.current) is not None:
            waited = monotonic() - started
            if waited > _GRACE + _PRODDING:
                self.lost.append(strand)
                scheduler.current = None
            elif not scheduler.supervisor.wait(_GRACE if waited < _GRACE else 0.001) and not strand.is_inside:
                assert strand.thread is not None and strand.thread.ident is not None
                strand.aborts += 1
                raise_in_thread(strand.thread.ident, Abort)

    def end(self) -> None:
        """Unwind the threads that have not finished, one at a time, and then let all of them exit."""
        scheduler = self._scheduler
        scheduler.is_over = True
        started = scheduler.strands
        logger, was_disabled = futures.LOGGER, futures.LOGGER.disabled
        logger.disabled = True  # A pool's worker logs any exception that ends it.
        try:
            while left := [
                strand for strand in started if not strand.is_finished and strand not in self.lost
            ]:
                scheduler.current = strand = min(left, key=_is_blocked_in_cleanup)
                strand.gate.open()
                self.get_turn_back()
        finally:
            logger.disabled = was_disabled
        for strand in started:
            strand.gate.open()
        for strand in started:
            self._bury(strand)
        self._pools.forget_workers()

    def _bury(self, strand: Strand) -> None:
        thread = strand.thread
        if strand not in self.lost:
            REAL[threading.Thread]["join"](thread)
        del vars(thread)["run"]
        if strand.own_run is not None:
            vars(thread)["run"] = strand.own_run


def _is_blocked_in_cleanup(strand: Strand) -> bool:
    wait = strand.operation.wait
    return strand.aborts > 0 and wait is not None and not wait.is_over()


def _title(function: Any) -> str:
    while isinstance(function, partial):
        function = function.func
    return name_of(function)
