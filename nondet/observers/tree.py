"""The explored tree, and its form as text."""

import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from nondet.base.formatting import show, show_whole
from nondet.base.locations import NOWHERE, Location, raised_at
from nondet.base.told import Told
from nondet.engine.context import Context
from nondet.engine.instructions import Call
from nondet.engine.ledger import Ledger
from nondet.engine.plugins import Observer, Origin, Schedule
from nondet.engine.points import ChoicePoint
from nondet.engine.records import Records, attach
from nondet.engine.replay.follow import follow
from nondet.observers.nodes import Node, top_down
from nondet.observers.story import Tracer

_DEEPEST_INDENT = 40
_ALL_VALUES = 20_000_000
"""How many characters the page keeps of values in full."""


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
        self._counts = Counter(row.node.kind for row in top_down(root))
        self.nodes = sum(row.node.is_option for row in top_down(root) if row.depth)
        self.complete = not (self._counts["cut"] or self._counts["error"])

    def _summary(self) -> str:
        counts = self._counts
        places = f"{counts['cut']:,} place{'s' * (counts['cut'] > 1)}"
        ending = "stopped by an exception" if counts["error"] else f"cut short in {places} (…)"
        nodes = f"{self.nodes:,} node{'s' * (self.nodes != 1)}"
        tally = f"{nodes}, {counts['solution']:,} solved, {counts['failure']:,} failed"
        if self.complete and not self.nodes:
            verdict = "solved it" if counts["solution"] else "showed that there is no solution"
            return (
                f"{tally}. There was no choice to make: the program, or propagation of its rules, {verdict}"
            )
        return tally if self.complete else f"{tally}; {ending}"

    def __repr__(self) -> str:
        lines: list[str] = []
        rails: list[str] = []
        for node, depth, is_last in top_down(self._root):
            del rails[max(depth - 1, 0) :]
            indent = "".join(rails[:_DEEPEST_INDENT]) + (f"({depth}) " if depth > _DEEPEST_INDENT else "")
            lines.append(indent + ("└─ " if is_last else "├─ ") * (depth > 0) + str(node))
            rails += ["   " if is_last else "│  "] * (depth > 0)
        return "\n".join([*lines, self._summary()])

    def _page(self) -> str:
        from nondet.observers.page import page  # Most programs never need it, nor `html`.

        return page(self._root, self._summary())

    def _repr_html_(self) -> str:
        import html

        style = "width:100%;height:36em;border:1px solid #8886;resize:vertical"
        return (
            f'<iframe title="A search tree" sandbox="allow-scripts" allow="clipboard-write *" style="{style}" '
            f'srcdoc="{html.escape(self._page())}"></iframe>'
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

    def __init__(self, title: str, whole_title: str) -> None:
        self.root = self.node = Node(title, whole_value=whole_title)
        self._room = _ALL_VALUES
        self.choices: dict[ChoicePoint, _Choice] = {}
        self._children: dict[tuple[int, int], Node] = {}
        """Each node, by the id of its parent and its index. A node that comes again is the same one."""
        self._records: dict[Node, Records] = {}
        self._is_concurrent = False

    def started(self) -> None:
        self._start_over(self.root)

    def enter(self, point: ChoicePoint, index: int, value: object) -> None:
        parent, location, label = self.choices[point]
        if (node := self._children.get((id(parent), index))) is None:
            prefix, text = "" if label is None else f"{label}: ", show(value) or "<no repr>"
            node = self._children[id(parent), index] = Node(prefix + text, index, chosen_at=location)
            node.has_label, node.whole_value = label is not None, self._whole(value, text, prefix=prefix)
            parent.children.append(node)
        self._records[node] = point.ledger.records
        self._start_over(node)

    def _whole(self, value: object, short: str, prefix: str = "", suffix: str = "") -> str:
        if "..." not in short or self._room <= 0:
            return ""
        text = show_whole(value)
        self._room -= len(text)
        return prefix + text + suffix

    def _start_over(self, node: Node) -> None:
        self.node, node.kind, node.notes, node.ended_at = node, "choice", [], NOWHERE
        node.outcome = node.whole_outcome = ""

    def noted(self, text: str, location: Location) -> None:
        self.node.notes.append(text)
        self._is_concurrent |= isinstance(text, Told)

    def opened(self, point: ChoicePoint, origin: Origin) -> None:
        self.choices[point] = _Choice(self.node, origin.location, origin.title)
        self._is_concurrent |= type(origin.label) is Schedule

    def failed(self, reason: str | None, location: Location, ledger: Ledger) -> None:
        self._records[self.node] = ledger.records
        if not self.node.children:  # Otherwise an earlier pass has got further.
            self.node.kind, self.node.outcome, self.node.ended_at = "failure", reason or "", location

    def solved(self, value: object, ledger: Ledger) -> None:
        self._records[self.node] = ledger.records
        text, cost = show(value), f" at cost {ledger.cost}" if ledger.cost else ""
        self.node.kind, self.node.outcome = "solution", text + cost
        self.node.whole_outcome = self._whole(value, text, suffix=cost)

    def tell_stories(self, call: Call, new_context: Callable[[], Context]) -> None:
        """Run each branch of a concurrent program once more. Alone, it also tells what its threads have done."""
        path: list[int] = []
        for node, depth, _ in top_down(self.root) if self._is_concurrent else ():
            path[max(depth - 1, 0) :] = [node.index] if depth else []
            if node.is_option and node.kind != "choice":
                tracer = (context := new_context()).attach(Tracer())
                with suppress(Exception):  # The node has the error already.
                    follow(call, attach(tuple(path), self._records.get(node)), context)
                node.story = tracer.lines()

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
