"""A test tries the fewest switches first, says what it has covered, and tells a short story."""

import array
import asyncio
import functools
import hashlib
import io
import re
import threading
import zlib
from collections import Counter
from types import SimpleNamespace

import pytest

from nondet import ReplayError, aio, choose, exhaustive, nondet, threads
from nondet.testing import order, verdict
from nondet.threads import sources
from tests.threads.conftest import outcomes
from tests.world import programs


def generated(seed):
    return programs.of_threads(seed, (0.25, 0.5, 2), threads=2 + seed % 2, most=2 - seed % 2)


@pytest.mark.parametrize("seed", range(40))
def test_the_order_loses_no_outcome_and_runs_nothing_twice(seed):
    program, seen = generated(seed), []
    plain = nondet(lambda: program(threads.run))().take(100)
    if len(plain) < 100:
        exhaustive(lambda: seen.append(program(threads.run)))()
        assert set(seen) == set(plain) and len(seen) < 2 * len(plain) + 3, program.text


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("nodes", [60, 300])
def test_what_a_limit_says_is_covered_is(seed, nodes):
    program, seen = programs.of_threads(seed, (2, 3), threads=3, most=3), set()
    try:
        exhaustive(nodes=nodes * 10, delays=0)(lambda: seen.add(program(threads.run)))()
        most = 1
    except AssertionError as error:
        most = min(int(found[1]), 1) if (found := re.search(r"up to (\d+) switch", str(error))) else None
    if most is not None:
        within = nondet(lambda: program(functools.partial(threads.run, preemptions=most, delays=0)))()
        assert set(within.take(60)) <= seen, program.text


def uploads(rounds=8):
    client, lock = SimpleNamespace(logins=0, token=None, sent=0), threading.Lock()

    def upload():
        if client.token is None:
            client.logins += 1
            client.token = "t"
        for _ in range(rounds):
            with lock:
                client.sent += 1

    threads.run(upload, upload)
    return client


def test_an_early_race_does_not_hide_behind_harmless_orders():
    def test():
        assert uploads().logins == 1, "twice"

    with pytest.raises(AssertionError, match="twice"):
        exhaustive(nodes=1000)(test)()


def test_schedules_with_no_delay_come_first():
    async def test():
        seen.append(sum([await programs.within(1, aio.io()) == "late" for _ in range(3)]) + choose([0, 0]))

    seen = []
    exhaustive(delays=2)(test)()
    assert seen[:2] == [0, 0] and set(seen) == {0, 1, 2} and seen.index(2) > seen.index(1)


def test_faults_are_counted_right_in_that_order():
    def test():
        log = [choose([0, 1])]
        threads.run(lambda: log.append(choose([0, 1])), lambda: log.append(choose([0, 2])))
        seen.add((*log, choose([0, 1])))

    seen = set()
    exhaustive(test)()
    within, seen = {each for each in seen if sum(map(bool, each)) <= 2}, set()
    exhaustive(faults=2)(test)()
    assert seen == within


def test_a_limit_a_long_run_and_ctrl_c_say_what_is_covered(monkeypatch, capsys):
    def test():
        uploads()
        if len(runs := runs_so_far.append(1) or runs_so_far) == 60:
            raise KeyboardInterrupt(runs)

    said = r"covers every schedule with up to \d switch.*pass (preemptions=[1-9] or )?samples="
    with pytest.raises(AssertionError, match=said):
        exhaustive(nodes=3000)(uploads)()
    runs_so_far = []
    monkeypatch.setattr(order, "_LONG_SEARCH", 0)
    monkeypatch.setattr(verdict, "_SECONDS_TO_A_LINE", 0)
    with pytest.raises(KeyboardInterrupt):
        exhaustive(test)()
    first, *_, last = capsys.readouterr().err.splitlines()
    assert first.startswith("nondet: 1 branch") and re.search(f"60 branches in .*{said}", last)


# Few schedules


@pytest.mark.parametrize(
    ("make", "method"),
    [
        (bytearray, "extend"),
        (io.BytesIO, "write"),
        (hashlib.sha256, "update"),
        (lambda: array.array("b"), "frombytes"),
        (zlib.compressobj, "compress"),
    ],
)
def test_an_object_in_c_adds_schedules_only_if_it_is_shared(make, method):
    def fill(buffer):
        for _ in range(2):
            getattr(buffer, method)(b"a")

    def shared():
        threads.run(*[functools.partial(fill, make())] * 2)

    assert nondet(lambda: threads.run(*[lambda: fill(make())] * 2))().count() == 1
    assert nondet(shared)().count() > 1


