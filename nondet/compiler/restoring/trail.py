"""The log of how to undo each change, which is the one way in which state is put back.

Branches share their objects, since copying them at each choice would cost more than replay does. So before a choice
can try its next option, every change since that choice has to be taken back. Prolog's answer is the trail: log the
undo of each change, note the log's length at a choice, and pop back to that length.

That serves only a depth-first search, where the state to go back to is always an ancestor of the present one. A
strategy with a queue jumps between branches. So applying an undo can also give the undo of that, and a stretch of
the log that a waiting choice needs is kept as the way forward again. The trail can then move between any two
states that it has seen, through their common ancestor, in memory that grows only with what changed.

The invariant is that applying the undos from the end down to a version's length gives exactly the objects of that
version. It breaks if any change is made without its undo, which `survey` and `state` are there to rule out.

An *undo* is a function and its arguments, in a bare tuple that generated code applies with `operator.call`.
"""

from collections import deque
from collections.abc import Callable
from itertools import compress, count
from operator import call, delitem, is_not, setitem
from typing import Any, NamedTuple, TypeAlias

from nondet.base.layers import SET, Layer

Undo: TypeAlias = tuple[Any, ...]


class Edit(NamedTuple):
    """A slice of one column of a layer, and what to put in its place."""

    column: int
    start: int
    stop: int | None
    items: list[Any]


