"""The state of one iteration, which its engine and its strategy share."""

from collections.abc import Callable, Hashable
from typing import Any

from nondet.base.errors import Failure, misuse
from nondet.base.formatting import show
from nondet.base.locations import Location, Placed
from nondet.base.plain import is_plain
from nondet.engine import records
from nondet.engine.arguments import Arguments, watch
from nondet.engine.bound import Bound
from nondet.engine.budget import UNLIMITED, Budget
from nondet.engine.calls import Send, Throw
from nondet.engine.instructions import Call, Chooser, Fairness, Record, Shield, check_cost
from nondet.engine.interface import Hook, Monitor, Observer, Origin, Skipping
from nondet.engine.ledger import EMPTY, Cost, Ledger
from nondet.engine.points import ChoicePoint, Leaf, root
from nondet.engine.semantics import TOO_EXPENSIVE, Locator
from nondet.engine.streams import Streams, refuse_to_choose
from nondet.engine.visits import DepthAwareVisitTable, VisitTable

_blank = object.__new__


class Context:
    """The counters and the running branch, which engines assign, and an owner for each other concern.

    It is also the `Host` that `fail`, `require` and `choose` find, and the `Accounts` of instructions.
    """

    is_nested = False
    """Whether its costs become part of another search's."""
    actions_count = False
    """Whether a check of liveness depends on the actions that its branches name."""
    is_within_step = False
    """Whether it runs within the program of such a search."""
    is_guard = False
    """Whether it only asks if there is a solution."""

    def __init__(
        self,
        budget: Budget,
        bound: Bound | None = None,
        visits: VisitTable | None = None,
        script: list[records.Outcome] | None = None,
        warn: Callable[[str, Location], None] | None = None,
    ) -> None:
        """`script` has the outcomes that a path brought for its records, the next one last.

        `warn` takes the text of a `CompileWarning` in place of the user.
        """
        # The counters are flat, because an engine touches them at every node.
        self.nodes = self.failures = self.solutions = self.depth = self.replayed = 0
        self.next_check = 0
        """Once `nodes` has come to this, an engine calls `admit` before it starts a node."""
        self.next_audit = UNLIMITED
        """Once `nodes` has come to this, an engine calls `audit` when no run has clean-up pending."""
        self.next_bookmark = UNLIMITED
        """There is a check at this count of nodes, from which an interrupted search could go on."""
        self.to_skip = 0
        """How many more solutions an earlier iteration has given already."""
        self.best: Cost | None = None
        """When optimizing, the cost of the last solution that the consumer has got."""
        self.leaf: Leaf | None = None
        """The solution that the consumer has got, until the search goes on."""

        # These describe the branch that is running.
        self.ledger = EMPTY
        self.level = 0
        """Its number of choices."""
        self.halted: Failure | None = None
        """The failure that has ended it, which the program must not swallow."""
        self.shield: Shield | None = None
        """If there is one, the program may swallow that failure."""
        self.chooser: Chooser = refuse_to_choose
        self.fall_back: Callable[[str], None] | None = None
        """Ends the node so that replay does it again, for this reason. It is None under replay."""
        self.is_repeating: Callable[[], bool] = bool
        """Tells whether the run is still on its way to a node that no run has reached."""
        self.latest_choice: Callable[[], ChoicePoint] = root
        """Gives the choice that `chooser` has just made."""
        self.label: object = None
        """The label of the choice that the hooks are being called for. Only replay sets it."""

        self.budget = budget
        self.bound = bound or Bound()
        self.visits = visits or (DepthAwareVisitTable() if budget.limits_depth else VisitTable())
        self.streams = Streams(self, budget)
        self.arguments: Arguments | None = None
        self.tables: dict[Hashable, Any] = {}
        """What is known of each tabled call. Contexts of the same iteration may share this."""
        self.offers: dict[Hashable, Any] = {}
        """The options of each tabled call that an untabled program has made."""
        self.counts_ways = False
        self.inner: Context | None = None
        """The context in which tabled calls are being searched, while they are."""

        # Any number of each may be added before the search starts. They are called in order.
        self.hooks: list[Hook] = []
        self.monitors: list[Monitor] = []
        self.observers: list[Observer] = []

        self.cutoff: Cost | None = None
        """The strategy would drop a new choice with this floor or more, so an engine need not give that back."""
        self.ranks_by_cost = False
        """Whether the strategy's order depends on costs."""
        self.skipping = Skipping.NONE
        self.has_threads = False
        """Whether a run has made a choice among real threads."""
        self.has_recorded = False
        """Whether a recorded function has been called that might give something else if it were called again."""
        self.slept = 0.0
        """The virtual seconds that have passed in the running branch's earlier calls of `threads.run`."""
        self.first_option: int | None = None
        """While a lazy choice is being made, the only option for it to try."""

        self.wants_values = True
        """If not, an engine need not protect a solution's value from later branches."""
        self.share_done: Callable[[], float | None] | None = None
        self.warn = warn
        self._script = script
        self._opening: list[records.Outcome] = []
        """The outcomes of the records before the first choice."""
        self._check_at = UNLIMITED

    def new_pass(self) -> ChoicePoint:
        """Return the root, for a pass over the tree that knows nothing of what earlier ones visited.

        The counters, the budget, the bound, the tables and the records before the first choice carry over.
        What earlier passes left out for want of nodes no longer counts.
        """
        if self._opening:
            self._script = self._opening[::-1]
        for observer in self.observers:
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

    def measure_progress_by(self, share_done: Callable[[], float | None]) -> None:
        """Say how much is done, where the position of the last node would not tell."""
        self.share_done = share_done

    # Checks: all that may happen before a node hides behind one comparison with `next_check`.

    def request_check(self) -> None:
        """Have the engine call `admit` before its next node. Any thread may ask."""
        self.next_check = 0
        if (inner := self.inner) is not None:
            inner.request_check()

    def check_at(self, nodes: int) -> None:
        """Have a check before each node from this count on, until another count is given."""
        self._check_at = nodes
        self.request_check()

    def start_slice(self, nodes: int, seconds: float | None = None) -> None:
        """Let the search go on for only so many more nodes and seconds."""
        self.budget.start_slice(self.nodes, nodes, seconds, self.request_check)
        self.request_check()

    def admit(self, point: ChoicePoint, index: int, value: object) -> bool:
        """Tell whether the budget allows the node that takes this option."""
        # This comes first, so that it cannot overwrite a request that the lines below have not yet seen.
        due = min(self.budget.next_check(self.nodes), self.next_audit, self.next_bookmark, self._check_at)
        self.next_check = 0 if self.observers else due
        for monitor in self.monitors:
            monitor(point)
        if not self.budget.allows(self.nodes):
            self.request_check()
            return False
        for observer in self.observers:
            observer.enter(point, index, value)
        return True

    def discount_node(self) -> None:
        """Count the node under check as replay. Only nodes that come before all others can be discounted."""
        self.nodes, self.replayed = -1, self.replayed + 1
        self.request_check()

    @property
    def is_node_discounted(self) -> bool:
        return self.nodes < 0

    def watch_arguments(self, call: Call) -> None:
        self.arguments = watch(call)
        if self.arguments is not None:
            self.request_audit()

    def request_audit(self) -> None:
        self.next_audit = self.next_check = 0

    def audit(self) -> None:
        """Raise a `ReplayError` if the program has changed its arguments."""
        if self.arguments is not None:
            self.arguments.check()
            self.next_audit = self.nodes + self.arguments.nodes_between_checks(self.nodes)

    # The effects of instructions, as `Accounts` describes them.

    def pay(self, amount: Cost, estimate: Cost = 0) -> bool:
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
        # This is the inner loop of an optimisation, so it spells out `Bound.beats` and builds the ledger itself.
        if bound.cost is not None and (floor := total + estimate) >= bound.cost:
            if floor > bound.cost or not bound.keeps_ties:
                if bound.least_beaten is None or floor < bound.least_beaten:
                    bound.least_beaten = floor
                return False
        self.ledger = ledger = _blank(Ledger)
        ledger.cost, ledger.estimate = total, estimate
        ledger.steps, ledger.records, ledger.actions = before.steps + 1, before.records, before.actions
        return True

    def visit(self, key: Hashable) -> bool:
        if self.budget.overdue:
            self.budget.check_time()
        ledger = self.ledger
        if ledger.actions:  # Branches with the same future still differ if they belong to different actions.
            key = Ledger, key, frozenset(ledger.actions)
        if not self.visits.admits(key, ledger.cost, self.level):
            return False
        self.ledger = Ledger(ledger.cost, ledger.estimate, ledger.steps + 1, ledger.records, ledger.actions)
        return True

    def act(self, name: Hashable, fair: Fairness = "weak") -> None:
        if self.budget.overdue:
            self.budget.check_time()
        if fair not in ("weak", "strong", None):
            raise misuse(f"an action's fairness is 'weak', 'strong' or None, not {show(fair)}")
        if not is_plain(name):
            raise misuse(f"an action's name is a string, a number, or a tuple of such, not {show(name)}")
        if self.is_within_step and self.wants_values and not self.is_guard:
            raise misuse(
                "this action would be lost, since its program is a search of its own within the step. "
                "Call it with `yield program(state)`"
            )
        ledger = self.ledger
        actions = (*ledger.actions, (name, fair))
        self.ledger = Ledger(ledger.cost, ledger.estimate, ledger.steps + 1, ledger.records, actions)

    def record(self, instruction: Record[Any]) -> Send | Throw:
        self.budget.check_time()
        if self._script:
            outcome = self._script.pop()
            reply = records.recall(outcome, instruction)
        else:
            chooser, self.chooser = self.chooser, refuse_to_choose
            try:
                outcome, reply = records.call(instruction)
            finally:
                self.chooser = chooser
            self.has_recorded |= not records.is_repeatable(instruction)
            if not self.level:
                self._opening.append(outcome)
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
        for observer in self.observers:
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
        for observer in self.observers:
            observer.opened(point, origin)

    def report_failure(self, reason: object, location: Location) -> None:
        reason = self.bound.reason if reason is TOO_EXPENSIVE.reason else reason
        location = reason.location if isinstance(reason, Placed) else location
        for observer in self.observers:
            observer.failed(None if reason is None else str(reason), location, self.ledger)

    def report_solution(self, value: object) -> None:
        for observer in self.observers:
            observer.solved(value, self.ledger)
