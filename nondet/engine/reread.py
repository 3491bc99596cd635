"""Find an option in a run that meets a choice again, and check that the choice is the same.

Reading all the options in every run would make a choice of n options cost n squared. So the first
SHORT are always read afresh, and a later plain one is remembered, and checked now and then.
"""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from nondet.engine.base import Open
from nondet.engine.context import Context, differs
from nondet.engine.options import COLLECTIONS, END, INDEXED, Stream, check_pickable, indexed, iterate
from nondet.errors import ReplayError
from nondet.instructions import Pick
from nondet.places import show
from nondet.plain import agree, is_plain

SHORT = 32


def describe(kind: type | None, options: Any) -> str:
    name = "pick" if kind is Pick else "choice"
    if isinstance(options, Stream) or (listed := indexed(options)) is None:
        return f"a {name} from an iterator"
    return f"a {name} of {len(listed)} option{'s' * (len(listed) != 1)}, {show(listed)}"


def _other_value(index: int, before: Any, now: Any) -> ReplayError:
    first, second = (
        f"no option {index}" if v is END else f"{show(v)} as option {index}" for v in (before, now)
    )
    return differs(first, second)


def _equal(before: Sequence[Any], now: Sequence[Any]) -> bool:
    try:
        return before == now
    except Exception:  # arrays, say
        return False


def _compare(before: Sequence[Any], now: Sequence[Any]) -> None:
    if _equal(before, now):
        return
    for index, old in enumerate(before):
        if index == len(now) or not agree(old, now[index]):
            raise _other_value(index, old, now[index] if index < len(now) else END)


def _is_due(index: int) -> bool:
    return index < SHORT or index & (index - 1) == 0


def known_option(point: Open, kind: type, given: Any, index: int, old: Any, context: Context) -> Any:
    """Return this run's option `index`, which an earlier run saw as `old`."""
    seen = point.options
    if kind is not point.kind:
        raise differs(describe(point.kind, seen), describe(kind, given))
    if kind is Pick:
        check_pickable(given)
    if type(seen) is not Stream and isinstance(given, (set, frozenset, range, str, bytes, *COLLECTIONS)):
        sized: Any = given
        if len(sized) != len(seen):
            raise differs(describe(kind, seen), describe(kind, given))
        if type(given) in INDEXED:
            value = sized[index]
        elif (
            old in given and is_plain(old, lasting=True)
            if isinstance(given, set | frozenset)
            else not _is_due(index) and is_plain(old, lasting=True)
        ):
            return old
        else:
            value = (indexed(given) or ())[index]
    elif index >= SHORT and context.trusts_readings and is_plain(old, lasting=True):
        return old
    else:
        value = Stream(iterate(indexed(given) or given), context).seek(index)
    if value is END or not agree(old, value):
        raise _other_value(index, old, value)
    return value


def next_option(point: Open, kind: type, given: Any, index: int, context: Context) -> Any:
    """Return this run's option `index`, which no run has taken, of a choice whose options are known."""
    seen = point.options
    if type(given) is range and kind is point.kind and given == seen:
        return given[index]
    if type(given) is list and kind is point.kind and len(given) <= SHORT and _equal(seen, tuple(given)):
        return given[index]
    value = known_option(point, kind, given, index, seen[index], context)
    if len(seen) <= SHORT:
        if (now := indexed(given)) is not None:
            _compare(seen, now)
    elif type(given) in INDEXED:
        for before in (0, index - 1):
            if not agree(seen[before], given[before]):
                raise _other_value(before, seen[before], given[before])
    return value


def wants_parking(point: Open, index: int) -> bool:
    stream = point.options
    return (
        index >= SHORT
        and not stream.parked
        and stream.context.trusts_readings
        and is_plain(stream.value, lasting=True)
    )


def park(point: Open, given: Any) -> None:
    """Keep the iterator of a run that goes no further, so that the locals it reads never change."""
    stream = point.options
    stream.close()
    point.options = fresh = Stream(iterate(given), stream.context)
    fresh.head = stream.head
    fresh.park()
    if fresh.seek(stream.index) is END or not agree(stream.value, fresh.value):
        raise _other_value(stream.index, stream.value, fresh.value)


def next_streamed(point: Open, kind: type, given: Any, index: int) -> Any:
    """Return this run's option `index` of an iterator, or END.

    The run is at the choice now, so whatever a parked iterator reads outside its own run is as it
    should be too.
    """
    stream: Stream = point.options
    if kind is not point.kind or indexed(given) is not None:
        raise differs(describe(point.kind, stream), describe(kind, given))
    if given is stream.iterator:
        raise differs("a new iterator of options", "the same iterator, which is partly used up")
    last, old = stream.index, stream.value
    if stream.parked:
        value = stream.seek(index)
        if value is not END and not _is_due(index) and is_plain(value, lasting=True):
            return value
        last, old = index, value
    if stream.index == len(stream.head) < SHORT:
        stream.head.append(stream.value)

    fresh = Stream(iterate(given), stream.context)
    head = fresh.read(islice(fresh.iterator, index + 1), len(stream.head))
    _compare(stream.head, head)
    if head:
        fresh.index, fresh.value = len(head) - 1, head[-1]
    now = fresh.seek(last)
    if (now is END) != (old is END) or not agree(old, now):
        raise _other_value(last, old, now)
    stream.index, stream.value = index, fresh.seek(index)
    return stream.value
