"""The nodes of an explored tree, which `tree` grows and prints, and `page` shows as HTML."""

from dataclasses import dataclass, field
from typing import Literal

from nondet.formatting import one_line
from nondet.locations import NOWHERE, Location

MARKS = {"choice": "", "solution": "✓", "failure": "✗", "error": "!", "cut": "…"}


@dataclass(eq=False, slots=True)
class Node:
    """An option that was tried, and how far it led. A cut stands for options that were not."""

    value: str
    index: int = 0
    kind: Literal["choice", "solution", "failure", "error", "cut"] = "choice"
    outcome: str = ""
    chosen_at: Location = NOWHERE
    ended_at: Location = NOWHERE
    notes: list[str] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)

    def __str__(self) -> str:
        parts = [self.value, *(f"[{note}]" for note in self.notes), MARKS[self.kind], self.outcome]
        if self.kind in ("failure", "error") and self.ended_at != NOWHERE:
            parts.append(f"(line {self.ended_at.line})")
        return one_line(" ".join(filter(None, parts)))
