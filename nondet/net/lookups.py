"""Name look-ups, in the threads of a branch that simulates a network."""

import _socket
import socket
from collections.abc import Callable
from functools import partial
from typing import Any

from nondet.net.addresses import LOCALHOST, Directory, host_of
from nondet.net.table import table
from nondet.world.hosts import current_life


def _own_name(directory: Directory, real: Any) -> str:
    return host_of(current_life.get())


def _getaddrinfo(
    directory: Directory,
    real: Any,
    host: Any,
    port: Any,
    family: int = 0,
    type: int = 0,
    proto: int = 0,
    flags: int = 0,
) -> Any:
    if host is None:
        host = "" if flags & socket.AI_PASSIVE else LOCALHOST
    elif flags & socket.AI_NUMERICHOST:
        return real(host, port, family, type, proto, flags)
    # With a numeric address, the real function asks no server.
    return real(directory.ip_of(host, family), port, family, type, proto, socket.AI_NUMERICHOST)


def _gethostbyname(directory: Directory, real: Any, name: Any) -> str:
    return directory.ip_of(name, socket.AF_INET)


def _gethostbyaddr(directory: Directory, real: Any, name: Any) -> tuple[str, list[str], list[str]]:
    if (host := directory.host_at(ip := directory.ip_of(name, 0), LOCALHOST)) is None:
        raise socket.herror(1, "Unknown host")
    return host, [], [ip]


def _getnameinfo(directory: Directory, real: Any, address: Any, flags: int) -> tuple[str, str]:
    ip, service = real(address, flags & ~socket.NI_NAMEREQD | socket.NI_NUMERICHOST)
    return (None if flags & socket.NI_NUMERICHOST else directory.host_at(ip, LOCALHOST)) or ip, service


def _stand_in(simulated: Callable[..., Any], real: Callable[..., Any]) -> Callable[..., Any]:
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if (sockets := table()) is None:
            return real(*args, **kwargs)
        return simulated(sockets.directory, real, *args, **kwargs)

    return stand_in


_SIMULATED: dict[str, Callable[..., Any]] = {
    "getaddrinfo": _getaddrinfo,
    "gethostbyaddr": _gethostbyaddr,
    "gethostbyname": _gethostbyname,
    "gethostbyname_ex": _gethostbyaddr,
    "gethostname": _own_name,
    "getnameinfo": _getnameinfo,
}
DETOURS = {vars(_socket)[name]: partial(_stand_in, simulated) for name, simulated in _SIMULATED.items()}
"""For each function in C, what makes its stand-in from it."""
