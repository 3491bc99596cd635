"""`linearizable`, for tasks."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from nondet.aio.outside import io, our_loop
from nondet.aio.runner import run
from nondet.threads.histories import NOT_OBSERVED, Call, History, Names, Result, Run
from nondet.world.deadlock import Deadlock


async def linearizable(
    make: Callable[[], Any],
    operations: Mapping[str, Callable[[Any], object]],
    *,
    observe: Callable[[Any], object] | None = None,
    model: Callable[[], Any] | None = None,
    shape: Sequence[int] = (2, 1),
) -> None:
    """Like `nondet.threads.linearizable`, with tasks. It awaits whatever is awaitable.

    >>> import asyncio
    >>> @exhaustive
    ... async def test_queue():
    ...     await aio.linearizable(asyncio.Queue, {"put": lambda q: q.put(1), "get": lambda q: q.get()})
    >>> test_queue()
    """
    __tracebackhide__ = True

    def in_turn(names: Names) -> Run:
        async def main() -> None:
            subject = await _awaited((model or make)())
            for name in names:
                results.append(await _result(operations[name], subject, is_alone=True))
            results.append(await _result(observe, subject, is_alone=True))

        results: list[Result] = []
        with suppress(Deadlock):
            run(main(), delays=0)
        return tuple(results)

    async def caller(calls: list[Call]) -> None:
        for call in calls:
            await io(f"the pause before {call.name}")
            history.events.append(call)
            call.result = await _result(operations[call.name], subject)
            history.events.append(call)

    loop = our_loop("linearizable")
    history = History("aio.linearizable", operations, shape, in_turn)
    subject = await _awaited(make())
    tasks = [
        loop.create_task(_named(caller(calls), f"task {number}"))
        for number, calls in enumerate(history.calls, 1)
    ]
    loop.scheduler.when_stuck = stuck = loop.create_future()
    ended = asyncio.gather(*tasks)
    try:
        await asyncio.wait([ended, stuck], return_when=asyncio.FIRST_COMPLETED)
        loop.scheduler.when_stuck = None
        if ended.done():
            ended.result()
            history.observed = await _result(observe, subject)
        history.judge("task")
    finally:
        loop.scheduler.when_stuck = None
        ended.add_done_callback(lambda future: future.cancelled() or future.exception())
        ended.cancel()


def _named(coroutine: Any, name: str) -> Any:
    """Choices and stories call a task after its coroutine."""
    coroutine.__name__ = coroutine.__qualname__ = name
    return coroutine


async def _awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


async def _result(
    function: Callable[[Any], object] | None, subject: object, is_alone: bool = False
) -> Result:
    if function is None:
        return NOT_OBSERVED
    try:
        return Result.of(await _awaited(function(subject)), subject)
    except Exception as error:
        return Result.raised(error, is_alone)
