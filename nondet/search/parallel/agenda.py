"""The search as a row of stretches, which keeps results in order however they arrive."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from nondet.engine.ledger import Cost
from nondet.search.parallel.pieces import Piece
from nondet.search.parallel.tasks import Merit

MAX_BUFFERED = 50_000
"""Solutions that may wait before a piece. Beyond that the piece waits too."""


class Batch(NamedTuple):
    """The solutions of one task: their number and, unless they are only counted, their pickled list."""

    size: int
    packed: bytes | None
    piece: Piece
    """The piece from whose start they come."""


class Attempt(NamedTuple):
    """The piece that a task was given, and the best solution that was known at the time."""

    piece: Piece
    best: Merit | None


@dataclass(eq=False)
class Stretch:
    """A stretch of the search: the results that have come, and then the work that is left or an error."""

    piece: Piece | None
    batches: list[Batch] = field(default_factory=list)
    error: BaseException | None = None
    is_abandoned: bool = False
    """Whether a limit has lost the work that was left, so that no later solution would be in its turn."""
    is_running: bool = False
    last_attempt: Attempt | None = None
    deaths: int = 0
    """How many workers have died while they may have been running this."""
    probation: int = 0
    """How many more tasks it has to survive before its deaths are forgotten."""
    buffered: int = 0
    """The number of solutions whose values are in `batches`."""

    def add(self, batch: Batch) -> None:
        self.batches.append(batch)
        self.buffered += batch.size if batch.packed else 0

    def drain(self) -> Iterator[Batch]:
        while self.batches:
            batch = self.batches.pop(0)
            self.buffered -= batch.size if batch.packed else 0
            yield batch


class Agenda:
    """All that is not yet given to the consumer, in the order of a serial search."""

    def __init__(self) -> None:
        self.stretches = [Stretch(Piece())]

    def ready(self) -> list[Stretch]:
        """Return the stretches that may run now, the earliest first."""
        found, waiting_before = [], 0
        is_crowded = sum(stretch.buffered for stretch in self.stretches) > 8 * MAX_BUFFERED
        for stretch in self.stretches:
            waiting_before += stretch.buffered
            must_wait = stretch is not self.stretches[0] and (is_crowded or waiting_before > MAX_BUFFERED)
            if must_wait or stretch.error is not None:
                break
            if stretch.piece is not None and not stretch.is_running:
                found.append(stretch)
        return found

    def suspects(self) -> list[Stretch]:
        """Return the stretches that may have killed a worker."""
        return [stretch for stretch in self.stretches if stretch.deaths and stretch.piece]

    def divide(self, wanted: int) -> None:
        """Split pieces until so many are ready, if they can be."""
        pending = self.ready()
        count = len(pending)
        for stretch in pending:
            if count < wanted and stretch.piece and (halves := stretch.piece.split()):
                stretch.piece, later = halves
                self.stretches.insert(self.stretches.index(stretch) + 1, back := Stretch(later))
                pending += back, stretch
                count += 1

    def prune(self, best: Merit) -> None:
        """Drop the work that can hold nothing better than the best solution so far."""
        for stretch in self.stretches:
            if (piece := stretch.piece) is not None and not stretch.is_running:
                ranks = piece.ranks
                for depth, level in enumerate(piece.levels):
                    if Merit(level.floor, ranks) > best:
                        stretch.piece = piece.above(depth)
                        break

    def join_finished(self) -> None:
        """Hand the results of each finished stretch to the one after it, so that the row stays short."""
        kept: list[Stretch] = []
        for stretch in self.stretches:
            if kept and kept[-1].piece is None and kept[-1].error is None and not kept[-1].is_abandoned:
                finished = kept.pop()
                stretch.batches[:0] = finished.batches
                stretch.buffered += finished.buffered
            kept.append(stretch)
        self.stretches = kept

    def floors(self, optimizing: bool) -> Iterator[Cost]:
        """Give a lower bound on the cost in each stretch that would be lost if the search ended now."""
        for stretch in self.stretches:
            if stretch.piece is not None:
                yield min((level.floor for level in stretch.piece.levels), default=0)
            elif stretch.error is not None or not optimizing:
                yield 0

    def share_done(self) -> float | None:
        shares = [piece.share() for stretch in self.stretches if (piece := stretch.piece)]
        return None if None in shares else 1 - sum(filter(None, shares))
