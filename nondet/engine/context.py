"""The state of one iteration, which its engine, its strategy and its plug-ins share.

Limits, progress, positions and observers all need to act before some nodes, and an engine cannot afford to ask each
of them at every node. So it makes one comparison, `nodes >= next_check`, and calls `admit` only if that holds.
`admit` then sets `next_check` to the least count at which anyone wants it again. Whoever needs a check sooner, such
as the watchdog's thread at a deadline, sets it to 0. A check too many is always harmless.
"""

from collections.abc import Hashable
from typing import Any, TypeVar

from nondet.base.errors import Failure, UsageError, misuse
from nondet.base.formatting import show
from nondet.base.locations import Location, Placed
from nondet.base.plain import is_plain
from nondet.engine import records
from nondet.engine.bound import Bound
from nondet.engine.budget import UNLIMITED, Budget
from nondet.engine.calls import Send, Throw
from nondet.engine.instructions import Fairness, Record, Shield, check_cost
from nondet.engine.interface import Driver, Strategy
from nondet.engine.ledger import EMPTY, Cost, Ledger
from nondet.engine.plugins import Origin, Plugin, Plugins
from nondet.engine.points import ChoicePoint, Leaf, root
from nondet.engine.semantics import TOO_EXPENSIVE, VISITED, End, Locator
from nondet.engine.streams import Streams
from nondet.engine.visits import DepthAwareVisitTable, NoVisitTable, Scope, VisitTable

P = TypeVar("P", bound=Plugin)

_blank = object.__new__
_NO_ENGINE = Driver()
_NO_STRATEGY = Strategy()


