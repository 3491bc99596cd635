"""Hand out pieces, and give their solutions in order, each once."""

import time
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, field, replace
from typing import Any

from nondet.engine.base import ENDLESS
from nondet.engine.context import Context, warn_of_replay
from nondet.errors import NondetError, ReplayError, UsageError
from nondet.instructions import Call
from nondet.parallel.digests import conflict
from nondet.parallel.pieces import Level, Piece
from nondet.parallel.pools import open_pool
from nondet.parallel.shipping import pack, unpack
from nondet.parallel.worker import Result, Task
from nondet.places import caller, defined_at, name_of
from nondet.run import Settings

MAX_BATCH = 10_000  # solutions from one task
MAX_BUFFERED = 50_000  # solutions that wait before a piece, beyond which it waits too
# After each death a piece runs alone with a smaller budget of nodes, which closes in on the fatal branch.
_BUDGETS = (ENDLESS, ENDLESS, 4096, 256, 16, 1, 1)


@dataclass(eq=False)
class _Stretch:
    """A stretch of the search: the results that have come, and then the work that is left."""

    piece: Piece | None
    batches: list[tuple[int, bytes | None]] = field(default_factory=list)
    buffered: int = 0
    error: BaseException | None = None
    running: bool = False
    sent: tuple[Piece, Any] | None = None  # the last task's piece, and the best solution known by then
    deaths: int = 0
    probation: int = 0  # tasks that it has to survive before its deaths are forgotten


def distributed(call: Call, settings: Settings, context: Context) -> Generator[Any, None, None]:
    coordinator = _Coordinator(call, settings, context)
    try:
        yield from coordinator.solutions()
    finally:
        coordinator.close()


def _pack_job(call: Call, settings: Settings) -> bytes:
    settings = settings._replace(parallel=None, progress=None, nodes=None, seconds=None)
    try:
        return pack((call.function, call.args, call.kwargs, settings, []), "the program", with_sources=True)
    except UsageError as error:
        for slot, value in [*enumerate(call.args, 1), *call.kwargs.items()]:
            try:
                pack(value, f"argument {slot} of {name_of(call.function)}, a {type(value).__name__},")
            except UsageError as cause:
                raise UsageError(cause.args[0], caller()) from cause.__cause__
        raise UsageError(error.args[0], defined_at(call.function)) from error.__cause__


