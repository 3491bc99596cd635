"""The engine interface, and the three ways to attach to an engine: hooks, monitors and observers."""

import enum
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from nondet.base.locations import Location
from nondet.engine.ledger import Ledger
from nondet.engine.points import ChoicePoint, Leaf


class Engine(Protocol):
    """Something that runs a program's branches, and keeps its counts in a `Context`."""

    def explore(self, start: ChoicePoint, max_depth: int) -> Iterator[Leaf | ChoicePoint]:
        """Try what is left of `start`, depth first, giving solutions and whatever is not explored.

        What is not explored is each choice with `max_depth` choices before it and, once the context's
        budget is spent, all that remains. No run has clean-up pending while this is suspended.
        Unless `max_depth` is one level below `start`, a leaf is good only until the next item is asked for.
        """


Hook: TypeAlias = Callable[[ChoicePoint], None]
"""Reorders or narrows a new choice point, before the engine descends into it.

It is not called for one that `explore` gives back at `max_depth`. If an engine does a node over again, the
hook gets that node's choice point anew.
"""

Monitor: TypeAlias = Callable[[ChoicePoint], None]
"""Learns where the search is at each check, which comes before a node. `Context.request_check` asks for one."""


class Schedule(NamedTuple):
    """The label of a choice that a scheduler makes, as opposed to the program's own."""

    location: Location | None = None
    """The line to show, if it is not the one that is running."""
    is_narrated: bool = False
    """Whether notes tell what came of the choice, so that a trace can leave the choice out."""
    is_of_threads: bool = False
    """Whether the options are real threads. Each then starts with the thread's name and " at "."""


class Skipping(enum.Enum):
    """How a scheduler may skip schedules that are equivalent to others in the same search."""

    NONE = enum.auto()
    """The search does not try every branch: it follows a path, or takes samples."""
    BY_PATH = enum.auto()
    """It may end a branch, for a reason that lies in its path alone."""
    LAZILY = enum.auto()
    """The search is depth first, so it may try one option, and add others as it finds them needed."""


class Origin(NamedTuple):
    """Where a choice was made."""

    location: Location
    label: object = None
    callers: Callable[[], Sequence[Location]] = tuple
    """Finds the user's lines that led there, the innermost first. It works only during `Observer.opened`."""

    @property
    def title(self) -> str | None:
        """The label that the user gave."""
        return None if self.label is None or type(self.label) is Schedule else str(self.label)


class Observer:
    """Sees each node: `enter`, then any `noted`, then one of the other three.

    The start of the program comes first, with no `enter`. An `enter` may be repeated before
    its outcome, and then starts that node over.
    """

    wants_all_failures = False
    """Whether `failed` is also called for the branches within tabled calls, which have no path of their own."""

    def started(self) -> None:
        """A pass begins, in which the nodes of earlier passes may come again."""

    def enter(self, point: ChoicePoint, index: int, value: object) -> None:
        pass

    def noted(self, text: str, location: Location) -> None:
        pass

    def opened(self, point: ChoicePoint, origin: Origin) -> None:
        pass

    def failed(self, reason: str | None, location: Location, ledger: Ledger) -> None:
        pass

    def solved(self, value: object, ledger: Ledger) -> None:
        pass
