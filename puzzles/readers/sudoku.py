"""Sudoku grids: one a line, drawn in rows, pasted from a spreadsheet or a program, or as Solo game IDs.

Lines first become rows of cells, whatever their form. Rows are then gathered into grids.
"""

import re
from collections import Counter
from collections.abc import Iterator
from math import isqrt
from typing import NamedTuple

from more_itertools import chunked, peekable, split_at

from puzzles.readers.tables import split
from puzzles.readers.text import BadInput, Found, Instance, Line, attempt, quote, whole
from puzzles.sudoku import units, usual_box_height

SIDES = (4, 6, 8, 9, 10, 12, 14, 15, 16)
BLANKS = ".0_xX*-·?"
EXAMPLE = """\
. 3 . | 5 . . | 4 . 1
. 2 . | . 7 6 | . . .
. . 6 | . . . | . . .
------+-------+------
5 . . | . . 7 | . 3 6
. 9 . | 2 . 4 | . 5 .
7 6 . | 1 . . | . . 9
------+-------+------
. . . | . . . | 6 . .
. . . | 8 4 . | . 9 .
9 . 4 | . . 5 | . 7 .
"""

_BARS = re.compile(r"[|!\u2502\u2503\u2551]")
_RULE = re.compile(r"[-+|*=\s\u2500-\u257f]+|[-+|=:.'\s]*(---|===|:-)[-+|=:.'\s]*")
_SOLO = re.compile(r"(?:\S*#)?(\d+)x(\d+)([a-z\d]*):([\w,]+)")
_LIST_START = re.compile(
    r"\s*([\w.\"' ]+(\[\][\w\[\] ]*)?(:[\w\[\], ]+)?[=:]\s*)?[\w.]*[\[({]+\s*($|[\d\"'\[({.#]|None|null)"
)


class Row(NamedTuple):
    """A line of a file, split into cells."""

    line: Line
    cells: list[str]
    delimiter: str = ""
    bar: int = 0  # how many cells stand before the first inner bar


def read(lines: list[Line]) -> Found:
    pending: list[Row | None] = []
    for item in _rows(lines):
        if item is None or (isinstance(item, Row) and not _is_whole_grid(item)):
            pending.append(item)
            continue
        yield from _grids(pending)
        pending = []
        if isinstance(item, Row):
            yield attempt(_from_one_line, item)
        elif not isinstance(item, Line):
            yield item
    yield from _grids(pending)


def _is_whole_grid(row: Row) -> bool:
    return len(row.cells) > (30 if row.delimiter else 20) and not _is_rule(row)


# From lines to rows


def _rows(lines: list[Line]) -> Iterator[Row | Line | Instance | BadInput | None]:
    """Give rows, None for a blank line, a `Line` for a title, and what a game ID comes to."""
    rest = peekable(lines)
    for line in rest:
        if line.is_comment():
            continue
        bare = line._replace(
            text=re.sub(r"\[/?(code|pre|font)[^\]]*\]|</?(pre|code)>|`+|^(> ?)+", "", line.text, flags=re.I)
        )
        bare = bare._replace(text=re.split(r"\s(#|//|%)", bare.text)[0])
        if found := _SOLO.fullmatch(bare.text.strip()):
            yield attempt(_from_solo, line, found)
        elif _LIST_START.match(bare.text) and not re.search(
            r"\([^)]*[a-z]{3}|^\s*\(\d+\)\s*$|\w \(", bare.text.replace("None", "")
        ):
            code = [bare]
            while rest and len(code) < 10_000 and _depth(code) > 0:
                code.append(next(rest).uncommented())
            yield from _list_rows(code)
        elif not bare.text.strip(" ") or (not bare.text.strip() and bare.text.count("\t") < 3):
            yield None
        else:
            row = _row(bare)
            if row is not None:
                yield row


def _depth(code: list[Line]) -> int:
    text = "".join(line.text for line in code)
    return sum(map(text.count, "[({")) - sum(map(text.count, "])}"))


