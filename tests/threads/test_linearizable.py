"""`linearizable`, given only the operations, under threads and under tasks."""

import asyncio
import queue
import threading
import time
from collections import OrderedDict
from contextlib import nullcontext

import pytest

from nondet import UsageError, aio, choose, exhaustive, threads


def verdict(*args, **options):
    try:
        exhaustive(lambda: threads.linearizable(*args, **options))()
    except AssertionError as error:
        return str(error)


class Lru:
    def __init__(self, lock):
        self.items, self.lock = OrderedDict(), lock

    def put(self, key):
        with self.lock:
            if key not in self.items and self.items:
                self.items.popitem(last=False)
            self.items[key] = 1

    def get(self, key):
        with self.lock:
            if key in self.items:
                self.items.move_to_end(key)
                return self.items[key]


class Seats:
    def __init__(self, lock):
        self.left, self.lock = 1, lock

    def take(self):
        with self.lock:
            if self.left:
                self.left -= 1
                return True


CASES = {
    Lru: {"put a": lambda c: c.put("a"), "put b": lambda c: c.put("b"), "get a": lambda c: c.get("a")},
    Seats: {"take": Seats.take},
}


@pytest.mark.parametrize("cls", CASES)
def test_a_race_is_found_and_a_lock_mends_it(cls):
    assert verdict(lambda: cls(nullcontext()), CASES[cls]).startswith("no order of whole calls")
    assert verdict(lambda: cls(threading.Lock()), CASES[cls]) is None


def test_the_report_has_the_smallest_scenario_side_by_side():
    assert verdict(
        lambda: Seats(nullcontext()), CASES[Seats], observe=lambda seats: seats.left
    ).splitlines() == [
        "no order of whole calls gives these results:",
        "  thread 1       thread 2",
        "  take starts",
        "                 take -> True",
        "  take -> True",
        "  observe -> 0",
        "One at a time, they give:",
        "  take -> True, take -> None, observe -> 0",
    ]


def test_a_queue_passes_though_its_calls_block():
    operations = {"put": lambda q: q.put(1), "get": lambda q: q.get(), "poll": lambda q: q.get_nowait()}
    assert verdict(lambda: queue.Queue(1), operations, observe=queue.Queue.qsize) is None


def test_a_lost_wake_up_is_a_call_that_would_not_block():
    class Latch:
        def __init__(self):
            self.is_open, self.condition = False, threading.Condition()

        def wait(self):
            if not self.is_open:
                with self.condition:
                    self.condition.wait()

        def open(self):
            with self.condition:
                self.is_open = True
                self.condition.notify_all()

    assert "wait starts, and never ends" in verdict(Latch, {"wait": Latch.wait, "open": Latch.open})


def test_a_stale_read_breaks_only_the_order_in_time():
    class PerThread(threading.local):
        value = 0

    operations = {"get": lambda box: box.value, "set": lambda box: setattr(box, "value", 1)}
    assert verdict(PerThread, operations, shape=(1, 1))


def test_the_model_may_be_another_class_and_depend_on_the_path():
    @exhaustive
    def test():
        size = choose([1, 2])
        operations = {"add": lambda items: items.append(1), "count": len}
        threads.linearizable(
            lambda: [0] * size, operations, model=lambda: [9] * size, observe=len, shape=(1, 1, 1)
        )

    test()
    assert verdict(list, {"count": len}, model=lambda: [1])


@pytest.mark.parametrize(
    ("operations", "options", "error", "message"),
    [
        ([len], {}, UsageError, "a dict of functions"),
        ({"len": len}, {"shape": (2,)}, UsageError, "two or more"),
        ({"len": len}, {"shape": (2, 0)}, UsageError, "1 or more"),
        ({"nap": lambda _: asyncio.sleep(0)}, {}, UsageError, "aio.linearizable"),
        ({"typo": lambda items: items.apend(1)}, {}, AttributeError, "apend"),
    ],
)
def test_misuse(operations, options, error, message):
    with pytest.raises(error, match=message):
        verdict(list, operations, **options)


class Remote:
    def __init__(self, lock):
        self.count, self.lock = 0, lock

    async def add(self):
        async with self.lock:
            count = self.count
            await aio.io()
            self.count = count + 1


def test_tasks():
    async def test(make, operations, observe=None):
        await aio.linearizable(make, operations, observe=observe)

    add, count = {"add": Remote.add}, lambda remote: remote.count
    exhaustive(test)(lambda: Remote(asyncio.Lock()), add, count)
    with pytest.raises(AssertionError, match=r"task 1 +task 2"):
        exhaustive(test)(lambda: Remote(nullcontext()), add, count)
    exhaustive(test)(lambda: asyncio.Queue(1), {"put": lambda q: q.put(1), "get": lambda q: q.get()})
    in_threads = {"put": lambda q: asyncio.to_thread(q.put, 1), "size": lambda q: q.qsize()}
    exhaustive(preemptions=0)(test)(queue.SimpleQueue, in_threads)


def test_a_task_that_misses_its_wake_up():
    class Latch:
        def __init__(self):
            self.is_open, self.waiters = False, []

        async def wait(self):
            if not self.is_open:
                await aio.io()
                self.waiters.append(event := asyncio.Event())
                await event.wait()

        def open(self):
            self.is_open = True
            for event in self.waiters:
                event.set()

    @exhaustive
    async def test():
        await aio.linearizable(Latch, {"wait": Latch.wait, "open": Latch.open})

    with pytest.raises(AssertionError, match="wait starts, and never ends"):
        test()


def test_a_lazy_singleton_has_to_give_one_object():
    class Lazy:
        made = None

        def get(self):
            if self.made is None:
                self.made = Lazy()
            return self.made

    assert verdict(Lazy, {"get": Lazy.get})
    assert not verdict(lambda: [Lazy()], {"get": lambda made: made[0], "new": lambda made: Lazy()})


def test_an_iterator_is_refused():
    with pytest.raises(UsageError, match="wrap it in list"):
        verdict(list, {"items": iter})


def test_a_call_may_start_during_a_long_sleep():
    def refresh(pair):
        time.sleep(2)
        pair[0] = 1
        pair[1] = 1

    async def reload(pair):
        for index in range(2):
            await asyncio.sleep(2)
            pair[index] = 1

    @exhaustive
    async def with_tasks():
        await aio.linearizable(lambda: [0, 0], {"reload": reload, "get": tuple})

    assert "get -> (1, 0)" in verdict(lambda: [0, 0], {"refresh": refresh, "get": tuple})
    with pytest.raises(AssertionError, match="no order"):
        with_tasks()
