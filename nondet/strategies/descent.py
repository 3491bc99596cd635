"""Lead a depth-first search down to a node at which an earlier one has stopped."""

from collections.abc import Sequence

from nondet.engine.plugins import Plugin, Priority
from nondet.engine.points import ChoicePoint


class Descent(Plugin):
    """Makes each choice on the way down start at a given rank.

    At the last choice that is the first new node. The nodes above it only repeat what has been done.
    """

    priority, reads_labels = Priority.LEADS, False

    def __init__(self, ranks: Sequence[int]) -> None:
        self.ranks = ranks
        self.points: list[ChoicePoint] = []
        """The choices on the way, as far as the search has reached them."""

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        if point.depth >= len(self.ranks):
            return
        # The parent has started its option, so its `next` has moved on by one.
        if point.depth == 0 or self.leads_down(point.parent, point.parent.next - 1):
            self.points[point.depth :] = [point]
            self.meet(point)
            point.next = self.ranks[point.depth]

    def meet(self, point: ChoicePoint) -> None:
        """Check a choice on the way, which may also be narrowed further."""

    def leads_down(self, point: ChoicePoint, rank: int) -> bool:
        """Tell whether this rank of a choice is the way to the next choice, and so no new node."""
        depth = point.depth
        is_on_way = 0 <= depth < min(len(self.points), len(self.ranks) - 1) and self.points[depth] is point
        return is_on_way and rank == self.ranks[depth]
