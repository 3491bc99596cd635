"""Propagators that make variables agree on their values: two variables, or the two views of a `channel`."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from nondet.domains.propagation.network import Contradiction, Network, Propagation, Propagator
from nondet.domains.propagation.stores import Listed, Numeric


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


def channel(slots: Sequence[int], piece_count: int, network: Network) -> Propagator:  # noqa: C901 (inner loop)
    """A value is taken by some piece exactly when it is taken by every place that has it.

    Slots `memory` and `memory + 1` hold the values known to be out and known to be taken.
    """
    pieces, places = slots[:piece_count], slots[piece_count:]
    initial, memory, _ = network.initial, network.add_slot(0), network.add_slot(0)
    alike: dict[int, list[int]] = {}
    for piece in pieces:
        alike.setdefault(initial[piece], []).append(piece)
    shared = reduce(or_, alike, 0)
    groups = [(values & ~reduce(or_, alike.keys() - {values}, 0), group) for values, group in alike.items()]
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
