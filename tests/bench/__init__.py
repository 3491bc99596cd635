"""Benchmarks: ratios within one run. `python -m tests.bench [NAME ...]` prints them as Markdown."""

import gc
import math
import statistics
import time


def race(versions, rounds=3, clock=time.process_time):
    """Return each version's least time over interleaved rounds. All must give the same answer."""
    best, answers = dict.fromkeys(versions, math.inf), {}
    for _ in range(rounds):
        for name, version in versions.items():
            gc.collect()
            start = clock()
            answers[name] = version()
            best[name] = min(best[name], clock() - start)
    first = next(iter(answers.values()))
    wrong = [name for name, answer in answers.items() if answer != first]
    assert not wrong, f"{wrong} gave other answers"
    return best


def spread(values, unit="×", digits=2):
    """Return the median, with the least and the greatest."""
    return (
        f"{statistics.median(values):.{digits}f}{unit} ({min(values):.{digits}f} to {max(values):.{digits}f})"
    )


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
