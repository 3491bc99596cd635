"""Copy all that some values reach, so as to find out later what has changed."""

import sys
from collections.abc import Container, Iterable
from operator import call, is_
from typing import Any, NamedTuple

from nondet.compiler.mutability import (
    Immutable,
    Layer,
    Restorable,
    Unrestorable,
    is_shared_by_name,
    mutability,
)
from nondet.compiler.trail import Undo, difference, overwriting
from nondet.plain import ATOMS

are_atoms = ATOMS.issuperset
_SHORT_FRONTIER = 8


class Refusal(Exception):
    """A snapshot has met an object that it cannot restore."""

    def __init__(self, reason: Unrestorable) -> None:
        super().__init__(reason.what)
        self.reason = reason


class Snapshot:
    """The contents of each layer of some objects, at one moment."""

    __slots__ = ("copies", "seen")

    def __init__(self, objects: Iterable[Any] = ()) -> None:
        """The objects must be restorable. What they hold is not followed."""
        # Each is an object, a layer and its contents. They are bare tuples, since they are made at every choice.
        self.copies: list[tuple[Any, Layer, list[Any]]] = []
        self.seen: set[int] = set()
        """The ids of all that was looked at."""
        for value in objects:
            kind = mutability(type(value))
            assert type(kind) is Restorable
            self.copies += [(value, layer, layer.read(value)) for layer in kind.layers]

    def objects(self) -> list[Any]:
        return list({id(value): value for value, _, _ in self.copies}.values())

    def changes(self) -> list[Undo]:
        """Return the undos of what has changed since."""
        return [
            difference(value, layer, before, now)
            for value, layer, before in self.copies
            if len(now := layer.read(value)) != len(before) or not all(map(is_, now, before))
        ]

    def overwrites(self) -> list[Undo]:
        """Return undos that bring back these contents, whatever changes from now on."""
        return [overwriting(*copy) for copy in self.copies]

    def restore(self) -> None:
        for undo in self.changes():
            call(*undo)


class _Known(NamedTuple):
    """An immutable value, which is held so that its id is not used again, and its frontier."""

    value: Any
    frontier: tuple[Any, ...]


class Snapshots:
    """Takes one search's snapshots, in time that does not grow with the immutable data that it has seen before."""

    def __init__(self, fixed: set[int], guarded: Container[int]) -> None:
        """Objects that are `fixed` are no state. Containers that are `guarded` count as immutable."""
        self._fixed, self._guarded = fixed, guarded
        self._known: dict[int, _Known] = {}
        self._sweep_at = 4096
        self._tuples: set[type] = {tuple, frozenset}
        """These, and the named tuples that have been seen so far."""
        self._kinds: dict[type, Any] = {}

    def take(self, pending: list[Any], already: Container[int] = ()) -> Snapshot:
        """Copy what the values reach, less what is `already` in another snapshot. This adds to `pending`."""
        snapshot = Snapshot()
        copies, seen, fixed, guarded, kinds = (
            snapshot.copies,
            snapshot.seen,
            self._fixed,
            self._guarded,
            self._kinds,
        )
        for value in pending:
            if (cls := type(value)) in ATOMS or (key := id(value)) in seen or key in fixed or key in already:
                continue
            seen.add(key)
            kind = kinds.get(cls) or kinds.setdefault(cls, mutability(cls))
            if type(kind) is Immutable or key in guarded:
                pending += self.frontier(value)
            elif cls is not list and cls is not dict and self.is_fixed(value):
                continue
            elif type(kind) is Unrestorable:
                raise Refusal(kind)
            else:
                for layer in kind.layers:
                    copies.append((value, layer, contents := layer.read(value)))
                    if len(contents) < 6 or not are_atoms(map(type, contents)):
                        pending += contents
        return snapshot

    def stop_guarding(self) -> None:
        self._guarded = ()
        self._known.clear()

    def is_fixed(self, value: Any) -> bool:
        if id(value) not in self._fixed and is_shared_by_name(value):
            self._fixed.add(id(value))
        return id(value) in self._fixed

    def _parts(self, value: Any) -> list[Any] | None:
        """Return what an immutable value holds, less atoms. Return None for any other value."""
        kind = mutability(type(value))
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
