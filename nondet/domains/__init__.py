"""State rules over variables. `solve` searches for their solutions, and `optimize` hands them to CP-SAT.

- `model` collects `rules` as plain data, over the variables and operators of `expressions`.
  `slips` and `late_binding` catch the mistakes that Python lets pass.
- `flattening` turns their arithmetic into the few primitives of `flat`, which both solvers take.
- For `solve`, `building` makes a `network` of propagators over `stores`. `branching` says what to choose,
  `nodes` holds the domains after each choice, and `labelling` is the program.
- For `optimize`, `cpsat` translates the rules, and `cpsat_runs` solves them or finds those that clash.
"""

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
