"""`@exhaustive`: a test that passes only if every branch does."""

import functools
from collections.abc import Callable, Coroutine, Generator, Sequence
from typing import Any, ParamSpec, overload

from nondet.errors import LimitReached, NondetError, ReplayError, UsageError, misuse
from nondet.instructions import Nondet
from nondet.places import defined_at, in_library, show
from nondet.program import nondet
from nondet.run import Solution
from nondet.search import Search

P = ParamSpec("P")

_SHARED = (
    "Fixtures are built once for each test and shared by its branches, as globals are: "
    "build mutable state in the body of the test."
)


@overload
def exhaustive(test: Callable[P, Any], /) -> Callable[P, None]: ...
@overload
def exhaustive(
    *,
    nodes: int | None = None,
    depth: int | None = None,
    seconds: float | None = None,
    quiet: bool = False,
    path: Sequence[int] | None = None,
) -> Callable[[Callable[P, Any]], Callable[P, None]]: ...
def exhaustive(test: Any = None, /, *, path: Sequence[int] | None = None, **limits: Any) -> Any:
    """Make a pytest or unittest test of a program. It passes if no branch raises and one runs to its end.

    It takes the arguments of `limit`, and reaching one fails the test. `path` runs one branch alone.
    """
    if limits.get("quiet"):
        raise misuse("a test that reaches a limit has not checked every branch, so it cannot be quiet")
    if test is None:
        return functools.partial(exhaustive, path=path, **limits)
    if isinstance(test, type):
        raise misuse("exhaustive decorates a test function or method, not a class")
    program = nondet(test)

    @functools.wraps(test)
    def run(*args: Any, **kwargs: Any) -> None:
        __tracebackhide__ = True

        def branch() -> Nondet[BaseException | None]:
            __tracebackhide__ = True
            try:
                result = yield program(*args, **kwargs)
            except BaseException as error:
                if not _is_outcome(error):
                    raise
                return error
            if isinstance(result, Search | Generator | Coroutine):
                raise UsageError(
                    f"the test returned {show(result)} without running it: yield it", defined_at(test)
                )
            return None

        search = nondet(branch)().limit(**limits).detailed()
        try:
            error = _verdict(search if path is None else search._below(path), len(path or ()), (args, kwargs))
        except NondetError as problem:
            error = problem
        if error is not None:
            if isinstance(error, ReplayError):
                error.add_note(_SHARED)
            raise _without_our_frames(error)

    return run


def _class_names(error: BaseException | None) -> set[str]:
    """The runners' exceptions go by name, so that neither runner need be imported."""
    return {cls.__name__ for cls in type(error).__mro__}


def _is_outcome(error: BaseException) -> bool:
    names = _class_names(error)
    return bool(names & {"Exception", "SystemExit", "OutcomeException"}) and "Exit" not in names


def _has_failed(found: Solution[BaseException | None]) -> bool:
    return found.value is not None and not _class_names(found.value) & {"SkipTest", "Skipped", "XFailed"}


def _verdict(
    search: Search[Solution[BaseException | None]], least_depth: int, fixtures: object
) -> BaseException | None:
    """Return what the test is to raise, if anything."""
    before, passed, skip = show(fixtures), False, None
    try:
        for first in search:
            if _has_failed(first):
                break
            skip = skip or first.value  # a failure on any branch outweighs it
            if len(first.path) < least_depth:
                return ReplayError(
                    f"the test ends after {len(first.path)} choices, and the path has {least_depth}"
                )
            passed = True
        else:
            return (
                skip
                if passed
                else AssertionError("no branch ran to its end: each one failed a require or fail")
            )
    except LimitReached as limit:
        return AssertionError(
            f"not every branch was checked: {limit.args[0].partition(', or pass quiet')[0]}"
        )

    shortest, again = first, None
    try:
        if first.path and not least_depth:
            shorter = search.limit(depth=len(first.path) - 1, quiet=True).bfs()
            shortest = next(filter(_has_failed, shorter), first)
        again = search.replay(shortest.path)
    except NondetError:
        pass
    # Depth first had already passed every path that sorts before its own.
    if again is None or again.value is None or not _has_failed(again) or shortest.path < first.path:
        error = first.value
        assert error is not None
        error.add_note(
            f"nondet: the path {first.path} failed, but branches act otherwise when run alone. {_SHARED}"
        )
        return error
    error = again.value
    steps = "".join(f"\n  {step}" for step in search.explain(shortest.path))
    error.add_note(
        f"nondet: a shortest failing branch:{steps}\nRun it alone with @exhaustive(path={shortest.path})"
    )
    if show(fixtures) != before:
        error.add_note(f"The test changed a fixture, so this path may pass alone. {_SHARED}")
    return error


def _without_our_frames(error: BaseException) -> BaseException:
    traceback = error.__traceback__
    while traceback is not None and in_library(traceback.tb_frame.f_code.co_filename):
        traceback = traceback.tb_next
    return error.with_traceback(traceback)
