"""State rules over variables. `solve` searches for their solutions, and `optimize` hands them to CP-SAT.

`model` collects the rules, in the terms of `modelling`, and `slips` catches mistakes in them. `solving` is the
program that searches them by `propagation`, and `optimum` has `cpsat` solve them.
"""

from nondet.domains.model import Model
from nondet.domains.modelling.alphabet import Mask
from nondet.domains.modelling.expressions import Condition, Expression, Variable
from nondet.domains.modelling.functions import element, maximum, minimum
from nondet.domains.modelling.tasks import Task
from nondet.domains.optimum import Optimum, optimize
from nondet.domains.propagation.own_propagators import Domains
from nondet.domains.solving import deduce, solve

__all__ = [
    "Condition",
    "Domains",
    "Expression",
    "Mask",
    "Model",
    "Optimum",
    "Task",
    "Variable",
    "deduce",
    "element",
    "maximum",
    "minimum",
    "optimize",
    "solve",
]
