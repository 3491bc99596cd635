"""How many schedules of one request and its reply run in a second, beside simloop's."""

import asyncio
import importlib.util
from contextlib import closing
from functools import partial

import aiohttp
import httpx

from nondet import exhaustive, net
from tests.bench import header, race, row, spread
from tests.net.servers import answer_http, listen, shout

COUNT = 300


async def with_streams():
    reader, writer = await asyncio.open_connection("web", 80)
    with closing(writer):
        writer.write(b"a\n")
        assert await reader.readline() == b"A\n"


async def with_httpx():
    async with httpx.AsyncClient(verify=False, trust_env=False) as client:
        assert (await client.get("http://web/a")).text == "/a"


async def with_aiohttp():
    async with aiohttp.ClientSession() as session, session.get("http://web/a") as response:
        assert await response.text() == "/a"


def by_nondet(client, handle):
    """The tree is small, so it is searched again until there have been enough runs."""
    runs = []

    @exhaustive
    async def test():
        runs.append(None)
        listen(net.simulate().host("web"), handle)
        await client()

    while len(runs) < COUNT:
        test()
    return len(runs)


def by_simloop(client, handle, count):
    import simloop

    async def main():
        hosts = asyncio.get_running_loop().net
        await hosts.host("web").create_task(asyncio.start_server(handle, "0.0.0.0", 80))
        await hosts.host("client").create_task(client())
        await asyncio.sleep(1)  # simloop fails a run that ends while the server still handles a connection.

    assert simloop.explore(main, range(count)) is None
    return count


def main():
    header("Client", "nondet", "simloop")
    for title, client, handle in [
        ("asyncio's streams", with_streams, shout),
        ("httpx", with_httpx, answer_http),
        ("aiohttp", with_aiohttp, answer_http),
    ]:
        tools = {"nondet": partial(by_nondet, client, handle)}
        count = tools["nondet"]()
        if importlib.util.find_spec("simloop"):
            tools["simloop"] = partial(by_simloop, client, handle, count)
        times = race(tools, rounds=5)
        row(title, *(spread([count / seconds for seconds in times[name]], "", 0) for name in tools))
