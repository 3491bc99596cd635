"""Read the numbers of one grid."""

import re
from dataclasses import replace
from math import isqrt

from more_itertools import chunked

from puzzles.readers.sudoku.rows import BLANKS, SIDES, Row, counts_up
from puzzles.readers.text import Instance, Line, quote
from puzzles.sudoku import units, usual_box_height


def check_shape(line: Line, height: int, side: int, hint: str = "") -> None:
    if height == side > max(SIDES):
        raise line.bad(f"this grid has side {side}, which is past the limit of {max(SIDES)}")
    if height != side or side not in SIDES:
        found = f"{height} rows of {side} cells start" if height > 1 else f"1 row of {side} cells starts"
        raise line.bad(f"{found} here. A grid is square, of side {', '.join(map(str, SIDES))}{hint}")


def from_one_line(row: Row) -> Instance:
    side = isqrt(count := len(row.cells))
    if side * side != count or (side not in SIDES and side < max(SIDES)):
        nearest = min(SIDES, key=lambda side: abs(side * side - count))
        raise row.line.bad(f"{count} cells, but a grid of side {nearest} has {nearest**2}")
    return from_rows([Row(row.line, cells) for cells in chunked(row.cells, side)], side)


def from_rows(rows: list[Row], side: int) -> Instance:
    first = rows[0].line
    for row in rows:
        if len(row.cells) != side:
            raise row.line.bad(f"this row has {len(row.cells)} cells, and the others have {side}")
    hint = ". Write each blank as . or 0" if "  " in first.text else ""
    if len(rows) > side and counts_up(rows[0].cells):
        hint = ". If this row numbers the columns, remove it"
    check_shape(first, len(rows), side, hint)
    alphabet = _alphabet({cell.upper() for row in rows for cell in row.cells}, side)
    grid = [[_number(row.line, cell, alphabet) for cell in row.cells] for row in rows]
    bars = {row.bar for row in rows}
    if len(bars) == 1 and 1 < (width := bars.pop()) < side and side % width == 0:
        return instance(first, grid, side // width)
    height = usual_box_height(side)
    return replace(instance(first, grid, height), remarks=_other_boxes(rows, height))


def _other_boxes(rows: list[Row], height: int) -> tuple[str, ...]:
    """Rules or blank lines may show that the boxes stand on end. They may also be chance, so they only get a remark."""
    side, width = len(rows), len(rows) // height
    breaks = [r for r in range(1, side) if rows[r].line.number > rows[r - 1].line.number + 1]
    if width == height or breaks != list(range(width, side, width)):
        return ()
    return (
        f"{rows[0].line.where}: the boxes are taken as {height} high. For {width}, put bars between them",
    )


def _alphabet(symbols: set[str], side: int) -> str:
    """Beyond 9, people write 1-9 and A-G, or 0-9 and A-F with another mark for a blank, or A-P."""
    if side > 9 and not symbols & set("123456789"):
        return "ABCDEFGHIJKLMNOP"[:side]
    has_other_blank = bool(symbols & {"", "-1", *BLANKS} - {"0"})
    if side == 16 and "0" in symbols and "G" not in symbols and symbols & set("ABCDEF") and has_other_blank:
        return "0123456789ABCDEF"
    return "123456789ABCDEFG"[:side]


def _number(line: Line, cell: str, alphabet: str) -> int:
    text, side = re.sub(r"(?<=\d)\.0$", "", cell).upper(), len(alphabet)
    if len(text) == 1 and text in alphabet:
        return alphabet.index(text) + 1
    if not text.strip(BLANKS) or text == "-1":
        return 0
    if re.fullmatch(r"[0-9]{2}", text) and int(text) <= side:
        return int(text)
    raise line.bad(f"{quote(cell)} is neither a number from 1 to {side} nor a blank, such as . or 0")


def instance(line: Line, grid: list[list[int]], box_height: int) -> Instance:
    arguments = tuple(map(tuple, grid)), box_height
    for name, unit in units(len(grid), box_height).items():
        givens = [grid[r][c] for r, c in unit if grid[r][c]]
        if len(set(givens)) < len(givens):
            return Instance(line.where, arguments, f"{name} has {max(givens, key=givens.count)} twice")
    return Instance(line.where, arguments)
