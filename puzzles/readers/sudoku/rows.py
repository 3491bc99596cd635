"""Rows of cells, whatever form they were written in."""

import enum
import re
from collections import Counter
from typing import NamedTuple

from puzzles.readers.text import Line

SIDES = (4, 6, 8, 9, 10, 12, 14, 15, 16)
BLANKS = ".0_xX*-·?"
LONG = 30
"""A row of this many cells is a whole grid, perhaps with a slip in it."""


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

    def is_whole_grid(self) -> bool:
        return len(self.cells) >= LONG and not self.is_rule()


def counts_up(cells: list[str]) -> bool:
    return any(cells == [str(n + first) for n in range(len(cells))] for first in (0, 1))


def usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths) if rows[0].delimiter == "\t" else max(widths, key=lambda n: (widths[n], n in SIDES))


def is_cell(text: str) -> bool:
    return len(text) < 2 or bool(re.fullmatch(r"1[0-6]|0\d|(\D)\1|-1", text))


def cells_in(text: str) -> list[str]:
    """Return the words if they look like cells, and otherwise the characters."""
    words = text.split()
    are_cells = len(words) > 3 and (len(words) > 8 or all(map(is_cell, words))) and max(map(len, words)) < 3
    return words if are_cells else list("".join(words))
