"""Fair cycles in a graph of states. Nothing here recurses.

A behaviour may stay in any state. A weakly fair action rules out a cycle in all of whose states it is enabled,
and a strongly fair one a cycle in any of whose states it is, unless the cycle takes the action.
"""

from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from nondet.checking.store import Graph

_DONE = 2**32 - 1


def components(graph: Graph, roots: Iterable[int], ranks: "array[int]") -> Iterator[list[int]]:
    """Give the strongly connected components that can be reached through states whose rank is 0.

    This is Tarjan's algorithm, with one rank in place of its two numbers (Pearce). It leaves those ranks done.
    """
    starts, targets = graph.starts, graph.targets
    count = 0
    unfinished: list[int] = []
    for root in roots:
        if ranks[root]:
            continue
        ranks[root] = count = count + 1
        calls = [(root, count, iter(targets[starts[root] : starts[root + 1]]))]
        while calls:
            state, rank, steps = calls[-1]
            for target in steps:
                if not (reached := ranks[target]):
                    ranks[target] = count = count + 1
                    calls.append((target, count, iter(targets[starts[target] : starts[target + 1]])))
                    break
                if reached < ranks[state]:
                    ranks[state] = reached
            else:
                calls.pop()
                if (lowest := ranks[state]) < rank:
                    unfinished.append(state)
                    if lowest < ranks[caller := calls[-1][0]]:
                        ranks[caller] = lowest
                    continue
                component, ranks[state] = [state], _DONE
                while unfinished and ranks[unfinished[-1]] >= rank:
                    component.append(member := unfinished.pop())
                    ranks[member] = _DONE
                yield component


def fair_components(graph: Graph, roots: Iterable[int], is_outside: bytes | bytearray) -> Iterator[list[int]]:
    """Give the largest sets of states, among those reached from the roots, that a fair cycle goes all through."""
    ranks = array("I", [_DONE if flag else 0 for flag in is_outside])
    any_fair, has_unfair = graph.fair["weak"] | graph.fair["strong"], bool(graph.fair[None])
    starts, pending = graph.starts, []
    for component in components(graph, roots, ranks):
        if len(component) > 1:
            pending.append(component)
        elif starts[state := component[0]] == starts[state + 1] or (
            has_unfair and not graph.enabled(state) & any_fair
        ):
            yield component
    while pending:
        component = pending.pop()
        weak, strong = _neglected(graph, component)
        if weak:
            continue  # A cycle through fewer of these states would neglect the same action.
        if not strong:
            yield component
            continue
        rest = [state for state in component if not graph.enabled(state) & strong]
        for state in rest:
            ranks[state] = 0
        pending += components(graph, rest, ranks)


def _neglected(graph: Graph, component: list[int]) -> tuple[int, int]:
    """Return the weakly and the strongly fair actions that a cycle through all these states and steps neglects."""
    inside, taken, always, sometimes = set(component), 0, -1, 0
    for state in component:
        enabled = 0
        for target, actions in graph.steps(state):
            enabled |= actions
            if target in inside:
                taken |= actions
        always, sometimes = always & enabled, sometimes | enabled
    return graph.fair["weak"] & always & ~taken, graph.fair["strong"] & sometimes & ~taken


class Tally(NamedTuple):
    """The actions that are enabled in all the states of a walk, in some of them, and that it takes."""

    always: int
    sometimes: int
    taken: int = 0

    def after(self, graph: Graph, source: int, target: int) -> "Tally":
        """A step belongs to every action that can lead from its source to its target."""
        enabled, taken = graph.enabled(target), self.taken
        for other, actions in graph.steps(source):
            taken |= actions if other == target else 0
        return Tally(self.always & enabled, self.sometimes | enabled, taken)


class Cycle(NamedTuple):
    """Its last state steps to its first, unless there is just one."""

    states: list[int]
    tally: Tally


def fair_cycle(graph: Graph, component: list[int], entry: int, is_wanted: Callable[[int], object]) -> Cycle:
    """Return a short fair cycle from the entry through a wanted state. It does what is nearest first."""
    inside, walk = set(component), [entry]
    tally, has_wanted = Tally(graph.enabled(entry), graph.enabled(entry)), bool(is_wanted(entry))

    def helps(target: int, actions: int) -> bool:
        if not (weak or strong or not has_wanted):
            return target == entry
        return bool(
            actions & (weak | strong)
            or weak & ~graph.enabled(target)
            or (not has_wanted and is_wanted(target))
        )

    while True:
        weak = graph.fair["weak"] & tally.always & ~tally.taken
        strong = graph.fair["strong"] & tally.sometimes & ~tally.taken
        if has_wanted and not weak and not strong and walk[-1] == entry:
            return Cycle(walk[:-1] or walk, tally)
        for state in _shortest_way(graph, inside, walk[-1], helps):
            tally, has_wanted = tally.after(graph, walk[-1], state), has_wanted or bool(is_wanted(state))
            walk.append(state)


def _shortest_way(
    graph: Graph, inside: set[int], start: int, is_last: Callable[[int, int], bool]
) -> list[int]:
    """Return the states after `start` on a way that ends with a step whose target and actions are accepted."""
    came_from, queue = {start: start}, deque([start])
    while True:
        for target, actions in graph.steps(state := queue.popleft()):
            if target not in inside:
                continue
            if is_last(target, actions):
                way = [target]
                while state != start:
                    way.append(state)
                    state = came_from[state]
                return way[::-1]
            if target not in came_from:
                came_from[target] = state
                queue.append(target)
