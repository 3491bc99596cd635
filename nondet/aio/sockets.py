"""asyncio's own transports, over the simulated network's sockets."""

import asyncio
import selectors
import socket
import weakref
from asyncio.selector_events import BaseSelectorEventLoop
from collections.abc import Callable
from typing import Any, NoReturn

from nondet.world.world import World

_OF_SOCKETS = """
    add_reader add_writer connect_accepted_socket create_connection create_datagram_endpoint create_server
    create_unix_connection create_unix_server getaddrinfo getnameinfo sendfile sock_accept sock_connect sock_recv
    sock_recv_into sock_recvfrom sock_recvfrom_into sock_sendall sock_sendfile sock_sendto start_tls
""".split()
_OF_PROCESSES = "connect_read_pipe connect_write_pipe subprocess_exec subprocess_shell".split()
Ready = list[tuple[selectors.SelectorKey, int]]


class Selector(selectors.SelectSelector):
    """It never waits."""

    _fd_to_key: dict[int, selectors.SelectorKey]

    def __init__(self, world: World, loop: Any) -> None:
        super().__init__()
        self._world, self._loop = world, weakref.ref(loop)

    def dispatch(self, ready: Ready) -> None:
        """Put the callbacks of what is ready in the loop's queue."""
        loop: Any = self._loop()
        loop._process_events(ready)

    def select(self, timeout: float | None = None) -> Ready:
        if (traffic := self._world.traffic) is None:
            return []
        readiness = traffic.readiness
        return [
            (key, events) for key in self._fd_to_key.values() if (events := readiness(key.fd) & key.events)
        ]


class _Simulated(BaseSelectorEventLoop):
    """What differs from the real loop once there is a network."""

    async def getaddrinfo(self, host: Any, port: Any, **options: int) -> Any:
        await asyncio.sleep(0)
        return socket.getaddrinfo(host, port, **options)

    async def getnameinfo(self, sockaddr: Any, flags: int = 0) -> Any:
        await asyncio.sleep(0)
        return socket.getnameinfo(sockaddr, flags)

    if hasattr(socket, "AF_UNIX"):
        create_unix_connection = asyncio.SelectorEventLoop.create_unix_connection
        create_unix_server = asyncio.SelectorEventLoop.create_unix_server


class SocketLoop(_Simulated):
    """A selector loop with no pipe to wake itself, which refuses sockets unless they are simulated."""

    def __init__(self, world: World) -> None:
        asyncio.BaseEventLoop.__init__(self)
        self._world, self._selector = world, Selector(world, self)
        self._transports = weakref.WeakValueDictionary[int, Any]()
        self._unix_server_sockets: dict[object, int] = {}

    def _close_self_pipe(self) -> None:
        pass

    def refuse(self, message: str) -> NoReturn:
        raise NotImplementedError

    def forget_transports(self) -> None:
        """The branch has ended, and with it the network. Those that are open need give no warning."""
        for transport in self._transports.values():
            transport._closing, transport._sock = True, None
            if (secure := getattr(transport._protocol, "_app_transport", None)) is not None:
                secure._closed = True


def _guarded(name: str) -> Callable[..., Any]:
    def method(loop: SocketLoop, *args: object, **kwargs: object) -> Any:
        if name in _OF_PROCESSES:
            loop.refuse(
                f"loop.{name}() needs a real pipe or process, whose timing no search can repeat. "
                "Put a fake in its place that awaits aio.io()"
            )
        if loop._world.traffic is None:
            loop.refuse(
                f"loop.{name}() needs a real socket, whose timing no search can repeat. "
                "Call nondet.net.simulate() first, or put a fake in its place that awaits aio.io()"
            )
        return getattr(_Simulated, name)(loop, *args, **kwargs)

    return method


for _name in (*_OF_SOCKETS, *_OF_PROCESSES):
    setattr(SocketLoop, _name, _guarded(_name))
