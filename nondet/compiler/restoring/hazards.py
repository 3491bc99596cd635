"""Things that hold on to the program's objects, and that putting those back in place would mislead."""

from collections.abc import Callable, Sequence
from itertools import islice
from types import FrameType, GeneratorType
from typing import Any

from nondet.base.cpython import CachedFunction, held_by
from nondet.base.formatting import name_of
from nondet.base.plain import is_plain
from nondet.compiler.restoring.mutability import is_iterator, special_method
from nondet.compiler.restoring.snapshot import Snapshot, Snapshots
from nondet.compiler.translation.syntax import Unresumable
from nondet.engine.calls import is_body
from nondet.engine.streams import Stream

_FRAGILE_ITERATORS = ("dict_", "set_", "odict_", "_deque_")


class CacheWatch:
    """Notices a cache that has taken a mutable object of the program's for a key.

    Under replay each run has a new object, and so misses. Here the same one would hit, in any state.
    """

    def __init__(self, caches: Sequence[Any], snapshots: Snapshots) -> None:
        self._misses = {cache: cache.cache_info().misses for cache in caches}
        self._snapshots = snapshots
        self._classes: set[type] = {list, dict, set}
        self._culprit: Any = None

    def note(self, snapshot: Snapshot) -> None:
        """Look at the keys that have come since this snapshot was taken."""
        for cls in {type(value) for value, _, _ in snapshot.copies} - self._classes:
            self._classes.add(cls)
            members = [member for base in cls.__mro__ for member in vars(base).values()]
            for member in (member.fget if type(member) is property else member for member in members):
                if type(member) is CachedFunction:
                    self._misses.setdefault(member, 0)
        for cache, before in self._misses.items():
            if (new := cache.cache_info().misses - before) and self._has_new_key_in(
                cache, abs(new), snapshot
            ):
                self._culprit = cache

    def _has_new_key_in(self, cache: Any, count: int, snapshot: Snapshot) -> bool:
        tables = [part for part in held_by(cache) if type(part) is dict]
        keys = tuple(key for table in tables for key in islice(reversed(table), count))
        mutable = {id(value) for value, _, _ in snapshot.copies}
        pending: list[Any] = [keys]
        for value in pending:
            for part in self._snapshots.frontier(value):
                if id(part) in mutable:
                    return True
                pending += [part] if isinstance(part, tuple | frozenset) else []
        return False

    def check(self) -> None:
        """Raise if a cache has been found to do that. This comes between nodes."""
        if self._culprit is not None:
            raise Unresumable(
                f"the cache of {name_of(self._culprit)} has an object of the program's for a key",
                fix="Pass that function immutable values",
            )
        for cache in self._misses:
            self._misses[cache] = cache.cache_info().misses


def check_iterator(iterator: Any, is_state: Callable[[object], bool]) -> None:
    """Refuse an iterator of options that is part way through a dict, set or deque, which a restore would derail.

    `is_state` tells whether a container may be restored.
    """
    pending, seen = [iterator], set()
    for value in pending:
        cls = type(value)
        if id(value) in seen or not (cls is FrameType or is_iterator(cls) or value is iterator):
            continue
        seen.add(id(value))
        parts = held_by(value)
        if cls.__name__.startswith(_FRAGILE_ITERATORS):
            if any(special_method(type(part), "clear") and is_state(part) for part in parts):
                raise Unresumable(
                    "an iterator of options goes over a dict, set or deque that may change",
                    fix="Loop over a list of it",
                )
        elif cls.__module__ in ("builtins", "itertools"):
            # `zip`, `map` and `product` keep their iterators in a tuple.
            pending += [
                inner for part in parts if type(part) is tuple and len(part) < 16 for inner in part
            ] + parts
        elif not cls.__module__.startswith("nondet."):
            pending += [inner for part in parts if type(part) is dict for inner in part.values()] + parts


def check_read_at_once(stream: Stream, options: Sequence[Any]) -> None:
    """Refuse options that a plug-in has read to the end, if reading a later one may have changed an earlier one."""
    mutable = [option for option in options if not is_plain(option)]
    is_reused = is_body(stream.iterator) and len(set(map(id, mutable))) < len(mutable)
    has_closures = any(
        getattr(option, "__closure__", None) or type(option) is GeneratorType for option in mutable
    )
    if is_reused or has_closures or not stream.owner.trusted:
        raise Unresumable(
            "its options cannot all be read before the first is tried", fix="Give choice a list"
        )
