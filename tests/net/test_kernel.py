"""Real sockets on 127.0.0.1 are the oracle for generated scripts."""

import random
import socket
import sys
import time
from contextlib import ExitStack

import pytest

from nondet import net, nondet, threads

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the errors are those of Linux")

OPERATIONS = {
    "send": lambda sock: sock.send(b"ab"),
    "receive": lambda sock: sock.recv(3),
    "peek": lambda sock: sock.recv(9, socket.MSG_PEEK),
    "half-close": lambda sock: sock.shutdown(socket.SHUT_WR),
    "close": socket.socket.close,
    "peer": lambda sock: sock.getpeername()[:1],
    "error": lambda sock: sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR),
}


def attempt(function, *args):
    try:
        return function(*args)
    except OSError as error:
        return type(error), error.errno
    finally:
        time.sleep(0.0002)


def converse(script, family=socket.AF_INET):
    with ExitStack() as stack:
        if family == socket.AF_UNIX:
            ends = socket.socketpair()
        else:
            server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            ends = socket.create_connection(server.getsockname()), server.accept()[0]
        for end in ends:
            stack.enter_context(end).setblocking(False)
            if family == socket.AF_INET:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return tuple(attempt(OPERATIONS[name], ends[side]) for side, name in script)


def simulated(function, *args):
    def main():
        net.simulate()
        return function(*args)

    return set(nondet(lambda: threads.run(main)[0])())


@pytest.mark.parametrize("family", ["AF_INET", "AF_UNIX"])
def test_conversations(family):
    family = getattr(socket, family)
    for seed in range(80):
        generator = random.Random(seed)
        names = generator.choices(list(OPERATIONS), [5, 5, 1, 2, 2, 1, 1], k=7)
        script = [(generator.randrange(2), name) for name in names]
        assert converse(script, family) in simulated(converse, script, family), script


def bind_and_connect(script):
    with ExitStack() as stack:
        one, other = (stack.enter_context(socket.socket()) for _ in range(2))
        # This keeps the port from anyone else, and lets the others be bound to it.
        (holder := stack.enter_context(socket.socket())).setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        address = holder.getsockname()
        operations = {
            "reuse": lambda sock: sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1),
            "bind": lambda sock: sock.bind(address),
            "listen": lambda sock: sock.getsockname() == address and sock.listen(),
            "connect": lambda sock: sock.getsockname() != address and sock.connect(address),
            "close": socket.socket.close,
        }
        return tuple(attempt(operations[name], (one, other)[side]) for side, name in script)


def test_addresses():
    for seed in range(100):
        generator = random.Random(seed)
        script = [(0, "reuse"), (0, "bind"), (0, "listen")][: seed % 4]
        for name in generator.choices(["reuse", "bind", "listen", "connect", "close"], [2, 3, 2, 3, 1], k=4):
            if (step := (generator.randrange(2), name)) not in script and (step[0], "connect") not in script:
                script.append(step)
        assert bind_and_connect(script) in simulated(bind_and_connect, script), script
