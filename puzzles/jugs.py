"""Measure 4 gallons with jugs of 5 and 3, as in Leslie Lamport's DieHard specification.

Claim that it cannot be done, and the shortest trace that breaks the claim is the answer.
"""

from typing import NamedTuple

from nondet import Nondet, choice, nondet, note

BIG, SMALL = 5, 3


class State(NamedTuple):
    """The gallons in each jug."""

    big: int = 0
    small: int = 0


def never_four(state: State) -> bool:
    return state.big != 4


@nondet
def jugs(state: State) -> Nondet[State]:
    big, small = state
    down, up = min(big, SMALL - small), min(small, BIG - big)
    action, after = yield choice(
        [
            ("fill the big jug", State(BIG, small)),
            ("fill the small jug", State(big, SMALL)),
            ("empty the big jug", State(0, small)),
            ("empty the small jug", State(big, 0)),
            ("pour big into small", State(big - down, small + down)),
            ("pour small into big", State(big + up, small - up)),
        ]
    )
    yield note(action)
    return State(*after)
