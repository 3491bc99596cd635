"""Short forms of options that are the same in every process, so that workers can be seen to agree.

A position means nothing unless all workers put the same option there, and `list(some_set)` may not.
"""

from collections import deque
from typing import Any

from nondet.plain import ATOMS, no_parts, parts_of, sort_key


def outline(value: Any, room: int = 6) -> str:
    cls: Any = type(value)
    if cls in ATOMS:
        return hex(value) if cls is int else repr(value)
    parts = parts_of(cls)
    if parts is no_parts:
        return repr(sort_key(value))
    if not room:
        return ""
    if isinstance(value, set | frozenset):
        return "{" + ",".join(sorted(outline(part, room - 1) for part in value)) + "}"
    if isinstance(value, dict):
        return "{" + ",".join(sorted(outline(item, room) for item in value.items())) + "}"
    if parts is not None or isinstance(value, list | deque):
        return "(" + ",".join([outline(part, room - 1) for part in (parts or iter)(value)]) + ")"
    if isinstance(name := getattr(value, "__qualname__", None), str):
        return name
    try:
        return f"{cls.__qualname__}{outline(object.__getstate__(value), min(room - 1, 3))}"
    except TypeError:
        return str(cls.__qualname__)
