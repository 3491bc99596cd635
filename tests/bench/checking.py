"""`check` on two-phase commit, beside a breadth-first search of the same states by hand."""

import subprocess
import sys
from collections import deque

from nondet import check, nondet
from puzzles.twophase import State, consistent, start, twophase
from tests.bench import header, race, row


def successors(state):
    managers, decision, sent, heard = state
    if decision == "undecided":
        for r in sent:
            yield State(managers, decision, sent, heard | {r})
        yield State(managers, "aborted", sent, heard)
        if len(heard) == len(managers):
            yield State(managers, "committed", sent, heard)
    for r, manager in enumerate(managers):
        if decision != "undecided":
            yield State((*managers[:r], decision, *managers[r + 1 :]), decision, sent, heard)
        if manager == "working":
            yield State((*managers[:r], "prepared", *managers[r + 1 :]), decision, sent | {r}, heard)
            yield State((*managers[:r], "aborted", *managers[r + 1 :]), decision, sent, heard)


def by_hand(size):
    parents, queue = {start(size): None}, deque([start(size)])
    while queue:
        for after in successors(state := queue.popleft()):
            if after not in parents:
                assert consistent(after)
                parents[after] = state
                queue.append(after)
    return parents


def checked(size, compiled=True):
    return check([start(size)], nondet(twophase, compiled=compiled), [consistent]).states


def peak_memory(size):
    """Return by how many bytes a check grows a fresh process."""
    code = (
        "import psutil, tests.bench.checking as b; b.checked(3); me = psutil.Process(); "
        "seen = [me.memory_info().rss]; "
        f"b.check([b.start({size})], b.nondet(b.twophase, compiled=True), "
        "[lambda state: hash(state) % 500 or not seen.append(me.memory_info().rss)]); print(max(seen) - seen[0])"
    )
    return int(subprocess.check_output([sys.executable, "-c", code]))


def main():
    header("TwoPhase", "States", "Transitions", "By hand", "compiled", "replay", "Memory a state")
    for size in (6, 7):
        states = by_hand(size)
        transitions = sum(1 for state in states for _ in successors(state))
        count, states = len(states), None
        versions = {"hand": lambda n=size: len(by_hand(n)), "compiled": lambda n=size: checked(n)}
        if size == 6:
            versions["replay"] = lambda: checked(6, compiled=False)
        times = race(versions)
        ratios = [times.ratio(name, "hand") if name in times else "" for name in ("compiled", "replay")]
        memory = f"{peak_memory(size) / count:.0f} bytes"
        row(f"{size} managers", f"{count:,}", f"{transitions:,}", times.seconds("hand"), *ratios, memory)