def _columns(layer: Layer, items: list[Any]) -> list[list[Any]]:
    return [items] if layer.columns == 1 else [items[: len(items) // 2], items[len(items) // 2 :]]


def _patch(target: Any, layer: Layer, edits: list[Edit]) -> None:
    columns = _columns(layer, layer.read(target))
    for column, start, stop, items in edits:
        columns[column][start:stop] = items
    layer.write(target, [item for column in columns for item in column] if len(columns) > 1 else columns[0])


def _patch_set(target: set[Any], surplus: list[Any], missing: list[Any]) -> None:
    set.difference_update(target, surplus)
    set.update(target, missing)


def overwriting(target: Any, layer: Layer, before: list[Any]) -> Undo:
    """Return the undo that gives a layer these contents, whatever happens to it meanwhile."""
    return _overwrite, target, layer, before


def _overwrite(target: Any, layer: Layer, contents: list[Any]) -> None:
    layer.write(target, contents)


def refilling(target: Any, layer: Layer, contents: list[Any]) -> Undo:
    """Like `overwriting`, for a set or dict whose keys may have other hashes. It never looks a key up."""
    return _refill, target, layer, contents


def _refill(target: Any, layer: Layer, contents: list[Any]) -> None:
    layer.write(target, contents)


def difference(target: Any, layer: Layer, before: list[Any], now: list[Any]) -> Undo:
    """Return a small undo that takes a layer from its contents now to those before."""
    if layer is SET:
        # Members are compared by identity, since one may have been replaced by another that is equal.
        old, new = set(map(id, before)), set(map(id, now))
        surplus, missing = (
            list(compress(members, map(only.__contains__, map(id, members)))) if only else []
            for members, only in ((now, new - old), (before, old - new))
        )
        return _patch_set, target, surplus, missing
    if len(before) <= 16:
        return overwriting(target, layer, before)
    pairs = zip(_columns(layer, before), _columns(layer, now), strict=True)
    return (
        _patch,
        target,
        layer,
        [edit for column, pair in enumerate(pairs) for edit in _edits(column, *pair)],
    )


def target_of(undo: Undo) -> Any:
    return undo[1]


def layer_of(undo: Undo) -> Layer:
    """Return the layer that an undo from `difference` or `overwriting` is for."""
    layer: Layer = SET if undo[0] is _patch_set else undo[2]
    return layer


def _edits(column: int, before: list[Any], now: list[Any]) -> list[Edit]:
    """Replace either single items and the end, or the one stretch that differs, whichever is smaller."""
    shared = min(len(before), len(now))
    changed = list(compress(count(), map(is_not, before, now)))
    start = changed[0] if changed else shared
    same_end = next(compress(count(), map(is_not, reversed(before), reversed(now))), shared)
    same_end = min(same_end, shared - start)
    stretch = Edit(column, start, len(now) - same_end, before[start : len(before) - same_end])
    if len(stretch.items) <= 16 * len(changed) + len(before) - shared:
        return [stretch]
    singles = [Edit(column, index, index + 1, [before[index]]) for index in changed]
    return [*singles, Edit(column, shared, None, before[shared:])]


def _flip_layer(function: Callable[..., None], target: Any, layer: Layer, change: list[Any]) -> Undo:
    before = layer.read(target)
    function(target, layer, change)
    return difference(target, layer, before, layer.read(target))


def add_attribute(target: Any, name: str, value: Any) -> None:
    setattr(target, name, value)


def notify(callback: Callable[[], None]) -> None:
    """An undo that changes nothing, and tells that those before it are about to be applied."""
    callback()


_INVERSES: dict[Any, Callable[..., Undo]] = {
    _refill: lambda target, layer, contents: (_refill, target, layer, layer.read(target)),
    notify: lambda callback: (notify, callback),
    setitem: lambda target, key, value: (setitem, target, key, target[key]),
    setattr: lambda target, name, value: (setattr, target, name, getattr(target, name)),
    delattr: lambda target, name: (add_attribute, target, name, getattr(target, name)),
    add_attribute: lambda target, name, value: (delattr, target, name),
    list.pop: lambda target, index=-1: (list.insert, target, index % len(target), target[index]),
    list.insert: lambda target, index, value: (list.pop, target, index),
    delitem: lambda target, tail: (list.extend, target, target[tail]),
    list.extend: lambda target, items: (delitem, target, slice(len(target), None)),
    dict.pop: lambda target, key: (dict.__setitem__, target, key, target[key]),
    dict.__setitem__: lambda target, key, value: (dict.pop, target, key),
    set.discard: lambda target, member: (set.add, target, member),
    set.add: lambda target, member: (set.discard, target, member),
    _patch_set: lambda target, surplus, missing: (_patch_set, target, missing, surplus),
    deque.pop: lambda target: (deque.append, target, target[-1]),
    deque.append: lambda target, value: (deque.pop, target),
    deque.popleft: lambda target: (deque.appendleft, target, target[0]),
    deque.appendleft: lambda target, value: (deque.popleft, target),
}
"""For each function that an undo may have, how to make the undo of that, just before it is applied."""


def flip(undo: Undo) -> Undo:
    """Apply an undo, and return what would undo that."""
    function, *arguments = undo
    if function is _patch or function is _overwrite:
        return _flip_layer(*undo)
    inverse = _INVERSES[function](*arguments)
    function(*arguments)
    return inverse


class Version:
    """A state of the program's objects: that of its parent, and the changes in the trail up to `end`."""

    __slots__ = ("depth", "end", "is_kept", "parent", "redo")

    def __init__(self, parent: "Version | None", end: int) -> None:
        self.parent, self.end = parent or self, end
        self.depth: int = 0 if parent is None else parent.depth + 1
        self.is_kept = parent is None
        self.redo: list[Undo] = []
        """While the trail is elsewhere, how to come here from the parent, the last step first."""

    def keep(self) -> None:
        """Make it possible to come back here after the trail has gone to an earlier or another state."""
        version = self
        while not version.is_kept:
            version.is_kept, version = True, version.parent


class Trail:
    """The undos from the start of the search to the present state."""

    def __init__(self) -> None:
        self.undos: list[Undo] = []
        self.start = self._latest = Version(None, 0)

    def version_at(self, mark: int) -> Version:
        """Name the state when the trail had this length. No later state may have been named since."""
        if mark > self._latest.end:
            self._latest = Version(self._latest, mark)
        return self._latest

    def move_to(self, target: Version) -> None:
        undos, version = self.undos, self._latest
        while len(undos) > version.end:
            call(*undos.pop())
        if version is target:
            return
        self._latest, way_down = target, []
        while version is not target:
            if version.depth >= target.depth:
                self._leave(version)
                version = version.parent
            else:
                way_down.append(target)
                target = target.parent
        for version in reversed(way_down):
            undos += map(flip, reversed(version.redo))
            version.redo = []

    def _leave(self, version: Version) -> None:
        for _ in range(version.end - version.parent.end):
            if version.is_kept:
                version.redo.append(flip(self.undos.pop()))
            else:
                call(*self.undos.pop())
