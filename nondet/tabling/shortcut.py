"""Search plain recursion without the engine, whose bookkeeping would take most of the time.

This knows `choice` over listed options, `cost`, failure and tabled calls that form no cycle. It checks only that a
replay meets the same options. At anything else it gives up, and leaves the programs that were running to the
solver, which defines the answers and the errors.
"""

from collections.abc import Callable, Generator, Hashable
from functools import lru_cache, partial
from inspect import isgeneratorfunction
from typing import Any, NoReturn, TypeAlias

from nondet.base.classes import ATOMS
from nondet.base.cpython import guarded_offsets
from nondet.base.errors import Failure
from nondet.base.plain import is_plain
from nondet.engine.cleanup import close_each, unwind
from nondet.engine.context import Context
from nondet.engine.instructions import Choice, cost, fail
from nondet.engine.interface import Driver
from nondet.engine.options import indexed
from nondet.engine.points import root
from nondet.engine.weights import chance_of
from nondet.tabling.tables import Answer, Goal, TabledCall, Ways, blame, key_of, too_many_calls

_Search: TypeAlias = Generator[tuple[Goal, Hashable], None, None]
"""Searches one call and stores its answers. It gives each new callee with its key, to be finished first."""
_Taken: TypeAlias = list[Any]
"""The options of a choice on the way, and the index taken. The inner loop makes one for each choice."""

_RUNNING = object()
"""The entry in the tables for a call that is being searched here."""
_new_goal = partial(tuple.__new__, Goal)


class _Unusual(Failure):
    """The shortcut gives up. If `choose` raises this, it passes the program's handlers as a failure does."""


@lru_cache(maxsize=1024)
def _is_simple(function: Any) -> bool:
    """Tell a generator function with no `try` or `with`, whose runs need only be dropped."""
    code = getattr(function, "__code__", None)
    return isgeneratorfunction(function) and code is not None and not guarded_offsets(code)


def _are_equal(options: Any, seen: Any) -> bool:
    try:
        return bool(options == seen)
    except Exception:  # Arrays, for one, refuse to be compared like this.
        return False


