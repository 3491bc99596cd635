"""Hosts that share no memory take fewer branches, and lose no outcome by it."""

import asyncio
import random
from functools import partial

import pytest

from nondet import aio, net, nondet
from nondet.net import network as module
from nondet.net.isolation import isolated

HOSTS = "abcd"


class Relay(asyncio.DatagramProtocol):
    """It passes each datagram on along its route. Its log also shows if two came in the same moment."""

    def __init__(self, log):
        self.log = log

    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, data, address):
        self.log.append(data)
        asyncio.get_running_loop().call_soon(self.log.append, b"rest")
        if route := data[1:]:
            self.transport.sendto(route, (route[:1].decode(), 53))


async def by_datagrams(log, routes):
    transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(
        lambda: Relay(log), ("0.0.0.0", 53)
    )
    for route in routes:
        transport.sendto(route, (route[:1].decode(), 53))


async def by_streams(log, routes):
    async def send(route):
        _, writer = await asyncio.open_connection(route[:1].decode(), 53)
        writer.write(route)
        writer.close()

    async def handle(reader, writer):
        log.append(data := await reader.read())
        writer.close()
        if data[1:]:
            await send(data[1:])

    await asyncio.start_server(handle, "0.0.0.0", 53)
    for route in routes:
        await send(route)


def outcomes(program, routes, delays, is_shared=False):
    async def main():
        network, logs = net.simulate(["lose"] * (not delays)), [[]] * 4 if is_shared else [[], [], [], []]
        for name, log, own in zip(HOSTS, logs, routes, strict=True):
            network.host(name).start(program, log, own)
        await asyncio.sleep(5)
        return tuple(map(tuple, logs))

    return nondet(lambda: aio.run(main(), delays=delays))().all()


@pytest.mark.parametrize(
    ("program", "delays", "hops"), [(by_datagrams, 0, 3), (by_datagrams, 1, 2), (by_streams, 0, 1)]
)
def test_no_outcome_is_lost(program, delays, hops, monkeypatch):
    reduced = unreduced = 0
    for seed in range(8):
        generator, routes = random.Random(seed), [(), (), (), ()]
        for sender in generator.choices(range(4), k=2 + (program is by_datagrams and seed % 4 == 0)):
            routes[sender] += ("".join(generator.choices(HOSTS, k=generator.randint(1, hops))).encode(),)
        ours = outcomes(program, routes, delays)
        with monkeypatch.context() as patch:
            patch.setattr(module, "isolated", lambda programs: set())
            every = outcomes(program, routes, delays)
        assert set(ours) == set(every), routes
        reduced, unreduced = reduced + len(ours), unreduced + len(every)
    assert reduced < unreduced


def test_two_conversations_do_not_multiply_unless_they_share_a_list():
    routes = [(b"baba",), (), (b"dcdc",), ()]
    assert len(outcomes(by_datagrams, routes, 1)) < 20
    assert len(set(outcomes(by_datagrams, routes, 1, is_shared=True))) >= 70


COUNT, SEEN = 0, []


def test_what_counts_as_shared():
    class Tally:
        total = 0

    def rebind():
        global COUNT
        COUNT += 1

    def close_over():
        nonlocal count
        count += 1

    def tally():
        Tally.total += 1

    count, event = 0, asyncio.Event()
    for program in rebind, close_over, tally, event.set, lambda: SEEN.append(1), lambda: open("file"):
        assert not isolated({"a": [program], "b": [program]})
    assert isolated({"a": [by_streams], "b": [by_streams, lambda: SEEN]}) == {"a", "b"}


def test_what_an_instance_holds_outside_its_dict_counts_as_shared():
    class Store(dict):
        pass

    log = []
    assert not isolated({name: [partial(by_streams, Store(log=log))] for name in "ab"})
