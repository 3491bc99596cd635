"""Find an option in a run that meets a choice again, and check that the choice is the same.

Reading all the options in every run would make a choice of n options cost n squared. So the first
SHORT are always read afresh, and a later plain one is remembered, and checked now and then.

Throughout, `given` is what this run has passed to `choice` or `pick`, and `kind` is which of the two it was.
"""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from nondet.base.classes import ATOMS
from nondet.base.errors import ReplayError, not_repeated
from nondet.base.formatting import show
from nondet.base.outline import fields_of
from nondet.base.plain import agree, is_plain
from nondet.engine.instructions import Pick
from nondet.engine.options import COLLECTIONS, INDEXED, check_pickable, indexed, iterate
from nondet.engine.points import ChoicePoint
from nondet.engine.streams import END, Stream, Streams
from nondet.engine.weights import Weighted

SHORT = 32
_SEQUENCES = (tuple, list)
_SIZED: Any = (set, frozenset, range, str, bytes, *COLLECTIONS)


def describe(point: ChoicePoint) -> str:
    return _describe(point.kind, point.options if point.stream is None else None)


def _describe(kind: type | None, listed: Sequence[Any] | None) -> str:
    name = "pick" if kind is Pick else "choice"
    if listed is None:
        return f"a {name} from an iterator"
    return f"a {name} of {len(listed)} option{'s' * (len(listed) != 1)}, {show(listed)}"


def _other_choice(point: ChoicePoint, kind: type, given: Any) -> ReplayError:
    return not_repeated(describe(point), _describe(kind, indexed(given)))


def _other_value(index: int, before: Any, now: Any) -> ReplayError:
    first, second = (
        f"no option {index}" if v is END else f"{show(v)} as option {index}" for v in (before, now)
    )
    return not_repeated(first, second)


def _equal(before: Sequence[Any], now: Sequence[Any]) -> bool:
    try:
        return before == now
    except Exception:  # Arrays, for one, refuse to be compared like this.
        return False


def _compare(before: Sequence[Any], now: Sequence[Any]) -> None:
    if _equal(before, now):
        return
    for index, old in enumerate(before):
        if index == len(now) or not agree(old, now[index]):
            raise _other_value(index, old, now[index] if index < len(now) else END)


def _is_due_for_check(index: int) -> bool:
    return index < SHORT or index & (index - 1) == 0


class Looks(list[object]):
    """The plain fields of a choice's first options, if those are objects, as the first run saw them.

    Each run makes its own objects, and the program may change them later, so the objects cannot be compared.
    """

    glance: tuple[int, Any] = (-1, None)
    """The index of the option that last passed, and its simplest fields. Runs below it compare only those."""


def looks(point: ChoicePoint) -> Looks | None:
    """Return those of a new choice."""
    options = point.options if point.stream is None else [point.stream.value]
    first = options[0]
    if (type(first) in (tuple, list) and ATOMS.issuperset(map(type, first))) or is_plain(first):
        return None
    return Looks(map(_look, options[:SHORT]))


def _look(value: Any, room: int = 2) -> object:
    if (cls := type(value)) in ATOMS:
        return value
    if not room:
        return cls.__name__
    if issubclass(cls, _SEQUENCES):
        parts = value[:8]
    else:
        fields = getattr(value, "__dict__", None) if cls.__dictoffset__ else fields_of(value)
        parts = [*fields.values()] if fields else [getattr(value, "__qualname__", None)]
    # Classes that a program defines are new in each run, so they go by name.
    if ATOMS.issuperset(map(type, parts)):
        return cls.__name__, parts
    return cls.__name__, [part if type(part) in ATOMS else _look(part, room - 1) for part in parts]


def _looks_as_before(point: ChoicePoint, given: Any, index: int, value: object) -> bool:
    if type(looks := point.saved) is not Looks or index >= len(looks):
        return False
    passed, simplest = looks.glance
    fields = getattr(value, "__dict__", None) if type(value).__dictoffset__ else None
    if passed == index and fields and simplest <= fields.items():
        return True
    if (look := _look(value)) == looks[index]:
        if fields:
            looks.glance = index, {name: part for name, part in fields.items() if type(part) in ATOMS}.items()
        return True
    if look in looks:
        raise _other_order()
    _check_order(looks, indexed(given) or ())
    return False


def _check_order(looks: Looks, options: Sequence[Any]) -> None:
    """Raise if an option now stands at another index. One that merely differs, as by a serial number, is no slip."""
    now = [*map(_look, options)]
    if any(look in now and look != now[index] for index, look in enumerate(looks[: len(now)])):
        raise _other_order()


