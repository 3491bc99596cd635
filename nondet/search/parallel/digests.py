"""Short forms of options that are the same in every process, so that workers can be seen to agree.

A rank means nothing unless all workers put the same option there, and `list(some_set)` may not.
"""

import hashlib
from collections.abc import Sequence
from typing import Any, TypeAlias

Digests: TypeAlias = dict[int, bytes]
"""A choice's digests: at ALL that of its options, at n that of an iterator's first n, and at WORDS `of_words`."""

ALL = 0
WORDS = -1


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
