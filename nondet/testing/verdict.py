"""Search a test's branches, and decide what the test is to raise."""

import dataclasses
import math
import os
import traceback
from time import monotonic

from nondet.base.errors import LimitReached, NondetError, ReplayError, UsageError
from nondet.base.interruptions import is_skip
from nondet.base.locations import NOWHERE, Location
from nondet.engine.budget import Budget
from nondet.engine.cleanup import chained
from nondet.engine.context import Context
from nondet.engine.instructions import stray_call_watchers
from nondet.engine.points import Leaf
from nondet.engine.replay.follow import Prefix, follow
from nondet.observers.story import Tracer
from nondet.search.search import Search, with_plugin, with_strategy
from nondet.testing.guides import Sampler, guided
from nondet.testing.options import Options
from nondet.testing.order import Coverage, FewestSwitchesFirst
from nondet.testing.paths import Checksum, Path
from nondet.testing.runners import Runner
from nondet.testing.shrinking import Shrinker
from nondet.testing.trial import Outcome, Trial, has_failed

_NONE_ENDED = "no branch ran to its end: each one failed a require or fail"
_SECONDS_TO_A_LINE, _MOST_SECONDS_BETWEEN_LINES = 5.0, 60.0
_SHARED = (
    "Branches share globals, the fixtures of a wider scope than a function, and with fresh=False all fixtures: "
    "build mutable state in the body of the test."
)
_CACHED = (
    " With threads, a cache that a library fills on first use has the same effect: "
    "reset it at the start of the test, or fill it there."
)


