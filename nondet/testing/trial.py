"""A test as a program, whose solutions are what its branches raise."""

import inspect
from collections.abc import Callable, Coroutine, Generator
from typing import Any, TypeAlias

from nondet.base.errors import Endless, UsageError
from nondet.base.formatting import show
from nondet.base.interruptions import is_interruption, is_skip
from nondet.base.locations import defined_at
from nondet.engine.cleanup import is_failure
from nondet.engine.instructions import Nondet, program_function
from nondet.search.program import nondet
from nondet.search.run import Solution
from nondet.search.search import Search
from nondet.testing.options import Options
from nondet.testing.runners import Runner
from nondet.world.branch import Branch, has_threads
from nondet.world.series import Series
from nondet.world.world import world_of

Outcome: TypeAlias = Solution[BaseException | None]
"""A branch of a test, with what it raised."""


def has_failed(outcome: Outcome) -> bool:
    return outcome.value is not None and not is_skip(outcome.value)


def as_program(test: Any) -> Callable[..., Search[Any]]:
    """Return a program that runs the test, on nondet's event loop if it is async."""
    test = program_function(test) or test
    if not (inspect.iscoroutinefunction(test) or inspect.iscoroutinefunction(inspect.unwrap(test))):
        return nondet(test)

    def on_our_loop(*args: Any, **kwargs: Any) -> Any:
        from nondet import aio

        started = test(*args, **kwargs)  # Another decorator may run the coroutine itself.
        return aio.run(started) if isinstance(started, Coroutine) else started

    return nondet(on_our_loop)


def check_decorators(test: Any) -> None:
    """Refuse a decorator whose effect would be over before the body of the test starts."""
    body = inspect.unwrap(test)
    if not (inspect.isgeneratorfunction(body) or inspect.iscoroutinefunction(body)):
        return
    while test is not body:
        module = getattr(test, "__globals__", {}).get("__name__")
        is_plain = not (inspect.iscoroutinefunction(test) or inspect.isgeneratorfunction(test))
        if is_plain and module in ("unittest.mock", "mock.mock", "contextlib"):
            raise UsageError(
                f"a decorator from {module} ends its effect before the body of a generator or coroutine starts. "
                "Put it above @exhaustive, or use it in a with statement in the test",
                defined_at(body),
            )
        test = test.__wrapped__


class Trial:
    """One call of a test. `search` gives each branch with what it raised, or None if it passed."""

    def __init__(
        self, test: Any, program: Callable[..., Search[Any]], runner: Runner, options: Options, series: Series
    ) -> None:
        self.location = defined_at(inspect.unwrap(test))
        self.last_error: BaseException | None = None
        """What the latest run has raised."""
        self._program, self._runner, self._options = program, runner, options
        self.series = series
        self.runs = 0
        self.has_threads = False
        """If so, the search skips branches, and a path's length says little of how simple it is."""

        def branch() -> Nondet[BaseException | None]:
            return (yield from self._run_branch())

        self.search: Search[Outcome] = nondet(branch)().detailed()

    def _run_branch(self) -> Nondet[BaseException | None]:
        __tracebackhide__ = True
        self.runs += 1
        self.last_error = None
        call = self._runner.start_branch(self._program)
        branch = Branch("@exhaustive")
        try:
            with branch:
                try:
                    result = yield from self._in_world(call, branch)
                finally:
                    self.has_threads |= has_threads(branch.context)
                    self._runner.finish_branch()
        except BaseException as error:
            if branch.failure is not None or not _is_outcome(error):
                raise
            self.last_error = error
            return self._runner.outcome_of(error)
        if isinstance(result, Search | Generator | Coroutine):
            raise UsageError(f"the test returned {show(result)} without running it: yield it", self.location)
        return self._runner.outcome_of(None)

    def _in_world(self, call: Search[Any], branch: Branch) -> Nondet[object]:
        """Run the body of the test. Its world ends before the fixtures are torn down."""
        __tracebackhide__ = True
        from nondet.threads.bytecode.scope import check_watch
        from nondet.threads.execution import controlling

        world, options = world_of(branch), self._options
        world.delays, world.preemptions, world.watch = options.delays, options.preemptions, options.watch
        world.series = self.series
        check_watch(options.watch)
        with world.undo, world.allowing(None):
            with controlling(branch, self.location):
                result = yield call
            if (error := branch.chief_error(world.take_unseen_errors())) is not None:
                raise error
        return result


def _is_outcome(error: BaseException) -> bool:
    return not (is_interruption(error) or is_failure(error) or isinstance(error, GeneratorExit | Endless))
