"""Slips that would make a check pass a broken model."""

import pytest

from nondet import ReplayError, UsageError, check, choice, nondet
from nondet.temporal import eventually


@nondet
def flip(state):
    return 1 - state[0], state[1]


def test_a_step_that_is_a_method_and_changes_self():
    class System:
        def __init__(self):
            self.used = set()

        @nondet
        def step(self, state):
            letter = yield choice("ab")
            if letter in self.used:
                return state
            self.used.add(letter)
            return (*state, letter)

    with pytest.raises(ReplayError, match="'self' has changed"):
        check([()], System().step, invariants=[lambda state: len(state) < 2])


@pytest.mark.parametrize("role", ["invariants", "reachable", "properties"])
def test_predicates_that_see_the_last_value_of_a_loop(role):
    wrap = eventually if role == "properties" else lambda predicate: predicate
    with pytest.raises(UsageError, match=r"test_slips.py:\d+: .*i=i"):
        check([(0, 0)], flip, **{role: [wrap(lambda s: s[i] == 0) for i in range(2)]})  # noqa: B023


def test_predicates_that_a_loop_makes_rightly():
    def is_zero(i):
        return lambda state: state[i] == 0

    assert not check([(0, 0)], flip, [is_zero(i) for i in range(2)]).ok
    assert not check([(0, 0)], flip, [lambda state, i=i: state[i] == 0 for i in range(2)]).ok


def test_a_tuple_as_a_verdict():
    with pytest.raises(UsageError, match="a tuple"):
        check([(0, 0)], flip, [lambda state: (state[0] == 0, "stays 0")])


def test_a_key_that_gives_none():
    with pytest.raises(UsageError, match="key gave None"):
        check([(0, 0)], flip, key=lambda state: list(state).sort())