class Shortcut(Driver):
    """Searches calls depth first. A caller's generator stays live while its callee is searched."""

    def __init__(
        self,
        context: Context,
        tables: dict[Hashable, Any],
        one_way: int,
        max_depth: int,
        engine: Driver,
        is_weighing: bool,
    ) -> None:
        """`engine` is that of the search, which may have a faster way still."""
        self._finish_call, self._is_weighing = engine.finish_call, is_weighing
        self._context, self._tables, self._one_way, self._max_depth = context, tables, one_way, max_depth
        self._refused: set[Callable[..., Any]] = set()
        self._call_class: type | None = None
        """The class that tabled calls have been seen to have, which is quicker to test for than a base class."""

    def finish(self, goal: Goal, key: Hashable) -> bool:
        """Try to finish a new call. If that fails, only the calls that it has finished stay in the tables."""
        if not self._takes(goal.function):
            return False
        context = self._context
        context.engine, context.halted = self, None
        if self._finish_call(goal, key, context, self._tables, self._one_way):
            return True
        stack = [(goal, key, self._search(goal, key))]
        try:
            self._drive(stack)
        except BaseException as error:
            blame(error, (goal for goal, _, _ in reversed(stack)))
            for goal, key, _ in stack:
                self._refused.add(goal.function)
                self._tables.pop(key, None)
            context.halted = Failure(None)
            close_each([search.close for _, _, search in stack], error)
            if type(error) is not _Unusual:
                raise
        return not stack

    def _takes(self, function: Callable[..., Any]) -> bool:
        return function not in self._refused and _is_simple(function)

    def choose(self, options: Any, label: object = None) -> NoReturn:
        self.fall_back()

    def fall_back(self) -> NoReturn:
        context = self._context
        if context.shield is not None:
            context.shield.end(_Unusual(None))
        context.halted = _Unusual(None)
        raise context.halted

    def _drive(self, stack: list[tuple[Goal, Hashable, _Search]]) -> None:
        context = self._context
        while stack:
            caller, _, search = stack[-1]
            if (needed := next(search, None)) is None:
                stack.pop()
                continue
            goal, key = needed
            if context.halted is not None or (goal[0] is not caller[0] and not self._takes(goal[0])):
                raise _Unusual
            if len(stack) >= context.budget.max_calls:
                raise too_many_calls(context.budget.max_calls)
            if context.nodes >= context.next_check:
                self._admit(goal)
            context.nodes += 1
            if not self._finish_call(goal, key, context, self._tables, self._one_way):
                stack.append((goal, key, self._search(goal, key)))

    def _admit(self, goal: Goal, depth: int = 0) -> None:
        if depth >= self._max_depth:
            raise _Unusual
        if not self._context.admit(root(), 0, None):
            self._context.budget.abandon(goal.activity)

    def _is_call(self, instruction: object) -> bool:
        if isinstance(instruction, TabledCall):
            self._call_class = type(instruction)
        return type(instruction) is self._call_class

    def _search(self, goal: Goal, own_key: Hashable) -> _Search:  # noqa: C901 (the inner loop, over instructions)
        context, (function, own_args, own_kwargs) = self._context, goal
        tables, budget, is_weighing = self._tables, context.budget, self._is_weighing
        tables[own_key] = _RUNNING
        found: dict[Hashable, Answer] = {}
        prefix: list[_Taken] = []
        options: Any
        ways: Ways
        while True:
            run = function(*own_args, **own_kwargs) if own_kwargs else function(*own_args)
            value, depth, paid, ways = None, 0, 0, self._one_way
            try:
                while (instruction := run.send(value)) is not fail:
                    if budget.overdue:
                        budget.abandon(goal.activity)
                    kind = type(instruction)
                    if kind is cost:
                        value = None
                        paid += instruction.amount
                        continue
                    if kind is Choice:
                        options = instruction.options
                        if type(options) is not tuple and (options := indexed(options)) is None:
                            raise _Unusual
                    elif kind is self._call_class or self._is_call(instruction):
                        callee = (instruction.function.__wrapped__, instruction.args, instruction.kwargs)
                        try:
                            options = tables.get(key := key_of(callee))
                        except TypeError:
                            raise _Unusual from None
                        if options is None:
                            yield _new_goal(callee), key
                            options = tables[key]
                        elif type(options) is not list:
                            raise _Unusual
                    else:
                        raise _Unusual

                    if kind is not Choice and len(options) == 1:
                        chosen = options[0]
                    elif depth < len(prefix):
                        seen, index = prefix[depth]
                        if options is not seen and not _are_equal(options, seen):
                            raise _Unusual
                        chosen, depth = options[index], depth + 1
                    elif options:
                        if context.nodes >= context.next_check or depth >= self._max_depth:
                            self._admit(goal, depth)
                        context.nodes += 1
                        prefix.append([options, 0])
                        chosen, depth = options[0], depth + 1
                    else:
                        break
                    if kind is Choice:
                        value = chosen
                        if is_weighing:
                            ways *= chance_of(options, prefix[depth - 1][1])
                    else:
                        value, paid, ways = chosen.value, paid + chosen.cost, ways * chosen.ways
                if run.gi_yieldfrom is not None:
                    raise _Unusual
                context.failures += 1
            except StopIteration as returned:
                value = returned.value
                if context.halted is not None or not (type(value) in ATOMS or is_plain(value)):
                    raise _Unusual from None
                if value in found:
                    answer = found[value]
                    answer.ways += ways
                    if paid < answer.cost:
                        answer.cost = paid
                elif len(found) < budget.max_width:
                    found[value] = Answer(value, paid, ways)
                else:
                    raise _Unusual from None
            except BaseException as error:
                self._end_run(run, error)

            if depth < len(prefix):
                raise _Unusual
            while prefix and prefix[-1][1] + 1 == len(prefix[-1][0]):
                prefix.pop()
            if not prefix:
                tables[own_key] = [*found.values()]
                return
            if context.nodes >= context.next_check:
                self._admit(goal)
            context.nodes += 1
            prefix[-1][1] += 1

    def _end_run(self, run: Any, error: BaseException) -> None:
        """Account for a run that has failed, and raise anything else once the run has cleaned up."""
        context = self._context
        if type(error) is Failure and type(context.halted) is Failure:
            context.halted = None
            context.failures += 1
            return
        if run.gi_frame is not None:
            unwind([run], error)
        raise (
            context.halted
            if type(context.halted) is _Unusual and isinstance(error, Exception | Failure)
            else error
        )
