"""Unexplored work, as plain data."""

from dataclasses import dataclass, field, replace

from nondet.engine.ledger import Cost
from nondet.engine.points import ENDLESS
from nondet.engine.shares import NEGLIGIBLE
from nondet.search.parallel.digests import Digests
from nondet.strategies.positions import Place


@dataclass(frozen=True, slots=True)
class Level:
    """One choice on a piece's path, with the ranks from `next` up to `stop` that the piece covers."""

    next: int
    stop: int
    size: int
    """The number of options, or `ENDLESS` for an iterator."""
    index: int
    """The index of the option at `next`, which a shuffle makes differ, or -1 if it is not known."""
    floor: Cost
    records: int
    """How many records were made before the choice."""
    digests: Digests = field(default_factory=dict)
    """What workers have seen of the options. In the coordinator, all pieces with this choice share it."""
    seen: bool = True
    """Whether a worker has got as far as `next`. An iterator may end before that."""


@dataclass(frozen=True, slots=True)
class Piece:
    """The rest of a depth-first search that stopped at its last level. With no levels, the whole search.

    At every other level, the option at `next` has been counted already, and leads to the level below.
    """

    levels: tuple[Level, ...] = ()
    recorded: bytes | None = None
    """If records were made on the way, the job again, pickled along with their outcomes."""

    @property
    def ranks(self) -> tuple[int, ...]:
        """Where the piece starts. Pieces and solutions come in the order of their ranks."""
        return tuple(level.next for level in self.levels)

    def place(self) -> Place:
        return Place.of(self.ranks, (level.size for level in self.levels))

    @property
    def path(self) -> tuple[int, ...]:
        return tuple(level.index for level in self.levels if level.index >= 0)

    def split(self) -> tuple["Piece", "Piece"] | None:
        """Part the work at the shallowest level that has any to spare, the earlier part first."""
        levels = self.levels
        depth = next((d for d, level in enumerate(levels) if level.stop - level.next > 1), None)
        if depth is None or (levels[depth].stop == ENDLESS and not levels[depth].seen):
            return None
        level = levels[depth]
        if depth < len(levels) - 1:
            middle = level.next + 1
        else:
            middle = (
                level.next + 1 + level.next // 2 if level.stop == ENDLESS else (level.next + level.stop) // 2
            )
        front = (*levels[:depth], replace(level, stop=middle), *levels[depth + 1 :])
        return replace(self, levels=front), replace(self, levels=(*levels[:depth], _moved(level, middle)))

    def above(self, depth: int) -> "Piece | None":
        """Return what is left without the choice at this depth and all below it."""
        for d in reversed(range(depth)):
            if (level := self.levels[d]).stop - level.next > 1:
                return replace(self, levels=(*self.levels[:d], _moved(level, level.next + 1)))
        return None

    def share(self) -> float | None:
        """Return how much of the tree this is, if all the options of a choice weigh the same."""
        total, weight = 0.0, 1.0
        for level in self.levels:
            if level.size == ENDLESS:
                return None if weight > NEGLIGIBLE else total
            weight /= level.size
            total += weight * (level.stop - level.next - 1)
        return total + weight


def _moved(level: Level, rank: int) -> Level:
    """Under a shuffle, only a worker can tell the index at another rank."""
    return replace(level, next=rank, index=rank if level.index == level.next else -1, seen=False)
