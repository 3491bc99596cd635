"""The timers of a loop, in the order of their deadlines and then of their making."""

import asyncio
import heapq
import math
from dataclasses import dataclass, field
from itertools import count

from nondet.base.locations import Location


@dataclass(order=True, slots=True)
class Timer:
    """A call that waits for its time."""

    when: float
    number: int
    handle: asyncio.TimerHandle = field(compare=False)
    owner: str = field(compare=False)
    """The title of the task that has set it."""
    location: Location = field(compare=False)


class Timers:
    """A heap of timers."""

    def __init__(self) -> None:
        self.heap: list[Timer] = []
        self._numbers = count()

    def add(self, when: float, handle: asyncio.TimerHandle, owner: str, location: Location) -> None:
        if when < math.inf:
            heapq.heappush(self.heap, Timer(when, next(self._numbers), handle, owner, location))

    def deadlines(self) -> set[float]:
        return {timer.when for timer in self.heap if not timer.handle.cancelled()}

    def next_deadline(self) -> float:
        heap = self.heap
        while heap and heap[0].handle.cancelled():
            heapq.heappop(heap)
        return heap[0].when if heap else math.inf

    def take_due(self, now: float) -> list[Timer]:
        due = []
        while self.heap and self.next_deadline() <= now:
            due.append(heapq.heappop(self.heap))
        return due

    def clear(self) -> None:
        self.heap.clear()
