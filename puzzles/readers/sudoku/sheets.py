"""Drop a spreadsheet's labels and empty margins, wherever they cannot be blank cells."""

from puzzles.readers.sudoku.rows import SIDES, Row, usual_width

_AFTER_FIRST = slice(1, None)


def trimmed(rows: list[Row]) -> list[Row]:
    rows = _without_labels(rows) or _nine_within(rows) or _without_left_margin(rows)
    rows = _without_right_margin(rows)
    side = usual_width(rows)
    filled = _without_empty_rows(rows, side) if len(rows) % side else rows
    if len(rows) != side + 1 or not numbers_columns(rows[0]):
        rows = filled
    elif len(filled) == len(rows):  # Otherwise the row too many may be this header or an empty one.
        rows = rows[1:]
    return [row.padded(side) for row in rows]


def numbers_columns(row: Row) -> bool:
    return any(row.cells == [str(n + first) for n in range(len(row.cells))] for first in (0, 1))


def _without_empty_rows(rows: list[Row], side: int) -> list[Row]:
    """Empty rows may part grids, or all the bands or rows of a grid. Anywhere else, one is a row of blanks."""
    filled: list[Row] = []
    places = {0}
    for row in rows:
        if any(row.cells):
            filled.append(row)
        else:
            places.add(len(filled) % side)
    step = min(places - {0}, default=side)
    is_regular = side % step == 0 and places == set(range(0, side, step))
    return filled if is_regular and len(filled) % side == 0 else rows


def _without_labels(rows: list[Row]) -> list[Row] | None:
    """pandas, for one, writes the number of each row and column."""
    width, top = usual_width(rows), rows[0].cells
    labels = [[str(n + first) for n in range(width - 1)] for first in (0, 1)]
    if (
        len(rows) == width
        and not top[0]
        and top[1:] in labels
        and [row.cells[0] for row in rows[1:]] in labels
    ):
        return [row.only(_AFTER_FIRST) for row in rows[1:]]
    return None


def _nine_within(rows: list[Row]) -> list[Row] | None:
    """A square of side 10 or 12 with no number above 9 is a usual grid with a margin."""
    width, cells = usual_width(rows), [cell for row in rows for cell in row.cells if cell]
    if width == len(rows) in (10, 12) and all(len(cell) == 1 and not cell.isalpha() for cell in cells):
        for edge in (slice(width - 9, None), slice(9)):
            inner = [row._replace(cells=(row.cells + [""] * width)[:width][edge]) for row in rows[edge]]
            if sum(bool(cell) for row in inner for cell in row.cells) == len(cells):
                return inner
    return None


def _without_left_margin(rows: list[Row]) -> list[Row]:
    """Drop the empty cells above and left of a grid that does not start at A1."""
    width = usual_width(rows)
    while 4 < len(rows) == width not in SIDES and not any(rows[0].cells) and _is_empty(rows, slice(1)):
        rows, width = [row.only(_AFTER_FIRST) for row in rows[1:]], width - 1
    while (
        width > len(rows) in SIDES
        and _is_empty(rows, slice(1))
        and not _is_empty(rows, slice(width - 1, None))
    ):
        rows, width = [row.only(_AFTER_FIRST) for row in rows], width - 1
    return rows


def _without_right_margin(rows: list[Row]) -> list[Row]:
    width = usual_width(rows)
    if width in SIDES and (len(rows) % width == 0 or len(rows) not in SIDES):
        return rows
    side = len(rows) if len(rows) in SIDES else width - 1
    could_be_left = width > side and _is_empty(rows, slice(1))
    if side not in SIDES or could_be_left or not _is_empty(rows, slice(side, None)):
        return rows
    return [row.padded(side).only(slice(side)) for row in rows]


def _is_empty(rows: list[Row], columns: slice) -> bool:
    return not any(any(row.cells[columns]) for row in rows)
