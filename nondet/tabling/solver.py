"""Search a tabled call, and all that it calls, to the fixed point.

A call that depends on itself cannot wait for its callee to finish. So, as in SLG resolution, the method of tabled
Prolog systems, a call of an unfinished table is a choice among its answers so far: a *consumer*. When there are more,
the consumer is explored further. Prolog has to save the caller's stack for that, and here replay makes it again.

The hard part is *completion*: knowing when a table can grow no more. A table is finished when none of its consumers
has an answer left to try, and the same holds of every table that they wait for. Calls that wait for each other form
a strongly connected *group*, and can only be finished together. Groups are found as in Gabow's algorithm: each new
call starts a group, and a consumer of an older unfinished call merges all the groups from that call on.

The invariant is that the started tables, the agenda and the derivations are stacks, of which the newest group owns
the top. So that group is complete exactly when its part of the agenda is empty. Until then its costs and counts are
provisional, and each derivation that rests on them is kept for `totals`.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, NoReturn

from nondet.base.errors import LimitReached, UsageError, misuse
from nondet.base.locations import Location
from nondet.engine.budget import Budget
from nondet.engine.context import Context
from nondet.engine.instructions import Nondet, call_of, choice, hosted_by
from nondet.engine.ledger import Cost, Ledger
from nondet.engine.plugins import Observer, Plugin, Priority
from nondet.engine.points import ENDLESS, ChoicePoint, Leaf, forget_path, root
from nondet.engine.replay import Replay
from nondet.engine.semantics import InternalCall
from nondet.tabling import totals
from nondet.tabling.shortcut import Shortcut
from nondet.tabling.tables import (
    ENDLESS_WAYS,
    Answer,
    Derivation,
    Goal,
    Tables,
    Ways,
    blame,
    key_of,
    too_many_calls,
)
from nondet.tabling.ways import chance_to

_ANY_INDEX = range(ENDLESS - 1)
"""The options of a consumer are indices, so that they stay the same while its answers grow."""
_ANY_ANSWER = choice(_ANY_INDEX, "an answer")


@dataclass(slots=True, eq=False)
class _Table:
    """A call that is started and unfinished."""

    goal: Goal
    key: Hashable
    first_caller: "_Table | None"
    rank: int
    """Its index among all such."""
    answers: list[Answer] = field(default_factory=list)
    by_value: dict[Hashable, Answer] = field(default_factory=dict)
    subscribers: "list[_Consumer]" = field(default_factory=list)
    awaited: set[Hashable] = field(default_factory=set)
    """The keys of the calls that were unfinished when this one first made them. Replays must branch there too."""

    def goals(self) -> Iterator[Goal]:
        table: _Table | None = self
        while table is not None:
            yield table.goal
            table = table.first_caller


@dataclass(slots=True, eq=False)
class _Consumer:
    """A choice among a callee's answers, in a branch of the caller."""

    caller: _Table
    callee: Goal
    key: Hashable
    point: ChoicePoint
    is_due: bool = True
    """Whether it is on the agenda."""
    is_subscribed: bool = False


class _Group(NamedTuple):
    """Where the part of each of the solver's stacks begins that belongs to a group."""

    tables: int
    agenda: int
    derivations: int


class _FailureRelay(Observer):
    """Shows the failures within tabled calls to an observer of the search, as if they were of its running node."""

    def __init__(self, observer: Observer, ledger: Ledger) -> None:
        self._observer, self._ledger = observer, ledger

    def failed(self, reason: str | None, location: Location, ledger: Ledger) -> None:
        self._observer.failed(reason, location, self._ledger)


