"""Hosts, faults, partitions, and the wall between the simulated network and the real one."""

import asyncio
import select
import socket
import threading
import time
from contextlib import closing, suppress

import pytest

from nondet import UsageError, aio, exhaustive, net, nondet, threads
from tests.net.servers import listen, shout


def outcomes(main, **options):
    return set(nondet(lambda: aio.run(main(), **options))())


def thread_outcomes(main, **options):
    return set(nondet(lambda: threads.run(main, **options)[0])())


async def ask(host="web"):
    try:
        async with asyncio.timeout(5):
            reader, writer = await asyncio.open_connection(host, 80)
            with closing(writer):
                writer.write(b"a\n")
                return await reader.read()
    except OSError as error:
        return type(error)


def ask_and_block():
    try:
        with socket.create_connection(("web", 80), timeout=5) as sock, sock.makefile("rb") as file:
            sock.sendall(b"a\n")
            return file.read()
    except OSError as error:
        return type(error)


def shout_and_block():
    with socket.create_server(("", 80)) as server:
        while True:
            with suppress(ConnectionError), server.accept()[0] as sock, sock.makefile("rb") as file:
                sock.sendall(file.readline().upper())


@pytest.mark.parametrize(
    ("faults", "errors"),
    [
        ([], set()),
        (["reset"], {ConnectionResetError}),
        (["refuse"], {ConnectionRefusedError}),
        (["stall"], {TimeoutError}),
    ],
)
def test_each_fault_gives_its_error(faults, errors):
    async def with_tasks():
        listen(net.simulate(faults).host("web"), shout)
        return await ask()

    def with_threads():
        net.simulate(faults).host("web").start(shout_and_block)
        return ask_and_block()

    assert outcomes(with_tasks) == thread_outcomes(with_threads) == {b"A\n", *errors}


@pytest.mark.parametrize("at_most", [0, 1, 2])
def test_at_most(at_most):
    async def main():
        listen(net.simulate(["refuse"], at_most).host("web"), shout)
        return [await ask() for _ in range(3)].count(ConnectionRefusedError)

    assert outcomes(main, delays=0) == set(range(at_most + 1))


@pytest.mark.parametrize(
    ("faults", "more"),
    [
        ([], set()),
        (["lose"], {b"a", b"b"}),
        (["duplicate"], {b"aab", b"aba", b"baa", b"abb", b"bab", b"bba"}),
    ],
)
def test_datagrams_overtake_each_other(faults, more):
    def main():
        net.simulate(faults)
        with socket.socket(type=socket.SOCK_DGRAM) as sock, suppress(TimeoutError):
            sock.bind(("127.0.0.1", 53))
            sock.settimeout(5)
            got = b""
            for data in b"a", b"b":
                sock.sendto(data, ("localhost", 53))
            while True:
                got += sock.recv(9)
        return got

    assert thread_outcomes(main) == {b"ab", b"ba", *more}


def test_a_write_may_arrive_in_parts_and_two_together():
    async def main():
        def greet(reader, writer):
            writer.write(b"ab")
            writer.write(b"cdef")
            writer.close()

        listen(net.simulate().host("web"), greet)
        reader, writer = await asyncio.open_connection("web", 80)
        with closing(writer):
            return await reader.read(9)

    assert outcomes(main) == {b"a", b"ab", b"abc", b"abcdef"}
    assert outcomes(main, delays=0) == {b"abcdef"}


def test_the_clean_up_of_a_crashed_host_reaches_nobody():
    async def main():
        async def handle(reader, writer):
            try:
                await asyncio.sleep(9)
            finally:
                writer.write(b"goodbye")

        listen(web := net.simulate().host("web"), handle)
        asyncio.get_running_loop().call_later(3, web.crash)
        return await ask(), await ask()

    assert outcomes(main) == {(ConnectionResetError, ConnectionRefusedError)}


def test_a_restart_at_any_moment():
    async def with_tasks():
        listen(web := net.simulate().host("web"), shout)
        aio.later(web.restart, longest=1)
        first = await ask()
        await asyncio.sleep(2)
        assert await ask() == b"A\n"
        return first

    def with_threads():
        (web := net.simulate().host("web")).start(shout_and_block)
        assert ask_and_block() == b"A\n"
        web.crash()
        assert ask_and_block() is ConnectionRefusedError
        web.restart()
        return ask_and_block()

    assert {b"A\n", ConnectionResetError} <= outcomes(with_tasks, delays=0)
    assert thread_outcomes(with_threads, delays=0) == {b"A\n"}


@exhaustive
async def test_a_partition_holds_data_until_it_heals():
    listen((network := net.simulate()).host("web"), shout)
    network.partition(["localhost"], ["web"])
    assert await ask() is TimeoutError
    asyncio.get_running_loop().call_later(1, network.heal)
    assert await ask() == b"A\n"


