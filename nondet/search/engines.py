"""Which engine runs a search: replay at first, and the compiled one once that is worth it and has been proved safe.

The compiler is imported only here, and only when it is first needed.
"""

import sys
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from inspect import isgeneratorfunction
from time import perf_counter
from traceback import walk_tb
from types import CodeType
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from nondet.base.errors import warn_of_replay
from nondet.base.formatting import name_of
from nondet.base.locations import Location, defined_at
from nondet.engine.budget import UNLIMITED
from nondet.engine.context import Context
from nondet.engine.instructions import Call
from nondet.engine.interface import Engine
from nondet.engine.ledger import Ledger
from nondet.engine.points import ChoicePoint, Leaf
from nondet.engine.replay import Replay
from nondet.tabling.calls import Tabled
from nondet.tabling.tables import Goal

T = TypeVar("T")

PATIENCE = 0.05
"""The seconds for which a program is replayed before it is compiled."""
_ITEMS_A_SECOND = 5_000_000
"""About how fast the compiler looks through data. It gets as long for that as the search has been replayed."""
_FIRST_REVIEW = 8


@dataclass
class _History:
    """What the searches of one program have taken."""

    replayed: float = 0
    """The seconds of replay since the compiler last refused it."""
    set_up: float = 0
    """The seconds for which a search stays on replay, since a switch is known to take that long."""
    switches: int = 0


_histories: WeakKeyDictionary[CodeType, _History] = WeakKeyDictionary()


