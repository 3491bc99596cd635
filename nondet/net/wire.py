"""The packets on their way, and the choice of what happens to them.

Whenever nothing can run, any packet that waits may arrive next. Whatever else can befall one is rare: it takes one of
the world's delays, or one of the network's faults. Users keep paths, so the order of options here must never change.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import combinations

from nondet.base.locations import NOWHERE, Location
from nondet.base.told import Mark, Told
from nondet.engine.plugins import Schedule
from nondet.net.addresses import host_of
from nondet.net.packets import Move, Packet
from nondet.net.sleep_sets import SleepSet
from nondet.threads.holds import LONGEST
from nondet.world.branch import Branch, told_apart
from nondet.world.hosts import Life
from nondet.world.world import World

FAULTS = ("reset", "refuse", "stall", "lose", "duplicate")


class Wire:
    """Those of one network."""

    def __init__(
        self,
        branch: Branch,
        world: World,
        home: Location,
        faults: Collection[str],
        at_most: int,
        isolated: Callable[[], Collection[str]],
    ) -> None:
        self._branch, self._world, self._home = branch, world, home
        self._faults, self._faults_left, self._at_most = faults, at_most, at_most
        self.packets: list[Packet] = []
        self.cuts: set[frozenset[str]] = set()
        """The pairs of hosts that cannot reach each other."""
        self.restarted: set[str] = set()
        self.is_over = False
        """Once the test is, packets arrive in the order of their sending."""
        self.is_observed = branch.is_observed
        self._sleep = SleepSet(branch, world, isolated)

    def tell(self, text: str, location: Location = NOWHERE, mark: Mark = "") -> None:
        if self.is_observed and not self.is_over:
            self._world.tell(
                Told.of("the network", text, mark), self._home if location is NOWHERE else location
            )

    def tell_of(self, packet: Packet, text: str) -> None:
        self.tell(f"{packet.source} -> {packet.target}: {text}", packet.location)

    def now(self) -> float:
        return self._world.clock.latest

    def _waiting(self) -> list[Packet]:
        now, found = self._world.clock.latest, []
        for packet in self.packets[:]:
            is_cut = bool(self.cuts) and frozenset((packet.source.host, packet.target.host)) in self.cuts
            if not packet.matters() or (is_cut and not packet.is_reliable):
                self.packets.remove(packet)
            elif packet.not_before <= now and not is_cut:
                found.append(packet)
        return found

    def has_arrivals(self) -> bool:
        return bool(self.packets and self._waiting())

    def next_time(self) -> float:
        now = self._world.clock.latest
        return min((each.not_before for each in self.packets if each.not_before > now), default=math.inf)

    # Choices

    def arrive_at_rest(self, events: Sequence[str], timers: Callable[[], Collection[float]]) -> int | None:
        waiting = self._waiting()
        rare = [] if self.is_over else self._allowed(self._mishaps(waiting, timers))
        usual = [*events, *(f"{packet.name} arrives" for packet in waiting)]
        skipped = self._sleep.skipped(waiting)
        if (index := self._choose(usual, rare, len(events), skipped)) is None or index < len(events):
            return index
        self._sleep.note_arrival(waiting, index - len(events))
        waiting[index - len(events)].arrive()
        return None

    def arrive_early(self, busy: Callable[[], Collection[Life | None] | None]) -> bool:
        if self.is_over or not self.packets or not (waiting := self._waiting()):
            return False
        if self._world.delays_left < 2 and (lives := busy()) is not None:
            # To an idle host it is all the same, unless its answer could be early too.
            hosts = set(map(host_of, lives))
            waiting = [packet for packet in waiting if packet.target.host in hosts]
        if not waiting:
            return False
        # A host gets the time to start its servers, though only once.
        early = (
            Move(f"{packet.name} arrives while tasks are ready", packet.arrive)
            for packet in waiting
            if packet.is_expected() or packet.target.host in (packet.source.host, *self.restarted)
        )
        return bool(moves := self._allowed(early)) and self._choose(["nothing arrives"], moves, None) is None

    def _choose(
        self, usual: list[str], rare: list[Move], events: int | None, skipped: Collection[int] | None = None
    ) -> int | None:
        """Return the index of a usual option, or else make a rare one happen."""
        options: Sequence[str] = [*usual, *(move.name for move in rare)]
        if len(options) == 1 or self.is_over:
            return 0
        options = told_apart(options)
        label = Schedule(self._home, True, None, len(rare), self._world.switches, events)
        if (index := self._sleep.choose(options, label, skipped)) < len(usual):
            return index
        move = rare[index - len(usual)]
        self._world.switches += 1
        if move.fault is None:
            self._world.spend_delay(f"{move.name}. delays=0 rules it out")
        else:
            self._faults_left -= 1
        self.tell(move.name, mark="fault")
        move.happen()
        return None

    def _allowed(self, moves: Iterator[Move]) -> list[Move]:
        found = []
        for move in moves:
            if move.fault is None and self._world.delays_left <= 0:
                self._world.miss_delay()
            elif move.fault in self._faults and not self._faults_left:
                self._world.series.bounds_reached.add(f"at_most={self._at_most}")
            elif move.fault is None or move.fault in self._faults:
                found.append(move)
        return found

    def _mishaps(self, waiting: list[Packet], timers: Callable[[], Collection[float]]) -> Iterator[Move]:
        now, times = self._world.clock.latest, sorted(timers())
        for packet in waiting:
            yield from packet.mishaps()
            for time in times:
                hold = partial(setattr, packet, "not_before", time)
                if time <= now + LONGEST:
                    yield Move(f"{packet.name} is held up until {time:.9g} s", hold)
                yield Move(f"{packet.name} stalls until {time:.9g} s", hold, "stall")
        if self._world.threads is not None:  # Tasks can get this from a packet that arrives early.
            for pair in combinations(waiting, 2):
                yield Move(f"{pair[0].name} and {pair[1].name} arrive together", partial(_all_arrive, pair))


def _all_arrive(packets: Sequence[Packet]) -> None:
    for packet in packets:
        if packet.matters():
            packet.arrive()
