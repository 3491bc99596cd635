"""`interleave`: run generators as threads, in every order."""

import inspect
from collections.abc import Callable
from functools import partial
from types import GeneratorType
from typing import Any, NamedTuple

from nondet.base.errors import UsageError, misuse
from nondet.base.formatting import name_of, show
from nondet.base.locations import Location, defined_at, suspended_at
from nondet.base.numbers import optional_whole
from nondet.base.told import Told
from nondet.base.truth import truth
from nondet.engine.calls import GO_ON, CallStack, Enter, Resumption, Send, Throw, call
from nondet.engine.cleanup import close_each, unwind
from nondet.engine.instructions import Instruction, Nondet, choice, note, visit
from nondet.engine.plugins import Schedule
from nondet.engine.semantics import NestedCall
from nondet.search.search import Search
from nondet.world.deadlock import deadlock

_SCHEDULE = Schedule()


class wait(Instruction[None]):
    """In a thread, `yield wait(predicate)` is a switch point that blocks until `predicate()` is true.

    No other thread runs between a true predicate and this thread's next switch point.

    >>> def put(box):
    ...     yield
    ...     box.append("mail")
    >>> def get(box):
    ...     yield wait(lambda: box)
    ...     return box.pop()
    >>> set(nondet(lambda: interleave(put(box := []), get(box)))())
    {(None, 'mail')}
    """

    __slots__ = ("predicate",)

    def __init__(self, predicate: Callable[[], object]) -> None:
        if not callable(predicate) or inspect.isgeneratorfunction(predicate):
            raise misuse(
                f"wait needs a function to ask again, not {show(predicate)}: write wait(lambda: ...)"
            )
        self.predicate = predicate


class _Turn(NamedTuple):
    """A note that is put into words only if someone reads it."""

    thread: str
    start: int
    end: int | None

    def __str__(self) -> str:
        end = f"line {self.end}" if self.end else "its end"
        return Told.of(self.thread, f"{self.thread} ran from line {self.start} to {end}")


class _Roster(tuple[str, ...]):
    """The note that names the threads, with which an `interleave` starts."""

    def __str__(self) -> str:
        return f"threads: {', '.join(self)}"


class _Thread:
    """A stack of generators that runs a turn at a time."""

    def __init__(self, name: str, body: Any) -> None:
        self.name = name
        is_generator = type(body) is GeneratorType
        self.stack = CallStack([body if is_generator else _calling(body)])
        self.line: int = body.gi_code.co_firstlineno if is_generator else defined_at(body.function).line
        self.predicate: Callable[[], object] | None = None
        """What the thread waits for, if anything."""
        self.result: Any = None

    def is_runnable(self) -> bool:
        return bool(self.stack) and (
            self.predicate is None or truth(self.predicate(), "the predicate of wait gave")
        )

    def take_turn(self) -> Nondet[None]:
        """Run to the next switch point, and pass every other instruction on to the engine."""
        driven_stack = self.stack  # `suspended_at` looks for this name.
        resumption: Resumption = GO_ON
        while driven_stack:
            try:
                instruction = driven_stack.resume(resumption)
            except BaseException as ending:
                if (returned := driven_stack.leave(ending)) is None:
                    raise
                resumption = returned
                continue
            if instruction is None or isinstance(instruction, wait):
                self.predicate = None if instruction is None else instruction.predicate
                break
            resumption = yield from self.perform(instruction)
        else:
            assert isinstance(resumption, Send)
            self.result = resumption.value
        start, self.line = self.line, self.location().line
        yield note(_Turn(self.name, start, self.line))

    def perform(self, instruction: object) -> Nondet[Resumption]:
        """Make a call on this thread's own stack, or let the engine carry out any other instruction."""
        self.refuse(instruction)
        if isinstance(instruction, GeneratorType | Search):
            resumption = call(instruction)
            callee = name_of(resumption.body) if isinstance(resumption, Enter) else self.name
            yield NestedCall(len(self.stack), callee)
            return resumption
        try:
            return Send((yield instruction))
        except Exception as error:  # A recorded function has raised it.
            return Throw(error)

    def refuse(self, instruction: object) -> None:
        if isinstance(instruction, visit):
            raise UsageError(
                "a thread cannot use visit, since its future depends on the others", self.location()
            )
        if isinstance(instruction, note) and isinstance(instruction.text, _Roster):
            raise UsageError(
                "a thread cannot call interleave: give all the threads to one call", self.location()
            )

    def location(self) -> Location:
        return suspended_at(self.stack)

    def close(self) -> None:
        """Run the thread's clean-up. It sees `GeneratorExit`, as any generator that is closed does."""
        message = f"{self.name} yielded during its clean-up, which no thread may"
        unwind(self.stack, signal=GeneratorExit, yielded=partial(UsageError, message))


def _calling(search: Search[Any]) -> Nondet[Any]:
    return (yield search)


def interleave(*threads: Any, preemptions: int | None = None) -> Nondet[tuple[Any, ...]]:
    """`results = yield interleave(a(), b())` runs generators as threads, in every order.

    A thread may lose its turn only at a bare `yield` or a `wait`. `preemptions` bounds how often a thread
    that could go on loses it. If all the threads that are left wait, this raises `Deadlock`.

    >>> def say(word, log):
    ...     log.append(word)
    ...     yield
    >>> @nondet
    ... def race():
    ...     yield interleave(say("a", log := []), say("b", log))
    ...     return "".join(log)
    >>> sorted(set(race()))
    ['ab', 'ba']
    """
    optional_whole("preemptions", preemptions)
    for thread in threads:
        is_new = type(thread) is GeneratorType and thread.gi_frame is not None and not thread.gi_suspended
        if not isinstance(thread, Search) and not (is_new and sum(other is thread for other in threads) == 1):
            raise misuse(
                f"each thread must be a new generator, not {show(thread)}: write interleave(a(), b())"
            )
    names = [name_of(thread.function if isinstance(thread, Search) else thread) for thread in threads]
    names = [f"{n}#{names[: i + 1].count(n)}" if names.count(n) > 1 else n for i, n in enumerate(names)]
    return _schedule(dict(zip(names, map(_Thread, names, threads), strict=True)), preemptions)


vars(interleave)["__nondet_yielded__"] = True


def _schedule(threads: dict[str, _Thread], preemptions: int | None) -> Nondet[tuple[Any, ...]]:
    yield note(_Roster(threads))
    last, spent = None, 0
    try:
        while runnable := [name for name, thread in threads.items() if thread.is_runnable()]:
            name = yield choice([last] if spent == preemptions and last in runnable else runnable, _SCHEDULE)
            spent += name != last and last in runnable
            yield from threads[last := name].take_turn()
        if waiting := [f"{t.name} waits at {t.location()}" for t in threads.values() if t.stack]:
            raise deadlock("thread", waiting)
    except BaseException as error:
        close_each([thread.close for thread in threads.values()], error)
        raise
    return tuple(thread.result for thread in threads.values())
