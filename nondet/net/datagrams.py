"""UDP, and Unix sockets of that type."""

import errno
import socket
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

from nondet.net.addresses import Address, error
from nondet.net.endpoints import READ, WRITE, Endpoint, first_bytes
from nondet.net.packets import Move, Packet

_LARGEST, _MOST_WAITING = 65_507, 256


class Mailbox(Endpoint):
    """A socket for datagrams."""

    type = socket.SOCK_DGRAM

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.incoming: deque[tuple[bytes, Address]] = deque()
        self.sent = 0
        self.peer: Mailbox | None = None
        """The other of a pair."""

    def _on_their_way(self) -> int:
        return sum(type(packet) is Datagram and packet.sender is self for packet in self.wire.packets)

    def readiness(self) -> int:
        return READ * bool(self.incoming or self.error) | WRITE * (self._on_their_way() < _MOST_WAITING)

    def connect(self, given: Any) -> None:
        self.peer_address = self.directory.locate(given, self.family, self.host)
        self.bind_somewhere()
        self.address = self.directory.source_for(self.peer_address, self.address)

    def join(self, peer: "Mailbox") -> None:
        for one, other in (self, peer), (peer, self):
            one.peer, one.peer_address = other, other.address

    def send(self, data: bytes, given: Any = None) -> int:
        target = self.peer_address if given is None else self.directory.locate(given, self.family, self.host)
        if target is None or len(data) > _LARGEST:
            raise error(errno.EDESTADDRREQ if target is None else errno.EMSGSIZE)
        self.raise_error()
        if not self.readiness() & WRITE:
            raise error(errno.EAGAIN)
        self.bind_somewhere()
        self.sent += 1
        self.post(Datagram(self, target, data))
        return len(data)

    def receive(self, most: int, peeks: bool) -> tuple[bytes, Address]:
        self.raise_error()
        if not self.incoming:
            raise error(errno.EAGAIN)
        data, source = self.incoming[0] if peeks else self.incoming.popleft()
        return data[:most], source

    def shutdown(self, how: int) -> None:
        if self.peer_address is None:
            raise error(errno.ENOTCONN)


class Datagram(Packet):
    """One that is on its way."""

    is_reliable = False

    def __init__(self, sender: Mailbox, target: Address, data: bytes) -> None:
        super().__init__(
            sender.directory.source_for(target, sender.address), target, f"datagram {sender.sent}"
        )
        self.sender, self._data = sender, data

    def hosts(self) -> set[str]:
        is_plain = self.is_expected() and self.sender.readiness() & WRITE and self.sender.peer_address is None
        return {self.target.host} if is_plain else super().hosts()

    def is_expected(self) -> bool:
        return bool(self.sender.directory.bound_at(self.sender, self.target))

    def arrive(self, stays: bool = False) -> None:
        sender = self.sender
        if not stays:
            sender.wire.packets.remove(self)
        sender.wire.tell_of(self, first_bytes(self._data))
        bound = [sender.peer] if sender.peer else sender.directory.bound_at(sender, self.target)
        takers = [
            each for each in bound if each.peer_address is None or each.peer_address[::2] == self.source[::2]
        ]
        if not takers and sender.peer_address is not None:
            sender.error = errno.ECONNREFUSED
        elif takers and len(takers[-1].incoming) < _MOST_WAITING:
            takers[-1].incoming.append((self._data, self.source))

    def mishaps(self) -> Iterator[Move]:
        yield Move(f"{self.name} is lost", partial(self.sender.wire.packets.remove, self), "lose")
        yield Move(f"{self.name} arrives, and will again", partial(self.arrive, stays=True), "duplicate")
