"""What reaches a program from outside, at a moment that it cannot know beforehand."""

import math
import sys
from collections.abc import Iterable

from nondet.base.locations import Location


class Event:
    """Something that is going to happen within `longest` seconds of `started`."""

    __slots__ = (
        "is_certain",
        "location",
        "longest",
        "may_be_late",
        "name",
        "not_before",
        "owner",
        "put_off",
        "started",
    )

    def __init__(self, name: str, location: Location, longest: float | None) -> None:
        """With no `longest` it takes no time, unless it is held up."""
        self.name = sys.intern(name)
        """The option that makes it happen. A replay checks an interned string by its identity."""
        self.location, self.longest, self.may_be_late = location, longest or 0, longest is None
        self.started = self.not_before = 0.0
        self.owner: object = None
        """The scheduler that it reaches."""
        self.is_certain = True
        """Whether a program may rely on it to come."""
        self.put_off = 0
        """How often it could have happened, and did not."""

    def is_wanted(self) -> bool:
        """Tell whether it could still have an effect."""
        raise NotImplementedError

    def happen(self) -> None:
        raise NotImplementedError


def first_deadline(events: Iterable[Event]) -> float:
    """Return the time by which one of these events has to happen."""
    least = math.inf
    for event in events:  # This runs at every wait, and is several times as fast as `min`.
        if event.started + event.longest < least:
            least = event.started + event.longest
    return least
