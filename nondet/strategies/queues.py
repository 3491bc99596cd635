"""Strategies that keep the choice points still to explore in a queue, and explore one level at a time."""

import heapq
from collections import deque
from collections.abc import Iterator, Sized
from dataclasses import dataclass
from itertools import count
from operator import attrgetter, itemgetter
from typing import TypeAlias

from nondet.base.errors import LimitReached
from nondet.engine.budget import Budget
from nondet.engine.context import Context
from nondet.engine.interface import Engine, Strategy
from nondet.engine.ledger import Cost
from nondet.engine.plugins import Skipping
from nondet.engine.points import ENDLESS, ChoicePoint, Leaf
from nondet.engine.shares import Estimate, share_outside
from nondet.strategies.depth_first import leave_out, too_wide

_HeapEntry: TypeAlias = tuple[Cost, int, int, Leaf | ChoicePoint]
"""The floor, the negated depth, a serial number and the item. Bare tuples are what `heapq` compares fastest."""


class BreadthFirst(Strategy):
    """Each choice tries all its options, in the order in which the choices were found."""

    name, keeps_queue, skipping, takes_turns = "bfs", True, Skipping.BY_PATH, False

    def __call__(self, engine: Engine, context: Context) -> Iterator[Leaf]:
        queue, expand = deque([context.new_pass()]), _expand_one if self.takes_turns else _expand_all
        context.attach(Estimate(lambda: share_outside(queue)))
        while queue:
            point = queue.popleft()
            if _is_wanted(point, queue, context):
                for found in expand(engine, context.budget, point):
                    if isinstance(found, ChoicePoint):
                        queue.append(found)
                    else:
                        yield found


class Fair(BreadthFirst):
    """Each choice tries one option and goes to the back of the queue, so every node gets its turn."""

    name, takes_turns = "fair", True


class BestFirst(Strategy):
    """A*. A solution waits in the heap like any choice, until nothing cheaper can come."""

    name, keeps_queue, ranks_by_cost, skipping = "best_first", True, True, Skipping.BY_PATH

    def __call__(self, engine: Engine, context: Context) -> Iterator[Leaf]:
        heap: list[_HeapEntry] = [(0, 0, 0, context.new_pass())]
        serial_numbers = count(1)
        context.attach(Estimate(lambda: share_outside(heap, itemgetter(-1))))
        while heap:
            floor, _, _, item = heapq.heappop(heap)
            if isinstance(item, Leaf):
                if _is_cheapest(item, context):
                    yield item
            elif _is_wanted(item, heap, context):
                for found in _expand_all(engine, context.budget, item):
                    if isinstance(found, ChoicePoint):
                        heapq.heappush(heap, (found.ledger.floor, -found.depth, next(serial_numbers), found))
                    elif found.cost <= floor or context.bound.optimizing:
                        yield found
                    else:
                        heapq.heappush(heap, (found.cost, -found.depth, next(serial_numbers), found))


@dataclass(frozen=True)
class Beam(Strategy):
    """Level by level, keeping only the choices of least cost plus estimate, and of those the earlier ones."""

    width: int
    name, keeps_queue, ranks_by_cost, takes_guesses, skipping = "beam", True, True, True, Skipping.BY_PATH

    def __call__(self, engine: Engine, context: Context) -> Iterator[Leaf]:
        level = [context.new_pass()]
        context.attach(Estimate())
        while level:
            below: list[ChoicePoint] = []
            for point in level:
                if not _is_wanted(point, below, context):
                    continue
                for found in _expand_all(engine, context.budget, point):
                    if isinstance(found, Leaf):
                        yield found
                    elif found is point:  # The budget is spent.
                        leave_out(found, context.budget)
                    else:
                        below.append(found)
                if len(below) >= 2 * self.width:
                    self._narrow(below, context)
            self._narrow(level := below, context)

    def _narrow(self, points: list[ChoicePoint], context: Context) -> None:
        points.sort(key=attrgetter("ledger.floor"))
        if len(points) > self.width and not context.bound.beats(points[self.width].ledger.floor):
            context.budget.dropped_by = f"beam({self.width})"
        del points[self.width :]


def _is_cheapest(leaf: Leaf, context: Context) -> bool:
    """Tell whether a solution at the top of the heap is still due. A cheaper one may have been left out."""
    budget = context.budget
    may_be_undercut = budget.spent and budget.left_out is not None and leaf.cost > budget.left_out
    return not may_be_undercut and not context.bound.beats(leaf.cost)


def _is_wanted(point: ChoicePoint, frontier: Sized, context: Context) -> bool:
    budget, bound = context.budget, context.bound
    if bound.cost is not None and bound.beats(point.ledger.floor):
        return False
    if budget.spent or point.depth >= budget.max_depth:
        leave_out(point, budget)
        return False
    if len(frontier) > budget.max_frontier:
        raise LimitReached(
            f"over {budget.max_frontier:,} choices wait to be explored. dfs() needs no such queue, "
            "visit() may shrink it, and limit(nodes=...) lifts this guard"
        )
    return True


def _expand_all(engine: Engine, budget: Budget, point: ChoicePoint) -> Iterator[Leaf | ChoicePoint]:
    """Try every option of one choice, each as far as its next choice."""
    if point.stop <= budget.max_width:
        return engine.explore(point, point.depth + 1)
    if point.stop < ENDLESS:
        raise too_wide(budget.max_width)
    return _expand_stream(engine, budget, point)


def _expand_stream(engine: Engine, budget: Budget, point: ChoicePoint) -> Iterator[Leaf | ChoicePoint]:
    point.stop = budget.max_width + 1
    yield from engine.explore(point, point.depth + 1)
    if point.next > budget.max_width:
        raise too_wide(budget.max_width)


def _expand_one(engine: Engine, budget: Budget, point: ChoicePoint) -> Iterator[Leaf | ChoicePoint]:
    """Try the next option of one choice, and give the choice back if it may have more."""
    rank, stop = point.next, point.stop
    point.stop = rank + 1
    yield from engine.explore(point, point.depth + 1)
    if rank < point.next < stop:
        point.stop = stop
        yield point
