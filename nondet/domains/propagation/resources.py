"""Propagators on the bounds of tasks that may be absent, or vary in length or demand."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

from nondet.domains.propagation.network import Cells, Propagation, Propagator
from nondet.domains.propagation.stores import Numeric


class Task(NamedTuple):
    """The domains of a task."""

    start: Numeric
    length: Numeric
    present: Numeric


class _Window(NamedTuple):
    """What is left of a task that may still be present."""

    task: Task
    position: int
    earliest: int
    latest: int
    length: int
    """The least that it may be."""
    is_sure: bool

    def confine(self, propagation: Propagation, earliest: int, latest: int) -> None:
        """Say that if the task is present, it starts within these times."""
        if earliest > latest:
            self.task.present.clamp(propagation, 0, 0)
        elif self.is_sure:
            self.task.start.clamp(propagation, earliest, latest)


def _windows(tasks: Sequence[Task], cells: Cells) -> list[_Window]:
    return [
        _Window(task, position, *task.start.bounds(cells), task.length.bounds(cells)[0], presence[0] == 1)
        for position, task in enumerate(tasks)
        if (presence := task.present.bounds(cells))[1]
    ]


def exclusive(tasks: Sequence[Task]) -> Propagator:
    """If one task cannot end before another starts, it has to come after that."""

    def propagate(propagation: Propagation) -> None:
        for pair in combinations(_windows(tasks, propagation.cells), 2):
            for later, earlier in (pair, pair[::-1]):
                if later.earliest + later.length <= earlier.latest:
                    continue
                if earlier.is_sure:
                    end = earlier.earliest + earlier.length
                    later.confine(propagation, max(later.earliest, end), later.latest)
                if later.is_sure:
                    last = later.latest - earlier.length
                    earlier.confine(propagation, earlier.earliest, min(earlier.latest, last))

    return propagate


class _Load(NamedTuple):
    """What is sure to be in use from one time up to another."""

    start: int
    end: int
    height: int


def timetable(tasks: Sequence[Task], demands: Sequence[Numeric], capacity: Numeric) -> Propagator:
    """A task is sure to run from its latest start to its earliest end. Each has to fit beside those parts of others."""

    def propagate(propagation: Propagation) -> None:
        cells = propagation.cells
        users = [
            (window, demand)
            for window in _windows(tasks, cells)
            if window.length and (demand := demands[window.position].bounds(cells)[0])
        ]
        changes: Counter[int] = Counter()
        for window, demand in users:
            if window.is_sure and window.latest < window.earliest + window.length:
                changes[window.latest] += demand
                changes[window.earliest + window.length] -= demand
        times = sorted(changes)
        heights = accumulate(changes[time] for time in times)
        loads = [_Load(*span, height) for span, height in zip(pairwise(times), heights, strict=False)]
        most = capacity.bounds(cells)[1]
        capacity.clamp(propagation, max((load.height for load in loads), default=0), most)
        for window, demand in users:
            if demand > most:
                window.task.present.clamp(propagation, 0, 0)
            else:
                _avoid(propagation, window, [load for load in loads if load.height + demand > most])

    return propagate


def _avoid(propagation: Propagation, window: _Window, full: list[_Load]) -> None:
    """Move a task's bounds past the times that have no room for it, unless it is part of their load itself."""
    earliest, latest, length = window.earliest, window.latest, window.length
    if window.is_sure:
        full = [load for load in full if not (latest <= load.start and load.end <= earliest + length)]
    for start, end, _ in full:
        if start < earliest + length and earliest < end:
            earliest = end
    for start, end, _ in reversed(full):
        if start < latest + length and latest < end:
            latest = start - length
    window.confine(propagation, earliest, latest)
