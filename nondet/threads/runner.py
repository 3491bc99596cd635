"""`run`: start some threads, and wait for them."""

import sys
from collections.abc import Callable, Sequence
from inspect import iscoroutinefunction, isgeneratorfunction
from typing import Any

from nondet.base.errors import misuse
from nondet.base.formatting import show
from nondet.base.locations import caller
from nondet.base.numbers import optional_whole
from nondet.engine.context import Context
from nondet.engine.instructions import current
from nondet.threads.bytecode.scope import check_watch, scope_for
from nondet.threads.controlled import Caller, as_library, running
from nondet.threads.execution import Execution
from nondet.world.branch import Branch
from nondet.world.world import world_of


def run(
    *functions: Callable[[], Any],
    preemptions: int | None = None,
    watch: Sequence[str] | None = None,
    delays: int | None = None,
) -> tuple[Any, ...]:
    """Run each function as a real thread, in every order that matters, and return a tuple of their results.

    `preemptions` bounds how often a thread that could go on loses its turn. `watch` names the modules or
    packages whose accesses are switch points. `delays` is how often in the branch something may be held up,
    by default once.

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
    for function in functions:
        if not callable(function) or isgeneratorfunction(function) or iscoroutinefunction(function):
            raise misuse(
                f"each thread must be a plain function, not {show(function)}: write threads.run(a, lambda: b(1))"
            )
    optional_whole("preemptions", preemptions)
    check_watch(watch)
    if (thread := running.thread) is not None:
        return _run_beside(Caller(thread, sys._getframe(1)), functions, preemptions, watch, delays)
    with Branch("threads.run") as branch, (world := world_of(branch)).allowing(delays):
        scope = scope_for(world.watch if watch is None else watch, functions)
        return Execution(
            branch, scope, caller(), world.preemptions if preemptions is None else preemptions
        ).run(functions)


def _run_beside(
    asker: Caller,
    functions: Sequence[Callable[[], Any]],
    preemptions: int | None,
    watch: Sequence[str] | None,
    delays: int | None,
) -> tuple[Any, ...]:
    """The calling thread is under control already."""
    __tracebackhide__ = True
    execution: Any = asker.thread.control
    if isinstance(current.host, Context) and current.host is not execution.branch.context:
        raise misuse("a search within a controlled thread cannot have threads of its own")
    if watch is not None and tuple(watch) != execution.watcher.scope.packages:
        raise misuse("what is watched cannot change once a thread has started: pass watch to @exhaustive")
    execution.scheduler.bound(preemptions)
    with execution.world.allowing(delays):
        results: tuple[Any, ...] = as_library(asker.thread, execution.run_beside, asker, functions)
        return results