class Judge:
    """Gives the verdict on one call of a test."""

    def __init__(self, trial: Trial, options: Options, runner: Runner) -> None:
        self._trial, self._runner = trial, runner
        self._options = options if runner.path is None else dataclasses.replace(options, path=runner.path)
        self._stray_calls: list[UsageError] = []
        self._started = monotonic()
        self._coverage = Coverage()

    def verdict(self) -> BaseException | None:
        self._runner.summary.caveats = self._options.caveats()
        stray_call_watchers.append(watcher := self._stray_calls.append)
        try:
            error = self._first_problem()
            if not isinstance(error, BaseException | None):
                error = self._explained(error)
        except LimitReached as limit:
            error = AssertionError(f"not every branch was checked: {_without_advice(limit)}{self._advice()}")
            error.__notes__ = getattr(limit, "__notes__", [])
        except KeyboardInterrupt:
            self._runner.say(f"{self._progress()}{self._advice()}")
            raise
        except NondetError as problem:
            error = problem
        finally:
            stray_call_watchers.remove(watcher)
        self._runner.summary.caveats += [
            f"bounded, with {bound}" for bound in sorted(self._trial.series.bounds_reached)
        ]
        if isinstance(error, ReplayError):
            if (suspect := self._trial.series.leftovers.suspect) is not None:
                error.args = (f"{suspect} has kept what an earlier branch left in it. So {error.args[0]}",)
                error._location = NOWHERE
            error.add_note(_SHARED + _CACHED * self._trial.has_threads)
            chained(self._trial.last_error, error)
            if _is_in_runner(error._location):
                error._location = self._trial.location
        return error

    def _progress(self) -> str:
        return f"{self._trial.runs:,} branch{'es' * (self._trial.runs != 1)} in {monotonic() - self._started:.0f} s"

    def _advice(self) -> str:
        if not (covered := str(self._coverage)):
            return ""
        most = max(self._coverage.done_below - 1, 0)
        bound = f"preemptions={most}" if self._trial.has_threads else f"delays={most}"
        # A bound of 0 would turn off most of the search.
        ways = f"{bound} or samples=1000" if most else "samples=1000"
        return f". That covers {covered}. For a test that ends, pass {ways} to @exhaustive"

    def _search(self) -> Search[Outcome]:
        options = self._options
        search = self._trial.search.limit(options.nodes, options.depth, options.seconds)
        if (path := Path.of(options.path)).indices:
            search = with_plugin(search, lambda context: Prefix(path.indices))
            search = with_plugin(search, lambda context: Checksum(path))
        if options.samples is not None:
            search = with_strategy(search, Sampler(options.samples, options.seed, options.faults is not None))
        else:
            search = with_strategy(search, FewestSwitchesFirst(self._coverage))
        return guided(search, options.faults)

    def _first_problem(self) -> Outcome | BaseException | None:
        """Return the first branch that fails, or else what the test is to raise."""
        any_passed, skip, next_line = False, None, _SECONDS_TO_A_LINE
        path_length = len(Path.of(self._options.path).indices)
        run = self._search().run()
        try:
            with run:
                for outcome in run:
                    if self._stray_calls:
                        break
                    if (seconds := monotonic() - self._started) > next_line:
                        self._runner.say(f"{self._progress()}{self._advice()}")
                        next_line = seconds + min(seconds, _MOST_SECONDS_BETWEEN_LINES)
                    if has_failed(outcome):
                        return outcome
                    if len(outcome.path) < path_length:
                        length = len(outcome.path)
                        return ReplayError(
                            f"the test ends after {length} choices, and the path has {path_length}"
                        )
                    skip = skip or outcome.value  # A failure on any later branch still outweighs a skip.
                    any_passed = True
        finally:
            self._runner.summary.branches += run.stats.solutions + run.stats.failures
        if self._stray_calls:
            return self._stray_calls[0]
        return skip if any_passed else AssertionError(_NONE_ENDED)

    def _explained(self, first: Outcome) -> BaseException:
        """Return the error of a simple failing branch, with its steps."""
        try:
            error = self._shrunk(first)
        except NondetError:
            error = None
        if error is None:
            assert first.value is not None
            error = first.value
            if (suspect := self._trial.series.leftovers.suspect) is not None:
                error.add_note(f"nondet: {suspect} has kept what an earlier branch left in it")
            error.add_note(
                f"nondet: the path {Path(tuple(first.path))} failed, but not when run alone. {_SHARED}"
            )
        return error

    def _shrunk(self, first: Outcome) -> BaseException | None:
        """Return None if the branches do not repeat themselves."""
        options = self._options
        seconds = math.inf if options.seconds is None else options.seconds - (monotonic() - self._started)
        shrinker = Shrinker(self._trial, options, first, seconds)
        if not options.path:
            shrinker.shrink()
        path = shrinker.best.path
        if (
            options.samples is None
            and self._coverage.unit is None
            and not self._trial.has_threads
            and path < first.path
        ):
            return None  # The search has already seen that branch pass.
        # This is the last run, so its output is what the runner shows.
        context = Context(Budget(calls=options.depth or 0))
        tracer, checksum = context.attach(Tracer()), context.attach(Checksum(Path(tuple(path))))
        again = follow(self._trial.search, path, context)
        if not isinstance(again, Leaf) or again.value is None or is_skip(again.value):
            return None
        error: BaseException = again.value
        found = Path(tuple(path), str(checksum))
        report = self._report(found, tracer, shrinker.is_shortest)
        error.add_note(report + self._save_page(error, found, tracer))
        return error

    def _save_page(self, error: BaseException, path: Path, tracer: Tracer) -> str:
        """Write the page, if one is wanted, and return a line that says so."""
        if (page := self._runner.page) is None:
            return ""
        from nondet.observers.page import page_of_failure

        ending = "\n".join(traceback.format_exception_only(error)).strip()
        again = self._runner.command(str(path))
        text = page_of_failure(page.title, tracer.lines(), ending, f"Run this branch alone with: {again}")
        try:
            page.file.parent.mkdir(parents=True, exist_ok=True)
            page.file.write_text(text, "utf-8", errors="backslashreplace")
        except OSError as problem:
            return f"\nIts page could not be written: {problem}"
        return f"\nIts page is {page.file.as_uri()}"

    def _report(self, path: Path, tracer: Tracer, is_shortest: bool) -> str:
        adjective = "shortest " if is_shortest else ""
        contents = (
            f", with what each {' and '.join(sorted(tracer.actors))} did, in order" if tracer.actors else ""
        )
        lines = [
            f"nondet: a {adjective}failing branch{contents}:",
            *(f"  {line}" for line in tracer.lines()),
            f'Run it alone with @exhaustive(path="{path}")',
        ]
        if (command := self._runner.command(str(path))) is not None:
            lines.append(f"or with: {command}")
        return "\n".join(lines)


def _is_in_runner(location: Location) -> bool:
    return any(f"{os.sep}{name}{os.sep}" in location.file for name in ("_pytest", "unittest", "asyncio"))


def _without_advice(limit: LimitReached) -> str:
    """A test cannot be quiet, as the search's own message suggests."""
    return str(limit if type(limit) is not LimitReached else limit.args[0].partition(", or pass quiet")[0])
