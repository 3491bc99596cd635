"""Test the claim that the variables of an `all_different` are interchangeable.

To swap the values of such variables cannot change how many rules are broken, or the objective. That is tried on some
assignments, which are the same in every run. Every other variable takes the value at the same relative place among its
own, so that variables which each belong to one of the group, as a cost to each item, need no swapping.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any

from nondet.base.errors import UsageError
from nondet.domains.modelling import rules
from nondet.domains.modelling.evaluation import Assignment, evaluate, variables_in
from nondet.domains.modelling.expressions import Variable

_SAMPLES, _PLACES = 100, 1000


def check_interchangeable(problem: rules.Problem) -> None:
    for claim in problem.rules:
        if isinstance(claim, rules.AllDifferent) and claim.interchangeable:
            if (culprit := _culprit(problem, [each.root_variable for each in claim.operands])) is not None:
                raise UsageError(
                    f"these variables are not interchangeable, since {culprit} tells them apart. "
                    "Solutions would be lost, so leave out interchangeable=True",
                    claim.location,
                )


def _culprit(problem: rules.Problem, group: list[Variable[Any]]) -> str | None:
    members, objective = set(group), problem.goal
    suspects = [rule for rule in problem.rules if _is_suspect(rule, members)]
    if objective is not None and members.isdisjoint(variables_in([objective.expression])):
        objective = None
    if not all(variable.given_values for variable in problem.variables):
        return None
    if not (suspects or objective) or len({frozenset(each.given_values) for each in group}) > 1:
        return None
    for pair in _swaps(group):
        if objective and len({evaluate(objective.expression, assignment) for assignment in pair}) > 1:
            return "the objective"
        with suppress(Exception):  # A predicate need not cope with values that other rules forbid.
            before, after = ({rule for rule in suspects if rule.is_met_by(each)} for each in pair)
            if len(before) != len(after):
                rule = next(rule for rule in suspects if rule in before ^ after)
                return f"the rule at {rule.location} ({rule})"
    return None


def _is_suspect(rule: rules.Rule, members: set[Variable[Any]]) -> bool:
    if not isinstance(rule, rules.ValueRule):
        return not members.isdisjoint(variables_in(rule.operands))
    is_even = isinstance(rule, rules.AllDifferent | rules.Channel) and members.issubset(rule.operands)
    roots = (operand.root_variable for operand in rule.operands)
    return not (is_even or isinstance(rule, rules.OwnPropagator) or members.isdisjoint(roots))


def _swaps(group: list[Variable[Any]]) -> Iterator[tuple[Assignment, Assignment]]:
    random, values = Random(0), group[0].given_values
    for _ in range(_SAMPLES if len(values) >= len(group) else 0):
        taken, place = random.sample(values, len(group)), random.randrange(_PLACES)
        one = dict(zip(group, taken, strict=True))
        other = dict(zip(group, random.sample(taken, len(group)), strict=True))
        yield partial(_value, one, place), partial(_value, other, place)


def _value(taken: dict[Variable[Any], Any], place: int, variable: Variable[Any]) -> Any:
    return (
        taken[variable]
        if variable in taken
        else variable.given_values[variable.value_count * place // _PLACES]
    )
