"""State rules over variables. `solve` searches for their solutions, and `optimize` hands them to CP-SAT."""

from nondet.domains.alphabet import Mask
from nondet.domains.expressions import Condition, Expression, Variable, element, maximum, minimum
from nondet.domains.labelling import deduce, solve
from nondet.domains.model import Model
from nondet.domains.optimum import Optimum, optimize
from nondet.domains.own_propagators import Domains

__all__ = [
    "Condition",
    "Domains",
    "Expression",
    "Mask",
    "Model",
    "Optimum",
    "Variable",
    "deduce",
    "element",
    "maximum",
    "minimum",
    "optimize",
    "solve",
]
