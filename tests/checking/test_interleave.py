"""`interleave` and `wait`."""

from itertools import groupby

import pytest

from nondet import (
    Deadlock,
    LimitReached,
    UsageError,
    choice,
    choose,
    interleave,
    nondet,
    record,
    require,
    visit,
    wait,
)

pytestmark = pytest.mark.filterwarnings("ignore::nondet.CompileWarning")


def steps(name, count, log):
    for step in range(count):
        if step:
            yield
        log.append(name)
    return name


def orders(names, count, preemptions=None):
    log = []
    results = yield interleave(*(steps(name, count, log) for name in names), preemptions=preemptions)
    assert results == tuple(names)
    return "".join(log)


def test_every_order_once(program, strategy):
    for names, count, expected in [("ab", 3, 20), ("abc", 2, 90)]:
        found = strategy(program(orders)(names, count)).all()
        assert len(found) == len(set(found)) == expected


@pytest.mark.parametrize("bound", range(4))
def test_preemptions(bound):
    expected = [order for order in nondet(orders)("abc", 2) if len(list(groupby(order))) - 3 <= bound]
    assert nondet(orders)("abc", 2, bound).all() == expected


def increment(cell):
    value = cell[0]
    yield
    cell[0] = value + 1


@nondet
def two_increments(preemptions):
    cell = [0]
    yield interleave(increment(cell), increment(cell), preemptions=preemptions)
    return cell[0]


def test_lost_update_needs_one_preemption():
    assert (set(two_increments(0)), set(two_increments(1))) == ({2}, {1, 2})
    lost = next(found for found in two_increments(1).detailed() if found.value == 1)
    first = increment.__code__.co_firstlineno
    assert f"test_interleave.py:{first + 2}: increment#2 ran from line {first} to line {first + 2}" in str(
        two_increments(1).explain(lost.path)
    )


def locking(order, held):
    for lock in order:
        yield wait(lambda lock=lock: lock not in held)
        held.add(lock)
    yield
    held.clear()


def test_opposite_lock_orders_deadlock():
    @nondet
    def both(second):
        held = set()
        yield interleave(locking("ab", held), locking(second, held))

    assert both("ab").count() > 1
    line = locking.__code__.co_firstlineno + 2
    with pytest.raises(Deadlock, match=rf"locking#1 waits at \S+:{line}; locking#2 waits at \S+:{line}"):
        both("ba").all()


def test_threads_use_helpers_programs_and_instructions():
    @nondet
    def called(log):
        log.append("c")
        yield
        return (yield choice("xy"))

    def busy(log):
        try:
            yield record(int, "no")
        except ValueError:
            yield require(choose([0, 1]))
        return (yield called(log)), (yield steps("d", 1, log))

    @nondet
    def main():
        log = []
        results = yield interleave(busy(log), nondet(steps)("e", 1, log))
        return "".join(log), results[0]

    assert set(main()) == {(order, (x, "d")) for order in ("cde", "ced", "ecd") for x in "xy"}


def test_a_spin_loop_meets_a_limit():
    def spin():
        while True:
            yield

    with pytest.raises(LimitReached):
        nondet(lambda: interleave(spin()))().limit(depth=20).all()


def test_threads_are_cleaned_up(strategy):
    live = []

    def thread(passes):
        live.append(1)
        try:
            yield
            require(passes or (yield choice((0, 1))))
            yield
        finally:
            live.pop()

    assert {len(live) for _ in strategy(nondet(lambda: interleave(thread(True), thread(False)))())} == {0}


def visiting():
    yield visit(1)


def nesting():
    yield from interleave(steps("a", 1, []))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: interleave(visiting()),
        lambda: interleave(nesting()),
        lambda: interleave(visiting),
        lambda: interleave(preemptions=-1),
        lambda: (yield wait(True)),
        lambda: (yield wait(bool)),
    ],
)
def test_misuse(misuse):
    with pytest.raises(UsageError, match=r"test_interleave.py:\d+"):
        nondet(misuse)().all()


def test_a_call_means_the_same_in_a_thread(program):
    class Stop(BaseException):
        pass

    @nondet
    def squares():
        return (n * n for n in range(3))

    def stopping():
        yield choice([0])
        raise Stop

    def caller():
        try:
            yield stopping()
        except Stop:
            return list((yield squares()))

    def threaded():
        direct, _ = yield interleave(squares(), steps("a", 1, []))
        [called] = yield interleave(caller())
        return list(direct), called

    assert program(caller)().all() == [[0, 1, 4]]
    assert program(threaded)().all() == [([0, 1, 4], [0, 1, 4])] * 2


def test_a_spent_generator_is_refused_in_a_thread():
    def twice():
        yield (helper := steps("a", 1, []))
        yield helper

    with pytest.raises(UsageError, match="already run"):
        nondet(lambda: interleave(twice()))().all()
