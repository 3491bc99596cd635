"""The cost that a solution has to beat, in branch and bound."""

from nondet.engine.ledger import Cost
from nondet.engine.points import Leaf


class Bound:
    """The cost of the best solution so far, or None while there is none or the search is not optimizing."""

    __slots__ = ("best", "cost", "keeps_ties", "least_beaten", "optimizing")

    reason = "no cheaper than the best so far"
    """Why a branch that it beats ends."""

    def __init__(self, optimizing: bool = False, cost: Cost | None = None, keeps_ties: bool = False) -> None:
        """Ties are kept by a worker whose part of the tree comes before the best solution so far."""
        self.optimizing, self.cost, self.keeps_ties = optimizing, cost, keeps_ties
        self.best: Cost | None = None
        """The cost of the last solution that the consumer has got."""
        self.least_beaten: Cost | None = None
        """The least floor of a branch that `cost` has ended."""

    def beats(self, floor: Cost) -> bool:
        """Tell whether nothing that costs `floor` or more can improve on the best so far."""
        if self.cost is None:
            return False
        return bool(floor > self.cost if self.keeps_ties else floor >= self.cost)

    def lower_to(self, cost: Cost) -> None:
        self.cost, self.keeps_ties = cost, False

    def tighten(self, leaf: Leaf) -> None:
        """Take a solution as the best so far, and close the choices above it that it beats."""
        self.lower_to(leaf.cost)
        for point in leaf.point.lineage():
            if self.beats(point.ledger.floor):
                point.stop = point.next
