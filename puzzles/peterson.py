"""Gary Peterson's mutual exclusion for two processes (1981).

Each raises its flag, gives the turn away, and waits until the other's flag is down or the turn comes back.
With `bug`, it gives the turn away first.
"""

from typing import NamedTuple

from nondet import Nondet, choice, nondet, note, require
from nondet.temporal import Property, action, leads_to

NEXT = {"a0": "a1", "a1": "a2", "a2": "a3", "a3": "cs", "cs": "a4", "a4": "a0"}


class State(NamedTuple):
    """Where each process is, and the variables that they share."""

    labels: tuple[str, ...] = ("a0", "a0")  # of processes 1 and 2
    flags: tuple[bool, ...] = (False, False)
    turn: int = 1


def exclusive(state: State) -> bool:
    return not all(label in ("cs", "a4") for label in state.labels)


def served(process: int) -> Property:
    """A process that asks to enter does so in the end."""
    return leads_to(
        lambda state: state.labels[process - 1] == "a1", lambda state: state.labels[process - 1] == "cs"
    )


NO_STARVING = {f"process {process} does not starve": served(process) for process in (1, 2)}


@nondet
def peterson(state: State, bug: bool = False) -> Nondet[State]:
    labels, flags, turn = list(state.labels), list(state.flags), state.turn
    me, other = yield choice([(1, 2), (2, 1)])
    label = labels[me - 1]
    yield action(f"process {me}")
    yield note(f"process {me} runs {label}")
    if label == ("a2" if bug else "a1"):
        flags[me - 1] = True
    elif label == ("a1" if bug else "a2"):
        turn = other
    elif label == "a3":
        require(not flags[other - 1] or turn == me)
    elif label == "a4":
        flags[me - 1] = False
    labels[me - 1] = NEXT[label]
    return State(tuple(labels), tuple(flags), turn)
