"""How a domain is kept in its cell: as a bit for each value, or as the bounds of a wide range.

A `Store` reads and narrows a domain by its values, and a `Numeric` by their size. An attribute has no cell
of its own to keep in step: each of its values stands for a mask of its owner's bits.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from operator import or_
from typing import Any, TypeAlias, TypeVar

from nondet.domains.modelling.exact import is_number
from nondet.domains.modelling.values import MAX_LISTED, typed
from nondet.domains.propagation.network import Cells, Contradiction, Network, Propagation, View

K = TypeVar("K", bound=Hashable)

MAX_BITS = 1024
"""The widest range that gets a bit for each value, unless a rule cannot do without."""

_NO_HOLES: frozenset[int] = frozenset()


def masks_by(keys: Iterable[K], bits: Iterable[int]) -> dict[K, int]:
    """Join the bits that have equal keys."""
    masks: dict[K, int] = {}
    for key, bit in zip(keys, bits, strict=True):
        masks[key] = masks.get(key, 0) | bit
    return masks


class Listed(View):
    """A store in which each value has a mask of the cell's bits."""

    def __init__(self, slot: int, masks: dict[Hashable, int]) -> None:
        self.slot, self.masks = slot, masks
        self.pair: tuple[Any, ...] = ()
        """For an attribute of two values: their masks, and all that `values` can return."""

    def values(self, cells: Cells) -> tuple[Any, ...]:
        """Return the values that are left, in their first order."""
        left = cells[self.slot]
        return tuple([value for value, mask in self.masks.items() if mask & left])

    def only(self, cells: Cells) -> Any:
        """Return the one value that is left of a variable that is no attribute."""
        left = cells[self.slot]
        for value, bit in self.masks.items():
            if bit == left:
                return value
        raise AssertionError("several values are left")

    def size(self, cells: Cells) -> int:
        return int.bit_count(cells[self.slot])

    def select(self, values: Iterable[Any]) -> Any:
        """Return some values in the form that `keep` and `remove` take."""
        masks = self.masks
        return sum({masks.get(value, 0) for value in values})

    def keep(self, propagation: Propagation, selection: int) -> None:
        if (left := propagation.cells[self.slot]) & ~selection:
            propagation.narrow(self.slot, left & selection)

    def remove(self, propagation: Propagation, selection: int) -> None:
        if lost := (left := propagation.cells[self.slot]) & selection:
            propagation.narrow(self.slot, left ^ lost)


class Attribute(Listed):
    """A view of another store's cell. Values that are equal but of different types, as 1 and True, stay apart."""

    def __init__(self, owner: Listed, values: Sequence[Hashable]) -> None:
        super().__init__(owner.slot, masks_by(values, owner.masks.values()))
        self._entries = list(self.masks.items())
        if len(types := set(map(type, values))) > 1 or any(issubclass(each, tuple) for each in types):
            apart = masks_by(map(typed, values), owner.masks.values())
            self._entries = [(value, mask) for (value, _), mask in apart.items()]
        self.watched_masks = [mask for _, mask in self._entries]
        if len(self._entries) == 2:
            (first, mask), (second, other_mask) = self._entries
            self.pair = mask, other_mask, (first,), (second,), (first, second)

    def values(self, cells: Cells) -> tuple[Any, ...]:
        left = cells[self.slot]
        return tuple([value for value, mask in self._entries if mask & left])

    def size(self, cells: Cells) -> int:
        return len(self.values(cells))

    def select_as_typed(self, values: Iterable[Any]) -> Any:
        """Select among this attribute's own values, so that True does not bring 1 along."""
        if len(self._entries) == len(self.masks):
            return self.select(values)
        wanted = set(map(typed, values))
        return sum(mask for value, mask in self._entries if typed(value) in wanted)


class Consecutive(View):
    """Consecutive numbers in consecutive bits. Bit 0 would stand for `offset`."""

    def __init__(self, slot: int, offset: int) -> None:
        self.slot, self.offset = slot, offset

    def bounds(self, cells: Cells) -> tuple[int, int]:
        left, below = cells[self.slot], self.offset - 1
        return (left & -left).bit_length() + below, left.bit_length() + below

    def has(self, cells: Cells, number: int) -> bool:
        return number >= self.offset and bool(cells[self.slot] >> (number - self.offset) & 1)

    def numbers(self, cells: Cells) -> list[int]:
        low, high = self.bounds(cells)
        return [number for number in range(low, high + 1) if self.has(cells, number)]

    def clamp(self, propagation: Propagation, low: int, high: int) -> None:
        kept = left = propagation.cells[self.slot]
        if (count := high - self.offset + 1) < left.bit_length():
            kept = left & ((1 << count) - 1) if count > 0 else 0
        if (skipped := low - self.offset) > 0:
            kept = kept >> skipped << skipped
        if kept != left:
            propagation.narrow(self.slot, kept)

    def exclude(self, propagation: Propagation, number: int) -> None:
        if self.has(propagation.cells, number):
            propagation.narrow(self.slot, propagation.cells[self.slot] ^ 1 << (number - self.offset))


