"""`io` and `later`: what stands for the world outside the loop."""

import asyncio
import inspect
import math
from collections.abc import Callable

from nondet.aio.events import Callback, Reply, name_of_callback
from nondet.aio.loop import Loop
from nondet.aio.tasks import running_line
from nondet.base.errors import UsageError
from nondet.base.formatting import show

_NUMBERS = (int, float)


def our_loop(user: str) -> Loop:
    loop = asyncio._get_running_loop()
    if not isinstance(loop, Loop):
        raise UsageError(
            f"aio.{user} works only within aio.run, or in an async test with @exhaustive", running_line()
        )
    return loop


def _check_longest(loop: Loop, longest: object) -> None:
    if not (isinstance(longest, _NUMBERS) and longest >= 0):
        loop.refuse(f"longest must be a number of seconds, 0 or more, not {show(longest)}")


async def io(label: object = None, longest: float | None = None) -> None:
    """Stand for a call to a network or a disk, which ends at any later turn and within `longest` seconds.

    With no `longest` it takes no time, unless it uses one of the delays to outlast a timer.

    >>> import asyncio
    >>> async def fetch():
    ...     try:
    ...         await asyncio.wait_for(aio.io("request"), timeout=5)
    ...     except TimeoutError:
    ...         return "too slow"
    ...     return "in time"
    >>> sorted(set(nondet(lambda: aio.run(fetch()))()))
    ['in time', 'too slow']
    """
    loop = our_loop("io")
    if longest is not None:
        _check_longest(loop, longest)
    scheduler, task = loop.scheduler, asyncio.current_task(loop)
    name = f"{scheduler.roster.title(task)}: {'io' if label is None else label} ends"
    scheduler.add_event(reply := Reply(name, scheduler.line_for_notes(), longest, scheduler.settle_reply))
    await reply.future


def later(
    callback: Callable[[], object],
    label: object = None,
    *,
    always: bool = False,
    longest: float | None = None,
) -> None:
    """Have the loop call a function at any later turn, or never.

    With `always` it must come, unless the coroutine ends first. `longest` says that too, and within how many seconds.

    >>> import asyncio
    >>> async def interrupted():
    ...     task = asyncio.create_task(aio.io())
    ...     aio.later(task.cancel)
    ...     await asyncio.wait([task])
    ...     return task.cancelled()
    >>> sorted(set(nondet(lambda: aio.run(interrupted()))()))
    [False, True]
    """
    loop = our_loop("later")
    if longest is not None:
        _check_longest(loop, longest)
    elif always:
        longest = math.inf
    if not callable(callback) or inspect.iscoroutinefunction(callback):
        loop.refuse(
            f"aio.later needs a plain function to call, not {show(callback)}: write aio.later(task.cancel), "
            "or aio.later(lambda: asyncio.create_task(...))",
        )

    def call() -> None:
        if inspect.iscoroutine(result := callback()):
            result.close()
            message = "the function given to aio.later returned a coroutine: wrap that in asyncio.create_task"
            raise UsageError(message, location)

    location = running_line()
    name = f"{name_of_callback(callback) if label is None else label} happens"
    loop.scheduler.add_event(Callback(name, location, asyncio.Handle(call, (), loop), loop.main, longest))
