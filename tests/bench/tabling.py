"""Tabling against `functools.cache` by hand, at two sizes."""

import random
import sys
from collections import defaultdict
from fractions import Fraction
from functools import cache

from nondet import choice, cost, nondet
from tests.bench import header, race, row

TOWELS = ("r", "wr", "b", "g", "bwu", "rb", "gb", "br", "gbr", "rgb")
ROOM = 125


def counting(size):
    design = "gbr" * (size // 3)

    @nondet(tabled=True)
    def arrangements(at):
        if at < len(design):
            towel = yield choice([towel for towel in TOWELS if design.startswith(towel, at)])
            yield arrangements(at + len(towel))

    def by_hand():
        @cache
        def count(at):
            if at == len(design):
                return 1
            return sum(count(at + len(towel)) for towel in TOWELS if design.startswith(towel, at))

        # Filling the cache from the end keeps the recursion shallow.
        for at in range(len(design), 0, -100):
            count(at)
        return count(0)

    return by_hand, arrangements(0).ways


def edit_distance(size):
    rng = random.Random(size)
    a, b = ("".join(rng.choices("acgt", k=round(size**0.5))) for _ in range(2))

    @nondet(tabled=True)
    def align(i, j):
        if i == len(a) or j == len(b):
            yield cost(len(a) - i + len(b) - j)
            return
        di, dj = yield choice(((1, 1), (1, 0), (0, 1)))
        yield cost(0 if di and dj and a[i] == b[j] else 1)
        yield align(i + di, j + dj)

    def by_hand():
        @cache
        def distance(i, j):
            if i == len(a) or j == len(b):
                return len(a) - i + len(b) - j
            return min(
                distance(i + 1, j + 1) + (a[i] != b[j]), distance(i + 1, j) + 1, distance(i, j + 1) + 1
            )

        return distance(0, 0)

    return by_hand, lambda: align(0, 0).detailed().best().cost


def knapsack(size):
    rng = random.Random(size)
    items = [(rng.randint(1, 30), rng.randint(1, 99)) for _ in range(size // ROOM)]

    @nondet(tabled=True)
    def pack(i, room):
        if i < len(items):
            weight, worth = items[i]
            if (yield choice((True, False) if weight <= room else (False,))):
                yield pack(i + 1, room - weight)
            else:
                yield cost(worth)
                yield pack(i + 1, room)

    def by_hand():
        @cache
        def most(i, room):
            if i == len(items):
                return 0
            weight, worth = items[i]
            if weight > room:
                return most(i + 1, room)
            return max(most(i + 1, room), worth + most(i + 1, room - weight))

        return most(0, ROOM)

    return by_hand, lambda: sum(worth for _, worth in items) - pack(0, ROOM).detailed().best().cost


@nondet(tabled=True)
def dice(count):
    return count and (yield dice(count - 1)) + (yield choice(range(1, 7)))


def convolution(count):
    chances, sixth = {0: Fraction(1)}, Fraction(1, 6)
    for _ in range(count):
        before, chances = chances, defaultdict(Fraction)
        for total, chance in before.items():
            for face in range(1, 7):
                chances[total + face] += chance * sixth
    return chances


def main():
    times = race({"hand": lambda: convolution(20), "tabled": dice(20).distribution}, rounds=7)
    header("The distribution of", "A convolution with fractions", "Tabled")
    row("the sum of 20 dice", times.milliseconds("hand"), times.ratio("tabled", "hand"))

    # The versions by hand need this. Even so, Python 3.12 allows only 500 nested calls through `cache`.
    sys.setrecursionlimit(100_000)
    header("Tabled", "Calls, about", "Against `functools.cache`", "At ten times the size")
    for problem, size in ((counting, 300), (edit_distance, 5000), (knapsack, 5000)):
        cells = []
        for by_hand, tabled in (problem(size), problem(10 * size)):
            cells.append(race({"hand": by_hand, "tabled": tabled}, rounds=7).ratio("tabled", "hand"))
        row(problem.__name__.replace("_", " "), f"{size:,}", *cells)
