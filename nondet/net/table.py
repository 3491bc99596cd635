"""The simulated sockets of a network, by their descriptors."""

import _socket
import errno
import socket
import weakref
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from nondet.aio.loop import Loop
from nondet.aio.tasks import running_line
from nondet.base.errors import UsageError
from nondet.net.addresses import Directory, error
from nondet.net.datagrams import Mailbox
from nondet.net.endpoints import Endpoint
from nondet.net.streams import Stream
from nondet.net.wire import Wire
from nondet.threads.controlled import running
from nondet.world import timekeeping
from nondet.world.branch import running_loop
from nondet.world.hosts import current_life

_KINDS: dict[int, type[Endpoint]] = {socket.SOCK_STREAM: Stream, socket.SOCK_DGRAM: Mailbox}
_FAMILIES = (socket.AF_INET, socket.AF_INET6, getattr(socket, "AF_UNIX", socket.AF_INET))


def refuse(what: str) -> NoReturn:
    """The error also fails the branch, since the program may take it for a failed call and go on."""
    message = f"{what} is not simulated, and nothing may reach a real network"
    if isinstance(loop := running_loop(), Loop):
        loop.refuse(message)
    problem = UsageError(message, running_line())
    if running.thread is not None:
        running.thread.control.fail(problem)
    raise problem


@dataclass(slots=True)
class _Entry:
    """An endpoint, and the object that has its descriptor, unless that is detached."""

    endpoint: Endpoint
    owner: weakref.ref[socket.socket] | None = None


class Table:
    """A socket becomes simulated when it is first used."""

    def __init__(self, wire: Wire, directory: Directory) -> None:
        self.wire, self.directory = wire, directory
        self._entries: dict[int, _Entry] = {}
        self._abandoned: list[Endpoint] = []

    def endpoint_of(self, sock: socket.socket) -> Endpoint:
        if (descriptor := sock.fileno()) < 0:
            raise error(errno.EBADF)
        if (entry := self._entries.get(descriptor)) is None:
            return self.enter(sock, self.new_endpoint(sock))
        if entry.owner is None or entry.owner() is not sock:
            self.enter(sock, entry.endpoint)
        return entry.endpoint

    def new_endpoint(self, sock: socket.socket) -> Endpoint:
        if (family := sock.family) not in _FAMILIES or (kind := _KINDS.get(sock.type)) is None:
            refuse(f"a socket of {sock.family!r} and {sock.type!r}")
        if _is_in_use(sock):
            refuse("a socket that was bound or connected before net.simulate()")
        return kind(self.wire, self.directory, family, current_life.get())

    def enter(self, sock: socket.socket, endpoint: Endpoint) -> Endpoint:
        descriptor = sock.fileno()
        self._entries[descriptor] = _Entry(endpoint, weakref.ref(sock, partial(self._dropped, descriptor)))
        return endpoint

    def _dropped(self, descriptor: int, owner: object) -> None:
        """The collector may take a cycle at any time, so a socket in one stays open for its peer."""
        if (entry := self._entries.get(descriptor)) is not None and entry.owner is owner:
            self._abandoned.append(self._entries.pop(descriptor).endpoint)

    def close(self, descriptor: int, is_abrupt: bool = False) -> None:
        if (entry := self._entries.pop(descriptor, None)) is not None and not entry.endpoint.is_closed:
            if entry.endpoint.calls:
                entry.endpoint.after_calls = partial(entry.endpoint.close, is_abrupt)
                self._abandoned.append(entry.endpoint)
            else:
                entry.endpoint.close(is_abrupt)

    def detach(self, sock: socket.socket) -> None:
        if (entry := self._entries.get(sock.fileno())) is not None and entry.owner and entry.owner() is sock:
            entry.owner = None

    def find(self, descriptor: int) -> Endpoint | None:
        return entry.endpoint if (entry := self._entries.get(descriptor)) else None

    def endpoints(self) -> list[Endpoint]:
        return [entry.endpoint for entry in self._entries.values()] + self._abandoned

    def readiness(self, descriptor: int) -> int:
        entry = self._entries.get(descriptor)
        return 0 if entry is None or entry.endpoint.is_closed else entry.endpoint.readiness()

    def close_all(self) -> None:
        for entry in [*self._entries.values()]:
            if entry.owner is not None and (sock := entry.owner()) is not None:
                _socket.socket.close(sock)
        self._entries.clear()


def _is_in_use(sock: socket.socket) -> bool:
    with suppress(OSError):  # Windows gives no name for one that is not bound.
        if isinstance(name := _socket.socket.getsockname(sock), tuple):
            return bool(name[1])
        return bool(name) or _socket.socket.getpeername(sock) is not None
    return False


def table() -> Table | None:
    """Return that of the running thread's branch, if it simulates a network."""
    traffic: Any = getattr(timekeeping.kept.by, "traffic", None)
    return None if traffic is None else traffic.table
