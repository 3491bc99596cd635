"""What a layer that is built on programs, as `nondet.domains` is, may learn of the search that runs it.

The answers change from run to run. So ask within a function that is given to `record`, and let no answer
change the options of a choice.
"""

from typing import Any

from nondet.base.locations import Location, Placed, caller
from nondet.engine.context import Context
from nondet.engine.instructions import current

__all__ = ["Location", "Placed", "caller", "can_afford", "has_rivals"]


def can_afford(amount: Any) -> bool:
    """Tell whether the running branch would go on if it paid this much more."""
    context = current.host
    return not (isinstance(context, Context) and context.bound.beats(context.ledger.cost + amount))


def has_rivals() -> bool:
    """Tell whether the search may compare this branch's cost with that of one that never comes here."""
    context = current.host
    if not isinstance(context, Context):
        return False
    return context.is_nested or (context.level > 0 and (context.ranks_by_cost or context.bound.optimizing))
