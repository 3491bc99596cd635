"""Describe a value in words that depend neither on the run nor on the process that has made it."""

import re
from collections import deque
from functools import cached_property, partial
from typing import Any

from nondet.base.classes import ATOMS
from nondet.base.formatting import show
from nondet.base.plain import no_parts, parts_of, sort_key


def outline(value: Any, room: int = 6, without_caches: bool = False) -> str:
    """It goes `room` levels deep. Caches are taken to be cached properties and private attributes."""
    cls: Any = type(value)
    if cls in ATOMS:
        return hex(value) if cls is int else repr(value)
    parts, inner = parts_of(cls), partial(outline, room=room - 1, without_caches=without_caches)
    if parts is no_parts:
        return repr(sort_key(value))
    if not room:
        return ""
    if isinstance(value, set | frozenset):
        return "{" + ",".join(sorted(map(inner, value))) + "}"
    if isinstance(value, dict):
        return "{" + ",".join(sorted(inner(item, room=room) for item in value.items())) + "}"
    if parts is not None or isinstance(value, list | deque):
        return "(" + ",".join(map(inner, (parts or iter)(value))) + ")"
    if isinstance(name := getattr(value, "__qualname__", None), str):
        return name
    if not (fields := fields_of(value)):  # A class written in C may show its state only in words.
        return re.sub(r"0x[0-9a-fA-F]+", "", show(value))
    kept = {name: part for name, part in fields.items() if not (without_caches and _is_cache(cls, name))}
    return type(value).__qualname__ + inner(kept, room=min(room - 1, 3))


def fields_of(value: object) -> dict[str, Any]:
    """Return an object's attributes, with those in slots."""
    try:
        state: Any = object.__getstate__(value)
    except TypeError:
        return {}
    return {**(state[0] or {}), **state[1]} if type(state) is tuple else state or {}


def _is_cache(cls: type, name: str) -> bool:
    return name.startswith("_") or type(getattr(cls, name, None)) is cached_property
