"""What a program yields, and the three calls that act without a yield."""

import threading
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, Literal, NoReturn, ParamSpec, Protocol, TypeAlias, cast

from typing_extensions import TypeVar

from nondet.base.cpython import called_by_yield_from
from nondet.base.errors import Failure, UsageError, misuse
from nondet.base.formatting import name_of, show
from nondet.base.truth import truth
from nondet.engine.weights import NEVER, Never, weighted

T = TypeVar("T", default=Any)
P = ParamSpec("P")

Nondet: TypeAlias = Generator[Any, Any, T]
"""The return annotation of a program whose solutions are of type T."""


class Chooser(Protocol):
    """What carries out `choose`."""

    def choose(self, options: Any, label: object = None, /) -> Any: ...


class Shield(Protocol):
    """What ends a branch in code that may catch every exception. `world.branch` has the one there is."""

    def end(self, failure: Failure) -> NoReturn:
        """End the branch with this failure, unless an earlier one has, and raise that."""

    def is_cleaning_up(self) -> bool:
        """Tell whether the running code is within an `except`, a `finally` or an `__exit__`."""

    def unwind(self, stack: list[Any], earlier: BaseException | None = None) -> None:
        """Stop a stack of generators, whatever they catch."""


class Host(Protocol):
    """The search that is running, as `fail`, `require` and `choose` see it."""

    halted: Failure | None
    engine: Any
    """A `Chooser`."""
    shield: "Shield | None"


class _Current(threading.local):
    """The search that is running in each thread, if any."""

    host: Host | None = None


current = _Current()

stray_call_watchers: list[Callable[[UsageError], None]] = []
"""Each is told of a call of `choose`, `require` or `fail` in a thread with no search, which may hide the error."""


@contextmanager
def hosted_by(host: Host) -> Iterator[None]:
    """Make a search the one that is running in this thread."""
    outer, current.host = current.host, host
    try:
        yield
    finally:
        current.host = outer


class Instruction(Generic[T]):
    """A request to the engine. It stands for no value until it is yielded, and refuses to act as one."""

    __slots__ = ()

    def __iter__(self) -> Nondet[T]:
        if called_by_yield_from() is False:
            self._refuse()
        return _delegate(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__.lower()}(...)"

    def _refuse(self, *operands: object) -> NoReturn:
        raise misuse(
            f"{self!r} is used as a value, but it has none until it is yielded: write (yield {self!r})"
        )


def _delegate(instruction: Instruction[T]) -> Nondet[T]:
    value: T = yield instruction
    return value


_BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor".split()
_OTHER = "bool eq ne lt le gt ge hash index int float neg pos abs invert round len getitem contains".split()
for _name in (*_BINARY, *(f"r{name}" for name in _BINARY), *_OTHER):
    setattr(Instruction, f"__{_name}__", Instruction._refuse)


class Choice(Instruction[T]):
    """What `choice` returns.

    It has no `__init__`: one is made at every step of every run, and that call would double its cost.
    """

    __slots__ = ("label", "options")
    options: Any
    label: object
    """It is set only if the choice has one."""


class Pick(Instruction[T]):
    """What `pick` returns."""

    __slots__ = ("options",)
    options: Any


# Loops tend to offer the same options again and again. Handing out the same instruction saves making
# one, and lets a replay check the options by identity.
_last_tuple: Choice[Any] = Choice()
_last_range: Choice[Any] = Choice()
_last_pick: Pick[Any] = Pick()
_last_tuple.options, _last_range.options, _last_pick.options = (), range(0), []


