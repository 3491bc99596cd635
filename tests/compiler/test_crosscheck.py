"""The check against replay catches a wrong restore, and nothing else."""

import time
from itertools import count

import pytest

from nondet import ReplayError, choice, nondet, record, require
from nondet.compiler import crosscheck
from nondet.compiler.restoring.trail import Trail
from tests.compiler import fuzz


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """Each test starts with no history, and a busy machine must not use up the time for its samples."""
    monkeypatch.setattr(crosscheck, "_history_of", lambda program: crosscheck._History(seconds_left=60))


def test_state_in_an_outer_object(strategy):
    log = []

    @nondet(compiled=True)
    def leaky():
        before = len(log)
        log.append((yield choice((1, 2, 3))))
        total = len(log) - before
        return total + (yield choice(range(40)))

    with pytest.raises(
        ReplayError,
        match=r"test_crosscheck.py:\d+: on the path \(.* variable '(before|total)': \d+, where a replay",
    ):
        strategy(leaky()).all()


def test_a_fault_in_the_engine(monkeypatch):
    monkeypatch.setattr(Trail, "move_to", lambda self, version: None)

    @nondet(compiled=True)
    def collecting():
        found = {"letters": []}
        for _ in range(4):
            found["letters"].append((yield choice("abc")))

    with pytest.raises(ReplayError, match="variable 'found'"):
        collecting().bfs().all()


def test_other_options():
    runs = count()

    @nondet(compiled=True)
    def fickle():
        return (yield choice([next(runs), *range(40)]))

    with pytest.raises(ReplayError, match="the options"):
        fickle().all()


def test_what_replay_allows_is_no_difference(strategy):
    starts, ends, fetches = [], [], []

    @nondet(compiled=True)
    def tolerant():
        starts.append(started := (time.perf_counter_ns(), len(starts)))
        yield record(fetches.append, None)
        word = (yield choice("abc")) + (yield choice("abc")) + (yield choice("abc"))
        ends.append(word)
        return word if started else None

    assert strategy(tolerant()).all() == ends
    assert (len(set(ends)), len(ends), len(fetches)) == (27, 27, 1)
    assert len(starts) > 1


class Solver:
    def __init__(self):
        self.placed = []

    def solve(self):
        for _ in range(4):
            require((x := (yield choice(range(4)))) not in self.placed)
            self.placed.append(x)
        return tuple(self.placed)


def test_a_sample_leaves_self_as_it_found_it(strategy):
    assert len(set(strategy(nondet(Solver.solve, compiled=True)(Solver())))) == 24


def test_samples_grow_rarer():
    starts = []

    @nondet(compiled=True)
    def wide():
        starts.append(None)
        for _ in range(15):
            yield choice((0, 1))

    assert wide().count() == 2**15
    assert 10 < len(starts) < 50


@pytest.mark.parametrize("first", range(1000, 1100, 50))
def test_no_false_alarm_on_random_programs(first):
    assert {fuzz.compare(seed, with_check=True) for seed in range(first, first + 50)} >= {
        "barriers",
        "snapshots",
    }
