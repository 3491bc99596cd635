"""A tree as one HTML page. Folding is the browser's own, so the page reads without its script too."""

import os
from html import escape
from importlib.resources import files
from string import Template

from nondet.observers.tree import MARKS, Node
from nondet.places import NOWHERE, show_path

_OPEN_ROWS = 150
_DEEPEST = 60  # browsers limit how deep elements nest, so deeper parts go on in sections below
_WORDS = {"solution": "solution", "failure": "failed", "error": "raised", "cut": "cut off"}


def page(root: Node, summary: str) -> str:
    order = [root]
    for node in order:
        order += node.children
    solved: dict[Node, int] = {}
    for node in reversed(order):
        solved[node] = (node.kind == "solution") + sum(solved[child] for child in node.children)
    unfolded, rows = {root}, len(root.children)
    for node in order[1:]:
        if (rows := rows + len(node.children)) <= _OPEN_ROWS:
            unfolded.add(node)

    parts: list[str] = []
    sections: list[tuple[Node, tuple[int, ...]]] = [(root, ())]

    def add(node: Node, path: tuple[int, ...], room: int, top: bool = False) -> None:
        classes = f"{node.kind}{' fruitful' * (solved[node] > 0)}"
        step = "" if top or node.kind == "cut" else f' data-index="{node.index}"'
        row = _row(node, path, solved[node])
        if not node.children:
            parts.append(f'<div class="row {classes}"{step}>{row}</div>')
        elif not room:
            sections.append((node, path))
            link = f'<a href="#part{len(sections)}">goes on below</a>'
            parts.append(f'<div class="row {classes}"{step}>{row}{link}</div>')
        else:
            opened = " open" * (top or node in unfolded)
            parts.append(f'<details class="{classes}"{step}{opened}><summary class="row">{row}</summary>')
            for child in node.children:
                add(child, (*path, child.index), room - 1)
            parts.append("</details>")

    for number, (node, path) in enumerate(sections, 1):
        parts.append(f'<section id="part{number}" data-path="{",".join(map(str, path))}">')
        add(node, path, _DEEPEST, top=True)
        parts.append("</section>")
    template = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.substitute(title=escape(root.value), summary=escape(summary), tree="\n".join(parts))


def _row(node: Node, path: tuple[int, ...], solutions: int) -> str:
    spans = [("value", node.value), *(("note", note) for note in node.notes)]
    if node.kind != "choice":
        spans += [("mark", f"{MARKS[node.kind]} {_WORDS[node.kind]}"), ("outcome", node.outcome)]
    if node.children and solutions:
        spans.append(("below", f"{solutions:,} ✓ below"))
    chosen, ended = (
        "" if place == NOWHERE else f"{os.path.basename(place.file)}:{place.line}"
        for place in (node.chosen_at, node.ended_at)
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
