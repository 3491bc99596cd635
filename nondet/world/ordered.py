"""A set to put in place of one whose order depends on addresses, and so differs from run to run."""

import sys
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

_ranks = count()


class OrderedSet(set[Any]):
    """A set that gives its items in the order in which they were added."""

    def __init__(self, items: Iterable[Any] = ()) -> None:
        self._rank_by_id: dict[int, int] = {}
        for item in items:
            self.add(item)

    def add(self, item: Any) -> None:
        if item not in self:
            self._rank_by_id[id(item)] = next(_ranks)
            super().add(item)

    def pop(self) -> Any:
        for item in self:
            self.remove(item)
            return item
        return super().pop()

    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(super().__iter__(), key=lambda item: self._rank_by_id.get(id(item), sys.maxsize)))
