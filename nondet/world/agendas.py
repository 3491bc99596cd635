"""The options that a scheduler's choices are still to try.

A scheduler may learn only later that an option is worth trying, and some options take a *switch*: a preemption or a
delay. A depth-first search tries each when it comes back to its choice. With a `Frontier` attached, they wait there
instead, so that those with the fewest switches on their path can go first.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from nondet.engine.plugins import Plugin, Schedule
from nondet.engine.points import ChoicePoint

_MOST_WAITING = 20_000


class _Option(NamedTuple):
    """One that waits to be tried."""

    point: ChoicePoint
    rank: int


class Queue:
    """The waiting options of one tree."""

    def __init__(self, root: ChoicePoint, is_cautious: bool = False) -> None:
        self.is_cautious = is_cautious
        """Whether its reduction keeps, of each class of schedules, one with as few switches as any."""
        self._by_switches: defaultdict[int, deque[_Option]] = defaultdict(deque)
        self.size = self.runs = 0
        self.done_below = 0
        """All that had fewer switches than this have been tried, at some time."""
        self.add(root, 0, 0)

    @property
    def is_full(self) -> bool:
        return self.size > _MOST_WAITING

    def add(self, point: ChoicePoint, rank: int, switches: int) -> None:
        self._by_switches[switches].append(_Option(point, rank))
        self.size += 1

    def take(self) -> ChoicePoint:
        """Return a choice with just one option left to try. A full queue goes depth first, to save the memory."""
        self.done_below = max(self.done_below, fewest := min(self._by_switches))
        waiting = self._by_switches[switches := max(self._by_switches) if self.is_full else fewest]
        point, rank = waiting.pop() if self.is_full else waiting.popleft()
        if not waiting:
            del self._by_switches[switches]
        self.size, self.runs = self.size - 1, self.runs + 1
        point.next, point.stop = rank, rank + 1
        return point


class Frontier(Plugin):
    """Takes the options that are to wait."""

    queue: Queue
    """That of the tree which is being explored."""

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        if (
            type(label) is Schedule
            and label.rare
            and point.stop - point.next == point.size
            and not self.queue.is_full
        ):
            point.stop -= label.rare
            for rank in range(point.stop, point.size):
                self.queue.add(point, rank, label.switches + 1)


class Agenda:
    """The options that a lazy choice is to try, which can be added to by any run below it."""

    __slots__ = ("_order", "_point", "_queue", "_switches")

    def __init__(
        self, point: ChoicePoint, order: list[int], switches: Sequence[int], queue: Queue | None
    ) -> None:
        """`switches` has, for each option, how many the path would then have."""
        self._point, self._order, self._switches, self._queue = point, order, switches, queue

    def __contains__(self, index: int) -> bool:
        return index in self._order

    def before(self, index: int) -> list[int]:
        """Return the options that were added before this one. Their branches cover what starts with them."""
        return self._order[: self._order.index(index)]

    def add(self, index: int) -> None:
        if index not in self._order:
            self._order.append(index)
            if self._queue is None:
                self._point.stop += 1
            else:
                self._queue.add(self._point, len(self._order) - 1, self._switches[index])
