"""Small generated programs with sleeps, timeouts, `to_thread` and pools. Each runs as it is on real threads too."""

import asyncio
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

from nondet.engine.plugins import Plugin, Skipping

PLAIN = ["x = {n}", "seen.append(x)", "y += 1", "seen.append(y)", "event.set()", "with lock: x += {n}"]
TIMED = [
    "time.sleep({t})",
    "time.sleep({t}); seen.append(x)",
    "seen.append(event.wait({t}))",
    "if lock.acquire(timeout={t}): seen.append(x); lock.release()",
    "with lock: time.sleep({t})",
]
OF_TASKS = [
    "x = {n}",
    "seen.append(x)",
    "await asyncio.sleep(0)",
    "await asyncio.sleep({t})",
    "seen.append(await asyncio.to_thread(job{j}))",
    "seen.append(await within({t}, asyncio.to_thread(job{j})))",
]
OF_POOLS = ["x = {n}", "seen.append(x)", "time.sleep({t})", "seen.append(len(wait(jobs, {t}).done))"]


class NoReduction(Plugin):
    skipping = Skipping.NONE


async def within(seconds, awaitable):
    try:
        async with asyncio.timeout(seconds):
            return await awaitable
    except TimeoutError:
        return "late"


def _function(source, head, lines, most, times):
    picked = [source.choice(lines) for _ in range(source.randint(1, most))]
    filled = [
        line.format(n=source.randint(1, 2), t=source.choice(times), j=source.randrange(2)) for line in picked
    ]
    return [
        f"{head}():",
        " nonlocal x, y; seen = []",
        *(f" {line}" for line in filled),
        " return tuple(seen)",
    ]


def _compiled(lines):
    start = ["x = y = 0", "lock, event = threading.Lock(), threading.Event()"]
    text = "def program(run):\n" + "".join(f" {line}\n" for line in (*start, *lines))
    names = {"asyncio": asyncio, "threading": threading, "time": time, "within": within, "wait": wait}
    exec(
        compile(text, "generated.py", "exec"),
        names := names | {"Pool": ThreadPoolExecutor, "__name__": "generated"},
    )
    names["program"].text = text
    return names["program"]


def of_threads(seed, times, threads=2, most=2):
    """`run` takes functions, and returns their results."""
    source = random.Random(seed)
    lines = [
        line for n in range(threads) for line in _function(source, f"def t{n}", PLAIN + TIMED, most, times)
    ]
    return _compiled([*lines, f"return run({', '.join(f't{n}' for n in range(threads))}), x, y"])


def of_tasks(seed, times):
    """`run` takes a coroutine."""
    source = random.Random(seed)
    jobs = [
        line for n in range(2) for line in _function(source, f"def job{n}", PLAIN[:4] + TIMED[:2], 1, times)
    ]
    tasks = [line for n in range(2) for line in _function(source, f"async def t{n}", OF_TASKS, 2 - n, times)]
    main = ["async def main():", " return tuple(await asyncio.gather(t0(), t1()))"]
    return _compiled([*jobs, *tasks, *main, "return run(main()), x, y"])


def of_a_pool(seed, times):
    """`run` takes one function."""
    source = random.Random(seed)
    jobs = [
        line for n in range(2) for line in _function(source, f"def job{n}", PLAIN[:4] + TIMED[:2], 2, times)
    ]
    main = [
        "jobs = []",
        *_function(source, "def between", OF_POOLS, 1, times),
        "def main():",
        f" with Pool({source.randint(1, 2)}) as pool:",
        "  pool.submit(int); jobs.append(pool.submit(job0)); seen = between(); jobs.append(pool.submit(job1))",
        " return seen, jobs[0].result(), jobs[1].result()",
    ]
    return _compiled([*jobs, *main, "return run(main), x, y"])
