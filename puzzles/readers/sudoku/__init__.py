"""Sudoku grids: one a line, drawn in rows, pasted from a spreadsheet or a program, or as Solo game IDs.

`lines` and `code` turn text into the `rows` of cells that all forms have in common. A long row is a whole grid. The
others are gathered here: their width is the side, so that many rows make a grid, and a blank line may stand inside
one. `sheets` takes off a spreadsheet's margins, and `grids` reads the numbers. A grid must come out square, which is
what turns a line that was wrongly taken for a title, or for a row, into an error and not into another puzzle.
"""

from itertools import chain

from more_itertools import chunked, split_at

from puzzles.readers.sudoku.grids import from_one_line, from_rows
from puzzles.readers.sudoku.lines import items_in
from puzzles.readers.sudoku.rows import BLANKS, SIDES, Mark, Row, usual_width
from puzzles.readers.sudoku.sheets import trimmed
from puzzles.readers.text import BadInput, Found, Line, attempt

__all__ = ["EXAMPLE", "SIDES", "read"]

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


def read(lines: list[Line]) -> Found:
    pending: list[Row | Mark] = []
    for item in chain(items_in(lines), [Mark.TITLE]):
        if item is Mark.GAP or (isinstance(item, Row) and not item.is_whole_grid()):
            pending.append(item)
            continue
        yield from _gathered(pending)
        pending = []
        if item is not Mark.TITLE:
            yield attempt(from_one_line, item) if isinstance(item, Row) else item


def _gathered(items: list[Row | Mark]) -> Found:
    """Gaps part grids, or only the bands of one."""
    symbols = {cell for row in items if isinstance(row, Row) and not row.is_rule() for cell in row.cells}
    grid: list[Row] = []
    for block in split_at(items, lambda item: item is Mark.GAP):
        rows = _without_rules([row for row in block if isinstance(row, Row)], symbols)
        if rows and grid and len(grid) + len(rows) > usual_width(grid):
            yield from _grids(grid)
            grid = []
        grid += rows
    yield from _grids(grid) if grid else ()


def _without_rules(block: list[Row], symbols: set[str]) -> list[Row]:
    """A row of dashes is blank cells only if other rows have such blanks, and the grid is short without it."""
    rows = [row for row in block if not row.is_rule()]
    if not rows or len(rows) % (side := usual_width(rows)) == 0:
        return rows
    more = [row for row in block if not row.is_rule() or (len(row.cells) == side and row.cells[0] in symbols)]
    return more if len(more) % side == 0 else rows


def _grids(rows: list[Row]) -> Found:
    try:
        rows = trimmed(rows) if rows[0].delimiter else rows
    except BadInput as bad:
        return iter([bad])
    if (side := usual_width(rows)) == 16 and _are_small_grids(rows):
        return (attempt(from_one_line, row) for row in rows)
    return (attempt(from_rows, part, side) for part in chunked(rows, len(rows) if len(rows) % side else side))


def _are_small_grids(rows: list[Row]) -> bool:
    """16 cells are a row of a large grid, or all of a small one."""
    is_small = all(cell in (*"1234", *BLANKS, "", "-1") for row in rows for cell in row.cells)
    is_laid_out = len(rows) == 16 and (" " in rows[0].line.text or bool(rows[0].delimiter))
    return len(rows) < 4 or (is_small and not is_laid_out)
