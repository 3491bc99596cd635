"""Links as CSV: from, to, mode and perhaps cost."""

import difflib
import unicodedata
from typing import Any

from puzzles.readers.tables import numbers, read_table
from puzzles.readers.text import BadInput, Found, Instance, Line
from puzzles.travel import LINKS, Link


def read(lines: list[Line], start: str | None, goal: str | None) -> Found:
    delimiter, rows = read_table(lines, ("from", "to", "mode"), ("cost",))
    if not rows:
        raise lines[0].bad("there are no links below the header")
    spellings: dict[str, str] = {}
    for line, row in rows:
        for place in (row["from"], row["to"]):
            if (other := spellings.setdefault(_gist(place), place)) != place:
                raise line.bad(
                    f"is {place!r} the same place as {other!r}? Spell them alike, or tell them apart"
                )
    costed = any(row.get("cost") for _, row in rows)
    costs: list[Any] = [0] * len(rows)
    if costed:
        costs = numbers([(line, row["cost"]) for line, row in rows], delimiter, "cost")
    links = [
        Link(row["from"], row["to"], row["mode"], cost) for (_, row), cost in zip(rows, costs, strict=True)
    ]
    yield _journey(lines[0].file, tuple(dict.fromkeys(links)), start, goal, costed)


def built_in(start: str | None, goal: str | None) -> Found:
    yield _journey("built-in", LINKS, start, goal, False)


def _journey(
    name: str, links: tuple[Link, ...], start: str | None, goal: str | None, costed: bool
) -> Instance:
    places = {_gist(place): place for link in links for place in (link.start, link.end)}

    def find(flag: str, wanted: str | None, default: str) -> str:
        key = _gist(default if wanted is None else wanted)
        if key in places:
            return places[key]
        if wanted is None:
            raise BadInput(f"{name}: name a place with {flag}, such as {flag} {links[0].start!r}")
        hints = [f" Did you mean {places[near]!r}?" for near in difflib.get_close_matches(key, places, 1)]
        raise BadInput(f"{name}: no link mentions {wanted!r}, the place given with {flag}.{''.join(hints)}")

    start, goal = find("--from", start, "valmont"), find("--to", goal, "auckland")
    return Instance(f"{name} ({start} to {goal})", (links, start, goal), costed=costed)


def _gist(place: str) -> str:
    """Return a name without the differences that are more likely slips than other places."""
    return " ".join(unicodedata.normalize("NFKC", place).casefold().split()).rstrip(".")
