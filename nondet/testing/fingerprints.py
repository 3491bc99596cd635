"""Notice that a fixture has changed. This serves a hint, so it looks only so far, and may miss a change."""

import logging
from collections import deque
from collections.abc import Iterable
from itertools import chain, islice
from types import FunctionType, ModuleType

from nondet.base.classes import ATOMS
from nondet.base.cpython import is_python_class
from nondet.base.formatting import show

_MOST_OBJECTS = 2_000
_OPAQUE = (type, ModuleType, FunctionType, logging.Logger)
_RUNNERS = ("_pytest", "pluggy", "asyncio", "pathlib")
"""The objects of these packages change by themselves, fill caches, or are put back between branches."""


def fingerprint(value: object) -> list[object]:
    """Return what can be seen of a value and its parts, the nearest first."""
    marks: list[object] = []
    queue, seen = deque([value]), set()
    while queue and len(marks) < _MOST_OBJECTS:
        item = queue.popleft()
        cls = type(item)
        if cls in ATOMS:
            marks.append(item if item == item else "not a number")
        elif id(item) in seen or issubclass(cls, _OPAQUE) or str(cls.__module__).startswith(_RUNNERS):
            marks.append(cls)
        elif (parts := _parts(item)) is None:
            marks.append(show(item))
        else:
            seen.add(id(item))
            marks.append((cls, len(parts)))
            queue.extend(islice(parts, _MOST_OBJECTS))
    return marks


def _parts(item: object) -> list[object] | None:
    if issubclass(type(item), list | tuple | set | frozenset | deque):
        items: Iterable[object] = item  # type: ignore[assignment]
        return list(items)
    if issubclass(type(item), dict):
        return list(chain.from_iterable(list(dict.items(item))))  # type: ignore[arg-type]
    state = object.__getstate__(item) if _has_python_state(type(item)) else None
    return None if state is None else [*state] if type(state) is tuple else _parts(state)


def _has_python_state(cls: type) -> bool:
    return all(is_python_class(base) for base in cls.__mro__[:-1])
