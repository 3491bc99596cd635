"""`faults`, `samples`, labels and shrinking."""

import itertools
import random
import re
from collections import Counter

import pytest

from nondet import UsageError, aio, choice, choose, exhaustive, interleave, nondet, pick, require, visit
from nondet.testing.paths import Path


def report(test, **options):
    with pytest.raises(AssertionError) as raised:
        exhaustive(**options)(test)()
    return raised.value.__notes__[-1]


def failing_path(test, **options):
    return Path.of(re.search(r'path="(.*?)"', report(test, **options))[1]).indices


@pytest.mark.parametrize("faults", range(5))
def test_faults_bound_the_choices_that_take_another_option(faults):
    def test():
        seen.append(
            (choose(range(3)), (yield choice(iter(range(2)))), (yield pick([0, 1])), choose([0, 1], "last"))
        )

    seen = []
    exhaustive(faults=faults)(test)()
    every = itertools.product(range(3), range(2), range(2), range(2))
    assert seen == [each for each in every if sum(map(bool, each)) <= faults]


def test_schedules_are_not_faults():
    def thread(log, word):
        yield
        log.append(word + choose(["", "!"]))

    def threads():
        yield interleave(thread(log := [], "a"), thread(log, "b"))
        seen.add("".join(log))

    async def tasks():
        aio.later(lambda: log.append("a" + choose(["", "!"])))
        log = []
        await aio.io()
        log.append("b" + choose(["", "!"]))
        seen.add("".join(log))

    exhaustive(faults=1)(threads)(*(seen := set()))
    assert seen == {"ab", "a!b", "ab!", "ba", "b!a", "ba!"}
    exhaustive(faults=0)(tasks)(*(seen := set()))
    assert seen == {"ab", "b"}


def test_shrinking_keeps_to_the_bound():
    def test():
        assert [choose([0, 1]) for _ in range(2)] != [1, 1] and sum(choose([0, 1]) for _ in range(3)) == 0

    assert failing_path(test) == (1, 1)
    assert failing_path(test, faults=1) == (0, 0, 0, 0, 1)


def test_samples_are_random_and_repeat_by_their_seed():
    def drawn(**options):
        seen = []
        exhaustive(**options)(
            lambda: seen.append((choose(range(3)), choose(range(10**12)), choose(itertools.count())))
        )()
        return seen

    assert len(set(drawn(samples=300))) == 300
    assert min(Counter(first for first, _, _ in drawn(samples=300)).values()) > 70
    assert drawn(samples=5) == drawn(samples=5, seed=0) != drawn(samples=5, seed="other")


def test_samples_reach_late_faults_and_late_events(monkeypatch):
    def faulty():
        assert [choose([0, 1]) for _ in range(30)][-1] == 0

    async def late():
        steps = []
        aio.later(lambda: steps.append("late" if len(steps) > 25 else "early"))
        for _ in range(30):
            steps.append(await aio.io())
        assert "late" not in steps

    assert failing_path(faulty, faults=1, samples=2000) == (0,) * 29 + (1,)
    monkeypatch.setattr("nondet.testing.shrinking._RUNS", 10)
    assert "happens" in report(late, samples=300)


def test_samples_pass_only_if_a_branch_ends_within_the_limits():
    with pytest.raises(AssertionError, match="no branch"):
        exhaustive(samples=9)(lambda: require(choose("ab") == "c"))()
    with pytest.raises(AssertionError, match="depth=1"):
        exhaustive(samples=50, depth=1)(lambda: choose(range(9)) or choose("ab"))()


@pytest.mark.parametrize(
    "options", [{"faults": -1}, {"faults": True}, {"samples": 0}, {"seed": None}, {"seed": []}]
)
def test_bad_options(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        exhaustive(**options)


def test_visit_would_lose_branches_under_a_bound():
    with pytest.raises(UsageError, match="faults"):
        exhaustive(faults=1)(lambda: (yield visit(1)))()


def test_forty_choices_fail_at_once_and_are_not_called_shortest():
    def test():
        runs.append(None)
        assert [choose([0, 1]) for _ in range(40)][-1] == 0

    runs = []
    text = report(test)
    assert text.startswith("nondet: a failing branch:") and 'path="0x39,1-' in text
    assert len(runs) < 2200


def test_a_large_failure_is_shrunk_by_edits():
    def test():
        numbers = [choose(range(1000)) for _ in range(choose(range(50)))]
        assert max(numbers, default=0) < 700

    assert failing_path(test, samples=100) == (1, 700)


@pytest.mark.parametrize("seed", range(40))
def test_shortest_means_shortest(seed):
    def walk():
        path = ()
        while len(path) < 6 and (
            width := random.Random(f"{seed}{path}").choice([0, 1, 2, 3, 3] if path else [3])
        ):
            path += (choose(range(width)),)
        return path, random.Random(f"fails {seed}{path}").random() < 0.3

    def test():
        assert not walk()[1]

    if failures := [path for path, fails in nondet(walk)() if fails]:
        assert "a shortest failing branch" in report(test)
        assert failing_path(test) == min(failures, key=len)
    else:
        exhaustive(test)()


def test_labels_show_in_explain_and_tree(program):
    @program
    def meal():
        return (yield choice(["tea"], label="drink")), (yield choice(["pie"])), (yield choice("ab", "table"))

    assert [step.label for step in meal().explain((0, 0, 1))] == ["drink", None, "table"]
    assert str(meal().explain((0,))[0]).endswith(": drink: chose 'tea'")
    assert re.findall(r"─ (.*?)(?: ✓|$)", str(meal().tree()), re.M) == [
        "drink: 'tea'",
        "'pie'",
        "table: 'a'",
        "table: 'b'",
    ]


def test_a_trace_tells_two_uses_of_a_helper_apart():
    def flaky(label=None):
        return choose([False, True], label)

    def asks():
        return (yield choice([False, True]))

    def test():
        first = flaky()
        second = flaky()
        third = yield from asks()
        fourth = yield asks()
        assert not (first and second and third and fourth and flaky("disk"))

    line = test.__code__.co_firstlineno
    steps = [re.sub(r"\S*py:", "", text).partition(": ")[2] for text in report(test).splitlines()[1:-1]]
    assert steps == [*(f"chose True, called from {line + n}" for n in (1, 2, 3, 4)), "disk: chose True"]
