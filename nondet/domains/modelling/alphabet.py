"""A bit for each distinct value of a model, so that a set of values is an integer."""

from collections.abc import Hashable, Iterable


class Mask(int):
    """A set of a model's values, in the form that `keep` and `remove` apply in one step. `|` joins two.

    >>> def rules(model):
    ...     x = model.variable('abc')
    ...     ends = model.mask(['a']) | model.mask(['c'])
    ...     model.propagator(lambda domains: domains.keep(x, ends), [x])
    ...     return x
    >>> deduce(rules)
    ('a', 'c')
    """

    __slots__ = ()

    def __or__(self, other: int) -> "Mask":
        return Mask(int.__or__(self, other))


class Alphabet:
    """Values get their bits in the order in which they are first seen, and keep them."""

    def __init__(self) -> None:
        self._bits: dict[Hashable, int] = {}

    def bits_of(self, values: Iterable[Hashable]) -> dict[Hashable, int]:
        bits = self._bits
        return {value: bits.get(value) or bits.setdefault(value, 1 << len(bits)) for value in values}

    def mask_of(self, values: Iterable[Hashable]) -> Mask:
        bits, mask = self._bits, 0
        for value in values:
            mask |= bits.get(value) or bits.setdefault(value, 1 << len(bits))
        return Mask(mask)

    def values_in(self, mask: int) -> list[Hashable]:
        return [value for value, bit in self._bits.items() if bit & mask]
