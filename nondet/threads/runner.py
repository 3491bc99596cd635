"""`run`: put the parts together for one call, and leave nothing behind."""

import _thread
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import lru_cache
from inspect import iscoroutinefunction, isgeneratorfunction
from typing import Any

from nondet.base import frames
from nondet.base.errors import misuse
from nondet.base.formatting import show
from nondet.base.interruptions import is_interruption
from nondet.base.locations import Location, caller
from nondet.base.numbers import optional_whole
from nondet.engine.plugins import Skipping
from nondet.threads import patches
from nondet.threads.bytecode.scope import Scope, warn_unwatched
from nondet.threads.bytecode.tracing import Hooks
from nondet.threads.bytecode.watcher import Watcher
from nondet.threads.controlled import running
from nondet.threads.primitives import Primitives
from nondet.threads.report import Report
from nondet.threads.scheduler import Scheduler
from nondet.threads.supervisor import Supervisor
from nondet.world.branch import Branch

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
        branch.leave_compiled_engine("threads.run is called")
        scope.trim()
        return _Execution(branch, scope, caller(), preemptions).run(functions)


def _check_arguments(functions: Sequence[object], preemptions: object, watch: Any) -> None:
    if not frames.ARE_READABLE:
        raise misuse(f"nondet.threads cannot read the frames of this Python, {sys.version}")
    if running.thread is not None:
        raise misuse("a thread of threads.run cannot call it again: start a threading.Thread instead")
    for function in functions:
        if not callable(function) or isgeneratorfunction(function) or iscoroutinefunction(function):
            raise misuse(
                f"each thread must be a plain function, not {show(function)}: write threads.run(a, lambda: b(1))"
            )
    optional_whole("preemptions", preemptions)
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


class _Execution:
    """One call of `run`."""

    def __init__(self, branch: Branch, scope: Scope, home: Location, preemptions: int | None) -> None:
        self._branch = branch
        self._scheduler = scheduler = Scheduler(branch, self, home, preemptions)
        self.watcher = Watcher(scheduler, scope, patches.stand_in, home)
        self._hooks = Hooks(self.watcher, scope)
        self._supervisor = Supervisor(branch, scheduler, self, self._hooks, home)
        self.primitives = Primitives(scheduler, self.watcher, self._supervisor.adopt)

    def fail(self, error: BaseException) -> None:
        self._scheduler.stop(error)

    def run(self, functions: Sequence[Callable[[], Any]]) -> tuple[Any, ...]:
        __tracebackhide__ = True
        scheduler, supervisor = self._scheduler, self._supervisor
        with ExitStack() as undo:
            patches.install(undo)
            self._hooks.install(undo)
            undo.callback(self._end)
            try:
                supervisor.start(functions)
                supervisor.supervise()
            except BaseException as error:
                scheduler.is_over, scheduler.stopped_by = True, error
                supervisor.get_turn_back()
            if not supervisor.lost and not (scheduler.stopped_by and is_interruption(scheduler.stopped_by)):
                scheduler.finish()
        for name in self.watcher.unreadable:
            warn_unwatched(name)
        if self._hooks.was_displaced:
            warn_unwatched("a thread whose trace function was replaced")
        errors = [*scheduler.errors, *filter(None, [scheduler.stopped_by])]
        if (chief := self._branch.chief_error(errors)) is not None:
            raise chief
        return tuple(thread.result for thread in scheduler.threads[: len(functions)])

    def _end(self) -> None:
        branch, scheduler = self._branch, self._scheduler
        self._supervisor.end()
        if self.primitives.holds_locks():
            # Until the branch ends, the program may want to see that they are held.
            branch.world.undo.callback(self.primitives.release_all)
        if branch.is_observed and branch.skipping is Skipping.NONE:  # In a whole tree this would be noise.
            for line in Report(scheduler.steps, scheduler.threads, scheduler.places).lines():
                branch.note_after_all(*line)
        scheduler.forget()
