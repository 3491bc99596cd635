"""The timers of a loop, in the order of their deadlines and then of their making."""

import asyncio
import heapq
import math
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from nondet.base.locations import Location


@dataclass(order=True, slots=True)
class Timer:
    """A call that waits for its time."""

    when: float
    number: int
    handle: asyncio.TimerHandle = field(compare=False)
    owner: asyncio.Task[Any] | None = field(compare=False)
    location: Location = field(compare=False)


class Timers:
    """A heap of timers."""

    def __init__(self) -> None:
        self.heap: list[Timer] = []
        self._numbers = count()

    def add(self, handle: asyncio.TimerHandle, owner: asyncio.Task[Any] | None, location: Location) -> None:
        if handle.when() < math.inf:
            heapq.heappush(self.heap, Timer(handle.when(), next(self._numbers), handle, owner, location))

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
