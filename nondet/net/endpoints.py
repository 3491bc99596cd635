"""What the kernel keeps for any socket."""

import errno
import selectors
import socket
from collections.abc import Callable
from typing import Any

from nondet.aio.tasks import running_line
from nondet.base.formatting import show
from nondet.base.locations import NOWHERE
from nondet.net.addresses import Address, Directory, error, host_of
from nondet.net.packets import Packet
from nondet.net.wire import Wire
from nondet.world.hosts import Life

BUFFER = 212_992
"""The bytes that may be on their way to a socket or wait in it, which is Linux's default."""
READ, WRITE = selectors.EVENT_READ, selectors.EVENT_WRITE
_BYTES_SHOWN = 40


def first_bytes(data: bytes) -> str:
    return show(data[:_BYTES_SHOWN]) + f"... ({len(data):,} bytes)" * (len(data) > _BYTES_SHOWN)


class Endpoint:
    """No method waits. One that would raises `BlockingIOError`, and `readiness` tells when to try again."""

    type: int

    def __init__(self, wire: Wire, directory: Directory, family: int, life: Life | None) -> None:
        self.wire, self.directory, self.family, self.life = wire, directory, family, life
        self.host = host_of(life)
        self.is_local = family not in (socket.AF_INET, socket.AF_INET6)
        """Whether it is a Unix socket, whose data arrives at once."""
        nowhere = "" if self.is_local else "::" if family == socket.AF_INET6 else "0.0.0.0"
        self.address = Address(self.host, nowhere, None if self.is_local else 0)
        self.peer_address: Address | None = None
        self.is_bound = self.is_closed = self.reuses_address = self.reuses_port = False
        self.calls = 0
        """How many threads are in one. As on Linux, to close it neither wakes them nor ends it until they return."""
        self.after_calls: Callable[[], object] = bool
        self.error = 0
        """The number of one that the next call is to raise."""

    def bind(self, given: Any) -> None:
        try:
            address = self.directory.locate(given, self.family, self.host)
        except OSError as problem:
            raise (error(errno.EADDRNOTAVAIL) if problem.errno == errno.EHOSTUNREACH else problem) from None
        if self.is_bound or address.host != self.host:
            raise error(errno.EINVAL if self.is_bound else errno.EADDRNOTAVAIL)
        self.address, self.is_bound = self.directory.bind(self, address), True

    def bind_somewhere(self) -> None:
        if not (self.is_bound or self.is_local):
            self.address, self.is_bound = self.directory.bind(self, self.address), True

    def may_share(self, other: "Endpoint") -> bool:
        """Tell whether this may be bound where another is."""
        both_reuse = (self.reuses_address and other.reuses_address) or (
            self.reuses_port and other.reuses_port
        )
        return both_reuse and not self.is_local

    def end_call(self) -> None:
        self.calls -= 1
        if not (self.calls or self.is_closed):
            self.after_calls()

    def is_open(self) -> bool:
        return True

    def take_error(self) -> int:
        number, self.error = self.error, 0
        return number

    def raise_error(self) -> None:
        if self.error:
            raise error(self.take_error())

    def post(self, packet: Packet) -> None:
        if packet not in self.wire.packets:
            self.wire.packets.append(packet)
            packet.location = running_line() if self.wire.is_observed else NOWHERE
        if self.is_local:
            packet.arrive()

    def close(self, is_abrupt: bool = False) -> None:
        self.is_closed = True
        self.directory.unbind(self, self.address)

    def listen(self) -> None:
        raise error(errno.EOPNOTSUPP)

    def accept(self) -> "Endpoint":
        raise error(errno.EOPNOTSUPP)

    def readiness(self) -> int:
        raise NotImplementedError

    def connect(self, given: Any) -> None:
        raise NotImplementedError

    def send(self, data: bytes, given: Any = None) -> int:
        raise NotImplementedError

    def receive(self, most: int, peeks: bool) -> tuple[bytes, Address | None]:
        raise NotImplementedError

    def shutdown(self, how: int) -> None:
        raise NotImplementedError
