"""TLS on a simulated socket. OpenSSL would use the descriptor by itself, so here it works on buffers in memory."""

import socket
import ssl
import weakref
from functools import partialmethod
from typing import Any

from nondet.net.table import table
from nondet.world.patching import Patch

_HEADER = 5


class _Session:
    """What an `SSLSocket` has in place of OpenSSL's own object."""

    def __init__(self, context: Any, sock: socket.socket, *args: Any, **options: Any) -> None:
        self._incoming, self._outgoing, self._sock = ssl.MemoryBIO(), ssl.MemoryBIO(), weakref.ref(sock)
        self._real = context._wrap_bio(self._incoming, self._outgoing, *args, **options)
        self._record = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def _call(self, name: str, *args: Any) -> Any:
        while True:
            try:
                return getattr(self._real, name)(*args)
            except ssl.SSLWantReadError:
                pass
            finally:
                if data := self._outgoing.read():
                    socket.socket.sendall(self._sock(), data)  # type: ignore[arg-type]
            self._fetch()

    def _fetch(self) -> None:
        """Read no further than one record, so that `select` still sees what is left."""
        record = self._record
        size = _HEADER + (int.from_bytes(record[3:_HEADER]) if len(record) >= _HEADER else 0)
        try:
            data = socket.socket.recv(self._sock(), size - len(record))  # type: ignore[arg-type]
        except BlockingIOError:
            raise ssl.SSLWantReadError(
                ssl.SSL_ERROR_WANT_READ, "The operation did not complete (read)"
            ) from None
        if data:
            self._incoming.write(data)
        else:
            self._incoming.write_eof()
        self._record = b"" if len(record) >= _HEADER and len(record + data) == size else record + data

    do_handshake, shutdown = partialmethod(_call, "do_handshake"), partialmethod(_call, "shutdown")
    read, write = partialmethod(_call, "read"), partialmethod(_call, "write")


_real_wrap: Any = ssl.SSLContext._wrap_socket  # type: ignore[attr-defined]


def _wrap_socket(context: ssl.SSLContext, *args: Any, **options: Any) -> Any:
    return (_real_wrap if table() is None else _Session)(context, *args, **options)


PATCHES = [Patch(ssl.SSLContext, {"_wrap_socket": _wrap_socket})]
