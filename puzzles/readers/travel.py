"""Links as CSV: from, to, and perhaps mode and cost.

`tables` finds the rows, so what is left to decide is which column is the cost. One that is called `cost` is. Failing
that, it is the only column with a name such as `price` or `km`. A name that merely holds such a word, as `wait time`
does, is believed only if no other column has numbers. A wrong guess would give a wrong route in silence, so any doubt
is an error or a remark.
"""

import difflib
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from puzzles.readers.tables import Table, numbers, read_table
from puzzles.readers.text import BadInput, Found, Instance, Line
from puzzles.travel import LINKS, Link, Network

EXAMPLE = "from,to,mode\n" + "\n".join(",".join(link[:3]) for link in LINKS)

_REQUIRED = {
    "from": ("source", "origin", "start", "src", "departure"),
    "to": ("destination", "target", "end", "dest", "dst", "arrival"),
}
_OPTIONAL = {"mode": ("transport", "vehicle", "means"), "cost": ()}
_PRICE = re.compile(r".*cost.*|price|fare|weight")
_MEASURES = "distance|dist|length|duration|time|km|miles|minutes|hours|price|fare"
_MEASURE = re.compile(rf"(.*[ _])?({_MEASURES})([ _].*)?")
_TIME_OF_DAY = re.compile(r"(.*[ _])?(dep|arr|start|end|leav|open|clos|local)[a-z]*([ _].*)?")
_DIRECTION = re.compile(r"(is[ _])?((one|two|both)[ _-]?ways?|bi-?directional|(un)?directed)")


def read(lines: list[Line], start: str | None, goal: str | None) -> Found:
    file, table = lines[0].file, read_table(lines, _REQUIRED, _OPTIONAL, ["from", "to", "cost"])
    if not table.rows:
        raise table.header.line.bad("there are no links below the header")
    places, remarks = _places(table), list(_left_out(table))
    try:
        costs: list[Any] = list(numbers(table, _cost_column(table, remarks)))
    except BadInput as doubt:
        # A table of modes is of use without costs, so a column that is plainly no price may hold anything.
        written = set(table.header.fields)
        if not {"from", "to", "mode"} <= written or any(map(_PRICE.fullmatch, written)):
            raise
        costs, remarks = [], [*remarks, f"{doubt}. The routes are not ordered by cost"]
    links = dict.fromkeys(
        Link(row["from"], row["to"], row.get("mode", ""), costs[n] if costs else 0)
        for n, (_, row) in enumerate(table.rows)
    )
    start = _find(file, places, "--from", start, "valmont")
    goal = _find(file, places, "--to", goal, "auckland")
    arguments = Network(links, goal), start, goal
    yield Instance(f"{file} ({start} to {goal})", arguments, costed=bool(costs), remarks=tuple(remarks))


def _places(table: Table) -> dict[str, str]:
    """Return each place by its gist."""
    places: dict[str, str] = {}
    for line, row in table.rows:
        for place in row["from"], row["to"]:
            if (other := places.setdefault(_gist(place), place)) != place:
                raise line.bad(f"is {place!r} the same place as {other!r}? Spell them alike, or apart")
    return places


def _find(file: str, places: dict[str, str], flag: str, wanted: str | None, default: str) -> str:
    if (key := _gist(default if wanted is None else wanted)) in places:
        return places[key]
    if wanted is None:
        raise BadInput(f"{file}: name a place with {flag}, such as {flag} {next(iter(places.values()))!r}")
    hints = [f" Did you mean {places[near]!r}?" for near in difflib.get_close_matches(key, places, 1)]
    raise BadInput(f"{file}: no link mentions {wanted!r}, the place given with {flag}.{''.join(hints)}")


def _cost_column(table: Table, remarks: list[str]) -> str:
    """Return the name of the costs, or `cost` if there are none. Remark on a column that was passed over."""
    header, written, _ = table.header
    if "cost" in written:
        return "cost"
    names = list(filter(_is_like_cost, written))
    rivals = [name for name in table.rows[0][1] if name not in names and _has_amounts(table, name)]
    if len(names) == 1 and not (_PRICE.fullmatch(names[0]) or re.fullmatch(_MEASURES, names[0])):
        names += rivals
    if len(names) > 1:
        raise header.bad(f"is the cost {names[0]!r} or {names[1]!r}? Call one of them 'cost'")
    if rivals and not names:
        likeliest = min(rivals, key=lambda name: bool(_TIME_OF_DAY.fullmatch(name)))
        raise header.bad(f"is the column {likeliest!r} the cost? Call it 'cost', or remove it")
    if rivals:
        remarks.append(f"{header.where}: the cost is {names[0]!r}. To use {rivals[0]!r}, call that 'cost'")
    return names[0] if names else "cost"


def _is_like_cost(name: str) -> bool:
    return bool(_PRICE.fullmatch(name) or (_MEASURE.fullmatch(name) and not _TIME_OF_DAY.fullmatch(name)))


def _has_amounts(table: Table, name: str) -> bool:
    has_other_use = name in ("from", "to", "mode", "", "id") or _DIRECTION.fullmatch(name)
    first = next((row[name] for _, row in table.rows if row[name]), "")
    return bool(re.match(r"\W?\d", first)) and not has_other_use


def _left_out(table: Table) -> Iterator[str]:
    """Say what is ignored, if the user may have meant it to count."""
    for name in filter(_DIRECTION.fullmatch, table.header.fields):
        yield f"{table.header.line.where}: the column {name!r} is ignored. Each row is a link in one direction"
    for line in table.doubtful[:1]:
        yield f"{line.where}: this line is taken as a comment. If it is a link, put its first field in quotes"


def _gist(place: str) -> str:
    """Return a name without the differences that are more likely slips than other places."""
    return " ".join(unicodedata.normalize("NFKC", place).casefold().split()).rstrip(".")
