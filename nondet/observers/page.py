"""A tree as one HTML page. Folding is the browser's own, so the page reads without its script too."""

import os
from html import escape

from nondet.formatting import show_path
from nondet.locations import NOWHERE
from nondet.observers.nodes import MARKS, Node

_OPEN_ROWS = 150
_DEEPEST = 60
"""Browsers limit how deep elements nest, so deeper parts go on in sections below."""
_WORDS = {"solution": "solution", "failure": "failed", "error": "raised", "cut": "cut off"}


def page(root: Node, summary: str) -> str:
    # These take a noticeable time to import, and most programs never need them.
    from importlib.resources import files
    from string import Template

    template = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.substitute(title=escape(root.value), summary=escape(summary), tree=_Markup(root).text())


class _Markup:
    """Writes a tree as nested elements, with the rows nearest to the root unfolded."""

    def __init__(self, root: Node) -> None:
        top_down = [root]
        for node in top_down:
            top_down += node.children
        self._solutions: dict[Node, int] = {}
        for node in reversed(top_down):
            below = sum(self._solutions[child] for child in node.children)
            self._solutions[node] = (node.kind == "solution") + below
        self._unfolded, rows = {root}, len(root.children)
        for node in top_down[1:]:
            if (rows := rows + len(node.children)) <= _OPEN_ROWS:
                self._unfolded.add(node)
        self._parts: list[str] = []
        self._sections: list[tuple[Node, tuple[int, ...]]] = [(root, ())]

    def text(self) -> str:
        for number, (node, path) in enumerate(self._sections, 1):  # Writing a section may add more.
            self._parts.append(f'<section id="part{number}" data-path="{",".join(map(str, path))}">')
            self._add(node, path, _DEEPEST, is_top=True)
            self._parts.append("</section>")
        return "\n".join(self._parts)

    def _add(self, node: Node, path: tuple[int, ...], room: int, is_top: bool = False) -> None:
        parts, solutions = self._parts, self._solutions[node]
        classes = f"{node.kind}{' fruitful' * (solutions > 0)}"
        step = "" if is_top or node.kind == "cut" else f' data-index="{node.index}"'
        row = _row(node, path, solutions)
        if not node.children:
            parts.append(f'<div class="row {classes}"{step}>{row}</div>')
        elif not room:
            self._sections.append((node, path))
            link = f'<a href="#part{len(self._sections)}">goes on below</a>'
            parts.append(f'<div class="row {classes}"{step}>{row}{link}</div>')
        else:
            opened = " open" * (is_top or node in self._unfolded)
            parts.append(f'<details class="{classes}"{step}{opened}><summary class="row">{row}</summary>')
            for child in node.children:
                self._add(child, (*path, child.index), room - 1)
            parts.append("</details>")


def _row(node: Node, path: tuple[int, ...], solutions: int) -> str:
    spans = [("value", node.value), *(("note", note) for note in node.notes)]
    if node.kind != "choice":
        spans += [("mark", f"{MARKS[node.kind]} {_WORDS[node.kind]}"), ("outcome", node.outcome)]
    if node.children and solutions:
        spans.append(("below", f"{solutions:,} ✓ below"))
    chosen, ended = (
        "" if location == NOWHERE else f"{os.path.basename(location.file)}:{location.line}"
        for location in (node.chosen_at, node.ended_at)
    )
    if chosen and node.chosen_at.file == node.ended_at.file:
        ended = str(node.ended_at.line)
    spans.append(("place", " → ".join(filter(None, (chosen, ended)))))
    row = "".join(f'<span class="{name}">{escape(text)}</span> ' for name, text in spans if text)
    return (
        row
        if node.kind == "cut"
        else f'{row}<button class="path" title="Copy the path">{show_path(path)}</button>'
    )
