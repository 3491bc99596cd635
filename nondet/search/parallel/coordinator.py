"""Hand out pieces, and give their solutions in order, each once."""

from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from dataclasses import replace
from typing import Any

from nondet.base.errors import NondetError, ReplayError, locate, warn_of_replay
from nondet.base.locations import caller, defined_at
from nondet.engine.bound import Bound
from nondet.engine.budget import UNLIMITED
from nondet.engine.context import Context
from nondet.engine.instructions import Call
from nondet.engine.shares import Estimate
from nondet.search.parallel.agenda import Agenda, Attempt, Batch, Stretch
from nondet.search.parallel.dask import DaskPool
from nondet.search.parallel.digests import Digests, conflict
from nondet.search.parallel.job import pack_job
from nondet.search.parallel.pieces import Level, Piece
from nondet.search.parallel.pools import Pool
from nondet.search.parallel.processes import PrivatePool
from nondet.search.parallel.shipping import unpack
from nondet.search.parallel.tasks import Merit, Result, Task
from nondet.search.parallel.worker import flush_output
from nondet.search.settings import Settings
from nondet.strategies.positions import Bookmark

MAX_BATCH = 10_000
"""Solutions from one task."""
_SHORTEST_TASK = 0.005
_POLL = 0.5
"""Seconds between looks at the pool while no task ends."""
_NODES_AFTER_DEATHS = (UNLIMITED, UNLIMITED, 4096, 256, 16, 1, 1)
"""After each death a piece runs alone, with a smaller budget, which closes in on the fatal branch."""
_PROBATION = 64


def distributed(call: Call, settings: Settings, context: Context) -> Generator[Any, None, None]:
    """Give the solutions found by workers, and keep the context's counts as a serial search would."""
    try:
        coordinator = _Coordinator(call, settings, context)
        try:
            yield from coordinator.solutions()
        finally:
            coordinator.close()
    except NondetError as error:
        locate(error, caller())
        raise


def _open_pool(job: bytes, workers: int | None, executor: Any) -> Pool:
    flush_output()  # What the caller has printed so far should come before what the workers print.
    if executor is None:
        return PrivatePool(job, workers)
    return (
        DaskPool(job, workers, executor)
        if hasattr(executor, "get_executor")
        else Pool(job, workers, executor)
    )


