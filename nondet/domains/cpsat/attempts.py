"""Have CP-SAT solve a translation."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from time import monotonic

from ortools.sat.python import cp_model

from nondet.base.errors import UsageError
from nondet.base.locations import caller
from nondet.domains.cpsat.translation import Translation

_FULL_PORTFOLIO = 8
"""With fewer workers, CP-SAT leaves out some of its methods. That costs more than sharing a core does."""


class Attempt:
    """One call of CP-SAT. It runs in a thread, so that Ctrl-C gets through."""

    def __init__(self, translation: Translation, seconds: float, workers: int | None) -> None:
        self.translation, self.solver = translation, cp_model.CpSolver()
        self.has_solution = self.is_optimal = self.is_impossible = False
        parameters = self.solver.parameters
        parameters.max_time_in_seconds = max(seconds, 0)
        parameters.num_workers = workers or max(_FULL_PORTFOLIO, os.cpu_count() or 1)
        parameters.catch_sigint_signal = False
        parameters.absolute_gap_limit = 0  # A gap is measured in floats, in which large numbers run together.
        if translation.encoding.largest_factor > 2**31:
            # With factors from about 10**10, the step of presolve that compares sums can lose the best solution.
            parameters.presolve_inclusion_work_limit = 0

    def finish(self, since: float | None = None) -> "Attempt":
        """If a moment is given, each better solution is printed with the time since then."""
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(self._solve, None if since is None else _Progress(self.translation, since))
            try:
                while not wait([running], 0.25).done:
                    pass
            finally:
                while not running.done():
                    self.solver.stop_search()  # This has no effect until the search has begun.
                    wait([running], 0.05)
        if running.result() == cp_model.MODEL_INVALID:
            cause = str(self.solver.solution_info()).partition("\n")[0][:200]
            message = (
                f"CP-SAT refuses this model, most likely as its ranges together go past 64 bits: {cause}"
            )
            raise UsageError(message, caller())
        return self

    def _solve(self, reporter: cp_model.CpSolverSolutionCallback | None) -> object:
        status = self.solver.solve(self.translation.model, reporter)
        self.is_optimal, self.is_impossible = status == cp_model.OPTIMAL, status == cp_model.INFEASIBLE
        self.has_solution = self.is_optimal or status == cp_model.FEASIBLE
        return status


class _Progress(cp_model.CpSolverSolutionCallback):
    """Prints each better solution's objective."""

    def __init__(self, translation: Translation, since: float) -> None:
        super().__init__()
        self._translation, self._since = translation, since

    def on_solution_callback(self) -> None:
        line, translation = "a solution", self._translation
        if translation.objective is not None:
            present = translation.objective.expression.notation.present
            inner = self.objective_value, self.best_objective_bound
            reached, bound = (present(translation.unscaled(round(each))) for each in inner)
            line = f"objective {reached}, bound {bound}"
        print(f"{monotonic() - self._since:.1f} s: {line}", file=sys.stderr, flush=True)
