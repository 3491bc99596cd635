"""Benchmarks: ratios within one run. `python -m tests.bench [NAME ...]` prints them as Markdown."""

import gc
import statistics
import time


class Times(dict):
    """The seconds that each version took, round by round."""

    def ratios(self, version, base):
        return [ours / theirs for ours, theirs in zip(self[version], self[base], strict=True)]

    def ratio(self, version, base, digits=1):
        return spread(self.ratios(version, base), digits=digits)

    def seconds(self, version):
        return spread(self[version], " s")

    def milliseconds(self, version):
        return spread([1000 * seconds for seconds in self[version]], " ms", 0)


def race(versions, rounds=3, clock=time.process_time, same=True):
    """Time the versions in interleaved rounds. If `same`, all must give the same answer."""
    times, answers = Times({name: [] for name in versions}), {}
    for _ in range(rounds):
        for name, version in versions.items():
            gc.collect()
            start = clock()
            answers[name] = version()
            times[name].append(clock() - start)
    first = next(iter(answers.values()))
    wrong = [name for name, answer in answers.items() if answer != first]
    assert not (same and wrong), f"{wrong} gave other answers"
    return times


def spread(values, unit="×", digits=2):
    """Return the median, with the least and the greatest."""
    median, least, most = (f"{summary(values):,.{digits}f}" for summary in (statistics.median, min, max))
    return f"{median}{unit} ({least} to {most})"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
