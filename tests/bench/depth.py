"""The compiled engine on deep searches: time against depth, and routes against heapq."""

import heapq
import math
import random

from nondet import choice, cost, nondet, require, visit
from puzzles.command.encode import route
from puzzles.maze import Grid, maze
from puzzles.readers import maze as reader
from puzzles.readers.text import read_lines
from puzzles.travel import Link, Network, travel
from tests.bench import header, race, row
from tests.conftest import DATA


@nondet(compiled=True)
def descend(depth):
    trail = None
    for level in range(depth):
        step = yield choice((0, 1))
        require(step)
        yield cost(1)
        trail = (divmod(level, 7), trail, level.bit_length())
    return trail is not None


@nondet(compiled=True)
def wander(size, as_list):
    """Cross a square by its cheapest route, which is kept either in a list or in linked tuples."""
    r, c, cells, linked = 0, 0, [], None
    while r + c < 2 * size:
        r, c = yield choice([(r + 1, c), (r, c + 1)])
        require(max(r, c) <= size)
        yield cost(1 + (r * 7 + c * c) % 5)
        yield visit((r, c))
        if as_list:
            cells.append((r, c))
        else:
            linked = (r, c), linked
    return r, c


def a_star(rows, start, goal):
    def is_open(r, c):
        return 0 <= r < len(rows) and 0 <= c < len(rows[0]) and rows[r][c] != "#"

    least, came, heap = {start: 0}, {}, [(0, 0, start)]
    while heap:
        _, paid, here = heapq.heappop(heap)
        if here == goal:
            return paid
        if paid > least[here]:
            continue
        r, c = here
        for y, x in (
            (r - 1, c),
            (r + 1, c),
            (r, c - 1),
            (r, c + 1),
            (r - 1, c - 1),
            (r - 1, c + 1),
            (r + 1, c - 1),
            (r + 1, c + 1),
        ):
            straight = y == r or x == c
            if is_open(y, x) and (straight or (is_open(r, x) and is_open(y, c))):
                total = paid + (1 if straight else 2**0.5)
                if total < least.get((y, x), math.inf) - 1e-9:
                    least[y, x], came[y, x] = total, here
                    down, across = abs(y - goal[0]), abs(x - goal[1])
                    heapq.heappush(
                        heap, (total + max(down, across) + (2**0.5 - 1) * min(down, across), total, (y, x))
                    )


def queries():
    stem = DATA / "mazes/movingai/maze-128-128-2"
    if DATA.is_dir():
        found = list(reader.read(read_lines(f"{stem}.map"), f"{stem}-even-1.scen"))
        return "every 25th query of MovingAI's maze-128-128-2", [instance.args for instance in found[::25]]
    gaps = random.Random(1)
    rows = [
        "." * 128 if r % 4 < 3 else ("#" * gaps.randrange(126) + "..").ljust(128, "#") for r in range(127)
    ]
    grid = Grid(tuple(rows), diagonal=True)
    return "a made-up maze", [(grid, (0, c), ((126, c),)) for c in range(0, 128, 16)]


def dijkstra(links, start, goal):
    leaving, settled, heap = {}, set(), [(0, start)]
    for link in links:
        leaving.setdefault(link.start, []).append(link)
    while heap:
        paid, here = heapq.heappop(heap)
        if here == goal:
            return paid
        if here not in settled:
            settled.add(here)
            for link in leaving.get(here, ()):
                heapq.heappush(heap, (paid + link.cost, link.end))


def cheapest_fare(links, start, goal):
    found = travel(Network(links, goal), start, goal, True).best_first().first()
    return sum(link.cost for link in found)


def journeys(places):
    """Race twenty journeys over a random network with ten links for each place."""
    source, names = random.Random(places), [f"place {n}" for n in range(places)]
    links = [Link(*source.sample(names, 2), "bus", source.randint(1, 100)) for _ in range(10 * places)]
    ends = [source.sample(names, 2) for _ in range(20)]
    return race(
        {
            "hand": lambda: [dijkstra(links, *pair) for pair in ends],
            "travel": lambda: [cheapest_fare(links, *pair) for pair in ends],
        }
    )


def main():
    header("Compiled, with a growing linked tuple", "Depth 10,000", "Depth 100,000")
    for strategy in ("dfs", "best_first"):
        times = race({n: getattr(descend(n), strategy)().first for n in (10_000, 100_000)})
        row(strategy, times.milliseconds(10_000), times.ratio(100_000, 10_000))
    times = race({as_list: wander(150, as_list).best_first().first for as_list in (False, True)})
    header("best_first, 300 steps", "With linked tuples", "With a list")
    row("a route across a square", times.milliseconds(False), times.ratio(True, False))
    title, cases = queries()
    program = nondet(maze, compiled=True)
    times = race(
        {
            "hand": lambda: [round(a_star(grid.rows, start, goals[0]), 5) for grid, start, goals in cases],
            "maze": lambda: [
                round(route(program(*case, True).best_first().first())["length"], 5) for case in cases
            ],
        },
    )
    header("A* on", "By hand, with heapq", "maze, compiled")
    row(title, times.seconds("hand"), times.ratio("maze", "hand"))
    header("Twenty cheapest routes over", "Dijkstra, with heapq", "travel")
    for places in (300, 3000):
        times = journeys(places)
        row(f"{10 * places:,} links", times.milliseconds("hand"), times.ratio("travel", "hand"))
