"""What a `for` loop with a yield goes over: a length and items by index, so that its position is a number.

A view reads its source as late as Python's iterator would, so a list that changes meanwhile acts the same.
"""

import gc
import operator
from collections import OrderedDict, UserList, deque
from collections.abc import Iterable, Iterator, MappingView
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from nondet.base.locations import caller
from nondet.compiler.translation.syntax import Unresumable
from nondet.engine.options import INDEXED, indexed
from nondet.engine.points import ENDLESS

_OWN_WAYS = frozenset({"__iter__", "__len__", "__getitem__"})
_DICT_VIEWS: Any = (type({}.keys()), type({}.values()), type({}.items()))


def view(iterable: Any) -> Any:
    cls = type(iterable)
    if cls in INDEXED:
        return iterable[:ENDLESS] if cls is range else iterable  # Beyond that, `len` overflows.
    if isinstance(iterable, tuple | frozenset) and cls.__iter__ in (tuple.__iter__, frozenset.__iter__):
        return tuple(iterable)
    if cls in (bytearray, UserList) or (isinstance(iterable, list) and not _OWN_WAYS & _defined_by(cls)):
        return iterable
    if cls in (set, deque):
        return _Fixed(iterable, tuple(iterable))
    if isinstance(iterable, dict) and cls.__module__ in ("builtins", "collections"):
        iterable = iterable.keys()
    if isinstance(iterable, _DICT_VIEWS):
        [source] = gc.get_referents(iterable)
        return _Entries(
            source, tuple(source), [isinstance(iterable, kind) for kind in _DICT_VIEWS].index(True)
        )
    listed = indexed(iterable) if isinstance(iterable, type) else None  # The class may be an enum.
    return listed or _Live(iter(iterable))


def _defined_by(cls: type) -> set[str]:
    return {name for base in cls.__mro__ if base.__module__ != "builtins" for name in vars(base)}


def backwards(iterable: Any) -> Any:
    if type(iterable) is list:
        return _Backwards(iterable, len(iterable))
    if type(iterable) in INDEXED:
        return view(iterable[::-1])
    iterator, forwards = reversed(iterable), view(iterable)
    return _Backwards(forwards, len(forwards)) if type(forwards) is not _Live else _Live(iterator)


def listed(iterator: Iterator[Any]) -> Any:
    """Read one of itertools' combinators, which have copied their input, unless it is very long."""
    items = tuple(islice(iterator, 100_000))
    return items if len(items) < 100_000 else _Live(chain(items, iterator))


def steady(iterable: Any) -> Any:
    unsteady = isinstance(iterable, (dict, set, frozenset, deque, MappingView))
    return tuple(iterable) if unsteady else iterable


def no_dict(source: object) -> None:
    """A view could not tell that a key was removed and put back, as a dict's own iterator may."""
    if isinstance(source, dict):
        raise _changed()


def _changed() -> Unresumable:
    return Unresumable("a container changed while a loop went over it", caller())


@dataclass(frozen=True, slots=True)
class _Fixed:
    """A collection's items as they were when a loop began, for as long as it has not changed."""

    source: Any
    items: tuple[Any, ...]

    def __len__(self) -> int:
        if len(self.source) != len(self.items):
            raise _changed()
        return len(self.items)

    def __getitem__(self, index: int) -> Any:
        source, item = self.source, self.items[index]
        if not (item in source if type(source) is set else source[index] is item):
            raise _changed()
        return item


@dataclass(frozen=True, slots=True)
class _Entries:
    """A dict's keys, values or items by position."""

    source: dict[Any, Any]
    keys: tuple[Any, ...]
    part: int
    """0 for the keys, 1 for the values, and 2 for the items."""

    def __len__(self) -> int:
        source, keys = self.source, self.keys
        # A new key goes to the end, so this sees one that has taken another's place.
        if len(source) != len(keys) or (keys and next(reversed(source)) is not keys[-1]):
            raise _changed()
        if isinstance(source, OrderedDict) and not all(map(operator.is_, source, keys)):
            raise _changed()
        return len(keys)

    def __getitem__(self, index: int) -> Any:
        key = self.keys[index]
        if key not in self.source:
            raise _changed()
        return key if self.part == 0 else self.source[key] if self.part == 1 else (key, self.source[key])


@dataclass(frozen=True, slots=True)
class _Backwards:
    """What `reversed` gives, by position."""

    source: Any
    size: int

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> Any:
        if self.size - index > len(self.source):
            raise _changed()
        return self.source[self.size - 1 - index]


@dataclass(frozen=True, slots=True)
class Numbered:
    """What `enumerate` gives, by position."""

    source: Any
    start: int = 0

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: int) -> Any:
        return operator.index(self.start) + index, self.source[index]


@dataclass(frozen=True, slots=True)
class _Zipped:
    """What `zip` gives, by position."""

    sources: tuple[Any, ...]
    strict: bool

    def __len__(self) -> int:
        if not self.strict:
            return min(map(len, self.sources), default=0)
        return max(map(len, self.sources), default=0)

    def __getitem__(self, index: int) -> Any:
        try:
            return tuple([source[index] for source in self.sources])
        except IndexError:
            raise Unresumable("zip's arguments differ in length", caller()) from None


def zipped(*sources: Any, strict: bool = False) -> Any:
    if any(map(is_live, sources)):
        raise Unresumable("a loop with a yield goes over a live iterator", caller())
    return _Zipped(sources, strict)


def is_live(source: Any) -> bool:
    return type(source) is _Live or (type(source) is Numbered and is_live(source.source))


class _Live:
    """Any other iterator. A loop asks the length once a round, and that reads it. It has no snapshot."""

    def __init__(self, iterator: Iterator[Any]) -> None:
        self.iterator, self.count = iterator, 0

    def __len__(self) -> int:
        for self.item in self.iterator:  # noqa: B020
            self.count += 1
            break
        return self.count

    def __getitem__(self, index: int) -> Any:
        return self.item


def views(iterables: Iterable[Any]) -> list[Any]:
    return list(map(view, iterables))
