"""Routes over one-way links, after an exercise in Learn Prolog Now (Blackburn, Bos and Striegnitz)."""

from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import Any, NamedTuple

from nondet import Nondet, choice, cost, nondet, require, visit


class Link(NamedTuple):
    """A way to get from one place to another."""

    start: str
    end: str
    mode: str
    cost: float = 0


class Network(Sequence[Link]):
    """Links, indexed for journeys to one goal. Make one yourself for a large network, so that it is made only once."""

    def __init__(self, links: Iterable[Link], goal: str) -> None:
        self.links, self.goal = tuple(links), goal
        self.leaving: dict[str, list[Link]] = {}
        arriving: dict[str, list[Link]] = {}
        for link in self.links:
            self.leaving.setdefault(link.start, []).append(link)
            arriving.setdefault(link.end, []).append(link)
        self.to_go = _least_costs(arriving, goal)
        """The least that the rest of a journey can cost, from each place that leads to the goal."""

    def __len__(self) -> int:
        return len(self.links)

    def __getitem__(self, index: Any) -> Any:
        return self.links[index]

    def __iter__(self) -> Iterator[Link]:
        return iter(self.links)


def _least_costs(arriving: dict[str, list[Link]], goal: str) -> dict[str, float]:
    """Run Dijkstra's algorithm backwards from the goal."""
    settled: dict[str, float] = {}
    queue: list[tuple[float, int, str]] = [(0, 0, goal)]
    ties = count(1)  # Places need not be comparable.
    while queue:
        total, _, place = heappop(queue)
        if place not in settled:
            settled[place] = total
            for link in arriving.get(place, ()):
                if link.start not in settled:
                    heappush(queue, (total + link.cost, next(ties), link.start))
    return settled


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
    network = links if isinstance(links, Network) and links.goal == goal else Network(links, goal)
    here, route, been = start, [], {start}
    while here != goal:
        link = yield choice([link for link in network.leaving.get(here, ()) if link.end not in been])
        here = link.end
        require(here in network.to_go)
        yield cost(link.cost)
        if just_one:
            yield visit(here)
        yield cost(0, estimate=network.to_go[here])
        been.add(here)
        route.append(link)
    return route
