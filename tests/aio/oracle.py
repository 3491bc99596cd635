"""Random asyncio programs, and a naive enumeration of their outcomes on asyncio's own loop.

The enumeration shares no code with nondet. Its selector places any pending events, in any order, in every turn.
`python -m tests.aio.oracle 0 1000` compares the two on more programs than the tests do.
"""

import asyncio
import heapq
import math
import random
import selectors
import sys
from contextlib import suppress
from itertools import islice

from nondet import Deadlock, aio, nondet

KINDS = """
    io io io io slow yield yield sleep sleep timeout lock wait set cancel later_cancel later_log
    soon timer timer group scope
""".split()


def generate(seed):
    """Return two or three tasks, each a list of steps."""
    rng = random.Random(seed)
    count = rng.choice([2, 2, 3])
    return [
        [
            (rng.choice(KINDS), rng.choice([0, 1, 1, 2]), rng.randrange(count))
            for _ in range(rng.randint(1, 6 - count))
        ]
        for _ in range(count)
    ]


def slow_events(program):
    return sum(
        kind in ("slow", "timeout", "later_cancel", "later_log") for task in program for kind, _, _ in task
    )


async def interpret(program, world, log):
    lock, event, loop = asyncio.Lock(), asyncio.Event(), asyncio.get_running_loop()

    async def step(name, kind, seconds, other):
        match kind:
            case "io" | "slow":
                await world.io(longest=seconds if kind == "slow" else 0)
            case "yield" | "sleep":
                await asyncio.sleep(seconds if kind == "sleep" else 0)
            case "timeout":
                try:
                    async with asyncio.timeout(seconds):
                        await world.io(longest=other)
                except TimeoutError:
                    log.append(f"{name} timed out")
            case "lock":
                async with lock:
                    await world.io()
            case "wait":
                await event.wait()
            case "set":
                event.set()
            case "cancel":
                tasks[other].cancel()
            case "later_cancel":
                world.later(tasks[other].cancel, always=True)
            case "later_log":
                world.later(lambda: log.append(f"{name} later"), always=True)
            case "timer":
                loop.call_later(seconds // 2, log.append, f"{name} timer")
            case "soon":
                loop.call_soon(log.append, f"{name} soon")
            case "scope":
                # As anyio does, cancel a task only if what it waits for is not done.
                waiter = tasks[other]._fut_waiter
                log.append(f"{name} {waiter is not None and not waiter.done() and tasks[other].cancel()}")
            case "group":
                async with asyncio.TaskGroup() as group:
                    group.create_task(world.io())

    async def run(number, steps):
        try:
            for position, each in enumerate(steps):
                await step(f"{number}.{position}", *each)
                log.append(f"{number}.{position}")
        except asyncio.CancelledError:
            log.append(f"{number} cancelled")
            raise

    tasks = [asyncio.create_task(run(number, steps)) for number, steps in enumerate(program)]
    await asyncio.wait(tasks)
    return tuple(log)


def by_nondet(program):
    """Give the outcome of each schedule."""

    def outcome():
        log = []
        try:
            return aio.run(interpret(program, aio, log), delays=0)
        except Deadlock:
            return (*(line for line in log if "cancelled" not in line), "deadlock")

    return nondet(outcome)()


class Stuck(Exception):
    pass


class RealLoop(asyncio.SelectorEventLoop):
    """asyncio's loop as it is, but for the clock, and for a selector that finds what `pick` says."""

    def __init__(self, pick, may_dawdle):
        self.pick, self.may_dawdle, self.now, self.pending = pick, may_dawdle, 0.0, []
        selector = selectors.SelectSelector()
        selector.select = self.select
        super().__init__(selector)
        self._clock_resolution = 1e-9

    def time(self):
        return self.now

    async def io(self, longest=0):
        future = self.create_future()
        self.pending.append(
            (self.now + longest, lambda: future.done() or future.set_result(None), future.done)
        )
        await future

    def later(self, callback, always):
        self.pending.append((math.inf, lambda: self.main.done() or callback(), self.main.done))

    def select(self, timeout):
        self.pending = [event for event in self.pending if not event[2]()]
        must_wake = False
        if timeout is None or timeout > 0:
            timer = self._scheduled[0].when() if self._scheduled else math.inf
            deadline = min([event[0] for event in self.pending], default=math.inf)
            may_reach_timer = timer < math.inf and timer <= deadline
            if not self.pending and not may_reach_timer:
                raise Stuck
            if may_reach_timer and (not self.pending or self.pick(2)):
                self.now = timer
            else:
                must_wake, latest = True, min(deadline, timer - 1e-6)
                if self.may_dawdle and self.now < latest < math.inf and self.pick(2):
                    self.now = latest
        while self.pending and (index := self.pick(len(self.pending) + (not must_wake))) < len(self.pending):
            self.call_soon(self.pending.pop(index)[1])
            must_wake = False
        self.break_ties()
        return []

    def break_ties(self):
        tied = [timer for timer in self._scheduled if timer.when() == self.now and not timer.cancelled()]
        while len(tied) > 1:
            tied.pop(self.pick(len(tied)))._when -= 1e-12 * (len(tied) + 1)
        heapq.heapify(self._scheduled)


def by_asyncio(program, may_dawdle=True):
    """Give the outcome of each placement of the events. With `may_dawdle`, a wait may take its longest."""
    path = []
    while True:
        made = []

        def pick(count, path=path, made=made):
            made.append([path[len(made)][0] if len(made) < len(path) else 0, count])
            return made[-1][0]

        loop, log = RealLoop(pick, may_dawdle), []
        loop.main = loop.create_task(interpret(program, loop, log))
        try:
            outcome = loop.run_until_complete(loop.main)
        except Stuck:
            outcome = (*(line for line in log if "cancelled" not in line), "deadlock")
            loop.pick = lambda count: 0
            for task in (tasks := asyncio.all_tasks(loop)):
                task.cancel()
            with suppress(Stuck):
                loop.run_until_complete(asyncio.wait(tasks))
        loop.close()
        yield outcome
        while made and made[-1][0] + 1 == made[-1][1]:
            made.pop()
        if not made:
            return
        made[-1][0] += 1
        path = made


def compare(seed, most):
    """Return the numbers of naive and of nondet's schedules, or None if there are more than `most`."""
    program = generate(seed)
    if len(ours := by_nondet(program).take(most // 2)) == most // 2:
        return None
    if len(naive := list(islice(by_asyncio(program), most))) == most:
        return None
    assert set(ours) <= set(naive), (seed, program, set(ours) - set(naive))
    # Of several slow waits, nondet makes all short or all long between two looks at the clock.
    least = set(naive if slow_events(program) <= 1 else by_asyncio(program, may_dawdle=False))
    assert least <= set(ours), (seed, program, least - set(ours))
    return len(naive), len(ours), set(ours) == set(naive)


if __name__ == "__main__":
    done = list(filter(None, (compare(seed, 3000) for seed in range(*map(int, sys.argv[1:])))))
    naive, ours, equal = map(sum, zip(*done, strict=True))
    print(
        f"{len(done)} programs, {equal} with equal outcomes: {naive:,} naive schedules, {ours:,} of nondet's"
    )
