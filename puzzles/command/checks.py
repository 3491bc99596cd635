"""Kinds that check a model instead of searching for solutions."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from nondet import Search, check, nondet
from nondet.temporal import Property
from puzzles.command import encode
from puzzles.command.flags import add_common_flags
from puzzles.command.inputs import Input
from puzzles.command.report import LIMITED, PROGRESS_DELAY, UNSOLVED, Report
from puzzles.readers.text import Instance


@dataclass(frozen=True)
class Check:
    """`step` is the model's program. `start` gets the instance's arguments, and gives the first state."""

    step: Callable[..., Search[Any]]
    start: Callable[..., Any]
    invariant: Callable[[Any], bool]
    summary: str
    example: str
    input: Input = field(default_factory=Input)
    has_bug: bool = False  # whether `step` takes `bug`
    wants_trace: bool = False  # whether breaking the invariant is the aim
    properties: Mapping[str, Property] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.step.__name__

    def configure(self, parser: ArgumentParser) -> None:
        self.input.configure(parser)
        if self.has_bug:
            parser.add_argument("--bug", action="store_true", help="check the model with its known mistake")
        add_common_flags(parser)

    def run(self, options: Namespace, report: Report, client: object = None) -> None:
        [instance] = self.input.instances(options)
        assert isinstance(instance, Instance)
        report.heading(f"{self.name}: {instance.name}")
        step = nondet(self.step, compiled=options.engine == "compiled")
        invariants, started = {self.invariant.__name__: self.invariant}, time.monotonic()
        if options.timeout is not None:
            invariants["in time"] = lambda state: time.monotonic() - started < options.timeout
        result = check(
            [self.start(*instance.args)],
            partial(step, bug=True) if self.has_bug and options.bug else step,
            invariants,
            progress=report.is_watched and PROGRESS_DELAY,
            properties=self.properties,
        )
        late = result.violated == "in time"
        violated, trace = (None, []) if late else (result.violated, encode.state(result.trace))
        report.json(
            {
                "puzzle": self.name,
                "ok": result.ok,
                "states": result.states,
                "violated": violated,
                "trace": trace,
            }
        )
        if late:
            return report.complain(f"{instance.name}: no more time after {result.states:,} states", LIMITED)
        headline, *steps = str(result).splitlines()
        for line in [
            f"done in {len(result.trace) - 1} steps:" if self.wants_trace and steps else headline,
            *steps,
        ]:
            report.say(line)
        for name in self.properties if result.ok else ():
            report.say(f"holds: {name}")
        if result.ok == self.wants_trace:
            report.worsen(UNSOLVED)
        if options.stats:
            report.say(
                f"{result.states:,} states, depth {result.depth}, {time.monotonic() - started:.3f} seconds"
            )
