"""The order of `shuffled`. Users keep seeds, so it must never change."""

import os

from nondet.base.plain import sort_key
from nondet.engine.budget import UNLIMITED, Budget
from nondet.engine.plugins import Plugin, Priority, Skipping
from nondet.engine.points import ChoicePoint
from nondet.strategies.depth_first import too_wide

_WORD = 2**64 - 1


def _mix(key: int, number: int) -> int:
    """Scramble with the finaliser of Steele, Lea and Flood's SplitMix64, which no Python release alters."""
    key = (key + (number + 1) * 0x9E3779B97F4A7C15) & _WORD
    key = ((key ^ key >> 30) * 0xBF58476D1CE4E5B9) & _WORD
    key = ((key ^ key >> 27) * 0x94D049BB133111EB) & _WORD
    return key ^ key >> 31


class _Shuffle:
    """A Fisher-Yates shuffle that goes only as far as it is read."""

    def __init__(self, key: int, size: int) -> None:
        self.key, self._size, self._done = key, size, 0
        self._moved: dict[int, int] = {}

    def __getitem__(self, rank: int) -> int:
        moved = self._moved
        while (here := self._done) <= rank:
            there = here + _mix(~self.key, here) % (self._size - here)
            moved[here], moved[there] = moved.get(there, there), moved.get(here, here)
            self._done += 1
        return moved[rank]


def nth_seed(seed: int, number: int) -> int:
    """Return one of the seeds that a seed stands for."""
    return _mix(seed, number)


def seed_of(value: object) -> int:
    """Return the number that a user's plain value stands for. For None, draw one."""
    import hashlib  # It takes a noticeable time to import, and most programs never need it.

    text = os.urandom(16) if value is None else repr(sort_key(value)).encode()
    return int.from_bytes(hashlib.sha256(text).digest()[:8])


class Shuffler(Plugin):
    """Orders each choice by the seed and the path alone."""

    priority, skipping, reads_labels = Priority.REORDERS, Skipping.BY_PATH, False

    def __init__(self, seed: int, budget: Budget) -> None:
        self._seed, self._budget = seed, budget
        # An endless iterator would fill the memory, so only a number of nodes lifts the guard on those.
        self._most_to_read = max(Budget.max_width, 0 if budget.max_nodes >= UNLIMITED else budget.max_nodes)

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        widest = self._budget.max_width if point.stream is None else self._most_to_read
        point.list_options(self._most_to_read)
        if point.stop > widest:
            raise too_wide(widest)
        above = point.parent.order
        key = _mix(above.key if isinstance(above, _Shuffle) else self._seed, point.index)
        point.order = _Shuffle(key, point.stop)
