"""The turns of a run, as lines for a reader."""

import linecache
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from more_itertools import unique_everseen

from nondet.locations import Location
from nondet.threads.footprints import Access, Places
from nondet.threads.strands import Step, Strand

_MOST_MARKS = 3


class Line(NamedTuple):
    """What one thread did at one line, before it went on or lost its turn."""

    text: str
    location: Location


def lines(steps: Sequence[Step], strands: Sequence[Strand], places: Places) -> Iterator[Line]:
    names = {strand.number: strand.name for strand in strands}
    accesses: dict[int, dict[tuple[int, Access], None]] = {}
    """By place, who has made which access. Those of a lock or a queue are left out."""
    for step in steps:
        for access in step.footprint.accesses:
            if access.place != step.primitive:
                accesses.setdefault(access.place, {})[step.thread, access] = None

    def marks(step: Step) -> Iterator[str]:
        for access in step.footprint.accesses if step.primitive is None else ():
            rivals = [
                (thread, other)
                for thread, other in accesses[access.place]
                if thread != step.thread and access.conflicts_with(other)
            ]
            if rivals and access.part not in ("started", "ended"):
                thread, other = max(rivals, key=lambda rival: rival[1].is_write)
                yield f"{_verb(access)} {places.describe(access)}, which {names[thread]} {_verb(other)}"

    shown = [step for step in steps if step.thread in names and not _is_bookkeeping(step)]
    for (thread, location), group in groupby(shown, lambda step: (step.thread, step.location)):
        found = list(unique_everseen(mark for step in group for mark in marks(step)))
        source = linecache.getline(*location).strip()
        text = f"{names[thread]} runs " + (f"`{source}`" if source else "this line")
        yield Line(text + "   <- " * bool(found) + "; ".join(found[:_MOST_MARKS]), location)


def _verb(access: Access) -> str:
    return "writes" if access.is_write else "reads"


def _is_bookkeeping(step: Step) -> bool:
    """Tell a thread's start or end, which is no line of the program's."""
    return all(access.part == "ended" and access.is_write for access in step.footprint.accesses)
