"""Propagators, the cells that hold domains, and the queue that runs the first on the second.

To run every propagator after every change would waste nearly all the time. So a propagator names the views that it
reads, and `narrow` queues only those that watch the cell that has changed. The invariant is that a propagator which
is not queued has nothing to remove. Propagators only remove values, and remove no fewer from smaller domains, so they
end in the same domains in whatever order they run. That lets the queue be a set, and lets slow propagators wait until
the quick ones are done.

Bounds of wide ranges are the exception: `x < y` and `y < x` would move them by one at a time for ever. There the queue
stops after a fixed number of runs and looks for a cycle of gaps, which refutes the common cases. What is left of the
queue goes on to the next node, so that a limit can end the search. In that case the domains do depend on the order of
the runs, so stored paths rest on the order in which propagators are added.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from nondet.domains.modelling.rules import Rule

_FEW_MASKS = 4

Cells: TypeAlias = list[Any]
"""What is left of each domain, by slot. A store knows how to read its own, and no cell changes in place."""

Propagator: TypeAlias = Callable[["Propagation"], bool | None]
"""Narrows domains. It returns True if its own changes cannot give it more to do."""


class Contradiction(Exception):
    """No solution is left. The loop that runs the propagators says whose rule has shown that."""

    rule: Rule | None = None

    def blame(self, rule: Rule) -> "Contradiction":
        self.rule = rule
        return self


class Gap(NamedTuple):
    """The number in one slot is at least this much more than that in another."""

    earlier: int
    later: int
    size: int


Gaps: TypeAlias = Callable[[Cells], Iterable[Gap]]
"""Gives the gaps that a propagator enforces in some domains."""


class Check(NamedTuple):
    """A test that is too slow to run on every change. It can end a branch, but narrows nothing."""

    passes: Callable[[Cells], bool]
    rule: Rule


class View:
    """A way to read one cell."""

    slot: int
    watched_masks: Sequence[int] = ()
    """If there are any, the view changes only when all the bits of one of these are gone."""


class Network:
    """A model's propagators, and what wakes each. Once it is built, only the propagators' caches change."""

    def __init__(self) -> None:
        self.initial: Cells = []
        self.propagators: list[Propagator] = []
        self.rules: list[Rule] = []
        """The rule of each propagator."""
        self.on_change: list[set[int]] = []
        """For each slot, the propagators that any change wakes."""
        self.on_loss: dict[int, dict[int, set[int]]] = {}
        """For some slots, the propagators that the loss of a whole mask wakes."""
        self.slow: set[int] = set()
        """The propagators that wait until the others have nothing to do."""
        self.of_users: set[int] = set()
        self.checks: list[Check] = []
        self.gaps: list[tuple[Gaps, Rule]] = []
        self.can_creep = False
        """Whether a domain is so wide that narrowing it a step at a time might never end."""

    def add_slot(self, cell: Any) -> int:
        self.initial.append(cell)
        self.on_change.append(set())
        return len(self.initial) - 1

    def post(self, propagator: Propagator, rule: Rule, watched: Iterable[View], is_slow: bool = False) -> int:
        """Add a propagator, which is to run whenever one of these views changes. Return its number."""
        number = len(self.propagators)
        self.propagators.append(propagator)
        self.rules.append(rule)
        if is_slow:
            self.slow.add(number)
        for view in watched:
            if 0 < len(view.watched_masks) <= _FEW_MASKS:
                for mask in view.watched_masks:
                    self.on_loss.setdefault(view.slot, {}).setdefault(mask, set()).add(number)
            else:
                self.on_change[view.slot].add(number)
        return number


class Propagation:
    """The domains of one node while they are being narrowed."""

    __slots__ = ("_on_change", "_on_loss", "cells", "cursors", "log", "network", "queue", "runs_users_code")

    def __init__(self, network: Network, cells: Cells, queue: Iterable[int] = ()) -> None:
        self.network, self.cells = network, cells.copy()
        self._on_change, self._on_loss = network.on_change, network.on_loss
        self.queue = set(queue)
        self.log: list[int] = []
        """The slots that have changed."""
        self.cursors: dict[int, int] = {}
        """How far the propagators that care have read the log."""
        self.runs_users_code = True

    def narrow(self, slot: int, cell: Any) -> None:
        if not cell:
            raise Contradiction
        self.queue |= self._on_change[slot]
        if slot in self._on_loss:
            before, on_loss = self.cells[slot], self._on_loss[slot]
            for mask in on_loss:
                if not mask & cell and mask & before:
                    self.queue |= on_loss[mask]
        self.cells[slot] = cell
        self.log.append(slot)

    def settle(self, may_stop_early: bool = True) -> None:
        """Run propagators until none has anything to add, or until bounds only creep. Those stay queued."""
        network = self.network
        if not (network.can_creep and may_stop_early):
            self._run(-1)
        elif not self._run(1000 + 20 * len(network.propagators)):
            self._refuse_cycles()

    def check(self) -> None:
        for passes, rule in self.network.checks:
            if not passes(self.cells):
                raise Contradiction().blame(rule)

    def _run(self, steps: int) -> bool:
        """Tell whether this many steps were enough. A negative number sets no limit."""
        queue, propagators, slow = self.queue, self.network.propagators, self.network.slow
        waiting: set[int] = set()
        batch: set[int] = set()
        try:
            while (queue or waiting or batch) and steps:
                if batch:
                    queue.discard(number := batch.pop())
                elif not queue:
                    batch, waiting = waiting, batch
                    continue
                elif (number := queue.pop()) in slow:
                    waiting.add(number)
                    continue
                steps -= 1
                if propagators[number](self):
                    queue.discard(number)
        except Contradiction as contradiction:
            contradiction.rule = self.network.rules[number]
            raise
        queue |= waiting | batch
        return not queue

    def _refuse_cycles(self) -> None:
        """Gaps that lead back to their start and add up to more than 0 cannot all hold (Bellman and Ford)."""
        gaps = [(gap, rule) for gaps_in, rule in self.network.gaps for gap in gaps_in(self.cells)]
        earliest = {slot: 0 for gap, _ in gaps for slot in gap[:2]}
        causes: dict[int, tuple[int, Rule]] = {}
        while True:
            moved = None
            for (earlier, later, size), rule in gaps:
                if earliest[earlier] + size > earliest[later]:
                    earliest[later], causes[later], moved = earliest[earlier] + size, (earlier, rule), later
            if moved is None:
                return
            seen = set()
            while moved in causes and moved not in seen:
                seen.add(moved)
                moved = causes[moved][0]
            if moved in seen:
                raise Contradiction().blame(causes[moved][1])
