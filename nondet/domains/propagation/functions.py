"""Propagators on the bounds of a maximum, a product and an element. Each takes a result and its operands."""

from collections.abc import Iterator, Sequence
from math import isqrt

from nondet.domains.propagation.network import Cells, Contradiction, Gap, Propagation, Propagator
from nondet.domains.propagation.stores import Interval, Numeric


def greatest(result: Numeric, items: Sequence[Numeric]) -> Propagator:
    def propagate(propagation: Propagation) -> None:
        cells = propagation.cells
        bounds = [item.bounds(cells) for item in items]
        result.clamp(propagation, max([low for low, _ in bounds]), max([high for _, high in bounds]))
        least, most = result.bounds(cells)
        able = []
        for item, (low, high) in zip(items, bounds, strict=True):
            if high > most:
                item.clamp(propagation, low, most)
            if high >= least:
                able.append(item)
        if len(able) == 1:
            able[0].clamp(propagation, least, most)

    return propagate


def gaps_to_greatest(result: Numeric, items: Sequence[Numeric], cells: Cells) -> Iterator[Gap]:
    """A set of bits can stand for several numbers in one slot, so only intervals take part in gaps."""
    if isinstance(result, Interval):
        yield from (Gap(item.slot, result.slot, 0) for item in items if isinstance(item, Interval))


def multiplied(result: Numeric, factors: Sequence[Numeric]) -> Propagator:
    left, right = factors
    if left is right:
        return _squared(result, left)

    def propagate(propagation: Propagation) -> None:
        cells = propagation.cells
        corners = [a * b for a in left.bounds(cells) for b in right.bounds(cells)]
        result.clamp(propagation, min(corners), max(corners))
        _divide(propagation, result, left, right)
        _divide(propagation, result, right, left)

    return propagate


def _divide(propagation: Propagation, product: Numeric, divisor: Numeric, quotient: Numeric) -> None:
    cells = propagation.cells
    products = product.bounds(cells)
    if products[0] <= 0 <= products[1] and divisor.has(cells, 0):
        return
    low, high = divisor.bounds(cells)
    if not (divisors := [each for each in (low, -1, 1, high) if each and low <= each <= high]):
        raise Contradiction
    least = min([-(-whole // part) for whole in products for part in divisors])
    quotient.clamp(propagation, least, max([whole // part for whole in products for part in divisors]))


def _squared(result: Numeric, root: Numeric) -> Propagator:
    """The result is never negative to begin with."""

    def propagate(propagation: Propagation) -> None:
        cells = propagation.cells
        low, high = root.bounds(cells)
        result.clamp(propagation, max(0, low, -high) ** 2, max(-low, high) ** 2)
        least, most = result.bounds(cells)
        inner, outer = isqrt(least - 1) + 1 if least else 0, isqrt(most)
        root.clamp(propagation, inner if low > -inner else -outer, -inner if high < inner else outer)

    return propagate


def selected(result: Numeric, operands: Sequence[Numeric]) -> Propagator:
    index, *items = operands

    def propagate(propagation: Propagation) -> None:
        cells = propagation.cells
        index.clamp(propagation, 0, len(items) - 1)
        least, most = result.bounds(cells)
        able = []
        for position in index.numbers(cells):
            low, high = items[position].bounds(cells)
            if low > most or high < least or (low == high and not result.has(cells, low)):
                index.exclude(propagation, position)
            else:
                able.append((low, high, items[position]))
        if not able:
            raise Contradiction
        result.clamp(propagation, min([low for low, _, _ in able]), max([high for _, high, _ in able]))
        if len(able) == 1:
            able[0][2].clamp(propagation, *result.bounds(cells))

    return propagate
