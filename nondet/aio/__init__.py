"""Run ordinary asyncio code under every schedule that asyncio's own loop could give it.

`Loop` is asyncio's `BaseEventLoop` with the `Scheduler` in place of `_run_once`. asyncio runs a turn's events after its
ready callbacks, so the scheduler chooses them only then, and offers none where the next turn would give the same order.
The end of an `io` is chosen a turn later still, where its task would wake (`gaps`). Once there are threads, the loop's
own takes turns with them (`inbox`).

`tests/aio/oracle.py` compares the outcomes with those of every placement of the events on asyncio's own loop.
"""

from nondet.aio.linearizability import linearizable
from nondet.aio.outside import io, later
from nondet.aio.runner import run

__all__ = ["io", "later", "linearizable", "run"]
