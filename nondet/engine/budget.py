"""How far one iteration may go: the user's limits, and the guards that apply where there are none."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import NoReturn

from nondet.base.errors import LimitReached, OutOfTime
from nondet.engine.ledger import Cost
from nondet.engine.watchdog import Watchdog

UNLIMITED = sys.maxsize
_CLOCK_STRIDE = 4096
"""Nodes between looks at the clock while a watchdog keeps time. They matter only if it is lost in a fork."""
_NOTABLE_RECURSION = 1000
"""Nested calls without a choice, from which on a search that runs out of time blames the recursion."""


class Budget:
    """The limits of one iteration, and what they have left out."""

    # The guards stop a search that would otherwise fill the memory.
    max_depth = 1_000_000
    max_width = 1_000_000
    max_frontier = 5_000_000
    max_calls = 1_000_000

    def __init__(
        self, nodes: int | None = None, depth: int | None = None, seconds: float | None = None, calls: int = 0
    ) -> None:
        """`calls` raises the guard on recursion, as `depth` does."""
        self.started = monotonic()
        self.max_nodes = UNLIMITED if nodes is None else nodes
        self.limits_depth = depth is not None
        self.is_limited = (nodes, depth, seconds) != (None, None, None)
        self.deadline = None if seconds is None else self.started + seconds
        self.last_node, self._last_moment = self.max_nodes, self.deadline
        """The user's limits, which a slice does not bring forward."""
        self.spent = False
        """Whether no further node may start."""
        self.overdue = False
        """Whether the node that is running has to be given up too."""
        self.left_out: Cost | None = None
        """If anything was left out, a lower bound on its cost."""
        self._least_cut: Cost | None = None
        self.dropped_by: str | None = None
        """The modifier that has left something out on purpose, if one has."""
        self.abandoned: str | None = None
        """What the program was doing, if a node was given up."""
        if nodes is not None or seconds is not None:
            self.max_depth = self.max_width = self.max_frontier = UNLIMITED
        if depth is not None:
            self.max_depth = depth
        if depth or calls:
            self.max_calls = max(self.max_calls, depth or 0, calls)
        self._watchdog: Watchdog | None = None
        self._slice_watchdog: Watchdog | None = None
        self._slice_start: int | None = None
        self._recursion_node, self._recursion_base = -1, 0

    def start_clock(self, request_check: Callable[[], None]) -> None:
        """Have `request_check` called at the deadline. Without threads, every node looks at the clock."""
        if self.deadline is not None and self._watchdog is None:
            with suppress(RuntimeError):
                self._watchdog = Watchdog(self.deadline, request_check, self._become_overdue)

    def start_slice(
        self, nodes: int, more_nodes: int, seconds: float | None, request_check: Callable[[], None]
    ) -> None:
        """Bring the limits forward, for a slice of a search that starts after `nodes` nodes.

        Its end gives up no node. Its first node may start however late it is, so that it always gets further.
        """
        self._slice_start = nodes
        self.max_nodes = min(nodes + more_nodes, self.max_nodes)
        if seconds is not None:
            end = monotonic() + seconds
            self.deadline = end if self.deadline is None else min(end, self.deadline)
            with suppress(RuntimeError):
                self._slice_watchdog = Watchdog(end, request_check)

    def end_slice(self) -> None:
        """Go back to the user's limits. `allows` then tells whether those are reached too."""
        self.max_nodes, self.deadline, self.spent = self.last_node, self._last_moment, False

    @contextmanager
    def beyond_slice(self) -> Iterator[None]:
        """Let only the user's limits apply, to work that the next slice could not go on with."""
        max_nodes, deadline, spent = self.max_nodes, self.deadline, self.spent
        self.end_slice()
        try:
            yield
        finally:
            self.max_nodes, self.deadline, self.spent = max_nodes, deadline, spent or self.spent

    def stop_clock(self) -> None:
        for watchdog in (self._watchdog, self._slice_watchdog):
            if watchdog is not None:
                watchdog.cancel()
        self._watchdog = self._slice_watchdog = None

    def _become_overdue(self) -> None:
        self.overdue = True

    def next_check(self, nodes: int) -> int:
        """Return the count of nodes at which `allows` has to be asked again."""
        if self.spent:
            return 0
        if self.deadline is None:
            return self.max_nodes
        is_watched = self._watchdog is not None or self._slice_watchdog is not None
        return min(self.max_nodes, nodes + _CLOCK_STRIDE) if is_watched else 0

    def allows(self, nodes: int) -> bool:
        """Tell whether another node may start after this many."""
        deadline = self._last_moment if nodes == self._slice_start else self.deadline
        if nodes >= self.max_nodes or (deadline is not None and monotonic() >= deadline):
            self.spent = True
        return not self.spent

    def seconds_left(self) -> float | None:
        return None if self.deadline is None else max(self.deadline - monotonic(), 0)

    def exhaust(self) -> None:
        self.spent = True

    def leave_out(self, floor: Cost) -> None:
        """Account for a part of the tree that is not explored, in which nothing costs less than `floor`."""
        if self.left_out is None or floor < self.left_out:
            self.left_out = floor

    def cut(self, floor: Cost) -> None:
        """Account for a part of the tree that lies below the limit on depth."""
        self._least_cut = floor if self._least_cut is None else min(floor, self._least_cut)
        self.leave_out(floor)

    @property
    def has_cut(self) -> bool:
        return self._least_cut is not None

    def forget_left_out(self) -> None:
        """Forget what a pass has not got to. The next may not get as far as the limit on depth, so that stays."""
        self.left_out = self._least_cut

    def abandon(self, activity: str) -> NoReturn:
        """Give up the running node, and with it the search."""
        self.abandoned = self.abandoned or activity
        raise OutOfTime

    def check_time(self, activity: str = "the program went on without reaching a choice") -> None:
        """Give up the running node if the time is overdue."""
        if self.overdue:
            self.abandon(activity)

    def read_in_time(self, read: Callable[[], None]) -> None:
        """Read from an iterator of options, which may never give another, for as long as the time allows."""
        if self._watchdog is None:
            read()
            return
        activity = "an iterator of options was being read"

        def read_unless_overdue() -> None:
            self.check_time(activity)
            read()

        try:
            self._watchdog.interruptibly(read_unless_overdue)
        except OutOfTime:
            self.check_time(activity)
            raise  # It is meant for a search that this one is nested in.
        self.check_time(activity)  # The iterator may have swallowed the exception, and given something else.

    def check_call(self, nodes: int, depth: int, callee: str) -> None:
        """Stop a recursion that reaches no choice. The call is `depth` deep, and comes after `nodes` nodes."""
        if nodes != self._recursion_node or depth < self._recursion_base:
            self._recursion_node, self._recursion_base = nodes, depth
        nested = depth - self._recursion_base
        if nested >= self.max_calls:
            raise LimitReached(
                f"a recursion through {callee} is over {self.max_calls:,} calls deep without a choice, so it "
                "may never end. Make a choice before the recursive call. A limit(depth=...) above that "
                "number raises this guard"
            )
        if self.overdue:  # Another thread sets this, so it is read once.
            if nested >= _NOTABLE_RECURSION:
                self.abandon(f"a recursion through {callee} was {nested:,} calls deep without a choice")
            self.check_time()
