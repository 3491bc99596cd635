"""`run`: start the threads, supervise them, and leave nothing behind."""

import _thread
import sys
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import _base as futures
from contextlib import ExitStack, suppress
from functools import lru_cache, partial
from inspect import iscoroutinefunction, isgeneratorfunction
from time import monotonic
from typing import Any

from nondet.cpython import frames_of, raise_in_thread
from nondet.engine.branch import Branch
from nondet.engine.interface import Skipping
from nondet.errors import Endless, Failure, misuse
from nondet.formatting import name_of, show
from nondet.instructions import current
from nondet.interruptions import is_interruption
from nondet.locations import NOWHERE, Location, caller, defined_at
from nondet.threads import patches, pools, report
from nondet.threads.footprints import Footprint
from nondet.threads.host import ThreadHost
from nondet.threads.primitives import REAL, Primitives
from nondet.threads.scheduler import Scheduler
from nondet.threads.scope import Scope, warn_unwatched
from nondet.threads.strands import Abort, Operation, Strand, running
from nondet.threads.tracing import Hooks
from nondet.threads.watcher import Watcher

_POLL = 0.05
_STALL = 5.0
"""The seconds that a thread may go without a switch point."""
_GRACE, _PRODDING = 0.2, 1.0
"""A thread gets so many seconds to end by itself, and is then interrupted again and again for so many more."""

_one_at_a_time = _thread.allocate_lock()
"""The patches and the hooks belong to the whole process."""


def run(
    *functions: Callable[[], Any], preemptions: int | None = None, watch: Sequence[str] | None = None
) -> tuple[Any, ...]:
    """Run each function as a real thread, in every order that matters, and return a tuple of their results.

    `preemptions` bounds how often a thread that could go on loses its turn. `watch` names the modules or
    packages whose accesses are switch points. By default that is all but the standard library and pytest.

    >>> @nondet
    ... def two_increments():
    ...     counts = {"visits": 0}
    ...     def increment():
    ...         counts["visits"] += 1
    ...     threads.run(increment, increment)
    ...     return counts["visits"]
    >>> sorted(set(two_increments()))
    [1, 2]
    """
    __tracebackhide__ = True
    _check_arguments(functions, preemptions, watch)
    scope = _scope(None if watch is None else tuple(watch))
    with Branch("threads.run") as branch, _one_at_a_time:
        scope.trim()
        return _Run(branch, scope, caller(), preemptions).run(functions)


def _check_arguments(functions: Sequence[object], preemptions: object, watch: Any) -> None:
    if running.strand is not None:
        raise misuse("a thread of threads.run cannot call it again: start a threading.Thread instead")
    for function in functions:
        if not callable(function) or isgeneratorfunction(function) or iscoroutinefunction(function):
            raise misuse(
                f"each thread must be a plain function, not {show(function)}: write threads.run(a, lambda: b(1))"
            )
    if preemptions is not None and not (isinstance(preemptions, int) and preemptions >= 0):
        raise misuse(f"preemptions must be a whole number, 0 or more, not {show(preemptions)}")
    if watch is None:
        return
    if not isinstance(watch, list | tuple | set | frozenset) or not all(
        isinstance(name, str) for name in watch
    ):
        raise misuse(f"watch must be a list of the names of modules or packages, not {show(watch)}")
    for name in watch:
        if name not in sys.modules:
            raise misuse(f"watch names {name!r}, and no such module has been imported")


_scope = lru_cache(maxsize=8)(Scope)


