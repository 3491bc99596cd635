"""Explore one piece for a short time, and say what remains. A task has no effect but its result."""

import hashlib
import threading
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nondet.engine.base import ENDLESS, Open, root
from nondet.engine.context import Context, differs
from nondet.engine.options import END, Stream
from nondet.engine.records import oldest_last
from nondet.engine.replay import Replay
from nondet.errors import UsageError
from nondet.instructions import Call, current
from nondet.parallel.digests import WORDS, digest, of_words, outline
from nondet.parallel.pieces import Level, Piece
from nondet.parallel.shipping import ShippedError, pack, unpack
from nondet.places import Place
from nondet.run import Settings, Stats, serial
from nondet.strategies import leave_out


class Task(NamedTuple):
    job: bytes  # the function, its arguments and the settings
    piece: Piece
    seconds: float
    nodes: int
    solutions: int
    wants_values: bool
    optimizing: bool
    bound: Any
    keep_ties: bool


@dataclass
class Result:
    stats: Stats = field(default_factory=lambda: Stats(0, 0, 0, 0, 0, 0.0))
    solutions: bytes | None = None
    best: tuple[Any, tuple[int, ...]] | None = (
        None  # when optimizing, the cost and positions of the one solution
    )
    digests: list[dict[int, bytes]] = field(default_factory=list)  # of the levels that the task was given
    rest: Piece | None = None
    same_levels: int = 0  # how many of the rest's levels are choices that the task was given
    left_out: Any = None
    warning: tuple[str, Place] | None = None
    error: ShippedError | None = None


class _WorkerContext(Context):
    def visit(self, key: Any) -> bool:
        raise UsageError("visit needs one table for the whole search, so it cannot be used with parallel()")


class _Guide:
    """A hook that takes the first descent down a piece's levels."""

    def __init__(self, piece: Piece, context: Context, outcomes: list[Any]) -> None:
        self.levels, self.shuffle = piece.levels, context.hook
        self.points: list[Open] = []
        self.context = context
        context.hook = self
        context.script = outcomes[len(outcomes) - piece.levels[-1].records :] if piece.levels else None

    def __call__(self, point: Open) -> None:
        if self.shuffle is not None:
            self.shuffle(point)
        if point.depth < len(self.levels) and (point.depth == 0 or self.is_repeating(point.parent, 1)):
            level = self.levels[point.depth]
            if point.stop != level.size:
                raise differs(
                    *(f"{n} options" if n < ENDLESS else "an iterator" for n in (level.size, point.stop))
                )
            point.next, point.stop = level.next, level.stop
            self.points[point.depth :] = [point]

    def is_repeating(self, point: Open, started: int = 0) -> bool:
        """Tell whether a choice is on the option that leads to the piece's next level."""
        depth = point.depth
        guided = 0 <= depth < min(len(self.points), len(self.levels) - 1) and self.points[depth] is point
        return guided and point.next - started == self.levels[depth].next


class _Reached(Exception):
    pass


def _digests(call: Call, settings: Settings, piece: Piece, outcomes: list[Any]) -> list[dict[int, bytes]]:
    """Replay a piece's path, to see its options before the program has changed them."""
    if not piece.levels:
        return []
    context, found = settings.context(), []
    guide, engine = _Guide(piece, context, outcomes), Replay(call, context)

    def hook(point: Open) -> None:
        guide(point)
        last = point.depth == len(piece.levels) - 1
        if type(options := point.options) is not Stream:
            text = repr(options) if type(options) is range else ",".join(map(outline, options))
            found.append({0: digest(text)})
        else:
            ends = {point.next, point.stop} - {ENDLESS} if last else {point.next + 1}
            found.append(_stream_digests(options, ends))
        found[-1][WORDS] = of_words(engine.stack)
        if last:
            raise _Reached

    context.hook = hook
    outer, current.host = current.host, context
    try:
        next(engine.explore(root(), ENDLESS), None)
    except _Reached:
        return found
    finally:
        current.host = outer
    raise differs(f"a choice on the path {piece.path}", "an early end")


def _stream_digests(stream: Stream, ends: set[int]) -> dict[int, bytes]:
    running, digests = hashlib.blake2b(digest_size=16), {}
    for index in range(max(ends)):
        try:
            if (value := stream.seek(index)) is END:
                break
        except Exception:  # the search itself will meet it, in its turn
            break
        running.update(f"{outline(value)},".encode(errors="replace"))
        if index + 1 in ends:
            digests[index + 1] = running.digest()
    return digests


