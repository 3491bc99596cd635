"""What a check has found."""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeAlias, TypeVar

S = TypeVar("S")

Kind: TypeAlias = Literal["invariant", "deadlock", "unreachable", "transition", "liveness"]


@dataclass(frozen=True, repr=False)
class CheckResult(Generic[S]):
    """What `check` found. It is true only if every state was visited and nothing was violated.

    >>> result = check([0], nondet(lambda n: (n + 1) % 4), invariants={"small": lambda n: n < 2})
    >>> result.ok, result.violated, result.trace
    (False, 'small', [0, 1, 2])
    """

    complete: bool
    states: int
    depth: int
    violated: str | None
    trace: list[S]
    _story: str = field(default="", compare=False)
    kind: Kind | None = field(default=None, compare=False)
    loop: int | None = None
    reached: dict[str, list[S]] = field(default_factory=dict, compare=False)
    unused_actions: list[Any] = field(default_factory=list, compare=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"reached": {}, "unused_actions": []} | state)
        if "kind" not in state and self.violated is not None:  # A stored result may have none.
            ended_by = "deadlock" if self.violated == "deadlock" else "invariant"
            vars(self)["kind"] = ended_by if self.trace else "unreachable"

    @property
    def ok(self) -> bool:
        """Whether the check was complete and found nothing wrong.

        >>> check([0], nondet(lambda n: n + 1), max_states=10).ok
        False
        """
        return self.complete and self.violated is None

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        extent, steps = f"{self.states:,} states, to depth {self.depth}", len(self.trace) - 1
        if self.ok:
            return f"ok: {extent}{self._story}"
        if self.violated is None:
            return f"incomplete: a limit stopped the check at {extent}"
        if not self.trace:
            return f"no state meets {self.violated!r}: {extent}"
        if self.kind == "liveness":
            return f"{self.violated!r} is violated by a fair behaviour:\n{self._story}"
        problem = "deadlock" if self.kind == "deadlock" else f"{self.violated!r} is violated"
        return f"{problem} after {steps} step{'s' * (steps != 1)}:\n{self._story}"
