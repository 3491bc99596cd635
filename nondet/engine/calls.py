"""How one program calls another, and how a stack of generators goes on after an instruction."""

from dataclasses import dataclass
from types import GeneratorType
from typing import Any, TypeAlias

from nondet.base.errors import UsageError
from nondet.base.locations import in_library
from nondet.engine.cleanup import is_failure


@dataclass(slots=True)
class Send:
    """The program goes on, and its `yield` gives this value."""

    value: Any


@dataclass(slots=True)
class Throw:
    """The program goes on, and its `yield` raises this error."""

    error: BaseException


@dataclass(slots=True)
class Enter:
    """The program waits while this generator runs, and its `yield` gives what that returns."""

    body: Any


Resumption: TypeAlias = Send | Throw | Enter
GO_ON = Send(None)


class SearchedApart:
    """A base for the function of a program whose calls another search answers, as a tabled one's are.

    Only replay ever runs its code, and its results are plain values.
    """

    __nondet_constant__ = True


class Vouched:
    """A base for data that the library gives to a program of its own, and that the compiler need not look through."""

    def samples(self) -> list[Any]:
        """Return values from which the program has made all that this holds."""
        raise NotImplementedError


def is_body(made: object) -> bool:
    """Tell whether calling a program gave a generator to drive, rather than its result."""
    return type(made) is GeneratorType and made.gi_code.co_name != "<genexpr>"


def call(callee: Any) -> Resumption:
    """Start a call of a program or of a plain generator."""
    if type(callee) is GeneratorType:
        if callee.gi_frame is None or callee.gi_suspended or callee.gi_running:
            raise UsageError("this generator has already run: call its function again for a new one")
        return Enter(callee)
    callee.__nondet_check_call__()
    try:
        made = callee.function(*callee.args, **callee.kwargs)
    except BaseException as error:
        if is_failure(error):
            raise
        return Throw(error)
    return Enter(made) if is_body(made) else Send(made)


class CallStack(list[Any]):
    """The generators of the calls in progress, the innermost last."""

    __slots__ = ()

    def resume(self, how: Resumption) -> Any:
        """Run the innermost generator to its next `yield`. If it ends instead, pass that to `leave`."""
        if type(how) is Send:
            return self[-1].send(how.value)
        if type(how) is Enter:
            self.append(how.body)
            return how.body.send(None)
        return self[-1].throw(how.error)  # type: ignore[union-attr]

    def leave(self, ending: BaseException) -> Send | Throw | None:
        """Drop a generator that has ended, and return how its caller goes on.

        Return None for an exception that no caller gets: a failure, an error of the outermost generator,
        or one that did not come from a generator at all.
        """
        if not self or self[-1].gi_frame is not None:
            return None
        self.pop()
        if type(ending) is StopIteration:
            return Send(ending.value)
        return Throw(ending) if self and not is_failure(ending) else None


def delegates(generator: Any) -> list[Any]:
    """Return a generator and those of the user's that it waits for in `yield from`, the outermost first."""
    found = [generator]
    while type(generator := generator.gi_yieldfrom) is GeneratorType and not in_library(
        generator.gi_code.co_filename
    ):
        found.append(generator)
    return found
