"""Look for a simpler failing branch, with whole runs and within a budget, as Hypothesis does."""

from collections.abc import Callable, Iterator
from functools import partial
from time import monotonic
from typing import TypeAlias

from nondet.base.errors import ReplayError
from nondet.base.interruptions import is_interruption
from nondet.engine.context import Context
from nondet.engine.plugins import Plugin
from nondet.search.search import Search
from nondet.testing.guides import Near, ShorterThan, guided
from nondet.testing.options import Options
from nondet.testing.trial import Outcome, Trial, has_failed
from nondet.world import departures
from nondet.world.world import NEEDS_DELAY

_Path: TypeAlias = tuple[int, ...]

_RUNS = 2_000
"""The budget of each of the three stages."""
_SECONDS = 5.0
"""The budget of all three."""
_FEW_SWITCHES = 2
_DEPARTURE = len(departures.OPTIONS) - 1
_LENGTHS_TO_DELETE = (8, 4, 3, 2, 1)


class Shrinker:
    """Keeps the simplest failure so far: the one with fewest delays, then with fewest choices, and of those the first.

    With real threads, it is above all the one that takes fewest other options than the first: each is a switch.
    """

    def __init__(self, trial: Trial, options: Options, failure: Outcome, seconds_left: float) -> None:
        self._trial, self._options = trial, options
        self.best = failure
        self.is_shortest = not failure.path
        self._deadline = monotonic() + min(_SECONDS, seconds_left)
        self._last_run = 0
        # First options may go on for ever, so a run that gets much longer than the failure is given up.
        self._depth = 2 * len(failure.path) + 100 if options.depth is None else options.depth

    def shrink(self) -> None:
        """Raises `ReplayError` if the test does not repeat itself."""
        if self._trial.has_threads and self._size(self.best)[1] <= _FEW_SWITCHES:
            return
        try:
            self._try_all_shorter(share_of_time=0.3)
            if not self.is_shortest and self._edit():
                self._try_all_shorter(share_of_time=1)
        except Exception as error:  # Whatever else is wrong with other branches, the failure stands.
            if isinstance(error, ReplayError) or is_interruption(error):
                raise

    def _search(self, plugin: Callable[[Context], Plugin], share_of_time: float = 1) -> Search[Outcome]:
        seconds = max(self._deadline - monotonic(), 0) * share_of_time
        search = guided(self._trial.search, self._options.faults, plugin)
        return search.limit(depth=self._depth, seconds=seconds, quiet=True)

    def _is_spent(self) -> bool:
        return self._trial.runs > self._last_run or monotonic() >= self._deadline

    def _size(self, outcome: Outcome) -> tuple[int, int, int, _Path]:
        path, notes = outcome.path, getattr(outcome.value, "__notes__", ())
        switches = sum(0 < index < _DEPARTURE for index in path) if self._trial.has_threads else 0
        return sum(NEEDS_DELAY in note for note in notes), switches, len(path), path

    def _consider(self, outcome: Outcome) -> bool:
        if has_failed(outcome) and self._size(outcome) < self._size(self.best):
            self.best = outcome
        return self.best is outcome

    def _try_all_shorter(self, share_of_time: float) -> None:
        if self.is_shortest or self._trial.has_threads:
            return
        self._last_run = self._trial.runs + _RUNS
        end = monotonic() + (self._deadline - monotonic()) * share_of_time
        plugin = partial(ShorterThan, lambda: len(self.best.path), self._is_spent)
        for outcome in self._search(plugin, share_of_time):
            self._consider(outcome)
        self.is_shortest = not self._is_spent() and monotonic() < end

    def _edit(self) -> bool:
        """Try edits until none helps, and tell whether any did."""
        self._last_run = self._trial.runs + _RUNS
        first, tried = self.best, set[_Path]()
        start = None
        while self.best is not start:
            start = self.best
            position = 0
            while position < len(self.best.path):
                position += not self._edit_at(position, tried)
        return self.best is not first

    def _edit_at(self, position: int, tried: set[_Path]) -> bool:
        if self._trial.has_threads and not self.best.path[position]:
            return False
        for path in _edits(self.best.path, position):
            if path not in tried and not self._is_spent():
                tried.add(path)
                if any(map(self._consider, self._search(partial(Near, path)).all())):
                    return True
        return False


def _edits(path: _Path, position: int) -> Iterator[_Path]:
    """Give simpler paths that differ from this position on, the boldest first."""
    head, index, tail = tuple(path[:position]), path[position], tuple(path[position + 1 :])
    yield head
    for length in (len(tail) // 2, *_LENGTHS_TO_DELETE):
        if 0 < length <= len(tail):
            yield (*head, *tail[length - 1 :])
    step = index
    while step:
        yield (*head, index - step, *tail)
        step //= 2
    if index:  # The choice may be a count of those that follow.
        for length in _LENGTHS_TO_DELETE:
            yield (*head, index - 1, *tail[length:])
