"""What a library of programs, as `nondet.domains` is, may learn of the costs in the search that runs it.

The answers change from run to run. So ask within a function that is given to `record`, and let no answer
change the options of a choice.
"""

from typing import Any

from nondet.engine.context import Context
from nondet.engine.instructions import current


def within_bound(amount: Any) -> bool:
    """Tell whether the running branch would go on if it paid this much more."""
    context = current.host
    return not (isinstance(context, Context) and context.bound.beats(context.ledger.cost + amount))


def cost_affects_search() -> bool:
    """Tell whether the search may compare this branch's cost with that of one that never comes here."""
    context = current.host
    if not isinstance(context, Context):
        return False
    is_ranked = context.strategy.ranks_by_cost or context.bound.optimizing
    return context.outer is not None or (context.level > 0 and is_ranked)
