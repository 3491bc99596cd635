"""Two of the seams: an engine runs a program's branches, and a strategy decides which it runs next."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from nondet.base.errors import UsageError
from nondet.engine.plugins import Skipping
from nondet.engine.points import ChoicePoint, Leaf
from nondet.engine.visits import Scope

if TYPE_CHECKING:
    from nondet.engine.context import Context


class Driver:
    """An engine, as the program that it runs sees it. This base stands for it where no choice can be made."""

    description = "replay"
    """Which engine it is, and for replay why."""

    def choose(self, options: Any, label: object = None) -> Any:
        """Carry out `choose`."""
        raise UsageError(
            "choose() was called within record() or while options were being read, where a replay "
            "would not meet it. Choose first, and pass the value in"
        )

    def fall_back(self) -> None:
        """Unless this is replay, end the running tabled call so that replay does it again."""

    def explain(self, reason: str) -> None:
        """Learn why the search is replayed, unless a better reason is known."""

    def is_repeating(self) -> bool:
        """Tell whether the run is still on its way to a node that no run has reached."""
        return False

    def scope(self) -> Scope:
        """Return the scope of the `visit` that is being carried out."""
        return ()

    def latest_choice(self) -> ChoicePoint:
        """Return the choice that `choose` has just made."""
        raise NotImplementedError

    def finish_call(
        self, goal: Any, key: Hashable, context: "Context", tables: dict[Hashable, Any], one_way: int
    ) -> bool:
        """Search a new tabled call in some faster way, if there is one, and tell whether there was."""
        return False


class Engine(Driver, ABC):
    """Runs a program's branches, and keeps its counts in a `Context`. While it does, it is `context.engine`."""

    is_hosted = False
    """Whether the search runs within a scheduled thread, task or host of another."""

    @abstractmethod
    def explore(
        self, start: ChoicePoint, max_depth: int, point: ChoicePoint | None = None
    ) -> Iterator[Leaf | ChoicePoint]:
        """Try what is left of `start`, depth first, giving solutions and whatever is not explored.

        What is not explored is each choice with `max_depth` choices before it and, once the context's
        budget is spent, all that remains. No run has clean-up pending while this is suspended.
        `point` is where another engine has got to in the same call.
        Unless `max_depth` is one level below `start`, a leaf is good only until the next item is asked for.
        """


@dataclass(frozen=True)
class Strategy:
    """An order in which to explore. Searches share a strategy, so the state of an iteration stays within the call.

    A subclass declares what holds of it. The defaults claim nothing but that it ends, and so are always safe.
    """

    name: ClassVar[str] = "this strategy"
    """The modifier that asks for it."""
    ranks_by_cost: ClassVar[bool] = False
    takes_guesses: ClassVar[bool] = False
    """Whether it promises no optimum, so that an estimate may be too high."""
    can_resume: ClassVar[bool] = False
    """Whether it makes one depth-first pass, so that a position can say how far it has got."""
    can_split: ClassVar[bool] = False
    """Whether `parallel` may put depth-first searches of the parts of the tree in its place."""
    ends: ClassVar[bool] = True
    """Whether it gives each solution at most once, and so ends if the tree does."""
    keeps_queue: ClassVar[bool] = False
    """Whether it explores one level at a time, and so jumps from branch to branch."""
    skipping: ClassVar[Skipping] = Skipping.NONE

    def __call__(self, engine: Engine, context: "Context") -> Iterator[Leaf]:
        """Give the solutions, from one or more passes that each start at `context.new_pass()`."""
        raise NotImplementedError
