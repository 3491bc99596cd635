"""Stop a run at once, so that its clean-up is never left to the garbage collector."""

import dis
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import Any

from nondet.errors import Failure, UsageError
from nondet.places import Place, raised_at, suspended_at

_ADVICE = "Catch Exception, not BaseException or everything, and do not yield or return in a finally block"


def swallowed(place: Place) -> UsageError:
    return UsageError(
        f"the branch ended here, but the program swallowed the failure or yielded during clean-up. {_ADVICE}",
        place,
    )


def swallowed_failure(failure: Failure) -> UsageError:
    return swallowed(raised_at(failure.__traceback__))


def is_failure(error: BaseException) -> bool:
    """Tell whether this only ends a branch. A task group wraps what its tasks raise."""
    if isinstance(error, BaseExceptionGroup):
        return error.split(Failure)[1] is None
    return isinstance(error, Failure)


def stop(stack: list[Any], earlier: BaseException | None = None) -> None:
    """Unwind a stack of generators, the innermost first, and raise what their clean-up raises.

    This throws, because before Python 3.13 `close` hides a generator that catches the exit and returns.
    """
    error: BaseException | None = None
    while stack:
        generator = stack.pop()
        if not has_cleanup([generator]):
            generator.close()
            continue
        place = suspended_at([generator])
        try:
            generator.throw(error or Failure(None))
        except StopIteration:
            error = error or swallowed(place)
        except BaseException as raised:
            if not is_failure(raised):
                error = raised
        else:
            error = _after(error, swallowed(suspended_at([generator])))
            for _ in range(100):  # each further yield needs its own push
                with suppress(RuntimeError):
                    generator.close()
                    break
    if error is not None:
        raise _after(earlier, error)


def _after(earlier: BaseException | None, error: BaseException) -> BaseException:
    """Put `earlier` at the end of the error's chain of contexts, in place of our own signal."""
    last = error
    while last is not earlier and last.__context__ is not None and not is_failure(last.__context__):
        last = last.__context__
    if last is not earlier:
        last.__context__ = earlier
    return error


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


@lru_cache(maxsize=1024)
def guarded_offsets(code: CodeType) -> frozenset[int]:
    entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    handlers = {offset: entry.target for entry in entries for offset in range(entry.start, entry.end, 2)}

    def is_guarded(offset: int) -> bool:
        # From Python 3.12 every generator, and every `yield from`, has a handler of Python's own.
        if offset not in handlers:
            return False
        name = dis.opname[code.co_code[handlers[offset]]]
        return is_guarded(handlers[offset]) if name == "CLEANUP_THROW" else name != "CALL_INTRINSIC_1"

    return frozenset(filter(is_guarded, handlers))
