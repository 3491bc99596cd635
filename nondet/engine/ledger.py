"""What a branch has run up on its way."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, TypeAlias

from nondet.engine.instructions import Fairness
from nondet.engine.records import Records

Cost: TypeAlias = Any
"""Any number that adds and compares: an int, a float, a `Fraction` or a `Decimal`."""

Actions: TypeAlias = tuple[tuple[Hashable, Fairness], ...]
"""The name and the fairness of each `action` that a branch has yielded."""


@dataclass(slots=True, eq=False)
class Ledger:
    """The sum of a branch's `cost`, `visit`, `record` and `action` steps.

    Branches share ledgers, so none is ever changed. It is not frozen, because that makes it slower to build.
    """

    cost: Cost
    estimate: Cost
    steps: int
    """How many such steps there have been, so that a replay knows how many to skip."""
    records: Records
    actions: Actions

    @property
    def floor(self) -> Cost:
        """A lower bound on the cost of any solution that the branch leads to."""
        return self.cost + self.estimate


EMPTY = Ledger(0, 0, 0, None, ())
