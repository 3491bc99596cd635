"""Every order of some items."""

from collections.abc import Sequence
from typing import TypeVar

from nondet import Nondet, nondet, pick

T = TypeVar("T")


@nondet
def permutations(items: Sequence[T]) -> Nondet[list[T]]:
    left, order = list(items), []
    while left:
        item = yield pick(left)
        order.append(item)
    return order
