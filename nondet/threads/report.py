"""The turns of a run, as lines for a reader."""

import linecache
import os
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple, Protocol

from nondet.base.locations import Location
from nondet.base.told import RACE, Told
from nondet.threads.controlled import ControlledThread, ScheduleStep, Use
from nondet.threads.footprints import Access, Places

_MOST_MARKS = _MOST_PRIVATE_LINES = 3
_OF_THREADS = ("started", "ended")


class Line(NamedTuple):
    """What one thread did at one line, before it went on or lost its turn."""

    text: str
    location: Location


class Remark(NamedTuple):
    """A line that tells of something other than a step."""

    steps_before: int
    text: str
    location: Location
    loop_thread: int | None = None
    """If it is from an event loop, that loop's thread. Such lines tell enough of it, apart from its races."""


class Run(Protocol):
    """The scheduler, as a report sees it."""

    steps: list[ScheduleStep]
    threads: list[ControlledThread]
    remarks: list[Remark]
    places: Places


class _Row(NamedTuple):
    """The parts of a line."""

    text: str
    location: Location
    context: str
    is_private: bool
    marks: str = ""


class _Made(NamedTuple):
    """An access, with the thread that made it."""

    thread: int
    access: Access
    location: Location


class Report:
    """The lines of one run. An access is marked if another thread makes one that conflicts with it.

    Two accesses that the start or the end of a thread puts in order are no race.
    """

    def __init__(self, run: Run, home: Location) -> None:
        """`home` is the line of a step that has none of its own."""
        self._home = home
        self._names, self._places = {thread.number: thread.name for thread in run.threads}, run.places
        self._steps, self._remarks = run.steps, run.remarks
        self._narrated = {remark.loop_thread for remark in run.remarks}
        self._by_place: defaultdict[int, defaultdict[_Made, list[int]]] = defaultdict(
            lambda: defaultdict(list)
        )
        """For each place, the numbers of the steps that make each access."""
        self._numbers = {step: number for number, step in enumerate(run.steps)}
        self._pasts = _pasts(run.steps)
        self._users: defaultdict[int | None, set[int]] = defaultdict(set)
        """The threads that use each lock or queue."""
        self._contexts: dict[int, str] = {}
        for step in filter(self._is_told, self._steps):
            if step.primitive is not None:
                self._users[step.primitive].add(step.thread)
            for access in step.footprint.accesses if step.primitive is None else ():
                self._by_place[access.place][_Made(step.thread, access, step.location)].append(
                    self._numbers[step]
                )

    def _is_told(self, step: ScheduleStep) -> bool:
        return step.thread in self._names and not step.is_internal and not _is_bookkeeping(step)

    def lines(self) -> Iterator[Line]:
        start = 0
        for end, text, location, _ in self._remarks:
            yield from self._lines_of(self._steps[start:end])
            yield Line(text, location)
            start = end
        yield from self._lines_of(self._steps[start:])

    def _lines_of(self, stretch: Iterable[ScheduleStep]) -> Iterator[Line]:
        for thread, turn in groupby(filter(self._is_told, stretch), lambda step: step.thread):
            rows = [self._row(thread, [*steps]) for _, steps in groupby(turn, lambda step: step.location)]
            for is_private, run in groupby(filter(None, rows), lambda row: row.is_private):
                shown = [*run]
                if is_private and (hidden := len(shown) - 2) > _MOST_PRIVATE_LINES:
                    text = f"{self._names[thread]} runs {hidden:,} lines that touch nothing that is shared"
                    shown[1:-1] = [_Row(text, shown[1].location, "", True)]
                yield from (self._line(thread, row) for row in shown)

    def _row(self, thread: int, steps: list[ScheduleStep]) -> _Row | None:
        location, marks = steps[0].location, self._marks(steps)[:_MOST_MARKS]
        if not marks and (thread in self._narrated or location == self._home):
            return None
        source = linecache.getline(*location).strip()
        text = f"{self._names[thread]} runs " + (f"`{source}`" if source else "this line")
        locks = sum((step.use is Use.TAKE) - (step.use is Use.GIVE) for step in steps)
        text += "" if locks == 0 else ", and takes a lock" if locks > 0 else ", and releases a lock"
        is_private = not marks and all(len(self._users.get(step.primitive, ())) < 2 for step in steps)
        context = max((step.context for step in steps), key=len)
        return _Row(text, location, context, is_private, RACE * bool(marks) + "; ".join(marks))

    def _line(self, thread: int, row: _Row) -> Line:
        """A thread's context is told only when it has changed."""
        is_news, self._contexts[thread] = row.context not in ("", self._contexts.get(thread)), row.context
        text = row.text + f" ({row.context})" * is_news + row.marks
        return Line(Told.of(self._names[thread], text, "race" if row.marks else ""), row.location)

    def _marks(self, steps: list[ScheduleStep]) -> list[str]:
        verbs: defaultdict[str, set[str]] = defaultdict(set)
        rivals: dict[str, _Made] = {}
        for step in steps:
            for access in step.footprint.accesses if step.primitive is None else ():
                if access.part not in _OF_THREADS and (rival := self._rival(step, access)) is not None:
                    verbs[what := self._places.describe(access)].add(_verb(access))
                    rivals.setdefault(what, rival)
        return [
            f"{' and '.join(sorted(verbs[what]))} {what}, "
            f"which {self._names[thread]} {_verb(access)} at {_near(location, steps[0].location)}"
            for what, (thread, access, location) in rivals.items()
        ]

    def _rival(self, step: ScheduleStep, access: Access) -> _Made | None:
        """Return the nearest write that races with an access, or else the nearest read."""
        number, found = self._numbers[step], []
        for made, numbers in self._by_place[access.place].items():
            if made.thread != step.thread and access.conflicts_with(made.access):
                after = bisect(numbers, number)
                for other in numbers[max(after - 1, 0) : after + 1]:
                    first, second = sorted((number, other))
                    if self._pasts[second].get(self._steps[first].thread, -1) < first:
                        found.append((not made.access.is_write, second - first, made))
        return min(found, key=lambda each: each[:2])[2] if found else None


def _pasts(steps: list[ScheduleStep]) -> list[dict[int, int]]:
    """Return, for each step, the latest step of each thread that has to come before it, whatever the locks do."""
    pasts: list[dict[int, int]] = []
    for number, step in enumerate(steps):
        past = {step.thread: number}
        for earlier in step.after:
            for thread, latest in pasts[earlier].items() if earlier >= 0 else ():
                past[thread] = max(latest, past.get(thread, -1))
        pasts.append(past)
    return pasts


def _near(location: Location, here: Location) -> str:
    return (
        f"line {location.line}"
        if location.file == here.file
        else f"{os.path.basename(location.file)}:{location.line}"
    )


def _verb(access: Access) -> str:
    return "writes" if access.is_write else "reads"


def _is_bookkeeping(step: ScheduleStep) -> bool:
    """Tell a step that touches nothing of the program's: a thread's start, its end, or its waking from a sleep."""
    return all(access.part == "ended" and access.is_write for access in step.footprint.accesses)
