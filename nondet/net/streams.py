"""TCP, and Unix sockets of that type, with the errors that Linux gives."""

import enum
import errno
import math
import socket
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

from nondet.net.addresses import Address, error
from nondet.net.endpoints import BUFFER, READ, WRITE, Endpoint, first_bytes
from nondet.net.packets import Move, Packet


class State(enum.Enum):
    """Where a socket is in its life."""

    NEW = enum.auto()
    LISTENING = enum.auto()
    CONNECTING = enum.auto()
    CONNECTED = enum.auto()
    RESET = enum.auto()


class Stream(Endpoint):
    """A listener, or one end of a connection."""

    type = socket.SOCK_STREAM

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.state = State.NEW
        self.waiting: deque[Stream] = deque()
        """The connections that have yet to be accepted."""
        self.peer: Stream
        self.outgoing: Segment
        self.incoming = bytearray()
        self.is_accepted = self.has_end = self.is_shut_for_reading = self.is_shut_for_writing = False
        self.ended_at = math.inf
        """When it got the peer's end or reset."""

    # Connecting

    def may_share(self, other: Endpoint) -> bool:
        is_listening = isinstance(other, Stream) and other.state is State.LISTENING
        return super().may_share(other) and (not is_listening or (self.reuses_port and other.reuses_port))

    def listen(self) -> None:
        if self.state not in (State.NEW, State.LISTENING):
            raise error(errno.EINVAL)
        self.bind_somewhere()
        if not all(map(self.may_share, self.directory.rivals(self, self.address))):
            raise error(errno.EADDRINUSE)
        self.state = State.LISTENING

    def accept(self) -> "Stream":
        if self.state is not State.LISTENING:
            raise error(errno.EINVAL)
        if not self.waiting:
            raise error(errno.EAGAIN)
        return self.waiting.popleft()

    def connect(self, given: Any) -> None:
        if self.state is not State.NEW:
            raise error(errno.EALREADY if self.state is State.CONNECTING else errno.EISCONN)
        target = self.directory.locate(given, self.family, self.host)
        if self.is_local and not self.directory.rivals(self, target):
            raise error(errno.ENOENT)
        self.bind_somewhere()
        self.address, self.state = self.directory.source_for(target, self.address), State.CONNECTING
        self.post(Request(self, target))
        self.raise_error()
        if self.state is State.CONNECTING:
            raise error(errno.EINPROGRESS)

    def join(self, peer: "Stream") -> None:
        for one, other in (self, peer), (peer, self):
            one.peer, one.peer_address, one.state = other, other.address, State.CONNECTED
            one.outgoing = Segment(one, other)

    # Data

    def _room(self) -> int:
        return BUFFER - self.outgoing.size - (0 if self.peer.is_closed else len(self.peer.incoming))

    def readiness(self) -> int:
        if self.state is State.CONNECTED:
            can_read = self.incoming or self.has_end or self.is_shut_for_reading
            return READ * bool(can_read) | WRITE * (self.is_shut_for_writing or self._room() > 0)
        if self.state is State.LISTENING:
            return READ * bool(self.waiting)
        return 0 if self.state is State.CONNECTING else READ | WRITE

    def send(self, data: bytes, given: Any = None) -> int:
        if not self.is_local:
            self.raise_error()
        if self.state is State.CONNECTING:
            raise error(errno.EAGAIN)
        if (
            self.state is not State.CONNECTED
            or self.is_shut_for_writing
            or (self.is_local and self.peer.is_closed)
        ):
            raise error(errno.EPIPE)
        if data and (room := self._room()) <= 0:
            raise error(errno.EAGAIN)
        if data := data and data[:room]:
            self.outgoing.add(data)
            self.post(self.outgoing)
        return len(data)

    def receive(self, most: int, peeks: bool) -> tuple[bytes, None]:
        if self.incoming or not most or (self.has_end and not (self.is_local and self.error)):
            data = bytes(self.incoming[:most])
            del self.incoming[: 0 if peeks else most]
            return data, None
        self.raise_error()
        if self.state in (State.NEW, State.LISTENING):
            raise error(errno.ENOTCONN)
        if self.state is State.RESET or self.is_shut_for_reading:
            return b"", None
        raise error(errno.EAGAIN)

    # Ending

    def is_open(self) -> bool:
        return self.state is State.CONNECTED and (
            self.is_local or not (self.has_end and self.is_shut_for_writing)
        )

    def shutdown(self, how: int) -> None:
        if self.state is State.LISTENING:
            self._stop_listening()
            return
        if not self.is_open():
            raise error(errno.ENOTCONN)
        self.is_shut_for_reading |= how != socket.SHUT_WR
        if how != socket.SHUT_RD and not self.is_shut_for_writing:
            self.is_shut_for_writing = self.outgoing.has_end = True
            self.post(self.outgoing)

    def close(self, is_abrupt: bool = False) -> None:
        super().close()
        self._stop_listening()
        if self.state is State.CONNECTED and (is_abrupt or self.incoming):
            self.abort()
        elif self.state is State.CONNECTED and not self.is_shut_for_writing:
            self.shutdown(socket.SHUT_WR)

    def _stop_listening(self) -> None:
        while self.waiting:
            self.waiting.popleft().close(is_abrupt=True)
        if self.state is State.LISTENING:
            self.state = State.NEW

    def abort(self) -> None:
        """Send a reset, after what has been sent already."""
        if self.is_open():
            self.outgoing.has_reset = True
            self.post(self.outgoing)
        self.state = State.RESET

    def get_reset(self) -> None:
        if self.is_local:
            self.error, self.has_end, self.ended_at = errno.ECONNRESET, True, self.wire.now()
        elif self.is_open():
            self.error = errno.EPIPE if self.has_end else errno.ECONNRESET
            self.state, self.ended_at = State.RESET, self.wire.now()
            self.outgoing.drop()


