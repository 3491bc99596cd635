"""`check`, against the published counts of the TLA+ examples."""

from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import pytest

from nondet import ReplayError, UsageError, check, choice, nondet, note, require, visit
from nondet.temporal import action
from puzzles import jugs, peterson, twophase


@pytest.mark.parametrize(
    ("compiled", "size", "states"),
    [(False, 3, 288), (False, 5, 8832), (True, 3, 288), (True, 5, 8832), (True, 6, 50816)],
)
def test_twophase(compiled, size, states):
    step = nondet(twophase.twophase, compiled=compiled)
    result = check([twophase.start(size)], step, [twophase.consistent])
    assert (bool(result), result.states, result.depth, result.trace) == (True, states, 3 * size + 1, [])


def test_symmetry(program):
    def key(s):
        return s.decision, *sorted((m, r in s.sent, r in s.heard) for r, m in enumerate(s.managers))

    assert check([twophase.start(5)], program(twophase.twophase), key=key).states == 314
    buggy = program(twophase.twophase)
    result = check([twophase.start(5)], lambda s: buggy(s, True), [twophase.consistent], key=key)
    assert len(result.trace) == 6
    assert all(after in buggy(before, True).all() for before, after in pairwise(result.trace))


def test_tcommit(program):
    @program
    def step(managers):
        r = yield choice(range(3))
        before, after = yield choice([("w", "p"), ("p", "c"), ("w", "a"), ("p", "a")])
        require(managers[r] == before)
        require({"p": True, "c": set(managers) <= {"p", "c"}, "a": "c" not in managers}[after])
        return managers[:r] + after + managers[r + 1 :]

    result = check(
        ["www"], step, {"consistent": lambda s: not ("a" in s and "c" in s)}, lambda s: s in ("aaa", "ccc")
    )
    assert (result.ok, result.states) == (True, 34)


def test_jugs_and_peterson(program):
    assert check([jugs.State()], program(jugs.jugs)).states == 16
    assert check([peterson.State()], program(peterson.peterson), [peterson.exclusive]).states == 42


def test_missionaries(program):
    everyone = frozenset(["m1", "m2", "m3", "c1", "c2", "c3"])

    def is_safe(bank):
        missionaries = sum(name[0] == "m" for name in bank)
        return missionaries in (0, len(bank)) or len(bank) <= 2 * missionaries

    @program
    def cross(state):
        east, boat_is_east = state
        bank = sorted(east if boat_is_east else everyone - east)
        east ^= frozenset((yield choice([*combinations(bank, 1), *combinations(bank, 2)])))
        require(is_safe(east) and is_safe(everyone - east))
        return east, not boat_is_east

    assert check([(everyone, True)], cross).states == 64
    assert len(check([(everyone, True)], cross, [lambda state: state[0]]).trace) == 12


@pytest.mark.parametrize("engine", ["replay", "compiled"])
@pytest.mark.parametrize(
    ("arguments", "status", "violated", "trace"),
    [
        ("twophase", 0, None, 0),
        ("twophase --bug", 1, "consistent", 6),
        ("twophase --size 9 --timeout 0.05", 3, None, 0),
        ("peterson", 0, None, 0),
        ("peterson --bug", 1, "exclusive", 9),
        ("jugs", 0, "never_four", 7),
    ],
)
def test_command(command, engine, arguments, status, violated, trace):
    result = command(*arguments.split(), "--json", "--engine", engine)
    assert (result.status, result.lines[0]["violated"], len(result.lines[0]["trace"])) == (
        status,
        violated,
        trace,
    )


def count_up(n):
    require(n < 5)
    return n + (yield choice((1, 2)))


def test_deadlock_and_final(program):
    step = program(count_up)
    assert check([0], step, final=lambda n: n >= 5)
    result = check([0], step, final=lambda n: n == 5)
    assert (result.violated, result.trace) == ("deadlock", [0, 2, 4, 6])
    assert check([0], nondet(lambda n: n), final=lambda n: False)
    assert check([0, 9], step, [lambda n: n != 1], final=lambda n: False).trace == [9]


def test_reachable_and_max_states(program):
    step = program(count_up)
    assert check({0}, step, final=bool, reachable={"six": lambda n: n == 6}, max_states=7)
    result = check(iter([0]), step, final=bool, reachable={"seven": lambda n: n == 7})
    assert (result.ok, result.complete, result.violated) == (False, True, "seven")
    result = check([0], step, final=bool, reachable={"seven": lambda n: n == 7}, max_states=6)
    assert (result.ok, result.complete, result.violated, result.states) == (False, False, None, 6)


def test_a_step_that_is_cut_short_is_not_ok():
    assert not check([0], lambda n: nondet(count_up)(n).limit(nodes=1, quiet=True)).complete