class _Run:
    """One call of `run`. The thread that makes it is the supervisor."""

    def __init__(self, branch: Branch, scope: Scope, home: Location, preemptions: int | None) -> None:
        self._branch, self._home = branch, home
        self._scheduler = scheduler = Scheduler(branch, self, home, preemptions)
        self.watcher = Watcher(scheduler, scope, patches.stand_in, home)
        self.primitives = Primitives(scheduler, self.watcher, self._adopt)
        self._hooks = Hooks(self.watcher, scope)
        self._namesakes: Counter[str] = Counter()
        self._lost: list[Strand] = []
        """The threads that would not end."""
        self._pools = pools.Pools()

    def fail(self, error: BaseException) -> None:
        self._scheduler.stop(error)

    def run(self, functions: Sequence[Callable[[], Any]]) -> tuple[Any, ...]:
        __tracebackhide__ = True
        scheduler = self._scheduler
        with ExitStack() as undo:
            patches.install(undo)
            self._hooks.install(undo)
            undo.callback(self._end_threads)
            try:
                names = [_title(function) for function in functions]
                for function, name in zip(functions, names, strict=True):
                    name = self._unique(name, is_numbered=names.count(name) > 1)
                    self._spawn(threading.Thread(name=name, daemon=False), name, function, None)
                self._supervise()
            except BaseException as error:
                scheduler.is_over, scheduler.stopped_by = True, error
                self._get_turn_back()
            if scheduler.stopped_by is None or not is_interruption(scheduler.stopped_by):
                scheduler.finish()
        self._tell()
        if (chief := self._chief_error()) is not None:
            raise chief
        return tuple(strand.result for strand in scheduler.strands[: len(functions)])

    def _chief_error(self) -> BaseException | None:
        scheduler = self._scheduler
        errors = [*scheduler.errors, *filter(None, [scheduler.stopped_by])]
        if interruptions := list(filter(is_interruption, errors)):
            return interruptions[0]
        if not errors or self._branch.failure is not None:
            return None
        for other in errors[1:]:
            errors[0].add_note(f"nondet: this branch also raised {type(other).__name__}: {other}")
        return errors[0]

    def _tell(self) -> None:
        if (
            self._branch.is_observed and self._branch.skipping is Skipping.NONE
        ):  # Only a single branch is told.
            scheduler = self._scheduler
            for line in report.Report(scheduler.steps, scheduler.strands, scheduler.places).lines():
                self._branch.note_after_all(*line)
        for name in self.watcher.unreadable:
            warn_unwatched(name)
        if self._hooks.was_displaced:
            warn_unwatched("a thread whose trace function was replaced")

    # Threads

    def _unique(self, name: str, is_numbered: bool) -> str:
        self._namesakes[name] += 1
        return f"{name}#{self._namesakes[name]}" if is_numbered or self._namesakes[name] > 1 else name

    def _adopt(self, thread: threading.Thread, starter: Strand) -> None:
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
        strand = Strand(len(scheduler.strands) + 1, name, self, thread.daemon, first, thread)
        strand.last_step = -1 if starter is None else starter.last_step
        state, before = vars(thread), vars(thread).get("run")
        # It starts as a daemon, so that Python can exit even if it never ends.
        state.update(run=partial(self._live, strand, function, starter is not None), _daemonic=True)
        try:
            scheduler.strands.append(strand)
            REAL[threading.Thread]["start"](thread)
        finally:
            state["_daemonic"] = strand.is_daemon
        strand.own_run = before

    def _live(self, strand: Strand, function: Callable[[], Any], is_programs: bool) -> None:
        """The life of a thread. It ends only with the run, so that no other thread gets its id."""
        scheduler = self._scheduler
        running.strand, current.host = strand, ThreadHost(self._branch, scheduler, self.watcher, strand)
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

    def _supervise(self) -> None:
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
            self.watcher.location(frame),
        )

    def _get_turn_back(self) -> None:
        """Wait for the running thread to end or to block, now that the run is over."""
        scheduler, started = self._scheduler, monotonic()
        while (strand := scheduler.current) is not None:
            waited = monotonic() - started
            if waited > _GRACE + _PRODDING:
                self._lost.append(strand)
                scheduler.current = None
            elif not scheduler.supervisor.wait(_GRACE if waited < _GRACE else 0.001) and not strand.is_inside:
                assert strand.thread is not None and strand.thread.ident is not None
                raise_in_thread(strand.thread.ident, Abort)

    def _end_threads(self) -> None:
        scheduler = self._scheduler
        scheduler.is_over = True
        started = [
            strand for strand in scheduler.strands if strand.thread and strand.thread.ident is not None
        ]
        logger, was_disabled = futures.LOGGER, futures.LOGGER.disabled
        logger.disabled = True  # A pool's worker logs any exception that ends it.
        try:
            while left := [
                strand for strand in started if not strand.is_finished and strand not in self._lost
            ]:
                scheduler.current = strand = min(left, key=_is_blocked_in_cleanup)
                strand.gate.open()
                self._get_turn_back()
        finally:
            logger.disabled = was_disabled
        for strand in started:
            strand.gate.open()
        for strand in started:
            self._bury(strand)
        self._pools.forget_workers()
        if self.primitives.holds_locks():
            self._branch.call_at_end(self.primitives.release_all)

    def _bury(self, strand: Strand) -> None:
        thread = strand.thread
        if strand not in self._lost:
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
