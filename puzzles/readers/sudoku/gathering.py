"""Find which rows make one grid."""

from more_itertools import chunked, split_at, split_when

from puzzles.readers.sudoku.grids import from_one_line, from_rows
from puzzles.readers.sudoku.rows import BLANKS, LONG, SIDES, Mark, Row, usual_width
from puzzles.readers.sudoku.sheets import trimmed
from puzzles.readers.text import Found, attempt


def gathered(items: list[Row | Mark]) -> Found:
    """Gaps part grids, or only the bands of one."""
    symbols = {cell for row in items if isinstance(row, Row) and not row.is_rule() for cell in row.cells}
    grid: list[Row] = []
    for block in split_at(items, lambda item: item is Mark.GAP):
        rows = _without_rules([row for row in block if isinstance(row, Row)], symbols)
        if rows and rows[0].delimiter:
            rows = trimmed(rows)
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
    side = usual_width(rows)
    if len(rows) % side and side in SIDES and any(len(row.cells) >= LONG for row in rows):
        # A whole grid with a slip in it must not spoil the rows beside it.
        for run in split_when(rows, lambda *pair: any(len(row.cells) >= LONG for row in pair)):
            yield from _grids(run)
    elif _are_whole_grids(rows, side):
        yield from (attempt(from_one_line, row) for row in rows)
    elif len(rows) % side:
        yield attempt(from_rows, rows, side)
    else:
        yield from (attempt(from_rows, part, side) for part in chunked(rows, side))


def _are_whole_grids(rows: list[Row], width: int) -> bool:
    """16 cells are a row of a large grid, or all of a small one. A few longer rows are grids with slips in them."""
    if width != 16:
        return len(rows) <= max(SIDES) and all(row.is_long() for row in rows)
    is_small = all(cell in (*"1234", *BLANKS, "", "-1") for row in rows for cell in row.cells)
    is_laid_out = len(rows) == 16 and (" " in rows[0].line.text or bool(rows[0].delimiter))
    return len(rows) < 4 or (is_small and not is_laid_out)