def test_states_are_compared_by_equality(program):
    assert check(program(count_up)(-3), program(count_up)).states == 9


def test_visit_belongs_to_one_step(program):
    @program
    def step(n):
        yield visit("once")
        require(n < 9)
        return n + 10

    assert check([1, 2, 3], step).states == 6


def test_trace_shows_notes_and_changes_only(program):
    @dataclass(frozen=True)
    class Till:
        coins: tuple = (0, 0)
        owner: str = "Ada"

    @program
    def step(till):
        yield note("a coin drops")
        return replace(till, coins=(0, till.coins[1] + 1))

    assert str(check([Till()], step, {"small": lambda till: till.coins[1] < 1})).splitlines() == [
        "'small' is violated after 1 step:",
        "  0. Till(coins=(0, 0), owner='Ada')",
        "  1. a coin drops",
        "       coins[1]: 0 -> 1",
    ]


def test_exceptions_come_with_their_trace(program):
    def step(n):
        return n + 1 + 0 * (yield choice([1 // (2 - n)]))

    for arguments in [(program(step),), (program(count_up), [lambda n: 1 / (n - 3)])]:
        with pytest.raises(ZeroDivisionError) as error:
            check([0], *arguments)
        assert "  1. 0 -> 1\n  2. 1 -> " in error.value.__notes__[-1]


class ByIdentity:
    pass


@pytest.mark.parametrize(
    ("init", "step", "more", "message"),
    [
        ((0, 1), count_up, {}, "may be one state"),
        ([], count_up, {}, "no states"),
        ([[0]], count_up, {}, "tuples for lists"),
        ([0], nondet(lambda n: {n}), {}, "frozensets for sets"),
        ([ByIdentity()], count_up, {}, "ever equal"),
        ([0], lambda n: [n], {}, "@nondet"),
        ([0], nondet(lambda n: None), {}, "returned None"),
        ([0], count_up, {"invariants": [lambda n: (m == 0 for m in [n])]}, "iterator"),
        ([0], count_up, {"invariants": [count_up]}, "plain function"),
    ],
)
def test_misuse(init, step, more, message):
    with pytest.raises(UsageError, match=message):
        check(init, step, **more)


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_a_step_that_changes_a_keyed_state_is_noticed(program):
    @program
    def step(state):
        state.append((yield choice((0, 1))))
        return state[-2:]

    with pytest.raises(ReplayError, match="'state'"):
        check([[0]], step, key=tuple)


def two_locks(state):
    """Two processes take two locks in opposite orders, for ever."""
    me = yield choice([0, 1])
    if state == (me, me):
        return None, None
    wanted = 1 - me if state[me] == me else me
    require(state[wanted] is None)
    return (me, state[1]) if wanted == 0 else (state[0], me)


def test_a_deadlock_is_reported_unless_it_is_final(program):
    result = check([(None, None)], program(two_locks))
    assert (result.kind, result.trace[-1], "final=" in str(result)) == ("deadlock", (0, 1), True)
    assert check([(None, None)], program(two_locks), final=lambda state: True).ok


def test_states_that_a_key_merges_are_still_judged(program):
    step = program(lambda state: (yield choice([(1, 0), (0, 1)])))
    result = check([(0, 0)], step, [lambda state: state[1] == 0], key=lambda state: sum(state))
    assert result.trace == [(0, 0), (0, 1)]
    assert check([(0, 0)], step, reachable={"right": lambda state: state[1]}, key=sum).ok


@dataclass(unsafe_hash=True)
class Switch:
    is_on: bool = False


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
@pytest.mark.parametrize("key", [None, lambda state: state.is_on])
def test_a_state_that_is_changed_in_place(program, key):
    def step(state):
        yield choice("ab")
        state.is_on = not state.is_on
        return state

    with pytest.raises(ReplayError, match=r"test_states.py:\d+: .*changed"):
        check([Switch()], program(step), key=key)


def test_the_result_has_the_way_to_each_goal_and_the_actions_that_never_ran(program):
    def step(n):
        name = yield choice(["up", "stay", "jump"])
        yield action(name)
        require(name != "jump")
        if n > 5:
            yield action("overflow")
        return min(n + (name == "up"), 3)

    result = check([0], program(step), reachable={"two": lambda n: n == 2})
    assert (result.ok, result.reached, result.unused_actions) == (
        True,
        {"two": [0, 1, 2]},
        ["jump", "overflow"],
    )
    assert "'overflow' is never possible" in str(result) and "'two' is reached by:\n  0. 0" in str(result)
    with pytest.raises(UsageError, match="an action's name"):
        check([0], program(lambda n: (yield action(None)) or n))
