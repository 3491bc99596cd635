"""A tree as one HTML page, which shows where the work went. It reads without its script too."""

import json
import os
from collections import Counter
from functools import cache
from html import escape
from importlib.resources import files
from string import Template
from typing import NamedTuple

from more_itertools import chunked

from nondet.base.locations import NOWHERE
from nondet.base.told import Told
from nondet.observers.names import assigned_names
from nondet.observers.nodes import MARKS, Node, top_down
from nondet.observers.story import Line

_OPEN_ROWS = 150
_LEVELS = 16
"""The indent starts again after this many levels, so that a deep tree fits a narrow window."""
_WORDS = {"solution": "returned", "failure": "failed", "error": "raised", "cut": "cut off"}
_KEYS = {"error": "e", "solution": "s", "cut": "c"}
_ROWS_A_CHUNK = 100
"""A browser lays out only the chunks that are in sight."""


class _Tally:
    """What lies at and under one node."""

    def __init__(self, node: Node, below: list["_Tally"], is_root: bool) -> None:
        self.nodes: int = (node.is_option and not is_root) + sum(each.nodes for each in below)
        self.kinds: Counter[str] = Counter([node.kind])
        for each in below:
            self.kinds.update(each.kinds)


def page(root: Node, summary: str) -> str:
    markup = _Markup(root)
    tree = _filled("tree.html", levels=_LEVELS, links=markup.links(), rows=markup.rows())
    return _page(root.value, root.whole_value, summary, tree, markup.stories, "tree.js")


def page_of_failure(title: str, story: list[Line], ending: str, summary: str) -> str:
    """Return a page that has only the story of one branch."""
    return _page(title, title, summary, "", [_Story(story, ending)], "failure.js")


class _Story(NamedTuple):
    """What a branch has done, and how that has ended."""

    lines: list[Line]
    ending: str


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _filled(name: str, **parts: object) -> str:
    return Template(_read(name)).substitute(parts)


def _page(title: str, whole_title: str, summary: str, tree: str, stories: list[_Story], script: str) -> str:
    # Branches have most of their lines in common, so a story has only the numbers of its lines.
    numbers: dict[Line, int] = {}
    listed = [
        ([numbers.setdefault(line, len(numbers)) for line in lines], ending) for lines, ending in stories
    ]
    return _filled(
        "page.html",
        style=_read("page.css"),
        script=_read("story.js") + _read(script),
        title=escape(title),
        whole_title=escape(whole_title or title),
        summary=escape(summary),
        tree=tree,
        stories=json.dumps({"lines": [*numbers], "stories": listed}).replace("<", r"\u003c"),
    )


class _Markup:
    """Writes a tree as a list of rows, with the levels nearest to the root unfolded."""

    def __init__(self, root: Node) -> None:
        self._root, self._names = root, cache(assigned_names)
        self.stories: list[_Story] = []
        """Those that the rows refer to, by their numbers."""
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
            f'<button data-kind="{kind}" aria-keyshortcuts="{_KEYS[kind]}">'
            f'<span aria-hidden="true">{MARKS[kind]}</span> {title} '
            f'<kbd aria-hidden="true">{_KEYS[kind]}</kbd></button>'
            for kind, title in titles.items()
            if whole.kinds[kind]
        ]
        return "\n".join(links + ['<button id="busiest">Follow the work</button>'] * (whole.nodes > 1))

    def rows(self) -> str:
        rows = [self._row(row.node, row.depth) for row in top_down(self._root)]
        chunks = ("\n".join(chunk) for chunk in chunked(rows, _ROWS_A_CHUNK))
        return "\n".join(f'<div class="chunk" role="none">{chunk}</div>' for chunk in chunks)

    def _row(self, node: Node, depth: int) -> str:
        tally, total = self._tallies[node], self._tallies[self._root].nodes
        solutions, share = tally.kinds["solution"], tally.nodes / max(total, 1)
        name = None if node.has_label else self._names(node.chosen_at.file).get(node.chosen_at.line)
        title = f"{name}:" if name and node.is_option else ""
        ending = " ".join(filter(None, [_WORDS.get(node.kind), node.whole_outcome or node.outcome]))
        count = f"{tally.nodes:,} nodes, {solutions:,} solved" if node.children else ""
        spoken = ", ".join(filter(None, [f"{title} {node.value}".strip(), ending[:200], count]))
        attributes = [
            f'class="row {node.kind}{" fruitful" * (solutions > 0)}" role="treeitem" aria-level="{depth + 1}"',
            f'aria-label="{escape(spoken)}"',
            f'style="--level:{depth % _LEVELS};--share:{share:.2%}" data-nodes="{tally.nodes}"',
            f'data-index="{node.index}"' if depth and node.is_option else "",
            f'data-story="{len(self.stories)}"' if node.story else "",
            f'aria-expanded="{str(depth < self._open_depth).lower()}"' if node.children else "",
            "" if depth <= self._open_depth else "hidden",
        ]
        if node.story:
            self.stories.append(_Story(node.story, ending))
        cells = {
            "depth": str(depth),
            "step": _step(node, tally, title),
            "nodes": f"{tally.nodes:,}" if tally.nodes else "",
            "work": _percentage(share) if tally.nodes else "",
            "solved": f"{solutions:,}" if solutions else "",
            "place": escape(_place(node)),
            "actions": '<button class="more" tabindex="-1" aria-label="Show in full">⋯</button>'
            + '<button class="path" tabindex="-1" title="Copy the path">path</button>' * (node.kind != "cut"),
        }
        spans = "".join(f'<span class="{cell}">{markup}</span>' for cell, markup in cells.items())
        return f"<div {' '.join(filter(None, attributes))}>{spans}</div>"


def _step(node: Node, tally: _Tally, name: str) -> str:
    tags = {"error": "An exception lies below", "cut": "A cut lies below"} if node.children else {}
    spans = [
        f'<span class="has-{kind}" title="{title}">{kind}</span>'
        for kind, title in tags.items()
        if tally.kinds[kind] > (node.kind == kind)
    ]
    spans += [_span("name", name), _span("value", node.value, node.whole_value)]
    if notes := [note for note in node.notes if not isinstance(note, Told)]:  # The story has the others.
        spans.append(_span("note", "; ".join(notes), "\n".join(notes) if notes[1:] else ""))
    if node.kind != "choice":
        spans += [_span("mark", _WORDS[node.kind]), _span("outcome", node.outcome, node.whole_outcome)]
    return " ".join(filter(None, spans))


def _span(name: str, text: str, whole: str = "") -> str:
    more = f' data-whole="{escape(whole)}"' if whole else ""
    return f'<span class="{name}"{more}>{escape(text)}</span>' if text else ""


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
