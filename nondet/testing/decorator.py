"""The `@exhaustive` decorator."""

import functools
import inspect
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, ParamSpec, overload

from nondet.base.errors import NondetError, locate, misuse
from nondet.base.locations import defined_at, in_library
from nondet.engine.instructions import call_of
from nondet.engine.reach import Reach
from nondet.testing.options import Options
from nondet.testing.runners import Link, Runner
from nondet.testing.trial import Trial, as_program, check_decorators
from nondet.testing.verdict import Judge
from nondet.world.series import Series

P = ParamSpec("P")


@overload
def exhaustive(test: Callable[P, Any], /) -> Callable[P, None]: ...
@overload
def exhaustive(
    *,
    nodes: int | None = None,
    depth: int | None = None,
    seconds: float | None = None,
    quiet: bool = False,
    path: str | Sequence[int] | None = None,
    faults: int | None = None,
    samples: int | None = None,
    seed: object = 0,
    fresh: bool = True,
    delays: int = 1,
    preemptions: int | None = None,
    watch: Sequence[str] | None = None,
) -> Callable[[Callable[P, Any]], Callable[P, None]]: ...
def exhaustive(test: Any = None, /, **given: Any) -> Any:
    """Make a pytest or unittest test of a program. It passes if no branch raises and one runs to its end.

    An `async def` runs under every schedule, as in `nondet.aio.run`. Reaching a limit on `nodes`, `depth`
    or `seconds` fails the test, and `path` runs one branch alone. `faults=N` lets at most N choices take an
    option other than their first. `samples=N` runs N random branches, by `seed`. `fresh=False` shares the
    fixtures between branches. `delays`, `preemptions` and `watch` are as for `nondet.threads.run`.

    >>> @exhaustive
    ... def test_squares_are_positive():
    ...     assert choose([2, 0, -2]) ** 2 > 0, "not positive"
    >>> test_squares_are_positive()
    Traceback (most recent call last):
    AssertionError: not positive...
    """
    options = Options(**given)
    if test is None:
        return functools.partial(exhaustive, **given)
    if isinstance(test, type):
        raise misuse("exhaustive decorates a test function or method, not a class")
    program, link = as_program(test), Link()

    @functools.wraps(test)
    def run(*args: Any, **kwargs: Any) -> None:
        __tracebackhide__ = True
        runner = link.runner or Runner()
        error: BaseException | None
        try:
            check_decorators(test)
            runner.check_test(test)
            Reach(call_of(inspect.unwrap(test), args, kwargs))
            runner.start_test(args, kwargs, options.fresh)
        except NondetError as refusal:
            locate(error := refusal, defined_at(test))
        else:
            with ExitStack() as undo:
                undo.callback(runner.finish_test)
                trial = Trial(test, program, runner, options, Series(undo, is_of_test=True))
                error = Judge(trial, options, runner).verdict()
        if error is not None:
            raise _without_our_frames(error)

    vars(run)["_nondet_link"] = link
    return run


def _without_our_frames(error: BaseException) -> BaseException:
    traceback = error.__traceback__
    while traceback is not None and in_library(traceback.tb_frame.f_code.co_filename):
        traceback = traceback.tb_next
    return error.with_traceback(traceback)
