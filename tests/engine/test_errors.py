"""Misuse gets a clear error, never a wrong answer."""

import gc
import io
import pickle
from collections import defaultdict
from itertools import count

import pytest

from nondet import (
    NondetError,
    NoSolution,
    ReplayError,
    UsageError,
    choice,
    choose,
    cost,
    fail,
    nondet,
    note,
    pick,
    record,
    require,
    visit,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*replayed instead")


@nondet
def nothing():
    yield fail


def yields_a_value():
    yield 5


def yields_none():
    yield


def yields_uncalled():
    yield nothing


def chooses_from_a_number():
    yield choice(5)


def condition():
    if choice([0, 1]):
        yield fail


def comparison():
    yield require(choice([0, 1]) == 1)


def arithmetic():
    yield note(1 + choice([0, 1]))


def index():
    yield note("ab"[choice([0, 1])])


def unpacking():
    a, b = choice([(0, 1)])
    yield note(a + b)


def loop():
    for x in choice([1, 2, 3]):
        yield note(x)


def from_search():
    yield from nothing()


def call_with_strategy():
    yield nothing().bfs()


def truth_of_search():
    yield require(nothing())


def negative_cost():
    yield cost(-1)


def nan_cost():
    yield cost(1, float("nan"))


def unhashable_key():
    yield visit([1])


def returns_instruction():
    yield note("")
    return choice([1])


def swallows_call():
    try:
        require(False)
    except BaseException:
        pass
    yield choice([1])


def swallows_and_returns():
    yield choice([1])
    try:
        fail()
    except BaseException:
        return 1


def swallows_yield():
    try:
        yield fail
    except BaseException:
        return 1


def yields_in_clean_up():
    try:
        yield fail
    finally:
        yield choice([1])


def chooses_in_record():
    yield record(choose, [1])


def records_a_generator():
    yield record(lambda: (x for x in "a"))


MISUSES = [
    f for f in list(globals().values()) if getattr(f, "__module__", 0) == __name__ and f is not nothing
]


@pytest.mark.parametrize("misuse", MISUSES)
@pytest.mark.filterwarnings("ignore::nondet.CompileWarning")
def test_misuse_names_a_line_of_the_program(program, misuse):
    with pytest.raises(UsageError, match=r"test_errors.py:\d+: ") as error:
        program(misuse)().all()
    line = int(str(error.value).split(":")[1])
    assert 0 <= line - misuse.__code__.co_firstlineno <= 4


def test_exception_is_the_same_one_with_a_note(program, strategy):
    problem = KeyError("boom")

    @program
    def raising():
        a = yield choice("xy")
        b = yield choice(range(5))
        if (a, b) == ("y", 3):
            raise problem

    with pytest.raises(KeyError) as error:
        strategy(raising()).all()
    assert error.value is problem
    assert problem.__notes__ == ["nondet: on the path (1, 3), which chose 'y', 3"]


@pytest.mark.parametrize("later", ["return", "fail", "require", "pick", "cost", "record"])
def test_other_instruction_on_replay(later):
    runs = count()

    @nondet
    def fickle():
        if next(runs):
            require(later != "require")
            if later == "return":
                return
            yield {"fail": lambda: fail, "pick": lambda: pick([1, 2]), "cost": lambda: cost(1)}.get(
                later, lambda: record(int)
            )()
        yield choice([1, 2])

    with pytest.raises(ReplayError, match=r"test_errors.py:\d+: .*a choice of 2 options"):
        fickle().all()


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (list, lambda x: x.append(1)),
        (lambda: {"a": ([0],)}, lambda x: x["a"][0].__setitem__(0, 1)),
        (lambda: [1], lambda x: x.__setitem__(0, True)),
        (set, lambda x: x.add(1)),
        (lambda: defaultdict(list), lambda x: x[1]),
        (lambda: iter([1, 1, 1]), next),
        (lambda: (x for x in [1, 1, 1]), next),
        (lambda: map(abs, [1, 1, 1]), next),
        (lambda: [zip("aa", "aa", strict=True)], lambda x: next(x[0])),
        (count, next),
        (lambda: io.StringIO("a\nb\n"), next),
    ],
)
def test_changed_argument_is_named(program, make, change):
    @program
    def careless(first, given):
        change(given)
        return (yield choice("ab"))

    with pytest.raises(ReplayError, match="argument 'given'"):
        careless(0, make()).first()


def test_late_change_to_an_argument(program):
    @program
    def late(items):
        if (yield choice(range(500))) == 499:
            items.pop()
            yield fail

    with pytest.raises(ReplayError, match="'items'"):
        late(list(range(999))).all()


def test_change_that_is_undone_is_allowed(program):
    @program
    def tidy(stack, log):
        stack.append(0)
        try:
            log.write("x")
            return len(stack), (yield choice("ab"))
        finally:
            stack.pop()

    assert tidy([], io.StringIO()).all() == [(1, "a"), (1, "b")]


def test_clean_up_runs_before_the_next_run(program, strategy):
    events, kept = [], []

    def inner():
        try:
            events.append("(")
            require((yield choice(range(3))))
            yield choice("ab")
        finally:
            events.append(")")

    @program
    def outer():
        try:
            events.append("[")
            kept.append(generator := inner())
            yield generator
            yield choice("ab")
        finally:
            events.append("]")

    gc.disable()
    try:
        for _ in strategy(outer()):
            assert "".join(events) == "[()]" * (len(events) // 4)
    finally:
        gc.enable()
    assert len(events) >= 4 * 8


def test_generator_of_options_is_closed(program):
    open_files, kept = [], []

    def lines():
        open_files.append(1)
        try:
            yield from range(100)
        finally:
            open_files.pop()

    @program
    def reader():
        kept.append(lines())
        return (yield choice(kept[-1]))

    assert reader().take(50) == list(range(50))
    assert open_files == []


def test_error_in_clean_up_hides_no_earlier_one(program):
    @program
    def messy():
        try:
            yield 5
        finally:
            raise OSError("clean-up")

    with pytest.raises(OSError, match="clean-up") as error:
        messy().all()
    assert isinstance(error.value.__context__, UsageError)


def test_outside_a_search():
    for call in (lambda: choose([1]), fail, lambda: require(False)):
        with pytest.raises(UsageError, match="outside a search"):
            call()


@pytest.mark.parametrize("bad", [{"nodes": -1}, {"depth": 1.5}, {"seconds": "1"}, {"seconds": float("nan")}])
def test_bad_limits(bad):
    with pytest.raises(UsageError, match=next(iter(bad))):
        nothing().limit(**bad)


def test_paths_that_do_not_fit():
    @nondet
    def two():
        require((yield choice([0, 1])))
        return (yield choice(iter("ab")))

    for path in [(2,), (1,), (1, 2), (1, 0, 0), (0, 0)]:
        with pytest.raises(ReplayError, match="path"):
            two().replay(path)
    with pytest.raises(NoSolution):
        two().replay((0,))
    with pytest.raises(UsageError):
        two().replay((-1, 0))


def test_errors_and_fail_pickle():
    assert pickle.loads(pickle.dumps(fail)) is fail
    with pytest.raises(NondetError) as error:
        nothing().first()
    assert str(pickle.loads(pickle.dumps(error.value))) == str(error.value)
