"""Strategies decide which `Open` an engine explores next. None of them runs a program."""

import heapq
from collections import deque
from collections.abc import Callable, Iterator, Sized
from itertools import count
from typing import Any, TypeAlias

from nondet.engine.base import ENDLESS, Engine, Leaf, Open, root
from nondet.engine.context import Context
from nondet.engine.options import Stream
from nondet.errors import LimitReached

Strategy: TypeAlias = Callable[[Engine, Context], Iterator[Leaf]]


def dfs(engine: Engine, context: Context) -> Iterator[Leaf]:
    for found in engine.explore(root(), context.max_depth):
        if type(found) is tuple:
            yield found
        else:
            leave_out(found, context)  # type: ignore[arg-type]


def bfs(engine: Engine, context: Context) -> Iterator[Leaf]:
    return _in_turn(engine, context, _expand)


def fair(engine: Engine, context: Context) -> Iterator[Leaf]:
    """Each choice tries one option and goes to the back of the queue, so every node gets its turn."""
    return _in_turn(engine, context, _expand_one)


def _in_turn(
    engine: Engine, context: Context, expand: Callable[[Engine, Context, Open], Iterator[Leaf | Open]]
) -> Iterator[Leaf]:
    queue = deque([root()])
    context.frontier = queue
    while queue:
        point = queue.popleft()
        if _is_wanted(point, queue, context):
            for found in expand(engine, context, point):
                if isinstance(found, Open):
                    queue.append(found)
                else:
                    yield found


def best_first(engine: Engine, context: Context) -> Iterator[Leaf]:
    """A solution waits in the heap like any choice, until nothing cheaper can come."""
    heap: list[tuple[Any, int, int, Any]] = [(0, 0, 0, root())]
    context.frontier, ticket = heap, count(1)
    while heap:
        floor, _, _, item = heapq.heappop(heap)
        if type(item) is tuple:
            if context.beaten(floor):
                continue
            if context.spent and context.left_out is not None and floor > context.left_out:
                continue  # something cheaper may lie in what was left out
            yield item
        elif _is_wanted(item, heap, context):
            for found in _expand(engine, context, item):
                if isinstance(found, Open):
                    ledger = found.ledger
                    heapq.heappush(heap, (ledger[0] + ledger[1], -found.depth, next(ticket), found))
                elif found[3][0] <= floor or context.optimizing:
                    yield found
                else:
                    heapq.heappush(heap, (found[3][0], -found[1].depth - 1, next(ticket), found))


def _is_wanted(point: Open, frontier: Sized, context: Context) -> bool:
    if context.bound is not None and context.beaten(point.floor()):
        return False
    if context.spent or point.depth >= context.max_depth:
        leave_out(point, context)
        return False
    if len(frontier) > context.max_frontier:
        raise LimitReached(
            f"over {context.max_frontier:,} choices wait to be explored. dfs() needs no such queue, "
            "visit() may shrink it, and limit(nodes=...) lifts this guard"
        )
    return True


def _expand(engine: Engine, context: Context, point: Open) -> Iterator[Leaf | Open]:
    """Try every option of one choice, each as far as its next choice."""
    if point.stop <= context.max_width:
        return engine.explore(point, point.depth + 1)
    if point.stop < ENDLESS:
        raise _too_wide(context.max_width)
    return _expand_stream(engine, context, point)


def _expand_stream(engine: Engine, context: Context, point: Open) -> Iterator[Leaf | Open]:
    point.stop = context.max_width + 1
    yield from engine.explore(point, point.depth + 1)
    if point.next > context.max_width:
        raise _too_wide(context.max_width)


def _expand_one(engine: Engine, context: Context, point: Open) -> Iterator[Leaf | Open]:
    position, stop = point.next, point.stop
    point.stop = position + 1
    yield from engine.explore(point, point.depth + 1)
    if position < point.next < stop:
        point.stop = stop
        yield point


def leave_out(point: Open, context: Context) -> None:
    """Account for a choice that a limit keeps from being explored."""
    if not (context.spent or context.depth_limited):
        raise LimitReached(
            f"a path has over {context.max_depth:,} choices, so the program may never end. fair() and bfs() "
            "get past endless branches, and limit(depth=...) cuts them off or lifts this guard"
        )
    context.leave_out(point.floor())


def _too_wide(width: int) -> LimitReached:
    return LimitReached(
        f"a choice has over {width:,} options, and this strategy needs them all. "
        "fair() and dfs() take them one by one, and limit(nodes=...) lifts this guard"
    )


_WORD = 2**64 - 1


def _mix(key: int, number: int) -> int:
    """Scramble with the finaliser of Steele, Lea and Flood's SplitMix64, which no Python release alters."""
    key = (key + (number + 1) * 0x9E3779B97F4A7C15) & _WORD
    key = ((key ^ key >> 30) * 0xBF58476D1CE4E5B9) & _WORD
    key = ((key ^ key >> 27) * 0x94D049BB133111EB) & _WORD
    return key ^ key >> 31


class _Shuffle:
    """A Fisher-Yates shuffle that goes only as far as it is read."""

    def __init__(self, key: int, size: int) -> None:
        self.key, self._size, self._done = key, size, 0
        self._moved: dict[int, int] = {}

    def __getitem__(self, position: int) -> int:
        moved = self._moved
        while (here := self._done) <= position:
            there = here + _mix(~self.key, here) % (self._size - here)
            moved[here], moved[there] = moved.get(there, there), moved.get(here, here)
            self._done += 1
        return moved[position]


def shuffler(seed: int, context: Context) -> Callable[[Open], None]:
    """Return a hook that orders each choice by the seed and the path alone."""
    width = context.max_width
    # An endless iterator would fill the memory, so only a number of nodes lifts the guard on those.
    readable = max(Context.max_width, context.max_nodes % ENDLESS)

    def shuffle(point: Open) -> None:
        if type(stream := point.options) is Stream:
            point.options = (stream.value, *stream.read(stream.iterator, readable))
            point.stop = len(point.options)
            stream.close()
            if point.stop > readable:
                raise _too_wide(readable)
        elif point.stop > width:
            raise _too_wide(width)
        above = point.parent.order
        point.order = _Shuffle(
            _mix(above.key if isinstance(above, _Shuffle) else seed, point.index), point.stop
        )

    return shuffle
