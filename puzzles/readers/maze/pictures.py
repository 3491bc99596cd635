"""Mazes drawn with a character for each cell."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from more_itertools import partition, split_at

from puzzles.maze import Grid
from puzzles.readers.maze.marks import LEGENDS, USUAL, Mark, check_size, instance, legend_for
from puzzles.readers.maze.spacing import closed_up
from puzzles.readers.text import BadInput, Found, Instance, Line, attempt

WALLS, OPEN = "#X", " ."
ALPHABET = WALLS + OPEN + USUAL.starts + USUAL.goals
_STARTS = {letter for legend in LEGENDS for letter in legend.starts}
_GOALS = {letter for legend in LEGENDS for letter in legend.goals}
_SQUARES = str.maketrans(dict.fromkeys([*_STARTS, *_GOALS, *OPEN], ".") | dict.fromkeys(WALLS + "x", "#"))


class Frame(NamedTuple):
    """The part of some lines that is the maze."""

    lines: list[Line]
    left: int
    right: int
    is_even: bool  # whether each row must reach the right edge


def _is_comment(line: Line) -> bool:
    text = line.text.lstrip()
    return text.startswith(("//", "%")) or (
        text[:1] == "#" and bool(re.match(r"#+ ?[\w\"'(]", text)) and _has_words(line)
    )


def _has_words(line: Line) -> bool:
    return (
        line.is_prose(ALPHABET + "x") or line.is_date() or bool(re.fullmatch(r"\s*# ?\d[\dx ]*", line.text))
    )


def _is_title(line: Line) -> bool:
    return _has_words(line) and not re.fullmatch(r"\s*[#X]\S.*[#X]\s*", line.text)


def _without_comment(line: Line) -> Line:
    for found in re.finditer(r"(?<=\S)\s+(//|%|#(?= \w))", line.text):
        row = line._replace(text=line.text[: found.start()])
        rest = line._replace(text=line.text[found.start() :])
        if (
            set(row.text) <= {*ALPHABET, *_STARTS, *_GOALS}
            and len(row.text.split()[0]) > 1
            and "#" not in rest.text.lstrip()[1:]
            and _is_comment(rest)
            and re.search(r"\w", rest.text)
        ):
            return row
    return line


def _is_whole_comment(line: Line) -> bool:
    return line.text.lstrip().startswith(("//", "%")) or (_is_comment(line) and _is_title(line))


def _rows_in_disguise(lines: list[Line]) -> Iterator[Line]:
    """Give the comments and titles that may be rows with unknown marks. Without such a row, a wall could be lost."""
    for block in split_at(lines, lambda line: not line.text):
        drawn, remarks = partition(lambda line: _is_whole_comment(line) or _is_title(line), block)
        if not (rows := list(drawn)):
            continue
        widths = {len(text) for row in rows for text in (row.text, row.text.rstrip())}
        for line in remarks:
            text = line.text.rstrip()
            is_solid = " " not in text.lstrip()
            if _is_whole_comment(line) and rows[0].number < line.number < rows[-1].number:
                if len(text) in widths or (is_solid and len(text) < max(widths)):
                    yield line
            elif len(text) in widths and is_solid and ("." in text or text.endswith("#")):
                yield line


def read(lines: list[Line]) -> Found:
    """Blank lines and titles part mazes, unless the parts only make sense as one."""
    file = lines[0].file
    lines = list(map(_without_comment, lines))
    rows = set(_rows_in_disguise(lines))
    lines = [line for line in lines if line in rows or not _is_whole_comment(line)]
    blocks = list(split_at(lines, lambda line: not line.text or (_is_title(line) and line not in rows)))
    blocks = [block for block in blocks if any(line.text.strip() for line in block)]
    if not blocks:
        raise BadInput(
            f"{file}:1: there is no maze here: draw one with # for walls, S for the start and G for the goal"
        )
    marks = [set("".join(line.text for line in block)) for block in blocks]
    whole_ones = [block for block, has in zip(blocks, marks, strict=True) if has & _STARTS and has & _GOALS]
    if len(blocks) > 1 and (
        sum(bool(has & _STARTS) for has in marks) > 1 or any(len(b) > 1 for b in whole_ones)
    ):
        yield from (attempt(_picture, block[0].where, block) for block in blocks)
    else:  # a title between rows is a row with a slip in it, and is reported as one
        first, last = blocks[0][0].number, blocks[-1][-1].number
        yield _picture(file, [line for line in lines if line.text and first <= line.number <= last])


def _picture(name: str, lines: list[Line]) -> Instance:
    drawn, left, right, is_even = _frame(closed_up(lines))
    check_size(drawn[0], len(drawn), width := right - left)
    legend = legend_for("".join(line.text for line in drawn))
    letters = re.escape(legend.starts + legend.goals)
    rows, marks = [], []
    for r, line in enumerate(drawn):
        row = line.text.rstrip()[left:]
        if stray := re.search(f"[^{WALLS}x{OPEN}{letters}]", row):
            written = next(each.text for each in lines if each.number == line.number)
            raise line.bad(
                f"{stray[0]!r} in column {written.index(stray[0]) + 1} is not a wall (# X), an open cell "
                f"(space or .), the start ({' '.join(legend.starts)}) or a goal ({' '.join(legend.goals)})"
            )
        if is_even and 0 < len(row) < width:
            raise line.bad(f"this row has {len(row)} cells, and the longest has {width}")
        marks += [Mark(line, (r, found.start()), found[0]) for found in re.finditer(f"[{letters}]", row)]
        rows.append(row.ljust(width).translate(_SQUARES))
    return instance(name, Grid(tuple(rows)), drawn[0], marks, legend)


def _frame(lines: list[Line]) -> Frame:
    """Spaces are open cells, but those outside a closed border are only a margin."""
    drawn = [line for line in lines if line.text.strip()]
    texts = [line.text.rstrip() for line in drawn]
    indent, width = min(len(text) - len(text.lstrip()) for text in texts), max(map(len, texts))

    def is_closed(column: int) -> bool:
        return all(text[column : column + 1].strip(OPEN) for text in texts)

    dotted = not any(" " in text.strip() for text in texts) and any("." in text for text in texts)
    if not (dotted or is_closed(indent)):
        indent = 0
    if not (dotted or is_closed(width - 1)) and len({len(line.text) for line in drawn}) == 1:
        width = len(drawn[0].text)
    if not (dotted or (is_closed(indent) and is_closed(width - 1))):
        drawn = [line for line in lines if line.text.strip() or len(line.text) == width]
        for above, below in pairwise(drawn):
            if below.number > above.number + 1:
                raise above.bad("is the next line an open row? Draw it with dots, or remove it")
    return Frame(drawn, indent, width, dotted or _is_boxed(texts, width))


def _is_boxed(texts: list[str], width: int) -> bool:
    """Tell whether the top or bottom row is short: then short rows have lost more than their spaces."""
    return any(len(text) < width and not text.strip(WALLS) for text in (texts[0], texts[-1]))
