"""The steps of one branch."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from nondet.base.formatting import one_line, show
from nondet.base.locations import NOWHERE, Location, raised_at
from nondet.engine.context import Context
from nondet.engine.instructions import Call
from nondet.engine.ledger import Ledger
from nondet.engine.plugins import Observer, Origin
from nondet.engine.points import ChoicePoint
from nondet.engine.replay.follow import Misfit, checked_path, follow
from nondet.observers.rows import Rows


class _StepFields(NamedTuple):
    """The five items that a `Step` unpacks to."""

    kind: Literal["choice", "note"]
    file: str
    line: int
    value: Any
    text: str
    """The value as it looked at the time."""


class Step(_StepFields):
    """A row of an `Explanation`: a choice that a branch made, or a note that it left.

    It is a named tuple of `kind`, `file`, `line`, `value` and `text`, and has the choice's `label` too.

    >>> [step] = nondet(lambda: choose("ab", "letter"))().explain((1,))
    >>> step.kind, step.line, step.value, step.text, step.label
    ('choice', 1, 'b', "'b'", 'letter')
    """

    label: str | None = None

    def __str__(self) -> str:
        action = f"chose {self.text}" if self.kind == "choice" else self.text
        label = "" if self.label is None else f"{self.label}: "
        return f"{Location(self.file, self.line)}: {one_line(label + action)}"


class Explanation(Rows[Step]):
    """A branch's choices and notes, in order. `outcome` says how it ended.

    >>> explanation = nondet(lambda: choose("ab") * choose([1, 2]))().explain((0, 1))
    >>> [step.value for step in explanation], explanation.outcome
    (['a', 2], "returned 'aa'")
    """

    def __init__(self, steps: list[Step], outcome: str) -> None:
        super().__init__(steps)
        self.outcome = outcome

    def __repr__(self) -> str:
        return "\n".join([*map(str, self), one_line(self.outcome)])


class Recorder(Observer):
    """Collects the steps of the one branch that it is shown."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.origin = Origin(NOWHERE)
        self.outcome = ""

    def enter(self, point: ChoicePoint, index: int, value: object) -> None:
        self.steps.append(step := Step("choice", *self.origin.location, value, show(value)))
        step.label = self.origin.title

    def noted(self, text: str, location: Location) -> None:
        self.steps.append(Step("note", *location, text, text))

    def opened(self, point: ChoicePoint, origin: Origin) -> None:
        self.origin, self.outcome = origin, f"{origin.location}: the path ends at this choice"

    def failed(self, reason: str | None, location: Location, ledger: Ledger) -> None:
        self.outcome = f"{location}: failed" + (f": {reason}" if reason else "")

    def solved(self, value: object, ledger: Ledger) -> None:
        self.outcome = f"returned {show(value)}" + (f" at cost {ledger.cost}" if ledger.cost else "")


def explain(call: Call, path: Iterable[int], context: Context) -> Explanation:
    recorder = context.attach(Recorder())
    indices = checked_path(path)
    try:
        follow(call, indices, context)
    except Misfit:
        raise
    except Exception as error:
        location = raised_at(error.__traceback__)
        recorder.outcome = f"{location}: " * (location != NOWHERE) + f"raised {type(error).__name__}: {error}"
    return Explanation(recorder.steps, recorder.outcome)
