"""Finish tabled calls with the code of `writing.memo`."""

import sys
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

from nondet.base.classes import ATOMS
from nondet.base.plain import is_plain, parts_of
from nondet.compiler.running.link import Linked
from nondet.compiler.unproved import Unproved
from nondet.compiler.writing.module import Use
from nondet.engine.context import Context
from nondet.engine.instructions import call_of
from nondet.engine.ledger import Cost
from nondet.engine.points import root
from nondet.tabling.tables import Answer, Goal, Ways

_Unfinished = tuple[Callable[..., object], Hashable, tuple[Any, ...]]
"""The written function, the key and the parameters of a call."""
_MOST_LEVELS = 5000
"""So many calls may nest on Python's own stack, however high its limit is."""


class _TooDeep(BaseException):
    """The calls in progress have to leave Python's stack, and start again one by one from the innermost."""


class Calls:
    """The code of one tabled program, for one solver. It also stands in the tables for each call that waits."""

    def __init__(self, goal: Goal, most_items: float) -> None:
        self._linked = Linked(call_of(*goal), Use.TABLE, most_items)
        self._context: Context | None = None
        self._solve: Callable[..., object]
        self.unfinished: list[_Unfinished] = []
        """The calls that an exception has passed through, the innermost first."""

    def knows(self, goal: Goal, nodes: int) -> bool:
        """Tell whether the proof covers another call of the program."""
        survey = self._linked.survey
        for value in (pending := [*goal.args, *goal.kwargs.values()]):
            cls: type = type(value)
            if cls in ATOMS or id(value) in survey.objects:
                continue
            if (parts := parts_of(cls)) is None or not (cls in (tuple, frozenset) or cls in survey.classes):
                return False
            if not ATOMS.issuperset(map(type, inner := [*parts(value)])):
                pending += inner
        try:
            survey.watch.look(nodes)
            survey.watch.look_if_due(nodes)
        except Unproved:
            return False
        return True

    def finish(
        self, goal: Goal, key: Hashable, context: Context, tables: dict[Hashable, Any], one_way: int
    ) -> None:
        """Search a call that has been counted. If this raises, only finished calls are in the tables."""
        if context is not self._context:
            self._context, (self._solve,) = context, self._linked.functions(context, tables, one_way, self)
        waiting = [(self._solve, key, self._linked.binders[0](*goal.args, **goal.kwargs))]
        try:
            while waiting:
                solve, key, parameters = waiting[-1]
                try:
                    solve(key, min(sys.getrecursionlimit() // 2, _MOST_LEVELS), *parameters)
                except _TooDeep:
                    # Written code does not mark the calls in progress, so this is where a cycle shows.
                    tables[key] = self
                    for call in reversed(self.unfinished[:-1]):
                        if call[1] in tables:
                            self.close_cycle()
                        tables[call[1]] = self
                        waiting.append(call)
                    self.unfinished.clear()
                    if len(waiting) >= context.budget.max_calls:
                        raise Unproved("its calls nest as deeply as the guard allows") from None
                else:
                    waiting.pop()
                    context.nodes += bool(waiting)
        finally:
            for _, key, _ in (*waiting, *self.unfinished):
                tables.pop(key, None)
            self.unfinished.clear()

    # What the written code calls

    def check(self, room: int) -> None:
        assert self._context is not None
        if room < 0:
            raise _TooDeep
        if not self._context.admit(root(), 0, None):
            raise Unproved("a limit has been reached")

    def close_cycle(self) -> NoReturn:
        raise Unproved("it is tabled, and a call depends on itself")

    def check_result(self, value: object) -> None:
        if not is_plain(value):
            raise Unproved("a result is not plain")

    def add(
        self,
        answers: list[Answer],
        by_value: dict[Hashable, Answer] | None,
        value: Any,
        cost: Cost,
        ways: Ways,
    ) -> dict[Hashable, Answer]:
        """Count one more way to a result that may be new, and return the answers by their values."""
        assert self._context is not None
        by_value = by_value or {answers[0].value: answers[0]}
        if (answer := by_value.get(value)) is not None:
            answer.ways += ways
            if cost < answer.cost:
                answer.cost = cost
        elif len(answers) < self._context.budget.max_width:
            answers.append(by_value.setdefault(value, Answer(value, cost, ways)))
        else:
            raise Unproved("a call has as many results as the guard allows")
        return by_value
