"""Kinds that check a model instead of searching for solutions."""

import time
from argparse import Namespace
from functools import partial

from nondet import check, nondet
from puzzles.command import encode
from puzzles.command.kinds import Check
from puzzles.command.report import LIMITED, PROGRESS_DELAY, UNSOLVED, Report
from puzzles.readers.text import Instance


def run_check(kind: Check, options: Namespace, report: Report) -> None:
    [instance] = kind.input.instances(options)
    assert isinstance(instance, Instance)
    report.heading(f"{kind.name}: {instance.name}")
    step = nondet(kind.program, compiled=options.engine and options.engine == "compiled")
    invariants, started = {kind.invariant.__name__: kind.invariant}, time.monotonic()
    if options.timeout is not None:
        invariants["in time"] = lambda state: time.monotonic() - started < options.timeout
    result = check(
        [kind.start(*instance.args)],
        partial(step, bug=True) if kind.has_bug and options.bug else step,
        invariants,
        progress=report.is_watched and PROGRESS_DELAY,
        properties=kind.properties,
    )
    late = result.violated == "in time"
    violated, trace = (None, []) if late else (result.violated, encode.state(result.trace))
    report.json(puzzle=kind.name, ok=result.ok, states=result.states, violated=violated, trace=trace)
    if late:
        return report.complain(f"{instance.name}: no more time after {result.states:,} states", LIMITED)
    headline, *steps = str(result).splitlines()
    report.say(f"done in {len(result.trace) - 1} steps:" if kind.wants_trace and steps else headline)
    for line in [*steps, *(f"holds: {name}" for name in kind.properties if result.ok)]:
        report.say(line)
    if result.ok == kind.wants_trace:
        report.worsen(UNSOLVED)
    if options.stats:
        report.say(
            f"{result.states:,} states, depth {result.depth}, {time.monotonic() - started:.3f} seconds"
        )
