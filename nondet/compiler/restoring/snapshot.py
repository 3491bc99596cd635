"""Copy all that some values reach, so as to find out later what has changed."""

import sys
from collections.abc import Container, Iterable
from operator import call, is_
from typing import Any, NamedTuple

from nondet.base.classes import ATOMS
from nondet.base.cpython import held_by
from nondet.base.layers import KEYED, Layer
from nondet.compiler.restoring.mutability import (
    Immutable,
    Mutability,
    Restorable,
    Unrestorable,
    is_shared_by_name,
    mutability,
)
from nondet.compiler.restoring.trail import Undo, difference, layer_of, overwriting, refilling, target_of

are_atoms = ATOMS.issuperset
_SHORT_FRONTIER = 8
_ATOMS_AND_TUPLES = ATOMS | {tuple}


class Refusal(Exception):
    """A snapshot has met an object that it cannot restore."""

    def __init__(self, reason: Unrestorable) -> None:
        super().__init__(reason.what)
        self.reason = reason


class Snapshot:
    """The contents of each layer of some objects, at one moment."""

    __slots__ = ("copies", "has_value_hashes", "seen")

    def __init__(self, objects: Iterable[Any] = ()) -> None:
        """The objects must be restorable. What they hold is not followed."""
        # Each is an object, a layer and its contents. They are bare tuples, since they are made at every choice.
        self.copies: list[tuple[Any, Layer, list[Any]]] = []
        self.seen: set[int] = set()
        """The ids of all that was looked at."""
        self.has_value_hashes = False
        for value in objects:
            kind = mutability(type(value))
            restorable = kind.thawed if type(kind) is Immutable else kind
            assert type(restorable) is Restorable
            self.has_value_hashes |= restorable.hashes_by_value
            self.copies += [(value, layer, layer.read(value)) for layer in restorable.layers]

    def __add__(self, other: "Snapshot") -> "Snapshot":
        both = Snapshot()
        both.copies = self.copies + other.copies
        both.has_value_hashes = self.has_value_hashes or other.has_value_hashes
        return both

    def objects(self) -> list[Any]:
        return list({id(value): value for value, _, _ in self.copies}.values())

    def changes(self) -> list[Undo]:
        """Return the undos of what has changed since."""
        undos = [
            difference(value, layer, before, now)
            for value, layer, before in self.copies
            if len(now := layer.read(value)) != len(before) or not all(map(is_, now, before))
        ]
        return self._rehashing(undos) if self.has_value_hashes and undos else undos

    def overwrites(self) -> list[Undo]:
        """Return undos that bring back these contents, whatever changes from now on."""
        undos = [overwriting(*copy) for copy in self.copies]
        return self._rehashing(undos) if self.has_value_hashes else undos

    def _rehashing(self, undos: list[Undo]) -> list[Undo]:
        """Fill sets and dicts only once their keys are right. That takes a step at each end, for undo and for redo."""
        keyed = [copy for copy in self.copies if _has_objects_for_keys(*copy)]
        ids = {id(value) for value, _, _ in keyed}
        others = [undo for undo in undos if id(target_of(undo)) not in ids or layer_of(undo) not in KEYED]
        nows = [refilling(value, layer, layer.read(value)) for value, layer, _ in keyed]
        return [*(refilling(*copy) for copy in keyed), *others, *nows]

    def restore(self) -> None:
        for undo in reversed(self.changes()):
            call(*undo)


