"""Tabled calls and their answers."""

from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from nondet.base.errors import LimitReached, UsageError, locate
from nondet.base.formatting import show, show_call
from nondet.base.locations import defined_at, raised_at
from nondet.base.plain import is_plain
from nondet.engine.instructions import Call
from nondet.engine.ledger import Cost
from nondet.engine.plugins import Plugin

UNMISTAKABLE = frozenset({int, str, tuple, frozenset, type(None)})
"""No value of one of these classes equals a value of another."""
_MOST_CALLS_SHOWN = 4


class _Endless:
    """The number of derivations where a cycle allows ever more. `math.inf` would overflow beside a large int."""

    def _absorb(self, other: object) -> "_Endless":
        return self

    __add__ = __radd__ = __mul__ = __rmul__ = _absorb


ENDLESS_WAYS = _Endless()
Ways: TypeAlias = Any
"""A whole number, `ENDLESS_WAYS`, or a `Chance`."""


class Tables(Plugin):
    """What an iteration knows of its tabled calls. The first such call attaches this."""

    comes_along = True

    def __init__(
        self,
        entries: dict[Hashable, Any] | None = None,
        counts_ways: bool = False,
        weigher: Plugin | None = None,
    ) -> None:
        self.entries = {} if entries is None else entries
        """By its key, the list of the answers of each finished call. An unfinished call has something else."""
        self.offers: dict[Hashable, Any] = {}
        """The options of each call that an untabled program has made."""
        self.counts_ways = counts_ways
        self.weigher = weigher
        """If there is one, each way counts for as much as its chance."""


class Answer:
    """A distinct result of a call, with its least cost and its number of derivations.

    Until the call is finished, those count only the derivations that rest on finished calls alone.
    """

    __slots__ = ("cost", "value", "ways")

    def __init__(self, value: Any, cost: Cost, ways: Ways) -> None:
        """The cost is None while there is no such derivation."""
        self.value, self.cost, self.ways = value, cost, ways


class Derivation(NamedTuple):
    """A branch that has given an answer, and has used answers of unfinished calls for that."""

    answer: Answer
    premises: list[Answer]
    cost: Cost
    ways: Ways
    """These two leave the premises out."""


class TabledCall(Call):
    """What calling a tabled program gives, so long as no modifier is applied to it."""

    __slots__ = ()


class Goal(NamedTuple):
    """The undecorated function of a tabled program, and its arguments."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __str__(self) -> str:
        return show_call(*self)

    @property
    def activity(self) -> str:
        return f"the tabled call {self} was being searched"

    def unhashable(self) -> UsageError:
        return UsageError(
            f"the arguments of a tabled program must be hashable, and those of {self} are not. "
            "Use tuples for lists and frozensets for sets, or keep what never changes outside the arguments"
        )

    def check_result(self, value: object) -> None:
        if not is_plain(value):
            raise UsageError(
                f"{self} returned {show(value)}, but all the callers of a tabled program share its results, so "
                "those must be plain values. Use tuples for lists, frozensets for sets, and frozen dataclasses",
                defined_at(self.function),
            )


def key_of(goal: tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]) -> Hashable:
    """The classes are part of a key where they matter, since a program may tell 1 from 1.0 and from True."""
    function, args, kwargs = goal
    for argument in args:
        if type(argument) not in UNMISTAKABLE:
            break
    else:
        if not kwargs:
            return function, args
    values = (*args, *kwargs.values())
    return function, values, tuple(kwargs), tuple(map(type, values))


def too_many_calls(most: int) -> LimitReached:
    return LimitReached(
        f"over {most:,} tabled calls wait for each other, so the recursion may never end. "
        "A limit(depth=...) above that number raises this guard"
    )


def blame(error: BaseException, goals: Iterable[Goal]) -> None:
    """Add to an error the tabled calls that it comes from, the innermost first."""
    if isinstance(error, Exception):
        shown = list(islice(goals, _MOST_CALLS_SHOWN))
        locate(error, raised_at(error.__traceback__), defined_at(shown[0].function))
        error.add_note(f"nondet: in the tabled call {', from '.join(map(str, shown))}")
