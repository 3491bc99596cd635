"""The explored tree, and its form as text."""

import html
import os
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from nondet.engine.interface import Observer, Origin
from nondet.engine.ledger import Ledger
from nondet.engine.points import ChoicePoint
from nondet.formatting import show
from nondet.locations import NOWHERE, Location, raised_at
from nondet.observers.nodes import Node
from nondet.observers.page import page

__all__ = ["Grower", "Node", "Tree"]  # Trees that release 4530f53 pickled look for `Node` here.

_DEEPEST_INDENT = 40


class _Row(NamedTuple):
    """A node as a walk from the top down meets it."""

    node: Node
    depth: int
    is_last_child: bool


class _Choice(NamedTuple):
    """The node that reached a choice, and the line and label of that choice."""

    node: Node
    location: Location
    label: str | None


class Tree:
    """What a search explored. It prints as text, shows in a notebook, and saves as a page.

    `nodes` is the number of options tried, and `complete` tells whether that was all of them.

    >>> tree = nondet(lambda: choose("abc"))().tree(max_nodes=2)
    >>> tree.nodes, tree.complete
    (2, False)
    """

    def __init__(self, root: Node) -> None:
        self._root = root
        self._counts = Counter(row.node.kind for row in self._walk())
        self.nodes = self._counts.total() - self._counts["cut"] - 1
        self.complete = not (self._counts["cut"] or self._counts["error"])

    def _walk(self) -> Iterator[_Row]:
        pending = [_Row(self._root, 0, True)]
        while pending:
            yield (row := pending.pop())
            children = row.node.children
            pending += [_Row(child, row.depth + 1, child is children[-1]) for child in reversed(children)]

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
        return page(self._root, self._summary())

    def _repr_html_(self) -> str:
        style = "width:100%;height:28em;border:1px solid #8886;resize:vertical"
        return (
            f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self._page())}"></iframe>'
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page that needs nothing else; or text, if the name ends in `.txt`.

        >>> nondet(lambda: choose("ab"))().tree().save("tree.txt")
        >>> import pathlib
        >>> pathlib.Path("tree.txt").read_text("utf-8").splitlines()[-1]
        '2 nodes, 2 solved, 0 failed'
        """
        text = f"{self}\n" if os.fspath(path).endswith(".txt") else self._page()
        with open(path, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)


class Grower(Observer):
    """Builds a `Tree` of the nodes that it is shown."""

    def __init__(self, title: str) -> None:
        self.root = self.node = Node(title)
        self.choices: dict[ChoicePoint, _Choice] = {}
        self._children: dict[tuple[int, int], Node] = {}
        """Each node, by the id of its parent and its index. A node that comes again is the same one."""

    def started(self) -> None:
        self._start_over(self.root)

    def enter(self, point: ChoicePoint, index: int, value: object) -> None:
        parent, location, label = self.choices[point]
        if (node := self._children.get((id(parent), index))) is None:
            text = show(value) if label is None else f"{label}: {show(value)}"
            node = self._children[id(parent), index] = Node(text, index, chosen_at=location)
            parent.children.append(node)
        self._start_over(node)

    def _start_over(self, node: Node) -> None:
        self.node, node.kind, node.outcome, node.notes, node.ended_at = node, "choice", "", [], NOWHERE

    def noted(self, text: str, location: Location) -> None:
        self.node.notes.append(text)

    def opened(self, point: ChoicePoint, origin: Origin) -> None:
        self.choices[point] = _Choice(self.node, origin.location, origin.title)

    def failed(self, reason: str | None, location: Location, ledger: Ledger) -> None:
        if not self.node.children:  # Otherwise an earlier pass has got further.
            self.node.kind, self.node.outcome, self.node.ended_at = "failure", reason or "", location

    def solved(self, value: object, ledger: Ledger) -> None:
        self.node.kind = "solution"
        self.node.outcome = show(value) + (f" at cost {ledger.cost}" if ledger.cost else "")

    def raised(self, error: Exception) -> None:
        node = self.node
        if node.kind != "choice":
            node.children.append(node := Node(""))
        node.kind, node.outcome = "error", f"{type(error).__name__}: {error}"
        node.ended_at = raised_at(error.__traceback__)

    def tree(self) -> Tree:
        """Mark what was not tried, and return the tree."""
        latest = {id(choice.node): point for point, choice in self.choices.items()}
        for point in latest.values():
            node, location, _ = self.choices[point]
            count = point.untried()
            if count and not isinstance(point.order, list):  # Earlier passes may have tried some of those.
                count = min(count, len(point.options) - len(node.children))
            if count != 0:
                options = "further options" if count is None else f"{count:,} option{'s' * (count > 1)}"
                node.children.append(Node("", kind="cut", outcome=f"{options} not tried", chosen_at=location))
        if self.node.kind == "choice" and not self.node.children:
            self.node.children.append(Node("", kind="cut", outcome="a limit was reached here"))
        return Tree(self.root)
