"""The nodes of an explored tree, which `tree` grows and prints, and `page` shows as HTML."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from nondet.base.formatting import one_line
from nondet.base.locations import NOWHERE, Location
from nondet.observers.story import Line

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
    has_label: bool = False
    whole_value: str = ""
    whole_outcome: str = ""
    """These two are empty unless the short forms leave something out."""
    story: list[Line] = field(default_factory=list)
    """That of the branch which ends here, if the program is concurrent or a test."""

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        Node.__init__(self, **state[1])  # A stored node may have fewer fields.

    @property
    def is_option(self) -> bool:
        """A cut is none, and nor is an exception that came between two options."""
        return bool(self.value)

    def __str__(self) -> str:
        parts = [self.value, *(f"[{note}]" for note in self.notes), MARKS[self.kind], self.outcome]
        if self.kind in ("failure", "error") and self.ended_at != NOWHERE:
            parts.append(f"(line {self.ended_at.line})")
        return one_line(" ".join(filter(None, parts)))


class Row(NamedTuple):
    """A node as a walk from the top down meets it."""

    node: Node
    depth: int
    is_last_child: bool


def top_down(root: Node) -> Iterator[Row]:
    pending = [Row(root, 0, True)]
    while pending:
        yield (row := pending.pop())
        children = row.node.children
        pending += [Row(child, row.depth + 1, child is children[-1]) for child in reversed(children)]
