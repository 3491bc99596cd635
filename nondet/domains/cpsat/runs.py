"""Run CP-SAT on a translation, and find the rules that clash if there is no solution."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from time import monotonic
from typing import NamedTuple

from ortools.sat.python import cp_model

from nondet.base.errors import UsageError
from nondet.base.locations import caller
from nondet.domains.cpsat.translation import Translation
from nondet.domains.modelling.evaluation import variables_in
from nondet.domains.modelling.rules import Rule

_FULL_PORTFOLIO = 8
"""With fewer workers, CP-SAT leaves out some of its methods. That costs more than sharing a core does."""
_LEAST_SECONDS_A_TRIAL = 5.0


class Run:
    """One call of CP-SAT. It runs in a thread, so that Ctrl-C gets through."""

    def __init__(self, translation: Translation, seconds: float, workers: int | None) -> None:
        self.translation, self.solver = translation, cp_model.CpSolver()
        self._status = cp_model.UNKNOWN
        parameters = self.solver.parameters
        parameters.max_time_in_seconds = max(seconds, 0)
        parameters.num_workers = workers or max(_FULL_PORTFOLIO, os.cpu_count() or 1)
        parameters.catch_sigint_signal = False
        parameters.absolute_gap_limit = 0  # A gap is measured in floats, in which large numbers run together.

    @property
    def has_solution(self) -> bool:
        return self._status in (cp_model.OPTIMAL, cp_model.FEASIBLE)

    @property
    def is_optimal(self) -> bool:
        return self._status == cp_model.OPTIMAL

    @property
    def is_impossible(self) -> bool:
        return self._status == cp_model.INFEASIBLE

    def finish(self, report: Callable[[float, float], None] | None = None) -> "Run":
        """`report` is given CP-SAT's objective and bound at each solution."""
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(self._solve, report and _Reporter(report))
            try:
                while not wait([running], 0.25).done:
                    pass
            finally:
                while not running.done():
                    self.solver.stop_search()  # This has no effect until the search has begun.
                    wait([running], 0.05)
        running.result()
        if self._status == cp_model.MODEL_INVALID:
            cause = str(self.solver.solution_info()).partition("\n")[0][:200]
            message = f"CP-SAT refuses this model, most likely as its sums can go past 64 bits: {cause}"
            raise UsageError(message, caller())
        return self

    def _solve(self, reporter: cp_model.CpSolverSolutionCallback | None) -> None:
        self._status = self.solver.solve(self.translation.model, reporter)


class _Reporter(cp_model.CpSolverSolutionCallback):
    """Hears of each better solution."""

    def __init__(self, report: Callable[[float, float], None]) -> None:
        super().__init__()
        self._report = report

    def on_solution_callback(self) -> None:
        self._report(self.objective_value, self.best_objective_bound)


class Conflict(NamedTuple):
    """Rules that cannot hold together."""

    rules: list[Rule]
    is_minimal: bool


def conflict(
    rules: Sequence[Rule], deadline: float, seconds_to_refute: float, workers: int | None
) -> Conflict:
    """Leave out ever smaller runs of rules while the rest still clash. Rules over many variables go first.

    CP-SAT's assumptions would need fewer runs, but they allow one worker only, and no global constraints.
    """
    kept = sorted(rules, key=lambda rule: -len(set(variables_in(rule.operands))))
    patience = max(_LEAST_SECONDS_A_TRIAL, 10 * seconds_to_refute)
    size, is_minimal = len(kept), False
    while size > 1 and monotonic() < deadline:
        size, start = math.ceil(min(size, len(kept)) / 2), 0
        is_minimal = size == 1
        while start < len(kept) and monotonic() < deadline:
            rest = kept[:start] + kept[start + size :]
            trial = Run(Translation(rest), min(patience, deadline - monotonic()), workers).finish()
            if trial.is_impossible:
                kept = rest
            else:
                start, is_minimal = start + size, is_minimal and trial.has_solution
        is_minimal = is_minimal and start >= len(kept)
    clashing = set(kept)
    return Conflict([rule for rule in rules if rule in clashing], is_minimal or len(kept) == 1)
