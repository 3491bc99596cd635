"""Run the one branch that a path names."""

from collections.abc import Hashable, Iterable
from typing import Any

from nondet.base.errors import ReplayError, misuse
from nondet.base.formatting import show
from nondet.engine.budget import Budget
from nondet.engine.context import Context
from nondet.engine.instructions import Call, hosted_by
from nondet.engine.interface import Observer
from nondet.engine.points import ChoicePoint, Leaf
from nondet.engine.replay.engine import Replay


class Misfit(ReplayError):
    """A path that is not one of this program's."""


def checked_path(path: Iterable[int]) -> tuple[int, ...]:
    indices = path if isinstance(path, tuple) else tuple(path) if isinstance(path, Iterable) else (-1,)
    if not all(type(index) is int and index >= 0 for index in indices):
        raise misuse(f"a path is a tuple of option indices, as detailed() gives it, not {show(path)}")
    return indices


def _misfit(path: tuple[int, ...], problem: str) -> Misfit:
    return Misfit(
        f"the path {show(tuple(path))} does not fit the program: {problem}. Has the program changed?"
    )


def narrow(point: ChoicePoint, path: tuple[int, ...]) -> None:
    """A hook that leaves a choice only the option that the path takes, if the path goes that far."""
    if point.depth < len(path):
        if (index := path[point.depth]) >= point.stop:
            raise _misfit(path, f"choice {point.depth + 1} has {point.stop} options, so no index {index}")
        point.next, point.stop = index, index + 1


def follow(
    call: Call,
    path: Iterable[int],
    max_calls: int,
    observer: Observer | None = None,
    tables: dict[Hashable, Any] | None = None,
) -> Leaf | ChoicePoint | None:
    """Return the branch's solution, the choice at which the path runs out, or None if it fails.

    `max_calls` is the guard on recursion of the search that the path comes from, and `tables` are its own.
    """
    indices = checked_path(path)
    context = Context(Budget(calls=max_calls), script=list(getattr(path, "outcomes", ())))
    context.tables = context.tables if tables is None else tables
    last = start = context.new_pass()

    def narrow_and_remember(point: ChoicePoint) -> None:
        nonlocal last
        narrow(last := point, indices)

    context.hooks.append(narrow_and_remember)
    if observer is not None:
        context.observers.append(observer)
    with hosted_by(context):
        found = next(Replay(call, context).explore(start, len(indices)), None)
    if context.depth <= last.depth:
        raise _misfit(indices, f"choice {last.depth + 1} has no index {indices[last.depth]}")
    if context.depth < len(indices):
        raise _misfit(indices, f"the branch ends after {context.depth} of its {len(indices)} choices")
    return found
