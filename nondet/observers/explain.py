"""The steps of one branch."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from nondet.engine.base import Ledger, Observer, Open
from nondet.engine.follow import Misfit, checked_path, follow
from nondet.instructions import Call
from nondet.observers.rows import Rows
from nondet.places import NOWHERE, Place, one_line, raised_at, show


class Step(NamedTuple):
    kind: Literal["choice", "note"]
    file: str
    line: int
    value: Any
    text: str
    """The value as it looked at the time."""

    def __str__(self) -> str:
        return f"{Place(self.file, self.line)}: {'chose ' * (self.kind == 'choice')}{one_line(self.text)}"


class Explanation(Rows[Step]):
    """A branch's choices and notes, in order. `outcome` says how it ended."""

    def __init__(self, steps: list[Step], outcome: str) -> None:
        super().__init__(steps)
        self.outcome = outcome

    def __repr__(self) -> str:
        return "\n".join([*map(str, self), one_line(self.outcome)])


class _Recorder(Observer):
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.place = NOWHERE
        self.outcome = ""

    def enter(self, point: Open, index: int, value: object) -> None:
        self.steps.append(Step("choice", *self.place, value, show(value)))

    def noted(self, text: str, place: Place) -> None:
        self.steps.append(Step("note", *place, text, text))

    def opened(self, point: Open, place: Place) -> None:
        self.place, self.outcome = place, f"{place}: the path ends at this choice"

    def failed(self, reason: str | None, place: Place, ledger: Ledger) -> None:
        self.outcome = f"{place}: failed" + (f": {reason}" if reason else "")

    def solved(self, value: object, ledger: Ledger) -> None:
        self.outcome = f"returned {show(value)}" + (f" at cost {ledger[0]}" if ledger[0] else "")


def explain(call: Call, path: Iterable[int]) -> Explanation:
    recorder = _Recorder()
    indices = checked_path(path)
    try:
        follow(call, indices, recorder)
    except Misfit:
        raise
    except Exception as error:
        place = raised_at(error.__traceback__)
        recorder.outcome = f"{place}: " * (place != NOWHERE) + f"raised {type(error).__name__}: {error}"
    return Explanation(recorder.steps, recorder.outcome)
