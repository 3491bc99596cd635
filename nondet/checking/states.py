"""`check`: visit every reachable state of a model, breadth first."""

import enum
import inspect
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from nondet.checking.traces import narrate
from nondet.errors import UsageError, misuse
from nondet.formatting import name_of, show
from nondet.instructions import Nondet, choice, choose, require
from nondet.observers.progress import Reading, display
from nondet.program import nondet
from nondet.search import Search, batch

S = TypeVar("S")
Predicates = Mapping[str, Callable[[S], object]] | Iterable[Callable[[S], object]]

_INITIAL: Any = object()


@dataclass(frozen=True, repr=False)
class CheckResult(Generic[S]):
    """What `check` found. It is true only if every state was visited and nothing was violated.

    >>> result = check([0], nondet(lambda n: (n + 1) % 4), invariants={"small": lambda n: n < 2})
    >>> result.ok, result.violated, result.trace
    (False, 'small', [0, 1, 2])
    """

    complete: bool
    states: int
    depth: int
    violated: str | None
    trace: list[S]
    _story: str = field(default="", compare=False)

    @property
    def ok(self) -> bool:
        """Whether the check was complete and found nothing wrong.

        >>> check([0], nondet(lambda n: n + 1), max_states=10).ok
        False
        """
        return self.complete and self.violated is None

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        extent, steps = f"{self.states:,} states, to depth {self.depth}", len(self.trace) - 1
        if self.violated is None:
            return f"ok: {extent}" if self.complete else f"incomplete: a limit stopped the check at {extent}"
        if not self.trace:
            return f"no state meets {self.violated!r}: {extent}"
        problem = "deadlock" if self.violated == "deadlock" else f"{self.violated!r} is violated"
        return f"{problem} after {steps} step{'s' * (steps != 1)}:\n{self._story}"


def check(
    init: Iterable[S],
    step: Callable[[S], Any],
    invariants: Predicates[S] = (),
    final: Callable[[S], object] | None = None,
    reachable: Predicates[S] = (),
    key: Callable[[S], Hashable] | None = None,
    max_states: int | None = None,
    progress: bool | float = False,
) -> CheckResult[S]:
    """Visit each state that the program `step(state)` can reach from those in `init`, once.

    Every state must meet the `invariants`, and some state each of `reachable`. If `final` is given, a
    state with no step must be final. States with an equal `key` count as one. `progress` is
    True for a live display, or the delay that `Search.progress` takes.

    >>> @nondet
    ... def step(hour):
    ...     return (hour + (yield choice([1, 5]))) % 12
    >>> check([0], step, invariants={"on the dial": lambda hour: hour < 12})
    ok: 12 states, to depth 5
    """
    if max_states is not None and not (isinstance(max_states, int) and max_states > 0):
        raise misuse(f"max_states must be a whole number above 0, not {show(max_states)}")
    if not callable(step) or isinstance(step, Search):
        raise misuse(f"step must be a program that takes a state, not {show(step)}")
    if inspect.isgeneratorfunction(step):
        step = nondet(step)
    _named([final] if final else [])
    checking = _Check(step, _named(invariants), final, _named(reachable), key, max_states or math.inf)
    with display(checking.reading, 0 if progress is True else progress) if progress else nullcontext():
        return checking.run(_initial(init))


def _named(predicates: Any) -> dict[str, Callable[[Any], object]]:
    if not isinstance(predicates, Mapping):
        listed = [predicates] if callable(predicates) else list(predicates)
        names = list(map(name_of, listed))
        predicates = {f"{n} {i + 1}" if names.count(n) > 1 else n: listed[i] for i, n in enumerate(names)}
    for name, predicate in predicates.items():
        inner = inspect.unwrap(predicate) if callable(predicate) else None
        if inner is None or inspect.isgeneratorfunction(inner) or inspect.iscoroutinefunction(inner):
            raise misuse(f"the predicate {name!r} must be a plain function that takes a state")
    return dict(predicates)


def _initial(init: Any) -> Iterable[Any]:
    if isinstance(init, tuple | frozenset | str | bytes | Mapping) or not isinstance(init, Iterable):
        raise misuse(f"init must be a list of states, and {show(init)} may be one state: write [state]")
    if isinstance(init, set):
        try:
            return nondet(lambda: choose(init))().all()  # This order is the same in every process.
        except UsageError:
            pass
    return init


@dataclass
class _Progress:
    """What the search of a level reads of its check.

    No program changes this, and all that the check adds has come from `step`. So the compiled engine may treat it
    as a constant, and need not look through every state again for each level.
    """

    __nondet_constant__ = True

    parents: dict[Any, Any]
    level: list[Any]


