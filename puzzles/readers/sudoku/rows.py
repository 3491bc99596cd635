"""Rows of cells, whatever form they were written in."""

import enum
import re
from collections import Counter
from math import isqrt
from typing import NamedTuple

from puzzles.readers.text import Line

SIDES = (4, 6, 8, 9, 10, 12, 14, 15, 16)
BLANKS = ".0_xX*-·?"
LONG = 30
"""Text of this many characters with no space in it is a whole grid."""
_LONGEST_ROW = 64


class Mark(enum.Enum):
    """A line that has no cells. A title ends a grid, and a gap may only part its bands."""

    GAP = enum.auto()
    TITLE = enum.auto()


class Row(NamedTuple):
    """A line of a file, split into cells."""

    line: Line
    cells: list[str]
    delimiter: str = ""
    bar: int = 0  # how many cells stand before the first inner bar

    def is_rule(self) -> bool:
        """Dashes and stars may be blanks too, which only the rows around them can settle."""
        return not self.delimiter and all(cell.strip("-*") == "" for cell in self.cells)

    def is_long(self) -> bool:
        return len(self.cells) > (LONG if self.delimiter else 20)

    def is_whole_grid(self) -> bool:
        """A long row that could not be a whole grid may be one row of a grid that is too large."""
        if not self.is_long() or self.is_rule():
            return False
        side = isqrt(count := len(self.cells))
        fits = side * side == count and not any(len(cell) == 2 and cell > f"{side:02}" for cell in self.cells)
        return count > _LONGEST_ROW or (fits and side in SIDES)

    def padded(self, width: int) -> "Row":
        """Editors take the tabs off the end of a line, and with them its last blank cells."""
        return self._replace(cells=self.cells + [""] * (width - len(self.cells)) * (self.delimiter == "\t"))

    def only(self, columns: slice) -> "Row":
        return self._replace(cells=self.cells[columns])


def usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths) if rows[0].delimiter == "\t" else max(widths, key=lambda w: (widths[w], w in SIDES))


def is_cell(text: str) -> bool:
    return len(text) < 2 or bool(re.fullmatch(r"1[0-6]|0\d|(\D)\1|-1", text))


def cells_in(text: str) -> list[str]:
    """Return the words if they look like cells, and otherwise the characters."""
    words = text.split()
    are_cells = len(words) > 3 and (len(words) > 8 or all(map(is_cell, words))) and max(map(len, words)) < 3
    return words if are_cells else list("".join(words))
