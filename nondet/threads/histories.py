"""Judge what concurrent calls have given, against what the same calls give one at a time.

This is the test of Herlihy and Wing (1990), used as Lincheck does (Koval and others, 2023). A *scenario* says which
calls each thread or task makes. Its *history* has their starts and ends in order, with their results.
"""

import inspect
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property, lru_cache
from io import IOBase
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from more_itertools import distinct_permutations, unique_everseen

from nondet.base.errors import NondetError, misuse
from nondet.base.formatting import show
from nondet.base.numbers import whole
from nondet.base.outline import outline
from nondet.base.plain import is_plain
from nondet.engine.plugins import Plugin, Schedule
from nondet.engine.points import ChoicePoint
from nondet.search.program import nondet
from nondet.threads.controlled import running
from nondet.threads.primitives import REAL
from nondet.world.branch import Branch

Names: TypeAlias = tuple[str, ...]
_SLIPS = (AttributeError, NameError, TypeError, NondetError)
"""A call that raises one of these even on its own is a mistake in the test, and would pass for ever."""
_MOST_ORDERS_SHOWN = 6


class Result(NamedTuple):
    """How a call has ended. Objects are new in each run, so they are compared by their fields at that moment."""

    key: object
    text: str
    same_as: object = None
    """The object, if it equals no other. Then it also matters which of the results are the same one."""
    is_long: bool = False
    """Whether the call has taken a second or more."""

    @staticmethod
    def of(value: object, subject: object) -> "Result":
        if value is subject:
            return Result(Result, "the object itself")
        if inspect.iscoroutine(value):
            value.close()
            raise misuse("an operation gave a coroutine, which no thread awaits: use aio.linearizable")
        if isinstance(value, Iterator) and not isinstance(value, IOBase):
            raise misuse("an operation gave an iterator, whose items nobody would compare: wrap it in list()")
        if is_plain(value):
            return Result((value,), show(value))
        return Result(outline(value), show(value), value if type(value).__eq__ is object.__eq__ else None)

    @staticmethod
    def raised(error: Exception, is_alone: bool) -> "Result":
        if isinstance(error, _SLIPS if is_alone else NondetError):
            raise error
        return Result(type(error).__qualname__, f"raises {type(error).__name__}")


Run: TypeAlias = tuple[Result, ...]
"""The results of calls one at a time, and then that of `observe`. It stops short at a call that blocks."""


@dataclass(eq=False)
class Call:
    """One of a scenario's."""

    caller: int
    name: str
    result: Result | None = None


class _Runs(Plugin):
    """The runs one at a time, which are made once for each choice of a scenario, since the model may differ by path."""

    def __init__(self) -> None:
        self.known: dict[tuple[ChoicePoint, Names], list[Run]] = {}


