"""Two-phase commit, after the TwoPhase specification of Jim Gray and Leslie Lamport.

Managers prepare or abort by themselves, and a coordinator decides for all. Messages are never lost, and
may arrive at any time, and again. With `bug`, the coordinator commits once it has heard from anyone.
"""

from typing import NamedTuple

from nondet import Nondet, choice, nondet, note, require


class State(NamedTuple):
    """The managers, the coordinator, and the messages between them."""

    managers: tuple[str, ...]  # each working, prepared, committed or aborted
    decision: str = "undecided"  # or committed or aborted, which is then also a message to all
    sent: frozenset[int] = frozenset()  # the managers that have said that they are prepared
    heard: frozenset[int] = frozenset()  # those whose message the coordinator has received


def start(size: int = 3) -> State:
    return State(("working",) * size)


def consistent(state: State) -> bool:
    return not ("committed" in state.managers and "aborted" in state.managers)


@nondet
def twophase(state: State, bug: bool = False) -> Nondet[State]:
    managers, decision, sent, heard = state
    undecided = decision == "undecided"
    if undecided and (yield choice((True, False))):
        if (yield choice((True, False))):
            r = yield choice(sorted(sent))
            yield note(f"the coordinator hears from manager {r}")
            return State(managers, decision, sent, heard | {r})
        may_commit = len(heard) >= (1 if bug else len(managers))
        decision = yield choice(("aborted", "committed") if may_commit else ("aborted",))
        yield note(f"the coordinator decides: {decision}")
        return State(managers, decision, sent, heard)

    r = yield choice(range(len(managers)))
    if managers[r] == "working":
        becomes = yield choice(("prepared", "aborted") if undecided else ("prepared", "aborted", decision))
    else:
        require(not undecided)
        becomes = decision
    yield note(f"manager {r} is {becomes}")
    managers = (*managers[:r], becomes, *managers[r + 1 :])
    return State(managers, decision, sent | {r} if becomes == "prepared" else sent, heard)
