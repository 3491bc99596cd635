"""What a step reads and writes. Two steps whose footprints do not conflict give the same result in either order."""

import weakref
from collections import deque
from collections.abc import Hashable
from types import CellType
from typing import Any, NamedTuple


class _Marker:
    """A place or a part that is no object of the program's."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __str__(self) -> str:
        return self._name


WHOLE = _Marker("all")
"""As a part, this overlaps every other."""
ORDER = _Marker("the order of keys")
WORLD = _Marker("state outside watched code")
"""As a place: files, the memory of C extensions, and the globals of code that is not watched."""
NOTHING = _Marker("nothing")
"""As a place, nobody writes this. To read it makes a step a switch point, and adds no schedule."""

_KEPT = frozenset({dict, list, set, deque, CellType, _Marker})


class Access(NamedTuple):
    """A read or a write of a part of an object, such as a key or an attribute."""

    place: int
    part: Hashable
    is_write: bool

    def conflicts_with(self, other: "Access") -> bool:
        return (
            self.place == other.place
            and (self.is_write or other.is_write)
            and (self.part is WHOLE or other.part is WHOLE or self.part == other.part)
        )


class Places:
    """Gives each object of a run a number of its own. An id would not do, since a later object may get it.

    So an object is kept alive, unless a weak reference can tell when it is gone.
    """

    def __init__(self) -> None:
        self._kept: dict[int, object] = {}
        self._weak: dict[int, tuple[weakref.ref[Any], int]] = {}
        self._classes: list[type] = []
        self.caches: dict[int, tuple[dict[Any, Any], set[Any]]] = {}
        """For each function with a `functools` cache that has been called: the cache, and its keys before that."""
        self.tells_threads_apart = False
        """Whether the program has used a thread's identity, or a value that belongs to one thread."""

    def number(self, thing: object) -> int:
        cls, address = type(thing), id(thing)
        if cls in _KEPT or not cls.__weakrefoffset__:
            self._kept[address] = thing
            return address
        reference, number = self._weak.get(address, (None, 0))
        if reference is None or reference() is not thing:
            self._classes.append(cls)
            self._weak[address] = weakref.ref(thing), (number := -len(self._classes))
        return number

    def holder(self, access: Access) -> object:
        """Return the dict, list, set or cell that an access is to, or None."""
        thing = self._kept.get(access.place)
        return (
            thing
            if type(thing) in _KEPT and type(thing) is not _Marker and access.part is not ORDER
            else None
        )

    def clear(self) -> None:
        self._kept.clear()
        self._weak.clear()

    def describe(self, access: Access) -> str:
        thing = self._kept.get(access.place)
        if isinstance(thing, _Marker):
            return str(thing)
        cls = self._classes[-access.place - 1] if access.place < 0 else type(thing)
        if access.part is WHOLE or access.part is ORDER:
            return f"the {cls.__name__}"
        return access.part if isinstance(access.part, str) else f"[{access.part!r}] of the {cls.__name__}"


class Footprint:
    """The accesses of one step."""

    __slots__ = ("accesses", "is_everything", "places")

    def __init__(self, places: Places) -> None:
        self.places = places
        self.accesses: list[Access] = []
        self.is_everything = False
        """Whether it may touch anything, and so conflicts with every step."""

    def __bool__(self) -> bool:
        return bool(self.accesses) or self.is_everything

    def add(self, thing: object, part: Hashable, is_write: bool) -> None:
        self.accesses.append(tuple.__new__(Access, (self.places.number(thing), part, is_write)))

    def read(self, thing: object, part: Hashable = WHOLE) -> None:
        self.add(thing, part, False)

    def write(self, thing: object, part: Hashable = WHOLE) -> None:
        self.add(thing, part, True)

    def include(self, other: "Footprint") -> None:
        self.accesses += other.accesses
        self.is_everything |= other.is_everything

    def writes_other_than(self, place: int | None) -> bool:
        for access in self.accesses:
            if access.is_write and access.place != place:
                return True
        return self.is_everything

    def conflicts_with(self, other: "Footprint") -> bool:
        if self.is_everything or other.is_everything:
            return True
        for mine in self.accesses:
            for theirs in other.accesses:
                if mine.place == theirs.place and mine.conflicts_with(theirs):
                    return True
        return False
