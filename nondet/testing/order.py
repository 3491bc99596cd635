"""Try the schedules with the fewest switches first, as CHESS does (Musuvathi and Qadeer, PLDI 2007).

Most races need only one or two. The usual reduction explores one tree, and this only changes the order of its branches,
so nothing runs twice. But that reduction may stand for a schedule by an equivalent one with more switches, so its
progress does not show that all those with few have been covered. A long search therefore gives a share of its runs to
a second tree, whose cautious reduction does show that.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from nondet.engine.context import Context
from nondet.engine.interface import Engine, Strategy
from nondet.engine.plugins import Skipping
from nondet.engine.points import Leaf, root
from nondet.strategies.depth_first import leave_out
from nondet.world.agendas import Frontier, Queue
from nondet.world.branch import has_threads

_LONG_SEARCH, _RUNS_TO_A_CAUTIOUS_ONE = 200, 4
_SHARE_OF_A_LIMIT = 0.2
"""Once so much of a limit is spent, the search is likely to reach it, and every other run is a cautious one."""


class Coverage:
    """How far one search has got."""

    def __init__(self) -> None:
        self.done_below = 0
        self.unit: str | None = None
        """What is counted, once the search has met any of it."""

    def __str__(self) -> str:
        most = self.done_below - 1
        if self.unit is None:
            return ""
        if most < 0:
            return f"not yet every schedule with no {self.unit}"
        return f"every schedule with up to {most} {self.unit}" + (
            "" if most == 1 else "es" if self.unit == "switch" else "s"
        )


@dataclass(frozen=True)
class FewestSwitchesFirst(Strategy):
    """The test's own choices are still tried depth first."""

    coverage: Coverage
    skipping = Skipping.LAZILY

    def __call__(self, engine: Engine, context: Context) -> Iterator[Leaf]:
        frontier, budget = context.attach(Frontier()), context.budget
        usual, cautious = Queue(context.new_pass()), Queue(root(), is_cautious=True)
        seconds = budget.seconds_left()
        while usual.size and cautious.size:
            is_pressed = context.nodes > _SHARE_OF_A_LIMIT * budget.max_nodes or (
                seconds is not None and (budget.seconds_left() or 0) < (1 - _SHARE_OF_A_LIMIT) * seconds
            )
            due = usual.runs if is_pressed else (usual.runs - _LONG_SEARCH) // _RUNS_TO_A_CAUTIOUS_ONE
            may_repeat = has_threads(context) and not context.visits.is_used
            frontier.queue = cautious if may_repeat and cautious.runs < due else usual
            start = frontier.queue.take()
            self.coverage.done_below = (cautious if has_threads(context) else usual).done_below
            for found in engine.explore(start, budget.max_depth):
                self.coverage.unit = (
                    "switch" if has_threads(context) else "delay" if usual.size else self.coverage.unit
                )
                if isinstance(found, Leaf):
                    yield found
                else:
                    leave_out(found, budget)
            if budget.spent:
                if usual.size:
                    budget.leave_out(0)
                return