class _Check:
    """One run of `check`: the states found so far, and the rules to judge new ones by."""

    def __init__(
        self,
        step: Callable[[Any], Any],
        invariants: dict[str, Callable[[Any], object]],
        final: Callable[[Any], object] | None,
        unmet: dict[str, Callable[[Any], object]],
        key: Callable[[Any], Hashable] | None,
        max_states: float,
    ) -> None:
        self.step, self.invariants, self.final, self.unmet = step, invariants, final, unmet
        self.key, self.max_states = key, max_states
        self.parents: dict[Any, Any] = {}
        """By key, the state from which each state was first reached."""
        self.progress = _Progress(self.parents, [])
        self.at = _INITIAL
        """The state that the model's code is working on."""
        self.at_once = True
        """Whether a whole level can be expanded by one search."""
        self.depth = self.expanded = 0

    def reading(self) -> Reading:
        """The share is of the states found so far, so it runs ahead of the truth."""
        states = len(self.parents)
        return Reading(
            f"{states:,} states, depth {self.depth}", states, self.expanded / states if states else None
        )

    def successors(self, state: Any) -> Search[Any]:
        search = self.step(state)
        if not isinstance(search, Search):
            raise misuse(f"step must be a program, but it gave {show(search)}: decorate it with @nondet")
        return search

    def run(self, initial: Iterable[Any]) -> CheckResult[Any]:
        level: list[Any] = []
        try:
            result = self.admit(initial, _INITIAL, level)
            if not level:
                raise misuse("init has no states, so there is nothing to check")
            while level and result is None:
                (result, level), done = self.expand(level), len(level)
                self.expanded += done
        except Exception as error:
            if self.at is not _INITIAL:
                with suppress(KeyError):  # A state that the step has changed no longer has its key.
                    error.add_note(
                        f"nondet: in the last state of this trace:\n{self.story(self.trace(self.at))}"
                    )
            raise
        return self.result(True, next(iter(self.unmet), None)) if result is None else result

    def expand(self, level: list[Any]) -> tuple[CheckResult[Any] | None, list[Any]]:
        """Take every step from one level. Return a result if that ends the check, and the next level."""
        following: list[Any] = []
        moved = bytearray(len(level))
        # Only a search of its own notices a step that changes its state, as one with a list in it could be.
        self.at_once = self.at_once and (self.key is None or _are_hashable(level))
        result = self.expand_at_once(level, following, moved) if self.at_once else None
        for number, state in enumerate(() if self.at_once else level):
            if result is not None:
                break
            self.at = state
            with self.successors(state).run() as run:
                result = self.admit(run, state, following)
                moved[number] = run.stats.solutions > 0
            if result is None and not run.complete:
                result = self.result(False, None)
        # A deadlock on this level has a shorter trace than anything on the next.
        for state, has_step in zip(level, moved, strict=True):
            if self.final is None or has_step:
                continue
            self.at = state
            if not self.successors(state).exists() and not _is_true(self.final(state), "final"):
                return self.result(False, "deadlock", state), following
        return result, following

    def expand_at_once(
        self, level: list[Any], following: list[Any], moved: bytearray
    ) -> CheckResult[Any] | None:
        """Starting a search costs more than most steps do, so run one for a whole level.

        If anything goes wrong, or the step uses `visit`, clear `at_once`, so that each state gets its own.
        """
        step, progress = self.step, self.progress
        # A step to a known state can be dropped at once, unless it rules out a deadlock, or only a key would show it.
        wants_all = self.final is not None or self.key is not None
        progress.level = level

        def new_states() -> Nondet[tuple[int, Any]]:
            number = yield choice(range(len(progress.level)))
            after = yield step(progress.level[number])
            require(wants_all or after not in progress.parents)
            return number, after

        self.at = level[0]
        run = batch(new_states, like=self.successors(level[0])).run()
        while True:
            try:
                number, after = next(run)
            except StopIteration:
                return None
            except Exception:
                self.at_once = False
                return None
            moved[number] = True
            if (result := self.admit((after,), level[number], following)) is not None:
                return result

    def admit(self, states: Iterable[Any], parent: Any, following: list[Any]) -> CheckResult[Any] | None:
        """Add and judge the states that are new. Return a result if that ends the check."""
        for state in states:
            identity = state if self.key is None else self.key(state)
            if self.is_known(identity):
                continue
            if state is None and parent is not _INITIAL:
                raise misuse("step returned None. Return a state, or `yield fail` where there is no step")
            if len(self.parents) >= self.max_states:
                return self.result(False, None)
            if parent is _INITIAL:
                _check_comparable(identity)
            elif not following:
                self.depth += 1
            self.parents[identity] = parent
            following.append(state)
            self.at = state
            if (violated := self.judge(state)) is not None:
                return self.result(False, violated, state)
            self.at = parent
        return None

    def is_known(self, identity: Hashable) -> bool:
        try:
            hash(identity)  # `in` alone would let a set by.
            return identity in self.parents
        except TypeError as error:
            raise misuse(
                f"{'a key' if self.key else 'a state'} must be hashable, and {show(identity)} is not. Use tuples "
                "for lists, frozensets for sets, and named tuples or frozen dataclasses for records"
            ) from error

    def judge(self, state: Any) -> str | None:
        """Return the name of an invariant that a new state violates, and tick off the goals that it meets."""
        for name, holds in self.invariants.items():
            if (verdict := holds(state)) is not True and not _is_true(verdict, name):
                return name
        if self.unmet:
            self.unmet = {
                name: meets for name, meets in self.unmet.items() if not _is_true(meets(state), name)
            }
        return None

    def trace(self, state: Any) -> list[Any]:
        states = []
        while state is not _INITIAL:
            states.append(state)
            state = self.parents[state if self.key is None else self.key(state)]
        return states[::-1]

    def story(self, trace: list[Any]) -> str:
        return narrate(trace, self.successors)

    def result(self, complete: bool, violated: str | None, last: Any = _INITIAL) -> CheckResult[Any]:
        trace = self.trace(last)
        return CheckResult(complete, len(self.parents), self.depth, violated, trace, self.story(trace))


def _are_hashable(states: list[Any]) -> bool:
    try:
        hash(tuple(states))
    except TypeError:
        return False
    return True


def _check_comparable(state: object) -> None:
    by_identity = type(state).__eq__ is object.__eq__ and hasattr(state, "__dict__")
    if by_identity and not isinstance(state, enum.Enum | type) and not callable(state):
        raise misuse(
            f"no two {type(state).__name__} states are ever equal: make it a named tuple or frozen dataclass"
        )


def _is_true(verdict: object, name: str) -> bool:
    if isinstance(verdict, Iterator):
        raise misuse(
            f"the predicate {name!r} gave an iterator, which is always true. Is all() or any() missing?"
        )
    return bool(verdict)
