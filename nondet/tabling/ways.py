"""Count the solutions that a search would have with no tabling."""

import math
from collections.abc import Iterator
from itertools import islice

from nondet.base.errors import misuse
from nondet.engine.context import Context
from nondet.engine.points import Leaf
from nondet.tabling.calls import Offer
from nondet.tabling.tables import Tables, Ways


def count_ways(solutions: Iterator[object], context: Context) -> int | float:
    """Run an iteration that has not begun. A solution counts once for each way to derive the results that it chose."""
    tables = context.attach(Tables(counts_ways=True))
    context.discard_values()
    offers: dict[int, Offer] = {}
    total: Ways = 0
    seen = 0
    for _ in solutions:
        newest = islice(reversed(tables.offers.values()), len(tables.offers) - seen)
        offers.update((id(offer.results), offer) for offer in newest)
        seen = len(tables.offers)
        assert context.leaf is not None
        total += _ways_to(context.leaf.latest, offers) if offers else 1
        if not isinstance(total, int):
            break
    if tables.offers and context.visits.is_used:
        raise misuse(
            "ways() cannot tell what visit() would have pruned with no tabling: leave out one of the two"
        )
    return total if isinstance(total, int) else math.inf


def _ways_to(leaf: Leaf, offers: dict[int, Offer]) -> Ways:
    """`offers` has each by the id of its results, which are the very options of the choices that it has made."""
    ways: Ways = 1
    point, index = leaf.point, leaf.index
    while not point.is_root:
        if (offer := offers.get(id(point.options))) is not None:
            ways *= offer.answers[point.options[index]].ways
        point, index = point.parent, point.index
    return ways
