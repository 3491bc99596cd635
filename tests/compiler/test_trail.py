"""The trail can go from any state to any other, and keeps only what has changed."""

import copy
import random
import tracemalloc
from collections import OrderedDict, deque

import pytest

from nondet import choice, nondet, require
from nondet.compiler.restoring.snapshot import Snapshots
from nondet.compiler.restoring.trail import Trail


def change(state, rng):
    items, members, table, ordered, queue = state
    n = rng.randrange(60)
    rng.choice(
        [
            lambda: items.insert(n, n),
            lambda: items.__setitem__(slice(n, n + 3), [True]),
            lambda: items.reverse(),
            lambda: (members.discard(n), members.add(float(n))),
            lambda: members.discard(n),
            lambda: table.pop(n, None),
            lambda: table.update({n: [n], -n: n}),
            lambda: ordered.move_to_end(n % 30, last=n % 2 == 0),
            lambda: queue.rotate(n),
        ]
    )()


def spelled(state):
    return repr([sorted(part) if type(part) is set else part for part in state])


@pytest.mark.parametrize("seed", range(20))
def test_moves_between_random_states(seed):
    rng, trail, snapshots = random.Random(seed), Trail(), Snapshots(set(), ())
    numbers = range(40)
    state = [
        list(numbers),
        set(numbers),
        dict.fromkeys(numbers),
        OrderedDict.fromkeys(numbers),
        deque(numbers, 40),
    ]
    known = [(trail.start, copy.deepcopy(state))]
    for _ in range(40):
        version, expected = rng.choice(known)
        trail.move_to(version)
        assert spelled(state) == spelled(expected)
        before = snapshots.take([state])
        for _ in range(rng.randint(0, 4)):
            change(state, rng)
        trail.undos += before.changes()
        (version := trail.version_at(len(trail.undos))).keep()
        known.append((version, copy.deepcopy(state)))


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def growing(depth, add):
    seen = set()
    for level in range(depth):
        require((yield choice((0, 1))))
        seen.add(level) if add is None else add(seen, level)
    return len(seen)


@pytest.mark.parametrize(("depth", "add"), [(12_000, None), (700, set.add)], ids=["barriers", "snapshots"])
def test_a_set_that_grows_along_a_long_path(depth, add):
    assert peak_bytes(nondet(growing, compiled=True)(depth, add).first) < 1_000_000 + 1500 * depth


def test_a_large_grid_under_bfs():
    @nondet(compiled=True)
    def painting():
        grid, r, c = [[0] * 100 for _ in range(100)], 0, 0
        while True:
            r, c = (r + (yield choice((1, 7)))) % 100, (c + 3) % 100
            grid[r][c] += 1

    assert peak_bytes(painting().bfs().limit(nodes=10_000, quiet=True).count) < 12_000_000


@pytest.mark.parametrize("fill", [None, list.append], ids=["barriers", "snapshots"])
def test_the_work_for_an_option_does_not_grow_with_the_others(fill, monkeypatch):
    looked_at, take = [], Snapshots.take

    def counting(self, *arguments):
        looked_at.append(len((snapshot := take(self, *arguments)).seen))
        return snapshot

    @nondet(compiled=True)
    def any_box(fill):
        box = yield choice([[i] for i in range(3000)])
        box.append(0) if fill is None else fill(box, 0)
        return box[0] + len(box)

    monkeypatch.setattr(Snapshots, "take", counting)
    monkeypatch.setattr("nondet.compiler.crosscheck.IS_ON", False)
    assert any_box(fill).all() == list(range(2, 3002))
    assert sum(looked_at) <= 3 * 3000


def test_nodes_that_change_a_little_state_very_often():
    @nondet(compiled=True)
    def busy():
        counts = [[0] * 8]
        for _ in range(60):
            step = yield choice((1, 2))
            for j in range(2000):
                counts[0][j & 7] += step
        return counts[0][0]

    assert peak_bytes(busy().first) < 2_000_000
    assert busy().take(2) == [15_000, 15_250]
