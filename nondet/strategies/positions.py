"""Where a depth-first search has got to, and how another goes on from there.

Users store positions, so what `Position.decoded` accepts today it must accept, with the same meaning, for ever.
"""

import enum
import inspect
import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import cached_property, partial
from itertools import count, pairwise
from time import monotonic
from typing import NamedTuple

from nondet.base.errors import ReplayError, misuse
from nondet.base.formatting import show
from nondet.base.locations import caller
from nondet.base.outline import outline
from nondet.engine.context import Context
from nondet.engine.instructions import Call
from nondet.engine.ledger import Cost
from nondet.engine.plugins import Plugin
from nondet.engine.points import ENDLESS, ChoicePoint, Leaf
from nondet.strategies.descent import Descent

_SECONDS_BETWEEN_MARKS = 0.05
"""About this much work is done again after a Ctrl-C."""
_HALF_SEED = 2**32
"""A seed is written as two numbers, since readers of JSON may round one of 64 bits."""


def _checksum(numbers: Iterable[int]) -> int:
    return zlib.crc32(",".join(map(str, numbers)).encode()) % 1_000_000


class Place(NamedTuple):
    """A node that has not been tried: the rank taken at each choice on its way, and its own."""

    ranks: tuple[int, ...] = ()
    shape: int = 0
    """A checksum of how many options each of those choices has."""

    @staticmethod
    def of(ranks: Iterable[int], sizes: Iterable[int]) -> "Place":
        return Place(tuple(ranks), _checksum(0 if size == ENDLESS else size for size in sizes))


class _Has(enum.IntFlag):
    """The first number of an encoded position says which others come before those of its place."""

    SEED = 1
    SKIP = 2
    DEPTH = 4
    BOUND = 8
    CUT = 16
    IMPROVING = 32
    END = 64
    ARGUMENTS = 128


class Position(NamedTuple):
    """What `Run.position` stands for: the solutions from a place on, but for the first few."""

    place: Place = Place()
    skip: int = 0
    """How many solutions from the place on have been given."""
    is_at_end: bool = False
    seed: int | None = None
    depth: int | None = None
    """The limit on depth."""
    has_cut: bool = False
    """Whether that limit has left anything out."""
    is_improving: bool = False
    bound: Cost | None = None
    arguments: int | None = None
    """A checksum of those of the search. Not every stored position has one."""

    def encoded(self) -> tuple[int, ...]:
        """Return the flags, the numbers that they announce, the place, and a checksum of all that."""
        fields = {
            _Has.SEED: None if self.seed is None else divmod(self.seed, _HALF_SEED),
            _Has.SKIP: (self.skip,) if self.skip else None,
            _Has.DEPTH: None if self.depth is None else (self.depth,),
            _Has.BOUND: None if self.bound in (None, math.inf) else _ratio(self.bound),
            _Has.ARGUMENTS: None if self.arguments is None else (self.arguments,),
            _Has.CUT: () if self.has_cut else None,
            _Has.IMPROVING: () if self.is_improving else None,
            _Has.END: () if self.is_at_end else None,
        }
        numbers = [sum(flag.value for flag, field in fields.items() if field is not None)]
        numbers += [number for field in fields.values() for number in field or ()]
        numbers += [*self.place.ranks, self.place.shape]
        return (*numbers, _checksum(numbers))

    @staticmethod
    def decoded(given: Iterable[int]) -> "Position | None":
        """Return None for an empty tuple, which stands for the start of any search."""
        numbers = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [-1]
        if not numbers:
            return None
        if len(numbers) < 3 or set(map(type, numbers)) != {int} or numbers[-1] != _checksum(numbers[:-1]):
            raise misuse(f"a position has to be whole and unchanged, as a run gave it, unlike {show(given)}")
        has, rest = _Has(numbers[0]), iter(numbers[1:-2])
        seed = next(rest) * _HALF_SEED + next(rest) if _Has.SEED in has else None
        skip = next(rest) if _Has.SKIP in has else 0
        depth = next(rest) if _Has.DEPTH in has else None
        bound = Fraction(next(rest), next(rest)) if _Has.BOUND in has else None
        arguments = next(rest) if _Has.ARGUMENTS in has else None
        place = Place(tuple(rest), numbers[-2])
        return Position(
            place,
            skip,
            _Has.END in has,
            seed,
            depth,
            _Has.CUT in has,
            _Has.IMPROVING in has,
            bound,
            arguments,
        )

    def check_fit(self, call: Call, seed: int | None, depth: int | None) -> None:
        """Raise unless a search with these arguments and modifiers has the same solutions in the same order."""
        if self.arguments is not None and self.arguments != _checksum_of_arguments(call):
            raise ReplayError(
                "this position comes from a search with other arguments, so it would skip solutions. If they differ "
                f"only in what the program never reads, write after({self._replace(arguments=None).encoded()})",
                caller(),
            )
        if seed != self.seed:
            raise misuse("a position fixes the order of the search, so no other order can follow after()")
        if depth != self.depth and (self.has_cut or self.skip):
            wanted = "no limit on depth" if self.depth is None else f"limit(depth={self.depth})"
            raise misuse(f"this position holds only for the search that it comes from, which had {wanted}")


def _checksum_of_arguments(call: Call) -> int:
    """It is the same in every process, and whether an argument is given by position, by keyword or by default."""
    try:
        bound = inspect.signature(call.function).bind(*call.args, **call.kwargs)
    except (TypeError, ValueError):  # The search says so itself, or the function has no signature.
        return 0
    bound.apply_defaults()
    return zlib.crc32(outline([*bound.arguments.values()], 8, without_caches=True).encode(errors="replace"))


