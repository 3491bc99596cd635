"""The states that a check has found, and for liveness the steps between them."""

from array import array
from collections.abc import Callable, Hashable
from typing import Any

from nondet.base.errors import misuse
from nondet.base.formatting import show
from nondet.engine.instructions import Fairness
from nondet.engine.ledger import Actions

NO_PARENT: Any = object()
UNNAMED = "the steps that name no action (so name one)"


class StateStore:
    """Each state, with the one from which it was first reached."""

    def __init__(self, key: Callable[[Any], Hashable] | None) -> None:
        self.key = key
        self.known: dict[Hashable, Any] = {}
        """What is kept of each state, by its key."""

    def has(self, identity: Hashable) -> bool:
        try:
            hash(identity)  # `in` alone would let a set by.
            return identity in self.known
        except TypeError as error:
            raise misuse(
                f"{'a key' if self.key else 'a state'} must be hashable, and {show(identity)} is not. Use tuples "
                "for lists, frozensets for sets, and named tuples or frozen dataclasses for records"
            ) from error

    def add(self, identity: Hashable, parent: Any) -> None:
        self.known[identity] = parent

    def parent(self, state: Any) -> Any:
        return self.known[state if self.key is None else self.key(state)]

    def trace(self, state: Any) -> list[Any]:
        """Return a shortest way to a state."""
        states = []
        while state is not NO_PARENT:
            states.append(state)
            state = self.parent(state)
        return states[::-1]


class Graph:
    """Steps between numbered states. A set of actions is an integer, with a bit for each action."""

    def __init__(self) -> None:
        self.starts = array("Q")
        """The steps from state n are those from position `starts[n]` up to `starts[n + 1]`."""
        self.targets = array("I")
        self.labels = array("I")
        """For each step, the position of its set of actions in `action_sets`."""
        self.action_sets: list[int] = []
        self.actions: dict[Hashable, int] = {}
        """The bit of each action, by its name."""
        self.fair: dict[Fairness, int] = {"weak": 0, "strong": 0, None: 0}
        """The set of the actions with each kind of fairness."""
        self._labels: dict[Actions, int] = {}

    def add_step(self, source: int, target: int, actions: Actions) -> None:
        """Steps come in the order of their sources. One to the same state takes no action, so it is left out."""
        try:
            label = self._labels[actions]
        except (KeyError, TypeError):
            label = self._new_label(actions)
        if source != target:
            if source >= len(self.starts):
                self.extend_to(source)
            self.targets.append(target)
            self.labels.append(label)

    def extend_to(self, state: int) -> None:
        """Say that no more steps will come from the states before this one."""
        self.starts.extend([len(self.targets)] * (state + 1 - len(self.starts)))

    def steps(self, state: int) -> list[tuple[int, int]]:
        """Return the target and the set of actions of each step from a state."""
        first, last, sets = self.starts[state], self.starts[state + 1], self.action_sets
        return [(self.targets[step], sets[self.labels[step]]) for step in range(first, last)]

    def enabled(self, state: int) -> int:
        actions = 0
        for label in self.labels[self.starts[state] : self.starts[state + 1]]:
            actions |= self.action_sets[label]
        return actions

    def names(self, actions: int) -> list[Hashable]:
        return [name for name, bit in self.actions.items() if bit & actions]

    def _new_label(self, actions: Actions) -> int:
        self.action_sets.append(sum({self._bit(*action) for action in actions or [(UNNAMED, "weak")]}))
        label = self._labels[actions] = len(self.action_sets) - 1
        return label

    def _bit(self, name: Hashable, fair: Fairness) -> int:
        if name not in self.actions:
            self.actions[name] = 1 << len(self.actions)
            self.fair[fair] |= self.actions[name]
        if not self.actions[name] & self.fair[fair]:
            raise misuse(f"the action {show(name)} is given two kinds of fairness. Make it two actions")
        return self.actions[name]


class NumberedStore(StateStore):
    """States with numbers, in the order in which they were found, and the graph of their steps."""

    def __init__(self) -> None:
        super().__init__(None)
        self.states: list[Any] = []
        self.parents: list[Any] = []
        self.graph = Graph()

    def add(self, identity: Hashable, parent: Any) -> None:
        self.known[identity] = len(self.states)
        self.states.append(identity)
        self.parents.append(parent)

    def parent(self, state: Any) -> Any:
        return self.parents[self.known[state]]
