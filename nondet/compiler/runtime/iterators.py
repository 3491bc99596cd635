"""Iterators cannot be put back. So each is either used up within its node, or read by the engine as options."""

import enum
import itertools
import sys
from collections import Counter, deque
from collections.abc import Container, Iterator, Sequence
from typing import Any

from nondet.base.classes import KINDS, Kind
from nondet.base.cpython import held_by
from nondet.base.errors import Failure
from nondet.compiler.proof.survey import Survey
from nondet.compiler.unproved import BetweenNodes, Site, Unproved
from nondet.engine.context import Context
from nondet.engine.options import INDEXED, check_pickable, indexed, iterate
from nondet.engine.streams import END, Stream

_COMBINATORS = (
    itertools.combinations,
    itertools.combinations_with_replacement,
    itertools.permutations,
    itertools.product,
)
_MOST_LISTED = 100_000


class Once:
    """An iterator that refuses to go on in any node but the one that has made it."""

    __slots__ = ("_context", "_iterator", "_node", "_site")

    def __init__(self, site: Site, iterator: Iterator[Any], context: Context) -> None:
        self._site, self._iterator, self._context = site, iterator, context
        self._node: tuple[int, int] | None = context.nodes, context.replayed

    def _check(self) -> None:
        if self._node != (self._context.nodes, self._context.replayed):
            raise self._site.refuse("it keeps an iterator from one choice to another")

    def __iter__(self) -> "Once":
        return self

    def __next__(self) -> Any:
        self._check()
        return next(self._iterator)

    def hand_over(self) -> Iterator[Any]:
        self._check()
        self._node = None
        return self._iterator


class Options(Stream):
    """The options of a choice that come from an iterator. It is read only with the state as it was there."""

    __slots__ = ("_site", "_trail", "fixed", "taken")
    fixed: Container[int] | None
    """The ids of the dicts that never change, if any other may."""
    taken: int
    """The index of the last option that a loop over it has got."""

    def __init__(self, site: Site, iterator: Iterator[Any], context: Context, trail: list[Any]) -> None:
        super().__init__(iterator, context.streams)
        context.streams.of_run.pop(self, None)  # It has no clean-up, and does not end with a run.
        self._site, self._trail = site, trail

    def seek(self, index: int) -> Any:
        mark = len(self._trail)
        try:
            if index == self.index + 1 and self.owner.budget.deadline is None:
                self.value, self.index = next(self.iterator, END), index
            else:
                super().seek(index)
        except (Exception, Failure, Unproved) as trouble:
            raise BetweenNodes("an iterator of options has been cut short", self._site.location) from trouble
        if len(self._trail) > mark:
            raise BetweenNodes("an iterator of options changes an object", self._site.location)
        if self.fixed is not None and not all(
            id(each) in self.fixed for each in _dicts_read_by(self.iterator)
        ):
            # Undoing a change may move the keys within a dict, and so make an iterator skip some.
            raise BetweenNodes("its options are read lazily from a dict that may change", self._site.location)
        return self.value

    def starting_at(self, index: int) -> Iterator[Any]:
        while (value := self.seek(index)) is not END:
            self.taken = index
            yield value
            index += 1

    def __iter__(self) -> Iterator[Any]:
        return self.starting_at(0)


def _dicts_read_by(iterator: object) -> Iterator[object]:
    pending, seen = [iterator], set()
    for each in pending:
        if id(each) not in seen:
            seen.add(id(each))
            parts = held_by(each)
            if type(each).__name__.startswith("dict_"):
                yield from (part for part in parts if isinstance(part, dict))
            is_list_of_sources = type(each) in (zip, map, itertools.zip_longest)
            pending += [
                part
                for part in parts
                if hasattr(type(part), "__next__") or (is_list_of_sources and type(part) is tuple)
            ]


class _DictView:
    """The keys, values or items of a dict, for a loop within which its values may change."""

    def __init__(self, site: Site, mapping: Any, kind: type) -> None:
        self._site, self._mapping, self._keys, self._kind = site, mapping, tuple(mapping), kind.__name__

    def __len__(self) -> int:
        if len(self._mapping) != len(self._keys) or (type(self._mapping) is Counter and self._has_new_keys()):
            raise self._site.refuse("a dict changes its keys under a loop")
        return len(self._keys)

    def _has_new_keys(self) -> bool:
        """The operators of a `Counter` can both add keys and delete them."""
        return tuple(self._mapping) != self._keys

    def __getitem__(self, index: int) -> Any:
        key = self._keys[index]
        if self._kind.endswith("_items"):
            return key, self._mapping[key]
        return self._mapping[key] if self._kind.endswith("_values") else key


class Iterators:
    """What written code calls to deal with the iterables of one search."""

    def __init__(
        self,
        survey: Survey,
        context: Context,
        trail: list[Any],
        may_change_dicts: bool,
        may_delete_keys: bool,
    ) -> None:
        self._outside, self._context, self._trail = survey.objects, context, trail
        self._may_change_dicts, self._may_delete_keys = may_change_dicts, may_delete_keys

    def once(self, site: Site, value: Any) -> Any:
        return Once(site, value, self._context) if isinstance(value, Iterator) else value

    def listed(self, site: Site, given: Any, is_pick: bool) -> Sequence[Any] | Options:
        """Return a choice's options, which are false if there are none."""
        if is_pick:
            check_pickable(given)
        if (options := indexed(given)) is not None:
            return options
        iterator = given.hand_over() if type(given) is Once else iterate(given)
        stream = Options(site, iterator, self._context, self._trail)
        stream.fixed = self._outside if self._may_change_dicts else None
        try:
            return () if stream.seek(0) is END else stream
        except BetweenNodes as doubt:
            raise Unproved(doubt.reason, doubt.location) from doubt.__cause__

    def view(self, site: Site, iterable: Any) -> Any:
        """Return something with a length and indices, for a loop that has a choice in it."""
        cls = type(iterable)
        if cls in INDEXED or cls is bytearray:
            return iterable
        is_view = KINDS.get(cls) is Kind.VIEW
        owner = held_by(iterable)[0] if is_view else iterable
        # A set that a loop goes over is never changed, since that would show its order.
        is_fixed = id(owner) in self._outside and (is_view or isinstance(iterable, dict | deque))
        if is_fixed or cls in (set, frozenset) or isinstance(iterable, enum.EnumType | tuple):
            return tuple(iterable)
        if isinstance(owner, dict) and not self._may_delete_keys:
            return _DictView(site, owner, cls)
        if cls is itertools.count and "," not in repr(iterable) and type(start := next(iterable)) is int:
            return range(start, sys.maxsize)  # Any step but the whole number 1 would have been shown.
        if (
            cls in _COMBINATORS
            and len(items := tuple(itertools.islice(iterable, _MOST_LISTED))) < _MOST_LISTED
        ):
            return items
        raise site.refuse(f"a loop with a yield in it goes over a {cls.__name__}, which cannot go back")

    def reversible(self, site: Site, items: Any) -> Any:
        reversed(items)
        return self.view(site, items)