def _ratio(cost: Cost) -> tuple[int, int]:
    try:
        numerator, denominator = Fraction(cost).as_integer_ratio()
    except (TypeError, OverflowError):
        raise misuse(f"a position cannot hold the cost {show(cost)}") from None
    return int(numerator), int(denominator)


def _place_before(point: ChoicePoint, rank: int) -> Place:
    """Only what never changes of the choice points is read, so the search may have moved on."""
    points = point.lineage()
    above = [_rank_of(parent, child.index) for parent, child in pairwise(points)]
    return Place.of([*above, rank], (point.size for point in points))


def _rank_of(point: ChoicePoint, index: int) -> int:
    if point.order is None:
        return index
    return next(rank for rank in count() if point.index_at(rank) == index)


class _Mark(NamedTuple):
    """A place that the search has passed, which is worked out only if it is asked for."""

    place: Callable[[], Place]
    solutions: int
    """How many solutions the consumer had got when the search came to that place. It is negative while skipping."""


class Bookmark(Plugin):
    """Keeps the position of one iteration.

    The search is marked only now and then, and the solutions since are counted. So the inner loop keeps no
    position. A mark is replaced in one assignment, so the position is right wherever Ctrl-C strikes.
    """

    due = 0

    def __init__(self, call: Call, start: Position, context: Context) -> None:
        self._call, self._start, self._context = call, start, context
        self.to_skip = start.skip
        """How many more solutions an earlier iteration has given already."""
        self._mark = _Mark(lambda: start.place, -start.skip)
        self._stride, self._marked_at = 1, monotonic()

    def on_check(self, point: ChoicePoint) -> None:
        """Mark the node, and ask for the next check after as many nodes as take a short time."""
        if (nodes := self._context.nodes) >= self.due:
            now = monotonic()
            is_quick = now - self._marked_at < _SECONDS_BETWEEN_MARKS / 2
            self._stride, self._marked_at = self._stride * 4 if is_quick else self._stride // 2 + 1, now
            self.due = nodes + self._stride
        self.move(partial(_place_before, point, point.next))

    def move(self, place: Callable[[], Place]) -> None:
        """Mark a place before which every solution has been given or skipped, and no later one."""
        self._mark = _Mark(place, self._context.solutions - self.to_skip)

    @cached_property
    def _arguments(self) -> int:
        return _checksum_of_arguments(self._call)

    def position(self, is_at_end: bool) -> Position:
        context, start = self._context, self._start
        if (hidden := hidden_state(context)) is not None:
            raise misuse(f"this run has no position, since one cannot hold {hidden}")
        bounds = [bound for bound in (context.bound.best, start.bound) if bound is not None]
        common = start._replace(
            arguments=self._arguments,
            has_cut=context.budget.has_cut,
            is_improving=context.bound.optimizing,
            bound=min(bounds, default=None),
        )
        if is_at_end or start.is_at_end:
            return common._replace(place=Place(), skip=0, is_at_end=True)
        if (leaf := context.leaf and context.leaf.latest) is not None and leaf.depth:
            return common._replace(
                place=_place_before(leaf.point, _rank_of(leaf.point, leaf.index) + 1), skip=0
            )
        place, solutions = self._mark
        # The bound of an improving search leaves out what has been given.
        return common._replace(
            place=place(), skip=0 if context.bound.optimizing else context.solutions - solutions
        )


def hidden_state(context: Context) -> str | None:
    """Return what an iteration knows that decides the solutions to come, and that no position holds."""
    if context.visits.is_used:
        return "the keys that visit() has seen"
    if not context.journal.is_repeatable:
        return "what record() has given. Make the call before the search, and pass its result in"
    return next(filter(None, [plugin.hidden_state for plugin in context.plugins.all]), None)


class _Resumption(Descent):
    """Leads a search down to a place, and checks that the choices on the way are as they were."""

    def __init__(self, place: Place, context: Context) -> None:
        super().__init__(place.ranks)
        self._place, self._context = place, context
        self._has_ended = False

    def meet(self, point: ChoicePoint) -> None:
        if self.ranks[point.depth] > point.stop:
            raise _misfit()
        if self._has_arrived and Place.of(self.ranks, (each.size for each in self.points)) != self._place:
            raise _misfit()

    @property
    def _has_arrived(self) -> bool:
        return len(self.points) == len(self.ranks)

    def on_check(self, point: ChoicePoint) -> bool:
        """The way down counts as replay, with its tabled calls, or a limit might never let the search get further."""
        if self.leads_down(point, point.next):
            self._context.nodes = 0
            return True
        self.end()
        return False

    def end(self) -> None:
        """Check that the way down has not ended early, unless a bound or a limit explains that."""
        if self._has_ended:
            return
        context = self._context
        is_explained = context.bound.cost is not None or context.budget.left_out is not None
        if not (self._has_arrived or is_explained):
            raise _misfit()
        self._has_ended = True
        context.plugins.remove(self)


def resumed(leaves: Iterator[Leaf], place: Place, context: Context) -> Iterator[Leaf]:
    """Give the leaves of a depth-first search, which has not begun, from a place on."""
    resumption, bookmark = context.attach(_Resumption(place, context)), context.plugins.find(Bookmark)
    for leaf in leaves:
        resumption.end()
        if bookmark is not None and bookmark.to_skip:
            bookmark.to_skip -= 1
        else:
            yield leaf
    resumption.end()


def _misfit() -> ReplayError:
    return ReplayError(
        "the position does not fit the search: the choices on its way are not as they were. "
        "Have the program or its arguments changed?"
    )