def _other_order() -> ReplayError:
    return ReplayError(
        "the options of this choice are objects that come in another order in each run, as those of "
        "a set do. Keep them in a list or a dict, or write sorted(objects, key=...)"
    )


def known_option(point: ChoicePoint, kind: type, given: Any, index: int, old: Any, streams: Streams) -> Any:
    """Return this run's option `index`, which an earlier run saw as `old`."""
    if kind is not point.kind:
        raise _other_choice(point, kind, given)
    if kind is Pick:
        check_pickable(given)
    if point.stream is None and isinstance(given, _SIZED):
        if len(given) != len(point.options):
            raise _other_choice(point, kind, given)
        value = given[index] if type(given) in INDEXED else _collected_option(given, index, old)
    elif index >= SHORT and streams.trusted and is_plain(old, lasting=True):
        return old
    else:
        value = Stream(iterate(indexed(given) or given), streams).seek(index)
    if value is not old and (
        value is END or not (_looks_as_before(point, given, index, value) or agree(old, value))
    ):
        raise _other_value(index, old, value)
    return value


def _collected_option(given: Any, index: int, old: Any) -> Any:
    """Return an option of a collection that has no indices, without listing it if `old` will do."""
    looks_unchanged = old in given if isinstance(given, set | frozenset) else not _is_due_for_check(index)
    return old if looks_unchanged and is_plain(old, lasting=True) else (indexed(given) or ())[index]


def next_option(point: ChoicePoint, kind: type, given: Any, index: int, streams: Streams) -> Any:
    """Return this run's option `index`, which no run has taken, of a choice whose options are listed."""
    seen = point.options
    if type(given) is range and kind is point.kind and given == seen:
        return given[index]
    if type(given) is list and kind is point.kind and len(given) <= SHORT and _equal(seen, tuple(given)):
        return given[index]
    value = known_option(point, kind, given, index, seen[index], streams)
    if type(given) is Weighted and given.chances != getattr(seen, "chances", None):
        raise not_repeated("a choice with some weights", "one with other weights")
    if type(point.saved) is Looks and value is not seen[index]:
        if _look((now := indexed(given) or seen)[0]) != point.saved[0]:
            _check_order(point.saved, now)
    elif len(seen) <= SHORT:
        _compare(seen, indexed(given) or seen)
    elif type(given) in INDEXED:
        for before in (0, index - 1):
            if not agree(seen[before], given[before]):
                raise _other_value(before, seen[before], given[before])
    return value


def wants_parking(stream: Stream, index: int) -> bool:
    """Tell whether a stream has gone so far that reading it afresh in each run costs too much."""
    return (
        index >= SHORT
        and not stream.is_parked
        and stream.owner.trusted
        and is_plain(stream.value, lasting=True)
    )


def parked(stream: Stream, given: Any) -> Stream:
    """Return this run's iterator in place of `stream`. The run must stop, so that its locals never change."""
    stream.close()
    fresh = Stream(iterate(given), stream.owner)
    fresh.head = stream.head
    fresh.park()
    if fresh.seek(stream.index) is END or not agree(stream.value, fresh.value):
        raise _other_value(stream.index, stream.value, fresh.value)
    return fresh


def next_streamed(point: ChoicePoint, stream: Stream, kind: type, given: Any, index: int) -> Any:
    """Return this run's option `index` of an iterator, or END.

    The run is at the choice now, so whatever a parked iterator reads outside its own run is as it
    should be too.
    """
    if kind is not point.kind or indexed(given) is not None:
        raise _other_choice(point, kind, given)
    if given is stream.iterator:
        raise not_repeated("a new iterator of options", "the same iterator, which is partly used up")
    last, old = stream.index, stream.value
    if stream.is_parked:
        value = stream.seek(index)
        if value is not END and not _is_due_for_check(index) and is_plain(value, lasting=True):
            return value
        last, old = index, value
    if stream.index == len(stream.head) < SHORT:
        stream.head.append(stream.value)

    fresh = Stream(iterate(given), stream.owner)
    head = fresh.read(islice(fresh.iterator, index + 1), len(stream.head))
    _compare(stream.head, head)
    if head:
        fresh.index, fresh.value = len(head) - 1, head[-1]
    now = fresh.seek(last)
    if (now is END) != (old is END) or not agree(old, now):
        raise _other_value(last, old, now)
    stream.index, stream.value = index, fresh.seek(index)
    if type(point.saved) is Looks and index == len(point.saved) < SHORT and stream.value is not END:
        _check_order(point.saved, [*head[:index], stream.value])
        point.saved.append(_look(stream.value))
    return stream.value
