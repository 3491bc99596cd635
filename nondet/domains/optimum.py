"""`optimize`: the best solution of a model, found by OR-Tools CP-SAT. That is loaded on first use."""

import math
import sys
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from importlib.util import find_spec
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVarTuple

from nondet.base.errors import LimitReached, NondetError, NoSolution, UsageError
from nondet.base.locations import caller
from nondet.domains.model import Model, stated
from nondet.domains.modelling.evaluation import Assignment, evaluate, presented
from nondet.domains.modelling.exact import Exact, is_number
from nondet.domains.modelling.expressions import number
from nondet.domains.modelling.rules import Objective, Problem
from nondet.domains.modelling.shapes import substitute
from nondet.engine.instructions import Nondet, record
from nondet.search.program import nondet

if TYPE_CHECKING:
    from nondet.domains.cpsat.runs import Conflict, Run
    from nondet.domains.cpsat.translation import Translation

Ts = TypeVarTuple("Ts")

_SHOWN_RULES = 40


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
    from nondet.domains.cpsat.runs import Run, conflict
    from nondet.domains.cpsat.translation import Translation

    start = monotonic()
    deadline = math.inf if seconds is None else start + seconds
    problem = _with_values(rules, args)
    objective = _objective(problem)
    translation = Translation(problem.rules, objective)
    run = Run(translation, deadline - monotonic(), workers)
    try:
        run.finish(partial(_print_progress, translation, objective, start) if progress else None)
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["best"] = _optimum(problem, objective, run) if run.has_solution else None
        raise
    if run.is_impossible:
        raise _no_solution(conflict(problem.rules, deadline, monotonic() - start, workers))
    if not run.has_solution:
        raise LimitReached(
            f"CP-SAT has found no solution in {monotonic() - start:.1f} s, but there may be one", caller()
        )
    return _optimum(problem, objective, run)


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
            raise NoSolution(
                f"there is no solution, since {variable.shown_as} has no values", variable.made_at
            )
    return problem


def _objective(problem: Problem) -> Objective | None:
    if problem.costs:
        return Objective(number(sum(problem.costs)), False, problem.costs[0].made_at)
    return problem.objective


def _optimum(problem: Problem, objective: Objective | None, run: "Run") -> Optimum:
    assignment: Assignment = cache(partial(run.translation.encoding.value, read=run.solver.value))
    for rule in problem.rules:
        if not rule.is_met_by(assignment):
            message = (
                f"CP-SAT's answer breaks this rule: {rule}. Does it depend on anything but its variables?"
            )
            raise NondetError(message, rule.location)
    value = substitute(
        problem.shape, lambda expression: presented(expression, evaluate(expression, assignment))
    )
    if objective is None:
        return Optimum(value, None, None, True)
    reached = evaluate(objective.expression, assignment)
    least = run.solver.response_proto.inner_objective_lower_bound
    bound = reached if run.is_optimal else _unscaled(run.translation, objective, least)
    present = objective.expression.notation.present
    return Optimum(value, present(reached), present(bound), bound == reached)


def _unscaled(translation: "Translation", objective: Objective, inner: int) -> Exact:
    loss = Fraction(inner + translation.offset, translation.scale)
    return -loss if objective.is_maximum else loss


def _print_progress(
    translation: "Translation", objective: Objective | None, start: float, *inner: float
) -> None:
    line = "a solution"
    if objective is not None:
        present = objective.expression.notation.present
        reached, bound = (present(_unscaled(translation, objective, round(each))) for each in inner)
        line = f"objective {reached}, bound {bound}"
    print(f"{monotonic() - start:.1f} s: {line}", file=sys.stderr, flush=True)


def _no_solution(conflict: "Conflict") -> NoSolution:
    count = len(conflict.rules)
    lines = [f"  {rule.location}: {rule}" for rule in conflict.rules[:_SHOWN_RULES]]
    lines += [f"  and {count - _SHOWN_RULES:,} more"] * (count > _SHOWN_RULES)
    if count == 1:
        claim = "This rule cannot hold:"
    elif conflict.is_minimal:
        claim = f"These {count:,} rules cannot hold together, though without any one of them the others can:"
    else:
        claim = f"These {count:,} rules cannot hold together. The time was too short to show that each plays a part:"
    return NoSolution("\n".join([f"there is no solution. {claim}", *lines]), caller())
