"""Programs with no option set, each in a new process. So the time includes replay, the import and compiling."""

import functools
import heapq
import random
import subprocess
import sys
import time
from collections import defaultdict

from nondet import choice, cost, nondet, require, visit
from tests.bench import Times, header, problems, row

rng = random.Random(1)
ROADS = defaultdict(list)
for one, other in (rng.sample(range(24), 2) for _ in range(44)):
    ROADS[one].append(other)
    ROADS[other].append(one)
HEIGHTS = [[rng.randint(1, 9) for _ in range(250)] for _ in range(250)]
ONE, OTHER = ("".join(rng.choices("acgt", k=400)) for _ in range(2))


def routes():
    @nondet
    def route():
        towns = [0]
        while towns[-1] != 1:
            town = yield choice(ROADS[towns[-1]])
            require(town not in towns)
            towns.append(town)
        return len(towns)

    return max(route())


def routes_by_hand():
    def longest(towns):
        if towns[-1] == 1:
            return len(towns)
        most = 0
        for town in ROADS[towns[-1]]:
            if town not in towns:
                towns.append(town)
                most = max(most, longest(towns))
                towns.pop()
        return most

    return longest([0])


def hills():
    @nondet
    def hike(size):
        r, c = 0, 0
        while (r, c) != (size - 1, size - 1):
            r, c = yield choice([(r + 1, c), (r, c + 1), (r - 1, c), (r, c - 1)])
            require(0 <= r < size and 0 <= c < size)
            yield cost(HEIGHTS[r][c])
            yield visit((r, c))

    return hike(len(HEIGHTS)).best_first().detailed().first().cost


def hills_by_hand():
    size, heap, least = len(HEIGHTS), [(0, 0, 0)], {}
    while True:
        paid, r, c = heapq.heappop(heap)
        if (r, c) == (size - 1, size - 1):
            return paid
        for y, x in [(r + 1, c), (r, c + 1), (r - 1, c), (r, c - 1)]:
            if 0 <= y < size and 0 <= x < size and paid + HEIGHTS[y][x] < least.get((y, x), 10**9):
                least[y, x] = paid + HEIGHTS[y][x]
                heapq.heappush(heap, (least[y, x], y, x))


def alignment():
    @nondet(tabled=True)
    def align(i, j):
        if i == len(ONE) or j == len(OTHER):
            yield cost(len(ONE) - i + len(OTHER) - j)
            return
        di, dj = yield choice([(1, 1), (1, 0), (0, 1)])
        yield cost(0 if di and dj and ONE[i] == OTHER[j] else 1)
        yield align(i + di, j + dj)

    return align(0, 0).detailed().best().cost


def alignment_by_hand():
    @functools.cache
    def distance(i, j):
        if i == len(ONE) or j == len(OTHER):
            return len(ONE) - i + len(OTHER) - j
        return min(
            distance(i + 1, j + 1) + (ONE[i] != OTHER[j]), distance(i + 1, j) + 1, distance(i, j + 1) + 1
        )

    for i in range(len(ONE), -1, -50):  # This keeps the recursion shallow.
        for j in range(len(OTHER), -1, -50):
            distance(i, j)
    return distance(0, 0)


def queens():
    return nondet(problems.queens)(10).count()


def queens_by_hand():
    def count(columns):
        total = len(columns) == 10
        for column in range(10 * (not total)):
            if problems.free(columns, column):
                columns.append(column)
                total += count(columns)
                columns.pop()
        return total

    return count([])


def queens_by_peer():
    problems.queens_as_constraints(problem := problems.constraint.Problem(), 10)
    return len(problem.getSolutions())


TASKS = {
    "queens": "all solutions of 10 queens",
    "routes": "the longest route through a `defaultdict` of roads",
    "hills": "the cheapest way over a grid, by `best_first`",
    "alignment": "edit distance, tabled",
}


def main():
    header("With no option set", "By hand", "nondet", "python-constraint2")
    for name, title in TASKS.items():
        rounds = [subprocess.check_output([sys.executable, "-m", __name__, name]).split() for _ in range(5)]
        columns = ([*map(float, column)] for column in zip(*rounds, strict=True))
        times = Times(zip(("hand", "nondet", "peer"), columns, strict=False))
        peer = times.ratio("peer", "hand") if "peer" in times else ""
        row(title, times.milliseconds("hand"), times.ratio("nondet", "hand"), peer)


if __name__ == "__main__":
    answers = set()
    for version in filter(
        None, [globals().get(sys.argv[1] + ending) for ending in ("_by_hand", "", "_by_peer")]
    ):
        started = time.process_time()
        answers.add(version())
        print(time.process_time() - started)
    assert len(answers) == 1
