"""Keep a rule's function as it was when the rule was stated.

The function is called only in the search, when a loop's variable has its last value and a list has all its items. To
copy at once all that the function can reach would be slow, would part it from the caches and logs that it shares, and
would break objects that are equal only to themselves. So a snapshot merely notes what each thing holds. When all rules
are stated, the things that have changed are made anew as they were, with the way to them. The invariant is that all
else stays the very same object, and so does the function itself if nothing has changed.

A name that is bound again, as a loop's variable is, plainly means its old value. A change in place could be meant
either way: a list may grow in a loop, or a table be filled after its rule. So a predicate is then asked both ways, and
it is an error if the verdicts differ. A cache that has merely filled up passes that test.

To read a large table again for each of many rules would cost more than the search. So once a budget is spent, a long
container that has kept its length is read only at the end. A change to it is then an error, as its moment is unknown.
"""

from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import wraps
from itertools import chain
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

from nondet.base.errors import UsageError
from nondet.base.formatting import show
from nondet.domains.modelling.rules import FunctionRule, Predicate
from nondet.domains.modelling.values import is_true
from nondet.domains.slips.holders import Contents, holders_among, is_standard, read, remade

_ITEMS_TO_READ, _LONG = 200_000, 50


class _Note(NamedTuple):
    """What a thing held at one moment. It keeps the thing alive, so that its id stays its own."""

    thing: object
    contents: Contents
    holders: list[object]
    """The parts that can change, or that lead to something that can."""


_Snapshot: TypeAlias = dict[int, _Note]


class Snapshots:
    """The snapshots of one model's functions. They share the note on a thing that has not changed."""

    def __init__(self) -> None:
        self._taken: list[tuple[FunctionRule, _Snapshot]] = []
        self._latest: _Snapshot = {}
        self._names = {"__call__"}
        """The names in the functions met so far. Of an object's attributes, only these can be read."""
        self._budget = _ITEMS_TO_READ
        self._trusted: dict[int, _Note] = {}

    def take(self, rule: FunctionRule) -> None:
        known, snapshot = 0, _Snapshot()
        while known < (known := len(self._names)):  # A new name may be that of an attribute passed over.
            pending, snapshot = holders_among([rule.function]), {}
            while pending:
                if id(thing := pending.pop()) not in snapshot:
                    snapshot[id(thing)] = note = self._note_on_trust(thing) or self._note(thing)
                    pending += note.holders
        self._taken.append((rule, snapshot))
        if objects := _equal_only_to_themselves(rule):
            held = (id(it) for note in snapshot.values() for it in chain(*note.contents))
            rule.holds_own_values = not objects.isdisjoint(held)

    def _note_on_trust(self, thing: object) -> _Note | None:
        if self._budget < 0 and (note := self._latest.get(id(thing))) and _has_kept_length(note):
            return self._trusted.setdefault(id(note), note)
        return None

    def _note(self, thing: object) -> _Note:
        contents, note = read(thing, self._names), self._latest.get(id(thing))
        self._budget -= max(map(len, contents))
        if note is None or not note.contents.is_same(contents):
            note = self._latest[id(thing)] = _Note(thing, contents, holders_among(contents.parts))
        return note

    def restore(self) -> None:
        """Give each rule its function as it was."""
        for note in list(self._latest.values()):
            self._note(note.thing)
        for rule, snapshot in self._taken:
            stale = {key: note for key, note in snapshot.items() if note is not self._latest[key]}
            for note in stale.values():
                if id(note) in self._trusted and _has_kept_length(note):
                    raise _changed(rule, note.thing, "is too large to keep track of")
            if stale:
                rule.function = _unambiguous(rule, snapshot, stale)


def _has_kept_length(note: _Note) -> bool:
    return (
        isinstance(note.thing, list | tuple | dict | set)
        and len(note.thing) == max(map(len, note.contents)) > _LONG
    )


def _values_of(rule: FunctionRule) -> Iterator[object]:
    return chain(*[it.given_values for it in rule.operands if not isinstance(it.given_values, range)])


def _equal_only_to_themselves(rule: FunctionRule) -> set[int]:
    kinds: set[Any] = set(map(type, _values_of(rule)))
    kinds = {cls for cls in kinds if cls.__eq__ is object.__eq__ and not is_standard(cls.__module__)}
    kinds -= {cls for cls in kinds if issubclass(cls, Enum)}  # A member is pickled by its name.
    return {id(value) for value in _values_of(rule) if type(value) in kinds} if kinds else set()


def _changed(rule: FunctionRule, thing: object, trouble: str) -> UsageError:
    return UsageError(
        f"this rule's function reads {show(thing)}, which has changed since and {trouble}. Fill it before you "
        "state the rule, or pass what the function needs as a default: lambda value, k=k, taken=list(taken): ...",
        rule.location,
    )


def _unambiguous(rule: FunctionRule, snapshot: _Snapshot, stale: _Snapshot) -> Any:
    rebound = {key: note for key, note in stale.items() if isinstance(note.thing, FunctionType)}
    with_old_names = _as_it_was(rule, snapshot, rebound)
    if not (in_place := [note.thing for key, note in stale.items() if key not in rebound]):
        return with_old_names
    message, location = _changed(rule, in_place[0], "could be meant either way").args[0], rule.location
    if not isinstance(rule, Predicate):
        raise UsageError(message, location)
    with_old_data = _as_it_was(rule, snapshot, stale)

    @wraps(rule.function, ["__name__"], [])
    def both_ways(*values: object) -> bool:
        verdict = is_true(with_old_names(*values))
        with suppress(LookupError, AttributeError):
            if is_true(with_old_data(*values)) == verdict:
                return verdict
        raise UsageError(message, location)

    return both_ways


def _as_it_was(rule: FunctionRule, snapshot: _Snapshot, stale: _Snapshot) -> Any:
    # The function is called with the values themselves, and may compare them by identity with those that it holds.
    made = {id(value): value for value in _values_of(rule)}
    entered, reentered = set(), set()

    def restored(thing: object) -> object:
        if (key := id(thing)) in made or key not in snapshot:
            return made.get(key, thing)
        if key in entered:
            reentered.add(key)
            return thing
        entered.add(key)
        _, contents, holders = snapshot[key]
        is_stale = sum(restored(holder) is not holder for holder in holders) or key in stale
        if is_stale and key in reentered:
            raise _changed(rule, thing, "refers to itself")
        parts = [made.get(id(part), part) for part in contents.parts] if is_stale else ()
        made[key] = remade(thing, contents.keys, parts) if is_stale else thing
        return made[key]

    return restored(rule.function)
