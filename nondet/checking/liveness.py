"""Look for a fair behaviour that breaks a property: a way in, and then a cycle for ever."""

from collections.abc import Container, Hashable, Iterable, Sequence
from itertools import compress, count
from typing import Any, NamedTuple

from nondet.checking.cycles import Tally, fair_components, fair_cycle
from nondet.checking.predicates import is_true
from nondet.checking.properties import Property, formula_of
from nondet.checking.store import UNNAMED, Graph, NumberedStore

_SHOWN_ACTIONS = 6


class Lasso(NamedTuple):
    """A behaviour whose last state steps to the one at index `loop`."""

    trace: list[Any]
    loop: int
    advice: list[str]
    """Which fairness would rule it out."""


class Watch:
    """A property, and what its predicates say of each state so far."""

    def __init__(self, name: str, claim: Property) -> None:
        self.name = name
        self._operator, self._goal, self._trigger = formula_of(claim)
        self._at_goal, self._triggered = bytearray(), bytearray()

    def see(self, state: Any) -> None:
        self._at_goal.append(
            (met := self._goal(state)) is True or (met is not False and is_true(met, self.name))
        )
        if self._trigger is not None:
            self._triggered.append(is_true(self._trigger(state), self.name))

    @property
    def is_vacuous(self) -> bool:
        return self._trigger is not None and not any(self._triggered)

    def counterexample(self, store: NumberedStore, level_starts: Sequence[int]) -> Lasso | None:
        """`level_starts` has the number of the first state of each level, and then the number of states."""
        at_goal, graph = self._at_goal, store.graph
        must_return = self._operator == "eventually_always"
        # From a root on, a counterexample keeps away from the goal, or else it leaves the goal again and again.
        is_outside = bytes(len(at_goal)) if must_return else at_goal
        roots = [state for state in self._candidates(level_starts) if not at_goal[state]]
        component_of = {
            state: component
            for component in fair_components(graph, roots, is_outside)
            if not (must_return and all(at_goal[state] for state in component))
            for state in component
        }
        if not component_of:
            return None
        if self._operator in ("eventually", "leads_to"):
            way = _way_in(graph, roots, level_starts, at_goal, component_of)
        else:
            way = [min(component_of)]
        cycle = fair_cycle(graph, component_of[way[-1]], way[-1], lambda state: not at_goal[state])
        trace = store.trace(store.states[way[0]]) + [store.states[state] for state in way[1:]]
        loop = len(trace) - 1
        return Lasso(
            trace + [store.states[state] for state in cycle.states[1:]], loop, _advice(graph, cycle.tally)
        )

    def _candidates(self, level_starts: Sequence[int]) -> Iterable[int]:
        everything = range(len(self._at_goal))
        if self._operator == "leads_to":
            return compress(everything, self._triggered)
        return range(level_starts[1]) if self._operator == "eventually" else everything


def _way_in(
    graph: Graph, roots: list[int], level_starts: Sequence[int], is_outside: bytearray, goals: Container[int]
) -> list[int]:
    """Return the part from a root on of a shortest way from a first state to a goal."""
    came_from: dict[int, int | None] = {}
    frontier: list[int] = []
    waiting = roots[::-1]
    for depth in count(1):
        while waiting and waiting[-1] < level_starts[min(depth, len(level_starts) - 1)]:
            if (root := waiting.pop()) not in came_from:
                came_from[root] = None
                frontier.append(root)
        if way := [state for state in frontier if state in goals][:1]:
            break
        reached = {target: state for state in reversed(frontier) for target, _ in graph.steps(state)}
        frontier = sorted(state for state in reached if state not in came_from and not is_outside[state])
        came_from.update((state, reached[state]) for state in frontier)
    while (earlier := came_from[way[-1]]) is not None:
        way.append(earlier)
    return way[::-1]


def _advice(graph: Graph, tally: Tally) -> list[str]:
    if not tally.sometimes:
        return ["No step leads out of this state, so no fairness would rule this out."]
    neglected, advice = tally.sometimes & ~tally.taken, []
    if always := graph.names(neglected & tally.always):
        advice.append(
            f"Weak fairness for {_any_of(always)} would rule this out: it stays possible, and is never taken."
        )
    if sometimes := graph.names(neglected & ~tally.always):
        advice.append(
            f"Strong fairness for {_any_of(sometimes)} would rule this out: it is possible again and again, "
            "and never taken."
        )
    return advice or [
        "Each action that is possible in this loop is also taken in it, so no fairness for those would rule it "
        "out. If a step that leaves the loop has to happen, give it an action of its own."
    ]


def _any_of(names: list[Hashable]) -> str:
    shown = [UNNAMED if name is UNNAMED else repr(name) for name in names[:_SHOWN_ACTIONS]]
    return " or ".join(shown + ["others"] * (len(names) > _SHOWN_ACTIONS))
