"""What the library raises and warns of."""

from typing import Any

from nondet.places import NOWHERE, Place, caller


class NondetError(Exception):
    """The base of the library's own errors."""

    def __init__(self, message: str = "", place: Place | None = None) -> None:
        super().__init__(message)
        # An engine fills this in for an error that arises while the program is suspended.
        self._place = place

    def __str__(self) -> str:
        known = self._place is not None and self._place != NOWHERE
        return f"{self._place}: {self.args[0]}" if known else str(self.args[0])


class UsageError(NondetError):
    """The library was used in a way that has no meaning."""


class ReplayError(NondetError):
    """A program did not do the same thing when it got the same choices."""


class NoSolution(NondetError):
    """A solution was asked for, and there is none."""


class TooManySolutions(NondetError):
    """`one()` found a second solution."""


class LimitReached(NondetError):
    """A limit left part of the search out. After `best()`, `best` is the best so far, or None."""

    best: Any = None


class CompileWarning(UserWarning):
    """A compiled program could not be resumed, and is replayed instead."""


class Failure(BaseException):
    """Unwinds a run that has ended. It is no `Exception`, so that `except Exception` lets it by."""


def misuse(message: str) -> UsageError:
    """Return a `UsageError` that names the user's running line."""
    return UsageError(message, caller())
