"""The explored tree, and its form as text."""

import html
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from nondet.engine.base import Ledger, Observer, Open
from nondet.engine.options import END, Stream
from nondet.places import NOWHERE, Place, one_line, raised_at, show

MARKS = {"choice": "", "solution": "✓", "failure": "✗", "error": "!", "cut": "…"}
_DEEPEST_INDENT = 40


@dataclass(eq=False, slots=True)
class Node:
    """An option that was tried, and how far it led. A cut stands for options that were not."""

    value: str
    index: int = 0
    kind: Literal["choice", "solution", "failure", "error", "cut"] = "choice"
    outcome: str = ""
    chosen_at: Place = NOWHERE
    ended_at: Place = NOWHERE
    notes: list[str] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)

    def __str__(self) -> str:
        parts = [self.value, *(f"[{note}]" for note in self.notes), MARKS[self.kind], self.outcome]
        if self.kind in ("failure", "error") and self.ended_at != NOWHERE:
            parts.append(f"(line {self.ended_at.line})")
        return one_line(" ".join(filter(None, parts)))


class Tree:
    """What a search explored. It prints as text, shows in a notebook, and saves as a page."""

    def __init__(self, root: Node) -> None:
        self._root = root
        self._counts = Counter(node.kind for node, _, _ in self._walk())
        self.nodes = self._counts.total() - self._counts["cut"] - 1
        self.complete = not (self._counts["cut"] or self._counts["error"])

    def _walk(self) -> Iterator[tuple[Node, int, bool]]:
        """Give each node from the top down, with its depth and whether it is its parent's last."""
        pending = [(self._root, 0, True)]
        while pending:
            yield (entry := pending.pop())
            children = entry[0].children
            pending += [(child, entry[1] + 1, child is children[-1]) for child in reversed(children)]

    def _summary(self) -> str:
        counts = self._counts
        places = f"{counts['cut']:,} place{'s' * (counts['cut'] > 1)}"
        ending = "stopped by an exception" if counts["error"] else f"cut short in {places} (…)"
        tally = f"{self.nodes:,} nodes, {counts['solution']:,} solved, {counts['failure']:,} failed"
        return tally if self.complete else f"{tally}; {ending}"

    def __repr__(self) -> str:
        lines: list[str] = []
        rails: list[str] = []
        for node, depth, is_last in self._walk():
            del rails[max(depth - 1, 0) :]
            indent = "".join(rails[:_DEEPEST_INDENT]) + (f"({depth}) " if depth > _DEEPEST_INDENT else "")
            lines.append(indent + ("└─ " if is_last else "├─ ") * (depth > 0) + str(node))
            rails += ["   " if is_last else "│  "] * (depth > 0)
        return "\n".join([*lines, self._summary()])

    def _page(self) -> str:
        from nondet.observers.page import page

        return page(self._root, self._summary())

    def _repr_html_(self) -> str:
        style = "width:100%;height:28em;border:1px solid #8886;resize:vertical"
        return (
            f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self._page())}"></iframe>'
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page that needs nothing else; or text, if the name ends in `.txt`."""
        text = f"{self}\n" if os.fspath(path).endswith(".txt") else self._page()
        with open(path, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)


class Grower(Observer):
    def __init__(self, title: str) -> None:
        self.root = self.node = Node(title)
        self.choices: dict[Open, tuple[Node, Place]] = {}

    def enter(self, point: Open, index: int, value: object) -> None:
        parent, place = self.choices[point]
        if parent.children and parent.children[-1].index == index:
            parent.children.pop()
        parent.children.append(node := Node(show(value), index, chosen_at=place))
        self.node = node

    def noted(self, text: str, place: Place) -> None:
        self.node.notes.append(text)

    def opened(self, point: Open, place: Place) -> None:
        self.choices[point] = self.node, place

    def failed(self, reason: str | None, place: Place, ledger: Ledger) -> None:
        self.node.kind, self.node.outcome, self.node.ended_at = "failure", reason or "", place

    def solved(self, value: object, ledger: Ledger) -> None:
        self.node.kind = "solution"
        self.node.outcome = show(value) + (f" at cost {ledger[0]}" if ledger[0] else "")

    def raised(self, error: Exception) -> None:
        node = self.node
        if node.kind != "choice":
            node.children.append(node := Node(""))
        node.kind, node.outcome = "error", f"{type(error).__name__}: {error}"
        node.ended_at = raised_at(error.__traceback__)

    def tree(self) -> Tree:
        for point, (node, place) in self.choices.items():
            if type(point.options) is Stream:
                left = "" if point.options.value is END else "further options"
            else:
                count = len(point.options) - point.next
                left = f"{count:,} option{'s' * (count > 1)}" if count else ""
            if left:
                node.children.append(Node("", kind="cut", outcome=f"{left} not tried", chosen_at=place))
        return Tree(self.root)
