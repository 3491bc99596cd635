"""Skip the steps of the ledger that a run only repeats, and check that they are the same."""

from collections.abc import Callable, Hashable
from typing import Any

from nondet.base.errors import ReplayError, not_repeated
from nondet.engine import records
from nondet.engine.calls import Send, Throw
from nondet.engine.context import Context
from nondet.engine.instructions import Fairness, Record
from nondet.engine.ledger import Cost, Ledger
from nondet.engine.semantics import Locator


class Repetition:
    """The `Accounts` of a run while the steps that it takes are already in the ledger."""

    __slots__ = ("_context", "_has_arrived", "_outcomes", "_paid", "_unexpected", "steps_left")

    def __init__(self, context: Context, unexpected: Callable[[str], ReplayError]) -> None:
        """`unexpected` makes the error for a step that the earlier run did not take."""
        self._context, self._unexpected = context, unexpected
        self.steps_left = 0
        self._paid: Cost = 0
        self._outcomes: list[records.Outcome] | None = None
        self._has_arrived = False

    def begin(self, ledger: Ledger, at_root: bool) -> None:
        """Get ready for a run that repeats the steps of this ledger."""
        self.steps_left, self._paid, self._outcomes, self._has_arrived = ledger.steps, 0, None, at_root

    def arrive(self, expected: Ledger) -> None:
        """Check that the run has come to its choice point with that point's ledger.

        Steps are left after this only in a node that the compiled engine has begun, and handed over.
        """
        steps = self._context.ledger.steps - self.steps_left
        if steps != expected.steps or self._paid != expected.cost:
            raise not_repeated(
                f"{expected.steps} cost, visit and record steps costing {expected.cost}",
                f"{steps} costing {self._paid}",
            )
        self._has_arrived = True

    def pay(self, amount: Cost, estimate: Cost = 0) -> None:
        if not self.steps_left:
            raise self._unexpected("cost(...)")
        self.steps_left -= 1
        self._paid += amount

    def visit(self, key: Hashable) -> None:
        if not self.steps_left:
            raise self._unexpected("visit(...)")
        self.steps_left -= 1

    def act(self, name: Hashable, fair: Fairness) -> None:
        if not self.steps_left:
            raise self._unexpected("action(...)")
        self.steps_left -= 1

    def record(self, instruction: Record[Any]) -> Send | Throw:
        if not self.steps_left:
            raise self._unexpected("record(...)")
        self.steps_left -= 1
        if self._outcomes is None:
            self._outcomes = records.oldest_last(self._context.ledger.records)
        return records.recall(self._outcomes.pop() if self._outcomes else None, instruction)

    def note(self, text: object, locate: Locator) -> None:
        if self._has_arrived:
            self._context.note(text, locate)

    def check_call(self, depth: int, callee: str) -> None:
        """An earlier run got past this call, so it needs no guard."""

    def check_time(self) -> None:
        """An earlier run got past this point, so it is not in an endless loop."""
