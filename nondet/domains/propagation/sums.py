"""Propagators for sums of whole numbers."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from nondet.domains.propagation.network import Cells, Contradiction, Gap, Propagation, Propagator
from nondet.domains.propagation.stores import Consecutive, Interval, Ladder, Numeric

_MAX_PAIRED = 8
_MAX_SHIFT = 4096


class Term(NamedTuple):
    """A number that is not yet known, times a factor that is not 0."""

    factor: int
    numeric: Numeric

    def reach(self, cells: Cells) -> tuple[int, int]:
        factor, numeric = self
        low, high = numeric.bounds(cells)
        return (factor * low, factor * high) if factor > 0 else (factor * high, factor * low)

    def clamp(self, propagation: Propagation, low: int, high: int) -> None:
        factor, numeric = self
        if factor < 0:
            factor, low, high = -factor, -high, -low
        numeric.clamp(propagation, -(-low // factor), high // factor)


class Terms:
    """A sum. Most terms of real models have just two values, and those are read without a call."""

    def __init__(self, terms: Sequence[Term], initial: Cells) -> None:
        self.all, self._base = terms, 0
        self._switches: list[tuple[int, int, int, int]] = []
        """The slot, the masks of the lesser and of the greater value, and the rise from one to the other."""
        self._others: list[Term] = []
        for term in terms:
            if len(rungs := _rungs(term.numeric, initial)) == 2:
                (first, lesser), (second, greater) = rungs if term.factor > 0 else reversed(rungs)
                self._switches.append((term.numeric.slot, lesser, greater, term.factor * (second - first)))
                self._base += term.factor * first
            elif len(rungs) == 1:
                self._base += term.factor * rungs[0][0]
            else:
                self._others.append(term)
        self._highest_rise = max((rise for *_, rise in self._switches), default=0)

    def reach(self, cells: Cells) -> tuple[int, int]:
        """Return the least that the sum can be, and the most."""
        least = most = self._base
        for slot, lesser, greater, rise in self._switches:
            if (left := cells[slot]) & greater:
                most += rise
                if not left & lesser:
                    least += rise
        for factor, numeric in self._others:
            low, high = numeric.bounds(cells)
            least += factor * (low if factor > 0 else high)
            most += factor * (high if factor > 0 else low)
        return least, most

    def confine(self, low: int, high: int, propagation: Propagation) -> None:
        """Rule out what would take the sum beyond these ends."""
        cells = propagation.cells
        least, most = self.reach(cells)
        room_up, room_down = high - least, most - low
        room = room_up if room_up < room_down else room_down
        if room < 0 or low > high:
            raise Contradiction
        if most - least <= room:
            return
        # Terms may share a cell, so all are read before any is narrowed.
        reaches = [(term, *term.reach(cells)) for term in self._others] if self._others else ()
        if self._highest_rise > room:
            for slot, kept in [
                (slot, (lesser if rise <= room_down else 0) | (greater if rise <= room_up else 0))
                for slot, lesser, greater, rise in self._switches
                if rise > room and cells[slot] & lesser and cells[slot] & greater
            ]:
                propagation.narrow(slot, cells[slot] & kept)
        for term, smallest, largest in reaches:
            if largest - smallest > room:
                term.clamp(propagation, largest - room_down, smallest + room_up)

    def avoid(self, number: int, propagation: Propagation) -> None:
        """Once just one term is loose, rule out the value that would make the sum this number."""
        loose = None
        for term in self.all:
            low, high = term.numeric.bounds(propagation.cells)
            if low == high:
                number -= term.factor * low
            elif loose is None:
                loose = term
            else:
                return
        if loose is None:
            if not number:
                raise Contradiction
        elif not number % loose.factor:
            loose.numeric.exclude(propagation, number // loose.factor)

    def gaps(self, cells: Cells, low: int, high: int) -> Iterator[Gap]:
        """Give what these ends say of pairs of wide terms with opposite factors."""
        least, most = self.reach(cells)
        wide = [term for term in self._others if isinstance(term.numeric, Interval)]
        for plus, minus in permutations(wide[:_MAX_PAIRED], 2):
            if plus.factor == -minus.factor > 0:
                (a, b), (c, d) = plus.reach(cells), minus.reach(cells)
                yield Gap(plus.numeric.slot, minus.numeric.slot, -((high - (least - a - c)) // plus.factor))
                yield Gap(minus.numeric.slot, plus.numeric.slot, -((most - b - d - low) // plus.factor))


def _rungs(numeric: Numeric, initial: Cells) -> Sequence[tuple[int, int]]:
    """Return each number with its mask, rising, or nothing if that is not worth the time."""
    if isinstance(numeric, Consecutive) and initial[numeric.slot].bit_count() == 2:
        return [(number, 1 << number - numeric.offset) for number in numeric.bounds(initial)]
    return numeric.rungs if isinstance(numeric, Ladder) else ()


class Flagged:
    """A flag that tells whether a sum is within some ends. They are equal, or one of them is out of reach."""

    def __init__(self, terms: Terms, low: int, high: int, flag: Numeric, initial: Cells) -> None:
        self._terms, self._low, self._high, self._flag = terms, low, high, flag
        least, most = terms.reach(initial)
        self._outside = (high + 1, most) if low <= least else (least, low - 1) if high >= most else None
        assert self._outside is not None or low == high

    def propagate(self, propagation: Propagation) -> None:
        terms, low, high = self._terms, self._low, self._high
        must, may = self._flag.bounds(propagation.cells)
        if must:
            terms.confine(low, high, propagation)
        elif may:
            least, most = terms.reach(propagation.cells)
            if least > high or most < low:
                self._flag.exclude(propagation, 1)
            elif low <= least and most <= high:
                self._flag.exclude(propagation, 0)
        elif self._outside is None:
            terms.avoid(low, propagation)
        else:
            terms.confine(*self._outside, propagation)

    def gaps(self, cells: Cells) -> Iterator[Gap]:
        must, may = self._flag.bounds(cells)
        if ends := (self._low, self._high) if must else None if may else self._outside:
            yield from self._terms.gaps(cells, *ends)


def by_shifting(terms: Sequence[Term], total: int) -> Propagator | None:
    """Return a propagator that also carries holes over, if this equation is x = y + n or x + y = z + n."""
    runs = [(factor, view) for factor, view in terms if isinstance(view, Consecutive) and abs(factor) == 1]
    if not len(terms) == len({run.slot for _, run in runs}) in (2, 3):
        return None
    sign = 1 if sum(factor for factor, _ in runs) >= 0 else -1
    added = [run.slot for factor, run in runs if factor == sign]
    if len(taken := [run.slot for factor, run in runs if factor != sign]) != 1:
        return None
    shift = sign * (sum(factor * run.offset for factor, run in runs) - total)
    if abs(shift) > _MAX_SHIFT:
        return None
    if len(added) == 1:
        return lambda propagation: _match(propagation, added[0], taken[0], shift)
    return _addition(added[0], added[1], taken[0], shift)


def _match(propagation: Propagation, source: int, target: int, shift: int) -> bool:
    """The place of the target's bit is that of the source's, plus the shift."""
    if shift < 0:
        source, target, shift = target, source, -shift
    cells = propagation.cells
    kept = cells[source] & cells[target] >> shift
    if kept != cells[source]:
        propagation.narrow(source, kept)
    if kept << shift != cells[target]:
        propagation.narrow(target, kept << shift)
    return True


def _addition(first: int, second: int, result: int, shift: int) -> Propagator:
    """The place of the result's bit is the sum of the places of the other two, plus the shift."""

    def propagate(propagation: Propagation) -> bool:
        cells = propagation.cells
        a, b, c = cells[first], cells[second], cells[result]
        if not a & (a - 1):
            return _match(propagation, second, result, a.bit_length() - 1 + shift)
        if not b & (b - 1):
            return _match(propagation, first, result, b.bit_length() - 1 + shift)
        # These count places from 1, so that c = a + b + extra.
        low_a, low_b, low_c = (a & -a).bit_length(), (b & -b).bit_length(), (c & -c).bit_length()
        high_a, high_b, high_c, extra = a.bit_length(), b.bit_length(), c.bit_length(), shift - 1
        if low_a + low_b + extra > low_c or high_a + high_b + extra < high_c:
            propagation.narrow(result, _between(c, low_a + low_b + extra, high_a + high_b + extra))
        if low_c - high_b - extra > low_a or high_c - low_b - extra < high_a:
            propagation.narrow(first, _between(a, low_c - high_b - extra, high_c - low_b - extra))
        if low_c - high_a - extra > low_b or high_c - low_a - extra < high_b:
            propagation.narrow(second, _between(b, low_c - high_a - extra, high_c - low_a - extra))
        return False

    return propagate


def _between(bits: int, first: int, last: int) -> int:
    """Keep the bits from one place to another, counting from 1."""
    if first > 1:
        bits = bits >> (first - 1) << (first - 1)
    return bits & ((1 << last) - 1) if last > 0 else 0
