"""Slips that Python lets pass while rules are stated, and that would give wrong solutions."""

import sys
import warnings
from collections.abc import Container
from types import FrameType
from typing import Any

from nondet.base.locations import Location, caller, in_library
from nondet.domains.modelling.exact import is_truth_value

_SUSPICIOUS_LOOKUP = (
    "this rule is a plain {verdict}, and {name} has been looked up in a set or a dict. That looks for the "
    "variable itself, and not for its value. Write variable.attribute(lambda value: value in allowed)"
)


class Slips:
    """What one model's user has done that may turn out to be a slip."""

    def __init__(self) -> None:
        self.variables: list[Any] = []
        """The open variables, and their attributes."""
        self._looked_up: object = None
        self._implications: list[tuple[object, Location]] = []

    def note_hash(self, variable: object) -> None:
        """Call this from the variable's `__hash__`."""
        asker: FrameType = sys._getframe(2)  # noqa: SLF001 (the public way takes far longer)
        if not in_library(asker.f_code.co_filename):
            self._looked_up = variable

    def note_rule(self, verdict: object = None) -> None:
        """A rule with no variable in it is suspect if a variable was looked up since the rule before."""
        if self._looked_up is not None and is_truth_value(verdict):
            message = _SUSPICIOUS_LOOKUP.format(verdict=verdict, name=self._looked_up)
            warnings.warn_explicit(message, RuntimeWarning, *caller())
        self._looked_up = None

    def note_implication(self, implication: object) -> None:
        self._implications.append((implication, caller()))

    def warn_of_unused(self, used: Container[Any]) -> None:
        for location in dict.fromkeys(location for made, location in self._implications if made not in used):
            message = "this implies(...) is in no rule, so it has no effect. Give it to model.add"
            warnings.warn_explicit(message, RuntimeWarning, *location)
        self._implications.clear()
