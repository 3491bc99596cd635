"""Hooks and strategies that leave branches out on purpose: a bound on faults, samples, and edited paths."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from nondet import strategies
from nondet.base.plain import sort_key
from nondet.engine.context import Context
from nondet.engine.interface import Engine, Schedule, Skipping
from nondet.engine.points import ChoicePoint, Leaf
from nondet.search.search import Search, steered

T = TypeVar("T")

_WIDEST_ITERATOR = 1000
"""A sample takes one of about so many first options of an iterator, which may be endless."""
_PATIENCE = (0, 0, 0.7, 0.95)
"""For each sample in turn, the chance that it takes the uneventful option. Else late events would be too rare."""
_DROPS = (0, 1, 2, 1, 3, 1, 2)
"""For each sample in turn, how often the running thread drops to the lowest priority."""


def guided(
    search: Search[T], faults: int | None, strategy: strategies.Strategy = strategies.dfs
) -> Search[T]:
    """Return the search within a bound on faults, if any. The strategy has to go depth first."""
    skipping = Skipping.LAZILY if strategy is strategies.dfs else Skipping.NONE
    if faults is None:
        return steered(search, strategy, skipping)

    def bounded(engine: Engine, context: Context) -> Iterator[Leaf]:
        context.hooks.append(_FaultBound(context, faults))
        return strategy(engine, context)

    refusal = "visit cannot be used with faults=, since equal keys may have different numbers of faults left"
    return steered(search, bounded, skipping, refusal)


def _take(point: ChoicePoint, position: int) -> None:
    point.next, point.stop = position, position + 1


class _Level(NamedTuple):
    """A choice on the way down."""

    faults_before: int
    is_own: bool


class _FaultBound:
    """A hook that leaves the test's own choices only their first option, once enough have taken another."""

    def __init__(self, context: Context, most: int) -> None:
        self._context, self._most = context, most
        self._levels: list[_Level] = []

    def __call__(self, point: ChoicePoint) -> None:
        levels = self._levels
        del levels[point.depth :]
        faults = levels[-1].faults_before + (levels[-1].is_own and point.index > 0) if levels else 0
        levels.append(_Level(faults, is_own=type(self._context.label) is not Schedule))
        if levels[-1].is_own and faults >= self._most:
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


class Sampler:
    """A strategy that runs so many random branches, each from the root."""

    def __init__(self, samples: int, seed: object, spares_faults: bool) -> None:
        """With `spares_faults`, some samples keep their faults for late choices."""
        self._samples, self._spares_faults = samples, spares_faults
        self._random = random.Random(repr(sort_key(seed)))
        self._patience = 0.0
        self._priorities = _Priorities(self._random)
        self._has_drawn = False

    def __call__(self, engine: Engine, context: Context) -> Iterator[Leaf]:
        context.hooks.append(lambda point: self._draw(point, context.label))
        for number in range(self._samples):
            self._patience = _PATIENCE[number % len(_PATIENCE)]
            self._priorities.start_sample(number)
            yield from strategies.dfs(engine, context)
            if context.budget.left_out is not None or not self._has_drawn:
                return

    def _draw(self, point: ChoicePoint, label: object) -> None:
        if point.stop - point.next == 1:
            return
        self._has_drawn, is_schedule = True, type(label) is Schedule
        if type(label) is Schedule and label.is_of_threads:
            _take(point, self._priorities.pick([option.rpartition(" at ")[0] for option in point.options]))
            return
        if point.stream is not None:
            point.list_options(_WIDEST_ITERATOR)
        if (is_schedule or self._spares_faults) and self._random.random() < self._patience:
            _take(point, point.stop - 1 if is_schedule else 0)
        else:
            _take(point, self._random.randrange(point.stop))


def near(path: Sequence[int]) -> strategies.Strategy:
    """Return a strategy that makes one whole run, as close to the path as it can, and then by first options."""

    def follow_loosely(point: ChoicePoint) -> None:
        _take(point, min(path[point.depth], point.stop - 1) if point.depth < len(path) else 0)

    def strategy(engine: Engine, context: Context) -> Iterator[Leaf]:
        context.hooks.append(follow_loosely)
        return strategies.dfs(engine, context)

    return strategy


def shorter_than(length: Callable[[], int], must_stop: Callable[[], bool]) -> strategies.Strategy:
    """Return a strategy that makes whole runs, among them every one of fewer choices than `length()`."""

    def strategy(engine: Engine, context: Context) -> Iterator[Leaf]:
        def narrow(point: ChoicePoint) -> None:
            if point.depth >= length() - 1:
                _take(point, 0)

        def watch(point: ChoicePoint) -> None:
            if must_stop():
                context.budget.exhaust()

        context.hooks.append(narrow)
        context.monitors.append(watch)
        context.check_at(0)
        return strategies.dfs(engine, context)

    return strategy
