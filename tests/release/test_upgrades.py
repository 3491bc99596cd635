"""Each row of the changelog that has an upgrade step: a program that has taken the step works."""

import asyncio
import copy
import functools
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import pytest

import nondet as package
from nondet import (
    CompileWarning,
    Deadlock,
    NondetError,
    ReplayError,
    UsageError,
    aio,
    check,
    choice,
    choose,
    cost,
    exhaustive,
    net,
    nondet,
    record,
    require,
    threads,
    visit,
)
from nondet.domains import optimize, solve
from tests.conftest import ROOT

STEPS = {}
"""By the words with which a row starts."""


def row(*words):
    def register(test):
        STEPS.update(dict.fromkeys(words, test))
        return test

    return register


def test_every_step_has_a_test():
    text = re.sub(
        r"### Stored paths.*?\n## ", "", (ROOT / "docs/changelog.md").read_text("utf-8"), flags=re.S
    )
    rows = re.findall(r"^\| (.*?) \| (.*) \|$", text, re.M)
    changes = [change for change, step in rows if not step.startswith(("Upgrade", "---"))]
    assert [change for change in changes if not change.startswith(tuple(STEPS))] == []
    assert len(changes) == len(STEPS)


def refused_until(step, before, after, error=NondetError):
    """Call a function in the old way, which has to raise, and return what the new way gives."""
    with pytest.raises(error):
        step(before)
    return step(after)


# Programs and checks


@row("`compiled=True` replays")
def test_dropping_compiled():
    def recording():
        return (yield record(abs, (yield choice([-1]))))

    assert refused_until(lambda c: nondet(recording, compiled=c)().all(), True, None, CompileWarning) == [1]


@nondet
def count_up(n):
    require(n < 2)
    return n + (yield choice([1]))


@row("`check` reports a deadlock")
def test_final():
    assert not check([0], count_up) and check([0], count_up, final=lambda state: True)


@row("`check` tests the invariants")
def test_predicates_in_a_loop():
    late, bound = [lambda n: n != i for i in (5, 6)], [lambda n, i=i: n != i for i in (5, 6)]  # noqa: B023
    assert refused_until(lambda rules: check([0], count_up, rules, final=bool), late, bound)


@row("A loop over the solutions")
def test_changing_large_data_in_a_loop():
    def total(compiled, solutions):
        shelves, found = [dict.fromkeys(range(50), 1) for _ in range(100)], 0

        def prices():
            return shelves[(yield choice(range(100)))][(yield choice(range(50)))]

        for price in solutions(nondet(prices, compiled=compiled)()):
            found += price
            if found == 4000:
                shelves[0]["seen"] = True
        return found

    with pytest.raises(ReplayError, match="during its search"):
        total(True, iter)
    assert total(True, lambda search: search.all()) == total(False, iter) == 5000


@row("A change to `self`")
def test_state_inside():
    @dataclass
    class Tank:
        level: int = 0

    @nondet
    def fill(tank, own):
        tank = own(tank)
        tank.level += yield choice([1, 2])
        return tank.level

    assert refused_until(lambda own: fill(Tank(), own).all(), lambda tank: tank, copy.copy, ReplayError) == [
        1,
        2,
    ]


@row("Options that are objects")
def test_sorted_objects():
    things = [[1], [2], [3]]

    def options(order):
        things.reverse()
        return order(things)

    assert refused_until(lambda order: nondet(lambda: choose(options(order)))().count(), list, sorted) == 3


@row("A missing `yield`")
def test_require_of_an_iterator():
    def all_positive(verdict):
        return nondet(lambda: require(verdict(n > 0 for n in [choose([0, 1])])))().count()

    assert refused_until(all_positive, iter, all) == 1


@row("Calls from different places")
def test_visit_in_the_caller():
    @nondet
    def either():
        place = (yield count_up(0)) if (yield choice([True, False])) else (yield count_up(1)) - 1
        yield visit(place)

    assert either().count() == 1


@row("An estimate that a solution")
def test_a_beam_takes_a_guess():
    @nondet
    def trip():
        yield cost(1, estimate=9)
        return (yield choice("ab"))

    assert refused_until(lambda search: search.first(), trip().best_first(), trip().beam(2)) == "a"


# Tests, tasks and threads


@row("Fixtures, `setUp`")
def test_sharing():
    def noting(seen):
        seen.append(choose("ab"))

    assert refused_until(
        lambda fresh: exhaustive(fresh=fresh)(noting)(seen=(seen := [])) or seen, True, False
    ) == ["a", "b"]


@row("`delays=1`")
def test_longest():
    async def call(longest):
        await asyncio.wait_for(aio.io(longest=longest), 5)

    refused_until(exhaustive(call), None, 1, TimeoutError)
    exhaustive(delays=0)(call)(None)


@row("What `aio.later` is given")
def test_always():
    @exhaustive
    async def waiting(always):
        aio.later((event := asyncio.Event()).set, always=always)
        await event.wait()

    refused_until(waiting, False, True, Deadlock)


@row("The standard library is watched")
def test_watch():
    def copies(watch):
        source = {"a": 0, "b": 0}
        return threads.run(
            lambda: str(copy.deepcopy([source, [source["a"]]])), lambda: source.update(a=1, b=1), watch=watch
        )[0]

    assert nondet(copies)([__name__]).count() < nondet(copies)(None).count()


