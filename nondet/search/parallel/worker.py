"""Explore one piece for a short time, and say what remains. A task has no effect but its result."""

import copy
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from time import monotonic
from typing import Any

from nondet.base.errors import OutOfTime, UsageError
from nondet.base.locations import Location
from nondet.engine import records
from nondet.engine.context import Context
from nondet.engine.interface import Engine
from nondet.engine.plugins import Priority
from nondet.engine.points import ChoicePoint, Leaf
from nondet.search.parallel.exceptions import ShippedError
from nondet.search.parallel.guide import Guide, digests_along
from nondet.search.parallel.job import Job
from nondet.search.parallel.pieces import Level, Piece
from nondet.search.parallel.shipping import Definitions, pack
from nondet.search.parallel.tasks import FallbackWarning, Merit, Result, Task
from nondet.search.run import serial, stats_of
from nondet.strategies.depth_first import DepthFirst, leave_out
from nondet.strategies.positions import Position, hidden_state

_WORK_PER_SETUP = 4
"""A task explores for at least this many times as long as it took to get to its piece."""


class _LastJob(threading.local):
    """The job that this thread unpickled last. A search sends the same one many times."""

    packed: bytes | None = None
    job: Job

    def load(self, task: Task) -> Job:
        packed = task.job if isinstance(task.job, bytes) else task.job()
        if packed != self.packed:
            self.job, self.packed = Job.unpack(packed), packed
        recorded = task.piece.recorded
        return self.job if recorded is None else self.job.unpack_with_records(recorded)

    def forget(self) -> None:
        """After an error, the program may have left its arguments in any state."""
        self.packed = None


_last_job = _LastJob()


def run_task(task: Task) -> bytes:
    """Return a pickled `Result`. An executor's own pickler could overwrite a class of the caller's."""
    started, result = monotonic(), Result()
    definitions: Definitions = ()
    try:
        job = _last_job.load(task)
        definitions = job.definitions
        start = None if task.start is None else Position(task.start)
        settings = job.settings._replace(seconds=task.seconds_left, start=start)
        job = replace(job, settings=settings, last_node=task.nodes_left)
        with job.environment.applied():
            _Exploration(task, job, result, started).run()
    except OutOfTime:
        result.rest, result.is_abandoned = None, True
    except BaseException as error:
        _last_job.forget()
        result.rest, result.error = None, ShippedError.of(error, definitions)
    flush_output()
    return pack(result, "a cost", definitions)


def flush_output() -> None:
    """What a worker has printed into a pipe or a file would be lost when the worker is killed."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):  # A stream may be None, broken or closed.
            stream.flush()


class _Slice(Guide):
    """Starts a task's budget at its first new node. If the way down counted, a deep piece would never move."""

    priority = Priority.NARROWS

    def __init__(self, task: Task, job: Job, context: Context, result: Result, started: float) -> None:
        super().__init__(task.piece, job.outcomes, context)
        self._task, self._context, self._result, self._started = task, context, result, started

    def on_check(self, point: ChoicePoint) -> bool:
        if self.leads_down(point, point.next):
            return True
        context = self._context
        context.plugins.silence(self)
        context.journal.script.clear()  # If the bound has cut the way short, the outcomes left are no one's.
        seconds = max(self._task.seconds, _WORK_PER_SETUP * (monotonic() - self._started))
        context.start_slice(self._task.nodes, seconds)
        return False

    def on_fallback(self, message: str, location: Location) -> bool:
        self._result.warning = FallbackWarning(message, location)
        return True


class _Exploration(DepthFirst):
    """One task, as it fills in its result. As a strategy, it keeps what the budget leaves over for the next task."""

    def __init__(self, task: Task, job: Job, result: Result, started: float) -> None:
        self._task, self._job, self._result, self._started = task, job, result, started
        self._context = context = job.context(copy.copy(task.bound))
        self._guide = context.attach(_Slice(task, job, context, result, started))
        context.strategy = self
        if not task.wants_values:
            self._context.discard_values()
        self._solutions: list[Any] = []
        self._stopped_at: ChoicePoint | None = None

    def run(self) -> None:
        task, job, context = self._task, self._job, self._context
        self._result.digests = digests_along(job, task.piece, job.outcomes)
        try:
            for solution in serial(job.call(), job.settings, context):
                if task.wants_values:
                    self._solutions.append(solution)
                    if len(self._solutions) >= task.solutions:
                        context.budget.exhaust()
                        context.request_check()
        finally:
            self._result.stats, self._result.left_out = (
                stats_of(context, monotonic() - self._started),
                context.budget.left_out,
            )
            self._result.hidden_state = hidden_state(context)
            self._pack_solutions(self._solutions[-1:] if context.bound.optimizing else self._solutions)
        self._result.is_abandoned = context.budget.abandoned is not None
        if self._stopped_at is not None:
            self._describe_rest(self._stopped_at.lineage())

    def __call__(self, engine: Engine, context: Context) -> Iterator[Leaf]:
        for found in engine.explore(context.new_pass(), context.budget.max_depth):
            if isinstance(found, Leaf):
                if context.bound.optimizing:
                    ranks = tuple(point.next - 1 for point in found.point.lineage())
                    self._result.merit = Merit(found.cost, ranks)
                yield found
            elif not context.budget.spent:
                leave_out(found, context.budget)
            elif self._stopped_at is None:
                self._stopped_at = found  # All the other choices that remain are above this one.

    def _pack_solutions(self, solutions: list[Any]) -> None:
        """Put the solutions into the result, or those before the first that cannot be pickled."""
        known = self._job.definitions
        try:
            self._result.solutions = pack(solutions, "a solution", known) if solutions else None
        except UsageError:
            for count, solution in enumerate(solutions):
                try:
                    pack(solution, "a solution", known)
                except UsageError:
                    self._pack_solutions(solutions[:count])
                    raise
            raise

    def _describe_rest(self, points: list[ChoicePoint]) -> None:
        """Put into the result the piece that is left of a descent through these choices."""
        job, result = self._job, self._result
        outcomes = records.oldest_last(points[-1].ledger.records)
        levels = tuple(_level(point, is_last=point is points[-1]) for point in points)
        result.rest = Piece(levels, job.pack_with_records(outcomes) if outcomes else None)
        result.same_levels = sum(old is new for old, new in zip(self._guide.points, points, strict=False))
        for level, digests in zip(levels, digests_along(job, result.rest, outcomes), strict=True):
            level.digests.update(digests)


def _level(point: ChoicePoint, is_last: bool) -> Level:
    rank = point.next if is_last else point.next - 1  # Above the last level, an option is under way.
    ledger = point.ledger
    return Level(
        rank,
        point.stop,
        point.size,
        point.index_at(rank),
        ledger.floor,
        records.count(ledger.records),
    )
