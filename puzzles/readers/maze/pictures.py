"""Mazes drawn with a character for each cell.

`#` is both a wall and the start of a comment, so a line is text only if it has words. Dropping a row by mistake would
drop its walls in silence. Text that has the shape of the rows around it is therefore kept, and refused for its
unknown marks. Blank lines and titles part mazes, unless the parts only make sense as one.

A file with no `#` or `X` may have one other mark, which is then its wall.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from more_itertools import partition, split_at

from puzzles.maze import Grid
from puzzles.readers.maze.marks import LEGENDS, check_size, instance, legend_for
from puzzles.readers.maze.spacing import WALLS, closed_up, doubts, without_margins
from puzzles.readers.text import Found, Instance, Line, attempt

_STARTS = {letter for legend in LEGENDS for letter in legend.starts}
_GOALS = {letter for legend in LEGENDS for letter in legend.goals}
_SQUARES = str.maketrans(dict.fromkeys([*_STARTS, *_GOALS, " "], ".") | dict.fromkeys(WALLS, "#"))
_NUMBER_OR_SIZE = re.compile(r"\s*# ?\d[\dx ]*")
_WALLED_ROW = re.compile(r"\s*[#X]\S.*[#X]\s*")
_OPEN_CELL = re.compile(r"\.|\S +\S|[,;\t]{2}")
_LAST_COMMENT = re.compile(r"(?<=\S)\s+(//|%|#(?= \w))[^#%]*\w[^#%]*$")


def read(lines: list[Line]) -> Found:
    lines, remarks = _with_usual_walls(list(map(_bare, lines)))
    text = {line for block in split_at(lines, lambda line: not line.text) for line in _text_in(block)}
    kept = [line for line in lines if not (line in text and line.is_comment())]
    blocks = list(split_at(kept, lambda line: not line.text or line in text))
    blocks = [block for block in blocks if any(line.text.strip() for line in block)]
    if not blocks:
        raise lines[0].bad("there is no maze here: draw walls as #, the start as S and the goal as G")
    if _are_several(blocks):
        yield from (attempt(_picture, block[0].where, block, remarks) for block in blocks)
    else:  # A title between rows is a row with a slip in it, and is reported as one.
        first, last = blocks[0][0].number, blocks[-1][-1].number
        rows = [line for line in kept if line.text and first <= line.number <= last]
        yield _picture(lines[0].file, rows, remarks)


def _with_usual_walls(lines: list[Line]) -> tuple[list[Line], list[str]]:
    """Draw the only unknown mark as `#`. Remark on that, unless a whole row of it shows it to be a wall."""
    wordless = [line for line in lines if not _has_words(line)]
    # Walls of % look like comments, so those count if nothing else has a mark.
    marks = _marks(line for line in wordless if not _is_text(line)) or _marks(wordless)
    if len(marks) != 1 or marks & set(WALLS) or not any(_OPEN_CELL.search(line.text) for line in wordless):
        return lines, []
    [wall] = marks
    drawn = {
        line: line._replace(text=line.text.replace(wall, "#")) for line in lines if _marks([line]) == marks
    }
    is_plain = any(re.fullmatch(r"\s*(#[\s,;]?){3,}\s*", line.text) for line in drawn.values())
    remarks = [] if is_plain else [f"{min(drawn).where}: {wall!r} is read as a wall"]
    return [drawn.get(line, line) for line in lines], remarks


def _marks(lines: Iterable[Line]) -> set[str]:
    return set("".join(line.text for line in lines)) - {*" .,;\t", *_STARTS, *_GOALS}


def _are_several(blocks: list[list[Line]]) -> bool:
    """Tell whether there are two starts, or a whole maze beside something that cannot be more of its rows."""
    with_start = [block for block in blocks if _has(block, _STARTS)]
    has_whole = any(len(block) > 1 and _has(block, _GOALS) for block in with_start)
    widths = {len(line.text.rstrip()) for block in blocks for line in block}
    fit_together = len(widths) == 1 and sum(_has(block, _GOALS) for block in blocks) == 1
    return len(with_start) > 1 or (has_whole and len(blocks) > 1 and not fit_together)


def _has(lines: list[Line], marks: set[str]) -> bool:
    return any(not marks.isdisjoint(line.text) for line in lines)


def _has_words(line: Line) -> bool:
    is_label = line.is_date() or bool(_NUMBER_OR_SIZE.fullmatch(line.text))
    return is_label or (line.is_prose("XxSGE") and not _WALLED_ROW.fullmatch(line.text))


def _is_text(line: Line) -> bool:
    return _has_words(line) or line.text.lstrip().startswith(("//", "%"))


def _bare(line: Line) -> Line:
    """Take off a spreadsheet's quotation marks, and a comment at the end."""
    line = line._replace(text=line.text.replace('"', ""))
    found = _LAST_COMMENT.search(line.text)
    if found and (found[1] == "//" or _has_words(line._replace(text=found[0]))):
        row = line._replace(text=line.text[: found.start()])
        return line if _has_words(row) else row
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


def _picture(name: str, lines: list[Line], remarks: list[str]) -> Instance:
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
    grid = Grid(tuple(row.text.translate(_SQUARES) for row in rows))
    return replace(instance(name, grid, rows[0], marks, legend), remarks=(*remarks, *doubts(rows)))
