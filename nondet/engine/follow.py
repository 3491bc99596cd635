"""Run the one branch that a path names."""

from collections.abc import Iterable

from nondet.engine.base import Leaf, Observer, Open, root
from nondet.engine.context import Context
from nondet.engine.replay import Replay
from nondet.errors import ReplayError, misuse
from nondet.instructions import Call, current
from nondet.places import show


class Misfit(ReplayError):
    """A path that is not one of this program's."""


def checked_path(path: Iterable[int]) -> tuple[int, ...]:
    indices = path if isinstance(path, tuple) else tuple(path) if isinstance(path, Iterable) else (-1,)
    if not all(type(index) is int and index >= 0 for index in indices):
        raise misuse(f"a path is a tuple of option indices, as detailed() gives it, not {show(path)}")
    return indices


def follow(call: Call, path: Iterable[int], observer: Observer | None = None) -> Leaf | Open | None:
    """Return the branch's solution, the choice at which the path runs out, or None if it fails."""
    indices, context, last = checked_path(path), Context(), root()

    def misfit(problem: str) -> Misfit:
        return Misfit(
            f"the path {show(tuple(indices))} does not fit the program: {problem}. Has the program changed?"
        )

    def narrow(point: Open) -> None:
        nonlocal last
        last, index = point, indices[point.depth]
        if index >= point.stop:
            raise misfit(f"choice {point.depth + 1} has {point.stop} options, so no index {index}")
        point.next, point.stop = index, index + 1

    context.hook, context.observer = narrow, observer
    context.script = list(getattr(path, "outcomes", ()))
    outer, current.host = current.host, context
    try:
        found = next(Replay(call, context).explore(last, len(indices)), None)
    finally:
        current.host = outer
    if context.nodes <= last.depth:
        raise misfit(f"choice {last.depth + 1} has no index {indices[last.depth]}")
    if context.nodes < len(indices):
        raise misfit(f"the branch ends after {context.nodes} of its {len(indices)} choices")
    return found
