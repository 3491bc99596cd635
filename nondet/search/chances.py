"""How likely each result of a search is, and draws at random.

A draw runs the program forwards with random choices, and starts again from the top if that fails. Only so is the draw
unbiased. Where most attempts fail, a search that is small enough is listed instead, and the draws are made from that.
"""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from random import Random
from typing import Any, NamedTuple

from more_itertools import chunked, consume

from nondet.base.chances import Chance, Rounded
from nondet.base.errors import LimitReached, misuse
from nondet.base.formatting import show
from nondet.base.locations import caller
from nondet.base.plain import is_plain
from nondet.engine.budget import Budget
from nondet.engine.context import Context
from nondet.engine.interface import Engine, Strategy
from nondet.engine.points import ChoicePoint, Leaf
from nondet.engine.weights import Results, Weighted
from nondet.search.run import UNSETTLED, Run, Solution, detail, limit_reached
from nondet.search.settings import Settings
from nondet.strategies import dfs
from nondet.tabling.tables import ENDLESS_WAYS, Tables
from nondet.tabling.ways import Weigher, chance_to, ways_to

_FREE_FAILURES, _FAILURES_A_DRAW = 1000, 50
"""After more failed attempts than these, it is worth trying to list the search."""
_MOST_LISTED = 300_000
"""The nodes that such a try may take."""
_MOST_FRUITLESS = 2_000_000
"""With no limit set, drawing gives up after so many nodes with no solution."""
_CHUNK = 10_000

Start = Callable[[Settings, Context], Run[Any]]
"""Starts an iteration of one program, with its arguments."""


class Measured(NamedTuple):
    """A solution, with its chance or its number of ways. The leaf is good until the next solution is asked for."""

    value: Any
    measure: Chance
    leaf: Leaf


def measured(
    start: Start, settings: Settings, by_chance: bool, wants_values: bool = True
) -> Iterator[Measured]:
    """Give every solution, and then raise if there may be more."""
    if settings.improving or not settings.strategy.ends:
        raise misuse("this counts each solution once, so it cannot follow improving() or restarts()")
    if settings.start is not None and wants_values:
        raise misuse("after() leaves solutions out, so their shares would be wrong")
    settings = settings._replace(parallel=None, quiet=True, detailed=False)
    if by_chance:
        if settings.strategy.takes_guesses:  # This only finds out whether it leaves anything out.
            consume(measured(start, settings, by_chance=False, wants_values=False))
        settings = settings._replace(
            strategy=dfs, seed=None
        )  # A queue would keep its choices from the weigher.
    context = settings.context()
    weigher = context.attach(Weigher(settings.depth is not None)) if by_chance else None
    tables = context.attach(Tables(counts_ways=True, weigher=weigher))
    context.wants_values = wants_values
    with start(settings, context) as run:
        for value in run:
            leaf = context.leaf
            assert leaf is not None
            if by_chance:
                yield Measured(value, chance_to(leaf.latest), leaf)
            else:
                yield Measured(value, ways_to(leaf.latest) if tables.offers else 1, leaf)
    if context.visits.is_used and (tables.offers or wants_values):
        raise misuse(
            "visit() leaves out ways that would have to be counted: drop it, and use tabled=True instead"
        )
    if not run.complete:
        raise limit_reached(settings, context, UNSETTLED)


def totals(solutions: Iterable[Measured]) -> dict[Any, Chance]:
    found: dict[Any, Chance] = {}
    for value, measure, _ in solutions:
        try:
            known = found.get(value)
        except TypeError:
            raise misuse(
                f"a result has to be hashable to be counted, and {show(value)} is not. Return tuples for lists"
            ) from None
        found[value] = measure if known is None else known + measure
    return found


def normalized(chances: dict[Any, Chance]) -> dict[Any, Any]:
    whole = sum(chances.values())
    shares = {value: chance / whole for value, chance in chances.items()}
    return {value: float(share) for value, share in shares.items()} if type(whole) is Rounded else shares


class _Dice(Weigher):
    """Leaves each choice one option, drawn by its chance."""

    def __init__(self, random: Random) -> None:
        super().__init__(limits_depth=True)
        self._random = random
        self._thresholds: dict[int, list[float]] = {}
        """By the id of the results of a tabled call, which last as long as the iteration."""

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        super().on_choice(point, label)
        options, number = point.options, self._random.random
        if type(options) is Results:
            if id(options) not in self._thresholds:
                self._thresholds[id(options)] = [*map(float, accumulate(options.chances))]
            index = bisect(
                self._thresholds[id(options)], number()
            )  # What is left over is the call's chance to fail.
        elif isinstance(options, Weighted):
            [index] = self._random.choices(range(len(options)), [*map(float, options.chances)])
        else:
            index = self._random.randrange(len(options))
        point.order, point.stop = [index], int(index < len(options))


