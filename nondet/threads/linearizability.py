"""`linearizable`, for threads."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from nondet.engine.plugins import Schedule
from nondet.threads.controlled import Caller, For, Wait, as_step, call
from nondet.threads.footprints import WHOLE
from nondet.threads.histories import NOT_OBSERVED, Call, History, Names, Result, Run
from nondet.threads.holds import LONGEST
from nondet.threads.runner import run
from nondet.world.branch import Abort
from nondet.world.deadlock import Deadlock

T = TypeVar("T")
_MOST_PAUSES = 2


def linearizable(
    make: Callable[[], T],
    operations: Mapping[str, Callable[[T], object]],
    *,
    observe: Callable[[T], object] | None = None,
    model: Callable[[], Any] | None = None,
    shape: Sequence[int] = (2, 1),
) -> None:
    """Assert that calls from several threads on `make()` act as if each happened at one instant.

    Thread i makes up to `shape[i]` calls. Their results, and then that of `observe`, have to be those of some order
    of whole calls on `model()`, which is `make()` by default.

    >>> import queue
    >>> @exhaustive
    ... def test_queue():
    ...     threads.linearizable(queue.Queue, {"put": lambda q: q.put(1), "get": lambda q: q.get()}, shape=(1, 1))
    >>> test_queue()
    """
    __tracebackhide__ = True

    def in_turn(names: Names) -> Run:
        def main() -> None:
            subject = call(model or make)
            for name in names:
                began = _now()
                result = _result(operations[name], subject, is_alone=True)
                results.append(result._replace(is_long=_now() - began > LONGEST))
            results.append(_result(observe, subject, is_alone=True))

        results: list[Result] = []
        with suppress(Deadlock):
            run(main, delays=0)
        return tuple(results)

    def main() -> None:
        subject = call(make)
        callers: list[Any] = [
            partial(_make_calls, history, operations, subject, calls) for calls in history.calls
        ]
        for number, caller in enumerate(callers, 1):
            caller.__name__ = f"thread {number}"
        run(*callers)
        history.observed = _result(observe, subject)

    history = History("threads.linearizable", operations, shape, in_turn)
    try:
        run(main)
    except Deadlock:
        if not history.pending:
            raise
    history.judge("thread")


def _make_calls(history: History, operations: Mapping[str, Any], subject: object, calls: list[Call]) -> None:
    for each in calls:
        as_step(_pause, history)
        as_step(_mark, history, each, None)
        as_step(_mark, history, each, _result(operations[each.name], subject))


def _result(function: Callable[[Any], object] | None, subject: object, is_alone: bool = False) -> Result:
    if function is None:
        return NOT_OBSERVED
    try:
        value = call(partial(function, subject))
    except Exception as error:
        return Result.raised(error, is_alone)
    result: Result = as_step(lambda caller: Result.of(value, subject))
    return result


def _now() -> float:
    return float(as_step(lambda caller: caller.thread.control.world.clock.latest))


def _pause(caller: Caller, history: History) -> None:
    """A thread is never held up for a second, so to start during another's long sleep is a choice of its own."""
    control = caller.thread.control
    for _ in range(control.branch.choose(range(_MOST_PAUSES * history.has_long_call + 1), Schedule())):
        control.primitives.step(caller, lambda footprint: None, Wait(bool, str, ends_when_quiet=True))
        if (deadline := control.scheduler.next_deadline()) < math.inf:
            control.primitives.step(caller, lambda footprint: None, Wait(bool, str, deadline, kind=For.TIME))


def _mark(caller: Caller, history: History, made: Call, result: Result | None) -> None:
    """Note a call's start, or its end. Whether one ends before another starts matters, so those two conflict."""
    part, is_end = (WHOLE, False) if result is None else (made.caller, True)
    caller.thread.control.primitives.step(caller, lambda footprint: footprint.add(history, part, is_end))
    if caller.thread.control.scheduler.is_over:
        raise Abort
    made.result = result
    history.events.append(made)
