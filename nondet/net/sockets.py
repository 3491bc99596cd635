"""The methods of `socket.socket`, in the threads of a branch that simulates a network."""

import _socket
import errno
import socket
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from nondet.net.addresses import error
from nondet.net.endpoints import READ, WRITE, Endpoint
from nondet.net.streams import State, Stream
from nondet.net.table import Table, refuse, table
from nondet.net.waiting import step
from nondet.world.patching import Patch

T = TypeVar("T")
_PEEK, _WAIT_ALL, _DO_NOT_WAIT = (
    int(socket.MSG_PEEK),
    int(socket.MSG_WAITALL),
    int(getattr(socket, "MSG_DONTWAIT", 0)),
)
_KNOWN_FLAGS = _PEEK | _WAIT_ALL | _DO_NOT_WAIT | int(getattr(socket, "MSG_NOSIGNAL", 0))
_TIMEVAL = struct.Struct("ll")
_NO_LINGERING = struct.pack("ii", 1, 0)
_LOCAL = getattr(socket, "AF_UNIX", socket.AF_INET)
_REAL = {name: getattr(socket.socket, name) for name in dir(socket.socket)}


class _Socket:
    """One call's view of a socket. Its public methods stand for those of the same names."""

    def __init__(self, sock: socket.socket, sockets: Table) -> None:
        self._sock, self._sockets, self._endpoint = sock, sockets, sockets.endpoint_of(sock)

    def _at_once(self) -> Endpoint:
        step([self._endpoint], bool, 0, "")
        return self._alive()

    def _alive(self) -> Endpoint:
        endpoint = self._endpoint
        if endpoint.is_closed or (endpoint.life is not None and endpoint.life.is_over):
            raise error(errno.EBADF if self._sock.fileno() < 0 else errno.ECONNABORTED)
        return endpoint

    def _when(self, event: int, name: str, action: Callable[[], T], flags: int = 0) -> T:
        """Do something once the socket is ready for it, within its timeout."""
        if flags & ~_KNOWN_FLAGS:
            refuse(f"{name}() with the flags {flags:#x}")
        endpoint, timeout = self._endpoint, 0 if flags & _DO_NOT_WAIT else self._sock.gettimeout()
        seconds = self._kernel_timeout(event) if timeout is None else timeout
        endpoint.calls += 1
        try:
            step([endpoint], lambda: endpoint.is_closed or bool(endpoint.readiness() & event), seconds, name)
            self._alive()
            return action()
        except BlockingIOError:
            if timeout:
                raise TimeoutError("timed out") from None
            raise
        finally:
            endpoint.end_call()

    def _kernel_timeout(self, event: int) -> float | None:
        option = socket.SO_RCVTIMEO if event == READ else socket.SO_SNDTIMEO
        value = _REAL["getsockopt"](self._sock, socket.SOL_SOCKET, option, _TIMEVAL.size)
        seconds, microseconds = _TIMEVAL.unpack(value.ljust(_TIMEVAL.size, b"\0"))
        return float(seconds + microseconds / 1e6) or None

    def bind(self, address: Any) -> None:
        endpoint, option = self._at_once(), _REAL["getsockopt"]
        endpoint.reuses_address = bool(option(self._sock, socket.SOL_SOCKET, socket.SO_REUSEADDR))
        with suppress(AttributeError, OSError):
            endpoint.reuses_port = bool(option(self._sock, socket.SOL_SOCKET, socket.SO_REUSEPORT))
        endpoint.bind(address)

    def listen(self, backlog: int = 0) -> None:
        self._at_once().listen()

    def accept(self) -> tuple[socket.socket, Any]:
        accepted = self._when(READ, "accept", self._endpoint.accept)
        sock = socket.socket(accepted.family, accepted.type, self._sock.proto)
        self._sockets.enter(sock, accepted)
        return sock, accepted.peer.address.as_given()  # type: ignore[attr-defined]

    def connect(self, address: Any) -> None:
        try:
            self._at_once().connect(address)
        except BlockingIOError:
            if self._sock.gettimeout() == 0:
                raise
            self._when(WRITE, "connect", self._check_connected)

    def _check_connected(self) -> None:
        if self._endpoint.peer_address is None:
            self._endpoint.raise_error()
        if not self._endpoint.readiness():
            raise error(errno.EAGAIN)

    def connect_ex(self, address: Any) -> int:
        try:
            self.connect(address)
        except socket.gaierror:
            raise
        except OSError as problem:
            return problem.errno or errno.EAGAIN
        return 0

    def send(self, data: Any, flags: int = 0) -> int:
        return self.sendto(data, flags, None)

    def sendto(self, data: Any, *rest: Any) -> int:
        *flags, address = rest
        payload = bytes(memoryview(data).cast("B")[: 2**20]) if len(data) else b""
        return self._when(WRITE, "send", lambda: self._endpoint.send(payload, address), *flags)

    def sendall(self, data: Any, flags: int = 0) -> None:
        left = memoryview(bytes(memoryview(data)))
        while left := left[self.send(left, flags) :]:
            pass

    def sendmsg(
        self, buffers: Iterable[Any], ancillary: Any = (), flags: int = 0, address: Any = None
    ) -> int:
        if ancillary:
            refuse("sendmsg() with ancillary data")
        return self.sendto(b"".join(buffers), flags, address)

    def sendfile(self, file: Any, offset: int = 0, count: int | None = None) -> int:
        return int(_REAL["_sendfile_use_send"](self._sock, file, offset, count))

    def recvfrom(self, size: int, flags: int = 0) -> tuple[bytes, Any]:
        if size < 0:
            raise ValueError("negative buffersize in recv")
        if not size:
            return b"", None
        peeks = bool(flags & _PEEK)
        data, source = self._when(READ, "recv", lambda: self._endpoint.receive(size, peeks), flags)
        if flags & _WAIT_ALL and source is None and not peeks and 0 < len(data) < size:
            data += self.recv(size - len(data), flags)
        return data, source and source.as_given()

    def recv(self, size: int, flags: int = 0) -> bytes:
        return self.recvfrom(size, flags)[0]

    def recvfrom_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> tuple[int, Any]:
        with memoryview(buffer) as view, view.cast("B") as place:
            data, source = self.recvfrom(nbytes or len(place), flags)
            place[: len(data)] = data
        return len(data), source

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        return self.recvfrom_into(buffer, nbytes, flags)[0]

    def shutdown(self, how: int) -> None:
        self._at_once().shutdown(how)

    def getsockname(self) -> Any:
        return self._endpoint.address.as_given()

    def getpeername(self) -> Any:
        if (address := self._endpoint.peer_address) is None or not self._endpoint.is_open():
            raise error(errno.ENOTCONN)
        return address.as_given()

    def getsockopt(self, level: int, option: int, *size: int) -> Any:
        if (level, option) == (socket.SOL_SOCKET, socket.SO_ERROR):
            return self._endpoint.take_error()
        if (level, option) == (socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            return int(isinstance(self._endpoint, Stream) and self._endpoint.state is State.LISTENING)
        return _REAL["getsockopt"](self._sock, level, option, *size)


def _simulated(name: str, method: Callable[..., Any] | None, owner: str = "socket") -> Callable[..., Any]:
    real = _REAL[name]

    def stand_in(sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
        if (sockets := table()) is None:
            return real(sock, *args, **kwargs)
        return (
            refuse(f"{owner}.{name}()") if method is None else method(_Socket(sock, sockets), *args, **kwargs)
        )

    return stand_in


def _close(sock: socket.socket, *args: Any) -> None:
    if (sockets := table()) is None or (endpoint := sockets.find(sock.fileno())) is None:
        return _socket.socket.close(sock)
    linger = _REAL["getsockopt"](sock, socket.SOL_SOCKET, socket.SO_LINGER, len(_NO_LINGERING))
    try:
        step([endpoint], bool, 0, "")
    finally:
        sockets.close(sock.fileno(), is_abrupt=linger == _NO_LINGERING)
        _socket.socket.close(sock)


def finalize(sock: socket.socket) -> None:
    """A crash, or the end of a branch, leaves sockets open through no fault of the program's."""
    if sock.fileno() >= 0 and (sockets := table()) is not None:
        sockets.close(sock.fileno())
        _socket.socket.close(sock)
    _REAL["__del__"](sock)


def _detach(sock: socket.socket) -> int:
    if (sockets := table()) is not None:
        sockets.detach(sock)
    return int(_REAL["detach"](sock))


def _socketpair(family: int | None = None, type: int = socket.SOCK_STREAM, proto: int = 0) -> Any:
    if (sockets := table()) is None:
        return _real_socketpair(family or _LOCAL, type, proto)
    pair = [socket.socket(family or _LOCAL, type, proto) for _ in range(2)]
    one: Any
    one, other = map(sockets.endpoint_of, pair)
    one.join(other)
    return tuple(pair)


_real_socketpair = socket.socketpair
_METHODS = [name for name in vars(_Socket) if not name.startswith("_")] + ["dup", "recvmsg", "recvmsg_into"]
PATCHES = [
    Patch(
        socket.socket,
        {name: _simulated(name, getattr(_Socket, name, None)) for name in _METHODS if name in _REAL}
        | {"_real_close": _close, "detach": _detach},
    ),
    Patch(
        _socket.socket,
        {
            name: _simulated(name, None, "_socket.socket")
            for name in "bind connect connect_ex listen sendmsg sendto".split()
            if name in _REAL
        },
    ),
    Patch(socket, {"socketpair": _socketpair}),
]
