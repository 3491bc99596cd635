"""A check on the compiler: now and then, replay the way to a choice, and compare that with the restored state."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from time import perf_counter
from types import FunctionType
from typing import Any, NamedTuple

from nondet.base.classes import ATOMS
from nondet.base.errors import ReplayError
from nondet.base.formatting import name_of, show, show_path
from nondet.base.layers import SET, Unbound
from nondet.base.locations import in_library
from nondet.base.plain import in_order
from nondet.compiler.restoring.mutability import Immutable, Restorable, mutability
from nondet.compiler.restoring.snapshot import Refusal
from nondet.compiler.restoring.state import State
from nondet.compiler.sites import Paused, users_line
from nondet.engine.context import Context
from nondet.engine.instructions import Call, hosted_by
from nondet.engine.plugins import AtChoices, Plugin
from nondet.engine.points import ChoicePoint
from nondet.engine.records import oldest_last
from nondet.engine.replay import Replay
from nondet.engine.replay.follow import Prefix

IS_ON = True
"""The fuzzer turns the check off, so that it tests the compiler alone."""
_GROWTH = 1.4
"""How much longer each gap between a program's samples is than the last, in nodes."""
_SHARE_OF_TIME = 0.02
_FREE_SECONDS = 0.005
"""What a program's first samples may take, before they have to be earned by searching."""
_MOST_TOKENS = 20_000
_NEVER = 2**29
"""A gap that is as good as endless, and keeps the comparison before each node among small integers."""
_OPTIONS = "the options"


@dataclass
class _History:
    """How one program has been sampled so far, in all its searches."""

    gap: float = 1
    searches: int = 0
    seconds_left: float = _FREE_SECONDS
    seconds_a_sample: float = 0


@lru_cache(maxsize=1024)
def _history_of(program: object) -> _History:
    return _History()


class _Seen(NamedTuple):
    """A value as it was at one moment."""

    tokens: list[Any]
    text: str | None


_View = dict[tuple[int, str], _Seen]
"""The options and the variables at a choice. Each has the depth of its call, from the innermost, and its name."""


class _Arrived(BaseException):
    """Stops a replay at the choice, so that no code after it runs a second time."""


