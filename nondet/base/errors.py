"""What the library raises and warns of."""

import warnings
from typing import Any

from nondet.base.locations import NOWHERE, Location, caller, in_library


class NondetError(Exception):
    """The base of the library's own errors. Its text starts with the line of your code that it is about.

    >>> try:
    ...     nondet(fail)().first()
    ... except NondetError as error:
    ...     print(type(error).__name__)
    NoSolution
    """

    __module__ = "nondet"  # Tracebacks and pickles then have the name that users import.
    _location = NOWHERE

    def __init__(self, message: str = "", location: Location | None = None) -> None:
        super().__init__(message)
        self._location = location or NOWHERE

    def __str__(self) -> str:
        return str(self.args[0]) if self._location == NOWHERE else f"{self._location}: {self.args[0]}"

    def __setstate__(self, state: dict[str, Any] | None) -> None:
        state = dict(state or {})
        if "_place" in state:  # Stored errors may have the location under this name.
            state["_location"] = state.pop("_place") or NOWHERE
        super().__setstate__(state)


class UsageError(NondetError):
    """The library was used in a way that has no meaning.

    >>> nondet(lambda: choose(5))().first()
    Traceback (most recent call last):
    nondet.UsageError: ...choice needs an iterable of options, not 5: write choice(range(5))...
    """

    __module__ = "nondet"


class ReplayError(NondetError):
    """A program did not do the same thing when it got the same choices.

    >>> options = [1, 2]
    >>> nondet(lambda: options.append(choose(options)))().all()
    Traceback (most recent call last):
    nondet.ReplayError: ...first gave a choice of 2 options, (1, 2), and now a choice of 3 options...
    """

    __module__ = "nondet"


class NoSolution(NondetError):
    """A solution was asked for, and there is none.

    >>> nondet(lambda: choose([]))().first()
    Traceback (most recent call last):
    nondet.NoSolution: ...has no solution...
    """

    __module__ = "nondet"


class TooManySolutions(NondetError):
    """`one()` found a second solution.

    >>> nondet(lambda: choose("ab"))().one()
    Traceback (most recent call last):
    nondet.TooManySolutions: ...has more than one solution: 'a', 'b'...
    """

    __module__ = "nondet"


class LimitReached(NondetError):
    """A limit left part of the search out. After `best()`, `best` is the best so far, or None.

    >>> try:
    ...     nondet(lambda: choose("abc"))().limit(nodes=0).best()
    ... except LimitReached as limit:
    ...     print(limit.best)
    None
    """

    __module__ = "nondet"

    best: Any = None


class Endless(LimitReached):
    """A scheduler's guard has stopped a branch. That says nothing for or against the program."""


class CompileWarning(UserWarning):
    """A compiled program could not be resumed, and is replayed instead. The answers are the same.

    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=CompileWarning):
    ...     nondet(lambda: choose("ab"), compiled=True)().all()
    ['a', 'b']
    """


class Failure(BaseException):
    """Unwinds a run whose branch has ended. It is no `Exception`, so that `except Exception` lets it by."""


class OutOfTime(BaseException):
    """Unwinds a node that a limit does not let finish, mostly the one on time. The search then ends."""


def misuse(message: str) -> UsageError:
    """Return a `UsageError` that names the user's running line."""
    return UsageError(message, caller())


def not_repeated(before: str, now: str) -> ReplayError:
    return ReplayError(
        f"the program did not repeat itself: with the same choices it first gave {before}, and now {now}. "
        "Likely causes: a change to a global, to an attribute or to a default argument; an iterator made "
        "outside the program; randomness, time or input; the order of a set. Build such state inside "
        "the program, or get it with yield record(function)"
    )


def warn_of_replay(function: object, message: str, location: Location) -> None:
    """Give a `CompileWarning` as if from the program's own module, so that users' filters apply to it."""
    names = getattr(function, "__globals__", {})
    registry = names.setdefault("__warningregistry__", {})
    warnings.warn_explicit(message, CompileWarning, *location, names.get("__name__", ""), registry)


def locate(error: BaseException, *candidates: Location) -> None:
    """Give an error of the library's the first of these that is a line of the user's, unless it has one.

    Many errors arise in an engine while the program is suspended, so they cannot find the line themselves.
    """
    if isinstance(error, NondetError):
        for location in (error._location, *candidates):
            if location != NOWHERE and not in_library(location.file):
                error._location = location
                return