class _Coordinator:
    def __init__(self, call: Call, settings: Settings, context: Context) -> None:
        assert settings.parallel is not None
        workers, executor, self.ordered = settings.parallel
        self.call, self.context, self.job = call, context, _pack_job(call, settings)
        self.stretches = [_Stretch(Piece())]
        self.flight: dict[Future[Result], _Stretch] = {}
        self.best: tuple[Any, tuple[int, ...]] | None = None
        self.tasks = self.batches = 0
        self.warned = False
        context.nodes, context.share = 0, self.share
        self.pool = open_pool(workers, executor)

    def solutions(self) -> Iterator[Any]:
        context = self.context
        while self.stretches:
            self.dispatch()
            timeout = None if context.deadline is None else max(context.deadline - time.monotonic(), 0)
            if self.flight:
                done, _ = wait(self.flight, timeout, FIRST_COMPLETED)
                for future in done:
                    if future in self.flight:
                        yield from self.receive(future)
                self.dispatch()  # so that workers are busy while the consumer is
            yield from self.release()
            out_of_nodes = not self.flight and context.nodes >= context.max_nodes
            if self.stretches and (timeout == 0 or out_of_nodes):
                context.spent = True
                for stretch in self.stretches:
                    levels = stretch.piece.levels if stretch.piece else ()
                    if levels or not context.optimizing or stretch.piece or stretch.error:
                        context.leave_out(min((level.floor for level in levels), default=0))
                return

    def release(self) -> Iterator[Any]:
        """Give what no unfinished work comes before."""
        for stretch in list(self.stretches):
            while stretch.batches:
                count, packed = stretch.batches.pop(0)
                if packed is None:
                    self.context.solutions += count
                    continue
                stretch.buffered -= count
                self.batches += 1
                for solution in unpack(packed, "a solution"):
                    self.context.solutions += 1
                    yield solution
            if stretch.error is not None:
                if stretch is not self.stretches[0] and (self.ordered or self.context.optimizing):
                    break
                if stretch.sent is None or stretch.sent[1] is self.best:
                    raise stretch.error
                # One process would have had a tighter bound here, and might never have met the error.
                stretch.piece, stretch.error = stretch.sent[0], None
                self.tidy()
                break
            if stretch.piece is None:
                self.stretches.remove(stretch)
            elif self.ordered and self.context.wants_values:
                break

    def ready(self) -> list[_Stretch]:
        """Return the stretches that may run now, the earliest first."""
        found, before = [], 0
        crowded = sum(stretch.buffered for stretch in self.stretches) > 8 * MAX_BUFFERED
        for stretch in self.stretches:
            before += stretch.buffered
            if stretch.error or (stretch is not self.stretches[0] and (crowded or before > MAX_BUFFERED)):
                break
            if stretch.piece is not None and not stretch.running:
                found.append(stretch)
        return found

    def dispatch(self) -> None:
        context, capacity = self.context, self.pool.capacity()
        ready = self.ready()
        if suspects := [stretch for stretch in self.stretches if stretch.deaths and stretch.piece]:
            ready = [] if self.flight else suspects[:1]
        elif len(ready) + len(self.flight) < 2 * capacity:
            ready = self.divide(ready, 2 * capacity - len(self.flight))
        for stretch in ready[: max(capacity - len(self.flight), 0)]:
            assert stretch.piece is not None
            if stretch.piece.levels and context.nodes >= context.max_nodes:
                return
            nodes = min(max((context.max_nodes - context.nodes) // capacity, 1), _BUDGETS[stretch.deaths])
            task = Task(
                b"" if stretch.piece.recorded else self.job,
                stretch.piece,
                # Short tasks at first spread the work, and small batches give the first solutions at once.
                seconds=min(0.005 * 2 ** min(self.tasks / capacity, 10), self.pool.longest_task),
                nodes=nodes if stretch.piece.levels else 0,
                solutions=MAX_BATCH if context.optimizing else min(2 ** min(self.batches, 20), MAX_BATCH),
                wants_values=context.wants_values,
                optimizing=context.optimizing,
                bound=context.bound,
                keep_ties=self.best is not None and stretch.piece.positions < self.best[1],
            )
            self.flight[self.pool.submit(task)], stretch.running = stretch, True
            stretch.sent = stretch.piece, self.best
            self.tasks += 1

    def divide(self, ready: list[_Stretch], wanted: int) -> list[_Stretch]:
        """Split pieces until there are enough to keep every worker busy."""
        pending, count = list(ready), len(ready)
        for stretch in pending:
            if count < wanted and stretch.piece and (halves := stretch.piece.split()):
                stretch.piece, back = halves[0], _Stretch(halves[1])
                self.stretches.insert(self.stretches.index(stretch) + 1, back)
                pending += back, stretch
                count += 1
        return self.ready()

    def receive(self, future: Future[Result]) -> Iterator[Any]:
        context, stretch = self.context, self.flight.pop(future)
        piece, stretch.running = stretch.piece, False
        assert piece is not None
        try:
            result = future.result()
        except Exception as error:
            self.lose(stretch, error)
            return
        for level, digests in zip(piece.levels, result.digests, strict=False):
            self.agree(level, digests, piece)
        stats = result.stats
        context.nodes += stats.nodes
        context.failures += stats.failures
        context.replayed += stats.replayed
        context.depth = max(context.depth, stats.depth)
        if result.left_out is not None:
            context.leave_out(result.left_out)
        if result.warning is not None and not self.warned:
            self.warned = True
            warn_of_replay(self.call, *result.warning)

        stretch.piece, stretch.error = self.continued(piece, result), result.error and result.error.rebuilt()
        stretch.probation -= 1
        if stretch.probation <= 0:
            stretch.deaths = 0
        if not context.optimizing:
            if result.solutions or not context.wants_values:
                stretch.batches.append((stats.solutions, result.solutions))
                stretch.buffered += stats.solutions if result.solutions else 0
        elif result.best and result.solutions and (self.best is None or result.best < self.best):
            self.best, context.bound = result.best, result.best[0]
            context.solutions += 1
            yield from unpack(result.solutions, "a solution")
        self.tidy()

    def agree(self, level: Level, digests: dict[int, bytes], piece: Piece) -> None:
        if any(
            conflict(key, level.digests.setdefault(key, digest), digest) for key, digest in digests.items()
        ):
            raise ReplayError(
                f"two workers saw different options or locals at a choice on the path {piece.path}. "
                "The likely cause is the order of a set: give choice the set itself, or sort it",
                defined_at(self.call.function),
            )

    def continued(self, piece: Piece, result: Result) -> Piece | None:
        """Return what a task left, linked to the other pieces of the choices that they share."""
        if result.rest is None:
            return None
        levels = list(result.rest.levels)
        for depth, old in enumerate(piece.levels[: result.same_levels]):
            self.agree(old, levels[depth].digests, piece)
            levels[depth] = replace(levels[depth], digests=old.digests)
        return replace(result.rest, levels=tuple(levels))

    def tidy(self) -> None:
        """Drop work that the best solution beats, and join each finished stretch to the one after it."""
        kept: list[_Stretch] = []
        for stretch in self.stretches:
            if self.best is not None and stretch.piece is not None and not stretch.running:
                floors, mark = [level.floor for level in stretch.piece.levels], stretch.piece.positions
                beaten = [depth for depth, floor in enumerate(floors) if (floor, mark) > self.best]
                stretch.piece = stretch.piece.above(beaten[0]) if beaten else stretch.piece
            if kept and kept[-1].piece is None and kept[-1].error is None:
                finished = kept.pop()
                stretch.batches[:0] = finished.batches
                stretch.buffered += finished.buffered
            kept.append(stretch)
        self.stretches = kept

    def lose(self, stretch: _Stretch, error: Exception) -> None:
        """Arrange to run a task again whose worker died, or give up on it."""
        assert stretch.piece is not None
        if isinstance(error, BrokenExecutor) and self.pool.recover():
            others, self.flight = list(self.flight.values()), {}
            for lost in (stretch, *others):  # a pool loses all its tasks with any one worker
                lost.running = False
                lost.deaths = lost.deaths + 1 if not others else 1
                lost.probation = 1 if lost.deaths == 1 else 64
            if stretch.deaths < len(_BUDGETS):
                return
        died = isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"
        what = "a worker died" if died else f"the executor failed ({type(error).__name__}: {error})"
        every_time = (
            ", each time that it ran," if stretch.deaths or not isinstance(error, BrokenExecutor) else ""
        )
        stretch.error = NondetError(
            f"{what}{every_time * died} on the work that starts at the prefix {stretch.piece.path}",
            defined_at(self.call.function),
        )
        stretch.error.__cause__, stretch.piece, stretch.deaths = error, None, 0

    def share(self) -> float | None:
        shares = [piece.share() for stretch in self.stretches if (piece := stretch.piece)]
        return None if None in shares else 1 - sum(filter(None, shares))

    def close(self) -> None:
        self.pool.close()
        for future in self.flight:
            future.cancel()
