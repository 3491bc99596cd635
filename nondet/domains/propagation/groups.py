"""Part the variables of a model into groups that can be settled one after the other."""

from collections import Counter
from typing import Any

from nondet.domains.modelling import rules
from nondet.domains.modelling.evaluation import variables_in
from nondet.domains.modelling.expressions import Number, Variable


def independent_groups(problem: rules.Problem) -> list[list[Variable[Any]]]:
    """No hard rule links two groups, so a dead end in one is met before the next is begun.

    A variable that only measures the others for the objective comes last, and a rule that has one is soft.
    """
    scopes = [set(variables_in(rule.operands)) for rule in problem.rules]
    measures = _measures(problem, scopes)
    group_of = {variable: [variable] for variable in problem.variables if variable not in measures}
    for scope in scopes:
        if scope and measures.isdisjoint(scope):
            linked = {id(group_of[each]): group_of[each] for each in scope}
            *smaller, largest = sorted(linked.values(), key=len)
            for group in smaller:
                largest += group
                group_of.update(dict.fromkeys(group, largest))
    ordered: dict[int, list[Variable[Any]]] = {}
    for variable, group in group_of.items():
        ordered.setdefault(id(group), []).append(variable)
    return [*ordered.values(), [variable for variable in problem.variables if variable in measures]]


def _measures(problem: rules.Problem, scopes: list[set[Variable[Any]]]) -> set[Variable[Any]]:
    if problem.objective is None:
        return set()
    uses = Counter(variable for scope in scopes for variable in scope)
    summed = problem.objective.expression
    direct = {each.root_variables[0] for each in (summed, *summed.operands) if isinstance(each, Number)}
    return {
        variable
        for variable in variables_in([summed])
        if uses[variable] == 1
        or (variable in direct and not variable.has_attributes and variable.given_values[2:])
    }
