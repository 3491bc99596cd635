"""`Search`: what calling a program gives."""

import math
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from typing import Any, Generic, NoReturn, TypeVar, overload

import more_itertools

from nondet import strategies
from nondet.base.cpython import called_by_yield_from
from nondet.base.errors import LimitReached, NoSolution, ReplayError, TooManySolutions, UsageError, misuse
from nondet.base.formatting import show, show_call, show_whole
from nondet.base.locations import caller
from nondet.base.numbers import is_number, whole
from nondet.base.plain import is_plain
from nondet.engine.budget import Budget
from nondet.engine.context import Context
from nondet.engine.instructions import Call, current, yield_from_search
from nondet.engine.interface import Strategy
from nondet.engine.plugins import Observer, Plugin
from nondet.engine.points import ChoicePoint
from nondet.engine.replay.follow import follow
from nondet.observers.explain import Explanation, explain
from nondet.observers.progress import shown
from nondet.observers.tree import Grower, Tree
from nondet.observers.why import Tally, Why
from nondet.search import chances
from nondet.search.run import UNSETTLED, Run, Solution, detail, limit_reached, serial
from nondet.search.settings import Parallelism, Settings
from nondet.strategies.positions import Position
from nondet.strategies.shuffle import seed_of
from nondet.tabling.tables import ENDLESS_WAYS

T_co = TypeVar("T_co", covariant=True)
D = TypeVar("D")

_MISSING: Any = object()


class _NoTruthValue(UsageError, TypeError):
    """A search was used as a condition. It is a `TypeError` too, as Python's own would be."""


