"""The outcomes of `record`, and paths that carry them.

Users pickle paths, so the module, the names and the fields of `Path` and `Outcome` must stay as they are.
"""

import copy
from typing import Any, NamedTuple, TypeAlias

from nondet.base.errors import UsageError, not_repeated
from nondet.base.formatting import name_of
from nondet.base.plain import is_plain
from nondet.engine.calls import Send, Throw
from nondet.engine.instructions import Record


class Outcome(NamedTuple):
    """What one recorded call returned or raised."""

    name: str
    value: Any
    """A private copy, unless it is shared."""
    raised: bool
    shared: bool
    """Whether the value is plain, so that all runs can have the same one."""

    def give(self) -> Send | Throw:
        """Return the outcome as one run gets it."""
        if self.raised:
            return Throw(copy_error(self.value))
        return Send(self.value if self.shared else copy.deepcopy(self.value))


Records: TypeAlias = "tuple[Outcome, int, Records] | None"
"""A linked list of outcomes, the latest first, each with its number. Only this file looks inside."""


class Path(tuple[int, ...]):
    """A path with the outcomes recorded along it. It equals the bare tuple."""

    outcomes: list[Outcome]


def added(outcome: Outcome, records: Records) -> Records:
    return outcome, count(records) + 1, records


def count(records: Records) -> int:
    return 0 if records is None else records[1]


def oldest_last(records: Records) -> list[Outcome]:
    outcomes = []
    while records is not None:
        outcome, _, records = records
        outcomes.append(outcome)
    return outcomes


def attach(indices: tuple[int, ...], records: Records) -> tuple[int, ...]:
    if records is None:
        return indices
    path = Path(indices)
    path.outcomes = oldest_last(records)
    return path


class Journal:
    """Makes the recorded calls of one iteration, but for those whose outcomes it has been given."""

    __slots__ = ("_opening", "is_repeatable", "script")

    def __init__(self) -> None:
        self.script: list[Outcome] = []
        """The outcomes that a path has brought along, the next one last."""
        self._opening: list[Outcome] = []
        self.is_repeatable = True
        """False once a function has been called that might give something else if it were called again."""

    def outcome_of(self, instruction: Record[Any], is_opening: bool) -> tuple[Outcome, Send | Throw]:
        """Return the outcome, and what this run gets. A call `is_opening` if it comes before the first choice."""
        if self.script:
            return (outcome := self.script.pop()), recall(outcome, instruction)
        outcome, reply = _call(instruction)
        # The library marks the functions that it records only to save time.
        self.is_repeatable &= getattr(instruction.function, "__nondet_repeatable__", False) is True
        if is_opening:
            self._opening.append(outcome)
        return outcome, reply

    def rewind(self) -> None:
        """Let another pass have the same opening outcomes."""
        if self._opening:
            self.script = self._opening[::-1]


def _call(instruction: Record[Any]) -> tuple[Outcome, Send | Throw]:
    """Make the call. Return its outcome, and what this first run gets."""
    name = name_of(instruction.function)
    try:
        value = instruction.function(*instruction.args, **instruction.kwargs)
    except Exception as error:
        return Outcome(name, copy_error(error), True, False), Throw(error)
    try:
        kept = value if is_plain(value) else copy.deepcopy(value)
    except Exception as error:
        raise UsageError(
            f"record({name}) gave a {type(value).__name__}, which cannot be copied for replays ({error}). "
            "Return data from it, such as a list in place of an iterator or a file"
        ) from error
    outcome = Outcome(name, kept, False, kept is value)
    return outcome, outcome.give()


def recall(outcome: Outcome | None, instruction: Record[Any]) -> Send | Throw:
    """Return what a later run gets in place of the call, after checking that it asks for the same one."""
    name = name_of(instruction.function)
    if outcome is None or outcome.name != name:
        raise not_repeated("no record" if outcome is None else f"record({outcome.name})", f"record({name})")
    return outcome.give()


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
