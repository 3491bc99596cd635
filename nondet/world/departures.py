"""Keep a stored path from running another schedule than the one that it was stored for.

A path is a bare tuple, so it cannot say by which rules it was made. Where a scheduler first does something that those
of release d878562 did not, it therefore makes a choice with only one usable option, at an index that no real choice
there would have. Older paths are exact up to that point, and are refused at it.
"""

from nondet.base.errors import ReplayError
from nondet.engine.plugins import Plugin, Priority, Schedule
from nondet.engine.points import ChoicePoint

OPTIONS = (*["nothing"] * 999, "the world's rules apply")
LABEL = Schedule(is_narrated=True)


def narrow(point: ChoicePoint) -> None:
    point.order, point.next, point.stop = None, len(OPTIONS) - 1, len(OPTIONS)


class Departures(Plugin):
    """Leaves that choice its one option."""

    priority = Priority.NARROWS

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        if label is LABEL:
            if point.stop < len(OPTIONS):
                raise ReplayError(
                    "this path was made under other rules for schedules, or for another program. If an earlier "
                    "release stored it, pass delays=0, and see the changelog"
                )
            narrow(point)
