"""The seam by which a feature takes part in an iteration, and keeps its state out of the core."""

import enum
import sys
from bisect import insort
from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from nondet.base.locations import Location
from nondet.engine.ledger import Ledger
from nondet.engine.points import ChoicePoint, Leaf

if TYPE_CHECKING:
    from nondet.engine.context import Context

P = TypeVar("P", bound="Plugin")


class Priority(enum.IntEnum):
    """The order in which plug-ins are called. Those of the same priority keep the order of their attaching."""

    REORDERS = enum.auto()
    """It decides the order of a choice's options, which the later ones count by."""
    LEADS = enum.auto()
    """It leads the search along a path that is known."""
    NARROWS = enum.auto()
    """It rules options out."""
    PICKS = enum.auto()
    """It takes some of the options that are left."""
    WATCHES = enum.auto()


class Skipping(enum.IntEnum):
    """How a scheduler may skip schedules that are equivalent to others in the same search."""

    NONE = enum.auto()
    """The search does not try every branch: it follows a path, or takes samples."""
    BY_PATH = enum.auto()
    """It may end a branch, for a reason that lies in its path alone."""
    LAZILY = enum.auto()
    """The search is depth first, so it may try one option, and add others as it finds them needed."""


class Schedule(NamedTuple):
    """The label of a choice that a scheduler makes, as opposed to the program's own."""

    location: Location | None = None
    """The line to show, if it is not the one that is running."""
    is_narrated: bool = False
    """Whether notes tell what came of the choice, so that a trace can leave the choice out."""
    line_of: Callable[[int], Location] | None = None
    """If the options are real threads, this gives the line of each. An option starts with its name and " at "."""
    rare: int = 0
    """How many of the last options are delays or faults."""
    switches: int = 0
    """The preemptions, delays and faults on the path so far."""
    events: int | None = None
    """If the other options are packets, how many at the start are events instead."""

    @property
    def is_of_threads(self) -> bool:
        return self.line_of is not None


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


class Plugin:
    """A feature's part in one iteration. An engine pays only for the methods that a subclass overrides."""

    priority = Priority.WATCHES
    due = sys.maxsize
    """From this count of nodes on, it wants a check before each node."""
    skipping = Skipping.LAZILY
    """The most that a scheduler may do while this is attached."""
    refuses_visit: str | None = None
    """Why the program may not use `visit`, if it may not."""
    hidden_state: str | None = None
    """What it knows that decides the solutions to come, and that a position cannot hold."""
    reads_labels = True
    """Whether its `on_choice` needs the label, which only replay makes."""
    comes_along = False
    """Whether it also serves a replay that an engine makes on the side."""

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        """Reorder or narrow a new choice point, before the engine descends into it.

        This is not called for one that `explore` gives back at `max_depth`. If an engine does a node over again,
        it is called for that node's choice point anew.
        """

    def on_check(self, point: ChoicePoint) -> bool | None:
        """Learn where the search is, before the node of rank `point.next`. `Context.request_check` asks for this.

        Return True if an earlier search has counted that node. It then counts as replay, and later plug-ins
        are not told of it.
        """

    def on_audit(self, last: Leaf | None, nodes: int) -> int:
        """Look at the program's surroundings, and return after how many more nodes to look again.

        No run has clean-up pending. `last` is the branch that has just run, if that is known, whatever its end.
        """
        return sys.maxsize // 2

    def on_action(self, name: Hashable) -> None:
        """The program has yielded an `action`."""

    def on_nested_search(self, nested: "Context") -> None:
        """The program is starting a search of its own."""

    def on_fallback(self, message: str, location: Location) -> bool | None:
        """The engine is handing over to replay. Return True to keep the warning from the user."""


class Observer(Plugin):
    """A plug-in that sees each node: `enter`, then any `noted`, then one of the other three.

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


class AtChoices(Plugin):
    """Calls a function with each new choice point from some depth on, after the plug-ins that steer."""

    def __init__(self, function: Callable[[ChoicePoint], None], depth: int = 0) -> None:
        self._function, self._depth = function, depth

    def on_choice(self, point: ChoicePoint, label: object) -> None:
        if point.depth >= self._depth:
            self._function(point)


_by_priority = attrgetter("priority")


class Plugins:
    """The plug-ins of one iteration. The lists change in place, so an engine may keep them."""

    __slots__ = ("_by_class", "all", "observers", "of_actions", "of_checks", "of_choices")

    def __init__(self) -> None:
        self.all: list[Plugin] = []
        self.of_choices: list[Plugin] = []
        self.of_checks: list[Plugin] = []
        self.of_actions: list[Plugin] = []
        self.observers: list[Observer] = []
        self._by_class: dict[type, Plugin] = {}

    def add(self, plugin: Plugin) -> None:
        cls = type(plugin)
        self._by_class[cls] = plugin
        self.all.append(plugin)
        if cls.on_choice is not Plugin.on_choice:
            insort(self.of_choices, plugin, key=_by_priority)
        if cls.on_check is not Plugin.on_check:
            insort(self.of_checks, plugin, key=_by_priority)
        if cls.on_action is not Plugin.on_action:
            insort(self.of_actions, plugin, key=_by_priority)
        if isinstance(plugin, Observer):
            insort(self.observers, plugin, key=_by_priority)

    def remove(self, plugin: Plugin) -> None:
        self._by_class.pop(type(plugin), None)
        self.all.remove(plugin)
        self.silence(plugin)

    def silence(self, plugin: Plugin) -> None:
        """Stop calling a plug-in, which can still be found. An engine is faster with none to call."""
        lists: list[Any] = [self.of_choices, self.of_checks, self.of_actions, self.observers]
        for listed in lists:
            if plugin in listed:
                listed.remove(plugin)

    def find(self, cls: type[P]) -> P | None:
        """Return the plug-in of exactly this class, if there is one."""
        return self._by_class.get(cls)  # type: ignore[return-value]
