"""The state of one iteration that every engine shares: counters, budget, costs, visits and records."""

import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from nondet.engine import records
from nondet.engine.arguments import Arguments
from nondet.engine.base import EMPTY, ENDLESS, Ledger, Observer, Open
from nondet.errors import CompileWarning, Failure, ReplayError, UsageError
from nondet.instructions import Call, Record, check_cost
from nondet.places import Place, name_of, show

NO_OPTIONS = "no options"
VISITED = "visited before"
TOO_DEAR = "no cheaper than the best so far"


def no_choosing(options: object) -> NoReturn:
    raise UsageError(
        "choose() was called within record() or while options were being read, where a replay "
        "would not meet it. Choose first, and pass the value in"
    )


class Context:
    # What most searches leave alone stands in the class, so that a small search starts quickly.
    max_nodes = ENDLESS
    max_depth = 1_000_000
    depth_limited = False  # whether max_depth is the user's
    max_width = 1_000_000
    max_frontier = 5_000_000
    deadline: float | None = None
    max_stride = 16  # nodes between looks at the clock, at most
    ticker: Callable[[Open], None] | None = None  # called at each look at the clock
    frontier: Sequence[Any] | None = None  # a strategy's queue, for a display to look at
    share: Callable[[], float | None] | None = None  # how much is done, where other processes do it
    warn: Callable[[str, Place], None] | None = None  # takes a `CompileWarning` in place of the user
    arguments: Arguments | None = None
    optimizing = False
    keep_ties = False
    wants_values = True  # if not, an engine need not protect a solution's value from later branches
    script: list[records.Outcome] | None = None  # outcomes that a path brought, the next one last
    trusts_readings = True  # until reading an iterator of options is seen to have side effects
    spent = False
    left_out: Any = None  # if anything was left out, a lower bound on its cost
    _stride = 1
    _looked = 0.0

    def __init__(self) -> None:
        self.nodes = -1  # starting the program takes the root's one option, which is no node
        self.failures = self.solutions = self.depth = self.replayed = 0
        self.alarm = 0  # engines call `admit` before a node once `nodes` has come to this
        self.next_audit = ENDLESS
        self.hook: Callable[[Open], None] | None = None  # may reorder or narrow a new choice
        self.observer: Observer | None = None
        self.bound: Any = None
        self.visited: dict[Any, Any] = {}
        self.streams: set[Any] = set()  # generators of options to close when this run ends,
        self.parked: set[Any] = set()  # and when the search ends
        # The branch that is running:
        self.ledger = EMPTY
        self.level = 0  # its number of choices
        self.halted: Failure | None = None
        self.chooser: Callable[[Any], Any] = no_choosing
        self.ahead: Ledger | None = None  # how far an engine got in a node that it gave up

    def arm(self) -> None:
        """Set the alarm for the next node at which anything has to be looked at."""
        if self.observer is not None:
            self.alarm = 0
        elif self.deadline is None and self.ticker is None:
            self.alarm = min(self.max_nodes, self.next_audit)
        else:
            self.alarm = min(self.max_nodes, self.next_audit, self.nodes + self._stride)

    def admit(self, point: Open, index: int, value: object) -> bool:
        """Tell whether the budget allows one more node."""
        if self.deadline is not None or self.ticker is not None:
            now = time.monotonic()
            self._stride = min(2 * self._stride, self.max_stride) if now - self._looked < 0.001 else 1
            self._looked = now
            if self.deadline is not None and now >= self.deadline:
                self.spent = True
            if self.ticker is not None:
                self.ticker(point)
        if self.spent or self.nodes >= self.max_nodes:
            self.spent = True
            return False
        if self.observer is not None:
            self.observer.enter(point, index, value)
        self.arm()
        return True

    def audit(self) -> None:
        """Check the arguments: often at first, then at intervals in proportion to their size."""
        if self.arguments is not None:
            self.arguments.check()
            size = self.arguments.size
            wait = max(size // 8, min(self.nodes, 256 + 4 * size))
            self.next_audit = self.nodes + (wait if self.nodes > 1 else 1)

    def leave_out(self, floor: Any) -> None:
        if self.left_out is None or floor < self.left_out:
            self.left_out = floor

    def beaten(self, floor: Any) -> bool:
        """Tell whether nothing that costs `floor` or more can improve on the best so far."""
        return self.bound is not None and (floor > self.bound if self.keep_ties else floor >= self.bound)

    def tighten(self, bound: Any, point: Open) -> None:
        """Take a solution below `point` as the best so far, and close the choices that it beats."""
        self.bound, self.keep_ties = bound, False
        for above in point.lineage():
            if self.beaten(above.floor()):
                above.stop = above.next

    def pay(self, amount: Any, estimate: Any = 0) -> bool:
        """Carry out `cost`, and tell whether the branch goes on."""
        try:
            usual = amount >= 0 and estimate >= 0
        except (TypeError, ArithmeticError):
            usual = False
        if not usual:
            check_cost(amount, estimate)
            estimate = 0
        total, _, steps, recorded = self.ledger
        total = total + amount
        self.ledger = (total, estimate, steps + 1, recorded)
        return self.bound is None or not self.beaten(total + estimate)

    def visit(self, key: Any) -> bool:
        """Carry out `visit`, and tell whether the branch goes on."""
        total, estimate, steps, recorded = self.ledger
        try:
            before = self.visited.get(key)
        except TypeError as error:
            raise UsageError(
                f"visit needs a hashable key, not {show(key)}: use tuples for lists and frozensets for sets"
            ) from error
        if self.depth_limited:
            # A dearer route that is shorter may reach what the cheaper one cannot, so keep both.
            routes = before or []
            if any(paid <= total and level <= self.level for paid, level in routes):
                return False
            routes = [(paid, level) for paid, level in routes if paid < total or level < self.level]
            self.visited[key] = [*routes, (total, self.level)]
        elif before is not None and before <= total:
            return False
        else:
            self.visited[key] = total
        self.ledger = (total, estimate, steps + 1, recorded)
        return True

    def record(self, instruction: Record[Any]) -> tuple[Any, bool]:
        """Carry out `record`. Return a value, and whether the program is to raise it."""
        if self.script:
            outcome = self.script.pop()
            value, _ = recall(outcome, instruction)
        else:
            chooser, self.chooser = self.chooser, no_choosing
            try:
                outcome, value = records.call(instruction)
            finally:
                self.chooser = chooser
        total, estimate, steps, recorded = self.ledger
        self.ledger = (total, estimate, steps + 1, (outcome, recorded))
        return value, outcome.raised

    def report_failure(self, reason: object, place: Place) -> None:
        assert self.observer is not None
        self.observer.failed(None if reason is None else str(reason), place, self.ledger)


def recall(outcome: records.Outcome | None, instruction: Record[Any]) -> tuple[Any, bool]:
    name = name_of(instruction.function)
    if outcome is None or outcome.name != name:
        raise differs("no record" if outcome is None else f"record({outcome.name})", f"record({name})")
    return outcome.give()


def warn_of_replay(call: Call, message: str, place: Place) -> None:
    names = getattr(call.function, "__globals__", {})
    registry = names.setdefault("__warningregistry__", {})
    warnings.warn_explicit(message, CompileWarning, *place, names.get("__name__", ""), registry)


def differs(before: str, now: str) -> ReplayError:
    return ReplayError(
        f"the program did not repeat itself: with the same choices it first gave {before}, and now {now}. "
        "Likely causes: a change to a global, to an attribute or to a default argument; an iterator made "
        "outside the program; randomness, time or input; the order of a set. Build such state inside "
        "the program, or get it with yield record(function)"
    )
