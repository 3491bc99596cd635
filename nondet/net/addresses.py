"""The names and addresses of hosts, and who is bound to each port."""

import errno
import os
import socket
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from nondet.world.hosts import Life

LOCALHOST = "localhost"
_ANY = ("0.0.0.0", "::")
_FIRST_FREE_PORT = 49152


def error(number: int) -> OSError:
    """Return what the kernel's error of this number raises."""
    return OSError(number, os.strerror(number))


def host_of(life: Life | None) -> str:
    return LOCALHOST if life is None else str(life.host.name)


def is_loopback(ip: str) -> bool:
    return ip.startswith("127.") or ip == "::1"


def is_numeric(text: str) -> bool:
    try:
        socket.inet_pton(socket.AF_INET6 if ":" in text else socket.AF_INET, text)
    except OSError:
        return False
    return True


class Address(NamedTuple):
    """A place on a host. For a Unix socket, the `ip` is its path and there is no port."""

    host: str
    ip: Any
    port: int | None

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port is not None else f"{self.host}:unix"

    def as_given(self) -> Any:
        """Return it as a socket's methods do."""
        if self.port is None:
            return self.ip
        return (self.ip, self.port, 0, 0) if ":" in self.ip else (self.ip, self.port)


class Directory:
    """Those of one network."""

    def __init__(self) -> None:
        self.ips: dict[str, str] = {}
        """By the name of each host."""
        self._bound: dict[tuple[str, int, int, object], list[Any]] = {}
        """The endpoints, by host, family, type, and port or path."""
        self._ports: dict[str, Iterator[int]] = {}
        self.add(LOCALHOST)

    def add(self, name: str) -> str:
        self._ports[name] = count(_FIRST_FREE_PORT)
        self.ips[name] = "10.0.{}.{}".format(*divmod(len(self.ips) + 1, 256))
        return self.ips[name]

    def ip_of(self, name: Any, family: int) -> str:
        """Look a name up. To each host, "localhost" is itself."""
        text = (name.decode("idna") if isinstance(name, bytes) else name).lower().removesuffix(".")
        is_v6 = family == socket.AF_INET6
        if text in ("", LOCALHOST):
            return ("::1" if is_v6 else "127.0.0.1") if text else _ANY[is_v6]
        if not is_numeric(ip := self.ips.get(text, text)) or (family and is_v6 != (":" in ip)):
            known = ", ".join(self.ips)
            raise socket.gaierror(
                socket.EAI_NONAME, f"Name or service not known: {name!r}. The simulated hosts are {known}"
            )
        return str(ip)

    def host_at(self, ip: str, asker: str) -> str | None:
        if is_loopback(ip) or ip in _ANY:
            return asker
        return next((name for name, own in self.ips.items() if own == ip), None)

    def locate(self, given: Any, family: int, asker: str) -> Address:
        """Return the place that a host means by what it has given to a socket."""
        if family not in (socket.AF_INET, socket.AF_INET6):
            return Address(asker, os.fsdecode(given), None)
        if not isinstance(given, tuple) or len(given) < 2:
            raise TypeError(f"an address must be a tuple of host and port, not {given!r}")
        if not 0 <= given[1] <= 65535:
            raise OverflowError("port must be 0-65535.")
        if (host := self.host_at(ip := self.ip_of(given[0], family), asker)) is None:
            raise error(errno.EHOSTUNREACH)
        return Address(host, ip, given[1])

    def source_for(self, target: Address, own: Address) -> Address:
        """Return the address by which a socket is known to another."""
        if own.ip not in _ANY:
            return own
        is_near = is_loopback(target.ip) or target.ip in _ANY
        return own._replace(ip=("::1" if ":" in own.ip else "127.0.0.1") if is_near else self.ips[own.host])

    def bind(self, endpoint: Any, address: Address) -> Address:
        while address.port == 0:
            if not self._at(endpoint, free := address._replace(port=next(self._ports[address.host]))):
                address = free
        if any(not endpoint.may_share(other) for other in self.rivals(endpoint, address)):
            raise error(errno.EADDRINUSE)
        self._at(endpoint, address).append(endpoint)
        return address

    def unbind(self, endpoint: Any, address: Address) -> None:
        if endpoint in (bound := self._at(endpoint, address)):
            bound.remove(endpoint)

    def rivals(self, endpoint: Any, address: Address) -> list[Any]:
        return [other for other in self.bound_at(endpoint, address) if other is not endpoint]

    def bound_at(self, endpoint: Any, address: Address) -> list[Any]:
        """Return those of an endpoint's kind whose addresses overlap this one."""
        return [
            other
            for other in self._at(endpoint, address)
            if other.address.ip == address.ip or other.address.ip in _ANY or address.ip in _ANY
        ]

    def _at(self, endpoint: Any, address: Address) -> list[Any]:
        place = address.ip if address.port is None else address.port
        return self._bound.setdefault((address.host, endpoint.family, endpoint.type, place), [])
