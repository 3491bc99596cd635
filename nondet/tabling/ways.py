"""Measure the branches of a search as they would be with no tabling: by their number, or by their chances."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from nondet.base.chances import Chance
from nondet.base.errors import LimitReached, misuse
from nondet.base.locations import Placed
from nondet.engine.budget import Budget
from nondet.engine.plugins import Plugin, Priority, Schedule
from nondet.engine.points import ChoicePoint, Leaf
from nondet.engine.weights import Results, Weighted
from nondet.tabling.tables import Ways

_LONGEST = 2000
"""Replay takes some seconds to get so deep where each choice also has a solution."""


class Weigher(Plugin):
    """Makes sure that each option of each choice has a chance."""

    priority = Priority.REORDERS
    refuses_visit = "visit leaves branches out, and so would make the chances wrong. Use tabled=True instead"

    def __init__(self, limits_depth: bool) -> None:
        self._limits_depth = limits_depth

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        if isinstance(label, Schedule | Placed):
            raise misuse(
                "the choices of a scheduler, or of solve, have no chances. To treat all solutions alike, "
                "use counts(), or sample(n, uniform=True)"
            )
        if point.stream is not None:
            point.list_options(Budget.max_width)
            if len(point.options) > Budget.max_width:
                raise LimitReached(
                    f"an iterator has over {Budget.max_width:,} options, so their chances are not known"
                )
        if point.depth >= _LONGEST and not self._limits_depth:
            raise LimitReached(
                f"a branch has over {_LONGEST:,} choices, so there may be no end to them. Use sample() or, if "
                "the results are few, a tabled program. limit(depth=...) lifts this guard"
            )


def ways_to(leaf: Leaf) -> Ways:
    ways: Ways = 1
    point, index = leaf.point, leaf.index
    while point.depth >= 0:
        if type(point.options) is Results:
            ways *= point.options.chances[index]
        point, index = point.parent, point.index
    return ways


def chance_to(leaf: Leaf, certain: Sequence[Any] | None = None) -> Chance:
    """`certain` is the options of any choices to leave out."""
    weighted, odds = [], 1
    point, index = leaf.point, leaf.index
    while point.depth >= 0:
        if isinstance(options := point.options, Weighted):
            weighted.append(options.chances[index])
        elif options is not certain:
            odds *= len(options)
        point, index = point.parent, point.index
    return math.prod(weighted, start=Fraction(1, odds))