class ReplayCheck(Plugin):
    """Samples the restores of one search, densely at first, and within a small share of the time."""

    def __init__(self, call: Call, context: Context, state: State) -> None:
        self._call, self._context, self._state = call, context, state
        self._history = history = _history_of(getattr(call.function, "__code__", None))
        history.searches += 1
        # A search that is shorter than the gap is sampled with a chance in proportion to its length.
        self.due = int(history.gap * (history.searches * 0.618 % 1)) if IS_ON else _NEVER
        self._earned_until = perf_counter()

    def expect(self, seconds: float) -> None:
        """Learn how long the program takes to reach its first choice, which is the least that a sample can take."""
        self._history.seconds_a_sample = max(seconds, self._history.seconds_a_sample / 2)
        self._earned_until = perf_counter()

    def sample(self, point: ChoicePoint, paused: Paused) -> None:
        """Compare a point that has just been restored with a replay, if there is time for that."""
        history, nodes, started = self._history, self._context.nodes, perf_counter()
        history.seconds_left += _SHARE_OF_TIME * (started - self._earned_until)
        # Even to ask has a price, since the choices in progress have to become choice points.
        wait: float = nodes + 1000
        if point.stream is not None:  # Its iterator has moved on, so no replay would be in the same state.
            wait = 1 + nodes // 4
        elif history.seconds_left >= history.seconds_a_sample:
            self._compare(point, paused)
            history.seconds_a_sample = perf_counter() - started
            history.seconds_left -= 2 * history.seconds_a_sample
            history.gap = wait = min(history.gap * _GROWTH, _NEVER)
        self._earned_until = perf_counter()
        self.due = nodes + int(max(wait, history.gap))
        self._context.request_check()

    def _compare(self, point: ChoicePoint, paused: Paused) -> None:
        calls = [
            each.variables(self._state.snapshots.is_fixed)
            for each in paused.activations()
            if not in_library(each.site.location.file)
        ]
        restored = self._view(point, calls, None)
        path = tuple(above.index for above in point.lineage()[1:])
        try:
            replayed, alive = self._replay(point, path, paused, restored)
            if not (
                different := [key for key, seen in replayed.items() if seen.tokens != restored[key].tokens]
            ):
                return
            again, alive = self._replay(point, path, paused, restored), alive
        except Refusal:
            return
        for key in different:
            # A variable that differs between two replays, such as the time, shows nothing about the compiler.
            if key[1] == _OPTIONS or again[0].get(key, replayed[key]).tokens == replayed[key].tokens:
                what = key[1] if key[1] == _OPTIONS else f"the variable {key[1]!r}"
                here, there = restored[key].text, replayed[key].text
                is_shown = here is not None and there is not None and here != there
                problem = (
                    f"{what}: {here}, where a replay has {there}" if is_shown else f"{what} unlike a replay's"
                )
                raise self._error(path, paused, problem)

    def _replay(
        self, point: ChoicePoint, path: tuple[int, ...], paused: Paused, restored: _View
    ) -> tuple[_View, object]:
        """Return what a replay has at the choice. Its objects come too, so that no later replay gets their ids."""
        context = self._context.aside()
        context.journal.script = oldest_last(point.ledger.records)
        engine, found = Replay(self._call, context), []

        def look(reached: ChoicePoint) -> None:
            reached.list_options(len(point.options))  # A plug-in of the search has done the same.
            calls = list(_locals_of(engine.live_generators()))
            found.append((self._view(reached, calls, restored), calls))
            raise _Arrived

        context.attach(Prefix(path))
        context.attach(AtChoices(look, len(path)))
        self._context.replayed += len(path)
        try:
            with self._state.set_aside([*paused.roots(), point.options]), hosted_by(context):
                next(engine.explore(context.new_pass(), len(path) + 1), None)
        except _Arrived:
            return found[0]
        except Refusal:
            raise
        except Exception as error:
            raise self._error(
                path, paused, f"a choice, where a replay raises {type(error).__name__}"
            ) from error
        raise self._error(path, paused, "a choice, which a replay does not reach")

    def _view(self, point: ChoicePoint, calls: list[dict[str, Any]], like: _View | None) -> _View:
        """Describe the options and the variables; or only those that are in another view."""
        values = {
            (depth, name): value for depth, names in enumerate(calls[:16]) for name, value in names.items()
        }
        values = {key: value for key, value in values.items() if key[1][0] != "$"} | {
            (0, _OPTIONS): point.options
        }
        keys = values if like is None else [key for key in like if key in values]
        tokens = {key: list(islice(self._tokens(values[key]), _MOST_TOKENS)) for key in keys}
        return {key: _Seen(tokens[key], _shown(values[key], tokens[key])) for key in keys}

    def _tokens(self, top: Any) -> Iterator[Any]:
        """Spell out a value, breadth first, in terms that do not depend on which run has made it."""
        pending, numbers = [top], dict[int, int]()
        for value in pending:
            cls = type(value)
            kind = mutability(cls)
            if cls in ATOMS:
                yield cls, repr(value) if cls in (float, complex) else value
            elif cls is FunctionType or issubclass(cls, type | enum.Enum) or value is Unbound:
                yield value.name if issubclass(cls, enum.Enum) else name_of(value)
            elif id(value) in numbers or self._state.is_guarded(value):
                yield numbers.get(id(value), id(value))
            else:
                if type(kind) is Restorable:
                    numbers[id(value)] = len(numbers)
                parts = _parts(value, kind)
                yield cls.__name__, len(parts)
                pending += parts[: max(_MOST_TOKENS - len(pending), 0)]

    def _error(self, path: tuple[int, ...], paused: Paused, problem: str) -> ReplayError:
        return ReplayError(
            f"on the path {show_path(path)}, the compiled engine has restored {problem}. "
            "Likely causes: state that the program keeps in a global, which is not restored; the order of a set; "
            "randomness. Keep such state in locals, or leave out compiled=True",
            users_line(paused.activations()),
        )


def _shown(value: Any, tokens: list[Any]) -> str | None:
    """Only built-in data is shown, since the `__repr__` of anything else would be one more call of the user's code."""
    classes = {token[0] for token in tokens if type(token) is tuple}
    return show(value) if classes <= {*ATOMS, "list", "tuple", "set", "frozenset", "dict", "deque"} else None


def _parts(value: Any, kind: object) -> list[Any]:
    if issubclass(type(value), set | frozenset):
        members = SET.read(value) if issubclass(type(value), set) else list(frozenset.__iter__(value))
        return list(in_order(members) or [None] * len(members))
    if type(kind) is Restorable:
        return [part for layer in kind.layers for part in layer.read(value)]
    return list(kind.parts(value)) if type(kind) is Immutable else []


def _locals_of(stack: Sequence[Any]) -> Iterator[dict[str, Any]]:
    """Give the locals of the user's generators, the innermost first."""
    for generator in reversed(stack):
        frames = []
        while (frame := getattr(generator, "gi_frame", None)) is not None:
            frames += [] if in_library(frame.f_code.co_filename) else [frame]
            generator = generator.gi_yieldfrom
        yield from (dict(frame.f_locals) for frame in reversed(frames))
