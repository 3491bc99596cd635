"""Short forms of options that are the same in every process, so that workers can be seen to agree.

A rank means nothing unless all workers put the same option there, and `list(some_set)` may not.
"""

import hashlib
import re
from collections import deque
from collections.abc import Sequence
from typing import Any, TypeAlias

from nondet.base.classes import ATOMS
from nondet.base.formatting import show
from nondet.base.plain import no_parts, parts_of, sort_key

Digests: TypeAlias = dict[int, bytes]
"""A choice's digests: at ALL that of its options, at n that of an iterator's first n, and at WORDS `of_words`."""

ALL = 0
WORDS = -1


def outline(value: Any, room: int = 6) -> str:
    """Describe a value, to `room` levels of nesting, in words that do not depend on the process."""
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
    return _outline_object(value, room)


def _outline_object(value: object, room: int) -> str:
    if isinstance(name := getattr(value, "__qualname__", None), str):
        return name
    try:
        state = object.__getstate__(value)
    except TypeError:
        state = None
    if state is None:  # A class written in C may show its state only in words.
        return re.sub(r"0x[0-9a-fA-F]+", "", show(value))
    return f"{type(value).__qualname__}{outline(state, min(room - 1, 3))}"


def digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()


def of_words(stack: Sequence[Any]) -> bytes:
    """Digest the strings in a waiting program's locals, after a sign of this process's hash seed.

    A loop over a set of strings can offer the same options in two processes, for different items.
    """
    words = []
    for generator in stack[-2:]:
        while (frame := getattr(generator, "gi_frame", None)) is not None:
            for value in frame.f_locals.values():
                parts = value[:16] if type(value) in (list, tuple) else [value]
                words += [part for part in parts if type(part) is str]
            generator = generator.gi_yieldfrom
    return hash("seed").to_bytes(8, signed=True) + digest(repr(words))


def conflict(key: int, one: bytes, other: bytes) -> bool:
    """Tell whether two digests show that the workers disagree.

    Locals that differ count only between processes with different hash seeds, where a set may be the cause.
    """
    return one != other if key != WORDS else one[:8] != other[:8] and one[8:] != other[8:]
