"""Propagators that keep values different, as `all_different` and `circuit` ask."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from operator import itemgetter

from nondet.domains.propagation.network import Cells, Contradiction, Propagation, Propagator
from nondet.domains.propagation.stores import Listed, Store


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


def can_differ(slots: Sequence[int], cells: Cells) -> bool:
    """Look for a matching of domains to values. The fixed values are gone from the other domains already."""
    holders: dict[int, int] = {}
    taken = 0
    for slot in slots:
        left = cells[slot]
        if not left & (left - 1):
            continue
        if free := left & ~taken:
            holders[value := free & -free] = left
        elif not (value := _make_room(left, holders, taken)):
            return False
        taken |= value
    return True


def _make_room(domain: int, holders: dict[int, int], taken: int) -> int:
    """Move other domains to other values until this one has its own. Return the value newly taken, or 0."""
    wanted_by: dict[int, int] = {}
    seen, frontier = 0, [0]
    holders[0] = domain
    for held in frontier:
        if free := holders[held] & ~taken:
            value = newly_taken = free & -free
            while value:
                holders[value], value, held = holders[held], held, wanted_by.get(held, 0)
            return newly_taken
        news = holders[held] & ~seen
        seen |= news
        while news:
            news ^= (value := news & -news)
            wanted_by[value] = held
            frontier.append(value)
    return 0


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
