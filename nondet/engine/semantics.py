"""What each instruction means, for every engine.

The exceptions are `choice` and `pick`, which are an engine's own business. An engine may also test for
`fail` before it comes here, since that ends most branches.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from types import GeneratorType
from typing import Any, Protocol, TypeAlias

from nondet.base.errors import UsageError
from nondet.base.formatting import name_of, show
from nondet.base.locations import Location
from nondet.engine.bound import Bound
from nondet.engine.calls import GO_ON, Resumption, Send, Throw, call
from nondet.engine.instructions import (
    Call,
    Fairness,
    Proceed,
    Record,
    action,
    cost,
    fail,
    note,
    visit,
)
from nondet.engine.ledger import Cost


@dataclass(slots=True)
class End:
    """The branch ends, for this reason."""

    reason: str | None


FAILED = End(None)
NO_OPTIONS = End("no options")
VISITED = End("visited before")
TOO_EXPENSIVE = End(Bound.reason)

Reply: TypeAlias = Resumption | End
Locator: TypeAlias = Callable[[], Location]


@dataclass(slots=True)
class NestedCall:
    """An instruction by which a generator that keeps a call stack of its own reports a call to the engine."""

    depth: int
    callee: str


@dataclass(slots=True)
class InternalCall:
    """An instruction by which the library has a function called, whose errors the program must not catch."""

    __nondet_constant__ = True
    function: Callable[[], Any]


class Accounts(Protocol):
    """Where instructions have their effect. That is the `Context`, unless a replay is repeating them."""

    def pay(self, amount: Cost, estimate: Cost = 0) -> End | None:
        """Carry out `cost`, and return why the branch ends, if it does."""

    def visit(self, key: Hashable) -> End | None:
        """Carry out `visit`, and return why the branch ends, if it does."""

    def act(self, name: Hashable, fair: Fairness) -> None:
        """Carry out `action`."""

    def record(self, instruction: Record[Any]) -> Send | Throw: ...

    def note(self, text: object, locate: Locator) -> None: ...

    def check_call(self, depth: int, callee: str) -> None:
        """Raise if a limit forbids a call at this depth."""

    def check_time(self) -> None:
        """Raise if the time limit is overdue. Every method above does so too."""


def perform(instruction: Any, accounts: Accounts, locate: Locator) -> Reply:  # noqa: C901 (a case for each kind)
    """Carry out an instruction that does not branch. `locate` finds the line that yielded it.

    An engine that then enters a generator tells `accounts.check_call` how deep that is.
    """
    kind = type(instruction)
    if kind is GeneratorType or isinstance(instruction, Call):
        if type(reply := call(instruction)) is Send:
            accounts.check_time()
        return reply
    if kind is cost:
        return accounts.pay(instruction.amount, instruction.estimate) or GO_ON
    if kind is visit:
        return accounts.visit(instruction.key) or GO_ON
    if kind is Record:
        return accounts.record(instruction)
    if kind is note:
        accounts.note(instruction.text, locate)
        return GO_ON
    if kind is action:
        accounts.act(instruction.name, instruction.fair)
        return GO_ON
    if kind is NestedCall:
        accounts.check_call(instruction.depth, instruction.callee)
        return GO_ON
    if kind is Proceed:
        accounts.check_time()
        return GO_ON
    if instruction is fail:
        return FAILED
    if kind is InternalCall:
        return Send(instruction.function())
    raise _not_an_instruction(instruction)


def _not_an_instruction(value: object) -> UsageError:
    if value is None:
        advice = "A bare yield is a switch point, and belongs in a thread of interleave()"
    elif callable(value):
        advice = f"Call it: yield {name_of(value)}(...)"
    elif isinstance(value, list | tuple | set | range):
        advice = "To branch on these, write yield choice(...); to give a solution, return it"
    else:
        advice = "To give a solution, return it"
    return UsageError(f"the program yielded {show(value)}, which is not an instruction here. {advice}")
