"""Turn what was given to `choice` or `pick` into options that have indices."""

import dis
import enum
import gc
from collections import deque
from collections.abc import Iterator, MappingView, Sequence
from functools import lru_cache
from itertools import islice
from types import CodeType, GeneratorType
from typing import Any

from nondet.engine.base import ENDLESS, Open
from nondet.engine.context import Context, no_choosing
from nondet.errors import Failure, UsageError
from nondet.instructions import Pick
from nondet.places import show
from nondet.plain import in_order

END: Any = object()
INDEXED = frozenset({tuple, list, range, str, bytes})
COLLECTIONS: Any = (tuple, list, dict, deque, MappingView, enum.EnumType)


class Stream:
    """An iterator of options, read only as far as it is asked to."""

    __slots__ = ("context", "head", "index", "iterator", "parked", "value")

    def __init__(self, iterator: Iterator[Any], context: Context) -> None:
        self.iterator, self.context = iterator, context
        self.index, self.value = -1, END  # the last option that was asked for
        self.head: list[Any] = []  # the replay engine's memory of the first few
        self.parked = False
        if isinstance(iterator, GeneratorType):
            context.streams.add(self)

    def begin(self) -> bool:
        """Read the first option, and tell whether there is one.

        An option can be remembered in place of a reading only if readings do nothing else. So watch
        for a generator that changes its arguments, as one that makes and unmakes moves does.
        """
        if not isinstance(generator := self.iterator, GeneratorType):
            return self.seek(0) is not END
        given = [part for part in gc.get_referents(generator) if type(part) in (list, dict, set)]
        before = list(map(_outline, given))
        self.seek(0)
        if before != list(map(_outline, given)) or _binds_outer_name(generator.gi_code):
            self.context.trusts_readings = False
        return self.value is not END

    def seek(self, index: int) -> Any:
        """Return the option at an index no lower than the last, or END."""
        if index > self.index:
            found = self.read(islice(self.iterator, index - self.index - 1, None), 1)
            self.index, self.value = index, found[0] if found else END
        return self.value

    def read(self, iterator: Iterator[Any], count: int) -> list[Any]:
        context = self.context
        values: list[Any] = []
        chooser, context.chooser = context.chooser, no_choosing
        try:
            values += islice(iterator, count)
        except Failure:  # every later option lies behind the same failure
            context.halted = None
        finally:
            context.chooser = chooser
        return values

    def park(self) -> None:
        """Let the iterator outlive the run that made it."""
        self.parked = True
        if self in self.context.streams:
            self.context.streams.remove(self)
            self.context.parked.add(self)

    def close(self) -> None:
        """Run the clean-up of a generator now, not whenever it is collected."""
        if isinstance(self.iterator, GeneratorType):
            self.context.streams.discard(self)
            self.context.parked.discard(self)
            self.iterator.close()


def _outline(container: Any) -> object:
    return list(map(id, gc.get_referents(container))) if len(container) <= 256 else len(container)


@lru_cache(maxsize=256)
def _binds_outer_name(code: CodeType) -> bool:
    """Tell whether a generator expression has a `:=`."""
    stores = [step.argval for step in dis.get_instructions(code) if step.opname == "STORE_DEREF"]
    return code.co_name == "<genexpr>" and any(name in code.co_freevars for name in stores)


def close_all(streams: set[Stream]) -> None:
    while streams:
        streams.pop().close()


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
    if isinstance(options, COLLECTIONS):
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
    kind: type, given: Any, parent: Open, index: int, value: Any, context: Context
) -> Open | None:
    """Return the choice that option `index` of `parent` has led to, or None if it has no options."""
    options: Any
    if (cls := type(given)) is list or (cls is tuple and kind is not Pick):
        options = tuple(given)
    else:
        if kind is Pick:
            check_pickable(given)
        options = indexed(given)
    if options is None:
        options = Stream(iterate(given), context)
        stop = ENDLESS if options.begin() else 0
        if not stop:
            options.close()
    else:
        stop = len(options)
    if not stop:
        return None
    point = Open()
    point.parent = parent
    point.index = index
    point.value = value
    point.depth = parent.depth + 1
    point.ledger = context.ledger
    point.kind = kind
    point.options = options
    point.order = point.saved = None
    point.next = 0
    point.stop = stop
    return point