def choice(
    options: Iterable[T], label: object = None, weights: Iterable[Any] | None = None
) -> Instruction[T]:
    """`x = yield choice(options)` makes one branch for each option, in order; with none, it fails.

    An iterator is read one option at a time, and may be endless. A set must hold plain values.
    The label shows in traces, `explain` and `tree`. The weights are for `distribution` and `sample`.

    >>> @nondet
    ... def word():
    ...     return (yield choice("bc")) + (yield choice(["at", "ow"]))
    >>> word().all()
    ['bat', 'bow', 'cat', 'cow']
    """
    global _last_tuple, _last_range
    if label is not None or weights is not None:
        instruction: Choice[T] = Choice()
        instruction.options, instruction.label = weighted(options, weights), label
        if weights is not None and instruction.options.has_zero:
            return cast("Instruction[T]", _unless_never(instruction))
        return instruction
    if options is (instruction := _last_tuple).options:
        return instruction
    cls = type(options)
    if cls is range and options == (instruction := _last_range).options:
        return instruction
    instruction = Choice()
    instruction.options = options
    if cls is range:
        _last_range = instruction
    elif cls is tuple:
        _last_tuple = instruction
    return instruction


def _unless_never(instruction: Choice[T]) -> Nondet[T]:
    option: T = yield instruction
    require(type(option) is not Never, NEVER)
    return option


def pick(items: list[T] | set[T]) -> Instruction[T]:
    """`x = yield pick(items)` chooses from a list or set, and removes the item from it.

    >>> @nondet
    ... def split():
    ...     rest = [1, 2, 3]
    ...     return (yield pick(rest)), rest
    >>> split().all()
    [(1, [2, 3]), (2, [1, 3]), (3, [1, 2])]
    """
    global _last_pick
    if items is not (instruction := _last_pick).options:
        instruction = Pick()
        instruction.options = items
        _last_pick = instruction
    return instruction


def choose(options: Iterable[T], label: object = None, weights: Iterable[Any] | None = None) -> T:
    """`choice` for ordinary code that cannot yield, called while a program runs in this thread.

    >>> def flaky_server():
    ...     return choose([200, 503])
    >>> nondet(lambda: (flaky_server(), flaky_server()))().all()
    [(200, 200), (200, 503), (503, 200), (503, 503)]
    """
    host = current.host
    if host is None:
        raise _outside("choose")
    if weights is None:
        return host.engine.choose(options, label)  # type: ignore[no-any-return]
    value: T = host.engine.choose(weighted(options, weights), label)
    require(type(value) is not Never, NEVER)
    return value


def _outside(name: str) -> UsageError:
    error = misuse(
        f"{name}() was called outside a search, or from another thread. "
        "Call it from a function decorated with @nondet, in the thread that iterates the search, "
        "or in a thread of nondet.threads.run"
    )
    for watcher in stray_call_watchers:
        watcher(error)
    return error


class _Fail(Instruction[Any]):
    """`yield fail` ends this branch. So does `fail(reason)`, from any function that the program calls.

    >>> @nondet
    ... def odd():
    ...     n = yield choice(range(4))
    ...     if n % 2 == 0:
    ...         yield fail
    ...     return n
    >>> odd().all()
    [1, 3]
    """

    __slots__ = ()

    def __call__(self, reason: object = None) -> NoReturn:
        host = current.host
        if host is None:
            raise _outside("fail")
        if host.shield is not None:
            host.shield.end(Failure(reason))
        host.halted = Failure(reason)
        raise host.halted

    def __repr__(self) -> str:
        return "fail"

    def __reduce__(self) -> str:
        return "fail"


fail = _Fail()


class Proceed:
    """What a `require` that holds returns, so that `yield require(...)` differs from a bare `yield`."""

    def __iter__(self) -> Nondet[None]:
        yield from ()


PROCEED = Proceed()


def require(condition: object, reason: object = None) -> Proceed:
    """End this branch unless the condition is true. It needs no `yield`, and allows one.

    The reason shows in `why`, `explain` and `tree`.

    >>> @nondet
    ... def odd():
    ...     n = yield choice(range(4))
    ...     require(n % 2 == 1, "even")
    ...     return n
    >>> odd().all()
    [1, 3]
    """
    if condition is True or (condition is not False and truth(condition)):
        return PROCEED
    host = current.host
    if host is None:
        raise _outside("require")
    if host.shield is not None:
        host.shield.end(Failure(reason))
    host.halted = Failure(reason)
    raise host.halted


