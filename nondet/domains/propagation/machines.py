"""Tasks that may not overlap, as on one machine. Each pair has a cell that holds their order."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from nondet.domains.modelling.rules import Rule
from nondet.domains.propagation.network import Cells, Contradiction, Gap, Network, Propagation
from nondet.domains.propagation.stores import Interval, Numeric

AS_GIVEN, SWAPPED, UNDECIDED = 1, 2, 3


class Pair(NamedTuple):
    """Two tasks by their positions, and the slot of their order."""

    slot: int
    first: int
    second: int


class Machine:
    """The propagator of one `no_overlap`. It adds itself to the network."""

    def __init__(
        self, network: Network, rule: Rule, starts: Sequence[Numeric], lengths: Sequence[int]
    ) -> None:
        self.rule, self.starts, self.lengths = rule, starts, lengths
        # Two tasks of no length never overlap. Any other two have just one order in a solution.
        self.pairs = [
            Pair(network.add_slot(UNDECIDED), first, second)
            for first, second in combinations(range(len(starts)), 2)
            if lengths[first] or lengths[second]
        ]
        number = network.post(self.propagate, rule, starts, is_slow=True)
        for pair in self.pairs:
            network.on_change[pair.slot].add(number)
        network.gaps.append((self.gaps, rule))

    def windows(self, cells: Cells) -> tuple[list[int], list[int]]:
        """Return the earliest start of each task, and the latest."""
        bounds = [start.bounds(cells) for start in self.starts]
        return [low for low, _ in bounds], [high for _, high in bounds]

    def propagate(self, propagation: Propagation) -> None:
        cells, lengths = propagation.cells, self.lengths
        earliest, latest = self.windows(cells)
        moved = set()
        for slot, first, second in self.pairs:
            if (order := cells[slot]) == UNDECIDED:
                if earliest[first] + lengths[first] > latest[second]:
                    order = SWAPPED
                elif earliest[second] + lengths[second] > latest[first]:
                    order = AS_GIVEN
                else:
                    continue
                cells[slot] = order  # No other propagator reads this.
            if order == SWAPPED:
                first, second = second, first
            if (end := earliest[first] + lengths[first]) > earliest[second]:
                earliest[second] = end
                moved.add(second)
            if (start := latest[second] - lengths[first]) < latest[first]:
                latest[first] = start
                moved.add(first)
        for task in moved:
            self.starts[task].clamp(propagation, earliest[task], latest[task])
        if not moved:
            self._refuse_overload(earliest, latest)

    def _refuse_overload(self, earliest: list[int], latest: list[int]) -> None:
        """The tasks that have to lie between two times must fit there."""
        tasks = zip(earliest, latest, self.lengths, strict=True)
        by_deadline = sorted([(last + length, release, length) for release, last, length in tasks])
        for start in set(earliest):
            end = start
            for deadline, release, length in by_deadline:
                if release >= start and (end := end + length) > deadline:
                    raise Contradiction

    def gaps(self, cells: Cells) -> Iterator[Gap]:
        for slot, *tasks in self.pairs:
            first, second = tasks if cells[slot] == AS_GIVEN else tasks[::-1]
            earlier, later = self.starts[first], self.starts[second]
            if cells[slot] != UNDECIDED and isinstance(earlier, Interval) and isinstance(later, Interval):
                yield Gap(earlier.slot, later.slot, self.lengths[first])