class Solver(Plugin):
    """Searches one call by an untabled program until that is finished. Its runs have a context of their own."""

    priority = Priority.NARROWS
    refuses_visit = (
        "visit cannot be used in a tabled program, whose results must not depend on what was searched before. "
        "Tabling already searches each call once"
    )

    def __init__(self, outer: Context, tables: Tables) -> None:
        self._outer, self.tables, self.budget = outer, tables.entries, outer.budget
        self._context = context = Context(outer.budget)
        context.outer, context.nodes = outer, outer.nodes
        context.attach(self)
        self._is_weighing = tables.weigher is not None
        if tables.weigher is not None:
            context.attach(tables.weigher)
        for observer in outer.plugins.observers:
            if observer.wants_all_failures:
                context.attach(_FailureRelay(observer, outer.ledger))
        # Unless they are wanted, all counts stay 0, since one can have exponentially many digits.
        self._one_way = int(tables.counts_ways)
        # A limit on depth is about the search's own paths, on which all of this is one choice.
        self._max_depth = Budget.max_depth if outer.budget.limits_depth else outer.budget.max_depth
        self._started: list[_Table] = []
        self._agenda: list[_Consumer] = []
        self._derivations: list[Derivation] = []
        self._groups: list[_Group] = []
        self._engine = Replay(call_of(self._start_run, (), {}), context)
        self._shortcut = Shortcut(
            context, self.tables, self._one_way, self._max_depth, outer.engine, self._is_weighing
        )

        # These describe the run that is live.
        self._table: _Table
        self._callee: tuple[Goal, Hashable]
        self._paid: Cost = 0
        self._ways: Ways = 1
        self._premises: list[Answer] = []

    def on_action(self, name: Hashable) -> None:
        raise misuse("a tabled program cannot yield an action, since its table keeps only results")

    def solve(self, goal: Goal, key: Hashable) -> None:
        """Finish a new call. If that raises, only finished calls stay in the tables."""
        outer = self._outer
        outer.inner = context = self._context
        try:
            with hosted_by(context), self.budget.beyond_slice():
                self._start(goal, key, None)
                self._reach_fixed_point()
        finally:
            for table in self._started:
                self.tables.pop(table.key, None)
            self.on_check()
            outer.inner = None
            outer.request_check()
            context.streams.close_parked()

    def on_check(self, point: object = None) -> None:
        """Keep the search's own counts up to date."""
        outer, context = self._outer, self._context
        outer.nodes = context.nodes
        outer.failures += context.failures
        outer.replayed += context.replayed
        outer.journal.is_repeatable &= context.journal.is_repeatable
        context.failures = context.replayed = 0

    # The fixed point

    def _reach_fixed_point(self) -> None:
        agenda, groups = self._agenda, self._groups
        while groups:
            if len(agenda) == groups[-1].agenda:
                self._finish(groups.pop())
            elif (consumer := agenda[-1]).key in self.tables:
                self._resume(agenda.pop())
            else:
                self._start(consumer.callee, consumer.key, consumer.caller)

    def _start(self, goal: Goal, key: Hashable, caller: _Table | None) -> None:
        """Start a call, which counts as a node."""
        if not self._context.admit(root(), 0, None):
            self.budget.abandon(goal.activity)
        self._context.nodes += 1
        if not self._context.plugins.observers and self._shortcut.finish(goal, key):
            return
        self._outer.engine.explain("a tabled call is on a cycle, or is otherwise not of the fastest kind")
        started = self._started
        if len(started) >= self.budget.max_calls:
            raise too_many_calls(self.budget.max_calls)
        self._groups.append(_Group(len(started), len(self._agenda), len(self._derivations)))
        started.append(table := _Table(goal, key, caller, len(started)))
        self.tables[key] = table
        self._explore(table, root())

    def _resume(self, consumer: _Consumer) -> None:
        consumer.is_due, entry = False, self.tables[consumer.key]
        if type(entry) is _Table and not consumer.is_subscribed:
            consumer.is_subscribed = True
            entry.subscribers.append(consumer)
            while self._groups[-1].tables > entry.rank:  # The call closes a cycle through these groups.
                self._groups.pop()
        consumer.point.stop = len(entry.answers if type(entry) is _Table else entry)
        self._explore(consumer.caller, consumer.point)

    def _explore(self, table: _Table, point: ChoicePoint) -> None:
        self._table = table
        try:
            for found in self._engine.explore(point, self._max_depth):
                if type(found) is Leaf:
                    self._add(table, found)
                elif self.budget.spent:
                    self.budget.abandon(table.goal.activity)
                else:
                    raise LimitReached(
                        f"a branch has over {self._max_depth:,} choices, so it may never end. "
                        "A tabled call has to be searched to its end"
                    )
        except Exception as error:
            forget_path(error)  # It is a path within the call, which `replay` would not take.
            blame(error, table.goals())
            raise

    def _add(self, table: _Table, leaf: Leaf) -> None:
        table.goal.check_result(leaf.value)
        answer = table.by_value.get(leaf.value) or self._new_answer(table, leaf.value)
        cost = leaf.cost + self._paid
        if self._is_weighing:
            self._ways *= chance_to(leaf, _ANY_INDEX)
        if self._premises:
            self._derivations.append(Derivation(answer, self._premises, cost, self._ways))
            return
        answer.ways += self._ways
        if answer.cost is None or cost < answer.cost:
            answer.cost = cost

    def _new_answer(self, table: _Table, value: Any) -> Answer:
        if len(table.answers) >= self.budget.max_width:
            raise LimitReached(
                f"a tabled call has over {self.budget.max_width:,} results, so there may be no end to them. "
                "limit(nodes=...) lifts this guard"
            )
        answer = table.by_value[value] = Answer(value, None, 0)
        table.answers.append(answer)
        for consumer in table.subscribers:
            if not consumer.is_due:
                consumer.is_due = True
                self._agenda.append(consumer)
        return answer

    def _finish(self, group: _Group) -> None:
        tables = self._started[group.tables :]
        if derivations := self._derivations[group.derivations :]:
            answers = [answer for table in tables for answer in table.answers]
            if cyclic := totals.add_up(answers, derivations):
                self._close_cycles(cyclic, derivations, tables[0].goal)
            del self._derivations[group.derivations :]
        for table in tables:
            self.tables[table.key] = table.answers
            table.subscribers.clear()  # They refer back to it.
        del self._started[group.tables :]

    def _close_cycles(self, cyclic: list[Answer], derivations: list[Derivation], goal: Goal) -> None:
        if self._is_weighing:
            totals.solve_cycles(cyclic, derivations, goal, self.budget)
        else:
            for answer in cyclic:
                answer.ways = ENDLESS_WAYS

    # Within a run

    def _start_run(self) -> Any:
        self._paid, self._ways, self._premises = 0, self._one_way, []
        function, args, kwargs = self._table.goal
        return function(*args, **kwargs)

    def call(self, goal: Goal) -> Any:
        """Make a tabled call from a tabled program. Return its result, or a generator that chooses one."""
        key, awaited = key_of(goal), self._table.awaited
        try:
            entry = self.tables.get(key)
        except TypeError:
            return _raising(goal.unhashable())
        if key in awaited:
            return self._consuming(goal, key)
        if type(entry) is list:
            return self._use(entry[0]) if len(entry) == 1 else self._consuming(goal, key)
        if self._context.engine.is_repeating():
            return _raising(_not_repeated(goal))
        awaited.add(key)
        return self._consuming(goal, key)

    def _consuming(self, goal: Goal, key: Hashable) -> Nondet[Any]:
        self._callee = goal, key
        index = yield _ANY_ANSWER
        if type(entry := self.tables[key]) is list:
            return self._use(entry[index])
        self._premises.append(answer := entry.answers[index])
        return answer.value

    def _use(self, answer: Answer) -> Any:
        self._paid += answer.cost
        self._ways *= answer.ways
        return answer.value

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        """A consumer of an unfinished call waits on the agenda, which stops the run."""
        if point.options is _ANY_INDEX:
            goal, key = self._callee
            if type(entry := self.tables.get(key)) is list:
                point.stop = len(entry)
                self._context.failures += not entry
            else:
                point.stop = 0
                self._agenda.append(_Consumer(self._table, goal, key, point))


def _raise(error: UsageError) -> NoReturn:
    raise error


def _raising(error: UsageError) -> Nondet[Any]:
    yield InternalCall(partial(_raise, error))


def _not_repeated(goal: Goal) -> UsageError:
    return UsageError(
        f"with the same choices, a tabled program first made another call, and now {goal}. Likely cause: "
        "an argument, or a program, that each run makes anew and that equals only itself. Pass plain values"
    )