@exhaustive
async def test_connections_show_a_leak():
    listen((network := net.simulate()).host("web"), shout)
    _, writer = await asyncio.open_connection("web", 80)
    assert network.connections == [("localhost:49152", "web:80")]
    writer.close()
    await writer.wait_closed()
    assert not network.connections


def test_an_endless_sender_meets_a_full_buffer():
    def main():
        net.simulate()
        with socket.create_server(("127.0.0.1", 80)), socket.create_connection(("localhost", 80), 5) as sock:
            sent = 0
            with suppress(TimeoutError):
                while True:
                    sent += sock.send(bytes(100_000))
        return sent

    assert thread_outcomes(main) == {212_992}


@pytest.mark.parametrize("is_async", [False, True])
def test_an_exception_on_a_host_fails_the_test(is_async):
    async def divide():
        return 1 / 0

    @exhaustive
    async def test():
        net.simulate().host("web").start(divide if is_async else lambda: 1 / 0)
        await asyncio.sleep(2)

    with pytest.raises(ZeroDivisionError):
        test()


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda: net.simulate(["drop"]), "no fault 'drop'. The faults are reset"),
        (lambda: net.simulate().partition(["localhost"], ["db"]), "no host 'db'. The hosts are localhost"),
        (lambda: (net.simulate(), net.simulate()), "called already"),
        (lambda: net.simulate().host("localhost").crash(), "cannot crash"),
        (lambda: net.simulate().host("db").start(ask()), "needs a function"),
        (lambda: (net.simulate(), socket.socketpair()[0].recvmsg(1)), r"socket.recvmsg\(\) is not simulated"),
    ],
)
def test_a_slip_is_named(slip, message):
    with pytest.raises(UsageError, match=message):
        exhaustive(lambda: slip() and None)()


def test_an_unknown_name():
    with pytest.raises(socket.gaierror, match=r"'db'. The simulated hosts are localhost"):
        exhaustive(lambda: net.simulate() and socket.getaddrinfo("db", 80))()


def test_nothing_reaches_a_real_socket_and_all_is_put_back():
    def main():
        net.simulate()
        for connect in (
            socket.create_connection,
            lambda address: asyncio.run(asyncio.open_connection(*address)),
        ):
            with pytest.raises(ConnectionRefusedError):
                connect(address)
        with socket.socket(type=socket.SOCK_DGRAM) as sock:
            (thread := threading.Thread(target=sock.sendto, args=(b"a", mailbox_address))).start()
            thread.join()
        time.sleep(1)
        raise KeyboardInterrupt

    before = dict(vars(socket.socket))
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(type=socket.SOCK_DGRAM) as mailbox:
        mailbox.bind(("127.0.0.1", 0))
        address, mailbox_address = listener.getsockname(), mailbox.getsockname()
        with pytest.raises(KeyboardInterrupt):
            exhaustive(main)()
        assert select.select([listener, mailbox], [], [], 0.05)[0] == []
        assert dict(vars(socket.socket)) == before
        with socket.create_connection(address):
            assert select.select([listener], [], [], 5)[0] == [listener]


def test_a_socket_that_is_real_already_is_refused():
    one, other = socket.socketpair()
    with one, other, pytest.raises(UsageError, match=r"before net.simulate"):
        exhaustive(lambda: net.simulate() and one.send(b"a"))()


def test_the_class_in_c_is_refused():
    with pytest.raises(UsageError, match=r"_socket.socket.connect"), closing(socket.SocketType()) as sock:
        exhaustive(lambda: net.simulate() and sock.connect(("127.0.0.1", 0)))()


@exhaustive
def test_to_close_a_socket_wakes_no_thread():
    net.simulate()
    one, other = socket.socketpair()
    (thread := threading.Thread(target=one.recv, args=(1,))).start()
    time.sleep(2)
    one.close()
    thread.join(5)
    assert thread.is_alive()
    other.send(b"a")
    assert other.recv(1) == b""
    other.close()


def test_a_reset_may_come_while_a_connection_is_idle():
    def main():
        net.simulate(["reset"])
        with (
            socket.create_server(("127.0.0.1", 80)) as server,
            socket.create_connection(("localhost", 80)) as one,
        ):
            with server.accept()[0] as other, suppress(ConnectionResetError):
                steps = [one.send(b"a")]
                steps.append(other.recv(1))
                time.sleep(60)
                steps.append(one.send(b"b"))
        return len(steps)

    assert thread_outcomes(main) == {1, 2, 3}


@exhaustive
def test_an_async_server_serves_a_test_that_is_not_async():
    listen(net.simulate().host("web"), shout)
    assert ask_and_block() == b"A\n"


@exhaustive(delays=0)
async def test_a_crash_saves_nothing():
    def job():
        time.sleep(5)
        disk.append("job")

    async def serve():
        try:
            await asyncio.to_thread(job)
        finally:
            disk.append("flushed")

    disk, host = [], net.simulate().host("db")
    host.start(serve)
    await asyncio.sleep(2)
    host.crash()
    await asyncio.sleep(9)
    assert not disk
    assert await asyncio.to_thread(int) == 0
