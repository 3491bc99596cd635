"""The steps that a model can take from the states of one level."""

from collections.abc import Callable, Container, Generator
from dataclasses import dataclass
from typing import Any, TypeAlias

from nondet.engine.ledger import Actions
from nondet.errors import misuse
from nondet.formatting import show
from nondet.instructions import Nondet, choice, require
from nondet.run import actions_taken
from nondet.search import Search, batch

Transition: TypeAlias = tuple[int, Any, Actions]
"""The position of a state in its level, a state that follows it, and the actions of that step."""


@dataclass
class _Level:
    """What the search of a level reads of its check.

    No program changes this, and all that the check adds has come from `step`. So the compiled engine may treat it
    as a constant, and need not look through every state again for each level.
    """

    __nondet_constant__ = True

    states: list[Any]
    unwanted: Container[Any]


class Successors:
    """Runs a model's `step`."""

    def __init__(
        self, step: Callable[[Any], Any], unwanted: Container[Any] | None, wants_actions: bool
    ) -> None:
        """Steps to the unwanted states may be left out, which saves making them into solutions."""
        self._step, self._wants_actions = step, wants_actions
        self._wants_all = unwanted is None
        self._level = _Level([], () if unwanted is None else unwanted)
        self.can_batch = True
        """Whether a whole level can be expanded by one search."""
        self.is_complete = True
        """Whether no limit has cut a step's search short."""

    def of(self, state: Any) -> Search[Any]:
        search = self._step(state)
        if not isinstance(search, Search):
            raise misuse(f"step must be a program, but it gave {show(search)}: decorate it with @nondet")
        return search

    def expand(
        self, level: list[Any], working_on: Callable[[Any], None]
    ) -> Generator[Transition, None, None]:
        """Give the steps in the order of their states. One may come twice. A limit may end them early."""
        start = 0
        if self.can_batch:
            working_on(level[0])
            start = yield from self._in_one_search(level)
        for position in range(start, len(level)):
            working_on(level[position])
            with self.of(level[position]).run() as run:
                for after in run:
                    yield position, after, actions_taken(run) if self._wants_actions else ()
            if not run.complete:
                self.is_complete = False
                return

    def _in_one_search(self, states: list[Any]) -> Generator[Transition, None, int]:
        """Starting a search costs more than most steps do, so run one for a whole level.

        If anything goes wrong, or the step uses `visit`, each state has to get its own. Return where to go on.
        """
        step, level, wants_all, wants_actions = self._step, self._level, self._wants_all, self._wants_actions
        level.states = states

        def steps() -> Nondet[tuple[int, Any]]:
            number = yield choice(range(len(level.states)))
            after = yield step(level.states[number])
            require(wants_all or after not in level.unwanted)
            return number, after

        position, run = 0, batch(steps, like=self.of(states[0])).run()
        try:
            for position, after in run:
                yield position, after, actions_taken(run) if wants_actions else ()
        except Exception:
            self.can_batch = False
            return position
        return len(states)
