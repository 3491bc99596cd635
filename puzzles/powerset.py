"""Every subset of some items."""

from collections.abc import Sequence
from typing import TypeVar

from nondet import Nondet, choice, nondet

T = TypeVar("T")


@nondet
def powerset(items: Sequence[T]) -> Nondet[list[T]]:
    subset = []
    for item in items:
        if (yield choice((False, True))):
            subset.append(item)
    return subset