def _list_rows(code: list[Line]) -> Iterator[Row | Line]:
    """Each innermost list is a row, and so is each long string."""
    text = "\n".join(line.text for line in code)
    text = re.sub(r"^[^=\n]*=", "", text) if "=" in code[0].text else text
    groups = list(re.finditer(r"[\[({]([^\[\](){}]*)[\])}]", text))
    if len(groups) > 1:  # a grid of its own, where one list may be just a row
        yield code[0]
    for group in groups:
        line = code[text.count("\n", 0, group.start())]
        items = re.findall(r"\"[^\"]*\"|'[^']*'|[^\s,]+", group[1])
        cells = ["." if item in ("None", "null") else item.strip("\"' ") or "." for item in items]
        if whole_grids := [cell for cell in cells if len(cell) >= 30]:
            yield from (Row(line, list(cell)) for cell in whole_grids)
        elif len(items) < 4:
            yield line
        elif all(item[0] in "\"'" and len(item) > 5 for item in items):
            yield from (Row(line, _cells(cell)) for cell in cells)
        else:
            yield Row(line, cells)
    if len(groups) > 1:
        yield code[-1]


def _row(line: Line) -> Row | Line | None:
    text = line.text.strip()
    for field in re.split(r"[\s,;:\"']+", text):
        if len(field) >= 30 and not _RULE.fullmatch(field) and not _BARS.search(field) and "/" not in field:
            return Row(line, list(field))
        if (
            len(field) == 16
            and field != text
            and re.fullmatch(rf"[1-4{re.escape(BLANKS)}]+", field)
            and field.strip("-*")
        ):
            return Row(line, list(field))
    if (
        _is_title(text.strip(",;"))
        or (line.is_date() and len(text) != 9)
        or re.fullmatch(r"19\d\d|20[2-9]\d", text)
    ):
        return line
    for delimiter in ",;\t":
        if line.text.count(delimiter) >= (3 if delimiter != "\t" else 1) and (
            delimiter != "\t" or " " not in text
        ):
            return Row(line, [cell for cell in split(line, delimiter) if cell != "|"], delimiter)
    between = [cell.strip() for cell in _BARS.split(text)]
    if len(between) > 5 and not between[0] and not between[-1] and all(_is_cell(cell) for cell in between):
        return Row(line, between[1:-1], "|")
    if _RULE.fullmatch(text) and not re.fullmatch(r"[-*\s|]+", text):
        return None
    cells = _cells(_BARS.sub(" ", text))
    boxes = [part for part in between if part]
    return Row(line, cells, bar=len(cells) // len(boxes) if len(boxes) > 1 else 0) if len(cells) > 3 else line


def _is_cell(text: str) -> bool:
    return len(text) < 2 or bool(re.fullmatch(r"1[0-6]|0\d|(\D)\1", text))


def _cells(text: str) -> list[str]:
    words = text.split()
    return (
        words
        if len(words) > 3 and (len(words) > 8 or all(map(_is_cell, words))) and max(map(len, words)) < 3
        else list("".join(words))
    )


def _is_title(text: str) -> bool:
    """Letters up to P are numbers in a large grid, so a title needs a word that is plainly one."""
    words = [word for word in re.findall(r"[^\W\d_]{2,}", text) if word.strip("xX")]
    if any(re.search(r"[^a-pA-PxX]", word) or re.search(r"[A-P][a-p]{2}", word) for word in words):
        return True
    if re.fullmatch(r"(\d\d?) ?[x×] ?\1|No\.? ?\d+", text) and len(text) != 9:
        return text[1:2] != "x" or text[0] in "69"
    letters = re.sub(r"[\s,;|]", "", text)
    return (
        letters.isalpha()
        and not set(letters) & set("xX")
        and (len(letters) != 16 or (letters.upper() == "ABCDEFGHIJKLMNOP" and "\t" in text))
    )


# From rows to grids


def _is_rule(row: Row) -> bool:
    return not row.delimiter and all(cell.strip("-*") == "" for cell in row.cells)


def _grids(items: list[Row | None]) -> Found:
    """Blank lines part grids, or only the bands of one."""
    gathered: list[Row] = []
    everything = [row for row in items if row]
    dashes = {cell for row in everything if not _is_rule(row) for cell in row.cells}
    for block in split_at(items, lambda item: item is None):
        rows = _trimmed([row for row in block if row], dashes)
        if not rows:
            continue
        if gathered and len(gathered) + len(rows) > _side(gathered):
            yield from _complete(gathered)
            gathered = []
        gathered += rows
    yield from _complete(gathered)


def _side(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths) if rows[0].delimiter == "\t" else max(widths, key=lambda w: (widths[w], w in SIDES))


def _trimmed(block: list[Row], marks: set[str]) -> list[Row]:
    """Drop rules, and a spreadsheet's empty margins, wherever they cannot be blank cells."""
    rows = [row for row in block if not _is_rule(row)]
    if not rows:
        return rows
    side = _side(rows)
    if len(rows) % side:
        blank = [
            row for row in block if not _is_rule(row) or (len(row.cells) == side and row.cells[0] in marks)
        ]
        rows = blank if len(blank) % side == 0 else rows
    if not rows[0].delimiter:
        return rows
    rows = _without_margins(rows)
    side = _side(rows)
    if side not in SIDES or (len(rows) % side and len(rows) in SIDES):
        side = len(rows) if len(rows) in SIDES else side - 1
        clear = (
            any(row.cells[0] for row in rows if row.cells) or _side(rows) <= side
        )  # which end is the margin
        if clear and not any(any(row.cells[side:]) for row in rows) and side in SIDES:
            rows = [
                row._replace(cells=(row.cells + [""] * side * (row.delimiter == "\t"))[:side]) for row in rows
            ]
    side, filled = _side(rows), [row for row in rows if any(row.cells)]
    if len(rows) % side and len(filled) % side == 0:
        rows = filled
    return [
        row._replace(cells=row.cells + [""] * (side - len(row.cells)) * (row.delimiter == "\t"))
        for row in rows
    ]


def _without_margins(rows: list[Row]) -> list[Row]:
    """Drop a sheet's labels, or the empty cells above and left of a grid that does not start at A1."""
    width, top = _side(rows), rows[0].cells
    labels = [[str(n + first) for n in range(width - 1)] for first in (0, 1)]
    if (
        len(rows) == width
        and not top[0]
        and top[1:] in labels
        and [row.cells[0] for row in rows[1:]] in labels
    ):
        return [row._replace(cells=row.cells[1:]) for row in rows[1:]]
    if width == len(rows) in (10, 12) and all(
        len(cell) < 2 and not cell.isalpha() for row in rows for cell in row.cells
    ):
        # With no number above 9, this is 9 by 9 with a margin.
        for edge in (slice(width - 9, None), slice(9)):
            inner = [row._replace(cells=(row.cells + [""] * width)[:width][edge]) for row in rows[edge]]
            if _count(inner) == _count(rows):
                return inner
    while (
        len(rows) > 4
        and width not in SIDES
        and not any(rows[0].cells)
        and len(rows) == width
        and _is_margin(rows)
    ):
        rows, width = [row._replace(cells=row.cells[1:]) for row in rows[1:]], width - 1
    while (
        width > len(rows) in SIDES and _is_margin(rows) and any(any(row.cells[width - 1 :]) for row in rows)
    ):
        rows, width = [row._replace(cells=row.cells[1:]) for row in rows], width - 1
    return rows


def _is_margin(rows: list[Row]) -> bool:
    return not any(any(row.cells[:1]) for row in rows)


def _count(rows: list[Row]) -> int:
    return sum(bool(cell) for row in rows for cell in row.cells)


def _complete(rows: list[Row]) -> Found:
    if not rows:
        return
    side = _side(rows)
    small = all(cell in "1234" + BLANKS for row in rows for cell in row.cells)
    if side == 16 and (
        len(rows) < 4
        or (small and not (len(rows) == 16 and rows[0].line.text.count(" ") + len(rows[0].delimiter)))
    ):
        yield from (attempt(_from_one_line, row) for row in rows)
    elif len(rows) % side:
        yield attempt(_from_rows, rows, side)
    else:
        yield from (attempt(_from_rows, part, side) for part in chunked(rows, side))


def _from_one_line(row: Row) -> Instance:
    side = isqrt(len(row.cells))
    if side * side != len(row.cells) or side not in SIDES:
        nearest = min(SIDES, key=lambda side: abs(side * side - len(row.cells)))
        raise row.line.bad(f"{len(row.cells)} cells, but a grid of side {nearest} has {nearest**2}")
    return _from_rows([Row(row.line, cells) for cells in chunked(row.cells, side)], side)


def _from_rows(rows: list[Row], side: int) -> Instance:
    for row in rows:
        if len(row.cells) != side:
            raise row.line.bad(f"this row has {len(row.cells)} cells, and the others have {side}")
    if len(rows) != side or side not in SIDES:
        sides = ", ".join(map(str, SIDES))
        raise rows[0].line.bad(
            f"{len(rows)} rows of {side} cells start here. A grid is square, of side {sides}"
        )
    symbols = {cell.upper() for row in rows for cell in row.cells}
    # Beyond 9, people write 1-9 and A-G, or 0-9 and A-F with another mark for a blank, or A-P.
    alphabet = "123456789ABCDEFG"
    if side > 9 and not symbols & set("123456789"):
        alphabet = "ABCDEFGHIJKLMNOP"
    elif (
        side == 16
        and "0" in symbols
        and "G" not in symbols
        and symbols & set("ABCDEF")
        and symbols & {"", *BLANKS} != {"0"}
    ):
        alphabet = "0123456789ABCDEF"

    def number(row: Row, cell: str) -> int:
        text = re.sub(r"(?<=\d)\.0$", "", cell).upper()
        if len(text) == 1 and text in alphabet[:side]:
            return alphabet.index(text) + 1
        if not text.strip(BLANKS):
            return 0
        if re.fullmatch(r"[0-9]{2}", text) and int(text) <= side:
            return int(text)
        raise row.line.bad(f"{quote(cell)} is neither a number from 1 to {side} nor a blank, such as . or 0")

    grid = [[number(row, cell) for cell in row.cells] for row in rows]
    bars = {row.bar for row in rows}
    width = bars.pop() if len(bars) == 1 else 0
    drawn = 1 < width < side and side % width == 0
    return _instance(rows[0].line, grid, side // width if drawn else usual_box_height(side))


def _from_solo(line: Line, found: re.Match[str]) -> Instance:
    height, side = (
        whole(line, found[1], "a box's height"),
        whole(line, found[1], "") * whole(line, found[2], "a box's width"),
    )
    if (
        side not in SIDES
        or height in (1, side)
        or re.sub(r"d[a-z]|[mr]d?\d|a", "", found[3])
        or "," in found[4]
    ):
        raise line.bad("only Solo's plain puzzles are read, with sides from 4 to 16: no X, jigsaw or killer")
    cells = []
    for part in re.findall(r"\d+|[^\d_]", found[4]):
        if "a" <= part <= "z":
            cells += [0] * (ord(part) - ord("a") + 1)
        elif 1 <= (given := whole(line, part, "a given")) <= side:
            cells.append(given)
        else:
            raise line.bad(f"{part} is not a number from 1 to {side}")
    if len(cells) != side * side:
        raise line.bad(f"{len(cells)} cells, but a grid of side {side} has {side * side}")
    return _instance(line, list(chunked(cells, side)), height)


def _instance(line: Line, grid: list[list[int]], box_height: int) -> Instance:
    arguments = tuple(map(tuple, grid)), box_height
    for name, unit in units(len(grid), box_height).items():
        givens = [grid[r][c] for r, c in unit if grid[r][c]]
        if len(set(givens)) < len(givens):
            return Instance(line.where, arguments, f"{name} has {max(givens, key=givens.count)} twice")
    return Instance(line.where, arguments)
