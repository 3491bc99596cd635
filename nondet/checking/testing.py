"""`@exhaustive`: a test that passes only if every branch does."""

import functools
from collections.abc import Callable, Coroutine, Generator, Sequence
from typing import Any, ParamSpec, TypeAlias, overload

from nondet.errors import LimitReached, NondetError, ReplayError, UsageError, misuse
from nondet.formatting import show
from nondet.instructions import Nondet
from nondet.locations import defined_at, in_library
from nondet.program import nondet
from nondet.run import Solution
from nondet.search import Search, below

P = ParamSpec("P")
_Branch: TypeAlias = Solution[BaseException | None]
"""A branch of a test, with what it raised."""

_NONE_ENDED = "no branch ran to its end: each one failed a require or fail"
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

    >>> @exhaustive
    ... def test_squares_are_positive():
    ...     assert choose([2, 0, -2]) ** 2 > 0, "not positive"
    >>> test_squares_are_positive()
    Traceback (most recent call last):
    AssertionError: not positive...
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
        search = _outcomes(program(*args, **kwargs)).limit(**limits).detailed()
        try:
            error = _verdict(search if path is None else below(search, path), len(path or ()), (args, kwargs))
        except NondetError as problem:
            error = problem
        if error is not None:
            if isinstance(error, ReplayError):
                error.add_note(_SHARED)
            raise _without_our_frames(error)

    return run


def _outcomes(test: Search[Any]) -> Search[BaseException | None]:
    """Return a search whose solutions are what the branches of a test raise, or None where they pass."""

    def branch() -> Nondet[BaseException | None]:
        __tracebackhide__ = True
        try:
            result = yield test
        except BaseException as error:
            if not _is_outcome(error):
                raise
            return error
        if isinstance(result, Search | Generator | Coroutine):
            raise UsageError(
                f"the test returned {show(result)} without running it: yield it", defined_at(test.function)
            )
        return None

    return nondet(branch)()


def _class_names(error: BaseException | None) -> set[str]:
    """The runners' exceptions go by name, so that neither runner need be imported."""
    return {cls.__name__ for cls in type(error).__mro__}


def _is_outcome(error: BaseException) -> bool:
    names = _class_names(error)
    return bool(names & {"Exception", "SystemExit", "OutcomeException"}) and "Exit" not in names


def _has_failed(found: _Branch) -> bool:
    return found.value is not None and not _class_names(found.value) & {"SkipTest", "Skipped", "XFailed"}


def _verdict(search: Search[_Branch], least_depth: int, fixtures: object) -> BaseException | None:
    """Return what the test is to raise, if anything. `least_depth` is the length of the path it was given."""
    fixtures_before, any_passed, skip = show(fixtures), False, None
    try:
        for branch in search:
            if _has_failed(branch):
                break
            if len(branch.path) < least_depth:
                return ReplayError(
                    f"the test ends after {len(branch.path)} choices, and the path has {least_depth}"
                )
            skip = skip or branch.value  # A failure on any later branch still outweighs a skip.
            any_passed = True
        else:
            return skip if any_passed else AssertionError(_NONE_ENDED)
    except LimitReached as limit:
        return AssertionError(
            f"not every branch was checked: {limit.args[0].partition(', or pass quiet')[0]}"
        )

    error = _shortest_failure(search, branch, may_shrink=not least_depth)
    if error is None:
        assert branch.value is not None
        error = branch.value
        error.add_note(
            f"nondet: the path {branch.path} failed, but branches act otherwise when run alone. {_SHARED}"
        )
    elif show(fixtures) != fixtures_before:
        error.add_note(f"The test changed a fixture, so this path may pass alone. {_SHARED}")
    return error


def _shortest_failure(search: Search[_Branch], first: _Branch, may_shrink: bool) -> BaseException | None:
    """Return the error of a shortest failing branch, with its steps, or None if branches do not repeat."""
    shortest = first
    try:
        if first.path and may_shrink:
            shorter = search.limit(depth=len(first.path) - 1, quiet=True).bfs()
            shortest = next(filter(_has_failed, shorter), first)
        again = search.replay(shortest.path)
    except NondetError:
        return None
    # Depth first had already passed every path that sorts before its own.
    if again.value is None or not _has_failed(again) or shortest.path < first.path:
        return None
    steps = "".join(f"\n  {step}" for step in search.explain(shortest.path))
    again.value.add_note(
        f"nondet: a shortest failing branch:{steps}\nRun it alone with @exhaustive(path={shortest.path})"
    )
    return again.value


def _without_our_frames(error: BaseException) -> BaseException:
    traceback = error.__traceback__
    while traceback is not None and in_library(traceback.tb_frame.f_code.co_filename):
        traceback = traceback.tb_next
    return error.with_traceback(traceback)