class Ladder(View):
    """Any numbers, each with a mask of the cell's bits."""

    def __init__(self, slot: int, masks: dict[int, int]) -> None:
        self.slot, self._masks = slot, masks
        self.rungs, self.watched_masks = sorted(masks.items()), list(masks.values())

    def bounds(self, cells: Cells) -> tuple[int, int]:
        left = cells[self.slot]
        for low, mask in self.rungs:  # noqa: B007
            if mask & left:
                break
        for high, mask in reversed(self.rungs):  # noqa: B007
            if mask & left:
                break
        return low, high

    def has(self, cells: Cells, number: int) -> bool:
        return bool(cells[self.slot] & self._masks.get(number, 0))

    def numbers(self, cells: Cells) -> list[int]:
        return [number for number, mask in self.rungs if mask & cells[self.slot]]

    @cached_property
    def _rising(self) -> list[int]:
        return [number for number, _ in self.rungs]

    @cached_property
    def _below(self) -> list[int]:
        """For each rung, and for the top, the mask of all the rungs under it."""
        return list(accumulate((mask for _, mask in self.rungs), or_, initial=0))

    def clamp(self, propagation: Propagation, low: int, high: int) -> None:
        rising, below, left = self._rising, self._below, propagation.cells[self.slot]
        kept = left & below[bisect_right(rising, high)] & ~below[bisect_left(rising, low)]
        if kept != left:
            propagation.narrow(self.slot, kept)

    def exclude(self, propagation: Propagation, number: int) -> None:
        if lost := (left := propagation.cells[self.slot]) & self._masks.get(number, 0):
            propagation.narrow(self.slot, left ^ lost)


class Interval(View):
    """A range of any width. Its cell holds the least number left, the greatest, and a set of holes."""

    pair = ()

    def __init__(self, network: Network, values: range) -> None:
        self.step, self.is_falling = abs(values.step), values.step < 0
        self.slot = network.add_slot((*sorted([values[0], values[-1]]), _NO_HOLES))
        network.can_creep = True

    def bounds(self, cells: Cells) -> tuple[int, int]:
        low, high, _ = cells[self.slot]
        return low, high

    def has(self, cells: Cells, number: int) -> bool:
        low, high, holes = cells[self.slot]
        return low <= number <= high and not (number - low) % self.step and number not in holes

    def numbers(self, cells: Cells) -> Sequence[int]:
        """Where there are too many to list, the holes are given too."""
        low, high, holes = cells[self.slot]
        between = range(low, high + 1, self.step)
        if not holes or (high - low) // self.step >= MAX_LISTED:
            return between
        return [number for number in between if number not in holes]

    def values(self, cells: Cells) -> Sequence[int]:
        numbers = self.numbers(cells)
        ordered = numbers[::-1] if self.is_falling else numbers
        return ordered if numbers[MAX_LISTED:] else tuple(ordered)

    def only(self, cells: Cells) -> int:
        return self.bounds(cells)[0]

    def size(self, cells: Cells) -> int:
        low, high, holes = cells[self.slot]
        count: int = (high - low) // self.step + 1
        return count - sum([low < hole < high for hole in holes])

    def clamp(self, propagation: Propagation, low: int, high: int) -> None:
        least, most, holes = propagation.cells[self.slot]
        if low > least or high < most:
            step = self.step
            low = low + (least - low) % step if low > least else least
            high = high - (high - most) % step if high < most else most
            self._set(propagation, low, high, holes)

    def exclude(self, propagation: Propagation, number: int) -> None:
        self.remove(propagation, (number,))

    def select(self, values: Iterable[Any]) -> Any:
        if isinstance(values, range) and values.step == 1:
            return values
        return frozenset(int(value) for value in values if is_number(value) and value == int(value))

    def keep(self, propagation: Propagation, selection: frozenset[int] | range) -> None:
        if isinstance(selection, range):
            self.clamp(propagation, selection.start, selection.stop - 1)
            return
        cells = propagation.cells
        if not (kept := [number for number in selection if self.has(cells, number)]):
            raise Contradiction
        self.clamp(propagation, min(kept), max(kept))
        if not (numbers := self.numbers(cells))[MAX_LISTED:]:
            self.remove(propagation, [number for number in numbers if number not in selection])

    def remove(self, propagation: Propagation, selection: Iterable[int]) -> None:
        low, high, holes = propagation.cells[self.slot]
        if isinstance(selection, range):
            if selection.start <= low:
                return self.clamp(propagation, selection.stop, high)
            if selection.stop > high:
                return self.clamp(propagation, low, selection.start - 1)
            selection = selection[:MAX_LISTED]
        if lost := [number for number in selection if self.has(propagation.cells, number)]:
            self._set(propagation, low, high, holes.union(lost))

    def _set(self, propagation: Propagation, low: int, high: int, holes: frozenset[int]) -> None:
        while low in holes:
            low += self.step
        while high in holes:
            high -= self.step
        if low > high:
            raise Contradiction
        propagation.narrow(self.slot, (low, high, holes if low < high else _NO_HOLES))


Store: TypeAlias = Listed | Interval
"""A domain by its values: it has `values`, `size`, `select`, `keep` and `remove`."""

Numeric: TypeAlias = Consecutive | Ladder | Interval
"""A domain of whole numbers by their size: it has `bounds`, `has`, `numbers`, `clamp` and `exclude`."""


def numbered(store: Listed, numbers: Sequence[int]) -> Numeric:
    """Return the view of a store that has one of these numbers for each of its values."""
    masks = masks_by(numbers, store.masks.values())
    offsets = {number + 1 - bit.bit_length() for number, bit in masks.items()}
    if len(masks) == len(numbers) and len(offsets) == 1:
        return Consecutive(store.slot, offsets.pop())
    return Ladder(store.slot, masks)
