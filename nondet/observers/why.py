"""Where a search's branches failed."""

import linecache
from collections import Counter
from dataclasses import dataclass

from nondet.engine.base import Ledger, Observer, Open, root
from nondet.observers.rows import Rows
from nondet.places import Place, one_line, show_path

_SHOWN = 30


@dataclass(frozen=True)
class Cause:
    file: str
    line: int
    reason: str | None
    count: int
    path: tuple[int, ...]
    """A deepest branch that ended here."""

    def __str__(self) -> str:
        words = self.reason or linecache.getline(self.file, self.line).strip() or "failed"
        return f"{self.count:7,}  {Place(self.file, self.line)}: {one_line(words)}  deepest {show_path(self.path)}"


class Why(Rows[Cause]):
    """The lines and reasons that ended branches, the most frequent first."""

    def __init__(self, causes: list[Cause], solutions: int, complete: bool) -> None:
        super().__init__(causes)
        self.solutions, self.complete = solutions, complete

    def __repr__(self) -> str:
        failures = sum(cause.count for cause in self)
        lines = [
            f"{failures:,} failed, {self.solutions:,} solved" + ("" if self.complete else ", until a limit")
        ]
        lines += map(str, self[:_SHOWN])
        if len(self) > _SHOWN:
            lines.append(f"and {len(self) - _SHOWN:,} rarer causes")
        return "\n".join(lines)


class Tally(Observer):
    def __init__(self) -> None:
        self.point, self.index = root(), 0
        self.counts: Counter[tuple[Place, str | None]] = Counter()
        self.deepest: dict[tuple[Place, str | None], tuple[Open, int, Ledger]] = {}

    def enter(self, point: Open, index: int, value: object) -> None:
        self.point, self.index = point, index

    def failed(self, reason: str | None, place: Place, ledger: Ledger) -> None:
        self.counts[key := (place, reason)] += 1
        if key not in self.deepest or self.point.depth > self.deepest[key][0].depth:
            self.deepest[key] = self.point, self.index, ledger

    def causes(self) -> list[Cause]:
        causes = []
        for (place, reason), count in self.counts.most_common():
            point, index, ledger = self.deepest[place, reason]
            causes.append(Cause(*place, reason, count, point.path(index, ledger)))
        return causes