class Search(Call, Generic[T_co]):
    """An immutable description of a search. Each iteration starts afresh.

    `function`, `args` and `kwargs` are the undecorated function and what it was given.

    >>> letters = nondet(lambda word: choose(word))("abc")
    >>> list(letters), letters.limit(nodes=2, quiet=True).all(), letters.args
    (['a', 'b', 'c'], ['a', 'b'], ('abc',))
    """

    __slots__ = ("_settings",)
    _settings: Settings

    def _with(self, **changes: Any) -> "Search[Any]":
        settings = self._settings._replace(**changes)
        strategy = settings.strategy
        if settings.parallel is not None and not strategy.can_split:
            raise _not_depth_first("parallel() splits", strategy)
        if settings.start is not None and not strategy.can_resume:
            raise _not_depth_first("after() goes on with", strategy)
        return make_search(self.function, self.args, self.kwargs, settings)

    def _start(self, context: Context, has_position: bool = False) -> Run[Any]:
        settings = self._settings
        if settings.strategy.can_resume and (has_position or settings.start is not None):
            settings.bookmark(self, context)
        if settings.start is not None:
            settings.start.check_fit(self, settings.seed, settings.depth)
        if settings.has_nothing_left:
            solutions = _nothing()
        elif settings.parallel is None:
            solutions = serial(self, settings, context)
        else:
            from nondet.search.parallel.coordinator import distributed

            solutions = distributed(self, settings, context)
        if settings.progress is not None:
            solutions = shown(solutions, context, settings.progress)
        return Run(solutions, settings, context)

    def _observed(self, observer: Observer, **changes: Any) -> Run[Any]:
        """Start an iteration for an observer. It has to see every node, so the search stays in this process."""
        search = self._with(parallel=None, quiet=True, detailed=False, **changes)
        context = search._settings.context()
        context.attach(observer)
        return search._start(context)

    def __repr__(self) -> str:
        return f"<Search {self._title()}>"

    def _title(self) -> str:
        return show_call(self.function, self.args, self.kwargs)

    def __bool__(self) -> NoReturn:
        raise _NoTruthValue(
            "a Search has no truth value: ask search.exists(), or call it from a program with yield", caller()
        )

    def __iter__(self) -> Run[T_co]:
        if current.host is not None and called_by_yield_from():
            raise yield_from_search(self)
        return self._start(self._settings.context(), has_position=True)

    def __nondet_check_call__(self) -> None:
        if self._settings.has_modifiers:
            raise UsageError(
                "a program that is called shares its caller's strategy and limits, and cannot have its own. "
                "To branch on the solutions of a separate search, write yield choice(search)"
            )

    # Orders and limits

    def dfs(self) -> "Search[T_co]":
        """Depth first, the default: solutions in path order, in memory that grows with depth.

        >>> words = nondet(lambda: choose("ab") + choose("cd") if choose([True, False]) else "e")()
        >>> words.dfs().all()
        ['ac', 'ad', 'bc', 'bd', 'e']
        """
        return self._with(strategy=strategies.dfs, seed=None)

    def bfs(self) -> "Search[T_co]":
        """Fewest choices first, ties in the order of their paths.

        >>> words = nondet(lambda: choose("ab") + choose("cd") if choose([True, False]) else "e")()
        >>> words.bfs().all()
        ['e', 'ac', 'ad', 'bc', 'bd']
        """
        return self._with(strategy=strategies.bfs, seed=None)

    def fair(self) -> "Search[T_co]":
        """Reach every solution in the end, even past endless options and endless branches.

        >>> from itertools import count
        >>> nondet(lambda: (choose(count()), choose(count())))().fair().take(4)
        [(0, 0), (0, 1), (1, 0), (0, 2)]
        """
        return self._with(strategy=strategies.fair, seed=None)

    def best_first(self) -> "Search[T_co]":
        """Least cost plus estimate first (A*), ties deepest first. Solutions come cheapest first.

        >>> @nondet
        ... def priced():
        ...     yield cost(price := (yield choice([3, 1, 2])))
        ...     return price
        >>> priced().best_first().all()
        [1, 2, 3]
        """
        return self._with(strategy=strategies.best_first, seed=None)

    def shuffled(self, seed: object = None) -> "Search[T_co]":
        """`dfs` over shuffled options. The order depends only on the seed, any plain value, and the path.

        Without a seed one is drawn now, so that every iteration of this search has the same order.

        >>> nondet(lambda: choose("abcd"))().shuffled(1).all()
        ['c', 'a', 'b', 'd']
        """
        return self._with(strategy=strategies.dfs, seed=_seed(seed))

    def deepening(self) -> "Search[T_co]":
        """Cheapest first, in memory that grows with depth alone (IDA*). Without costs, fewest choices first.

        It makes depth-first passes under a rising bound on cost plus estimate, and gives each solution once.

        >>> words = nondet(lambda: choose("ab") + choose("cd") if choose([True, False]) else "e")()
        >>> words.deepening().all()
        ['e', 'ac', 'ad', 'bc', 'bd']
        """
        return self._with(strategy=strategies.deepening, seed=None)

    def beam(self, width: int) -> "Search[T_co]":
        """Level by level, keeping the `width` choices of least cost plus estimate. It may miss solutions.

        >>> nondet(lambda: choose("abc") + choose("de"))().beam(2).all()
        ['ad', 'ae', 'bd', 'be']
        """
        return self._with(strategy=strategies.Beam(whole("width", width, least=1)), seed=None)

    def restarts(self, seed: object = None) -> "Search[T_co]":
        """Shuffled attempts, each in a new order, that give up early at first. Each gives at most one solution.

        So `take(n)` samples, and may repeat. It ends when an attempt proves that no solution is left.

        >>> nondet(lambda: choose("abc"))().restarts(1).take(5)
        ['c', 'c', 'a', 'a', 'b']
        """
        return self._with(strategy=strategies.Restarts(_seed(seed)), seed=None)

    def improving(self, below: float | None = None) -> "Search[T_co]":
        """The same search, giving only solutions that are cheaper than `below` and than all before them.

        It prunes by that bound. If it runs to its end, the last solution is optimal.

        >>> @nondet
        ... def priced():
        ...     yield cost(price := (yield choice([5, 3, 4, 1, 2])))
        ...     return price
        >>> priced().improving().all(), priced().improving(below=5).all()
        ([5, 3, 1], [3, 1])
        """
        if below is not None and not is_number(below):
            raise misuse(f"below must be a number, not {show(below)}")
        bounds = [bound for bound in (below, self._settings.below) if bound is not None]
        return self._with(improving=True, below=min(bounds, default=None))

    def after(self, position: Iterable[int]) -> "Search[T_co]":
        """The solutions that a depth-first run had not yet given when it was at this `position`.

        The position carries the seed of `shuffled` and the bound of `improving`.

        >>> letters = nondet(lambda: choose("abc"))()
        >>> run = letters.limit(nodes=1, quiet=True).run()
        >>> list(run), letters.after(run.position).all()
        (['a'], ['b', 'c'])
        """
        if (start := Position.decoded(position)) is None:
            return self._with(start=None)
        search = self._with(start=start, seed=start.seed)
        return search.improving(start.bound) if start.is_improving else search

    def limit(
        self,
        nodes: int | None = None,
        depth: int | None = None,
        seconds: float | None = None,
        quiet: bool | None = None,
    ) -> "Search[T_co]":
        """Give the solutions within the limits, then raise `LimitReached` if anything was left out.

        `quiet` silences that for iteration, `all`, `take` and `count`. What is not named stays as it was.

        >>> letters = nondet(lambda: choose("abc"))()
        >>> letters.limit(nodes=2, quiet=True).all()
        ['a', 'b']
        >>> letters.limit(nodes=2).all()
        Traceback (most recent call last):
        nondet.LimitReached: ...limit(nodes=2) left part of the search out...
        """
        if seconds is not None and not (isinstance(seconds, int | float) and seconds >= 0):
            raise misuse(f"seconds must be a number, 0 or more, not {show(seconds)}")
        old = self._settings
        return self._with(
            nodes=old.nodes if nodes is None else whole("nodes", nodes),
            depth=old.depth if depth is None else whole("depth", depth),
            seconds=old.seconds if seconds is None else seconds,
            quiet=old.quiet if quiet is None else quiet,
        )

    def detailed(self) -> "Search[Solution[T_co]]":
        """The same search, giving `Solution(value, cost, path)`.

        >>> nondet(lambda: choose("abc"))().detailed().first()
        Solution(value='a', cost=0, path=(0,))
        """
        return self._with(detailed=True)

    def parallel(
        self, workers: int | None = None, executor: Any = None, ordered: bool = True
    ) -> "Search[T_co]":
        """The same solutions, found by other processes: a private pool, an `Executor` or a Dask `Client`.

        It serves `dfs` and `shuffled`, without `visit`. Limits on nodes and time become approximate.

        >>> nondet(lambda: choose("abc"))().parallel(2).all()
        ['a', 'b', 'c']
        """
        if workers is not None and not (isinstance(workers, int) and workers > 0):
            raise misuse(
                f"workers must be a whole number above 0, not {show(workers)}. An executor goes in executor="
            )
        if executor is not None and not hasattr(executor, "submit"):
            raise misuse(
                f"executor must be a concurrent.futures.Executor or a Dask Client, not {show(executor)}"
            )
        return self._with(parallel=Parallelism(workers, executor, ordered))

    def progress(self, delay: float = 0) -> "Search[T_co]":
        """The same search, showing nodes, solutions, rate and the share done, on stderr or in a notebook.

        With a `delay` in seconds, the display appears only after that, and is gone at the end.

        >>> nondet(lambda: choose("abc"))().progress(delay=1).count()
        3
        """
        if not (isinstance(delay, int | float) and delay >= 0):
            raise misuse(f"delay must be a number of seconds, not {show(delay)}")
        return self._with(progress=delay)

    # Answers

    def run(self) -> Run[T_co]:
        """Return the iterator that `iter` gives: a context manager with `complete` and `stats`.

        >>> with nondet(lambda: choose("abc"))().run() as run:
        ...     list(run), run.complete, run.stats.nodes
        (['a', 'b', 'c'], True, 3)
        """
        return iter(self)

    def all(self) -> list[T_co]:
        """Return a list of all the solutions.

        >>> nondet(lambda: choose("abc"))().all()
        ['a', 'b', 'c']
        """
        self._check_that_it_ends("all")
        return list(self)

    def _check_that_it_ends(self, answer: str) -> None:
        settings = self._settings
        is_sampling = not settings.strategy.ends and not settings.improving
        is_unlimited = settings.nodes is None and settings.seconds is None
        if is_sampling and is_unlimited and len(self.limit(quiet=True).take(2)) > 1:
            raise misuse(
                f"{settings.strategy.name}() gives samples without end, so {answer}() would never return: "
                "use take(n), or shuffled()"
            )

    def take(self, n: int) -> list[T_co]:
        """Return the first `n` solutions, or all if there are fewer, and search no further.

        >>> nondet(lambda: choose("abc"))().take(2)
        ['a', 'b']
        """
        with self.run() as run:
            return more_itertools.take(whole("n", n), run)

    def count(self) -> int:
        """Return the number of solutions, and keep none of them.

        >>> nondet(lambda: choose("abc"))().count()
        3
        """
        self._check_that_it_ends("count")
        return self._with(detailed=False).run().count()

    def ways(self) -> int | float:
        """Return the number of solutions that the search would have with no tabling, or `math.inf`.

        >>> @nondet(tabled=True)
        ... def climb(steps):
        ...     if steps:
        ...         yield climb(steps - (yield choice([1, 2][:steps])))
        >>> climb(100).ways(), climb(100).count()
        (573147844013817084101, 1)
        """
        total = 0
        for solution in chances.measured(
            self._start_with, self._settings, by_chance=False, wants_values=False
        ):
            if (total := total + solution.measure) is ENDLESS_WAYS:
                return math.inf
        return total

    def _start_with(self, settings: Settings, context: Context) -> Run[Any]:
        return make_search(self.function, self.args, self.kwargs, settings)._start(context)

    def counts(self) -> Counter[T_co]:
        """Return the number of ways to each result, as `ways` counts them.

        >>> nondet(lambda: choose([0, 1]) + choose([0, 1]))().counts()
        Counter({1: 2, 0: 1, 2: 1})
        """
        found = chances.totals(chances.measured(self._start_with, self._settings, by_chance=False))
        return Counter({value: math.inf if ways is ENDLESS_WAYS else ways for value, ways in found.items()})

    def distribution(self) -> dict[T_co, Any]:
        """Return the probability of each result, given that the branch does not fail.

        They are `Fraction`s, unless a weight is a float.

        >>> nondet(lambda: choose("ab", weights=[1, 3]))().distribution()
        {'a': Fraction(1, 4), 'b': Fraction(3, 4)}
        """
        found = chances.totals(chances.measured(self._start_with, self._settings, by_chance=True))
        return chances.normalized(found or self._none(_MISSING))

    def sample(self, n: int, seed: object = None, uniform: bool = False) -> list[T_co]:
        """Return `n` independent draws from the `distribution` or, with `uniform`, from all the ways equally.

        >>> nondet(lambda: choose("ab", weights=[1, 3]))().sample(4, seed=1)
        ['b', 'b', 'b', 'b']
        """
        sampler = chances.Sampler(
            self._start_with, self._with(detailed=False).replay, self._settings, _seed(seed)
        )
        draws = sampler.draw(n, uniform) if (n := whole("n", n)) else []
        return draws if len(draws) == n else self._none(_MISSING)

    def exists(self) -> bool:
        """Tell whether there is a solution, and search no further than the first.

        >>> nondet(lambda: choose([]))().exists()
        False
        """
        return bool(self._settle(1, wants_values=False))

    def _settle(self, wanted: int, wants_values: bool = True) -> list[T_co]:
        """Return the first solutions. There are fewer than wanted only if that is certain, `quiet` or not."""
        context = self._settings.context()
        # Workers that send no values count all their solutions, and so would not stop at the first.
        context.wants_values = wants_values or self._settings.parallel is not None
        with self._with(quiet=True)._start(context) as run:
            found: list[T_co] = more_itertools.take(wanted, run)
        if len(found) < wanted and not run.complete:
            raise limit_reached(self._settings, context, UNSETTLED)
        return found

    @overload
    def first(self) -> T_co: ...
    @overload
    def first(self, default: D) -> T_co | D: ...
    def first(self, default: Any = _MISSING) -> Any:
        """Return the first solution. If there is none, return `default` or raise `NoSolution`.

        >>> nondet(lambda: choose("abc"))().first()
        'a'
        >>> nondet(lambda: choose([]))().first("none")
        'none'
        """
        found = self._settle(1)
        return found[0] if found else self._none(default)

    def one(self) -> T_co:
        """Return the only solution, or raise `NoSolution` or `TooManySolutions`.

        >>> nondet(lambda: choose("a"))().one()
        'a'
        """
        if not (strategy := self._settings.strategy).ends:  # Its second solution may be the first one again.
            shuffled: Search[T_co] = self._with(strategy=strategies.dfs, seed=getattr(strategy, "seed", None))
            return shuffled.one()
        found = self._settle(2)
        if len(found) > 1:
            raise TooManySolutions(
                f"{self!r} has more than one solution: {show(found[0])}, {show(found[1])}. "
                "If any will do, use first()",
                caller(),
            )
        return found[0] if found else self._none(_MISSING)

    @overload
    def best(self) -> T_co: ...
    @overload
    def best(self, default: D) -> T_co | D: ...
    def best(self, default: Any = _MISSING) -> Any:
        """Return the first solution of least cost, by branch and bound in the search's order.

        If a limit leaves out what may be cheaper, this raises `LimitReached`, whose `best` is the best so far.
        So has the `KeyboardInterrupt` of a Ctrl-C.

        >>> @nondet
        ... def priced():
        ...     yield cost(price := (yield choice([3, 1, 2])))
        ...     return price
        >>> priced().best()
        1
        """
        context = self._settings._replace(improving=True).context()
        found = _MISSING
        run = self._with(quiet=True, improving=False)._start(context)
        try:
            for solution in run:
                found = solution
            if context.is_cut_short or (found is _MISSING and not run.complete):
                advice = (
                    "Raise the limit, or catch this error: its .best is the best solution so far, or None"
                )
                raise limit_reached(self._settings, context, advice)
        except LimitReached as limit:
            limit.best = None if found is _MISSING else found
            raise
        except KeyboardInterrupt as interruption:
            run.close()
            interruption.best = None if found is _MISSING else found  # type: ignore[attr-defined]
            so_far = (
                "None, since there was none yet"
                if found is _MISSING
                else f"{show(found)}, at cost {context.bound.best}"
            )
            interruption.add_note(f"nondet: this exception's .best is the best solution so far: {so_far}")
            raise
        return self._none(default) if found is _MISSING else found

    def _none(self, default: Any) -> Any:
        if default is not _MISSING:
            return default
        if (below := self._settings.below) is not None:
            raise NoSolution(f"{self!r} has no solution that costs less than {below}", caller())
        if self._settings.start is not None:
            raise NoSolution(f"{self!r} has no solution after that position", caller())
        raise NoSolution(f"{self!r} has no solution. Its why() shows where the branches failed", caller())

    # Single branches

    def _one_branch(self) -> Context:
        """Of the modifiers, only the guard on recursion applies."""
        return Context(Budget(calls=self._settings.budget().max_calls))

    def replay(self, path: Iterable[int]) -> T_co:
        """Return the result of the one branch that `path` names, or raise `NoSolution` if it fails.

        >>> nondet(lambda: choose("abc"))().replay((2,))
        'c'
        """
        found = follow(self, path, self._one_branch())
        if found is None:
            raise NoSolution(f"the branch {show(path)} fails. explain(path) shows where", caller())
        if isinstance(found, ChoicePoint):
            raise ReplayError(
                f"the path {show(path)} ends before the program does. explain(path) shows how far it goes",
                caller(),
            )
        result: Any = detail(found) if self._settings.detailed else found.value
        return result  # type: ignore[no-any-return]

    def explain(self, path: Iterable[int]) -> Explanation:
        """Return the steps of the branch that `path` names, however it ends.

        >>> nondet(lambda: choose("abc"))().explain((2,))
        <...>:1: chose 'c'
        returned 'c'
        """
        return explain(self, path, self._one_branch())

    # The whole search

    def why(self) -> Why:
        """Run the search, within its limits, and return the lines and reasons that ended its branches.

        >>> nondet(lambda: require(choose("abc") == "a", "not a"))().why()
        2 failed, 1 solved
              2  <...>:1: not a  deepest (1,)
        """
        self._check_that_it_ends("why")
        run = self._observed(tally := Tally())
        solutions = run.count()
        return Why(tally.causes(), solutions, run.complete)

    def tree(self, max_nodes: int = 1000) -> Tree:
        """Run the search for up to `max_nodes` nodes, and return what it explored. An exception ends it.

        >>> nondet(lambda: choose("ab").upper())().tree()
        <lambda>()
        ├─ 'a' ✓ 'A'
        └─ 'b' ✓ 'B'
        2 nodes, 2 solved, 0 failed
        """
        nodes = whole("max_nodes", max_nodes)
        if self._settings.nodes is not None:
            nodes = min(nodes, self._settings.nodes)
        grower = Grower(self._title(), show_call(self.function, self.args, self.kwargs, show_whole))
        run = self._observed(grower, nodes=nodes)
        try:
            run.count()
        except (UsageError, ReplayError):
            raise
        except Exception as error:
            grower.raised(error)
        grower.tell_stories(self, self._one_branch)
        return grower.tree()


def make_search(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], settings: Settings
) -> Search[Any]:
    search: Search[Any] = Search()
    search.function, search.args, search.kwargs, search._settings = function, args, kwargs, settings
    return search


def with_strategy(search: Search[T_co], strategy: Strategy) -> Search[T_co]:
    """Return the search with a strategy that no modifier offers."""
    return search._with(strategy=strategy, seed=None)


def with_plugin(search: Search[T_co], make: Callable[[Context], Plugin]) -> Search[T_co]:
    """Return the search with one more plug-in, which `make` makes anew for each iteration."""
    return search._with(plugins=(*search._settings.plugins, make))


def on_engine_of(search: Search[Any], function: Callable[[], Any]) -> Search[Any]:
    """Return a search of another program, with no modifiers."""
    return make_search(function, (), {}, Settings(search._settings.engine))


def _not_depth_first(modifier: str, strategy: Strategy) -> UsageError:
    return misuse(f"{modifier} a depth-first search: use dfs() or shuffled(), not {strategy.name}()")


def _nothing() -> Generator[Any, None, None]:
    yield from ()


def _seed(seed: object) -> int:
    if not is_plain(seed):
        raise misuse(f"a seed is a number, a string or another plain value, not {show(seed)}")
    return seed_of(seed)
