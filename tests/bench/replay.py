"""Replay beside a bare amb, which runs a plain function again for each list of indices, and checks nothing."""

from statistics import geometric_mean

from nondet import nondet
from tests.bench import header, race, row, spread
from tests.bench.problems import PROBLEMS, Rejected, without_yields


def with_bare_amb(program):
    path, sizes, depth = [], [], 0

    def choose(options):
        nonlocal depth
        if depth == len(path):
            path.append(0)
            sizes.append(len(options))
        depth += 1
        return options[path[depth - 1]]

    function = without_yields(program)
    function.__globals__.update(choice=choose, pick=lambda items: items.pop(choose(range(len(items)))))

    def solutions():
        nonlocal depth
        found = set()
        while True:
            depth = 0
            try:
                found.add(function())
            except Rejected:
                pass
            while path and path[-1] + 1 == sizes[-1]:
                del path[-1], sizes[-1]
            if not path:
                return found
            path[-1] += 1

    return solutions


def main():
    header("All solutions of", "replay / bare amb")
    ratios = []
    for title, program in PROBLEMS.items():
        times = race(
            {"bare": with_bare_amb(program), "replay": lambda p=program: set(nondet(p, compiled=False)())},
            rounds=5,
        )
        ratios.append(times.ratios("replay", "bare"))
        row(title, times.ratio("replay", "bare", digits=2))
    row("geometric mean", spread([*map(geometric_mean, zip(*ratios, strict=True))]))
