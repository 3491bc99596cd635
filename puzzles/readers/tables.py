"""Delimited text, as people and spreadsheets save it.

The csv module does all quoting. It is started afresh for each record, because only a line that starts a record can
be a comment. Every delimiter is tried on the top of the file, and the header is the record that names most of the
wanted columns. That settles the delimiter too, and what stands above the header is a title. With no header,
the first record of more than one field must be two names and a number.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain, filterfalse, islice
from typing import NamedTuple, TypeAlias

from more_itertools import partition, unique_everseen

from puzzles.readers.text import BadInput, Line, quote

Columns: TypeAlias = Mapping[str, Sequence[str]]
"""The columns that a reader wants, each with what else people call it."""

_MOST_TITLES = 1000
_CURRENCIES = "$€£¥"
_NUMBERS = {
    point: re.compile(
        rf"\+?(?=[.,]?\d)(\d*|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{point}]\d*)?([eE][-+]?\d{{1,2}})?",
        re.ASCII,
    )
    for point, group in (".,", ",.")
}


class Record(NamedTuple):
    """The fields that start on a line."""

    line: Line
    fields: list[str]
    delimiter: str


class Table(NamedTuple):
    """The rows of a delimited file, each by its columns' names."""

    header: Record  # its names, before any synonym was replaced
    rows: list[tuple[Line, dict[str, str]]]
    doubtful: list[Line]  # the comments that could be rows


def _fields(texts: Iterable[str], delimiter: str, strict: bool = False) -> list[str]:
    """Read one record. The csv module takes no more lines than that needs."""
    return next(csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=strict))


def split(line: Line, delimiter: str) -> list[str]:
    return [field.strip() for field in _fields([line.text], delimiter)]


def _records(lines: Sequence[Line], delimiter: str) -> Iterator[Record]:
    """Give each record that is not empty or a rule. A comment is a record of one line, whatever quotes it has."""
    rest = iter(lines)
    for line in rest:
        fields = _fields([line.text + "\n"], delimiter)
        if fields and fields[-1].endswith("\n") and not line.is_comment():
            # A stray quotation mark would swallow rows, so a field that goes on must be quoted strictly.
            texts = (each.text.rstrip(" ") + "\n" for each in chain([line], rest))
            try:
                fields = _fields(texts, delimiter, strict=True)
            except csv.Error:
                raise line.bad("a quotation mark opens a field here, and none closes it") from None
            # Cells hold line breaks, but hardly tabs too. These are rows between two marks for inches or "ditto".
            if delimiter == "\t" and any("\t" in field and "\n" in field for field in fields):
                raise line.bad("a quotation mark here joins this row to the next. Remove it")
        if "".join(fields).strip("-: \t"):
            yield Record(line, [field.strip() for field in fields], delimiter)


def read_table(lines: Sequence[Line], required: Columns, optional: Columns, unnamed: list[str]) -> Table:
    """Return the rows under the header by column name. `unnamed` are the three columns of a file with none."""
    line, fields, delimiter = _header(lines, required, unnamed)
    written = list(map(_column_name, fields))
    names = written.copy()
    for column, synonyms in {**required, **optional}.items():
        found = [name for name in written if name == column] or [name for name in written if name in synonyms]
        if len(found) > 1 and (column in required or column in found):
            raise line.bad(f"two columns could be {column!r}: {found[0]!r} and {found[1]!r}")
        if len(found) == 1:
            names[written.index(found[0])] = column
        elif column in required:
            raise line.bad(f"the header has no column {column!r} (or {', '.join(synonyms)})")
    records = list(_records(lines[line.number - 1 :], delimiter))
    # This drops the header wherever it stands, since files that were joined end to end have it again.
    records = [each for each in records if not all(map(str.__eq__, map(_column_name, each.fields), written))]
    records, doubtful = _without_comments(records, len(names))
    rows = [(record.line, _row(record, names, required)) for record in records]
    return Table(Record(line, written, delimiter), rows, doubtful)


def _top(lines: Sequence[Line]) -> Iterator[Record]:
    """Give the first records, as each delimiter would part them."""
    for delimiter in "\t;|,":  # Commas are the likeliest to be part of a field.
        # Under the wrong delimiter, good quoting can look bad.
        with suppress(BadInput):
            yield from islice(_records(lines, delimiter), _MOST_TITLES)


