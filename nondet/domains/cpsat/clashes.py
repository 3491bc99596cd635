"""Find a few rules that clash, in a model that has no solution.

CP-SAT can name such rules itself if each is given as an assumption, but then it has one worker only, and no global
constraints. So rules are left out instead, in runs of half the size each time, and a run stays out if the rest still
have no solution. Rules over many variables are tried first, since those over few tell the user more.

The invariant is that the rules kept are proved to clash. So the search can stop at any time, and a trial that runs out
of time just keeps its rules. Only a whole pass over single rules, with every trial decided, shows that none is spare.
"""

import math
from collections.abc import Sequence
from time import monotonic

from nondet.domains.cpsat.attempts import Attempt
from nondet.domains.cpsat.translation import Translation
from nondet.domains.modelling.evaluation import variables_in
from nondet.domains.modelling.rules import Rule

_LEAST_SECONDS_A_TRIAL = 5.0
_SHOWN_RULES = 40


def find_clash(rules: Sequence[Rule], deadline: float, seconds_to_refute: float, workers: int | None) -> str:
    """Return a report of some rules that cannot hold together."""
    kept = sorted(rules, key=lambda rule: -len(set(variables_in(rule.operands))))
    patience = max(_LEAST_SECONDS_A_TRIAL, 10 * seconds_to_refute)
    size, is_minimal = len(kept), False
    while size > 1 and monotonic() < deadline:
        size, start = math.ceil(min(size, len(kept)) / 2), 0
        is_minimal = size == 1
        while start < len(kept) and monotonic() < deadline:
            rest = kept[:start] + kept[start + size :]
            trial = Attempt(Translation(rest), min(patience, deadline - monotonic()), workers).finish()
            if trial.is_impossible:
                kept = rest
            else:
                start, is_minimal = start + size, is_minimal and trial.has_solution
        is_minimal = is_minimal and start >= len(kept)
    clashing = set(kept)
    return _report([rule for rule in rules if rule in clashing], is_minimal)


def _report(rules: list[Rule], is_minimal: bool) -> str:
    count = len(rules)
    lines = [f"  {rule.location}: {rule}" for rule in rules[:_SHOWN_RULES]]
    lines += [f"  and {count - _SHOWN_RULES:,} more"] * (count > _SHOWN_RULES)
    if count == 1:
        claim = "This rule cannot hold:"
    elif is_minimal:
        claim = f"These {count:,} rules cannot hold together, though without any one of them the others can:"
    else:
        claim = f"These {count:,} rules cannot hold together. The time was too short to show that each plays a part:"
    return "\n".join([claim, *lines])
