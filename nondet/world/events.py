"""What reaches a program from outside, at a moment that it cannot know beforehand."""

import sys

from nondet.base.locations import Location


class Event:
    """Something that is going to happen within `longest` seconds of `started`."""

    __slots__ = ("location", "longest", "name", "put_off", "started")

    def __init__(self, name: str, location: Location, longest: float) -> None:
        self.name = sys.intern(name)
        """The option that makes it happen. A replay checks an interned string by its identity."""
        self.location, self.longest = location, longest
        self.started = 0.0
        self.put_off = 0
        """How often it could have happened, and did not."""

    def is_wanted(self) -> bool:
        """Tell whether it could still have an effect."""
        raise NotImplementedError

    def happen(self) -> "Event | None":
        """Return the event that follows from this one, if any."""
        raise NotImplementedError
