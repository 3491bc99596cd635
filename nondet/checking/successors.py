"""The steps that a model can take from the states of one level."""

import inspect
from collections.abc import Callable, Container, Generator, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from nondet.base.errors import ReplayError, misuse
from nondet.base.formatting import show
from nondet.base.locations import defined_at
from nondet.base.plain import sort_key
from nondet.checking.store import NumberedStore
from nondet.engine.calls import Vouched
from nondet.engine.context import Context
from nondet.engine.copies import Copy, copies_of
from nondet.engine.instructions import Nondet, call_of, choice, require
from nondet.engine.ledger import Actions
from nondet.engine.plugins import Plugin
from nondet.engine.reach import Reach
from nondet.search.run import Run, actions_taken, attach_to, gives_all
from nondet.search.search import Search, on_engine_of, with_plugin

Transition: TypeAlias = tuple[int, Any, Actions]
"""The position of a state in its level, a state that follows it, and the actions of that step."""
_KNOWN = -1
"""In the place of a state's number, this says that a step matters only in that it has been taken."""


class Needs(NamedTuple):
    """Which steps a check has to be given. Leaving one out saves making it into a solution."""

    known: Container[Any] = ()
    """Steps to these states may be left out."""
    store: NumberedStore | None = None
    """If there is one, each step comes with its actions."""
    may_link: bool = False
    """Whether a step between states of that store may go straight into its graph, and be left out."""


@dataclass
class _Level(Vouched):
    """What the search of a level reads of its check. No program changes it, and its states have come from `step`."""

    __nondet_constant__ = True

    states: list[Any]
    known: Container[Any]
    numbers: Mapping[Any, int]
    moved: int = -1
    """The position of the last state that is known to have a step. Its first one is never left out."""
    unseen: set[Hashable] = field(default_factory=set)
    """The actions that are known, and that no step has taken. While there is one, no step is left out."""
    initial: list[Any] = field(default_factory=list)

    def samples(self) -> list[Any]:
        return self.initial


class _ActionNames(Plugin):
    """Learns of each action when it is first yielded, even by a branch that goes on to fail."""

    def __init__(self, unseen: set[Hashable]) -> None:
        self.unseen, self.known = unseen, set(unseen)

    def on_action(self, name: Hashable) -> None:
        if name not in self.known:
            self.known.add(name)
            self.unseen.add(name)


class _Batch(Plugin):
    """One search stands for many, which must not share the keys of `visit`."""

    refuses_visit = "visit cannot be used in a batch of searches"


class _ActionTracker(Plugin):
    """A check of liveness depends on every action, so none may be lost in a search within the step."""

    def on_nested_search(self, nested: Context) -> None:
        nested.attach(_LostActions(nested))


class _LostActions(_ActionTracker):
    """Refuses the actions of such a search, unless it only counts or asks whether there is a solution."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def on_action(self, name: Hashable) -> None:
        if self._context.wants_values:
            raise misuse(
                "this action would be lost, since its program is a search of its own within the step. "
                "Call it with `yield program(state)`"
            )


class Successors:
    """Runs a model's `step`."""

    def __init__(self, step: Callable[[Any], Any], needs: Needs) -> None:
        self._step, self._needs = step, needs
        self._level = _Level([], needs.known, needs.store.known if needs.store and needs.may_link else {})
        self._level.unseen.update(name for name in Reach(call_of(step, (), {})).actions if name is not None)
        self._names = _ActionNames(self._level.unseen)
        self.has_step = bytearray()
        """For each state of the level that is being expanded, whether it has been seen to have a step."""
        self.can_batch = True
        """Whether a whole level can be expanded by one search."""
        self.is_complete = True
        """Whether each step's search has given all its solutions."""

    @property
    def unused_actions(self) -> list[Hashable]:
        return sorted(self._level.unseen, key=sort_key)

    def _note_step(self, position: int, run: Run[Any]) -> Actions:
        """Take note of the step that a run has just given, and return its actions."""
        level, self.has_step[position] = self._level, True
        level.moved, actions = position, actions_taken(run) if self._names.known or self._needs.store else ()
        if level.unseen:
            level.unseen.difference_update(name for name, _ in actions)
        return actions

    def of(self, state: Any) -> Search[Any]:
        search = self._step(state)
        if not isinstance(search, Search):
            raise misuse(f"step must be a program, but it gave {show(search)}: decorate it with @nondet")
        return search

    def _run(self, search: Search[Any]) -> Run[Any]:
        attach_to(run := search.run(), self._names)
        if self._needs.store is not None:
            attach_to(run, _ActionTracker())
        return run

    def expand(
        self, level: list[Any], working_on: Callable[[Any], None]
    ) -> Generator[Transition, None, None]:
        """Give the steps in the order of their states. One may come twice. A limit may end them early."""
        start, self.has_step, self._level.moved = 0, bytearray(len(level)), -1
        if self.can_batch:
            working_on(level[0])
            start = yield from self._in_one_search(level)
        for position in range(start, len(level)):
            working_on(level[position])
            copies = copies_of([("", state := level[position])])
            with self._run(self.of(state)) as run:
                for after in run:
                    _check_unchanged(copies, self._step)
                    yield position, after, self._note_step(position, run)
            _check_unchanged(copies, self._step)
            if not gives_all(run):
                self.is_complete = False
                return

    def _in_one_search(self, states: list[Any]) -> Generator[Transition, None, int]:
        """Starting a search costs more than most steps do, so run one for a whole level.

        If anything goes wrong, or the step uses `visit`, each state has to get its own. Return where to go on.
        """
        step, level, (_, store, may_link) = self._step, self._level, self._needs
        level.states, level.initial = states, level.initial or states

        def steps() -> Nondet[tuple[int, int | None, Any]]:
            position = yield choice(range(len(level.states)))
            after = yield step(level.states[position])
            if after in level.known:
                require(position != level.moved or len(level.unseen) > 0)
                return position, _KNOWN, None
            # A number is quicker to give than a state, which the compiled engine has to look through.
            target = level.numbers.get(after) if may_link else None
            return position, target, (after if target is None else None)

        first = store.known[states[0]] if store else 0
        batch = with_plugin(on_engine_of(self.of(states[0]), steps), lambda context: _Batch())
        position, run = 0, self._run(batch)
        try:
            for position, target, after in run:
                actions = self._note_step(position, run)
                if target is None:
                    yield position, after, actions
                elif store is not None and target != _KNOWN:
                    store.graph.add_step(first + position, target, actions)
        except Exception:
            self.can_batch = False
            return position
        return len(states)


def _check_unchanged(copies: list[Copy], step: object) -> None:
    if any(copy.has_changed() for copy in copies):
        raise ReplayError(
            "the step has changed its state in place, and so spoilt the state for its other branches. Return a new "
            "one, as dataclasses.replace(state, ...) or copy.deepcopy(state) makes",
            defined_at(inspect.unwrap(step)),  # type: ignore[arg-type]
        )
