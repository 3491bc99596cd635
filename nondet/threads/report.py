"""The turns of a run, as lines for a reader."""

import linecache
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple, Protocol

from nondet.base.locations import Location
from nondet.threads.controlled import ControlledThread, ScheduleStep, Use
from nondet.threads.footprints import Access, Places

_MOST_MARKS = 3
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


class _Made(NamedTuple):
    """An access, with the thread that made it."""

    thread: int
    access: Access


class Report:
    """The lines of one run. An access is marked if another thread makes one that conflicts with it."""

    def __init__(self, run: Run, home: Location) -> None:
        """`home` is the line of a step that has none of its own."""
        self._home = home
        self._names, self._places = {thread.number: thread.name for thread in run.threads}, run.places
        self._steps, self._remarks = run.steps, run.remarks
        self._narrated = {remark.loop_thread for remark in run.remarks}
        self._by_place: defaultdict[int, dict[_Made, None]] = defaultdict(dict)
        for step in filter(self._is_told, self._steps):
            for access in step.footprint.accesses if step.primitive is None else ():
                self._by_place[access.place][_Made(step.thread, access)] = None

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
        told = filter(self._is_told, stretch)
        for (thread, location), group in groupby(told, lambda step: (step.thread, step.location)):
            steps = list(group)
            source = linecache.getline(*location).strip()
            text = f"{self._names[thread]} runs " + (f"`{source}`" if source else "this line")
            locks = sum((step.use is Use.TAKE) - (step.use is Use.GIVE) for step in steps)
            text += "" if locks == 0 else ", and takes a lock" if locks > 0 else ", and releases a lock"
            marks = self._marks(steps)[:_MOST_MARKS]
            if marks or (thread not in self._narrated and location != self._home):
                yield Line(text + "   <- " * bool(marks) + "; ".join(marks), location)

    def _marks(self, steps: Iterable[ScheduleStep]) -> list[str]:
        verbs: defaultdict[str, set[str]] = defaultdict(set)
        rivals: dict[str, _Made] = {}
        for step in steps:
            for access in step.footprint.accesses if step.primitive is None else ():
                if access.part not in _OF_THREADS and (rival := self._rival(step.thread, access)) is not None:
                    verbs[what := self._places.describe(access)].add(_verb(access))
                    rivals.setdefault(what, rival)
        return [
            f"{' and '.join(sorted(verbs[what]))} {what}, which {self._names[thread]} {_verb(access)}"
            for what, (thread, access) in rivals.items()
        ]

    def _rival(self, thread: int, access: Access) -> _Made | None:
        others = [
            m for m in self._by_place[access.place] if m.thread != thread and access.conflicts_with(m.access)
        ]
        return max(others, key=lambda made: made.access.is_write, default=None)


def _verb(access: Access) -> str:
    return "writes" if access.is_write else "reads"


def _is_bookkeeping(step: ScheduleStep) -> bool:
    """Tell a step that touches nothing of the program's: a thread's start, its end, or its waking from a sleep."""
    return all(access.part == "ended" and access.is_write for access in step.footprint.accesses)
