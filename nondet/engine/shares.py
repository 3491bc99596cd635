"""Estimate how much of a search is done, as if all the options of a choice took the same time."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from nondet.engine.plugins import Plugin
from nondet.engine.points import ENDLESS, ChoicePoint

T = TypeVar("T")

NEGLIGIBLE = 0.01
"""A choice over an iterator makes the share unknown, unless less than this much of the tree lies below it."""
_SAMPLES = 64


class Estimate(Plugin):
    """A strategy's own measure of how much is done, where the place of the last node would not tell."""

    def __init__(self, share_done: Callable[[], float | None] = lambda: None) -> None:
        self.share_done = share_done


class _Weighted(NamedTuple):
    """A choice, with the share of the tree that lies below each of its options, or None if that is unknown."""

    point: ChoicePoint
    weight: float | None


def _weighted_lineage(point: ChoicePoint) -> Iterator[_Weighted]:
    weight = 1.0
    for above in point.lineage():
        if above.size == ENDLESS:
            yield _Weighted(above, None if weight > NEGLIGIBLE else 0.0)
            return
        weight /= above.size
        yield _Weighted(above, weight)


def share_before(point: ChoicePoint) -> float | None:
    """Return the share that a depth-first search has done when it is at this choice."""
    done = 0.0
    for above, weight in _weighted_lineage(point):
        if weight is None:
            return None
        done += weight * max(above.next - 1, 0)
    return done


def share_outside(queue: Sequence[T], point_of: Callable[[T], object] = lambda item: item) -> float | None:
    """Return the share that is not below any choice point in a queue, judging by a sample.

    Another thread may be changing the queue. `point_of` gives an item's choice point, if it has one.
    """
    size, left = len(queue), []
    try:
        sample = [point_of(queue[i]) for i in range(0, size, size // _SAMPLES + 1)]
    except IndexError:  # The queue has shrunk meanwhile.
        return None
    for point in sample:
        if isinstance(point, ChoicePoint) and not point.is_root:
            *_, last = _weighted_lineage(point)
            if last.weight is None:
                return None
            left.append(last.weight * (point.untried() or 0))
    return max(1 - size * sum(left) / len(left), 0) if left else None
