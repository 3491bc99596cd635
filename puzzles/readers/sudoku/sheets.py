"""Drop a spreadsheet's labels and empty margins.

An empty row or column may be a margin or blank cells, and only the count can tell. So each side is tried, and lines
are dropped only if there is just one way to be left with that many. If there are several, the grid is refused, since
its boxes would hold other cells.
"""

from itertools import pairwise, product

from puzzles.readers.sudoku.rows import SIDES, Row, counts_up


def trimmed(rows: list[Row]) -> list[Row]:
    width = max(len(row.cells) for row in rows)
    # Editors take the tabs off the end of a line, and with them its last blank cells.
    if rows[0].delimiter == "\t":
        rows = [row._replace(cells=row.cells + [""] * (width - len(row.cells))) for row in rows]
    top, left = rows[0].cells, [row.cells[0] for row in rows]
    if len(rows) == width and not top[0] and counts_up(top[1:]) and counts_up(left[1:]):
        return [row._replace(cells=row.cells[1:]) for row in rows[1:]]
    if width < len(rows) < 2 * width and counts_up(top):
        # If the last row is empty, the row too many may be that one.
        return rows[1:] if len(rows) == width + 1 and any(rows[-1].cells) else rows
    return _without_margins(rows, width)


def _without_margins(rows: list[Row], width: int) -> list[Row]:
    filled = {(r, c): cell for r, row in enumerate(rows) for c, cell in enumerate(row.cells) if cell}
    # A square of side 10 or 12 with no number above 9 is a usual grid with a margin.
    is_usual = width <= 12 and set(filled.values()) <= set("123456789")
    for side in [9] * is_usual + sorted(SIDES, reverse=True) if filled else ():
        down = _ways({r for r, _ in filled}, len(rows), side)
        across = _ways({c for _, c in filled}, width, side)
        if ways := [(kept, columns) for kept, columns in product(down, across) if len(columns) == side]:
            if len(ways) > 1 and len(rows) == width:  # The margin is then as high as it is wide.
                ways = [(kept, columns) for kept, columns in ways if kept == columns]
            if len(ways) != 1:
                raise rows[0].line.bad(
                    "which empty rows and columns are a margin? Remove them, or write blanks as 0"
                )
            return [_only(rows[r], ways[0][1]) for r in ways[0][0]]
    return rows


def _ways(filled: set[int], count: int, side: int) -> list[list[int]]:
    """Return each choice of lines that has all the filled ones, and makes whole grids."""
    # Empty lines may part grids, or all the bands or lines of a grid. Anywhere else, one is a line of blanks.
    lines = sorted(filled)
    breaks = {0} | {n % side for n, (above, below) in enumerate(pairwise(lines), 1) if below > above + 1}
    if len(lines) % side == 0 and sorted(breaks) == list(range(0, side, side // len(breaks))):
        return [lines]
    if count % side == 0:
        return [list(range(count))]
    runs = (list(range(first, first + side)) for first in range(count - side + 1))
    return [run for run in runs if filled.issubset(run)]


def _only(row: Row, columns: list[int]) -> Row:
    return row._replace(cells=[row.cells[c] for c in columns if c < len(row.cells)])
