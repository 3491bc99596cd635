"""Delimited text, as people and spreadsheets save it."""

import csv
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from puzzles.readers.text import BadInput, Line, quote

DELIMITERS = ",;\t|"


class Table(NamedTuple):
    """The rows of a delimited file, each by its columns' names."""

    delimiter: str
    rows: list[tuple[Line, dict[str, str]]]


def split(line: Line, delimiter: str) -> list[str]:
    try:
        fields = next(csv.reader([line.text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise line.bad(f"cannot be read as CSV: {error}") from None
    return [field.strip() for field in fields]


def read_table(lines: Sequence[Line], required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """Find the header, below any titles, and return the rows under it by column name."""
    for position, line in enumerate(lines):
        for delimiter in DELIMITERS:
            names = [_column_name(field) for field in split(line, delimiter)]
            if set(required) <= set(names) and not line.text.startswith("# "):
                for name in (*required, *optional):
                    if names.count(name) > 1:
                        raise line.bad(f"two columns are called {name!r}")
                known = {*required, *optional, ""}
                others = [name for name in names if name not in known]
                for name in set(optional) - set(names):
                    for other in (
                        other for other in others if name in other or other in _ALIKE.get(name, ())
                    ):
                        raise line.bad(f"is the column {other!r} the {name}? Call it {name!r}, or remove it")
                return Table(delimiter, list(_rows(lines[position + 1 :], delimiter, names, required)))
    first = next((line for line in lines if line.text.strip() and not line.is_comment()), lines[0])
    raise first.bad(f"there is no header line with the columns {','.join(required)}")


_ALIKE = {"cost": ("price", "fare", "weight")}


def _column_name(field: str) -> str:
    """Drop case, and a unit such as in `Cost (EUR)`."""
    return re.sub(r"\s*[(\[].*[)\]]$", "", field).strip("#' ").casefold()


def _rows(
    lines: Sequence[Line], delimiter: str, names: list[str], required: Sequence[str]
) -> Iterator[tuple[Line, dict[str, str]]]:
    # A name such as "#1 Dock" starts a row, not a comment, if other rows have it too.
    known = {field for line in lines if not line.is_comment() for field in split(line, delimiter)}
    data = [line for line in lines if not line.is_comment() or split(line, delimiter)[0] in known]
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
        if not "".join(fields).strip("-: ") or [_column_name(field) for field in fields] == names:
            continue
        if any(fields[len(names) :]):
            raise line.bad(f"{len(fields)} fields, but the header has {len(names)}. Quote any {delimiter!r}")
        row = dict(zip(names, fields + [""] * len(names), strict=False))
        for name in required:
            if not row[name]:
                raise line.bad(f"the {name!r} field is empty")
        yield line, row


_PATTERNS = {
    point: re.compile(
        rf"\+?(\d*|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{point}]\d*)?([eE][-+]?\d{{1,2}})?", re.ASCII
    )
    for point, group in (".,", ",.")
}


def numbers(cells: Sequence[tuple[Line, str]], delimiter: str, what: str) -> list[Decimal]:
    """Read a column of numbers, 0 or more. The column as a whole must settle what `1,234` means."""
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
