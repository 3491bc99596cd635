"""Delimited text, as people and spreadsheets save it."""

import csv
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from puzzles.readers.text import BadInput, Line, quote

DELIMITERS = ",;\t|"


class Column(NamedTuple):
    """A column that a reader wants, and what else people call it."""

    name: str
    synonyms: tuple[str, ...] = ()
    is_required: bool = True


class Table(NamedTuple):
    """The rows of a delimited file, each by its columns' names."""

    header: Line
    written: list[str]  # the names in the header, before any synonym was replaced
    delimiter: str
    rows: list[tuple[Line, dict[str, str]]]
    doubtful: list[Line]  # the comments that could be rows


def split(line: Line, delimiter: str) -> list[str]:
    try:
        fields = next(csv.reader([line.text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise line.bad(f"cannot be read as CSV: {error}") from None
    return [field.strip() for field in fields]


def read_table(lines: Sequence[Line], columns: Sequence[Column]) -> Table:
    """Find the header, below any titles, and return the rows under it by column name."""
    required = [column for column in columns if column.is_required]
    position, delimiter, written = _header(lines, required)
    header, names = lines[position], written.copy()
    for column in columns:
        found = _candidates(column, written)
        if len(found) > 1 and (column.is_required or column.name in found):
            raise header.bad(f"two columns could be {column.name!r}: {found[0]!r} and {found[1]!r}")
        if len(found) == 1:
            names[written.index(found[0])] = column.name
    rows, (data, doubtful) = [], _without_comments(lines[position + 1 :], delimiter, len(written))
    for line, fields in _records(data, delimiter, written):
        rows.append((line, row := dict(zip(names, fields + [""] * len(names), strict=False))))
        for column in required:
            if not row[column.name]:
                raise line.bad(f"the {column.name!r} field is empty")
    return Table(header, written, delimiter, rows, doubtful)


def _candidates(column: Column, names: list[str]) -> list[str]:
    return [name for name in names if name == column.name] or [
        name for name in names if name in column.synonyms
    ]


def _header(lines: Sequence[Line], required: list[Column]) -> tuple[int, str, list[str]]:
    """Return the header's position, delimiter and names. The columns' own names go before their synonyms."""
    words = re.compile(
        "|".join(word for column in required for word in (column.name, *column.synonyms)), re.IGNORECASE
    )
    likely = []
    for position, line in enumerate(lines):
        for delimiter in DELIMITERS if words.search(line.text) and not line.text.startswith("# ") else "":
            names = [_column_name(field) for field in split(line, delimiter)]
            if all(column.name in names for column in required):
                return position, delimiter, names
            if any(_candidates(column, names) for column in required):
                likely.append((position, delimiter, names))
    for position, delimiter, names in likely:
        if all(_candidates(column, names) for column in required):
            return position, delimiter, names
    if not likely:
        first = next((line for line in lines if line.text.strip() and not line.is_comment()), lines[0])
        raise first.bad(
            f"there is no header line with the columns {','.join(column.name for column in required)}"
        )
    position, _, names = likely[0]
    missing = next(column for column in required if not _candidates(column, names))
    raise lines[position].bad(f"the header has no column {missing.name!r} (or {', '.join(missing.synonyms)})")


def _column_name(field: str) -> str:
    """Drop case, and a unit such as in `Cost (EUR)`."""
    return re.sub(r"\s*[(\[].*[)\]]$", "", field).strip("#' ").casefold()


def _without_comments(lines: Sequence[Line], delimiter: str, width: int) -> tuple[list[Line], list[Line]]:
    """Return the rows, and the comments that could be rows too."""
    data = [line for line in lines if not line.is_comment()]
    if len(data) == len(lines):
        return data, []
    known = {field for line in data for field in split(line, delimiter)}
    data, doubtful = [], []
    for line in lines:
        # A name such as "#1 Dock" starts a row, not a comment, if other rows have it too.
        if not line.is_comment() or (fields := split(line, delimiter))[0] in known:
            data.append(line)
        elif (
            len(fields) == width and re.match(r"[#%/]+\w", fields[0]) and fields[0].lstrip("#%/") not in known
        ):
            doubtful.append(line)
    return data, doubtful


def _records(data: Sequence[Line], delimiter: str, names: list[str]) -> Iterator[tuple[Line, list[str]]]:
    texts = (line.text + "\n" for line in data)
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
    while reader.line_num < len(data):
        line, first = data[reader.line_num], reader.line_num
        try:
            fields = [field.strip() for field in next(reader)]
        except csv.Error as error:
            raise line.bad(f"cannot be read as CSV: {error}") from None
        if reader.line_num > first + 1 and sum(d.text.count('"') for d in data[first : reader.line_num]) % 2:
            raise line.bad("a quotation mark is never closed")
        if not "".join(fields).strip("-: ") or _repeats(fields, names):
            continue
        if any(fields[len(names) :]):
            raise line.bad(f"{len(fields)} fields, but the header has {len(names)}. Quote any {delimiter!r}")
        yield line, fields


def _repeats(fields: list[str], names: list[str]) -> bool:
    return len(fields) == len(names) and all(map(str.__eq__, map(_column_name, fields), names))


_PATTERNS = {
    point: re.compile(
        rf"\+?(\d*|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{point}]\d*)?([eE][-+]?\d{{1,2}})?", re.ASCII
    )
    for point, group in (".,", ",.")
}


def numbers(cells: Sequence[tuple[Line, str]], delimiter: str, what: str) -> list[Decimal]:
    """Read a column of numbers, 0 or more. The column as a whole must settle what `1,234` means."""
    if all(text.isascii() and text.isdigit() for _, text in cells):
        return [Decimal(text) for _, text in cells]
    readings = []
    for line, text in cells:
        bare = text.strip("$€£¥ ")
        readings.append(
            {
                point: Decimal(re.sub(rf"[^\deE+\-{point}]", "", bare).replace(",", "."))
                for point, pattern in _PATTERNS.items()
                if pattern.fullmatch(bare) and re.match(r"\+?[.,]?\d", bare)
            }
        )
        if not readings[-1]:
            raise line.bad(f"the {what} must be a number, 0 or more, not {quote(text)}")
    if len({sign for _, text in cells for sign in text if sign in "$€£¥"}) > 1:
        raise BadInput(f"{cells[0][0].where}: the {what}s are in more than one currency")
    settled = {point for reading in readings if len(reading) == 1 for point in reading}
    values = []
    for (line, text), reading in zip(cells, readings, strict=True):
        if len(set(reading.values())) == 1:
            values.append(next(iter(reading.values())))
        elif len(settled) == 1:
            values.append(reading[min(settled)])
        elif not settled and delimiter == "," and "," not in text:
            values.append(reading["."])
        else:
            low, high = sorted(reading.values())
            raise line.bad(f"the {what} {quote(text)} could be {low} or {high}. Write {low}0 or {high}")
    return values
