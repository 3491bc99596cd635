"""Mazes drawn with a character for each cell.

`#` is both a wall and the start of a comment, so a line is text only if it has words. Dropping a row by mistake would
drop its walls in silence. Text that has the shape of the rows around it is therefore kept, and refused for its
unknown marks. Blank lines and titles part mazes, unless the parts only make sense as one.
"""

import re
from collections.abc import Iterator

from more_itertools import partition, split_at

from puzzles.maze import Grid
from puzzles.readers.maze.marks import LEGENDS, check_size, instance, legend_for
from puzzles.readers.maze.spacing import WALLS, closed_up, without_margins
from puzzles.readers.text import Found, Instance, Line, attempt

_STARTS = {letter for legend in LEGENDS for letter in legend.starts}
_GOALS = {letter for legend in LEGENDS for letter in legend.goals}
_SQUARES = str.maketrans(dict.fromkeys([*_STARTS, *_GOALS, " "], ".") | dict.fromkeys(WALLS, "#"))
_WORDLESS_COMMENT = re.compile(r"\s*(//|%|# ?\d[\dx ]*$)")
_WALLED_ROW = re.compile(r"\s*[#X]\S.*[#X]\s*")
_LAST_COMMENT = re.compile(r"(?<=\S)\s+(//|%|#(?= \w))[^#%]*\w[^#%]*$")


def read(lines: list[Line]) -> Found:
    lines = list(map(_without_comment, lines))
    text = {line for block in split_at(lines, lambda line: not line.text) for line in _text_in(block)}
    kept = [line for line in lines if not (line in text and line.is_comment())]
    blocks = list(split_at(kept, lambda line: not line.text or line in text))
    blocks = [block for block in blocks if any(line.text.strip() for line in block)]
    if not blocks:
        raise lines[0].bad("there is no maze here: draw walls as #, the start as S and the goal as G")
    if _are_several(blocks):
        yield from (attempt(_picture, block[0].where, block) for block in blocks)
    else:  # A title between rows is a row with a slip in it, and is reported as one.
        first, last = blocks[0][0].number, blocks[-1][-1].number
        yield _picture(lines[0].file, [line for line in kept if line.text and first <= line.number <= last])


def _are_several(blocks: list[list[Line]]) -> bool:
    """Tell whether there are two starts, or a whole maze with something else beside it."""
    with_start = [block for block in blocks if _has(block, _STARTS)]
    has_whole = any(len(block) > 1 and _has(block, _GOALS) for block in with_start)
    return len(with_start) > 1 or (has_whole and len(blocks) > 1)


def _has(lines: list[Line], marks: set[str]) -> bool:
    return any(not marks.isdisjoint(line.text) for line in lines)


def _is_text(line: Line) -> bool:
    has_words = line.is_prose("XxSGE") and not _WALLED_ROW.fullmatch(line.text)
    return has_words or line.is_date() or bool(_WORDLESS_COMMENT.match(line.text))


def _without_comment(line: Line) -> Line:
    found = _LAST_COMMENT.search(line.text)
    if found and _is_text(line._replace(text=found[0])):
        row = line._replace(text=line.text[: found.start()])
        return line if _is_text(row) else row
    return line


def _text_in(block: list[Line]) -> Iterator[Line]:
    """Give the titles and comments, except those that could be rows."""
    rows, texts = map(list, partition(_is_text, block))
    widths = {len(text) for row in rows for text in (row.text, row.text.rstrip())}
    for line in texts:
        text = line.text.rstrip()
        is_solid = " " not in text.lstrip()
        if line.is_comment() and rows and rows[0].number < line.number < rows[-1].number:
            could_be_row = len(text) in widths or (is_solid and len(text) < max(widths))
        else:
            could_be_row = len(text) in widths and is_solid and ("." in text or text.endswith("#"))
        if not could_be_row:
            yield line


def _picture(name: str, lines: list[Line]) -> Instance:
    legend = legend_for("".join(line.text for line in lines))
    letters, rows = re.escape(legend.starts + legend.goals), closed_up(lines)
    for row in rows:
        if stray := re.search(f"[^{WALLS} .{letters}]", row.text.rstrip()):
            written = next(line.text for line in lines if line.number == row.number)
            raise row.bad(
                f"{stray[0]!r} in column {written.index(stray[0]) + 1} is not a wall (# X), an open cell "
                f"(space or .), the start ({' '.join(legend.starts)}) or a goal ({' '.join(legend.goals)})"
            )
    rows = without_margins(rows)
    check_size(rows[0], len(rows), len(rows[0].text))
    marks = [
        (row, (r, found.start()), found[0])
        for r, row in enumerate(rows)
        for found in re.finditer(f"[{letters}]", row.text)
    ]
    return instance(name, Grid(tuple(row.text.translate(_SQUARES) for row in rows)), rows[0], marks, legend)
