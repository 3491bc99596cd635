"""Where a kind's instances come from: a size, some items, or files."""

import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from more_itertools import spy

from puzzles.command.deadline import Overdue, allowance, deadline
from puzzles.readers.text import BadInput, Found, Instance, read_lines, source_name, split_lines


def whole_number(least: int, most: int | None = None) -> Callable[[str], int]:
    def parse(text: str) -> int:
        try:
            if least <= (number := int(text)) and (most is None or number <= most):
                return number
        except ValueError:
            pass
        span = f"{least} or more" if most is None else f"from {least} to {most:,}"
        raise ArgumentTypeError(f"must be a whole number {span}, not {text!r}")

    return parse


class Input:
    """One instance, with no arguments."""

    def configure(self, parser: ArgumentParser) -> None:
        pass

    def instances(self, options: Namespace) -> Found:
        yield Instance("built-in")


class Size(Input):
    """The input of a puzzle that takes only `--size`."""

    def __init__(self, default: int, most: int, least: int = 1) -> None:
        self.default, self.parse = default, whole_number(least, most)

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--size", type=self.parse, default=self.default, metavar="N", help="default %(default)s"
        )

    def instances(self, options: Namespace) -> Found:
        yield Instance(f"size {options.size}", (options.size,))


class Items(Input):
    """The input of a puzzle that takes words from the command line."""

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("items", nargs="*", metavar="ITEM", help="default a b c")

    def instances(self, options: Namespace) -> Found:
        items = tuple(options.items or "abc")
        yield Instance(" ".join(items), (items,))


class Files(Input):
    """`read` gets a file's lines, then the value of each flag. `example` is a text, or gets the flags."""

    def __init__(
        self,
        read: Callable[..., Found],
        example: str | Callable[..., Found],
        flags: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        self.read, self.example, self.flags = read, example, flags or {}

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "files", nargs="*", metavar="FILE", help="- is standard input; default a built-in"
        )
        for flag, settings in self.flags.items():
            parser.add_argument(flag, **settings)

    def instances(self, options: Namespace) -> Found:
        values = [getattr(options, flag[2:].replace("-", "_")) for flag in self.flags]
        for path in options.files or [None]:
            yield from _timed(self._found_in(path, values), path or "built-in", options.timeout)

    def _found_in(self, path: str | None, values: list[Any]) -> Found:
        try:
            if path is None and callable(self.example):
                yield from self.example(*values)
                return
            lines = split_lines("built-in", str(self.example)) if path is None else read_lines(path)
            first, found = spy(self.read(lines, *values))
            yield from found if first else [lines[0].bad("there is no puzzle in this file")]
        except BadInput as bad:
            yield bad


def _timed(found: Found, path: str, timeout: float | None) -> Found:
    """Note how long each instance takes to read. If that is too long, give up the rest of the file."""
    while True:
        started = time.monotonic()
        try:
            with deadline(allowance(timeout)):
                each = next(found, None)
        except Overdue:
            yield Instance(source_name(path), is_unread=True)
            return
        if each is None:
            return
        yield replace(each, seconds=time.monotonic() - started) if isinstance(each, Instance) else each
