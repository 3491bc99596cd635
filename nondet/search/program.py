"""The `@nondet` decorator."""

import functools
import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any, ParamSpec, Protocol, TypeVar, overload

from nondet.base.errors import misuse
from nondet.base.formatting import show
from nondet.engine.instructions import Nondet, program_function
from nondet.engine.replay import Replay
from nondet.search.engines import Adaptive, Compiled
from nondet.search.search import Search
from nondet.search.settings import Settings
from nondet.tabling.calls import Tabled
from nondet.tabling.tables import TabledCall

P = ParamSpec("P")
T = TypeVar("T")


class _Decorator(Protocol):
    """What `nondet(compiled=...)` returns."""

    @overload
    def __call__(self, function: Callable[P, Nondet[T]], /) -> Callable[P, Search[T]]: ...
    @overload
    def __call__(self, function: Callable[P, Search[T]], /) -> Callable[P, Search[T]]: ...
    @overload
    def __call__(self, function: Callable[P, T], /) -> Callable[P, Search[T]]: ...


@overload
def nondet(
    function: Callable[P, Nondet[T]], /, *, compiled: bool | None = None, tabled: bool = False
) -> Callable[P, Search[T]]: ...
@overload
def nondet(
    function: Callable[P, Search[T]], /, *, compiled: bool | None = None, tabled: bool = False
) -> Callable[P, Search[T]]: ...
@overload
def nondet(
    function: Callable[P, T], /, *, compiled: bool | None = None, tabled: bool = False
) -> Callable[P, Search[T]]: ...
@overload
def nondet(*, compiled: bool | None = None, tabled: bool = False) -> _Decorator: ...
def nondet(function: Any = None, /, *, compiled: bool | None = None, tabled: bool = False) -> Any:
    """Make a program of a generator function, or of a plain function that calls `choose`.

    Calling the program gives a `Search`. A search starts on replay, and a long one is compiled if that is
    proved to change nothing. `compiled=True` compiles at once, and `compiled=False` never.

    With `tabled=True` a call is searched only once for each tuple of arguments. It then acts as one choice
    among its distinct results, each at its least cost, so even left recursion ends.

    >>> @nondet
    ... def divisor(n):
    ...     d = yield choice(range(1, n + 1))
    ...     require(n % d == 0)
    ...     return d
    >>> divisor(10).all()
    [1, 2, 5, 10]
    """
    if function is None:
        return functools.partial(nondet, compiled=compiled, tabled=tabled)
    if isinstance(function, MethodType):
        return MethodType(nondet(function.__func__, compiled=compiled, tabled=tabled), function.__self__)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(nondet(function.__func__, compiled=compiled, tabled=tabled))
    if not callable(function):
        raise misuse(f"nondet needs a function, not {show(function)}: write nondet(f)(x), not nondet(f(x))")
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise misuse(
            "a program cannot be async. Write a plain one that calls nondet.aio.run() in place of "
            "asyncio.run(), and use choose()"
        )
    function = program_function(function) or function
    if tabled and type(function) is not Tabled:
        function = Tabled(function)
    engine = Adaptive if compiled is None else Compiled if compiled else Replay
    return _program(function, Settings(engine), _TabledSearch if type(function) is Tabled else Search)


class _TabledSearch(Search[Any], TabledCall):
    """A search that the class alone shows to be a tabled call with no modifiers."""

    __slots__ = ()


def _program(
    function: Callable[..., Any], settings: Settings, cls: type[Search[Any]]
) -> Callable[..., Search[Any]]:
    # A plain function binds as a method, and pickles by name, with no help from us.
    @functools.wraps(function)
    def program(*args: Any, **kwargs: Any) -> Search[Any]:
        search = cls()  # This does what `make_search` does, without the time of one more call.
        search.function, search.args, search.kwargs, search._settings = function, args, kwargs, settings
        return search

    vars(program)["_nondet"] = program, function
    return program
