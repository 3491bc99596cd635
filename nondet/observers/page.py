"""A tree as one HTML page, which shows where the work went. It reads without its script too."""

import linecache
import os
import re
from collections import Counter
from html import escape
from importlib.resources import files
from string import Template

from nondet.base.locations import NOWHERE, Location
from nondet.observers.nodes import MARKS, Node, top_down

_OPEN_ROWS = 150
_LEVELS = 16
"""The indent starts again after this many levels, so that a deep tree fits a narrow window."""
_WORDS = {"solution": "solution", "failure": "failed", "error": "raised", "cut": "cut off"}
_ASSIGNMENT = re.compile(r"\s*([\w, ]+?)\s*=\s*\(?(yield\s+(from\s+)?)?(\w+\.)?(choice|choose|pick)\(")


class _Tally:
    """What lies at and under one node."""

    def __init__(self, node: Node, below: list["_Tally"], is_root: bool) -> None:
        self.nodes: int = (node.is_option and not is_root) + sum(each.nodes for each in below)
        self.kinds: Counter[str] = Counter([node.kind])
        for each in below:
            self.kinds.update(each.kinds)


def page(root: Node, summary: str) -> str:
    def read(name: str) -> str:
        return files(__package__).joinpath(name).read_text("utf-8")

    markup = _Markup(root)
    return Template(read("page.html")).substitute(
        style=read("page.css"),
        script=read("page.js"),
        title=escape(root.value),
        whole_title=escape(root.whole_value or root.value),
        summary=escape(summary),
        levels=_LEVELS,
        links=markup.links(),
        rows=markup.rows(),
    )


class _Markup:
    """Writes a tree as a list of rows, with the levels nearest to the root unfolded."""

    def __init__(self, root: Node) -> None:
        self._root = root
        by_level = [root]
        for node in by_level:
            by_level += node.children
        self._tallies: dict[Node, _Tally] = {}
        for node in reversed(by_level):
            self._tallies[node] = _Tally(node, [self._tallies[each] for each in node.children], node is root)
        self._open_depth, rows, level = 1, 1 + len(root.children), root.children
        while level := [child for node in level for child in node.children]:
            if (rows := rows + len(level)) > _OPEN_ROWS:
                break
            self._open_depth += 1

    def links(self) -> str:
        """Return the buttons that lead to the rows that matter."""
        whole = self._tallies[self._root]
        titles = {
            "error": "The exception",
            "solution": f"Next solution ({whole.kinds['solution']:,})",
            "cut": f"Next cut ({whole.kinds['cut']:,})",
        }
        links = [
            f'<button data-kind="{kind}">{MARKS[kind]} {title}</button>'
            for kind, title in titles.items()
            if whole.kinds[kind]
        ]
        return "\n".join(links + ['<button id="busiest">Follow the work</button>'] * (whole.nodes > 1))

    def rows(self) -> str:
        return "\n".join(self._row(row.node, row.depth) for row in top_down(self._root))

    def _row(self, node: Node, depth: int) -> str:
        tally, total = self._tallies[node], self._tallies[self._root].nodes
        solutions, share = tally.kinds["solution"], tally.nodes / max(total, 1)
        attributes = [
            f'class="row {node.kind}{" fruitful" * (solutions > 0)}" role="treeitem" aria-level="{depth + 1}"',
            f'style="--level:{depth % _LEVELS};--share:{share:.2%}" data-nodes="{tally.nodes}"',
            f'data-index="{node.index}"' if depth and node.is_option else "",
            f'aria-expanded="{str(depth < self._open_depth).lower()}"' if node.children else "",
            "" if depth <= self._open_depth else "hidden",
        ]
        cells = {
            "depth": str(depth),
            "step": _step(node, tally),
            "nodes": f"{tally.nodes:,}" if tally.nodes else "",
            "work": _percentage(share) if tally.nodes else "",
            "solved": f"{solutions:,}" if solutions else "",
            "place": escape(_place(node)),
            "actions": '<button class="more" aria-label="Show in full">⋯</button>'
            + '<button class="path" title="Copy the path">path</button>' * (node.kind != "cut"),
        }
        spans = "".join(f'<span class="{name}">{markup}</span>' for name, markup in cells.items())
        return f"<div {' '.join(filter(None, attributes))}>{spans}</div>"


def _step(node: Node, tally: _Tally) -> str:
    """The tags come first, so that a long value cannot push them out of sight."""
    tags = {"error": "An exception lies below", "cut": "A cut lies below"} if node.children else {}
    spans = [
        f'<span class="has-{kind}" title="{title}">{kind}</span>'
        for kind, title in tags.items()
        if tally.kinds[kind] > (node.kind == kind)
    ]
    spans += [_span("name", "" if node.has_label else _assigned_name(node.chosen_at))]
    spans += [_span("value", node.value, node.whole_value), *(_span("note", note) for note in node.notes)]
    if node.kind != "choice":
        spans += [_span("mark", _WORDS[node.kind])]
        spans += [_span("outcome", node.outcome, node.whole_outcome)]
    return " ".join(filter(None, spans)) if node.kind != "cut" else " ".join(spans[-2:])


def _span(name: str, text: str, whole: str = "") -> str:
    more = f' data-whole="{escape(whole)}"' if whole else ""
    return f'<span class="{name}"{more}>{escape(text)}</span>' if text else ""


def _assigned_name(location: Location) -> str:
    """A choice with no label goes by the variable that it is assigned to, if its line has just one choice."""
    line = linecache.getline(*location)
    found = _ASSIGNMENT.match(line)
    return f"{found[1]}:" if found and len(re.findall(r"(choice|choose|pick)\(", line)) == 1 else ""


def _percentage(share: float) -> str:
    return "&lt;0.1%" if share < 0.001 else f"{share:.1%}" if share < 1 else "100%"


def _place(node: Node) -> str:
    chosen, ended = (
        "" if location == NOWHERE else f"{os.path.basename(location.file)}:{location.line}"
        for location in (node.chosen_at, node.ended_at)
    )
    if chosen and node.chosen_at.file == node.ended_at.file:
        ended = str(node.ended_at.line)
    return " → ".join(filter(None, (chosen, ended)))
