"""Two workers beside one process, by the wall clock, and what coordinating them costs."""

import time

from nondet import choice, nondet, require
from puzzles.queens import queens
from tests.bench import header, row


@nondet(compiled=True)
def lopsided(n):
    """All but a hundredth of the work lies under the first option."""
    first = yield choice(range(3))
    return (yield queens(n if first == 0 else n - 3)) if first < 2 else require(False)


def timed(search):
    wall, own = time.perf_counter(), time.process_time()
    return search.count(), time.perf_counter() - wall, time.process_time() - own


def main():
    header("Count of", "Serial", "Two workers", "Coordinator's share", "Workers that it could feed")
    for title, search in [
        ("12 queens", nondet(queens, compiled=True)(12)),
        ("a tree with 99% under one option", lopsided(12)),
    ]:
        (expected, serial, _), (count, wall, own) = timed(search), timed(search.parallel(2))
        assert count == expected
        row(
            title,
            f"{serial:.1f} s",
            f"{serial / wall:.2f}× as fast",
            f"{own / wall:.1%}",
            f"{2 * wall / own:.0f}",
        )
