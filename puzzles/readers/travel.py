"""Links as CSV: from, to, and perhaps mode and cost."""

import difflib
import re
import unicodedata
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
_MEASURE = re.compile(
    r"(.*[ _])?(distance|dist|length|duration|time|km|miles|minutes|hours|price|fare)([ _].*)?"
)


def read(lines: list[Line], start: str | None, goal: str | None) -> Found:
    table = read_table(lines, _COLUMNS)
    if not table.rows:
        raise lines[0].bad("there are no links below the header")
    _check_spellings(table)
    try:
        costs, remark = _costs(table), None
    except BadInput as doubt:
        if not _may_have_other_columns(table):
            raise
        costs, remark = [], f"{doubt}. The routes are not ordered by cost"
    paid: list[Any] = costs or [0] * len(table.rows)
    links = [
        Link(row["from"], row["to"], row.get("mode", ""), cost)
        for (_, row), cost in zip(table.rows, paid, strict=True)
    ]
    journey = _journey(lines[0].file, tuple(dict.fromkeys(links)), start, goal, bool(costs))
    yield replace(journey, remark=remark)


def _check_spellings(table: Table) -> None:
    first_lines: dict[str, Line] = {}
    for line, row in table.rows:
        first_lines.setdefault(row["from"], line)
        first_lines.setdefault(row["to"], line)
    spellings: dict[str, str] = {}
    for place, line in first_lines.items():
        if (other := spellings.setdefault(_gist(place), place)) != place:
            raise line.bad(f"is {place!r} the same place as {other!r}? Spell them alike, or tell them apart")


def _costs(table: Table) -> list[Decimal]:
    """Return the cost of each link, or none if the file gives none."""
    names = ["cost"] if "cost" in table.written else _like_costs(table)
    if len(names) > 1:
        raise table.header.bad(f"is the cost {names[0]!r} or {names[1]!r}? Call one of them 'cost'")
    cells = [(line, row[name]) for name in names for line, row in table.rows]
    return numbers(cells, table.delimiter, names[0]) if any(text for _, text in cells) else []


def _like_costs(table: Table) -> list[str]:
    if names := [name for name in table.written if _PRICE.fullmatch(name) or _MEASURE.fullmatch(name)]:
        return names
    for name, text in table.rows[0][1].items():
        if (
            name not in ("from", "to", "mode", "", "id")
            and re.match(r"\W?\d", text)
            and not _may_have_other_columns(table)
        ):
            raise table.header.bad(f"is the column {name!r} the cost? Call it 'cost', or remove it")
    return []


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