class visit(Instruction[None]):
    """`yield visit(key)` fails if this iteration has reached an equal key at no greater cost.

    Equal keys must have equal futures. A `cost` that comes before the next choice counts too.

    >>> @nondet
    ... def total():
    ...     n = (yield choice([1, 2])) + (yield choice([1, 2]))
    ...     yield visit(n)
    ...     return n
    >>> total().all()
    [2, 3, 4]
    """

    __slots__ = ("key",)

    def __init__(self, key: Hashable) -> None:
        self.key = key


class cost(Instruction[None]):
    """`yield cost(amount, estimate)` adds to the branch's cost; `estimate` is a lower bound on the rest.

    >>> @nondet
    ... def trip():
    ...     way, price = yield choice([("train", 30), ("bus", 12)])
    ...     yield cost(price)
    ...     return way
    >>> trip().best()
    'bus'
    """

    __slots__ = ("amount", "estimate")

    def __init__(self, amount: float, estimate: float = 0) -> None:
        if type(amount) is not int or type(estimate) is not int or amount < 0:
            check_cost(amount, estimate)
        self.amount = amount
        self.estimate = estimate


def check_cost(amount: Any, estimate: Any) -> None:
    try:
        if amount >= 0 and (estimate >= 0 or estimate < 0):  # NaN fails both comparisons.
            return
    except (TypeError, ArithmeticError):
        pass
    raise misuse(
        f"cost({show(amount)}, {show(estimate)}) needs numbers, and an amount that is not negative. "
        "To maximise a gain, pay what each choice forgoes"
    )


Fairness: TypeAlias = Literal["weak", "strong"] | None


class action(Instruction[None]):
    """`yield action(name)` says that this step of a model belongs to that action, which traces show.

    A weakly fair action is taken in the end if it stays possible, and a strongly fair one if it is possible
    again and again. With `fair=None`, it need never be taken.

    >>> @nondet
    ... def step(n):
    ...     yield action("count", fair=None)
    ...     return min(n + 1, 3)
    >>> check([0], step, properties={"ends": eventually(lambda n: n == 3)}).violated
    'ends'
    """

    __slots__ = ("fair", "name")

    def __init__(self, name: Hashable, fair: Fairness = "weak") -> None:
        self.name, self.fair = name, fair


class note(Instruction[None]):
    """`yield note(text)` leaves a line for `explain` and for traces.

    >>> @nondet
    ... def greet():
    ...     yield note("hello")
    >>> [step.text for step in greet().explain(())]
    ['hello']
    """

    __slots__ = ("text",)

    def __init__(self, text: object) -> None:
        self.text = text


class Record(Instruction[T]):
    """What `record` returns."""

    __slots__ = ("args", "function", "kwargs")

    def __init__(self, function: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs


def record(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Instruction[T]:
    """`x = yield record(function, ...)` calls it once for this branch; replays get a copy of the outcome.

    >>> @nondet
    ... def letter():
    ...     yield record(print, "once")
    ...     return (yield choice("ab"))
    >>> letter().all()
    once
    ['a', 'b']
    """
    if not callable(function):
        raise misuse(f"record needs a function, not {show(function)}: write record(f, x), not record(f(x))")
    return Record(function, args, kwargs)


class Call:
    """A program with its arguments. Yielding one calls it."""

    __slots__ = ("args", "function", "kwargs")
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __nondet_check_call__(self) -> None:
        """Raise a `UsageError` if calling this from a program would drop part of its meaning."""


def call_of(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
    call = Call()
    call.function, call.args, call.kwargs = function, args, kwargs
    return call


def program_function(program: object) -> Any:
    """Return the function that `@nondet` made this program of, or None if it is no program."""
    # Other decorators copy attributes, so a program is the one whose mark points back at itself.
    mark = getattr(program, "__dict__", {}).get("_nondet")
    return mark[1] if mark is not None and mark[0] is program else None


def yield_from_search(call: Call) -> UsageError:
    name = name_of(call.function)
    return misuse(f"yield from cannot call the program {name}: write yield {name}(...), without from")


def returned_instruction(value: Instruction[Any]) -> UsageError:
    return UsageError(f"the program returned {value!r} without yielding it: write return (yield {value!r})")
