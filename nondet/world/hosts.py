"""The simulated network as schedulers see it, and the host that a task or thread belongs to."""

from collections.abc import Callable, Collection, Sequence
from contextvars import ContextVar
from typing import Any, Protocol


class Life:
    """One run of a host, from its start to its crash."""

    def __init__(self, host: Any) -> None:
        self.host, self.is_over = host, False
        self._kills: list[Callable[[], object]] = []

    def on_crash(self, kill: Callable[[], object]) -> None:
        if self.is_over:
            kill()
        else:
            self._kills.append(kill)

    def end(self) -> None:
        self.is_over = True
        while self._kills:
            self._kills.pop(0)()


current_life: ContextVar[Life | None] = ContextVar("current_life", default=None)
"""None on the test's own host. Tasks and callbacks inherit it by themselves, and threads from their starters."""


class Traffic(Protocol):
    """The packets on their way."""

    has_crashed: bool
    """Whether any host has."""

    def has_arrivals(self) -> bool:
        """Tell whether one could arrive now."""

    def arrive_at_rest(self, events: Sequence[str], timers: Callable[[], Collection[float]]) -> int | None:
        """Nothing can run. Choose what happens to a packet, or else return the index of one of these other events."""

    def arrive_early(self, busy: Callable[[], Collection[Life | None] | None]) -> bool:
        """Perhaps let one arrive while tasks are ready, and tell if so. `busy` gives their hosts, if they are known."""

    def next_time(self) -> float:
        """Return when the first that is held up may arrive."""

    def readiness(self, descriptor: int) -> int:
        """Return what a socket is ready for, as `selectors` has it."""

    def stop(self) -> None:
        """Stop all hosts, since the test is over."""
