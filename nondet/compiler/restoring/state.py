"""Put a branch's objects back as they were at a choice.

The trail is always what does that. In a closed world barriers fill it as the program runs. Otherwise, and
once a barrier has escaped, a snapshot is taken before each node, and its differences are logged afterwards.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import CellType
from typing import Any, NamedTuple

from nondet.base.classes import ATOMS
from nondet.compiler.restoring.hazards import CacheWatch
from nondet.compiler.restoring.snapshot import Refusal, Snapshot, Snapshots
from nondet.compiler.restoring.survey import Reach
from nondet.compiler.restoring.trail import Trail, Undo, Version, notify
from nondet.compiler.sites import Paused, users_line
from nondet.compiler.translation.syntax import Unresumable
from nondet.engine.arguments import Arguments
from nondet.engine.context import Context

_FORGET: Callable[[Undo], None] = deque[Undo](maxlen=0).append
_SMALL_ARGUMENTS = 2000
"""Arguments up to this size are in every snapshot. Larger ones are too, if the source changes any container."""
_UNDOS_PER_CHOICE = 64


@dataclass(slots=True, eq=False)
class Saved:
    """What a choice point needs to be resumed."""

    paused: Paused
    version: Version
    earlier_options: list[Any] | None = None
    """The mutable options that its stream has given, if their branches may still be waiting."""


class _Taken(NamedTuple):
    """The snapshot of a choice point's locals, which serves for each of its options in turn."""

    saved: Saved
    version: Version
    snapshot: Snapshot