class History:
    """That of one scenario, which making this chooses."""

    def __init__(
        self, user: str, operations: Mapping[str, Any], shape: Sequence[int], in_turn: Callable[[Names], Run]
    ) -> None:
        """`in_turn` is a program that makes some calls one at a time, on a new model."""
        if running.thread is not None:
            raise misuse(f"{user} has to come before any thread is started")
        branch, scenarios = Branch(user), _scenarios(_checked_names(operations), _checked_shape(shape))
        branch.insist_on_replay()
        chosen = scenarios[branch.choose_for_program(tuple(scenarios), Schedule())]
        self.calls = [[Call(caller, name) for name in names] for caller, names in enumerate(chosen)]
        self.events: list[Call] = []
        """Each call is here once for its start, and once more for its end."""
        self.observed: Result | None = None
        context = branch.context
        known, point = (
            (context.plugins.find(_Runs) or context.attach(_Runs())).known,
            context.engine.latest_choice(),
        )
        self._orders: dict[tuple[Call, ...], list[Run]] = {}
        for order in self._interleavings():
            if (key := (point, tuple(call.name for call in order))) not in known:
                known[key] = _apart(nondet(in_turn)(key[1]).all)
            self._orders[order] = known[key]

    def _interleavings(self) -> Iterator[tuple[Call, ...]]:
        for callers in distinct_permutations(call.caller for calls in self.calls for call in calls):
            left = [iter(calls) for calls in self.calls]
            yield tuple(next(left[caller]) for caller in callers)

    @cached_property
    def has_long_call(self) -> bool:
        return any(result.is_long for runs in self._orders.values() for run in runs for result in run)

    @property
    def pending(self) -> list[Call]:
        return [call for call in self.events if call.result is None]

    def judge(self, unit: str) -> None:
        """Raise unless some order explains the history. `unit` is what makes the calls."""
        __tracebackhide__ = True
        stuck: list[Call | None] = [*self.pending] or [None]
        for blocked in stuck:
            if not any(
                self._explains(order, run, blocked) for order, runs in self._orders.items() for run in runs
            ):
                raise AssertionError(self._report(unit))

    def _explains(self, order: Sequence[Call], run: Run, blocked: Call | None) -> bool:
        ended = [call for call in self.events if call.result is not None]
        done = order[: len(ended) // 2]
        if set(done) != set(ended) or not self._keeps_time(done):
            return False
        if blocked is not None and order[len(done)] is not blocked:
            return False
        results = [call.result for call in done] + [self.observed] * (blocked is None)
        return _keys(run) == _keys([*filter(None, results)])

    def _keeps_time(self, order: Sequence[Call]) -> bool:
        """Tell whether each call comes after those that had ended before it began."""
        ends = {call: number for number, call in enumerate(self.events)}
        return all(
            ends[later] > self.events.index(call)
            for number, call in enumerate(order)
            for later in order[number + 1 :]
        )

    def _report(self, unit: str) -> str:
        rows = [[f"{unit} {number}" for number in range(1, len(self.calls) + 1)]]
        for number, call in enumerate(self.events):
            if call in self.events[:number]:
                text = f"{call.name} -> {call.result and call.result.text}"
            elif self.events[number + 1 : number + 2] != [call]:
                text = f"{call.name} starts" + ", and never ends" * (call.result is None)
            else:
                continue
            rows.append([text * (caller == call.caller) for caller in range(len(self.calls))])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        lines += [f"observe -> {self.observed.text}"] if self.observed and self.observed.text else []
        allowed = [
            _in_words(order, run)
            for order, runs in self._orders.items()
            if self._keeps_time([call for call in order if call.result is not None])
            for run in runs
        ]
        shown = [*unique_everseen(allowed)][:_MOST_ORDERS_SHOWN]
        return "\n  ".join(["no order of whole calls gives these results:", *lines]) + "\n  ".join(
            ["\nOne at a time, they give:", *shown]
        )


NOT_OBSERVED = Result(None, "")


def _keys(results: Sequence[Result]) -> list[object]:
    objects = [id(each.same_as) for each in results]
    return [(each.key, objects.index(id(each.same_as))) for each in results]


def _in_words(order: Sequence[Call], run: Run) -> str:
    names = [*(call.name for call in order), "observe"]
    words = [f"{name} -> {result.text}" for name, result in zip(names, run, strict=False) if result.text]
    return ", ".join(words if len(run) == len(names) else [*words, f"{names[len(run)]} blocks"])


def _checked_names(operations: Mapping[str, Any]) -> Names:
    if not (isinstance(operations, Mapping) and operations and all(map(callable, operations.values()))):
        raise misuse(
            f'operations is a dict of functions, such as {{"pop": lambda q: q.pop()}}, not {show(operations)}'
        )
    return tuple(operations)


def _checked_shape(shape: Sequence[int]) -> tuple[int, ...]:
    if not isinstance(shape, tuple | list) or len(shape) < 2:
        raise misuse(
            f"shape has the most calls of each of two or more threads, as (2, 1) does, unlike {show(shape)}"
        )
    return tuple(whole("each number in shape", most, least=1) for most in shape)


@lru_cache(maxsize=8)
def _scenarios(names: Names, shape: tuple[int, ...]) -> dict[str, tuple[Names, ...]]:
    """Return them by their titles, the smallest first. Those that only swap the threads count once."""
    sizes = sorted(product(*(range(most + 1) for most in shape)), key=sum)
    every = (
        calls
        for counts in sizes
        if sum(map(bool, counts)) > 1
        for calls in product(*(product(names, repeat=count) for count in counts if count))
    )
    distinct = unique_everseen(every, key=lambda calls: frozenset(Counter(calls).items()))
    return {" | ".join(", ".join(map(str, each)) for each in calls): calls for calls in distinct}


def _apart(search: Callable[[], list[Run]]) -> list[Run]:
    """Run a search in a real thread, where it meets neither this branch's world nor its event loop."""
    outcome: Future[list[Run]] = Future()

    def work() -> None:
        try:
            outcome.set_result(search())
        except BaseException as error:
            outcome.set_exception(error)

    REAL[threading.Thread]["start"](thread := threading.Thread(target=work, daemon=True))
    thread.join()
    return outcome.result()