@row("A thread that a test's body starts")
def test_a_simulated_network():
    @exhaustive
    async def connecting(prepare):
        prepare and net.simulate()
        with pytest.raises(ConnectionRefusedError):
            await asyncio.open_connection("127.0.0.1", 1)

    refused_until(connecting, False, True, UsageError)


def test_asyncio_run_is_controlled():
    def add(counter):
        counter[0] += 1

    async def race(counter):
        await asyncio.gather(asyncio.to_thread(add, counter), asyncio.to_thread(add, counter))
        assert counter == [2]

    with pytest.raises(AssertionError):
        exhaustive(lambda: asyncio.run(race([0])))()


def test_the_step_for_a_path_through_asyncio_run():
    async def second():
        assert choose("ab") == "a"

    with pytest.raises(ReplayError, match="earlier release"), closing(second()) as coroutine:
        exhaustive(path=(1,))(lambda: asyncio.run(coroutine))()
    with (
        pytest.raises(AssertionError, match="'b'"),
        asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner,
    ):
        exhaustive(path=(1,))(lambda: runner.run(second()))()


@row("An exception in a pool's job")
def test_asking_the_future():
    @exhaustive
    def submitting(asks):
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(lambda: 1 / 0)
        assert not asks or future.exception()

    refused_until(submitting, False, True, ZeroDivisionError)


@row("`time`, `datetime.now`")
def test_a_difference_of_times():
    async def elapsed():
        start = asyncio.get_running_loop().time()
        await asyncio.sleep(60)
        return round(asyncio.get_running_loop().time() - start)

    assert nondet(lambda: aio.run(elapsed()))().all() == [60]


@row("A wait that outlasts")
def test_a_long_wait():
    async def beat(event):
        for _ in range(5100):
            await asyncio.sleep(1)
        event.set()

    async def waiting():
        task = asyncio.create_task(beat(event := asyncio.Event()))
        await event.wait()
        return task.done()

    search = nondet(lambda: aio.run(waiting(), delays=0))()
    assert refused_until(lambda each: each.first(), search, search.limit(seconds=600), Deadlock)


@row("What a test's threads put")
def test_a_cache_that_is_filled_first():
    double = functools.cache(lambda n: 2 * n)

    @exhaustive
    def using():
        double(1)
        threads.run(lambda: double(1), lambda: double(1))

    using()
    assert double.cache_info().currsize == 1


# Models


def solved(state, values=range(3)):
    def rules(model):
        state(model, x := model.variable(values))
        return x

    return solve(rules).all()


@row("To look a variable up")
def test_attribute_for_a_lookup():
    before, after = lambda m, x: m.add(x in {1, 2}), lambda m, x: m.add(x.attribute(lambda n: n in {1, 2}))
    assert refused_until(solved, before, after) == [1, 2]


@row("A condition that stands alone")
def test_adding_a_condition():
    def alone(model, x):
        x != 1  # noqa: B015

    assert refused_until(solved, alone, lambda model, x: model.add(x != 1)) == [0, 2]


@row("A rule's function sees")
def test_data_first():
    def state(is_early, model, x):
        allowed = [1] * is_early
        model.require(lambda n: n in allowed, [x])
        allowed += [1] * (not is_early)

    assert refused_until(solved, functools.partial(state, False), functools.partial(state, True)) == [1]


@row("A constant that no value")
def test_spelling():
    before, after = lambda m, x: m.add(x == "nigth"), lambda m, x: m.add(x == "night")
    assert refused_until(functools.partial(solved, values=["night", "day"]), before, after) == ["night"]


@row("`interchangeable=True`")
def test_not_interchangeable():
    def ordered(claim):
        def state(model, x):
            model.all_different([x, y := model.variable(range(3))], interchangeable=claim)
            model.add(x > y + 1)

        return solved(state)

    assert refused_until(ordered, True, False) == [2]


@row("`optimize` refuses sums")
def test_solve_for_large_sums():
    def rules(model):
        model.add((x := model.variable(range(2**60))) + model.variable(range(2**60)) == 2**61 - 2)
        return x

    assert (
        refused_until(lambda solver: solver(rules), optimize, lambda rules: solve(rules).first()) == 2**60 - 1
    )


@row("Under `parallel`, a rule's")
def test_values_with_an_equality():
    def chosen(cls):
        def rules(model):
            favourite, other = cls("a"), cls("b")
            model.require(
                lambda x, y: x == favourite != y, pair := [model.variable([favourite, other]) for _ in "xy"]
            )
            return [*pair, *(model.variable(range(3)) for _ in range(3))]

        with ThreadPoolExecutor(2) as pool:
            return solve(rules).parallel(2, pool).count()

    class Name:
        def __init__(self, text):
            self.text = text

    assert (
        refused_until(
            chosen, Name, dataclass(frozen=True)(type("Frozen", (), {"__annotations__": {"text": str}}))
        )
        == 27
    )


# Files and names


@row("A file that could be read")
def test_dots_in_a_maze(command):
    assert [
        command("maze", "-", stdin=text).status for text in ("S   #\n# # #\n    G\n", "S...#\n#.#.#\n....G\n")
    ] == [2, 0]


@row("UTF-32 is refused")
def test_utf_8(command):
    assert [command("maze", "-", stdin="S.G\n###\n".encode(code)).status for code in ("utf-32", "utf-8")] == [
        2,
        0,
    ]


@row("Tracebacks call an error", "The internal modules")
def test_public_names():
    assert f"{ReplayError.__module__}.{ReplayError.__name__}" == "nondet.ReplayError"
    assert all(hasattr(package, name) for name in ("aio", "threads", "domains", "temporal"))
