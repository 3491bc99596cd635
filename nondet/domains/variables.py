"""The names under which release 4530f53 pickled the parts of a model. Only unpickling makes these."""

from collections.abc import Hashable

from nondet.domains.alphabet import Mask
from nondet.domains.expressions import Expression
from nondet.domains.own_propagators import Domains

__all__ = ["SETTLED", "Domains", "Mask", "Network", "Variable"]


class Network:
    """Held the propagators, which a replay has no need of."""


class SETTLED:
    """Was a mark that propagators returned."""


class Variable(Expression):
    """Had a slot among the domains, and a mask for each value."""

    _slot: int
    _masks: dict[Hashable, int]

    def value_in(self, domains: list[int]) -> Hashable:
        return next(value for value, mask in self._masks.items() if mask & domains[self._slot])

    def spell(self, operands: list[str]) -> str:
        return "a stored variable"
