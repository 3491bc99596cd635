"""`interleave`: run generators as threads, in every order."""

import inspect
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from types import GeneratorType
from typing import Any, NamedTuple

from nondet.errors import NondetError, UsageError, misuse
from nondet.instructions import Nondet, choice, note, visit
from nondet.places import Place, name_of, show, suspended_at
from nondet.search import Search


class Deadlock(NondetError):
    """Every thread that has not finished is waiting."""


class wait:
    """In a thread, `yield wait(predicate)` is a switch point that blocks until `predicate()` is true.

    No other thread runs between a true predicate and this thread's next switch point.
    """

    def __init__(self, predicate: Callable[[], object]) -> None:
        if not callable(predicate) or inspect.isgeneratorfunction(predicate):
            raise misuse(
                f"wait needs a function to ask again, not {show(predicate)}: write wait(lambda: ...)"
            )
        self._predicate, self._yielded = predicate, False

    def __iter__(self) -> Nondet[None]:
        yield self

    def __repr__(self) -> str:
        self._yielded = True  # an error is about to name it
        return "wait(...)"

    def __del__(self) -> None:
        if not getattr(self, "_yielded", True):
            warnings.warn("wait(...) was never yielded, so nothing waited", RuntimeWarning, stacklevel=2)


class _Turn(NamedTuple):
    """A note that is put into words only if someone reads it."""

    thread: str
    start: int
    end: int | None

    def __str__(self) -> str:
        return f"{self.thread} ran from line {self.start} to " + (
            f"line {self.end}" if self.end else "its end"
        )


class _Roster(tuple[str, ...]):
    def __str__(self) -> str:
        return f"threads: {', '.join(self)}"


class _Threads(dict[str, "_Thread"]):
    started = False

    def __del__(self) -> None:
        if not self.started:
            warnings.warn("interleave(...) was never yielded, so no thread ran", RuntimeWarning, stacklevel=2)


class _Thread:
    def __init__(self, name: str, body: Any) -> None:
        self.name, self.stack = name, [body if type(body) is GeneratorType else _calling(body)]
        self.predicate: Callable[[], object] | None = None
        self.line: int = (
            body.gi_code if type(body) is GeneratorType else body.function.__code__
        ).co_firstlineno
        self.result: Any = None

    def is_runnable(self) -> bool:
        return bool(self.stack) and (self.predicate is None or bool(self.predicate()))

    def take_turn(self) -> Nondet[None]:
        """Run to the next switch point, and pass every other instruction on to the engine."""
        driven, value, error = self.stack, None, None
        while driven:
            try:
                instruction = driven[-1].send(value) if error is None else driven[-1].throw(error)
            except StopIteration as returned:
                driven.pop()
                value, error = returned.value, None
                continue
            except Exception as raised:
                driven.pop()
                if not driven:
                    raise
                error = raised
                continue
            value = error = None
            if instruction is None or isinstance(instruction, wait):
                self.predicate = None
                if instruction is not None:
                    self.predicate, instruction._yielded = instruction._predicate, True
                break
            self.refuse(instruction)
            try:
                if isinstance(instruction, Search):
                    instruction._check_callable()
                    instruction = value = instruction.function(*instruction.args, **instruction.kwargs)
                    if type(instruction) is not GeneratorType:
                        continue
                if type(instruction) is GeneratorType:
                    driven.append(instruction)
                    value = None
                else:
                    value = yield instruction
            except Exception as raised:
                error = raised
        self.result = value
        start, self.line = self.line, self.place().line
        yield note(_Turn(self.name, start, self.line))

    def refuse(self, instruction: object) -> None:
        if isinstance(instruction, visit):
            instruction.yielded = True
            raise UsageError(
                "a thread cannot use visit, since its future depends on the others", self.place()
            )
        if isinstance(instruction, note) and isinstance(instruction.text, _Roster):
            raise UsageError(
                "a thread cannot call interleave: give all the threads to one call", self.place()
            )

    def place(self) -> Place:
        return suspended_at(self.stack)

    def close_innermost(self) -> None:
        place, generator = self.place(), self.stack.pop()
        try:
            generator.close()
        except RuntimeError as error:
            if "ignored GeneratorExit" not in str(error):
                raise
            raise UsageError(f"{self.name} yielded during its clean-up, which no thread may", place) from None


def _calling(search: Search[Any]) -> Nondet[Any]:
    return (yield search)


def interleave(*threads: Any, preemptions: int | None = None) -> Nondet[tuple[Any, ...]]:
    """`results = yield interleave(a(), b())` runs generators as threads, in every order.

    A thread may lose its turn only at a bare `yield` or a `wait`. `preemptions` bounds how often a thread
    that could go on loses it. If all the threads that are left wait, this raises `Deadlock`.
    """
    if preemptions is not None and not (isinstance(preemptions, int) and preemptions >= 0):
        raise misuse(f"preemptions must be a whole number, 0 or more, not {show(preemptions)}")
    for thread in threads:
        is_new = type(thread) is GeneratorType and thread.gi_frame is not None and not thread.gi_suspended
        if not isinstance(thread, Search) and not (is_new and sum(other is thread for other in threads) == 1):
            raise misuse(
                f"each thread must be a new generator, not {show(thread)}: write interleave(a(), b())"
            )
    names = [name_of(thread.function if isinstance(thread, Search) else thread) for thread in threads]
    names = [f"{n}#{names[: i + 1].count(n)}" if names.count(n) > 1 else n for i, n in enumerate(names)]
    return _begin(_Threads(zip(names, map(_Thread, names, threads), strict=True)), preemptions)


def _begin(threads: _Threads, preemptions: int | None) -> Nondet[tuple[Any, ...]]:
    """This is apart from `_schedule`, which the compiled engine drops unstarted when it falls back."""
    threads.started = True
    return (yield from _schedule(threads, preemptions))


def _schedule(threads: _Threads, preemptions: int | None) -> Nondet[tuple[Any, ...]]:
    yield note(_Roster(threads))
    last, spent = None, 0
    try:
        while runnable := [name for name, thread in threads.items() if thread.is_runnable()]:
            name = yield choice([last] if spent == preemptions and last in runnable else runnable)
            spent += name != last and last in runnable
            yield from threads[last := name].take_turn()
        if waiting := [f"{t.name} waits at {t.place()}" for t in threads.values() if t.stack]:
            raise Deadlock("no thread can go on: " + "; ".join(waiting))
    finally:
        with ExitStack() as closing:  # every clean-up runs, and none hides another's error
            for thread in threads.values():
                for _ in thread.stack:
                    closing.callback(thread.close_innermost)
    return tuple(thread.result for thread in threads.values())
