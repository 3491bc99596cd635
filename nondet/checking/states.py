"""`check`: visit every reachable state of a model, breadth first."""

import enum
import inspect
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import closing, nullcontext, suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from nondet.base.errors import UsageError, misuse
from nondet.base.formatting import name_of, show
from nondet.base.numbers import optional_whole
from nondet.base.plain import is_plain
from nondet.checking.liveness import Watch
from nondet.checking.predicates import (
    Predicate,
    check_bound_early,
    check_takes_two,
    is_true,
    named,
    named_predicates,
)
from nondet.checking.properties import Property, formula_of
from nondet.checking.results import CheckResult, Kind
from nondet.checking.store import NO_PARENT, NumberedStore, StateStore
from nondet.checking.successors import Needs, Successors
from nondet.checking.traces import narrate
from nondet.engine.instructions import choose
from nondet.observers.progress import Reading, display
from nondet.search.program import nondet
from nondet.search.run import Run, gives_all
from nondet.search.search import Search

S = TypeVar("S")
Predicates = Mapping[str, Callable[[S], object]] | Iterable[Callable[[S], object]]


def check(
    init: Iterable[S],
    step: Callable[[S], Any],
    invariants: Predicates[S] = (),
    final: Callable[[S], object] | None = None,
    reachable: Predicates[S] = (),
    key: Callable[[S], Hashable] | None = None,
    max_states: int | None = None,
    progress: bool | float = False,
    *,
    properties: Mapping[str, Property] | Iterable[Property] = (),
    transitions: Mapping[str, Callable[[S, S], object]] | Iterable[Callable[[S, S], object]] = (),
) -> CheckResult[S]:
    """Visit each state that the program `step(state)` can reach from those in `init`, once.

    Every state must meet the `invariants`, and some state each of `reachable`. A state with no step is a
    deadlock, unless it is `final`. States with an equal `key` count as one. `progress` is
    True for a live display, or the delay that `Search.progress` takes.

    Every step that changes the state must meet the `transitions`, which take the states before and after.
    Every fair behaviour must have the `properties`, which `nondet.temporal` makes.

    >>> @nondet
    ... def step(hour):
    ...     return (hour + (yield choice([1, 5]))) % 12
    >>> check([0], step, invariants={"on the dial": lambda hour: hour < 12})
    ok: 12 states, to depth 5
    """
    optional_whole("max_states", max_states, least=1)
    if not callable(step) or isinstance(step, Search):
        raise misuse(f"step must be a program that takes a state, not {show(step)}")
    if inspect.isgeneratorfunction(step):
        step = nondet(step)
    named_predicates([final] if final else [])
    rules = _Rules(
        named_predicates(invariants),
        final,
        named_predicates(reachable),
        named_predicates(transitions),
        _watches(properties),
    )
    if rules.watches and key is not None:
        raise misuse(
            "properties cannot be checked with a key, since taking states as one can hide a cycle or make one"
        )
    for name, holds in rules.transitions.items():
        check_takes_two(holds, name)
    checking = _Check(step, rules, key, max_states or math.inf)
    with display(checking.reading, 0 if progress is True else progress) if progress else nullcontext():
        return checking.run(_initial(init))


def _watches(properties: Any) -> list[Watch]:
    claims = named(properties, lambda claim: repr(claim) if isinstance(claim, Property) else name_of(claim))
    for name, claim in claims.items():
        if not isinstance(claim, Property):
            raise misuse(
                f"the property {name!r} must come from nondet.temporal, such as eventually(predicate). "
                "What holds in every state belongs in invariants"
            )
    check_bound_early(part for claim in claims.values() for part in formula_of(claim))
    return [Watch(name, claim) for name, claim in claims.items()]


def _initial(init: Any) -> Iterable[Any]:
    if isinstance(init, tuple | frozenset | str | bytes | Mapping) or not isinstance(init, Iterable):
        raise misuse(f"init must be a list of states, and {show(init)} may be one state: write [state]")
    if isinstance(init, Search):
        return init.run()
    if isinstance(init, set):
        try:
            return nondet(lambda: choose(init))().all()  # This order is the same in every process.
        except UsageError:
            pass
    return init


