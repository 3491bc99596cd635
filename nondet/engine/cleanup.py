"""Stop a run at once, so that its clean-up is never left to the garbage collector, and hides no error."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from nondet.base.cpython import guarded_offsets
from nondet.base.errors import Failure, OutOfTime, UsageError
from nondet.base.locations import Location, raised_at, suspended_at

_ADVICE = "Catch Exception, not BaseException or everything, and do not yield or return in a finally block"
_SWALLOWED = (
    f"the branch ended here, but the program swallowed the failure or yielded during clean-up. {_ADVICE}"
)


def swallowed(location: Location) -> UsageError:
    return UsageError(_SWALLOWED, location)


def is_swallowed(error: BaseException) -> bool:
    return isinstance(error, UsageError) and error.args == (_SWALLOWED,)


def swallowed_failure(failure: Failure) -> UsageError:
    return swallowed(raised_at(failure.__traceback__))


def is_failure(error: BaseException) -> bool:
    """Tell whether this only ends a branch. A task group wraps what its tasks raise."""
    if isinstance(error, BaseExceptionGroup):
        return error.split(Failure)[1] is None
    return isinstance(error, Failure)


def _is_signal(error: BaseException) -> bool:
    """Tell whether this is only the library's way to make code stop, and so of no interest to a reader."""
    return isinstance(error, GeneratorExit | OutOfTime) or is_failure(error)


def unwind(
    stack: list[Any],
    earlier: BaseException | None = None,
    signal: type[BaseException] = Failure,
    yielded: Callable[[Location], UsageError] = swallowed,
) -> None:
    """Stop a stack of generators, the innermost first, and raise what their clean-up raises.

    Each gets the error of the clean-up before it, or else a `signal`. One that yields again gives the
    error that `yielded` makes. `earlier` is why the stack is stopped, if that is an error.
    """
    error: BaseException | None = None
    code_without_cleanup = None
    while stack:
        generator = stack.pop()
        # The test of the code's identity makes a deep recursion quick to unwind.
        if generator.gi_code is code_without_cleanup and generator.gi_yieldfrom is None:
            generator.close()
        elif has_cleanup([generator]):
            error = _throw(generator, error, signal, yielded)
        else:
            if not guarded_offsets(generator.gi_code):
                code_without_cleanup = generator.gi_code
            generator.close()
    if error is not None:
        raise_after(earlier, error)


def _throw(
    generator: Any,
    error: BaseException | None,
    signal: type[BaseException],
    yielded: Callable[[Location], UsageError],
) -> BaseException | None:
    """Stop one generator, and return the error to go on with.

    This throws, because before Python 3.13 `close` hides a generator that catches the exit and returns.
    """
    location = suspended_at([generator])
    try:
        generator.throw(error or signal())
    except StopIteration:
        return error or (swallowed(location) if signal is Failure else None)
    except BaseException as raised:
        if _is_signal(raised):
            return error
        if isinstance(raised, RuntimeError) and raised.args == ("generator ignored GeneratorExit",):
            return chained(error, yielded(location))  # One that it delegates to has yielded.
        return chained(error, raised)
    error = chained(error, yielded(suspended_at([generator])))
    for _ in range(100):  # Each further yield needs its own push.
        with suppress(RuntimeError):
            generator.close()
            break
    return error


def close_each(closers: Sequence[Callable[[], None]], earlier: BaseException | None = None) -> None:
    """Call every closer, the last first. Raise the last error, with all before it in its traceback."""
    error = earlier
    for close in reversed(closers):
        try:
            close()
        except BaseException as raised:
            error = chained(error, raised)
    if error is not None and error is not earlier:
        raise_after(earlier, error)


def raise_after(earlier: BaseException | None, error: BaseException) -> None:
    """Raise an error whose traceback also shows an earlier one."""
    context = chained(earlier, error).__context__
    try:
        raise error
    finally:
        # Within a handler, `raise` has just replaced the context with whatever is being handled.
        error.__context__ = context


def chained(earlier: BaseException | None, error: BaseException) -> BaseException:
    """Put `earlier` at the start of what the traceback of `error` shows, in place of the library's signal."""
    shown = _shown_chain(error)
    if earlier is None or _is_signal(earlier):
        if (context := shown[-1].__context__) is not None and _is_signal(context):
            shown[-1].__context__ = None
        return error
    before = {id(link) for link in _shown_chain(earlier)}
    if id(error) in before or any(link is earlier for link in shown):
        return error
    # The two may share their oldest links, and joining them below those would make a circle.
    first = [link for link in shown if id(link) not in before][-1]
    first.__cause__, first.__context__, first.__suppress_context__ = None, earlier, False
    return error


def _shown_chain(error: BaseException) -> list[BaseException]:
    """Return an error and those that its traceback shows before it, as far as the library's own signal."""
    chain, seen = [error], {id(error)}
    while True:
        last = chain[-1]
        link = last.__cause__ if last.__suppress_context__ else last.__context__
        if link is None or id(link) in seen or _is_signal(link):
            return chain
        chain.append(link)
        seen.add(id(link))


def has_cleanup(stack: list[Any]) -> bool:
    """Tell whether any of these generators waits within a `try` or `with`."""
    for generator in stack:
        while generator is not None:
            if not hasattr(generator, "gi_code"):
                return True
            guarded = guarded_offsets(generator.gi_code)
            if guarded and generator.gi_frame is not None and generator.gi_frame.f_lasti in guarded:
                return True
            generator = generator.gi_yieldfrom
    return False
