"""The default strategy, and how any strategy accounts for what it does not explore."""

from collections.abc import Iterator

from nondet.base.errors import LimitReached
from nondet.engine.budget import Budget
from nondet.engine.context import Context
from nondet.engine.interface import Engine, Strategy
from nondet.engine.plugins import Skipping
from nondet.engine.points import ChoicePoint, Leaf


class DepthFirst(Strategy):
    """One pass, in which the engine does all the descending."""

    name, can_resume, can_split, skipping = "dfs", True, True, Skipping.LAZILY

    def __call__(self, engine: Engine, context: Context) -> Iterator[Leaf]:
        for found in engine.explore(context.new_pass(), context.budget.max_depth):
            if isinstance(found, Leaf):
                yield found
            else:
                leave_out(found, context.budget)


dfs = DepthFirst()


def leave_out(point: ChoicePoint, budget: Budget) -> None:
    """Account for a choice that an engine has given back, or raise if a guard and no limit has caused that."""
    if not (budget.spent or budget.limits_depth):
        raise LimitReached(
            f"a path has over {budget.max_depth:,} choices, so the program may never end. fair() and bfs() "
            "get past endless branches, and limit(depth=...) cuts them off or lifts this guard"
        )
    (budget.leave_out if budget.spent else budget.cut)(point.ledger.floor)


def too_wide(width: int) -> LimitReached:
    return LimitReached(
        f"a choice has over {width:,} options, and this strategy needs them all. "
        "fair() and dfs() take them one by one, and limit(nodes=...) lifts this guard"
    )
