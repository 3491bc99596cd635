"""What lasts from one branch of a test to the next."""

from collections.abc import Callable, Hashable
from contextlib import ExitStack
from typing import Any, TypeVar

from nondet.world.leftovers import Leftovers

T = TypeVar("T")


class Series:
    """The branches of one test. A branch of a plain search is a series of its own."""

    def __init__(self, undo: ExitStack, is_of_test: bool) -> None:
        """`undo` closes at its end."""
        self._undo, self._kept = undo, dict[Hashable, Any]()
        self.is_of_test = is_of_test
        self.leftovers = Leftovers()
        self.bounds_reached: set[str] = set()
        """Each has left out a branch, and reads like "delays=1"."""

    def keep(self, key: Hashable, make: Callable[[ExitStack], T]) -> T:
        """Return something that takes long to set up. `make` is called once, and says how to undo that."""
        if key not in self._kept:
            self._kept[key] = make(self._undo)
        kept: T = self._kept[key]
        return kept