_loaded = threading.local()


def _load(packed: bytes) -> tuple[Call, Settings, list[Any]]:
    if getattr(_loaded, "packed", None) != packed:
        _loaded.job, _loaded.packed = unpack(packed, "the program, or an argument,"), packed
    call = Call()
    call.function, call.args, call.kwargs, settings, outcomes = _loaded.job
    return call, settings, outcomes


def run_task(task: Task) -> Result:
    result, solutions = Result(), []  # type: ignore[var-annotated]
    try:
        try:
            _explore(task, result, solutions)
        finally:
            if solutions:
                _send(solutions[-1:] if task.optimizing else solutions, result)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        _loaded.packed, result.rest, result.error = None, None, ShippedError.of(error)
    return result


def _send(solutions: list[Any], result: Result) -> None:
    """Pack the solutions, or those before the first that cannot be pickled."""
    try:
        result.solutions = pack(solutions, "a solution")
    except UsageError:
        for count, solution in enumerate(solutions):
            try:
                pack(solution, "a solution")
            except UsageError:
                result.solutions = pack(solutions[:count], "a solution") if count else None
                raise
        raise


def _explore(task: Task, result: Result, solutions: list[Any]) -> None:
    started, piece = time.monotonic(), task.piece
    call, settings, outcomes = _load(piece.recorded or task.job)
    result.digests = _digests(call, settings, piece, outcomes)
    context = settings.context(_WorkerContext)
    guide = _Guide(piece, context, outcomes)
    context.wants_values, context.optimizing = task.wants_values, task.optimizing
    context.bound, context.keep_ties = task.bound, task.keep_ties
    context.warn = lambda *warning: setattr(result, "warning", warning)
    repeated = 0

    def start_budget(point: Open) -> None:
        """The budget starts at the first new node, and outweighs the way there."""
        nonlocal repeated
        repeated, now = context.nodes, time.monotonic()
        if not guide.is_repeating(point):
            context.deadline = now + max(task.seconds, 4 * (now - started))
            context.max_nodes = min(context.nodes + task.nodes, ENDLESS)
            context.ticker, context.max_stride, context.script = None, 64, None
            context.hook = guide.shuffle

    context.ticker, context.max_stride = start_budget, 1
    remaining: list[Open] = []

    def descend(engine: Any, context: Context) -> Any:
        for found in engine.explore(root(), context.max_depth):
            if not isinstance(found, Open):
                if task.optimizing:
                    result.best = found[3][0], tuple(point.next - 1 for point in found[1].lineage())
                yield found
            elif context.spent:
                remaining.append(found)
            else:
                leave_out(found, context)

    try:
        for solution in serial(call, settings._replace(strategy=descend), context):
            if task.wants_values:
                solutions.append(solution)
                if len(solutions) >= task.solutions:
                    context.spent, context.alarm = True, 0
    finally:
        nodes = max(context.nodes, 0) - (repeated if context.ticker is None else max(context.nodes, 0))
        replayed = context.replayed + repeated
        seconds = time.monotonic() - started
        result.stats = Stats(nodes, context.failures, context.solutions, context.depth, replayed, seconds)
        result.left_out = context.left_out
    if remaining:
        points = remaining[0].lineage()
        result.same_levels = sum(old is new for old, new in zip(guide.points, points, strict=False))
        result.rest = _rest(call, settings, points)


def _rest(call: Call, settings: Settings, points: list[Open]) -> Piece:
    outcomes = oldest_last(points[-1].ledger[3])
    numbers, link = {}, points[-1].ledger[3]
    for number in range(len(outcomes), 0, -1):
        assert link is not None
        numbers[id(link)], link = number, link[1]
    levels = []
    for point in points:
        position = point.next - (point is not points[-1])
        size = ENDLESS if type(point.options) is Stream else len(point.options)
        index = position if point.order is None else point.order[position]
        levels.append(
            Level(position, point.stop, size, index, point.floor(), numbers.get(id(point.ledger[3]), 0))
        )
    job = call.function, call.args, call.kwargs, settings, outcomes
    piece = Piece(tuple(levels), pack(job, "a recorded result", with_sources=True) if outcomes else None)
    for level, digests in zip(levels, _digests(call, settings, piece, outcomes), strict=True):
        level.digests.update(digests)
    return piece
