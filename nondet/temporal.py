"""Liveness for `check`: what should happen in the end, and the fairness that may be assumed."""

from nondet.checking.properties import Property, always_eventually, eventually, eventually_always, leads_to
from nondet.engine.instructions import action

__all__ = ["Property", "action", "always_eventually", "eventually", "eventually_always", "leads_to"]
