"""Liveness, fairness and rules on steps."""

import pickle
from collections import Counter
from functools import partial

import pytest

from nondet import UsageError, check, choice, choose, cost, interleave, nondet, record, require, visit
from nondet.temporal import action, always_eventually, eventually, eventually_always, leads_to
from puzzles import peterson
from tests.checking import oracle
from tests.checking.models import has_one_token, rings, token_ring


@pytest.mark.parametrize("first", range(0, 1000, 500))
def test_generated_graphs(first):
    verdicts = Counter(pair for seed in range(first, first + 500) for pair in oracle.compare(seed).items())
    assert len(verdicts) == 8 and min(verdicts.values()) > 50


def test_generated_graphs_on_the_compiled_engine():
    for seed in range(2000, 2150):
        oracle.compare(seed, nondet(compiled=True))


def test_peterson(program, command):
    result = check([peterson.State()], program(peterson.peterson), properties=peterson.NO_STARVING)
    assert (result.ok, result.states, result.kind, result.loop) == (True, 42, None, None)
    assert "holds: process 2 does not starve" in command("peterson").out


def spin_lock(state, fair):
    me = yield choice([0, 1])
    yield action(f"process {me}", fair=fair)
    after = {"idle": "waiting", "waiting": "inside", "inside": "idle"}[state[me]]
    require(after != "inside" or "inside" not in state)
    return (after, state[1]) if me == 0 else (state[0], after)


@pytest.mark.parametrize(
    ("fair", "advice"),
    [
        ("weak", "Strong fairness for 'process 0' would"),
        (None, "Weak fairness for 'process 0' or 'process 1'"),
    ],
)
def test_a_spin_lock_starves_unless_it_is_strongly_fair(program, fair, advice):
    served = {"served": leads_to(lambda state: state[0] == "waiting", lambda state: state[0] == "inside")}
    starved = check([("idle", "idle")], partial(program(spin_lock), fair=fair), properties=served)
    assert (starved.violated, starved.states, starved.complete, starved.loop) == ("served", 8, True, 1)
    assert len(starved.trace) == (4 if fair else 2) and advice in str(starved)
    assert check([("idle", "idle")], partial(program(spin_lock), fair="strong"), properties=served)


def test_the_token_ring():
    stable = [eventually_always(has_one_token)]
    result = check(rings(6, 6), nondet(token_ring(6), compiled=True), properties=stable)
    assert (result.ok, result.states) == (True, 46_656)
    result = check(rings(6, 4), nondet(token_ring(4), compiled=True), properties=stable)
    assert result.violated == "eventually_always(has_one_token)" and "action of its own" in str(result)


def test_a_long_cycle_needs_no_recursion():
    result = check([0], nondet(lambda n: (n + 1) % 3000), properties=[eventually_always(bool)])
    assert (result.trace, result.loop) == (list(range(3000)), 0)


def test_a_step_to_the_same_state_enables_nothing():
    result = check(
        [0], nondet(lambda n: choose([n, min(n + 1, 2)])), properties=[always_eventually(lambda n: n < 2)]
    )
    assert (result.trace, result.loop) == ([0, 1, 2], 2) and "stays in that state for ever" in str(result)


def test_an_incomplete_check_is_never_ok():
    claims = [eventually(lambda n: n == 0)]
    assert not check([0], nondet(lambda n: n + 1), max_states=9, properties=claims)
    limited = check(
        [0], lambda n: nondet(lambda: choose([0, 1]))().limit(nodes=1, quiet=True), properties=claims
    )
    assert (limited.ok, limited.violated, limited.kind) == (False, None, None)


def test_a_trigger_that_never_holds_is_pointed_out():
    result = check([0], nondet(lambda n: 1 - n), properties={"idle": leads_to(lambda n: n > 1, bool)})
    assert result.ok and "'idle' holds, but only because" in str(result)


@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
@pytest.mark.parametrize("other", [lambda n: cost(1), visit, lambda n: record(abs, n)])
@pytest.mark.parametrize("modify", [lambda search: search, lambda search: search.bfs()])
def test_an_action_outlasts_other_instructions(program, other, modify):
    def thread():
        yield
        yield action("in a thread", None)

    @program
    def step(n, in_thread):
        yield interleave(thread()) if in_thread else action("lazy", None)
        yield other(n)
        return (yield choice([1, 2]))

    for in_thread in (False, True):
        result = check([0], lambda n, flag=in_thread: modify(step(n, flag)), properties=[eventually(bool)])
        assert (result.trace, result.loop) == ([0], 0)


