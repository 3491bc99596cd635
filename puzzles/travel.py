"""Routes over one-way links, after an exercise in Learn Prolog Now (Blackburn, Bos and Striegnitz)."""

from collections.abc import Sequence
from typing import NamedTuple

from nondet import Nondet, choice, cost, nondet, visit


class Link(NamedTuple):
    """A way to get from one place to another."""

    start: str
    end: str
    mode: str
    cost: float = 0


LINKS = (
    Link("auckland", "hamilton", "car"),
    Link("hamilton", "raglan", "car"),
    Link("valmont", "saarbruecken", "car"),
    Link("valmont", "metz", "car"),
    Link("metz", "frankfurt", "train"),
    Link("saarbruecken", "frankfurt", "train"),
    Link("metz", "paris", "train"),
    Link("saarbruecken", "paris", "train"),
    Link("frankfurt", "bangkok", "plane"),
    Link("frankfurt", "singapore", "plane"),
    Link("paris", "losAngeles", "plane"),
    Link("bangkok", "auckland", "plane"),
    Link("singapore", "auckland", "plane"),
    Link("losAngeles", "auckland", "plane"),
)


@nondet
def travel(
    links: Sequence[Link] = LINKS, start: str = "valmont", goal: str = "auckland", just_one: bool = False
) -> Nondet[list[Link]]:
    """Give each route that visits no place twice. With `just_one`, only a cheapest is sure to come."""
    here, route, been = start, [], {start}
    while here != goal:
        link = yield choice([link for link in links if link.start == here and link.end not in been])
        here = link.end
        yield cost(link.cost)
        if just_one:
            yield visit(here)
        been.add(here)
        route.append(link)
    return route
