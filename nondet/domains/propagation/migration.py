"""What the oldest stored paths of models have in place of a stage. Only unpickling makes these."""

from collections.abc import Hashable
from typing import Any

from nondet.domains.modelling.expressions import Expression
from nondet.domains.modelling.shapes import substitute
from nondet.domains.propagation.stages import Known, Stage


class Unneeded:
    """Stands for the propagators and their marks, which a replay has no need of."""


class Variable(Expression):
    """Had a slot among the domains, and a mask for each value."""

    _slot: int
    _masks: dict[Hashable, int]

    def value_in(self, domains: list[int]) -> Hashable:
        return next(value for value, mask in self._masks.items() if mask & domains[self._slot])


class State(Stage):
    """Had the whole model, and the domain of each variable."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        shape = None
        if state["variable"] is None:
            shape = substitute(state["shape"], lambda variable: Known(variable.value_in(state["bits"])))
        super().__init__(None, state["options"], state["floor"], shape)