class Request(Packet):
    """A request to connect. Its answer takes no packet of its own."""

    def __init__(self, client: Stream, target: Address) -> None:
        super().__init__(client.address, target, "a request to connect")
        self._client = client

    def matters(self) -> bool:
        return not self._client.is_closed

    def _listeners(self) -> list[Stream]:
        bound = self._client.directory.rivals(self._client, self.target)
        return [each for each in bound if each.state is State.LISTENING]

    def is_expected(self) -> bool:
        return bool(self._listeners())

    def arrive(self) -> None:
        client, directory = self._client, self._client.directory
        if not (listeners := self._listeners()):
            self._refuse()
            return
        client.wire.packets.remove(self)
        client.wire.tell_of(self, "connects")
        server = Stream(client.wire, directory, client.family, listeners[0].life)
        server.address = directory.source_for(client.address, self.target)
        server.is_accepted = server.is_bound = True
        client.join(server)
        listeners[0].waiting.append(server)

    def _refuse(self) -> None:
        client = self._client
        client.wire.packets.remove(self)
        client.wire.tell_of(self, "is refused")
        client.state, client.error = State.NEW, errno.ECONNREFUSED

    def mishaps(self) -> Iterator[Move]:
        yield Move(f"{self.name} is refused", self._refuse, "refuse")


class Segment(Packet):
    """What one end has sent, and the other has yet to get. Writes that wait together arrive together."""

    def __init__(self, sender: Stream, receiver: Stream) -> None:
        super().__init__(sender.address, receiver.address, "what was sent")
        self._sender, self._receiver = sender, receiver
        self._data = bytearray()
        self._first_write = 0
        self.has_end = self.has_reset = False

    @property
    def size(self) -> int:
        return len(self._data)

    def add(self, data: bytes) -> None:
        self._first_write = self._first_write or len(data)
        self._data += data

    def drop(self) -> None:
        self._data.clear()
        self._first_write, self.has_end, self.has_reset = 0, False, False

    def hosts(self) -> set[str]:
        is_filling = self.size + len(self._receiver.incoming) >= BUFFER
        return super().hosts() if is_filling else {self.target.host}

    def matters(self) -> bool:
        if self._receiver.is_closed or self._receiver.state is State.RESET:
            return bool(self._data) and not self._sender.is_closed
        return bool(self._data or self.has_end or self.has_reset)

    def arrive(self, size: int | None = None) -> None:
        receiver, data = self._receiver, bytes(self._data[:size])
        has_end, has_reset = self.has_end and size is None, self.has_reset and size is None
        if size is None:
            self.drop()
            receiver.wire.packets.remove(self)
        else:
            del self._data[:size]
            self._first_write = 0
        if receiver.wire.is_observed:
            parts = [first_bytes(data)] * bool(data) + ["the end"] * has_end + ["a reset"] * has_reset
            receiver.wire.tell_of(self, ", and ".join(parts))
        if data and (receiver.is_closed or (receiver.is_shut_for_reading and receiver.is_shut_for_writing)):
            receiver.outgoing.has_reset = True
            receiver.post(receiver.outgoing)
            receiver.state, receiver.error = State.RESET, errno.ECONNRESET
            return
        receiver.incoming += data
        if has_end:
            receiver.has_end, receiver.ended_at = True, receiver.wire.now()
        if has_reset:
            receiver.get_reset()

    def mishaps(self) -> Iterator[Move]:
        cuts = {1: "its first byte", self.size // 2: "half of it", self._first_write: "its first write"}
        for size, part in cuts.items():
            if 0 < size < self.size and not self._receiver.is_closed:
                yield Move(f"{self.name} arrives in two parts, first {part}", partial(self.arrive, size))
        if self._data and (self.has_end or self.has_reset):
            yield Move(f"{self.name} arrives before its end does", partial(self.arrive, self.size))
        yield Move(f"{self.name} is lost to a reset", self.reset, "reset")
        if self._data and not (self.has_end or self.has_reset or self._receiver.is_closed):
            yield Move(f"{self.name} arrives, and then a reset", self._arrive_and_reset, "reset")

    def _arrive_and_reset(self) -> None:
        self.arrive()
        self.reset()

    def reset(self) -> None:
        self.drop()
        self._sender.get_reset()
        self._receiver.get_reset()