def test_rules_on_steps(program):
    @program
    def step(n):
        yield action("tick")
        return (yield choice([n, (n + 1) % 4]))

    seen = []
    assert check([0], step, transitions=[lambda *pair: not seen.append(pair)])
    assert seen == [(0, 1), (1, 2), (2, 3), (3, 0)]
    result = check([0], step, transitions={"rises": lambda before, after: before < after})
    assert (result.kind, result.violated, result.trace, result.loop) == (
        "transition",
        "rises",
        [0, 1, 2, 3, 0],
        None,
    )
    assert str(result).splitlines()[-2:] == ["  4. tick", "       3 -> 0"]


def test_kinds():
    step = nondet(lambda n: choose([n + 1] if n < 2 else []))
    rules = [{"final": bool, rule: lambda n: n > 2} for rule in ("invariants", "final", "reachable")]
    results = [check([0], step, **each) for each in rules]
    assert [result.kind for result in results] == ["invariant", "deadlock", "unreachable"]
    for result in results:
        kind = vars(result).pop("kind")  # as some stored results are
        assert pickle.loads(pickle.dumps(result)).kind == kind


def flip(n, *actions):
    for name, fair in actions:
        yield action(name, fair)
    return 1 - n


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda claims: check([0], flip, key=abs, properties=claims), "with a key"),
        (lambda claims: check([0], flip, properties=[bool]), "must come from nondet.temporal"),
        (lambda claims: check([0], flip, invariants=claims), "plain function"),
        (lambda claims: check([0], flip, invariants=[lambda n: eventually(bool)]), "no truth of its own"),
        (lambda claims: eventually(eventually(bool)), "plain function"),
        (lambda claims: leads_to(True, bool), "plain function"),
        (lambda claims: check([0], flip, properties=[eventually(lambda n: n.bit_length)]), "a call missing"),
        (lambda claims: check([0], flip, transitions=[lambda n: n]), "two states"),
        (
            lambda claims: check(
                [0], nondet(lambda n: choose(nondet(flip)(n, ("a", None)))), properties=claims
            ),
            "would be lost",
        ),
        (lambda claims: claims[0] and claims[0], "no truth of its own"),
        (lambda claims: check([0], flip, properties=[eventually(lambda n: iter([]))]), "iterator"),
        (
            lambda claims: check([0], lambda n: nondet(flip)(n, ("a", True)), properties=claims),
            "'weak', 'strong' or",
        ),
        (
            lambda claims: check([0], lambda n: nondet(flip)(n, ([], None)), properties=claims),
            "an action's name",
        ),
        (
            lambda claims: check([0], lambda n: nondet(flip)(n, ("a", ["weak", None][n])), properties=claims),
            "two kinds of fairness",
        ),
        (
            lambda claims: check([0], lambda n: nondet(flip, tabled=True)(n, ("a", None)), properties=claims),
            "tabled",
        ),
    ],
)
def test_misuse(misuse, message):
    with pytest.raises(UsageError, match=rf"test_liveness.py:\d+.*{message}"):
        misuse([eventually(bool)])


@pytest.mark.parametrize(
    "partly",
    [lambda search: search.limit(nodes=1, quiet=True), lambda search: search.improving()],
)
def test_a_search_that_leaves_states_out_is_never_ok(partly):
    either, safe = nondet(lambda n=0: choose([0, 1])), [lambda n: n == 0]
    for result in (check(partly(either()), nondet(abs), safe), check([0], lambda n: partly(either()), safe)):
        assert (result.ok, result.complete, result.violated) == (False, False, None)


def test_visit_keeps_branches_of_different_actions(program):
    @program
    def step(n):
        require(n < 2)
        name, after = yield choice([("a", 1 - n), ("b", 1 - n), ("b", 2)])
        yield action(name)
        yield visit(after)
        return after

    result = check([0], step, final=bool, properties=[eventually(lambda n: n == 2)])
    assert (result.trace, result.loop) == ([0, 1], 0) and "1. a or b" in str(result)


def test_a_guard_may_name_actions():
    guarded = nondet(lambda n: 1 - n if nondet(flip)(n, ("a", None)).exists() else n)
    assert check([0], guarded, properties=[always_eventually(bool)])


def test_a_trace_shows_an_action_beside_a_step_that_names_none():
    @nondet
    def step(n):
        if (yield choice([False, True])):
            yield action("b", "strong")
        return 1 - n

    assert "1. a step with no action or b" in str(check([0], step, properties=[eventually_always(bool)]))
