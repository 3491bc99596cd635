"""The story of one branch: its steps in order, as a failing test prints them and as the page lays them out."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from nondet.base.locations import Location
from nondet.base.told import Mark, Told
from nondet.engine.plugins import Origin, Schedule
from nondet.engine.points import ChoicePoint
from nondet.observers.explain import Recorder, Step

_FIRST_LINES, _LAST_LINES = 50, 250
_LONGEST_PERIOD, _FEWEST_TO_FOLD = 24, 6
_TIMES = re.compile(r"at [\d.e+-]+ s$")


class Line(NamedTuple):
    """A line of a story. One with no place stands for others that are left out."""

    text: str
    place: str = ""
    actor: str = ""
    """The thread, task or host, if that is known."""
    mark: Mark = ""

    def __str__(self) -> str:
        return f"{self.place}: {self.text}" if self.place else self.text


class _Call(NamedTuple):
    """The step at which a choice with no label was made, and the lines that led to it."""

    step: int
    callers: Sequence[Location]


class Tracer(Recorder):
    """Records the steps, less those choices of a scheduler that its notes tell of."""

    def __init__(self) -> None:
        super().__init__()
        self.actors: set[str] = set()
        """What the notes are about, if there are such choices."""
        self._calls: defaultdict[Location, list[_Call]] = defaultdict(list)

    def opened(self, point: ChoicePoint, origin: Origin) -> None:
        super().opened(point, origin)
        if origin.label is None:
            self._calls[origin.location].append(_Call(len(self.steps), origin.callers()))

    def enter(self, point: ChoicePoint, index: int, value: object) -> None:
        label = self.origin.label
        if type(label) is Schedule and label.is_narrated:
            if label.location is not None:
                self.actors.add("thread" if label.is_of_threads else "task")
        else:
            super().enter(point, index, value)

    def lines(self) -> list[Line]:
        lines = list(map(_line, self.steps))
        for calls in self._calls.values():
            levels = _levels_that_differ([call.callers for call in calls])
            for step, callers in (call for call in calls if call.step < len(lines)):
                chain = "".join(f", called from {caller}" for caller in callers[:levels])
                lines[step] = lines[step]._replace(text=lines[step].text + chain)
        return _shortened(_folded(lines))


def _line(step: Step) -> Line:
    place = str(Location(step.file, step.line))
    told = step.text if isinstance(step.text, Told) else Told()
    return Line(str(step).removeprefix(f"{place}: "), place, told.actor, told.mark)


def _folded(lines: list[Line]) -> list[Line]:
    """Keep only the first and the last round of whatever repeats itself, but for the time."""
    keys = [_TIMES.sub("", str(line)) for line in lines]
    kept: list[Line] = []
    start = 0
    while start < len(lines):
        period, rounds = max(
            ((period, _rounds(keys, start, period)) for period in range(1, _LONGEST_PERIOD)),
            key=lambda found: found[0] * (found[1] - 2),
        )
        if (hidden := period * (rounds - 2)) < _FEWEST_TO_FOLD:
            kept.append(lines[start])
            start += 1
        else:
            kept += lines[start : start + period]
            subject = "that line comes" if period == 1 else f"those {period} lines come"
            kept.append(Line(f"... {subject} {rounds - 2:,} more times"))
            start += period + hidden
    return kept


def _rounds(keys: list[str], start: int, period: int) -> int:
    end = start + period
    while end < len(keys) and keys[end] == keys[end - period]:
        end += 1
    return (end - start) // period


def _shortened(lines: list[Line]) -> list[Line]:
    """Leave out the middle of a very long story, but for its races."""
    if len(lines) <= _FIRST_LINES + _LAST_LINES + 1:
        return lines
    middle = []
    for is_race, group in groupby(lines[_FIRST_LINES:-_LAST_LINES], lambda line: line.mark == "race"):
        run = [*group]
        middle += run if is_race else [Line(f"... {len(run):,} more steps")]
    return [*lines[:_FIRST_LINES], *middle, *lines[-_LAST_LINES:]]


def _levels_that_differ(stacks: list[Sequence[Location]], most: int = 4) -> int:
    """Return how many callers it takes to tell apart as many of these stacks as `most` callers would."""
    counts = [len({tuple(stack[:levels]) for stack in stacks}) for levels in range(most + 1)]
    return counts.index(counts[-1])
