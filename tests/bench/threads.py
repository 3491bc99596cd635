"""The time to a verdict on races and their fixed twins, beside frontrun. Each side runs in a process of its own."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from tests.bench import header, row, spread

if sys.argv[1:2] == ["frontrun"]:  # Its pytest plug-in does this before anything makes a lock.
    from frontrun._cooperative import patch_locks

    patch_locks()

from tests.threads import cases

CASES = [
    *((case, fixed) for case in cases.RACES for fixed in (False, True)),
    (cases.WriterAndReaders, True),
    (cases.OneLockTwice, True),
    (cases.ThreeJobs, True),
]
PATIENCE = 20
"""The seconds after which a tool is taken to have no verdict."""


def by_nondet(case, fixed):
    """Return whether the case passes, and the number of runs. On a failure that includes shrinking."""
    from nondet import Deadlock, exhaustive, threads

    runs = []

    @exhaustive
    def test():
        runs.append(made := case(fixed))
        threads.run(*made.workers)
        assert made.holds()

    try:
        test()
    except (AssertionError, Deadlock):
        return False, len(runs)
    return True, len(runs)


def by_frontrun(case, fixed):
    """It gets no bound, as nondet has none, and does not replay a failure ten times as it would by default."""
    import frontrun

    result = frontrun.explore(
        setup=lambda: case(fixed),
        workers=[lambda made, n=n: made.workers[n]() for n in range(len(case(fixed).workers))],
        invariant=lambda made: made.holds(),
        preemption_bound=None,
        reproduce_on_failure=0,
        trace_packages=["cachetools*"],
    )
    return result.property_holds, result.num_explored


def measure(tool, number):
    """Print the verdict, the runs, and the times of up to five searches, after one on another case."""
    search = {"nondet": by_nondet, "frontrun": by_frontrun}[tool]
    search(cases.LostUpdate, True)
    times = []
    while len(times) < 5 and sum(times) < 2:
        start = time.perf_counter()
        passes, runs = search(*CASES[number])
        times.append(time.perf_counter() - start)
    print(json.dumps([passes, runs, times]))


def in_a_process(tool, number):
    """Return a table's cell, and the seconds and runs if the verdict was right."""
    folder = Path(sys.executable).parent
    command = [sys.executable, "-m", "tests.bench.threads", tool, str(number)]
    launcher = [str(folder / "frontrun")] * (tool == "frontrun")
    with subprocess.Popen(
        [*launcher, *command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    ) as child:
        try:
            output = child.communicate(timeout=PATIENCE)[0]
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, 9)
            return f"none in {PATIENCE} s", None
    if child.returncode:
        return "an error", None
    passes, runs, times = json.loads(output.splitlines()[-1])
    if passes is None:
        return "no verdict", None
    cell = f"{spread([1000 * seconds for seconds in times], ' ms', 0)}, {runs:,} run{'s' * (runs > 1)}"
    return (
        (cell, (statistics.median(times), runs))
        if passes == CASES[number][1]
        else (f"wrong, after {cell}", None)
    )


def main():
    header("Case", "nondet", "frontrun", "Time to the verdict", "Schedules a second")
    times, rates, missed = {False: [], True: []}, [], set()
    for number, (case, fixed) in enumerate(CASES):
        (ours, our_result), (theirs, their_result) = (
            in_a_process(tool, number) for tool in ("nondet", "frontrun")
        )
        assert our_result is not None, ours
        title = case.__name__ + (", fixed" if fixed and case in cases.RACES else "")
        if theirs.startswith("wrong"):
            missed.add(case)
        # A pass means nothing from a tool that does not see the races of a pool's jobs, or of the broken twin.
        if their_result is None or case in missed or (case is cases.ThreeJobs and cases.PoolJobs in missed):
            row(title, ours, theirs, "", "")
            continue
        times[fixed].append(ratio := their_result[0] / our_result[0])
        rates.append(ratio * our_result[1] / their_result[1])
        row(title, ours, theirs, f"{ratio:.1f}×", f"{rates[-1]:.1f}×")
    mean = statistics.geometric_mean
    row(
        "geometric mean, where both are right",
        "",
        "",
        f"{mean(times[False] + times[True]):.1f}×",
        f"{mean(rates):.1f}×",
    )
    row("the same, to the first failure", "", "", f"{mean(times[False]):.1f}×", "")


if __name__ == "__main__":
    measure(sys.argv[1], int(sys.argv[2]))