def _header(lines: Sequence[Line], required: Columns, unnamed: list[str]) -> Record:
    def fit(record: Record) -> tuple[int, bool, int, int]:
        names = set(map(_column_name, record.fields))
        named = sum(not names.isdisjoint([column, *synonyms]) for column, synonyms in required.items())
        return named, not record.line.is_comment(), len(names.intersection(required)), -record.line.number

    # A row such as "Start,End,3" is no header.
    top = [record for record in _top(lines) if sum(map(bool, record.fields)) > 1]
    best = max(filterfalse(_is_triple, top), key=fit, default=None)
    named = fit(best)[0] if best else 0
    firsts = unique_everseen(
        (each for each in top if not each.line.is_comment()), lambda each: each.delimiter
    )
    if named < len(required) and (first := next(filter(_is_triple, firsts), None)):
        return first._replace(fields=unnamed)
    if best and named:
        return best
    line = next((line for line in lines if line.text.strip() and not line.is_comment()), lines[0])
    raise line.bad(
        f"there is no header with {' and '.join(required)}, and this is no row of {','.join(unnamed)}"
    )


def _is_triple(record: Record) -> bool:
    return not any(record.fields[3:]) and bool(re.match(r"\W{0,2}\d", "".join(record.fields[2:])))


def _column_name(field: str) -> str:
    """Drop case, and a unit such as in `Cost (EUR)`."""
    return re.sub(r"\s*[(\[].*[)\]]$", "", " ".join(field.split())).strip("#' ").casefold()


def _without_comments(records: list[Record], width: int) -> tuple[list[Record], list[Line]]:
    """Return the rows, and the comments that could be rows too."""
    known = {field for record in records if not record.line.is_comment() for field in record.fields}
    # A name such as "#1 Dock" starts a row, not a comment, if other rows have it too.
    comments, rows = partition(lambda record: record.fields[0] in known, records)
    doubtful = [
        line
        for line, (first, *others), _ in comments
        if len(others) == width - 1 and re.match(r"[#%/]+\w", first) and first.lstrip("#%/") not in known
    ]
    return list(rows), doubtful


def _row(record: Record, names: list[str], required: Columns) -> dict[str, str]:
    line, fields, delimiter = record
    if any(fields[len(names) :]):
        raise line.bad(f"{len(fields)} fields, but {len(names)} columns. Quote any {delimiter!r}")
    row = dict(zip(names, fields + [""] * len(names), strict=False))
    for column in required:
        if not row[column]:
            raise line.bad(f"the {column!r} field is empty")
    return row


def numbers(table: Table, column: str) -> Iterator[Decimal]:
    """Read a column of numbers, 0 or more, unless it is empty. The column as a whole must settle what `1,234` means."""
    if not any(row.get(column) for _, row in table.rows):
        return
    cells = [(line, row[column], _readings(line, row[column], column)) for line, row in table.rows]
    if len({sign for _, text, _ in cells for sign in text if sign in _CURRENCIES}) > 1:
        raise cells[0][0].bad(f"the {column}s are in more than one currency")
    settled = {point for *_, readings in cells if len(readings) == 1 for point in readings}
    for line, text, readings in cells:
        points = settled or ("." if table.header.delimiter == "," and "," not in text else ".,")
        values = [readings[point] for point in points if point in readings]
        if (low := min(values)) != (high := max(values)):
            raise line.bad(f"the {column} {quote(text)} could be {low} or {high}. Write {low}0 or {high}")
        yield low


def _readings(line: Line, text: str, what: str) -> dict[str, Decimal]:
    """Return what a number means under each decimal mark that it may have been written with."""
    bare = text.strip(_CURRENCIES + " ")
    if not (points := [point for point, pattern in _NUMBERS.items() if pattern.fullmatch(bare)]):
        raise line.bad(f"the {what} must be a number, 0 or more, not {quote(text)}")
    return {point: Decimal(re.sub(rf"[^\deE+\-{point}]", "", bare).replace(",", ".")) for point in points}
