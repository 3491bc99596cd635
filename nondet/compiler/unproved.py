"""How the compiler says that a search has to be replayed."""

from typing import NamedTuple

from nondet.base.locations import Location


class Unproved(BaseException):
    """Somebody might be able to tell the compiled engine from replay.

    Written code raises this before it does the thing in doubt. It is no `Exception`, so a program cannot catch it.
    """

    def __init__(self, reason: str, location: Location | None = None) -> None:
        super().__init__(reason, location)
        self.reason, self.location = reason, location


class BetweenNodes(Unproved):
    """The doubt has come up after one node had ended, and before the next had begun."""


class Site(NamedTuple):
    """A place in the program at which written code has to look at what it is given."""

    location: Location
    hides_order: bool = False
    """Whether nothing reads the order of a set that is changed here."""

    def refuse(self, reason: str) -> Unproved:
        return Unproved(reason, self.location)
