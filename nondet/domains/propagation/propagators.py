"""Propagators for rules about values as they are. Each function here returns one."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import pairwise, product
from operator import itemgetter
from typing import Any

from nondet.domains.modelling.slips import is_true
from nondet.domains.modelling.values import MAX_LISTED
from nondet.domains.propagation.network import Contradiction, Propagation, Propagator
from nondet.domains.propagation.stores import Attribute, Listed, Numeric, Store

MAX_COMBINATIONS = 5000
"""The most that a predicate is tried on in one go."""
_MAX_MEMO = 20_000


def all_different(slots: Sequence[int], given: int) -> Propagator:  # noqa: C901 (an inner loop of propagation)
    """Take fixed values from the others; and if every value is needed, fix one that has a single place.

    `given` has the values of the variables that never had another. Their slots are left out.
    """
    size = len(slots) + given.bit_count()
    gather = itemgetter(*slots) if len(slots) > 1 else lambda cells: [cells[slot] for slot in slots]

    def propagate(propagation: Propagation) -> bool:  # noqa: C901 (an inner loop of propagation)
        bits = propagation.cells
        while True:
            fixed, once, twice = given, 0, 0
            for left in gather(bits):
                if left & (left - 1):
                    twice |= once & left
                    once |= left
                elif fixed & left:
                    raise Contradiction
                else:
                    fixed |= left
            if (spare := (once | fixed).bit_count() - size) < 0:
                raise Contradiction
            lone = 0 if spare else once & ~(twice | fixed)
            if not (lone or once & fixed):
                return True
            again, touched = False, lone | once & fixed
            for slot in slots:
                if (left := bits[slot]) & touched and left & (left - 1):
                    if needed := left & lone:
                        if needed & (needed - 1):
                            raise Contradiction
                        left, again = needed, True
                    else:
                        left &= ~fixed
                        again = again or not left & (left - 1)
                    propagation.narrow(slot, left)
            if not again:
                return True

    return propagate


def ascending(slots: Sequence[int]) -> Propagator:
    """Keep variables in the order of their values' bits."""
    pairs = list(pairwise(slots))

    def propagate(propagation: Propagation) -> bool:
        bits = propagation.cells
        for low, high in pairs:
            if lost := bits[high] & (bits[low] ^ (bits[low] - 1)):
                propagation.narrow(high, bits[high] ^ lost)
        for low, high in reversed(pairs):
            if bits[low] >> (top := bits[high].bit_length() - 1):
                propagation.narrow(low, bits[low] & ((1 << top) - 1))
        return True

    return propagate


def distinct(stores: Sequence[Store]) -> Propagator:
    """Take fixed values from the others. This serves stores that share no bits."""

    def propagate(propagation: Propagation) -> None:
        cells = propagation.cells
        fixed: set[Hashable] = set()
        loose = []
        for store in stores:
            if store.size(cells) > 1:
                loose.append(store)
            else:
                fixed.update(store.values(cells))
        if len(fixed) + len(loose) < len(stores):
            raise Contradiction
        for store in loose:
            store.remove(propagation, store.select(fixed))

    return propagate


def equal_values(left: Listed, right: Listed) -> Propagator:
    """Keep the values that both have."""
    pairs = _shared_masks(left, right)

    def propagate(propagation: Propagation) -> None:
        here, there = propagation.cells[left.slot], propagation.cells[right.slot]
        possible = [(mask, other) for mask, other in pairs if mask & here and other & there]
        left.keep(propagation, sum([mask for mask, _ in possible]))
        right.keep(propagation, sum([other for _, other in possible]))

    return propagate


def same(left: Listed, right: Listed, flag: Numeric) -> Propagator:
    """The flag tells whether two stores have equal values."""
    pairs, make_equal = _shared_masks(left, right), equal_values(left, right)

    def propagate(propagation: Propagation) -> None:
        cells = propagation.cells
        must, may = flag.bounds(cells)
        if must:
            make_equal(propagation)
            return
        here, there = cells[left.slot], cells[right.slot]
        possible = [(mask, other) for mask, other in pairs if mask & here and other & there]
        if not possible:
            flag.exclude(propagation, 1)
        elif len(possible) == 1:
            [(mask, other)] = possible
            is_left_fixed, is_right_fixed = not here & ~mask, not there & ~other
            if is_left_fixed and is_right_fixed:
                flag.exclude(propagation, 0)
            elif is_left_fixed and not may:
                right.remove(propagation, other)
            elif is_right_fixed and not may:
                left.remove(propagation, mask)

    return propagate


