"""Where a kind's instances come from: a size, some items, or files."""

import time
from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import replace
from types import ModuleType
from typing import Any, NamedTuple

from more_itertools import spy

from puzzles.command.flags import Flags, whole_number
from puzzles.command.signals import Overdue, deadline
from puzzles.readers.text import BadInput, Found, Instance, read_lines, split_lines


class Input(NamedTuple):
    """A kind's own arguments, and the instances that they give."""

    flags: Flags
    instances: Callable[[Namespace], Iterable[Instance | BadInput]]


BUILT_IN = Input({}, lambda options: [Instance("built-in")])
ITEMS = Input(
    {"items": {"nargs": "*", "default": ["a", "b", "c"], "metavar": "ITEM", "help": "default a b c"}},
    lambda options: [Instance(" ".join(options.items), (tuple(options.items),))],
)


def size(default: int, most: int, least: int = 1) -> Input:
    flag = {**whole_number(least, most), "default": default, "help": "default %(default)s"}
    return Input({"--size": flag}, lambda options: [Instance(f"size {options.size}", (options.size,))])


def files(reader: ModuleType, flags: Flags | None = None) -> Input:
    """The reader's `read` gets a file's lines, then the value of each flag. Its `EXAMPLE` is the built-in file."""

    def found_in(path: str | None, values: list[Any]) -> Found:
        try:
            lines = split_lines("built-in", reader.EXAMPLE) if path is None else read_lines(path)
            first, found = spy(reader.read(lines, *values))
            yield from found if first else [lines[0].bad("there is no puzzle in this file")]
        except BadInput as bad:
            yield bad

    def instances(options: Namespace) -> Found:
        values = [getattr(options, flag[2:].replace("-", "_")) for flag in flags or ()]
        for path in options.files or [None]:
            yield from _timed(found_in(path, values), path or "built-in", options.timeout)

    paths = {"nargs": "*", "metavar": "FILE", "help": "- is standard input; default a built-in"}
    return Input({"files": paths, **(flags or {})}, instances)


def _timed(found: Found, path: str, timeout: float | None) -> Found:
    """Note how long each instance takes to read. If that is too long, give up the rest of the file."""
    while True:
        started = time.monotonic()
        try:
            with deadline(timeout):
                each = next(found, None)
        except Overdue:
            yield Instance("<stdin>" if path == "-" else path, is_unread=True)
            return
        if each is None:
            return
        yield replace(each, seconds=time.monotonic() - started) if isinstance(each, Instance) else each
