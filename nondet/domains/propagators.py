"""The built-in constraints. Each function here returns a propagator, which narrows domains in place."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise, product
from typing import Any

from nondet import fail
from nondet.domains.variables import SETTLED, Domains, Propagator, Variable

MAX_COMBINATIONS = 5000  # that a predicate is tried on in one go
_MAX_MEMO = 20_000


def all_different(slots: Sequence[int]) -> Propagator:  # noqa: C901 (an inner loop of propagation)
    """Take fixed values from the others; and if every value is needed, fix one that has a single place."""
    size = len(slots)

    def propagate(domains: Domains) -> object:  # noqa: C901 (an inner loop of propagation)
        bits = domains._bits
        while True:
            fixed = once = twice = 0
            for slot in slots:
                left = bits[slot]
                if left & (left - 1):
                    twice |= once & left
                    once |= left
                elif fixed & left:
                    fail("two variables that must differ are equal")
                else:
                    fixed |= left
            spare = (once | fixed).bit_count() - size
            if spare < 0:
                fail("too few values for variables that must differ")
            lone = 0 if spare else once & ~(twice | fixed)
            if not (lone or once & fixed):
                return SETTLED
            again, touched = False, lone | fixed
            for slot in slots:
                left = bits[slot]
                if left & touched and left & (left - 1):
                    if needed := left & lone:
                        if needed & (needed - 1):
                            fail("one variable would need two values")
                        left, again = needed, True
                    else:
                        left &= ~fixed
                        again = again or not left & (left - 1)
                    domains._narrow(slot, left)
            if not again:
                return SETTLED

    return propagate


def ascending(slots: Sequence[int]) -> Propagator:
    """Keep variables in the order of their values' bits."""
    pairs = list(pairwise(slots))

    def propagate(domains: Domains) -> object:
        bits = domains._bits
        for low, high in pairs:
            if lost := bits[high] & (bits[low] ^ (bits[low] - 1)):
                domains._narrow(high, bits[high] ^ lost)
        for low, high in reversed(pairs):
            if bits[low] >> (top := bits[high].bit_length() - 1):
                domains._narrow(low, bits[low] & ((1 << top) - 1))
        return SETTLED

    return propagate


def bounded_sum(terms: Sequence[tuple[int, list[tuple[Any, int]]]], least: Any, most: Any) -> Propagator:  # noqa: C901 (inner loop)
    """Each term is a slot, with its numbers and their masks in ascending order."""
    both_ways = [(slot, rising, rising[::-1]) for slot, rising in terms]

    def propagate(domains: Domains) -> None:
        bits, low, high, loose = domains._bits, 0, 0, []
        for slot, rising, falling in both_ways:
            left = bits[slot]
            for smallest, mask in rising:  # noqa: B007
                if mask & left:
                    break
            for largest, mask in falling:  # noqa: B007
                if mask & left:
                    break
            low += smallest
            high += largest
            if smallest != largest:
                loose.append((slot, rising, smallest, largest))
        if low > most or high < least:
            fail("a sum is out of reach")
        room_up, room_down = most - low, high - least
        room = min(room_up, room_down)
        for slot, rising, smallest, largest in loose:
            if largest - smallest > room:
                floor, ceiling = largest - room_down, smallest + room_up
                domains._narrow(
                    slot, bits[slot] & sum([m for number, m in rising if floor <= number <= ceiling])
                )

    return propagate


def table(variables: Sequence[Variable[Any]], rows: Sequence[Sequence[Any]]) -> Propagator:  # noqa: C901 (inner loop)
    """Keep the values that some possible row has. Sets of rows are integers too."""
    columns = []
    for position, variable in enumerate(variables):
        found = {value: bytearray(len(rows) // 8 + 1) for value in variable._masks}
        for number, row in enumerate(rows):
            if (having := found.get(row[position])) is not None:
                having[number >> 3] |= 1 << (number & 7)
        supports = [
            (variable._masks[value], int.from_bytes(having, "little")) for value, having in found.items()
        ]
        memo: dict[int, int] = {}
        columns.append((variable._slot, supports, memo))
    settled = SETTLED if len({variable._slot for variable in variables}) == len(variables) else None

    def propagate(domains: Domains) -> object:
        bits, possible = domains._bits, -1
        for slot, supports, memo in columns:
            if (allowed := memo.get(left := bits[slot])) is None:
                if len(memo) > 1000:
                    memo.clear()
                allowed = memo[left] = sum([having for mask, having in supports if mask & left])
            possible &= allowed
        if not possible or not rows:
            fail("no row of a table is possible")
        for slot, supports, _ in columns:
            left = bits[slot]
            if left & (left - 1) and left & (
                lost := sum([m for m, having in supports if not having & possible])
            ):
                domains._narrow(slot, left & ~lost)
        return settled

    return propagate


def predicate(holds: Callable[..., object], variables: Sequence[Variable[Any]]) -> Propagator:
    """Try every combination of values, once there are few enough."""
    memo: dict[tuple[int, ...], list[int]] = {}
    reason = f"{getattr(holds, '__name__', 'a predicate')} cannot hold"

    def propagate(domains: Domains) -> None:
        bits = domains._bits
        key = tuple([bits[variable._slot] for variable in variables])
        if (masks := memo.get(key)) is None:
            options = [domains[variable] for variable in variables]
            sizes = list(map(len, options))
            if math.prod(sizes) > max(MAX_COMBINATIONS, *sizes):
                return
            columns = zip(*[row for row in product(*options) if holds(*row)], strict=True)
            masks = [domains._mask(v, list(column)) for v, column in zip(variables, columns, strict=False)]
            if len(memo) > _MAX_MEMO:
                memo.clear()
            memo[key] = masks
        if not masks:
            fail(reason)
        for variable, mask in zip(variables, masks, strict=True):
            if (left := bits[variable._slot]) & ~mask:
                domains._narrow(variable._slot, left & mask)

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

    def propagate(domains: Domains) -> None:  # noqa: C901 (an inner loop of propagation)
        bits, log = domains._bits, domains._log
        out, taken = was_out, was_taken = bits[memory], bits[memory + 1]
        for place in held.keys() & log[domains._cursors.get(memory, 0) :]:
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
            fail("two views of the problem disagree")
        bits[memory], bits[memory + 1] = out, taken
        domains._cursors[memory] = len(log)

        alive = ~out
        if news := (out ^ was_out) | (taken ^ was_taken):
            for place in [place for place in places if bits[place] & news]:
                left = bits[place]
                if (needed := left & taken) & (needed - 1):
                    fail("two pieces need one place")
                if (kept := needed or left & alive) != left:
                    domains._narrow(place, kept)
        for own, members in groups:
            count = (own & taken).bit_count()
            if count > len(members):
                fail("more values are taken than there are pieces")
            allowed = own & taken if count == len(members) else alive
            for piece in members:
                if (kept := bits[piece] & allowed) != bits[piece]:
                    domains._narrow(piece, kept)
        waiting = taken & ~fixed
        while waiting:
            waiting ^= (value := waiting & -waiting)
            takers = [piece for piece in pieces if bits[piece] & value]
            if len(takers) == 1 and bits[takers[0]] != value:
                domains._narrow(takers[0], value)

    return propagate