class _Coordinator:
    """One parallel iteration."""

    def __init__(self, call: Call, settings: Settings, context: Context) -> None:
        assert settings.parallel is not None
        workers, executor, self._ordered = settings.parallel
        self._call, self._context = call, context
        self._bookmark = context.plugins.find(Bookmark) or settings.bookmark(call, context)
        self._start = None if settings.start is None else settings.start.place
        self._is_improving = settings.improving
        """If not, `best` gets a solution that costs the same as the last one, if it comes earlier in the search."""
        # The solutions to skip are the first in the order of a serial search.
        self._ordered |= self._bookmark.to_skip > 0
        self._job = pack_job(call, settings)
        self._agenda = Agenda()
        self._in_flight: dict[Future[bytes], Stretch] = {}
        self._best: Merit | None = None
        self._tasks_sent = self._batches_given = 0
        self._has_warned = False
        context.attach(Estimate(self._agenda.share_done))
        self._pool = _open_pool(self._job.data, workers, executor)

    def solutions(self) -> Iterator[Any]:
        context, budget = self._context, self._context.budget
        while self._agenda.stretches:
            self._dispatch()
            seconds_left = budget.seconds_left()
            if self._in_flight:
                yield from self._collect(_POLL if seconds_left is None else min(seconds_left, _POLL))
                self._dispatch()  # The workers should be busy while the consumer is.
            yield from self._release()
            is_out_of_nodes = not self._in_flight and context.nodes >= budget.max_nodes
            if self._agenda.stretches and (seconds_left == 0 or is_out_of_nodes or budget.spent):
                budget.exhaust()
                for floor in self._agenda.floors(context.bound.optimizing):
                    budget.leave_out(floor)
                return

    def close(self) -> None:
        self._pool.close(list(self._in_flight))

    # Sending work

    def _dispatch(self) -> None:
        context, agenda = self._context, self._agenda
        capacity, running = self._pool.capacity(), len(self._in_flight)
        if suspects := agenda.suspects():
            ready = [] if running else suspects[:1]
        else:
            agenda.divide(2 * capacity - running)
            ready = agenda.ready()
        for stretch in ready[: max(capacity - running, 0)]:
            assert stretch.piece is not None
            if stretch.piece.levels and context.nodes >= context.budget.max_nodes:
                return
            self._in_flight[self._pool.submit(self._task(stretch.piece, stretch.deaths, capacity))] = stretch
            stretch.is_running, stretch.last_attempt = True, Attempt(stretch.piece, self._best)
            self._tasks_sent += 1

    def _task(self, piece: Piece, deaths: int, capacity: int) -> Task:
        """Short tasks at first spread the work, and small batches give the first solutions at once."""
        context, bound = self._context, self._context.bound
        share_of_nodes = max((context.budget.max_nodes - context.nodes) // capacity, 1)
        comes_before_best = self._best is not None and piece.ranks < self._best.ranks
        return Task(
            self._pool.job,
            piece,
            seconds=min(_SHORTEST_TASK * 2 ** min(self._tasks_sent / capacity, 10), self._pool.longest_task),
            # The first task only finds the first choice, so that there is something to split.
            nodes=min(share_of_nodes, _NODES_AFTER_DEATHS[deaths]) if piece.levels else 0,
            solutions=MAX_BATCH if bound.optimizing else min(2 ** min(self._batches_given, 20), MAX_BATCH),
            wants_values=context.wants_values or bound.optimizing,
            bound=Bound(bound.optimizing, bound.cost, keeps_ties=comes_before_best),
            seconds_left=context.budget.seconds_left(),
            nodes_left=context.budget.max_nodes - context.nodes,
            start=None if piece.levels else self._start,
        )

    # Taking results in

    def _collect(self, timeout: float) -> Iterator[Any]:
        """Take in the tasks that end within the time. When optimizing, give each new best solution."""
        wait(self._in_flight, timeout, FIRST_COMPLETED)
        self._pool.check()
        for future in [future for future in self._in_flight if future.done()]:
            if (stretch := self._in_flight.pop(future, None)) is None:
                continue  # It was lost with the pool.
            stretch.is_running = False
            try:
                packed = future.result()
            except Exception as error:
                self._lose(stretch, error)
            else:
                yield from self._receive(stretch, unpack(packed, "a result", self._job.definitions))

    def _receive(self, stretch: Stretch, result: Result) -> Iterator[Any]:
        context, piece = self._context, stretch.piece
        assert piece is not None
        for level, digests in zip(piece.levels, result.digests, strict=False):
            self._require_agreement(level, digests, piece)
        self._account_for(result)
        stretch.piece = self._rest(piece, result)
        stretch.error = None if result.error is None else result.error.rebuilt(self._job.definitions)
        stretch.is_abandoned = result.is_abandoned
        stretch.probation -= 1
        if stretch.probation <= 0:
            stretch.deaths = 0
        if not context.bound.optimizing:
            if result.solutions or not context.wants_values:
                stretch.add(Batch(result.stats.solutions, result.solutions, piece))
        elif result.merit and result.solutions and (self._best is None or result.merit < self._best):
            yield from self._improve(result.merit, result.solutions)
        self._tidy()

    def _improve(self, merit: Merit, packed: bytes) -> Iterator[Any]:
        context = self._context
        is_tie = self._best is not None and merit.cost == self._best.cost
        self._best = merit
        context.bound.lower_to(merit.cost)
        if not (is_tie and self._is_improving):
            [solution] = unpack(packed, "a solution", self._job.definitions)
            context.bound.best, context.solutions = merit.cost, context.solutions + 1
            yield solution

    def _account_for(self, result: Result) -> None:
        context, stats = self._context, result.stats
        context.nodes += stats.nodes
        context.failures += stats.failures
        context.replayed += stats.replayed
        context.depth = max(context.depth, stats.depth)
        self._bookmark.hidden_state = self._bookmark.hidden_state or result.hidden_state
        if result.is_abandoned:
            context.budget.exhaust()
            context.budget.leave_out(0)
        elif result.left_out is not None:
            context.budget.cut(result.left_out)
        if result.warning is not None and not self._has_warned:
            self._has_warned = True
            warn_of_replay(self._call.function, result.warning.message, result.warning.location)

    def _require_agreement(self, level: Level, digests: Digests, piece: Piece) -> None:
        for key, digest in digests.items():
            if conflict(key, level.digests.setdefault(key, digest), digest):
                raise ReplayError(
                    f"two workers saw different options or locals at a choice on the path {piece.path}. "
                    "The likely cause is the order of a set: give choice the set itself, or sort it",
                    defined_at(self._call.function),
                )

    def _rest(self, piece: Piece, result: Result) -> Piece | None:
        """Return what a task left, sharing the digests of the choices that it has in common with its piece."""
        if result.rest is None:
            return None
        levels = list(result.rest.levels)
        for depth, old in enumerate(piece.levels[: result.same_levels]):
            self._require_agreement(old, levels[depth].digests, piece)
            levels[depth] = replace(levels[depth], digests=old.digests)
        return replace(result.rest, levels=tuple(levels))

    def _tidy(self) -> None:
        if self._best is not None:
            self._agenda.prune(self._best)
        self._agenda.join_finished()

    def _lose(self, stretch: Stretch, error: Exception) -> None:
        """Arrange to run a task again whose worker died, or give up on it."""
        assert stretch.piece is not None
        if isinstance(error, BrokenExecutor) and self._pool.recover():
            # A pool loses all its tasks with any one worker. Only one that ran alone is surely to blame.
            others, self._in_flight = list(self._in_flight.values()), {}
            for lost in (stretch, *others):
                lost.is_running = False
                lost.deaths = 1 if others else lost.deaths + 1
                lost.probation = 1 if lost.deaths == 1 else _PROBATION
            if stretch.deaths < len(_NODES_AFTER_DEATHS):
                return
        message = f"{_describe_loss(error, stretch.deaths)} on the work that starts at the prefix {stretch.piece.path}"
        stretch.error = NondetError(message, defined_at(self._call.function))
        stretch.error.__cause__, stretch.piece, stretch.deaths = error, None, 0

    # Giving solutions out

    def _release(self) -> Iterator[Any]:
        """Give what no unfinished work comes before."""
        context, stretches = self._context, self._agenda.stretches
        for stretch in list(stretches):
            for batch in stretch.drain():
                yield from self._solutions_of(batch)
            if stretch.error is not None:
                if stretch is stretches[0] or not (self._ordered or context.bound.optimizing):
                    self._raise_or_retry(stretch, stretch.error)
                return
            if stretch.piece is None and not stretch.is_abandoned:
                stretches.remove(stretch)
            elif self._ordered:
                self._move_bookmark(stretch.piece)
                return

    def _move_bookmark(self, piece: Piece | None) -> None:
        """Say that all before this piece has been given. One with no levels starts where the bookmark has."""
        if piece is not None and piece.levels:
            self._bookmark.move(piece.place)

    def _solutions_of(self, batch: Batch) -> Iterator[Any]:
        context = self._context
        self._move_bookmark(batch.piece)
        skipped = min(self._bookmark.to_skip, batch.size)
        self._bookmark.to_skip -= skipped
        if batch.packed is None:
            context.solutions += batch.size - skipped
            return
        self._batches_given += 1
        for solution in unpack(batch.packed, "a solution", self._job.definitions)[skipped:]:
            context.solutions += 1
            yield solution

    def _raise_or_retry(self, stretch: Stretch, error: BaseException) -> None:
        """One process might have had a tighter bound here, and never met the error. If so, try with that."""
        if stretch.last_attempt is None or stretch.last_attempt.best is self._best:
            raise error
        stretch.piece, stretch.error = stretch.last_attempt.piece, None
        self._tidy()


def _describe_loss(error: Exception, deaths: int) -> str:
    # Dask gives `KilledWorker` only after several tries of its own.
    if type(error).__name__ == "KilledWorker" or (isinstance(error, BrokenExecutor) and deaths):
        return "a worker died, each time that it ran,"
    if isinstance(error, BrokenExecutor):
        return "a worker died"
    if isinstance(error, CancelledError):
        return "the executor was shut down, or cancelled a task,"
    return f"the executor failed ({type(error).__name__}: {error})"
