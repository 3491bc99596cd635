"""Two workers beside one process, by the wall clock, and what coordinating them costs."""

import operator
import os
import subprocess
import sys
import time
from typing import NamedTuple

from nondet import choice, nondet, require
from puzzles.queens import queens
from tests.bench import header, row, spread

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


class Timing(NamedTuple):
    count: int
    wall: float
    own_cpu: float
    workers_cpu: float


def timed(search):
    wall, before = time.perf_counter(), os.times()
    count = search.count()
    user, system, workers_user, workers_system, _ = map(operator.sub, os.times(), before)
    return Timing(count, time.perf_counter() - wall, user + system, workers_user + workers_system)


def machine_limit():
    """Return how much more two unrelated processes get done here than one."""
    code = "from tests.bench.parallel import *; print(timed(nondet(queens, compiled=True)(11)).wall)"

    def seconds(processes):
        running = [
            subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(processes)
        ]
        return [float(process.communicate()[0]) for process in running]

    [alone] = seconds(1)
    return sum(alone / together for together in seconds(2))


def main():
    header(
        "Count of",
        "Serial",
        "Two workers",
        "Two unrelated processes",
        "Cores kept busy",
        "Coordinator's share",
    )
    for title, search in SEARCHES.items():
        rounds = [(timed(search), timed(search.parallel(2)), machine_limit()) for _ in range(ROUNDS)]
        assert all(serial.count == parallel.count for serial, parallel, _ in rounds)
        row(
            title,
            spread([serial.wall for serial, _, _ in rounds], " s", 1),
            spread([serial.wall / parallel.wall for serial, parallel, _ in rounds]),
            spread([limit for _, _, limit in rounds]),
            spread([parallel.workers_cpu / parallel.wall for _, parallel, _ in rounds], ""),
            spread([100 * parallel.own_cpu / parallel.wall for _, parallel, _ in rounds], "%", 1),
        )
