"""Find the line of the user's code that a message should name."""

import os
import sys
from collections.abc import Iterator, Sequence
from types import FrameType, TracebackType
from typing import Any, NamedTuple

_LIBRARY = os.path.dirname(os.path.dirname(__file__)) + os.sep
_WAITS_FOR = {"gi": "gi_yieldfrom", "cr": "cr_await", "ag": "ag_await"}
"""By the prefix of its attributes, where a generator, coroutine or async generator has what it waits for."""


class Location(NamedTuple):
    """A line of a source file. It prints as `file:line`, relative to the working directory."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file.removeprefix(os.getcwd() + os.sep)}:{self.line}"


NOWHERE = Location("<unknown>", 0)


class Placed:
    """A base for a reason or a label that is about another line than the one that gives it."""

    location: Location


def in_library(file: str) -> bool:
    return file.startswith(_LIBRARY)


def caller() -> Location:
    """Return the innermost running line that is not the library's."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        package = frame.f_globals.get("__package__") or ""
        is_generated = file == "<string>" and package.startswith(
            "nondet"
        )  # That is a dataclass's `__init__`.
        if not (file.startswith(_LIBRARY) or package == "more_itertools" or is_generated):
            return Location(file, frame.f_lineno)
        frame = frame.f_back
    return NOWHERE


def running_frames() -> Iterator[FrameType]:
    """Give the frames from the innermost that is not the library's, out to where the library called them."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and in_library(frame.f_code.co_filename):
        frame = frame.f_back
    while frame is not None and not in_library(frame.f_code.co_filename):
        yield frame
        frame = frame.f_back


def suspended_frames(waiting: object) -> Iterator[FrameType]:
    """Give the frames of a generator or coroutine and of those that it waits for, the outermost first."""
    while waiting is not None:
        kind = next((kind for kind in _WAITS_FOR if hasattr(waiting, f"{kind}_frame")), None)
        if kind is None or (frame := getattr(waiting, f"{kind}_frame")) is None:
            return
        yield frame
        waiting = getattr(waiting, _WAITS_FOR[kind], None)


def line_of(frame: FrameType) -> Location:
    return Location(frame.f_code.co_filename, frame.f_lineno)


def running_lines() -> Iterator[Location]:
    return map(line_of, running_frames())


def suspended_lines(stack: Sequence[Any]) -> Iterator[Location]:
    """Give the user's lines at which a stack of generators waits, the innermost first."""
    for generator in reversed(stack):
        for frame in reversed(list(suspended_frames(generator))):
            if not in_library(frame.f_code.co_filename):
                yield line_of(frame)


def suspended_at(stack: Sequence[Any]) -> Location:
    """Return the innermost line of the user's at which a stack of generators waits.

    A generator of the library that drives the user's generators itself, as `interleave` does, keeps
    them in a local called `driven_stack`, so that they are found too.
    """
    for generator in reversed(stack):
        location = NOWHERE
        while (frame := getattr(generator, "gi_frame", None)) is not None:
            if not in_library(frame.f_code.co_filename):
                location = Location(frame.f_code.co_filename, frame.f_lineno)
            elif (inner := suspended_at(frame.f_locals.get("driven_stack", ()))) is not NOWHERE:
                return inner
            generator = generator.gi_yieldfrom
        if location is not NOWHERE:
            return location
    return NOWHERE


def raised_at(traceback: TracebackType | None) -> Location:
    """Return the innermost line of the user's in a traceback."""
    location = NOWHERE
    while traceback is not None:
        if not in_library(file := traceback.tb_frame.f_code.co_filename):
            location = Location(file, traceback.tb_lineno)
        traceback = traceback.tb_next
    return location


def defined_at(function: object) -> Location:
    code = getattr(function, "__code__", None)
    return NOWHERE if code is None else Location(code.co_filename, code.co_firstlineno)