@dataclass(frozen=True)
class _Attempts(Strategy):
    """One branch in each pass, for as long as that is worth it."""

    is_patient: bool
    name, ends = "sample", False

    def __call__(self, engine: Engine, context: Context) -> Iterator[Leaf]:
        failures, last_success, budget = 0, 0, context.budget
        while self.is_patient or failures <= _FREE_FAILURES + _FAILURES_A_DRAW * context.solutions:
            failures += 1
            for found in dfs(engine, context):
                failures, last_success = failures - 1, context.nodes
                yield found
            if context.is_cut_short:
                return
            if context.nodes - last_success > _MOST_FRUITLESS and budget.max_width == Budget.max_width:
                raise LimitReached(
                    f"no attempt has met the conditions in {_MOST_FRUITLESS:,} nodes, so they are rarely or never met. "
                    "A tabled program can be drawn from exactly, and limit(seconds=...) lifts this guard",
                    caller(),
                )


class Sampler:
    """Makes the draws of one call of `sample`, within the limits of its search."""

    def __init__(self, start: Start, replay: Callable[[Any], Any], settings: Settings, seed: int) -> None:
        self._start_run, self._replay, self._given, self._random = start, replay, settings, Random(seed)
        self._runs: list[Run[Any]] = []

    def _start(self, settings: Settings, context: Context) -> Run[Any]:
        self._runs.append(run := self._start_run(settings, context))
        return run

    @property
    def _settings(self) -> Settings:
        """Those of the search, with what is left of its limits."""
        given, spent = self._given, [run.stats for run in self._runs]
        return given._replace(
            nodes=given.nodes and max(0, given.nodes - sum(each.nodes for each in spent)),
            seconds=given.seconds and max(0, given.seconds - sum(each.seconds for each in spent)),
        )

    def draw(self, count: int, is_uniform: bool) -> list[Any]:
        """Return no draws if there is no solution."""
        settings = self._settings
        if (
            is_uniform
            or settings.improving
            or settings.start
            or settings.strategy.takes_guesses
            or not settings.strategy.ends
        ):
            return self._from_list(count, settings, not is_uniform)
        draws = self._by_attempts(count, is_patient=False)
        if len(draws) < count:
            settings = self._settings
            nodes = _MOST_LISTED if settings.nodes is None else min(_MOST_LISTED, settings.nodes)
            try:
                return draws + self._from_list(
                    count - len(draws), settings._replace(nodes=nodes), by_chance=True
                )
            except LimitReached:
                draws += self._by_attempts(count - len(draws), is_patient=True)
        return draws

    def _by_attempts(self, count: int, is_patient: bool) -> list[Any]:
        settings = self._settings._replace(
            strategy=_Attempts(is_patient), seed=None, parallel=None, quiet=True
        )
        context = settings.context()
        context.attach(_Dice(self._random))
        context.attach(Tables(counts_ways=True, weigher=Weigher(settings.depth is not None)))
        with self._start(settings, context) as run:
            draws = [solution for _, solution in zip(range(count), run, strict=False)]
        if context.is_cut_short:
            words = f"Only {len(draws):,} of {count:,} draws have been made: raise the limit"
            raise limit_reached(self._given, context, words)
        return draws

    def _from_list(self, count: int, settings: Settings, by_chance: bool) -> list[Any]:
        """Keep only a chunk of the solutions at a time. Each draw moves to a new chunk with that chunk's share."""
        kept = (
            (each.measure, detail(each.leaf.latest)._replace(value=each.value))
            for each in measured(self._start, settings, by_chance)
        )
        draws: list[Any] = [None] * count
        whole: Chance = 0
        for chunk in chunked(kept, max(count, _CHUNK)):
            if (part := sum(measure for measure, _ in chunk)) is ENDLESS_WAYS:
                raise misuse(
                    "a cycle of tabled calls gives endlessly many ways, so none can be drawn uniformly"
                )
            whole += part
            share, weights = float(part / whole), [float(measure / part) for measure, _ in chunk]
            for place, (_, solution) in enumerate(self._random.choices(chunk, weights, k=count)):
                if self._random.random() < share:
                    draws[place] = solution
        return self._parted(draws) if whole != 0 else []

    def _parted(self, draws: list[Solution[Any]]) -> list[Any]:
        """A solution that comes again is made again, unless it cannot change."""
        seen: set[int] = set()
        parted = []
        for solution in draws:
            if id(solution) in seen and not is_plain(solution.value):
                parted.append(solution._replace(value=self._replay(solution.path)))
            else:
                parted.append(solution)
            seen.add(id(solution))
        return parted if self._settings.detailed else [solution.value for solution in parted]