class _Rules(NamedTuple):
    """What a check is to find out."""

    invariants: dict[str, Predicate]
    final: Predicate | None
    reachable: dict[str, Predicate]
    transitions: dict[str, Predicate]
    watches: list[Watch]


class _Check:
    """One run of `check`. It takes states from the successors, judges them by the rules, and stores them."""

    def __init__(
        self,
        step: Callable[[Any], Any],
        rules: _Rules,
        key: Callable[[Any], Hashable] | None,
        max_states: float,
    ) -> None:
        self.rules, self.key, self.max_states = rules, key, max_states
        self.numbered = NumberedStore() if rules.watches else None
        self.store = self.numbered or StateStore(key)
        # A step to a known state matters if it can break a rule or close a cycle.
        wants_all = bool(key is not None or rules.transitions)
        known = () if wants_all or rules.watches else self.store.known
        self.successors = Successors(step, Needs(known, self.numbered, bool(rules.watches) and not wants_all))
        self.unmet = rules.reachable
        self.reached: dict[str, list[Any]] = {}
        self.at = NO_PARENT
        """The state that the model's code is working on."""
        self.level_starts = [0]
        """The number of the states before each level that is expanded, or is being."""
        self.depth = 0

    def reading(self) -> Reading:
        """The share is of the states found so far, so it runs ahead of the truth."""
        states = len(self.store.known)
        share = self.level_starts[-1] / states if states else None
        return Reading(f"{states:,} states, depth {self.depth}", states, share)

    def run(self, initial: Iterable[Any]) -> CheckResult[Any]:
        try:
            result = self.explore(initial)
        except Exception as error:
            if self.at is not NO_PARENT:
                with suppress(KeyError):  # A state that the step has changed no longer has its key.
                    story = narrate(self.store.trace(self.at), self.successors.of)
                    error.add_note(f"nondet: in the last state of this trace:\n{story}")
            raise
        return self.conclusion() if result is None else result

    def explore(self, initial: Iterable[Any]) -> CheckResult[Any] | None:
        """Return a result if something ends the check before all states are expanded."""
        level: list[Any] = []
        for state in initial:
            if (result := self.admit(state, NO_PARENT, level)) is not None:
                return result
        if isinstance(initial, Run) and not gives_all(initial):
            return self.result()
        if not level:
            raise misuse("init has no states, so there is nothing to check")
        while level:
            following: list[Any] = []
            result = self.expand(level, following)
            # A deadlock on this level has a shorter trace than anything on the next.
            if (deadlock := self.deadlock(level)) is not None or result is not None:
                return result if deadlock is None else deadlock
            self.level_starts.append(self.level_starts[-1] + len(level))
            level = following
        return None

    def expand(self, level: list[Any], following: list[Any]) -> CheckResult[Any] | None:
        """Take every step from one level. Return a result if that ends the check."""
        # Only a search of its own notices a step that changes its state.
        self.successors.can_batch &= all(map(is_plain, islice(level, 0, None, len(level) // 16 + 1)))
        transitions, numbered, first = self.rules.transitions, self.numbered, self.level_starts[-1]
        with closing(self.successors.expand(level, self.work_on)) as steps:
            for position, after, actions in steps:
                if (result := self.admit(after, level[position], following)) is not None:
                    return result
                if transitions and (result := self.judge_step(level[position], after)) is not None:
                    return result
                if numbered is not None:
                    numbered.graph.add_step(first + position, numbered.known[after], actions)
        return None if self.successors.is_complete else self.result()

    def work_on(self, state: Any) -> None:
        self.at = state

    def admit(self, state: Any, parent: Any, level: list[Any]) -> CheckResult[Any] | None:
        """Add and judge a state if it is new. Return a result if that ends the check."""
        self.at = parent
        if self.store.has(identity := state if self.key is None else self.key(state)):
            return None if self.key is None else self.judge(state, parent)
        if state is None and parent is not NO_PARENT:
            raise misuse("step returned None. Return a state, or `yield fail` where there is no step")
        if len(self.store.known) >= self.max_states:
            return self.result()
        if parent is NO_PARENT:
            _check_comparable(identity)
            if identity is None and state is not None:
                raise misuse(
                    "key gave None, so all states would count as one. Is a return or sorted() missing?"
                )
        elif not level:
            self.depth += 1
        self.store.add(identity, parent)
        level.append(state)
        if (result := self.judge(state, parent)) is None:
            self.at = state
            for watch in self.rules.watches:
                watch.see(state)
            self.at = parent
        return result

    def judge(self, state: Any, parent: Any) -> CheckResult[Any] | None:
        """Return a result if a state violates an invariant, and tick off the goals that it meets."""
        self.at = state
        for name, holds in self.rules.invariants.items():
            if (verdict := holds(state)) is not True and not is_true(verdict, name):
                return self.result("invariant", name, [*self.store.trace(parent), state])
        for name, meets in self.unmet.items():
            if is_true(meets(state), name):
                self.reached[name] = [*self.store.trace(parent), state]
                self.unmet = {other: each for other, each in self.unmet.items() if other != name}
        self.at = parent
        return None

    def judge_step(self, before: Any, after: Any) -> CheckResult[Any] | None:
        for name, holds in self.rules.transitions.items() if after != before else ():
            if (verdict := holds(before, after)) is not True and not is_true(verdict, name):
                return self.result("transition", name, [*self.store.trace(before), after])
        return None

    def deadlock(self, level: list[Any]) -> CheckResult[Any] | None:
        final, has_step = self.rules.final or _is_never_final, self.successors.has_step
        for self.at in (state for state, moves in zip(level, has_step, strict=True) if not moves):
            # The check may have ended before it came to this state.
            if not is_true(final(self.at), "final") and not self.successors.of(self.at).exists():
                return self.result("deadlock", "deadlock", self.store.trace(self.at))
        return None

    def result(
        self, kind: Kind | None = None, violated: str | None = None, trace: Iterable[Any] = ()
    ) -> CheckResult[Any]:
        """Return the result of a check that ends early."""
        states = list(trace)
        story = narrate(states, self.successors.of)
        if kind == "deadlock" and self.rules.final is None:
            story += "\nIf the system may stop in such a state, say so with final=predicate."
        known = len(self.store.known)
        return CheckResult(False, known, self.depth, violated, states, story, kind, reached=self.reached)

    def conclusion(self) -> CheckResult[Any]:
        """Judge what only all the states together can show."""
        unused = self.successors.unused_actions
        complete = partial(
            CheckResult, True, len(self.store.known), self.depth, reached=self.reached, unused_actions=unused
        )
        for name in self.unmet:
            return complete(name, [], "", "unreachable")
        remarks = []
        if self.numbered is not None:
            self.numbered.graph.extend_to(len(self.store.known))
            for watch in self.rules.watches:
                if lasso := watch.counterexample(self.numbered, self.level_starts):
                    story = "\n".join([narrate(lasso.trace, self.successors.of, lasso.loop), *lasso.advice])
                    return complete(watch.name, lasso.trace, story, "liveness", lasso.loop)
                if watch.is_vacuous:
                    remarks.append(
                        f"{watch.name!r} holds, but only because its first predicate is never true"
                    )
        remarks += [f"the action {name!r} is never possible" for name in unused]
        remarks += [
            f"{name!r} is reached by:\n{narrate(way, self.successors.of)}"
            for name, way in self.reached.items()
        ]
        return complete(None, [], "".join(f"\n{remark}" for remark in remarks))


def _is_never_final(state: object) -> bool:
    return False


def _check_comparable(state: object) -> None:
    by_identity = type(state).__eq__ is object.__eq__ and hasattr(state, "__dict__")
    if by_identity and not isinstance(state, enum.Enum | type) and not callable(state):
        raise misuse(
            f"no two {type(state).__name__} states are ever equal: make it a named tuple or frozen dataclass"
        )
