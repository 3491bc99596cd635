"""`deepening` and `beam` against the same searches by hand."""

import math
import random
import tracemalloc

from nondet import choice, cost, fail, nondet
from tests.bench import header, race, row

KORF_12 = (14, 1, 9, 6, 4, 8, 12, 5, 7, 2, 3, 0, 10, 11, 13, 15)
"""From Korf, "Depth-first iterative-deepening" (1985), which gives 45 moves."""
BESIDE = tuple(
    tuple(there for there in range(16) if abs(here // 4 - there // 4) + abs(here % 4 - there % 4) == 1)
    for here in range(16)
)
AWAY = tuple(
    tuple(abs(tile // 4 - at // 4) + abs(tile % 4 - at % 4) if tile else 0 for at in range(16))
    for tile in range(16)
)


@nondet(compiled=True)
def slide(start):
    board, blank, before, moves = list(start), start.index(0), None, 0
    away = sum(AWAY[tile][at] for at, tile in enumerate(start))
    while away:
        at = yield choice(BESIDE[blank])
        if at == before:
            yield fail
        tile = board[at]
        away += AWAY[tile][blank] - AWAY[tile][at]
        yield cost(1, away)
        board[blank], board[at] = tile, 0
        before, blank, moves = blank, at, moves + 1
    return moves


def slide_by_hand(start):
    board = list(start)

    def search(blank, before, moves, away, bound):
        """Return the moves of a solution, negated, or else the least floor above the bound."""
        if not away:
            return -moves
        least = math.inf
        for at in BESIDE[blank]:
            if at == before:
                continue
            tile = board[at]
            then = away + AWAY[tile][blank] - AWAY[tile][at]
            found = moves + 1 + then
            if found <= bound:
                board[blank], board[at] = tile, 0
                found = search(at, blank, moves + 1, then, bound)
                board[blank], board[at] = 0, tile
                if found <= 0:
                    return found
            if found < least:
                least = found
        return least

    bound = away = sum(AWAY[tile][at] for at, tile in enumerate(start))
    while bound > 0:
        bound = search(start.index(0), None, 0, away, bound)
    return -bound


@nondet(compiled=True)
def tour(distances):
    route, left = (0,), frozenset(range(1, len(distances)))
    while left:
        city = yield choice(sorted(left))
        yield cost(distances[route[-1]][city])
        route, left = (*route, city), left - {city}
    yield cost(distances[route[-1]][0])
    return route


def tour_by_hand(distances, width):
    beam = [(0, (0,), frozenset(range(1, len(distances))))]
    for _ in distances[1:]:
        longer = [
            (paid + distances[route[-1]][city], (*route, city), left - {city})
            for paid, route, left in beam
            for city in sorted(left)
        ]
        beam = sorted(longer, key=lambda entry: entry[0])[:width]
    return min(paid + distances[route[-1]][0] for paid, route, _ in beam)


def peak_memory(search):
    tracemalloc.start()
    try:
        search.limit(quiet=True).take(1)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def main():
    rng = random.Random(1)
    cities = [(rng.random(), rng.random()) for _ in range(40)]
    distances = tuple(tuple(round(10_000 * math.dist(a, b)) for b in cities) for a in cities)
    cases = {
        "`deepening`, Korf's 15-puzzle 12": (
            lambda: slide_by_hand(KORF_12),
            slide(KORF_12).deepening().first,
        ),
        "`beam(50)`, a tour of 40 cities": (
            lambda: tour_by_hand(distances, 50),
            lambda: tour(distances).beam(50).detailed().best().cost,
        ),
    }
    header("Compiled search", "Answer", "Against the same by hand")
    for name, (by_hand, search) in cases.items():
        row(name, by_hand(), race({"hand": by_hand, "nondet": search}, rounds=5).ratio("nondet", "hand"))
    header("Nodes of `deepening`", "Peak memory")
    for nodes in (30_000, 300_000):
        row(f"{nodes:,}", f"{peak_memory(slide(KORF_12).deepening().limit(nodes=nodes)) / 1000:.0f} kB")
