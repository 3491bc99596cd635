"""The places in the ready queue at which a task may wake from `aio.io`.

An `io` ends in one turn, and its task wakes in the next. In between, only cancelling the task or looking at
its future can tell that it has ended. So the scheduler leaves a gap in the queue, and chooses who wakes there
when it gets there. By then it knows whether anything else is waiting to run. If not, waking later gives the
same order, and there is nothing to choose. That saves a factor of two for nearly every `io`.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from nondet.aio.events import Reply
from nondet.aio.inbox import in_one_piece


@dataclass(slots=True)
class Gap:
    """A place in the next turn."""

    position: int
    """The number of the turn's callbacks that come before it."""
    candidates: list[Reply]
    """Those that may have ended, with their wake-up here."""
    ended: dict[Reply, list[asyncio.Handle]] = field(default_factory=dict)
    """Those that have been seen to, with the callbacks that wake their tasks."""


class Gaps(deque[Gap]):
    """The gaps that the loop has not passed, in order."""

    def __init__(self, ready: deque[asyncio.Handle]) -> None:
        self._ready = ready
        self.wake_ups = 0
        """How many are certain."""

    def open(self, candidates: list[Reply]) -> None:
        """Leave a gap at the end of the queue."""
        if self and self[-1].position == len(self._ready) and not self[-1].ended:
            self.pop()
        if candidates:
            self.append(Gap(len(self._ready), candidates))

    def end(self, reply: Reply) -> list[asyncio.Handle]:
        """End an `io`, and return the callbacks that wake its task in place of queueing them."""
        ready = self._ready
        handles: list[asyncio.Handle] = []
        length = len(ready)
        in_one_piece(reply.happen)
        while len(ready) > length:
            handles.insert(0, ready.pop())
        return handles

    def settle(self, reply: Reply, choose: Callable[[Sequence[str]], int]) -> bool:
        """Decide whether an `io` has ended, since the program is about to find out. Return True if so."""
        gaps = [gap for gap in self if reply in gap.candidates]
        if not gaps or not reply.is_wanted():
            return False
        for gap in gaps:
            gap.candidates.remove(reply)
        if index := choose([f"{reply.name} later", *[f"{reply.name} just before this"] * len(gaps)]):
            gaps[index - 1].ended[reply] = self.end(reply)
            self.wake_ups += 1
        return index > 0

    def close_all(self) -> None:
        """Put the wake-ups that are certain back in the queue, and forget the rest."""
        self.wake_ups = 0
        while self:
            for handles in self.popleft().ended.values():
                self._ready.extend(handles)
