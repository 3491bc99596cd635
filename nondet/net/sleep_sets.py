"""Arrivals at two hosts that share no memory give the same in either order, so leave one out (Godefroid, 1996).

The options stay the same, and only fewer are tried. So a path means the same to any search.
"""

from collections.abc import Callable, Collection, Sequence

from nondet.engine.plugins import Schedule, Skipping
from nondet.net.addresses import LOCALHOST
from nondet.net.packets import Packet
from nondet.world.branch import Branch
from nondet.world.world import World


class SleepSet:
    """That of one run."""

    def __init__(self, branch: Branch, world: World, isolated: Callable[[], Collection[str]]) -> None:
        self._branch, self._world, self._isolated = branch, world, isolated
        self._is_lazy = branch.skipping is Skipping.LAZILY
        self._asleep: list[Packet] = []
        """Other branches cover what starts with the arrival of one of these."""
        self._is_covered = False
        """Whether they cover all of this branch."""
        self._has_siblings = False
        """Whether the search tries the other options of the latest choice."""

    def skipped(self, waiting: Sequence[Packet]) -> list[int] | None:
        """Return the indices of those that need not arrive next, or None if no order can be left out."""
        world, self._has_siblings = self._world, False
        if len(waiting) < 2 or not self._is_lazy or world.threads or world.events or world.delays_left > 1:
            self._asleep = []
            return None
        # While a host deals with one packet, another may come early. That may not have been sent before.
        targets = [packet.target.host for packet in waiting] if world.delays_left else []
        self._asleep = [each for each in self._asleep if sum(map(targets.count, each.hosts())) <= 1]
        return [index for index, packet in enumerate(waiting) if packet in self._asleep]

    def choose(self, options: Sequence[str], label: Schedule, skipped: Collection[int] | None) -> int:
        usual = len(options) - label.rare
        if skipped is None and not self._is_covered:
            index = options.index(self._branch.choose(options, label))
        else:
            awake = (
                []
                if self._is_covered
                else [each for each in range(len(options)) if each not in (skipped or ())]
            )
            switches = [label.switches + (each >= usual) for each in range(len(options))]
            first = awake[0] if awake and awake[0] < usual else 0
            index, agenda = self._branch.choose_lazily(options, label, first, switches)
            if agenda is not None:
                self._has_siblings, self._is_covered = True, index not in awake
                for each in awake:
                    agenda.add(each)
        if index >= usual:
            self._asleep = []
        return index

    def note_arrival(self, waiting: Sequence[Packet], index: int) -> None:
        earlier = dict.fromkeys([*self._asleep, *waiting[:index]]) if self._has_siblings else ()
        self._asleep = [other for other in earlier if self._commute(other, waiting[index])]

    def _commute(self, one: Packet, other: Packet) -> bool:
        these, those = one.hosts(), other.hosts()
        if these & {*those, other.source.host} or one.source.host in those or LOCALHOST in these | those:
            return False
        return all(host in self._isolated() for host in these | those)
