"""Constraint propagation: state rules over variables, and let `solve` branch only where it must."""

from nondet.domains.labelling import deduce, solve
from nondet.domains.model import Model
from nondet.domains.variables import Domains, Mask, Variable

__all__ = ["Domains", "Mask", "Model", "Variable", "deduce", "solve"]
