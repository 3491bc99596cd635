"""Run the one branch that a path names."""

from collections.abc import Iterable

from nondet.base.errors import ReplayError, misuse
from nondet.base.formatting import show
from nondet.engine.context import Context
from nondet.engine.instructions import Call, hosted_by
from nondet.engine.plugins import Plugin, Priority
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


class Prefix(Plugin):
    """Leaves each choice only the option that a path takes, as far as the path goes."""

    priority = Priority.LEADS

    def __init__(self, path: tuple[int, ...]) -> None:
        self.path = path
        self.depth = -1
        """That of the last choice that it has seen."""

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        self.depth, path = point.depth, self.path
        if point.depth < len(path):
            if (index := path[point.depth]) >= point.stop:
                raise _misfit(path, f"choice {point.depth + 1} has {point.stop} options, so no index {index}")
            point.next, point.stop = index, index + 1


def follow(call: Call, path: Iterable[int], context: Context) -> Leaf | ChoicePoint | None:
    """Return the branch's solution, the choice at which the path runs out, or None if it fails.

    The context has to be new.
    """
    indices = checked_path(path)
    context.journal.script = list(getattr(path, "outcomes", ()))
    start, prefix = context.new_pass(), context.attach(Prefix(indices))
    with hosted_by(context):
        found = next(Replay(call, context).explore(start, len(indices)), None)
    if context.depth <= prefix.depth:
        raise _misfit(indices, f"choice {prefix.depth + 1} has no index {indices[prefix.depth]}")
    if context.depth < len(indices):
        raise _misfit(indices, f"the branch ends after {context.depth} of its {len(indices)} choices")
    return found
