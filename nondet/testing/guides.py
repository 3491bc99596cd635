"""Hooks and strategies that leave branches out on purpose: a bound on faults, samples, and edited paths."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from nondet import strategies
from nondet.engine.context import Context
from nondet.engine.interface import Engine, Schedule
from nondet.engine.points import ChoicePoint, Leaf
from nondet.plain import sort_key
from nondet.search import Search, steered

T = TypeVar("T")

_WIDEST_ITERATOR = 1000
"""A sample takes one of about so many first options of an iterator, which may be endless."""
_PATIENCE = (0, 0, 0.7, 0.95)
"""For each sample in turn, the chance that it takes the uneventful option. Else late events would be too rare."""


def guided(
    search: Search[T], faults: int | None, strategy: strategies.Strategy = strategies.dfs
) -> Search[T]:
    """Return the search within a bound on faults, if any. The strategy has to go depth first."""
    if faults is None:
        return steered(search, strategy, None)

    def bounded(engine: Engine, context: Context) -> Iterator[Leaf]:
        context.hooks.append(_FaultBound(context, faults))
        return strategy(engine, context)

    refusal = "visit cannot be used with faults=, since equal keys may have different numbers of faults left"
    return steered(search, bounded, refusal)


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


class Sampler:
    """A strategy that runs so many random branches, each from the root."""

    def __init__(self, samples: int, seed: object, spares_faults: bool) -> None:
        """With `spares_faults`, some samples keep their faults for late choices."""
        self._samples, self._spares_faults = samples, spares_faults
        self._random = random.Random(repr(sort_key(seed)))
        self._patience = 0.0
        self._has_drawn = False

    def __call__(self, engine: Engine, context: Context) -> Iterator[Leaf]:
        context.hooks.append(lambda point: self._draw(point, type(context.label) is Schedule))
        for number in range(self._samples):
            self._patience = _PATIENCE[number % len(_PATIENCE)]
            yield from strategies.dfs(engine, context)
            if context.budget.left_out is not None or not self._has_drawn:
                return

    def _draw(self, point: ChoicePoint, is_schedule: bool) -> None:
        if point.stop - point.next == 1:
            return
        self._has_drawn = True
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
