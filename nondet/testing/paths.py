"""A failure's path as a short text, such as "0x12,1,0x5-a3f9", which ends in a checksum of what it means."""

import itertools
import linecache
import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from nondet.base.errors import ReplayError, UsageError
from nondet.base.outline import outline
from nondet.base.plain import is_plain
from nondet.engine.plugins import Plugin, Schedule
from nondet.engine.points import ChoicePoint
from nondet.engine.replay.follow import checked_path

_TEXT = re.compile(r"\(?((?:\d{1,9}(?:x\d{1,6})?,?)*)\)?(?:-([0-9a-f]{4}))?", re.ASCII)


class Path(NamedTuple):
    """The indices of a branch's options. A path that was given as a tuple has no checksum."""

    indices: tuple[int, ...] = ()
    checksum: str | None = None

    @staticmethod
    def of(given: str | Sequence[int] | None) -> "Path":
        if not isinstance(given, str):
            return Path(checked_path(given or ()))
        if (match := _TEXT.fullmatch(re.sub(r",\s+", ",", given.strip()))) is None:
            raise UsageError(f"a path is what a failure has printed, such as 2,0x3-a3f9, and not {given!r}")
        runs = [run.partition("x") for run in match[1].split(",") if run]
        return Path(tuple(int(index) for index, _, count in runs for _ in range(int(count or 1))), match[2])

    def __str__(self) -> str:
        runs = [(index, len([*group])) for index, group in itertools.groupby(self.indices)]
        text = ",".join(
            f"{index}x{count}" if count > 2 else ",".join([str(index)] * count) for index, count in runs
        )
        return text if self.checksum is None or not text else f"{text}-{self.checksum}"


class Checksum(Plugin):
    """Sums up the options that a path takes, and raises if they are not what it was made for.

    A thread's turn counts by the text of its line. So lines may move, and a breakpoint may be added.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._sum = path, 0

    def __str__(self) -> str:
        return f"{self._sum & 0xFFFF:04x}"

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        indices, expected = self._path
        if point.depth < len(indices):
            meaning = _meaning(point, indices[point.depth], label).encode(errors="replace")
            self._sum = zlib.crc32(meaning, self._sum if point.depth else 0)
        if point.depth == len(indices) - 1 and expected not in (None, str(self)):
            raise ReplayError(
                f"the path {self._path} no longer means what it did, since the test or the code under it has changed. "
                f"To run it all the same, leave out -{expected}"
            )


def _meaning(point: ChoicePoint, index: int, label: object) -> str:
    if point.stream is not None:
        return ""
    option = point.options[index]
    if type(label) is Schedule and label.line_of is not None:
        return option.rpartition(" at ")[0] + linecache.getline(*label.line_of(index)).strip()  # type: ignore[no-any-return]
    return outline(option) if is_plain(option) else getattr(option, "__name__", type(option).__name__)