def test_arrays_conflict_only_if_they_share_memory():
    np = pytest.importorskip("numpy")

    def private():
        numbers = np.zeros(3)
        np.add(numbers, 1, out=numbers)
        return numbers[0]

    def views():
        numbers = np.zeros(4)
        one, other = numbers[1:], numbers[:2]
        return threads.run(lambda: one.fill(1), lambda: other[1])[1]

    private()
    assert nondet(lambda: threads.run(private, private))().count() == 1
    assert outcomes(views) == {0, 1}


def test_a_locked_subclass_of_dict_has_two_schedules():
    class Locked(dict):
        hits, lock = 0, threading.Lock()

        def __setitem__(self, key, value):
            with self.lock:
                self.hits += 1
                super().__setitem__(key, value)

    def program():
        table = Locked()
        threads.run(*[lambda: table.__setitem__("k", 1)] * 2)

    assert nondet(program)().count() == 2


# State between branches


@pytest.mark.parametrize("size", [None, 8])
def test_a_functools_cache_is_explored_from_its_first_use(size):
    @functools.lru_cache(size)
    def made(key):
        return SimpleNamespace(key=key)

    def test():
        one, other = threads.run(lambda: made("new"), lambda: made("new"))
        assert made("old") is old
        seen.add(one is other)

    old, seen = made("old"), set()
    exhaustive(test)()
    assert seen == {True, False} and made.cache_info().currsize == 1


SINGLETON, REGISTRY = None, {}


def by_a_global():
    global SINGLETON
    if SINGLETON is None:
        SINGLETON = SimpleNamespace()  # SINGLETON


def by_a_table():
    if "key" not in REGISTRY:
        REGISTRY["key"] = SimpleNamespace()  # REGISTRY['key']


@pytest.mark.parametrize("leak", [by_a_global, by_a_table])
def test_other_state_that_leaks_is_named_with_the_line_that_wrote_it(leak):
    with pytest.raises(ReplayError) as raised:
        exhaustive(lambda: threads.run(leak, leak))()
    name, line = re.match(r"(\S+), written at \S+:(\d+),", str(raised.value)).groups()
    with open(__file__, encoding="utf-8") as file:
        assert file.readlines()[int(line) - 1].endswith(f"# {name}\n")


# Stories


def story(test):
    with pytest.raises(AssertionError) as raised:
        exhaustive(test)()
    return raised.value.__notes__[-1]


def test_private_work_is_folded_and_the_race_is_not():
    def test():
        def sell():
            for step in range(2):
                mine = SimpleNamespace(total=0)
                for n in range(150):
                    mine.total += n
                    mine.last = n
                if not step:
                    seen = shop.total
                    shop.total = seen + 1

        shop = SimpleNamespace(total=0)
        threads.run(sell, sell)
        assert shop.total == 2

    lines = story(test).splitlines()
    assert len(lines) < 25 and max(map(len, lines)) < 200
    assert sum("`seen = shop.total`   <- reads total" in line for line in lines) == 2


def test_what_a_start_or_a_join_orders_is_not_marked():
    def test():
        box = SimpleNamespace()
        (first := threading.Thread(target=int)).start()
        box.value = 1
        (second := threading.Thread(target=lambda: setattr(box, "value", 2))).start()
        first.join(), second.join()
        assert box.value == 1

    assert "<-" not in story(test)


def test_a_periodic_timer_is_folded():
    async def test():
        def tick():
            asyncio.get_running_loop().call_later(15, tick)

        tick()
        await asyncio.sleep(299)
        raise AssertionError

    assert len(lines := story(test).splitlines()) < 15 and "those 2 lines come 16 more times" in "".join(
        lines
    )


def test_a_librarys_line_comes_with_the_users(monkeypatch):
    async def of_tasks():
        async def step():
            await programs.within(1, asyncio.sleep(2))

        await step()
        raise AssertionError

    def of_threads():
        hits = Counter(k=0)
        threads.run(*[lambda: hits.update({"k": 1})] * 2)
        assert hits["k"] == 2

    def of_a_library():
        assert programs.of_threads(0, (2,))(lambda *functions: threads.run(lambda: functions[0]())) is None

    monkeypatch.setattr(sources, "_INSTALLED", ("generated.py",))
    assert re.search(r"programs.py:\d+: .*\(called from step at .*test_order.py", story(of_tasks))
    assert "(in Counter.update)" in story(of_threads)
    assert re.search(r"generated.py:\d+: .*\(called from .*test_order.py", story(of_a_library))
