"""Plug-ins and strategies that leave branches out on purpose: a bound on faults, samples, and edited paths."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from nondet import strategies
from nondet.base.plain import sort_key
from nondet.engine.context import Context
from nondet.engine.interface import Engine, Strategy
from nondet.engine.plugins import Plugin, Priority, Schedule, Skipping
from nondet.engine.points import ChoicePoint, Leaf
from nondet.search.search import Search, with_plugin

T = TypeVar("T")

_WIDEST_ITERATOR = 1000
"""A sample takes one of about so many first options of an iterator, which may be endless."""
_PATIENCE = (0, None, 0.7, 0.95, None)
"""For each sample in turn, the chance that it takes the uneventful option. Else late events would be too rare.

With None, an event is about as likely at each choice as at any other, however many a branch has.
"""
_DROPS = (0, 1, 2, 1, 3, 1, 2)
"""For each sample in turn, how often the running thread drops to the lowest priority."""


def guided(
    search: Search[T], faults: int | None, plugin: Callable[[Context], Plugin] | None = None
) -> Search[T]:
    """Return the search within a bound on faults, and with a further plug-in, if there is either."""
    if faults is not None:
        search = with_plugin(search, lambda context: _FaultBound(faults))
    return search if plugin is None else with_plugin(search, plugin)


def _take(point: ChoicePoint, rank: int) -> None:
    point.next, point.stop = rank, rank + 1


class _FaultBound(Plugin):
    """Leaves the test's own choices only their first option, once enough have taken another."""

    priority = Priority.NARROWS
    refuses_visit = (
        "visit cannot be used with faults=, since equal keys may have different numbers of faults left"
    )

    def __init__(self, most: int) -> None:
        self._most = most
        self._own: dict[ChoicePoint, int] = {}
        """The test's own choices, each with the faults before it."""

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        if type(label) is not Schedule:
            below = point
            while below.depth and below.parent not in self._own:
                below = below.parent
            self._own[point] = faults = self._own[below.parent] + (below.index > 0) if below.depth else 0
            if faults >= self._most:
                _take(point, point.next)


class _Priorities:
    """Picks threads by PCT (Burckhardt, Kothari, Musuvathi and Nagarakatte, ASPLOS 2010).

    The thread with the highest of some random priorities runs, and at a few random steps it drops to the lowest.
    """

    def __init__(self, source: random.Random) -> None:
        self._random = source
        self._steps = self._most_steps = 0

    def start_sample(self, number: int) -> None:
        self._most_steps, self._steps = max(self._most_steps, self._steps), 0
        self._by_thread: dict[str, float] = {}
        drops = min(_DROPS[number % len(_DROPS)], self._most_steps)
        self._drops = set(self._random.sample(range(self._most_steps), drops))

    def pick(self, threads: list[str]) -> int:
        priorities = self._by_thread
        for thread in threads:
            if thread not in priorities:
                priorities[thread] = self._random.random()
        if self._steps in self._drops:
            priorities[max(threads, key=priorities.__getitem__)] = -1 - self._steps
        self._steps += 1
        return threads.index(max(threads, key=priorities.__getitem__))


@dataclass(frozen=True)
class Sampler(Strategy):
    """Runs so many random branches, each from the root."""

    samples: int
    seed: object
    spares_faults: bool
    """Whether some samples keep their faults for late choices."""

    def __call__(self, engine: Engine, context: Context) -> Iterator[Leaf]:
        draws = context.attach(_Draws(self.seed, self.spares_faults))
        for number in range(self.samples):
            draws.start_sample(number)
            yield from strategies.dfs(engine, context)
            if context.budget.left_out is not None or not draws.has_drawn:
                return


class _Draws(Plugin):
    """Leaves each choice one random option."""

    priority = Priority.PICKS

    def __init__(self, seed: object, spares_faults: bool) -> None:
        self._spares_faults = spares_faults
        self._random = random.Random(repr(sort_key(seed)))
        self._patience = 0.0
        self._met, self._most_met = Counter[str](), Counter[str]()
        """The choices with rare options, and all choices: in this sample, and at most in one."""
        self._priorities = _Priorities(self._random)
        self.has_drawn = False

    def start_sample(self, number: int) -> None:
        self._most_met, self._met = self._most_met | self._met, Counter()
        patience = _PATIENCE[number % len(_PATIENCE)]
        self._patience = 1 - 2 / (self._most_met["usual"] + 3) if patience is None else patience
        self._priorities.start_sample(number)

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        if point.stop - point.next == 1:
            return
        self.has_drawn, is_schedule = True, type(label) is Schedule
        if type(label) is Schedule and label.is_of_threads:
            _take(point, self._priorities.pick([option.rpartition(" at ")[0] for option in point.options]))
            return
        if point.stream is not None:
            point.list_options(_WIDEST_ITERATOR)
        schedule = label if type(label) is Schedule else Schedule()
        usual = point.stop - schedule.rare
        self._met.update(usual=usual > 1, rare=schedule.rare > 0)
        if schedule.rare and self._random.randrange(self._most_met["rare"] + 2) == 0:
            _take(point, self._random.randrange(usual, point.stop))
        elif (is_schedule or self._spares_faults) and self._random.random() < self._patience:
            first = usual - 1 if schedule.events is None else schedule.events
            _take(point, self._random.randrange(first, usual) if is_schedule else 0)
        else:
            _take(point, self._random.randrange(usual))


class Near(Plugin):
    """Makes one whole run, as close to a path as it can, and then by first options."""

    priority, skipping = Priority.PICKS, Skipping.NONE

    def __init__(self, path: Sequence[int], context: Context) -> None:
        self._path = path

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        index = self._path[point.depth] if point.depth < len(self._path) else 0
        _take(point, max(point.next, min(index, point.stop - 1)))


class ShorterThan(Plugin):
    """Makes whole runs, among them every one of fewer choices than `length()`."""

    priority, skipping, due = Priority.PICKS, Skipping.NONE, 0

    def __init__(self, length: Callable[[], int], must_stop: Callable[[], bool], context: Context) -> None:
        self._length, self._must_stop, self._budget = length, must_stop, context.budget

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        if point.depth >= self._length() - 1:
            _take(point, point.next)

    def on_check(self, point: ChoicePoint) -> None:
        if self._must_stop():
            self._budget.exhaust()
