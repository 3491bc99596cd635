"""Where a search's branches failed."""

import linecache
from dataclasses import dataclass
from typing import NamedTuple

from nondet.base.formatting import one_line, show_path
from nondet.base.locations import Location
from nondet.engine.ledger import Ledger
from nondet.engine.plugins import Observer
from nondet.engine.points import ChoicePoint, root
from nondet.observers.rows import Rows

_SHOWN = 30


@dataclass(frozen=True)
class Cause:
    """A row of a `Why`: a line and a reason, and how many branches they ended.

    >>> [cause] = nondet(lambda: require(choose("abc") == "a", "not a"))().why()
    >>> cause.line, cause.reason, cause.count, cause.path
    (1, 'not a', 2, (1,))
    """

    file: str
    line: int
    reason: str | None
    count: int
    path: tuple[int, ...]
    """A deepest branch that ended here."""

    def __str__(self) -> str:
        words = self.reason or linecache.getline(self.file, self.line).strip() or "failed"
        return f"{self.count:7,}  {Location(self.file, self.line)}: {one_line(words)}  deepest {show_path(self.path)}"


class Why(Rows[Cause]):
    """The lines and reasons that ended branches, the most frequent first.

    >>> why = nondet(lambda: require(choose("abc") == "a", "not a"))().why()
    >>> [cause.reason for cause in why], why.solutions, why.complete
    (['not a'], 1, True)
    """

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


class _Site(NamedTuple):
    """What failures must share to count as one cause."""

    location: Location
    reason: str | None


@dataclass
class _Failures:
    """How many branches ended at a site, and the last node of a deepest one."""

    count: int
    point: ChoicePoint
    index: int
    ledger: Ledger


class Tally(Observer):
    """Counts failures by their line and reason."""

    wants_all_failures = True

    def __init__(self) -> None:
        self._point, self._index = root(), 0
        self._sites: dict[_Site, _Failures] = {}

    def started(self) -> None:
        self._point, self._index = root(), 0

    def enter(self, point: ChoicePoint, index: int, value: object) -> None:
        self._point, self._index = point, index

    def failed(self, reason: str | None, location: Location, ledger: Ledger) -> None:
        known = self._sites.get(site := _Site(location, reason))
        if known is None or self._point.depth > known.point.depth:
            known = self._sites[site] = _Failures(
                known.count if known else 0, self._point, self._index, ledger
            )
        known.count += 1

    def causes(self) -> list[Cause]:
        causes = [
            Cause(
                *site.location,
                site.reason,
                failures.count,
                failures.point.path(failures.index, failures.ledger),
            )
            for site, failures in self._sites.items()
        ]
        return sorted(causes, key=lambda cause: -cause.count)
