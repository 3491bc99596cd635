"""What any packet is."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from nondet.base.locations import NOWHERE
from nondet.net.addresses import Address


class Move(NamedTuple):
    """Something that may happen to a packet."""

    name: str
    happen: Callable[[], object]
    fault: str | None = None
    """None if it takes a delay, or nothing."""


class Packet:
    """A datagram, a request to connect, or all that one end of a connection has sent and the other has yet to get."""

    is_reliable = True

    def __init__(self, source: Address, target: Address, name: str) -> None:
        self.source, self.target, self.name = source, target, f"{source} -> {target}: {name}"
        self.not_before = -math.inf
        self.location = NOWHERE
        """The line that has sent it, if anyone is going to read that."""

    def matters(self) -> bool:
        """Tell whether anyone could notice its arrival."""
        return True

    def hosts(self) -> set[str]:
        """Return those that may run because it arrives."""
        return {self.source.host, self.target.host}

    def is_expected(self) -> bool:
        """Tell whether a socket is there to take it."""
        return True

    def arrive(self) -> None:
        raise NotImplementedError

    def mishaps(self) -> Iterator[Move]:
        """Give what may happen to it, other than to be late."""
        raise NotImplementedError