def _has_objects_for_keys(container: Any, layer: Layer, before: list[Any]) -> bool:
    if layer not in KEYED:
        return False
    return not are_atoms(map(type, before[: len(before) // layer.columns]))


def _is_flat(items: list[Any]) -> bool:
    """Tell at the speed of C whether a container holds only atoms, and a few levels of tuples of them."""
    for _ in range(3):
        classes = set(map(type, items))
        if classes <= ATOMS:
            return True
        if not classes <= _ATOMS_AND_TUPLES:
            return False
        size, items = len(items), held_by(*items)
        if len(items) > 8 * size:  # Long tuples are better remembered than looked at each time.
            return False
    return False


class _Known(NamedTuple):
    """An immutable value, which is held so that its id is not used again, and its frontier."""

    value: Any
    frontier: tuple[Any, ...]


class Snapshots:
    """Takes one search's snapshots, in time that does not grow with the immutable data that it has seen before."""

    def __init__(self, fixed: set[int], guarded: Container[int], thaws: bool = False) -> None:
        """Objects that are `fixed` are no state. Containers that are `guarded` count as immutable.

        If the program `thaws` frozen dataclasses, they count as restorable.
        """
        self._fixed, self._guarded, self._thaws = fixed, guarded, thaws
        self._known: dict[int, _Known] = {}
        self._sweep_at = 4096
        self._tuples: set[type] = {tuple, frozenset}
        """These, and the named tuples that have been seen so far."""
        self._kinds: dict[type, Any] = {}

    def take(self, pending: list[Any], already: Container[int] = ()) -> Snapshot:
        """Copy what the values reach, less what is `already` in another snapshot. This adds to `pending`."""
        snapshot = Snapshot()
        copies, seen = snapshot.copies, snapshot.seen
        fixed, guarded, kinds = self._fixed, self._guarded, self._kinds
        for value in pending:
            if (cls := type(value)) in ATOMS or (key := id(value)) in seen or key in fixed or key in already:
                continue
            seen.add(key)
            kind: Any = kinds.get(cls) or self.kind_of(cls)
            if type(kind) is Immutable or key in guarded:
                pending += self.frontier(value)
            elif cls is not list and cls is not dict and self.is_fixed(value):
                continue
            elif type(kind) is Unrestorable:
                raise Refusal(kind)
            else:
                snapshot.has_value_hashes |= kind.hashes_by_value
                for layer in kind.layers:
                    copies.append((value, layer, contents := layer.read(value)))
                    if len(contents) < 6 or not _is_flat(contents):
                        pending += contents
        return snapshot

    def kind_of(self, cls: type) -> Mutability:
        if cls not in self._kinds:
            kind = mutability(cls)
            self._kinds[cls] = (self._thaws and type(kind) is Immutable and kind.thawed) or kind
        return self._kinds[cls]  # type: ignore[no-any-return]

    def stop_guarding(self) -> None:
        self._guarded = ()
        self._known.clear()

    def is_fixed(self, value: Any) -> bool:
        if id(value) not in self._fixed and is_shared_by_name(value):
            self._fixed.add(id(value))
        return id(value) in self._fixed

    def _parts(self, value: Any) -> list[Any] | None:
        """Return what an immutable value holds, less atoms. Return None for any other value."""
        kind = self.kind_of(type(value))
        if type(kind) is Immutable:
            parts = kind.parts(value)
            if (
                kind.parts is tuple.__iter__
                and type(value).__iter__ is tuple.__iter__
                and type(value).__len__ is tuple.__len__
            ):
                self._tuples.add(type(value))
        elif id(value) in self._guarded and type(kind) is Restorable:
            parts = [part for layer in kind.layers for part in layer.read(value)]
        else:
            return None
        return [part for part in parts if type(part) not in ATOMS and id(part) not in self._fixed]

    def is_small_data(self, value: Any) -> bool:
        """Tell at a glance whether a value is a few levels of short tuples and frozensets, over atoms."""
        tuples = self._tuples
        if type(value) not in tuples or len(value) > 32:
            return False
        for part in value:
            if type(part) in ATOMS:
                continue
            if type(part) not in tuples or len(part) > 32:
                return False
            if not are_atoms(map(type, part)) and not all(
                type(inner) in ATOMS
                or (type(inner) in tuples and len(inner) <= 8 and are_atoms(map(type, inner)))
                for inner in part
            ):
                return False
        return True

    def frontier(self, value: Any) -> tuple[Any, ...]:
        """Return the nearest things that may change, of all that an immutable value reaches.

        Where there are many, an immutable part stands in for its own, so that a long chain takes linear space.
        """
        if id(value) not in self._known and self.is_small_data(value):
            return ()
        known = self._known
        if id(value) not in known:
            if len(known) > self._sweep_at:
                self._sweep()
            self._learn(value)
        return known[id(value)].frontier

    def _learn(self, top: Any) -> None:
        """Find the frontier of a value, after those of its immutable parts. Chains may be very long."""
        known, entered = self._known, {id(top)}
        parts = self._parts(top) or []
        path = [(top, parts, iter(parts))]
        while path:
            value, parts, unseen = path[-1]
            for part in unseen:
                if (
                    id(part) not in known
                    and id(part) not in entered
                    and (inner := self._parts(part)) is not None
                ):
                    entered.add(id(part))
                    path.append((part, inner, iter(inner)))
                    break
            else:
                path.pop()
                known[id(value)] = _Known(value, self._joined(parts))

    def _joined(self, parts: list[Any]) -> tuple[Any, ...]:
        nearest: dict[int, Any] = {}
        for part in parts:
            inner = self._known.get(id(part))
            for item in inner.frontier if inner and len(inner.frontier) <= _SHORT_FRONTIER else (part,):
                nearest[id(item)] = item
        return tuple(nearest.values())

    def _sweep(self) -> None:
        """Forget what only this table holds. Holders come after what they hold, so chains go in one pass."""
        known = self._known
        known[0] = _Known([], ())
        alone = sys.getrefcount(known[0].value)
        for key in reversed(list(known)):
            if sys.getrefcount(known[key].value) <= alone:
                del known[key]
        self._sweep_at = max(4096, 2 * len(known))
