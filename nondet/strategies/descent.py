"""Lead a depth-first search down to a node at which an earlier one has stopped."""

from collections.abc import Sequence

from nondet.engine.points import ChoicePoint


class Descent:
    """A hook that makes each choice on the way down start at a given position.

    At the last choice that is the first new node. The nodes above it only repeat what has been done.
    """

    def __init__(self, positions: Sequence[int]) -> None:
        self.positions = positions
        self.points: list[ChoicePoint] = []
        """The choices on the way, as far as the search has reached them."""

    def __call__(self, point: ChoicePoint) -> None:
        if point.depth >= len(self.positions):
            return
        # The parent has started its option, so its `next` has moved on by one.
        if point.depth == 0 or self.leads_down(point.parent, point.parent.next - 1):
            self.points[point.depth :] = [point]
            self.meet(point)
            point.next = self.positions[point.depth]

    def meet(self, point: ChoicePoint) -> None:
        """Check a choice on the way, which may also be narrowed further."""

    def leads_down(self, point: ChoicePoint, position: int) -> bool:
        """Tell whether this position of a choice is the way to the next choice, and so no new node."""
        depth = point.depth
        is_on_way = (
            0 <= depth < min(len(self.points), len(self.positions) - 1) and self.points[depth] is point
        )
        return is_on_way and position == self.positions[depth]
