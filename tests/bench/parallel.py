"""Two workers beside one process, by the wall clock, and what coordinating them costs."""

import statistics
import subprocess
import sys
import time

from nondet import choice, nondet, require
from puzzles.queens import queens
from tests.bench import header, row

ROUNDS = 5


@nondet(compiled=True)
def lopsided(n):
    """All but a hundredth of the work lies under the first option."""
    first = yield choice(range(3))
    return (yield queens(n if first == 0 else n - 3)) if first < 2 else require(False)


SEARCHES = {
    "12 queens": nondet(queens, compiled=True)(12),
    "a tree with 99% under one option": lopsided(12),
}


def timed(search):
    wall, own = time.perf_counter(), time.process_time()
    return search.count(), time.perf_counter() - wall, time.process_time() - own


def machine_limit():
    """Return how much more two unrelated processes get done here than one."""
    code = "from tests.bench.parallel import *; print(timed(nondet(queens, compiled=True)(11))[1])"

    def seconds(processes):
        running = [
            subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(processes)
        ]
        return [float(process.communicate()[0]) for process in running]

    [alone] = seconds(1)
    return sum(alone / together for together in seconds(2))


def spread(values):
    return f"{statistics.median(values):.2f}× ({min(values):.2f} to {max(values):.2f})"


def main():
    header("Count of", "Serial", "Two workers", "Two unrelated processes", "Coordinator's share of a core")
    for title, search in SEARCHES.items():
        serial, speedups, limits, shares = [], [], [], []
        for _ in range(ROUNDS):
            (expected, alone, _), (count, wall, own) = timed(search), timed(search.parallel(2))
            assert count == expected
            serial.append(alone)
            speedups.append(alone / wall)
            shares.append(own / wall)
            limits.append(machine_limit())
        row(
            title,
            f"{statistics.median(serial):.1f} s",
            spread(speedups),
            spread(limits),
            f"{statistics.median(shares):.1%}",
        )