class Context:
    """The counters and the running branch, which engines assign, and an owner for each other concern of the core.

    It is also the `Host` that `fail`, `require` and `choose` find, and the `Accounts` of instructions. A feature
    has no field here: it attaches a plug-in, and keeps its state in that.
    """

    def __init__(self, budget: Budget, bound: Bound | None = None, strategy: Strategy = _NO_STRATEGY) -> None:
        # The counters are flat, because an engine touches them at every node.
        self.nodes = self.failures = self.solutions = self.depth = self.replayed = 0
        self.next_check = 0
        """Once `nodes` has come to this, an engine calls `admit` before it starts a node."""
        self.next_audit = UNLIMITED
        """Once `nodes` has come to this, an engine calls `audit` when no run has clean-up pending."""
        self.leaf: Leaf | None = None
        """The solution that the consumer has got, until the search goes on."""
        self.wants_values = True
        """If not, an engine need not protect a solution's value from later branches."""
        self.wants_leaves = True
        """If not, an engine may give `Solutions`."""

        # These describe the branch that is running.
        self.ledger = EMPTY
        self.level = 0
        """Its number of choices."""
        self.halted: Failure | None = None
        """The failure that has ended it, which the program must not swallow."""
        self.shield: Shield | None = None
        """If there is one, the program may swallow that failure."""

        self.engine = _NO_ENGINE
        self.strategy = strategy
        self.plugins = Plugins()
        self.budget = budget
        self.bound = bound or Bound()
        self.visits = DepthAwareVisitTable() if budget.limits_depth else VisitTable()
        self.streams = Streams(self, budget, _NO_ENGINE)
        self.journal = records.Journal()

        # A node may need another search, which spends the same budget, and whose costs become part of this one's.
        self.inner: Context | None = None
        self.outer: Context | None = None

    def attach(self, plugin: P) -> P:
        """Have a plug-in take part from now on, and return it."""
        self.plugins.add(plugin)
        if type(plugin).on_audit is not Plugin.on_audit:
            self.next_audit = self.next_check = 0
        if plugin.refuses_visit is not None:
            self.visits = NoVisitTable(plugin.refuses_visit)
        return plugin

    def aside(self) -> "Context":
        """Return a context in which to replay one branch, without a trace in this one."""
        context = Context(Budget(calls=self.budget.max_calls))
        for plugin in self.plugins.all:
            if plugin.comes_along:
                context.attach(plugin)
        return context

    def new_pass(self) -> ChoicePoint:
        """Return the root, for a pass over the tree that knows nothing of what earlier ones visited.

        The counters, the budget, the bound, the tables and the records before the first choice carry over.
        What earlier passes left out for want of nodes no longer counts.
        """
        self.journal.rewind()
        for observer in self.plugins.observers:
            observer.started()
        self.visits.clear()
        self.streams.close_parked()
        self.budget.forget_left_out()
        return root()

    @property
    def is_cut_short(self) -> bool:
        """Whether a limit has left out anything that could have been a solution."""
        return self.budget.left_out is not None and not self.bound.beats(self.budget.left_out)

    def discard_values(self) -> None:
        """Say that solutions are only counted from now on."""
        self.wants_values = False

    # Checks: all that may happen before a node hides behind one comparison with `next_check`.

    def request_check(self) -> None:
        """Have the engine call `admit` before its next node. Any thread may ask."""
        self.next_check = 0
        if (inner := self.inner) is not None:
            inner.request_check()

    def start_slice(self, nodes: int, seconds: float | None = None) -> None:
        """Let the search go on for only so many more nodes and seconds."""
        self.budget.start_slice(self.nodes, nodes, seconds, self.request_check)
        self.request_check()

    def admit(self, point: ChoicePoint, index: int, value: object) -> bool:
        """Tell whether the budget allows the node that takes this option."""
        plugins = self.plugins
        # This comes first, so that it cannot overwrite a request that the lines below have not yet seen.
        due = min(self.budget.next_check(self.nodes), self.next_audit, *[each.due for each in plugins.all])
        self.next_check = 0 if plugins.observers else due
        # A plug-in may take itself off the list.
        is_repeat = any(plugin.on_check(point) for plugin in [*plugins.of_checks])
        if not self.budget.allows(self.nodes - is_repeat):
            self.request_check()
            return False
        if is_repeat:
            self.nodes, self.replayed = self.nodes - 1, self.replayed + 1  # The engine is about to add one.
            self.request_check()
        for observer in plugins.observers:
            observer.enter(point, index, value)
        return True

    def audit(self, last: Leaf | None = None) -> None:
        """Raise a `ReplayError` if the program has changed what a later run depends on."""
        if self.next_audit != UNLIMITED:
            self.next_audit = self.nodes + min([each.on_audit(last, self.nodes) for each in self.plugins.all])

    # The effects of instructions, as `Accounts` describes them.

    def pay(self, amount: Cost, estimate: Cost = 0) -> End | None:
        if self.budget.overdue:
            self.budget.check_time()
        try:
            usual = amount >= 0 and estimate >= 0
        except (TypeError, ArithmeticError):
            usual = False
        if not usual:
            check_cost(amount, estimate)
            estimate = 0
        before, bound = self.ledger, self.bound
        total = before.cost + amount
        if self.visits.latest_node == self.nodes and amount and not self.visits.readmits(total):
            return VISITED
        # This is the inner loop of an optimisation, so it spells out `Bound.beats` and builds the ledger itself.
        if bound.cost is not None and (floor := total + estimate) >= bound.cost:
            if floor > bound.cost or not bound.keeps_ties:
                if bound.least_beaten is None or floor < bound.least_beaten:
                    bound.least_beaten = floor
                if self.visits.latest_node == self.nodes:
                    self.visits.retract()
                return TOO_EXPENSIVE
        self.ledger = ledger = _blank(Ledger)
        ledger.cost, ledger.estimate = total, estimate
        ledger.steps, ledger.records, ledger.actions = before.steps + 1, before.records, before.actions
        return None

    def visit(self, key: Hashable, scope: Scope | None = None) -> End | None:
        if self.budget.overdue:
            self.budget.check_time()
        ledger, scope = self.ledger, self.engine.scope() if scope is None else scope
        # Branches with the same future still differ if they belong to different actions.
        whole = (Ledger, key, scope, frozenset(ledger.actions)) if scope or ledger.actions else key
        try:
            if not self.visits.enter(whole, ledger.cost, self.level, self.nodes):
                return VISITED
        except TypeError as error:
            raise UsageError(
                f"visit needs a hashable key, not {show(key)}: use tuples for lists and frozensets for sets"
            ) from error
        self.ledger = after = _blank(Ledger)
        after.cost, after.estimate = ledger.cost, ledger.estimate
        after.steps, after.records, after.actions = ledger.steps + 1, ledger.records, ledger.actions
        return None

    def act(self, name: Hashable, fair: Fairness = "weak") -> None:
        if self.budget.overdue:
            self.budget.check_time()
        if fair not in ("weak", "strong", None):
            raise misuse(f"an action's fairness is 'weak', 'strong' or None, not {show(fair)}")
        if name is None or not is_plain(name):
            raise misuse(f"an action's name is a string, a number, or a tuple of such, not {show(name)}")
        for plugin in self.plugins.of_actions:
            plugin.on_action(name)
        ledger = self.ledger
        actions = (*ledger.actions, (name, fair))
        self.ledger = Ledger(ledger.cost, ledger.estimate, ledger.steps + 1, ledger.records, actions)

    def record(self, instruction: Record[Any]) -> Send | Throw:
        self.budget.check_time()
        engine, self.engine = self.engine, _NO_ENGINE
        try:
            outcome, reply = self.journal.outcome_of(instruction, is_opening=not self.level)
        finally:
            self.engine = engine
        ledger = self.ledger
        self.ledger = Ledger(
            ledger.cost,
            ledger.estimate,
            ledger.steps + 1,
            records.added(outcome, ledger.records),
            ledger.actions,
        )
        return reply

    def note(self, text: object, locate: Locator) -> None:
        self.budget.check_time()
        for observer in self.plugins.observers:
            observer.noted(str(text), locate())

    def check_call(self, depth: int, callee: str) -> None:
        self.budget.check_call(self.nodes, depth, callee)

    def check_time(self) -> None:
        if self.budget.overdue:
            self.budget.check_time()

    # Engines call these only if there are observers, since a location takes time to find.

    def report_choice(self, point: ChoicePoint, origin: Origin) -> None:
        if isinstance(origin.label, Placed):
            origin = origin._replace(location=origin.label.location)
        for observer in self.plugins.observers:
            observer.opened(point, origin)

    def report_failure(self, reason: object, location: Location) -> None:
        reason = self.bound.reason if reason is TOO_EXPENSIVE.reason else reason
        location = reason.location if isinstance(reason, Placed) else location
        for observer in self.plugins.observers:
            observer.failed(None if reason is None else str(reason), location, self.ledger)

    def report_solution(self, value: object) -> None:
        for observer in self.plugins.observers:
            observer.solved(value, self.ledger)
