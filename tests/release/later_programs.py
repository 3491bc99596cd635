"""Programs that need more than the first release has. The pickles name this module, so it must not move."""

import asyncio
import copy
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from nondet import aio, check, choice, choose, nondet, record, threads
from nondet.domains import optimize, solve
from nondet.temporal import action, eventually
from tests.release.programs import CALLS, digits, recorded_searches


def climb(steps):
    return steps + (yield choice([1, 2]))


def later_searches():
    CALLS.append("later_searches")
    plain = nondet(digits)(2)
    with plain.shuffled(2).run() as run:
        next(run)
    ordered = [plain.deepening(), plain.beam(2), plain.restarts(1).limit(nodes=9, quiet=True)]
    return [nondet(climb, tabled=True)(4), *ordered, plain.improving(3), plain.after(run.position)]


def toggle(n):
    yield action("toggle")
    return 1 - n


def two_tasks(model):
    CALLS.append("two_tasks")
    first, second = model.variable(range(3000), name="first"), model.variable(range(3000), name="second")
    colour = model.variable([9, 8, 7, 6, 5, 4, 3])
    model.no_overlap([(first, 2), (second, 3)])
    model.add(first + second <= 3)
    model.minimize(first + 2 * second + colour)
    return first, second, colour


def reports():
    CALLS.append("reports")
    run = nondet(digits)(2).run()
    run.count()
    never = eventually(callable)
    return check([0], toggle, properties={"never": never}), run.stats, never, optimize(two_tasks)


@nondet
def recorded_reports():
    lasso, stats, claim, optimum = yield record(reports)
    return str(lasso), lasso.loop, stats.nodes, repr(claim), optimum.objective, (yield choice("xy"))


SEARCHES = {
    "later_searches": recorded_searches(later_searches),
    "reports": recorded_reports(),
    "two_tasks": solve(two_tasks),
    "improving_tasks": solve(two_tasks).improving(),
}

# Positions

RESUMABLE = {
    "dfs": nondet(digits)(3),
    "compiled": nondet(digits, compiled=True)(3),
    "shuffled": nondet(digits)(3).shuffled(5),
    "improving": nondet(digits)(3).improving(),
    "depth": nondet(lambda: choose("ab") + (choose("cd") + choose("ef") if choose([0, 1]) else ""))().limit(
        depth=3, quiet=True
    ),
    "iterator": nondet(lambda: (choose(iter("abc")), choose(n * n for n in range(3))))(),
    "tabled": nondet(lambda: (yield nondet(digits, tabled=True)(2)))(),
    "model": solve(two_tasks).improving(),
    "tasks": nondet(lambda: aio.run(fetches()))(),
    "parallel": nondet(digits)(3).parallel(1),
}

# Schedules. Each program takes the options of `aio.run` or `threads.run`, and returns the order of events.


async def fetches():
    log = []

    async def fetch(name):
        await aio.io(name)
        log.append(name)
        await aio.io(name)
        log.append(name.upper())

    await asyncio.gather(fetch("a"), fetch("b"))
    return "".join(log)


async def timeouts():
    log, loop = [], asyncio.get_running_loop()
    start = loop.time()

    async def slow():
        try:
            async with asyncio.timeout(5):
                await aio.io("slow", longest=30)
            log.append(f"reply at {loop.time() - start:.0f}")
        except TimeoutError:
            log.append("timeout")

    async def quick():
        async with asyncio.timeout(1):
            await aio.io("quick")
        await asyncio.sleep(5)
        log.append("slept")

    await asyncio.gather(slow(), quick())
    return " ".join(log)


async def cancellation():
    log = []

    async def work():
        for step in "12":
            await aio.io(step)
            log.append(step + choose("xy"))

    task = asyncio.create_task(work())
    aio.later(task.cancel)
    await asyncio.wait([task])
    return "".join(log) + "!" * task.cancelled()


async def jobs():
    log = []
    await asyncio.gather(asyncio.to_thread(log.append, "a"), asyncio.to_thread(log.append, "b"))
    return "".join(log)


class Box:
    value = 0


def lost_update(**options):
    box = Box()

    def add():
        box.value = seen = box.value + 1
        return seen

    return f"{threads.run(add, add, **options)} {box.value}"


def locks_and_queues(**options):
    lock, mail, log = threading.Lock(), queue.Queue(), []

    def send():
        with lock:
            log.append("send")
        mail.put(choose("xy"))

    def receive():
        with lock:
            log.append("receive")
        log.append(mail.get(timeout=1))

    threads.run(send, receive, **options)
    return " ".join(log)


def sleepers(**options):
    log, event = [], threading.Event()

    def nap():
        log.append("nap")
        time.sleep(0.1)
        event.set()

    def watch():
        log.append(str(event.wait(0.1)))

    threads.run(nap, watch, **options)
    return " ".join(log)


def standard_library(**options):
    data = {"n": [0]}

    def change():
        data["n"].append(1)
        data["m"] = 2

    return str(threads.run(change, lambda: copy.deepcopy(data), **options))


def pool(**options):
    log = []

    def submit():
        with ThreadPoolExecutor(1) as executor:
            executor.submit(log.append, "job")
            log.append("main")

    threads.run(submit, preemptions=1, **options)
    return " ".join(log)


def on_a_loop(main):
    return lambda **options: aio.run(main(), **options)


OF_TASKS = {main.__name__: on_a_loop(main) for main in (fetches, timeouts, cancellation, jobs)}
OF_THREADS = {run.__name__: run for run in (lost_update, locks_and_queues, sleepers, standard_library, pool)}
