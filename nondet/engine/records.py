"""The outcomes of `record`, and paths that carry them."""

import copy
from typing import Any, NamedTuple, TypeAlias

from nondet.errors import UsageError
from nondet.instructions import Record
from nondet.places import name_of
from nondet.plain import is_plain


class Outcome(NamedTuple):
    name: str
    value: Any  # a private copy, unless it is shared
    raised: bool
    shared: bool

    def give(self) -> tuple[Any, bool]:
        """Return a value for one run, and whether to raise it."""
        if self.raised:
            return copy_error(self.value), True
        return self.value if self.shared else copy.deepcopy(self.value), False


Records: TypeAlias = "tuple[Outcome, Records] | None"
"""A linked list, the latest first."""


class Path(tuple[int, ...]):
    """A path with the outcomes recorded along it. It equals the bare tuple."""

    outcomes: list[Outcome]


def oldest_last(records: Records) -> list[Outcome]:
    outcomes = []
    while records is not None:
        outcome, records = records
        outcomes.append(outcome)
    return outcomes


def attach(indices: tuple[int, ...], records: Records) -> tuple[int, ...]:
    if records is None:
        return indices
    path = Path(indices)
    path.outcomes = oldest_last(records)
    return path


def call(instruction: Record[Any]) -> tuple[Outcome, Any]:
    """Make the call. Return its outcome, and the value or exception for this first run."""
    name = name_of(instruction.function)
    try:
        value = instruction.function(*instruction.args, **instruction.kwargs)
    except Exception as error:
        return Outcome(name, copy_error(error), True, False), error
    try:
        kept = value if is_plain(value) else copy.deepcopy(value)
    except Exception as error:
        raise UsageError(
            f"record({name}) gave a {type(value).__name__}, which cannot be copied for replays ({error}). "
            "Return data from it, such as a list in place of an iterator or a file"
        ) from error
    outcome = Outcome(name, kept, False, kept is value)
    return outcome, outcome.give()[0]


def copy_error(error: BaseException) -> BaseException:
    """Copy an exception, even one whose constructor does not take its own `args`."""
    try:
        twin = copy.deepcopy(error)
        if type(twin) is type(error) and str(twin) == str(error):
            return twin.with_traceback(error.__traceback__)
    except Exception:
        pass
    twin = type(error).__new__(type(error), *error.args)
    twin.args = error.args
    vars(twin).update({name: _copy_if_able(value) for name, value in vars(error).items()})
    return twin.with_traceback(error.__traceback__)


def _copy_if_able(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except Exception:
        return value
