"""Sudoku grids: one a line, drawn in rows, pasted from a spreadsheet or a program, or as Solo game IDs.

`lines` and `code` turn text into the `rows` of cells that all forms have in common. `gathering` finds which rows
make one grid, `sheets` takes off a spreadsheet's margins, and `grids` reads the numbers.
"""

from puzzles.readers.sudoku.gathering import gathered
from puzzles.readers.sudoku.grids import from_one_line
from puzzles.readers.sudoku.lines import items_in
from puzzles.readers.sudoku.rows import BLANKS, SIDES, Mark, Row
from puzzles.readers.text import Found, Line, attempt

__all__ = ["BLANKS", "EXAMPLE", "SIDES", "read"]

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
    for item in items_in(lines):
        if item is Mark.GAP or (isinstance(item, Row) and not item.is_whole_grid()):
            pending.append(item)
            continue
        yield from gathered(pending)
        pending = []
        if isinstance(item, Row):
            yield attempt(from_one_line, item)
        elif item is not Mark.TITLE:
            yield item
    yield from gathered(pending)