class Adaptive(Replay):
    """Replay that hands over to the compiled engine, and takes the search back if that runs into trouble."""

    description = "replay, since the search has been short"
    is_eager = False

    def __init__(self, call: Call, context: Context) -> None:
        super().__init__(call, context)
        self._started = self._reviewed = perf_counter()
        self._next_call_review = self.next_review = 0 if self.is_eager else _FIRST_REVIEW
        self._calls: dict[Callable[..., Any], Any] = {}
        """For each tabled program that the compiler has seen, its `Calls`, or None if it has been refused."""

    def explain(self, reason: str) -> None:
        if self.description == Adaptive.description:
            self.description = f"replay, because {reason}"

    def _is_time(self, function: Any) -> bool:
        """Tell whether a program has been replayed for long enough, in this search and in earlier ones."""
        history, now = _histories.setdefault(function.__code__, _History()), perf_counter()
        history.replayed += now - self._reviewed
        self._reviewed = now
        return self.is_eager or (history.replayed >= PATIENCE and now - self._started >= history.set_up)

    def _obstacle(self) -> str | None:
        """Return why this search is replayed whatever its program does, if it is."""
        plugins = self._context.plugins
        if plugins.observers or any(plugin.reads_labels for plugin in plugins.of_choices):
            return "each step is being recorded"
        if self.is_hosted:
            return "it runs within a scheduled thread, task or host"
        if sys.gettrace() is not None and not self.is_eager:
            return "a debugger or tracer is watching"
        return None

    def review(self) -> Engine | None:
        function, nodes = self._call.function, self._context.nodes
        self.next_review = UNLIMITED
        if (reason := self._obstacle()) is not None:
            self.description = f"replay, because {reason}"
        elif type(function) is Tabled:
            pass
        elif not isgeneratorfunction(function) or not hasattr(function, "__code__"):
            self._refuse(function, "it is no generator function, and `choose` cannot be resumed")
        elif function.__module__ == "nondet.domains.solving":
            self._refuse(function, "`solve` keeps its own state between branches")
        elif not self._is_time(function):
            self.next_review = _after(nodes)
        else:
            return self._switch(function)
        return None

    def _switch(self, function: Any) -> Engine | None:
        from nondet.compiler.running.engine import Resumer

        engine = self._compile(
            function, lambda items: Resumer(self._call, self._context, self._take_back, items)
        )
        if engine is not None:
            # A queue calls this at every choice, so nothing may come between.
            vars(self)["explore"] = engine.explore
        return engine

    def _compile(self, function: Any, make: Callable[[float], T]) -> T | None:
        """Return what the compiler makes of a program, unless it refuses, or the data is too large for it as yet."""
        from nondet.compiler.proof.survey import TooLarge
        from nondet.compiler.unproved import Unproved

        history, started = _histories[function.__code__], perf_counter()
        try:
            made = make(
                float("inf") if self.is_eager else max(started - self._started, 0.002) * _ITEMS_A_SECOND
            )
        except TooLarge:
            self.explain("its data is too large to have been looked through as yet")
            history.set_up = 2 * (perf_counter() - self._started)
            self.next_review = _after(self._context.nodes)
        except Unproved as doubt:
            self._give_up(function, doubt)
        else:
            history.set_up = perf_counter() - started if history.switches else 0
            history.switches += 1
            return made
        return None

    def _take_back(
        self,
        trouble: BaseException,
        start: ChoicePoint,
        max_depth: int,
        point: ChoicePoint,
        ledger: Ledger | None,
    ) -> Iterator[Leaf | ChoicePoint]:
        del vars(self)["explore"]
        self._head_start = ledger
        self._give_up(self._call.function, trouble)
        return self.explore(start, max_depth, point)

    def _give_up(self, function: Any, trouble: BaseException) -> None:
        if _is_from_signal(trouble):
            raise trouble
        if isinstance(trouble, Exception):  # Replay is about to raise the same.
            self.description = f"replay, to report a {type(trouble).__name__}"
        else:
            self._refuse(function, *trouble.args)

    def _refuse(self, function: Any, reason: str, location: Location | None = None) -> None:
        if (history := _histories.get(getattr(function, "__code__", _after.__code__))) is not None:
            history.replayed = 0
        self._calls[function] = None
        location = location or defined_at(function)
        self.description = f"replay, because {reason} (at {location})"
        message = f"{name_of(function)} is replayed instead of resumed, because {reason} (at {location})"
        if self.is_eager and not any(
            plugin.on_fallback(message, location) for plugin in self._context.plugins.all
        ):
            warn_of_replay(function, message, location)

    def finish_call(
        self, goal: Goal, key: Hashable, context: Context, tables: dict[Hashable, Any], one_way: int
    ) -> bool:
        function = goal.function
        if function not in self._calls:
            if context.nodes < self._next_call_review or not self._wants_calls(goal, context):
                return False
        if (calls := self._calls[function]) is None:
            return False
        if not calls.knows(goal, context.nodes):
            del self._calls[function]
            self._started = perf_counter()
            return False
        from nondet.compiler.unproved import Unproved

        try:
            calls.finish(goal, key, context, tables, one_way)
        except (Exception, Unproved) as trouble:
            self._calls[function] = None
            self._give_up(function, trouble)
            return False
        return True

    def _wants_calls(self, goal: Goal, context: Context) -> bool:
        """Compile a tabled program if it is time for that, and tell whether that has been done."""
        self._next_call_review = 0 if self.is_eager else _after(context.nodes)
        if context.budget.last_node != UNLIMITED:
            # The written code counts the nodes of a call when that ends, and so could not stop at the very one.
            self.explain("it has tabled calls and a limit on nodes")
            return False
        if self._obstacle() is not None or not self._is_time(goal.function):
            return False
        from nondet.compiler.running.calls import Calls

        if (calls := self._compile(goal.function, lambda items: Calls(goal, items))) is None:
            return False
        self._calls[goal.function] = calls
        is_whole = type(self._call.function) is Tabled
        self.description = "compiled" if is_whole else "replay, with its tabled calls compiled"
        return True


class Compiled(Adaptive):
    """The engine of `compiled=True`. It switches at once, and warns if it cannot."""

    is_eager = True


def _is_from_signal(error: BaseException) -> bool:
    """Tell an error that a signal's handler has raised, as for a timeout. It is given its caller's frame."""
    for frame, _ in walk_tb(error.__traceback__):
        given = [
            part for value in frame.f_locals.values() for part in (value if type(value) is tuple else [value])
        ]
        if any(part is frame.f_back for part in given if part is not None):
            return True
    return False


def _after(nodes: int) -> int:
    return nodes + nodes // 4 + _FIRST_REVIEW