def _shared_masks(left: Listed, right: Listed) -> list[tuple[int, int]]:
    return [(mask, right.masks[value]) for value, mask in left.masks.items() if value in right.masks]


def table(stores: Sequence[Listed], rows: Sequence[Sequence[Any]]) -> Propagator:
    """Keep the values that some possible row has. Sets of rows are integers too."""
    columns = [
        (store.slot, _supports(store, [row[position] for row in rows]), dict[int, int]())
        for position, store in enumerate(stores)
    ]
    is_settled = len({store.slot for store in stores}) == len(stores)

    def propagate(propagation: Propagation) -> bool:
        bits, possible = propagation.cells, -1
        for slot, supports, memo in columns:
            if (allowed := memo.get(left := bits[slot])) is None:
                if len(memo) > 1000:
                    memo.clear()
                allowed = memo[left] = sum([having for mask, having in supports if mask & left])
            possible &= allowed
        if not possible or not rows:
            raise Contradiction
        for slot, supports, _ in columns:
            left = bits[slot]
            if left & (left - 1) and left & (
                lost := sum([m for m, having in supports if not having & possible])
            ):
                propagation.narrow(slot, left & ~lost)
        return is_settled

    return propagate


def _supports(store: Listed, column: Sequence[Any]) -> list[tuple[int, int]]:
    """Return the mask of each value, and the set of the rows that have it."""
    found = {value: bytearray(len(column) // 8 + 1) for value in store.masks}
    for number, value in enumerate(column):
        if (having := found.get(value)) is not None:
            having[number >> 3] |= 1 << (number & 7)
    return [(store.masks[value], int.from_bytes(having, "little")) for value, having in found.items()]


def predicate(holds: Callable[..., object], stores: Sequence[Store]) -> Propagator:
    """Try every combination of values, once there are few enough."""
    memo: dict[tuple[Hashable, ...], list[Any]] = {}
    selectors = [store.select_as_typed if isinstance(store, Attribute) else store.select for store in stores]

    def propagate(propagation: Propagation) -> None:
        cells = propagation.cells
        key = tuple([cells[store.slot] for store in stores])
        if (selections := memo.get(key)) is None:
            sizes = [store.size(cells) for store in stores]
            if math.prod(sizes) > max(MAX_COMBINATIONS, min(max(sizes), MAX_LISTED)):
                return
            options = [store.values(cells) for store in stores]
            if any(isinstance(values, range) for values in options):
                return
            columns = zip(
                *[row for row in product(*options) if (met := holds(*row)) is True or (met and is_true(met))],
                strict=True,
            )
            if len(memo) > _MAX_MEMO:
                memo.clear()
            selections = memo[key] = [select(each) for select, each in zip(selectors, columns, strict=False)]
        if not selections:
            raise Contradiction
        for store, selection in zip(stores, selections, strict=True):
            store.keep(propagation, selection)

    return propagate


def no_short_cycles(successors: Sequence[Listed]) -> Propagator:
    """No chain of successors closes before it has gone through all. Another propagator keeps them different."""
    size = len(successors)
    bits = [[store.masks.get(index, 0) for index in range(size)] for store in successors]
    indices = [{bit: index for index, bit in enumerate(row)} for row in bits]
    positions = list(map(sum, bits))

    def propagate(propagation: Propagation) -> None:
        following = {}
        for place, store in enumerate(successors):
            store.keep(propagation, positions[place])
            if (index := indices[place].get(propagation.cells[store.slot])) is not None:
                following[place] = index
        if len(followers := set(following.values())) < len(following):
            raise Contradiction
        for first in range(size):
            if first not in followers:
                last, length = _walk(following, first)
                if length < size:
                    successors[last].remove(propagation, bits[last][first])
        if following and _walk(following, next(iter(following)))[1] <= size:
            raise Contradiction

    return propagate


def _walk(following: dict[int, int], place: int) -> tuple[int, int]:
    """Take a chain's links out, and return its last place and its number of places. A cycle's first counts twice."""
    length = 1
    while place in following:
        place, length = following.pop(place), length + 1
    return place, length


class _Moves(dict[int, int]):
    """From a set of states to the set that one value leads to. Both are integers, and results are kept."""

    def __init__(self, pairs: Iterable[tuple[int, int]]) -> None:
        self._pairs = list(pairs)

    def __missing__(self, states: int) -> int:
        if len(self) > _MAX_MEMO:
            self.clear()
        reached = self[states] = sum({target for source, target in self._pairs if source & states})
        return reached


def regular(
    stores: Sequence[Listed],
    start: Hashable,
    transitions: Mapping[tuple[Hashable, Hashable], Hashable],
    accepting: Iterable[Hashable],
) -> Propagator:
    """Keep the values that lie on some way from the start to an accepting state."""
    states = dict.fromkeys([start, *transitions.values(), *[state for state, _ in transitions]])
    bit = {state: 1 << place for place, state in enumerate(states)}
    arcs: dict[Hashable, list[tuple[int, int]]] = {}
    for (state, value), target in transitions.items():
        arcs.setdefault(value, []).append((bit[state], bit[target]))
    moves = {value: (_Moves(pairs), _Moves((b, a) for a, b in pairs)) for value, pairs in arcs.items()}
    steps = [
        (store, [(mask, *moves[value]) for value, mask in store.masks.items() if value in moves])
        for store in stores
    ]
    goals = sum(bit.get(state, 0) for state in accepting)
    is_settled = len({store.slot for store in stores}) == len(stores)

    def propagate(propagation: Propagation) -> bool:
        cells, reached = propagation.cells, [bit[start]]
        for store, letters in steps:
            left, before, after = cells[store.slot], reached[-1], 0
            for mask, forward, _ in letters:
                if mask & left:
                    after |= forward[before]
            reached.append(after)
        if not (alive := reached.pop() & goals):
            raise Contradiction
        for store, letters in reversed(steps):
            left, before, after = cells[store.slot], reached.pop(), alive
            kept = alive = 0
            for mask, _, backward in letters:
                if mask & left and (sources := backward[after] & before):
                    kept, alive = kept | mask, alive | sources
            store.keep(propagation, kept)
        return is_settled

    return propagate


def channel(pieces: Sequence[int], places: Sequence[int], initial: Sequence[int], memory: int) -> Propagator:  # noqa: C901 (inner loop)
    """A value is taken by some piece exactly when it is taken by every place that has it.

    Slots `memory` and `memory + 1` hold the values known to be out and known to be taken.
    """
    alike: dict[int, list[int]] = {}
    for piece in pieces:
        alike.setdefault(initial[piece], []).append(piece)
    shared = 0
    for values in alike:
        shared |= values
    groups = []
    for values, members in alike.items():
        own = values
        for other in alike.keys() - {values}:
            own &= ~other
        groups.append((own, members))
    held = {place: initial[place] & shared for place in places}

    def propagate(propagation: Propagation) -> None:  # noqa: C901 (an inner loop of propagation)
        bits, log, narrow = propagation.cells, propagation.log, propagation.narrow
        out, taken = was_out, was_taken = bits[memory], bits[memory + 1]
        for place in held.keys() & log[propagation.cursors.get(memory, 0) :]:
            left = bits[place]
            out |= held[place] & ~left
            if not left & (left - 1):
                taken |= left & shared
        offered = fixed = 0
        for piece in pieces:
            offered |= (left := bits[piece])
            if not left & (left - 1):
                fixed |= left
        out |= shared & ~offered
        taken |= fixed
        if out & taken:
            raise Contradiction
        bits[memory], bits[memory + 1] = out, taken
        propagation.cursors[memory] = len(log)

        alive = ~out
        if news := (out ^ was_out) | (taken ^ was_taken):
            for place in [place for place in places if bits[place] & news]:
                left = bits[place]
                if (needed := left & taken) & (needed - 1):
                    raise Contradiction
                if (kept := needed or left & alive) != left:
                    narrow(place, kept)
        for own, members in groups:
            count = (own & taken).bit_count()
            if count > len(members):
                raise Contradiction
            allowed = own & taken if count == len(members) else alive
            for piece in members:
                if (kept := bits[piece] & allowed) != bits[piece]:
                    narrow(piece, kept)
        waiting = taken & ~fixed
        while waiting:
            waiting ^= (value := waiting & -waiting)
            takers = [piece for piece in pieces if bits[piece] & value]
            if len(takers) == 1 and bits[takers[0]] != value:
                narrow(takers[0], value)

    return propagate
