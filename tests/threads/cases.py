"""Kinds of race, each with a fixed twin. The tests and the benchmark share them.

A case is made afresh for each schedule. Its `workers` run as threads, and then `holds` has to be true.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import cachetools
import cachetools.func


class LostUpdate:
    def __init__(self, fixed):
        self.value, self.lock = 0, threading.Lock() if fixed else nullcontext()
        self.workers = [self.increment, self.increment]

    def increment(self):
        with self.lock:
            self.value += 1

    def holds(self):
        return self.value == 2


class CheckThenAct:
    def __init__(self, fixed):
        self.rooms, self.fixed = {}, fixed
        self.workers = [lambda: self.enter("ann"), lambda: self.enter("bob")]

    def enter(self, name):
        if self.fixed:
            self.rooms.setdefault("lobby", [])
        elif "lobby" not in self.rooms:
            self.rooms["lobby"] = []
        self.rooms["lobby"].append(name)

    def holds(self):
        return len(self.rooms["lobby"]) == 2


class LockOrder:
    def __init__(self, fixed):
        a, b = threading.Lock(), threading.Lock()
        self.workers = [lambda: self.take(a, b), lambda: self.take(*((a, b) if fixed else (b, a)))]

    def take(self, first, second):
        with first:
            with second:
                pass

    def holds(self):
        return True


class LostNotify:
    def __init__(self, fixed):
        self.ready, self.condition, self.fixed = False, threading.Condition(), fixed
        self.workers = [self.wait, self.announce]

    def wait(self):
        if not self.ready:
            with self.condition:
                if not (self.fixed and self.ready):
                    self.condition.wait()

    def announce(self):
        with self.condition:
            self.ready = True
            self.condition.notify()

    def holds(self):
        return self.ready


class PoolJobs(LostUpdate):
    def __init__(self, fixed):
        super().__init__(fixed)
        self.workers = [self.submit]

    def submit(self):
        with ThreadPoolExecutor(2) as pool:
            pool.submit(self.increment)
            pool.submit(self.increment)


class Stampede:
    """Up to cachetools 5.5.2, `func.ttl_cache` was the broken twin: `cached` with a lock and no condition."""

    def __init__(self, fixed):
        self.loads = []
        locked = cachetools.cached(cachetools.TTLCache(8, 600), lock=threading.RLock(), info=True)
        load = (cachetools.func.ttl_cache(8, 600) if fixed else locked)(self.loads.append)
        self.workers = [lambda: load("key")] * 2

    def holds(self):
        return len(self.loads) == 1


class WriterAndReaders:
    def __init__(self, fixed=True):
        self.value = 0
        self.workers = [self.write, *[self.read] * 7]

    def write(self):
        self.value = 1

    def read(self):
        return self.value

    def holds(self):
        return True


class OneLockTwice:
    def __init__(self, fixed=True):
        self.lock, self.order = threading.Lock(), []
        self.workers = [lambda number=number: self.take(number) for number in range(3)]

    def take(self, number):
        for _ in range(2):
            with self.lock:
                self.order.append(number)

    def holds(self):
        return True


class ThreeJobs:
    def __init__(self, fixed=True):
        self.workers = [self.submit]

    def submit(self):
        with ThreadPoolExecutor(2) as pool:
            self.results = list(pool.map(abs, range(3)))

    def holds(self):
        return self.results == [0, 1, 2]


RACES = [LostUpdate, CheckThenAct, LockOrder, LostNotify, PoolJobs, Stampede]
