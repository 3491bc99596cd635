"""Links as CSV: from, to, and perhaps mode and cost."""

import difflib
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

from puzzles.readers.tables import Column, Table, numbers, read_table
from puzzles.readers.text import BadInput, Found, Instance, Line
from puzzles.travel import LINKS, Link, Network

_COLUMNS = (
    Column("from", ("source", "origin", "start", "src", "departure")),
    Column("to", ("destination", "target", "end", "dest", "dst", "arrival")),
    Column("mode", ("transport", "vehicle", "means"), is_required=False),
    Column("cost", is_required=False),
)
_PRICE = re.compile(r".*cost.*|price|fare|weight")
_MEASURES = "distance|dist|length|duration|time|km|miles|minutes|hours|price|fare"
_MEASURE = re.compile(rf"(.*[ _])?({_MEASURES})([ _].*)?")
_TIME_OF_DAY = re.compile(r"(.*[ _])?(dep|arr|start|end|leav|open|clos|local)[a-z]*([ _].*)?")
_DIRECTION = re.compile(r"(is[ _])?((one|two|both)[ _-]?ways?|bi-?directional|(un)?directed)")


def read(lines: list[Line], start: str | None, goal: str | None) -> Found:
    table = read_table(lines, _COLUMNS)
    if not table.rows:
        raise lines[0].bad("there are no links below the header")
    _check_spellings(table)
    try:
        column = _cost_column(table)
        costs, remarks = _costs(table, column), _rivals_of_cost(table, column)
    except BadInput as doubt:
        if not _may_have_other_columns(table):
            raise
        costs, remarks = [], [f"{doubt}. The routes are not ordered by cost"]
    paid: list[Any] = costs or [0] * len(table.rows)
    links = [
        Link(row["from"], row["to"], row.get("mode", ""), cost)
        for (_, row), cost in zip(table.rows, paid, strict=True)
    ]
    journey = _journey(lines[0].file, tuple(dict.fromkeys(links)), start, goal, bool(costs))
    yield replace(journey, remark="\n".join([*remarks, *_left_out(table)]) or None)


def _check_spellings(table: Table) -> None:
    first_lines: dict[str, Line] = {}
    for line, row in table.rows:
        first_lines.setdefault(row["from"], line)
        first_lines.setdefault(row["to"], line)
    spellings: dict[str, str] = {}
    for place, line in first_lines.items():
        if (other := spellings.setdefault(_gist(place), place)) != place:
            raise line.bad(f"is {place!r} the same place as {other!r}? Spell them alike, or tell them apart")


def _cost_column(table: Table) -> str | None:
    """A name that only holds a word such as `time` is believed if no other column has numbers."""
    if "cost" in table.written:
        return "cost"
    names, numeric = list(filter(_is_like_cost, table.written)), _numeric_columns(table)
    if len(names) == 1 and not (_PRICE.fullmatch(names[0]) or re.fullmatch(_MEASURES, names[0])):
        names += [name for name in numeric if name not in names]
    if len(names) > 1:
        raise table.header.bad(f"is the cost {names[0]!r} or {names[1]!r}? Call one of them 'cost'")
    if not names and numeric:
        likeliest = min(numeric, key=lambda name: bool(_TIME_OF_DAY.fullmatch(name)))
        raise table.header.bad(f"is the column {likeliest!r} the cost? Call it 'cost', or remove it")
    return names[0] if names else None


def _is_like_cost(name: str) -> bool:
    return bool(_PRICE.fullmatch(name) or (_MEASURE.fullmatch(name) and not _TIME_OF_DAY.fullmatch(name)))


def _numeric_columns(table: Table) -> list[str]:
    _, first = table.rows[0]
    others = (name for name in first if name not in ("from", "to", "mode", "", "id"))
    return [name for name in others if re.match(r"\W?\d", first[name]) and not _DIRECTION.fullmatch(name)]


def _costs(table: Table, column: str | None) -> list[Decimal]:
    """Return the cost of each link, or none if the file gives none."""
    if column is None or not any(row[column] for _, row in table.rows):
        return []
    return numbers([(line, row[column]) for line, row in table.rows], table.delimiter, column)


def _rivals_of_cost(table: Table, column: str | None) -> list[str]:
    rivals = [] if column in (None, "cost") else [name for name in _numeric_columns(table) if name != column]
    return [
        f"{table.header.where}: the cost is {column!r}. To use {rival!r} instead, call that 'cost'"
        for rival in rivals[:1]
    ]


def _left_out(table: Table) -> Iterator[str]:
    """Say what is ignored, if the user may have meant it to count."""
    for name in filter(_DIRECTION.fullmatch, table.written):
        yield f"{table.header.where}: the column {name!r} is ignored. Each row is a link in one direction"
    for line in table.doubtful[:1]:
        yield f"{line.where}: this line is taken as a comment. If it is a link, put its first field in quotes"


def _may_have_other_columns(table: Table) -> bool:
    """Beside `from`, `to` and `mode`, a column that is plainly no price has always been free to hold anything."""
    return {"from", "to", "mode"} <= set(table.written) and not any(map(_PRICE.fullmatch, table.written))


def built_in(start: str | None, goal: str | None) -> Found:
    yield _journey("built-in", LINKS, start, goal, False)


def _journey(
    name: str, links: tuple[Link, ...], start: str | None, goal: str | None, costed: bool
) -> Instance:
    places = {_gist(place): place for place in {place for link in links for place in (link.start, link.end)}}

    def find(flag: str, wanted: str | None, default: str) -> str:
        key = _gist(default if wanted is None else wanted)
        if key in places:
            return places[key]
        if wanted is None:
            raise BadInput(f"{name}: name a place with {flag}, such as {flag} {links[0].start!r}")
        hints = [f" Did you mean {places[near]!r}?" for near in difflib.get_close_matches(key, places, 1)]
        raise BadInput(f"{name}: no link mentions {wanted!r}, the place given with {flag}.{''.join(hints)}")

    start, goal = find("--from", start, "valmont"), find("--to", goal, "auckland")
    return Instance(f"{name} ({start} to {goal})", (Network(links, goal), start, goal), costed=costed)


def _gist(place: str) -> str:
    """Return a name without the differences that are more likely slips than other places."""
    return " ".join(unicodedata.normalize("NFKC", place).casefold().split()).rstrip(".")
