"""Propagators, the cells that hold domains, and the loop that runs the first on the second."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from nondet.domains.modelling.rules import Rule

Cells: TypeAlias = list[Any]
"""What is left of each domain, by slot. A store knows how to read its own, and no cell changes in place."""

Propagator: TypeAlias = Callable[["Propagation"], bool | None]
"""Narrows domains. It returns True if its own changes cannot give it more to do."""


class Contradiction(Exception):
    """No solution is left. The loop that runs the propagators says whose rule has shown that."""

    rule: Rule | None = None


class Gap(NamedTuple):
    """The number in one slot is at least this much more than that in another."""

    earlier: int
    later: int
    size: int


class Check(NamedTuple):
    """A test that is too slow to run on every change. It can end a branch, but narrows nothing."""

    passes: Callable[[Cells], bool]
    rule: Rule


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
        self.gaps: dict[int, Callable[[Cells], Iterable[Gap]]] = {}
        """For some propagators, the gaps that they enforce in given domains."""
        self.can_creep = False
        """Whether a domain is so wide that narrowing it a step at a time might never end."""

    def add_slot(self, cell: Any) -> int:
        self.initial.append(cell)
        self.on_change.append(set())
        return len(self.initial) - 1

    def add_propagator(self, propagator: Propagator, rule: Rule) -> int:
        self.propagators.append(propagator)
        self.rules.append(rule)
        return len(self.propagators) - 1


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
                raise _blamed_on(rule)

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
        gaps = list(self._gaps())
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
                raise _blamed_on(causes[moved][1])

    def _gaps(self) -> Iterator[tuple[Gap, Rule]]:
        for number, gaps_in in self.network.gaps.items():
            for gap in gaps_in(self.cells):
                yield gap, self.network.rules[number]


def _blamed_on(rule: Rule) -> Contradiction:
    contradiction = Contradiction()
    contradiction.rule = rule
    return contradiction
