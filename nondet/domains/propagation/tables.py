"""Propagators for the combinations that a table, a predicate or an automaton allows."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import product
from typing import Any

from nondet.domains.modelling.rules import Regular
from nondet.domains.modelling.values import MAX_LISTED, is_true
from nondet.domains.propagation.network import Contradiction, Propagation, Propagator
from nondet.domains.propagation.stores import Attribute, Listed, Store

MAX_COMBINATIONS = 5000
"""The most that a predicate is tried on in one go."""
_MAX_MEMO = 20_000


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
            if (left := bits[slot]) & (left - 1):
                if lost := left & sum([mask for mask, having in supports if not having & possible]):
                    propagation.narrow(slot, left ^ lost)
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
            rows = [row for row in product(*options) if (ok := holds(*row)) is True or (ok and is_true(ok))]
            columns = zip(*rows, strict=True)
            if len(memo) > _MAX_MEMO:
                memo.clear()
            selections = memo[key] = [select(each) for select, each in zip(selectors, columns, strict=False)]
        if not selections:
            raise Contradiction
        for store, selection in zip(stores, selections, strict=True):
            store.keep(propagation, selection)

    return propagate


class _Moves(dict[int, int]):
    """From a set of states to the set that one value leads to. Both are integers, and results are kept."""

    def __init__(self, pairs: Iterable[tuple[int, int]]) -> None:
        self._pairs = list(pairs)

    def __missing__(self, states: int) -> int:
        if len(self) > _MAX_MEMO:
            self.clear()
        reached = self[states] = sum({target for source, target in self._pairs if source & states})
        return reached


def regular(stores: Sequence[Listed], rule: Regular) -> Propagator:
    """Keep the values that lie on some way from the start to an accepting state."""
    start, transitions = rule.start, rule.transitions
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
    goals = sum(bit.get(state, 0) for state in rule.accepting)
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
