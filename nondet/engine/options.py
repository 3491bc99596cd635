"""Turn what was given to `choice` or `pick` into options that have indices."""

import enum
from collections import deque
from collections.abc import Iterator, MappingView, Sequence
from typing import Any

from nondet.base.errors import UsageError
from nondet.base.formatting import show
from nondet.base.plain import in_order
from nondet.engine.context import Context
from nondet.engine.instructions import Pick
from nondet.engine.points import ENDLESS, UNLISTED, ChoicePoint
from nondet.engine.streams import Stream
from nondet.engine.weights import Results, Weighted

INDEXED = frozenset({tuple, list, range, str, bytes, Weighted, Results})
"""The classes of options whose indices are their own."""
COLLECTIONS: Any = (tuple, list, dict, deque, MappingView, enum.EnumType)
"""The classes of options that are finite and have a fixed order."""


def indexed(options: Any) -> Sequence[Any] | None:
    """Return the options as they stand now, or None if they have to be read one by one."""
    cls = type(options)
    if cls is range:
        try:
            return options if len(options) < ENDLESS else None
        except OverflowError:
            return None
    if cls is not list and cls in INDEXED:
        return options  # type: ignore[no-any-return]
    if cls is not set and isinstance(options, COLLECTIONS):
        return tuple(options)
    if not isinstance(options, set | frozenset):
        return None
    if (ordered := in_order(options)) is None:
        raise UsageError(
            f"the set {show(options)} holds values that are not plain, so its order could change from "
            "run to run. Use a list, or sorted(items, key=...)"
        )
    return ordered


def iterate(options: Any) -> Iterator[Any]:
    if not (hasattr(type(options), "__iter__") or hasattr(type(options), "__getitem__")):
        example = f"range({options})" if type(options) is int else "[a, b]"
        raise UsageError(f"choice needs an iterable of options, not {show(options)}: write choice({example})")
    iterator: Iterator[Any] = iter(options)
    return iterator


def check_pickable(items: object) -> None:
    if not isinstance(items, list | set):
        raise UsageError(
            f"pick removes the item that it chooses, so it needs a list or a set, not {show(items)}. "
            "Make a list first, or use choice"
        )


def remove(items: Any, index: int, value: object) -> None:
    """Finish a `pick`."""
    if isinstance(items, list):
        del items[index]
    else:
        items.remove(value)


def open_choice(
    kind: type, given: Any, parent: ChoicePoint, index: int, value: Any, context: Context
) -> ChoicePoint | None:
    """Return the choice that option `index` of `parent` has led to, or None if it has no options."""
    options: Sequence[Any] | None
    if (cls := type(given)) is list or (cls is tuple and kind is not Pick):
        options = tuple(given)
    else:
        if kind is Pick:
            check_pickable(given)
        options = indexed(given)
    if options is None:
        options, stream, stop = UNLISTED, Stream(iterate(given), context.streams), ENDLESS
        if not stream.begin():
            stream.close()
            return None
    else:
        stream, stop = None, len(options)
        if not stop:
            return None
    point = ChoicePoint()
    point.parent = parent
    point.index = index
    point.value = value
    point.depth = parent.depth + 1
    point.ledger = context.ledger
    point.kind = kind
    point.options = options
    point.stream = stream
    point.order = point.saved = None
    point.next = 0
    point.stop = stop
    return point
