"""What a schedule costs, beside one plain `asyncio.run` of the same scenario."""

import asyncio

from nondet import aio, exhaustive
from tests.bench import header, race, row, spread


class RealWorld:
    """The cheapest stand-ins there are on asyncio's own loop: each event comes in the next turn."""

    @staticmethod
    async def io(label=None, longest=None):
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        loop.call_soon(lambda: future.done() or future.set_result(None))
        await future

    @staticmethod
    def later(callback):
        asyncio.get_running_loop().call_later(3600, callback)


async def cache(world):
    values, lock = {}, asyncio.Lock()

    async def get():
        await world.io("request")
        async with lock:
            if "key" not in values:
                values["key"] = await world.io("load")

    await asyncio.gather(get(), get(), get())


async def pool(world):
    idle = asyncio.Queue()
    idle.put_nowait("connection")

    async def query():
        connection = await idle.get()
        try:
            for _ in range(3):
                await asyncio.wait_for(world.io("query", longest=0), 5)
        finally:
            idle.put_nowait(connection)

    tasks = [asyncio.create_task(query()) for _ in range(3)]
    world.later(tasks[-1].cancel)
    await asyncio.wait(tasks)


async def pipeline(world):
    queue = asyncio.Queue(2)

    async def produce():
        for number in range(25):
            await queue.put(await world.io("read") or number)

    async def consume():
        for _ in range(25):
            await world.io(await queue.get())

    await asyncio.gather(produce(), consume())


SCENARIOS = {
    "three clients of a cache": (cache, {}),
    "three queries on a pool, with timeouts and a cancellation": (pool, {}),
    "a pipeline of 50 calls, sampled": (pipeline, {"samples": 300}),
}


def main():
    header("Scenario", "Schedules", "Schedules a second", "A schedule / a run")
    for title, (scenario, options) in SCENARIOS.items():
        runs = []

        @exhaustive(**options)
        async def test(scenario=scenario, runs=runs):
            runs.append(None)
            await scenario(aio)

        test()
        count = len(runs)

        def plainly(scenario=scenario, count=count):
            for _ in range(count):
                asyncio.run(scenario(RealWorld))

        times = race({"nondet": test, "asyncio": plainly}, rounds=7)
        rate = spread([count / seconds for seconds in times["nondet"]], "", 0)
        row(title, f"{count:,}", rate, times.ratio("nondet", "asyncio", digits=2))
