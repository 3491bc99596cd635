"""Limits hold even where a program gives the engine no next node."""

import _thread
import threading
import time
from itertools import count

import pytest

from nondet import (
    LimitReached,
    choice,
    choose,
    cost,
    interleave,
    nondet,
    note,
    record,
    require,
    visit,
)
from nondet.engine.budget import Budget

pytestmark = pytest.mark.filterwarnings("ignore::nondet.CompileWarning")


@pytest.fixture
def low_guard(monkeypatch):
    monkeypatch.setattr(Budget, "max_calls", 2000)


@nondet
def itself():
    yield itself()
    yield choice("ab")


def ping():
    yield cost(1)
    yield pong()


def pong():
    yield ping()


def later():
    if (yield choice([False, True])):
        yield itself()


def in_a_thread():
    yield interleave(itself())


@pytest.mark.parametrize("limits", [{}, {"nodes": 100}, {"seconds": 600, "nodes": 100, "depth": 10}])
@pytest.mark.parametrize(
    ("function", "name"), [(itself, "itself"), (ping, "p.ng"), (later, "itself"), (in_a_thread, "itself")]
)
def test_recursion_without_a_choice(low_guard, program, strategy, function, name, limits):
    with pytest.raises(LimitReached, match=rf"test_limits.py:\d+: a recursion through {name} "):
        strategy(program(function)()).limit(**limits).all()


def test_the_guard_on_recursion_at_its_real_size():
    with pytest.raises(LimitReached, match="recursion through itself is over 1,000,000 calls"):
        itself().first()


def test_a_time_limit_names_the_recursion(program, monkeypatch, stopwatch):
    def deeper(depth):
        if depth == 2000:
            stopwatch.start()
        yield deeper(depth + 1)

    monkeypatch.setattr(Budget, "max_calls", 10**9)
    with pytest.raises(LimitReached, match=r"seconds=0\.05.*recursion through deeper"):
        program(deeper)(0).limit(seconds=0.05).first()


def down(n, every):
    if n % every == 0:
        yield choice([0] if n else [1, 2])
    return 1 + (yield down(n - 1, every)) if n else 0


def test_deep_recursion_that_ends_is_allowed(low_guard, program):
    assert program(down)(7000, 1500).all() == [7000, 7000]
    deep = program(down)(2999, 3000).limit(depth=3000).detailed()
    assert [deep.replay(solution.path).value for solution in deep] == [2999, 2999]


def never_again():
    yield 1
    while True:
        pass


def stubborn():
    yield 1
    for _ in range(2):
        try:
            while True:
                time.sleep(0.001)
        except BaseException:
            pass
    yield "made up"


@pytest.mark.parametrize(
    "options",
    [
        lambda: (n for n in count() if n * n < 50),
        lambda: filter(lambda n: n < 0, count()),
        lambda: nondet(lambda: require(choose(count()) < 0))(),
        never_again,
        stubborn,
    ],
)
def test_options_that_never_come(program, options):
    def yielding():
        return (yield choice(options()))

    def choosing():
        try:
            return choose(options())
        except Exception:
            return "made up"

    for function in (yielding, choosing):
        found = []
        with pytest.raises(LimitReached, match=r"seconds=0\.02"):
            found.extend(program(function)().limit(seconds=0.02))
        assert "made up" not in found


def test_solutions_before_options_that_never_come(program, strategy, stopwatch):
    @program
    def small():
        return (yield choice(n for n in count() if n * n < 50 or stopwatch.start()))

    run = strategy(small()).limit(seconds=0.05, quiet=True).run()
    assert list(run) in ([*range(8)], [])  # `shuffled` has to read all the options first.
    assert not run.complete


def nothing():
    yield from ()


def noting():
    while True:
        yield note("again")


def requiring():
    while True:
        yield require(True)


def paying():
    while True:
        yield cost(1)


def visiting():
    for n in range(10**12):
        yield visit(n)


def recording():
    while True:
        yield record(time.sleep, 0.01)


def calling():
    while True:
        yield nothing()


def calling_plain():
    while True:
        yield nondet(int)()


def calling_in_a_thread():
    yield interleave(calling())


@pytest.mark.parametrize(
    "loop", [noting, requiring, paying, visiting, recording, calling, calling_plain, calling_in_a_thread]
)
def test_endless_instructions(program, loop):
    with pytest.raises(LimitReached, match=r"seconds=0\.01"):
        program(loop)().limit(seconds=0.01).first()


def test_an_abandoned_node_is_cleaned_up_and_settles_nothing(program, stopwatch):
    cleaned = []

    @program
    def stuck():
        try:
            if (yield choice([False, True])):
                stopwatch.start()
                yield noting()
            yield cost(5)
            return "early"
        finally:
            cleaned.append(True)

    search = stuck().limit(seconds=0.05)
    with pytest.raises(LimitReached) as limit:
        search.best()
    assert (limit.value.best, cleaned) == ("early", [True, True])
    assert (search.why().complete, search.tree().complete) == (False, False)


@pytest.mark.parametrize("has_threads", [True, False])
def test_fast_nodes_that_turn_slow(program, monkeypatch, has_threads):
    """The first slow node outlasts the limit, so no other may start."""

    def refuse(*unused):
        raise RuntimeError("can't start new thread")

    if not has_threads:
        monkeypatch.setattr(_thread, "start_new_thread", refuse)

    @program
    def slowing():
        if (yield choice(range(1000))) >= 100:
            time.sleep(0.4)

    run = slowing().limit(seconds=0.2, quiet=True).run()
    assert run.count() <= (150 if has_threads else 101)  # On a busy machine, the watchdog may wake late.
    assert not run.complete


def test_a_time_limit_shows_no_thread_and_leaves_none(program):
    before = threading.active_count(), _thread._count()
    assert program(threading.active_count)().limit(seconds=600).all() == [before[0]]
    assert any(_thread._count() <= before[1] or time.sleep(0.01) for _ in range(6000))


def priced():
    price = yield choice([3, 2, 1])
    yield cost(price)
    return price


def test_what_is_not_named_stays(program):
    quiet = program(priced)().limit(nodes=2, quiet=True)
    assert quiet.limit(depth=9).all() == [3, 2]
    with pytest.raises(LimitReached):
        quiet.limit(quiet=False).all()


def test_advice_fits_the_question(program):
    search = program(priced)().limit(nodes=1, quiet=True)
    with pytest.raises(LimitReached, match=r"\.best") as limit:
        search.best()
    assert (limit.value.best, "quiet" in str(limit.value)) == (3, False)
    for ask in (search.one, search.limit(nodes=0).first, search.limit(nodes=0).exists):
        with pytest.raises(LimitReached) as limit:
            ask()
        assert "quiet" not in str(limit.value)


@pytest.mark.parametrize("style", ["finally", "with"])
def test_the_clean_up_of_options_is_not_interrupted(program, style, stopwatch):
    events = []

    def tidy(*unused):
        stopwatch.start()
        for _ in range(40):
            time.sleep(0.01)
        events.append("cleaned")

    def with_finally():
        try:
            events.append("opened")
            yield from ()
        finally:
            tidy()

    def with_exit():
        with type("Resource", (), {"__enter__": lambda self: events.append("opened"), "__exit__": tidy})():
            yield from ()

    @program
    def reader():
        yield choice(with_finally() if style == "finally" else with_exit())

    reader().limit(seconds=0.15, quiet=True).all()
    assert events == ["opened", "cleaned"]