class State:
    """The objects of the branch that is running."""

    def __init__(self, world: Reach, context: Context) -> None:
        self._world, self._context = world, context
        self.trail = Trail()
        self.snapshots = Snapshots(set(world.outside.fixed), world.outside.guarded, world.thaws)
        self.has_barriers = world.plan is not None
        self.log = _FORGET
        self.log_cell = CellType(self.log)
        """Where generated code finds `log`."""
        self.running_roots: Callable[[], list[Any]] = list
        """Gives values that reach all the state at the innermost choice."""
        self.on_escape: Callable[[], None] = lambda: None
        self._owned = world.outside.owned()
        self.has_owned_objects = bool(self._owned)
        self._at_start = Snapshot(self._owned)
        self._arguments_at_start = Snapshot()
        self.restores_arguments = False
        """Whether the arguments' containers are state too. Then they are checked at the end of each branch."""
        arguments = context.plugins.find(Arguments)
        if (
            arguments
            and not self.has_barriers
            and (arguments.size <= _SMALL_ARGUMENTS or world.may_change_arguments)
        ):
            self._restore_arguments_too()
        self._caches = CacheWatch(world.outside.caches, self.snapshots)
        self._has_logged = self._is_in_escaped_node = False
        self._refusal: Unresumable | None = None
        self.trail_to_weigh = 500
        """The length from which on `weigh_trail` is to be called."""
        self._watching: Snapshot | None = None
        self._last: _Taken | None = None

    def _restore_arguments_too(self) -> None:
        """A program may change an argument if it changes it back, so a choice may lie in between."""
        if self._context.plugins.find(Arguments) is not None:
            self.restores_arguments = True
            self._arguments_at_start = Snapshot(self._world.outside.guarded_containers())
            self.snapshots.stop_guarding()

    def release_arguments(self) -> None:
        """Leave the arguments' containers as the search got them, for replay to go on with."""
        self._arguments_at_start.restore()

    # Barriers

    def set_logging(self, is_on: bool) -> None:
        """Nothing is logged before the first choice, since no branch goes back there."""
        self._has_logged |= is_on and self.has_barriers
        self.log = self.log_cell.cell_contents = (
            self.trail.undos.append if is_on and self.has_barriers else _FORGET
        )

    def escape(self) -> None:
        """Go on with snapshots, from the middle of a node. The next choice or node comes to the engine."""
        if not self.has_barriers:
            return
        self._restore_arguments_too()
        if self.log is not _FORGET:
            try:
                self.trail.undos += self._take(self.running_roots(), None).overwrites()
            except Unresumable as refusal:
                self._refusal = refusal
                raise
            self.trail.undos.append((notify, self._end_escaped_node))
            self._is_in_escaped_node = True
        self._drop_barriers()

    def _end_escaped_node(self) -> None:
        """Generated code undoes that node by itself, which would hide that it has left an argument changed."""
        if self._is_in_escaped_node:
            self._is_in_escaped_node = False
            self._context.audit()

    def check_escapes(self) -> None:
        """Raise what an escape has raised within an iterator of options, where it would pass for their end."""
        if self._refusal is not None:
            raise self._refusal

    def _drop_barriers(self) -> None:
        self.has_barriers = False
        self.set_logging(False)
        self._context.request_check()
        self.on_escape()

    def weigh_trail(self, saved: Saved, depth: int) -> None:
        """Between nodes, go on with snapshots if those would be cheaper than the changes that each node logs."""
        self.trail_to_weigh = 2 * saved.version.end
        per_choice = saved.version.end / (depth + 1)
        if self.has_barriers and per_choice > _UNDOS_PER_CHOICE:
            with suppress(Refusal):
                copies = self.snapshots.take(saved.paused.roots()).copies
                if per_choice > sum(4 + len(contents) / 4 for _, _, contents in copies):
                    self._restore_arguments_too()
                    self._drop_barriers()

    # Snapshots

    def watch(self, saved: Saved, more: list[Any]) -> None:
        """Get ready to see the changes to a paused branch, and to what these further values reach."""
        if self.has_barriers:
            return
        last = self._last
        if last is None or last.saved is not saved or last.version is not saved.version:
            last = self._last = _Taken(saved, saved.version, self._take(saved.paused.roots(), saved.paused))
        self._watching = last.snapshot
        if not ATOMS.issuperset(map(type, more)):
            self._watching += self._take(more, saved.paused, last.snapshot)

    def commit(self) -> None:
        """Log what has changed since `watch`."""
        snapshot, self._watching = self._watching, None
        if snapshot is not None and snapshot.copies:
            self.trail.undos += snapshot.changes()
            self._caches.note(snapshot)

    def present(self) -> Version:
        self.commit()
        return self.trail.version_at(len(self.trail.undos))

    def go_to(self, version: Version) -> None:
        if not self.has_barriers:
            self.commit()
            self._is_in_escaped_node = False
            self._caches.check()
        self.trail.move_to(version)

    def _take(self, values: list[Any], paused: Paused | None, already: Snapshot | None = None) -> Snapshot:
        try:
            return self.snapshots.take(values, already.seen if already else ())
        except Refusal as refusal:
            holder = "a variable" if paused is None else "an option" if already else self._holder(paused)
            reason = f"{holder} reaches {refusal.reason.what}, whose state cannot be put back"
            location = None if paused is None else users_line(paused.activations())
            raise Unresumable(reason, location, refusal.reason.fix) from None

    def _holder(self, paused: Paused) -> str:
        """Name the variable through which a snapshot has met an object that it cannot restore."""
        for activation in paused.activations():
            for name, value in activation.variables(self.snapshots.is_fixed).items():
                try:
                    self.snapshots.take([value])
                except Refusal:
                    if not name.startswith("$"):
                        return f"the variable {name!r}"
                    return "a loop" if name.startswith("$items") else "an unfinished expression"
        return "a variable"

    @property
    def is_watching(self) -> bool:
        """Whether the changes from now on are covered: by a snapshot, or because no choice has had two options."""
        return self._watching is not None or not (self._last or self._has_logged)

    def is_guarded(self, value: object) -> bool:
        return not self.restores_arguments and id(value) in self._world.outside.guarded

    def may_restore(self, container: object) -> bool:
        """Tell whether a restore may touch this container."""
        if self.has_barriers:
            return id(container) not in self._world.outside.ids() or any(
                container is each for each in self._owned
            )
        watched = self._last is not None and id(container) in self._last.snapshot.seen
        is_argument = id(container) in self._world.outside.guarded
        return not is_argument and (watched or id(container) not in self._world.outside.ids())

    # Code other than the program's

    @property
    def may_be_exposed(self) -> bool:
        return self.has_owned_objects or not self.has_barriers

    def exposed(self) -> Snapshot:
        """Copy the objects that code outside the program could change, and that a restore would then spoil."""
        if self._watching is None:
            return Snapshot(self._owned)
        outside = self._world.outside.ids()
        return Snapshot(value for value in self._watched() if id(value) in outside)

    def _watched(self) -> list[Any]:
        return [] if self._watching is None else self._watching.objects()

    @contextmanager
    def set_aside(self, roots: list[Any]) -> Iterator[None]:
        """Let a replay have the arguments as the search got them, and afterwards undo what it did to the state."""
        copies = [Snapshot(self._owned), Snapshot(self._watched())]
        copies.append(self.snapshots.take(roots))
        copies.append(Snapshot(self._arguments_at_start.objects()))
        self._at_start.restore()
        self._arguments_at_start.restore()
        try:
            yield
        finally:
            for snapshot in copies:
                snapshot.restore()
