"""`optimize`: the best solution of a model, found by OR-Tools CP-SAT. That is loaded on first use."""

import math
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVarTuple

from nondet.base.errors import LimitReached, NondetError, NoSolution, UsageError
from nondet.base.locations import caller
from nondet.domains.model import Model, stated
from nondet.domains.modelling.evaluation import Assignment, evaluate, shown_value
from nondet.domains.modelling.exact import is_number
from nondet.domains.modelling.rules import Problem
from nondet.domains.modelling.shapes import substitute
from nondet.engine.instructions import Nondet, record
from nondet.search.program import nondet

if TYPE_CHECKING:
    from nondet.domains.cpsat.attempts import Attempt

Ts = TypeVarTuple("Ts")


class Optimum(NamedTuple):
    """What `optimize` has found. If the model has no objective, `objective` and `bound` are None.

    >>> def rules(model):
    ...     model.maximize(2 * (x := model.variable(range(5))))
    ...     return x
    >>> optimize(rules)
    Optimum(value=4, objective=8, bound=8, optimal=True)
    """

    value: Any
    """What the rules return, with values in place of the variables."""
    objective: Any
    bound: Any
    """No solution has a better objective than this."""
    optimal: bool
    """Whether no solution is better. If not, the time was up before that could be proved."""


def optimize(
    rules: Callable[[Model, *Ts], Any],
    /,
    *args: *Ts,
    seconds: float | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Optimum:
    """Have CP-SAT find the best solution of the rules that `solve` takes. It needs the extra `cpsat`.

    If there is none, `NoSolution` names rules that clash. If none is found in time, it is `LimitReached`.

    >>> def rules(model, total):
    ...     x, y = model.variable(range(1000)), model.variable(range(1000))
    ...     model.add(x + y == total)
    ...     model.maximize(x * y)
    ...     return x, y
    >>> optimize(rules, 10, seconds=60).value
    (5, 5)
    """
    _check_arguments(seconds, workers)
    from nondet.domains.cpsat.attempts import Attempt
    from nondet.domains.cpsat.clashes import find_clash
    from nondet.domains.cpsat.translation import Translation

    start = monotonic()
    deadline = math.inf if seconds is None else start + float(seconds)
    problem = _with_values(rules, args)
    attempt = Attempt(Translation(problem.rules, problem.goal), deadline - monotonic(), workers)
    try:
        attempt.finish(start if progress else None)
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["best"] = _optimum(problem, attempt) if attempt.has_solution else None
        raise
    spent = monotonic() - start
    if attempt.is_impossible:
        clash = find_clash(problem.rules, deadline, spent, workers)
        raise NoSolution(f"there is no solution. {clash}", caller())
    if not attempt.has_solution:
        raise LimitReached(f"CP-SAT has found no solution in {spent:.1f} s, but there may be one", caller())
    return _optimum(problem, attempt)


def _check_arguments(seconds: Any, workers: Any) -> None:
    if not (seconds is None or seconds == math.inf or (is_number(seconds) and seconds >= 0)):
        raise UsageError(f"seconds is a number, 0 or more, and not {seconds!r}", caller())
    if not (workers is None or (type(workers) is int and 1 <= workers <= 1000)):
        raise UsageError(f"workers is a whole number from 1 to 1000, and not {workers!r}", caller())
    if find_spec("ortools") is None:
        hint = "In a checkout of nondet, run: pip install '.[cpsat]'"
        raise UsageError(f"optimize needs OR-Tools, which is not installed. {hint}", caller())


def _with_values(rules: Callable[..., Any], args: tuple[Any, ...]) -> Problem:
    def the_model() -> Nondet[Problem]:  # In a program, errors get their line, and `require` has its meaning.
        return (yield from record(stated, rules, args, {}))

    problem = nondet(the_model)().first()
    for variable in problem.variables:
        if not variable.given_values:
            raise NoSolution(f"there is no solution, since {variable} has no values", variable.made_at)
    return problem


def _optimum(problem: Problem, attempt: "Attempt") -> Optimum:
    translation, solver = attempt.translation, attempt.solver
    assignment: Assignment = cache(partial(translation.encoding.value, read=solver.value))
    for rule in problem.rules:
        if not rule.is_met_by(assignment):
            question = "Does it depend on anything but its variables?"
            raise NondetError(f"CP-SAT's answer breaks this rule: {rule}. {question}", rule.location)
    value = substitute(problem.shape, lambda expression: shown_value(expression, assignment))
    if (objective := translation.objective) is None:
        return Optimum(value, None, None, True)
    reached = evaluate(objective.expression, assignment)
    least = solver.response_proto.inner_objective_lower_bound
    bound = reached if attempt.is_optimal else translation.unscaled(least)
    present = objective.expression.notation.present
    return Optimum(value, present(reached), present(bound), bound == reached)
