"""Lines of the user's code, and short forms of their values, for messages."""

import os
import re
import reprlib
import sys
from collections.abc import Sequence
from types import FrameType, TracebackType
from typing import Any, NamedTuple

_LIBRARY = os.path.dirname(__file__) + os.sep


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file.removeprefix(os.getcwd() + os.sep)}:{self.line}"


NOWHERE = Place("<unknown>", 0)


def in_library(file: str) -> bool:
    return file.startswith(_LIBRARY)


def caller() -> Place:
    """Return the innermost running line that is not the library's."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        helps_us = str(frame.f_globals.get("__name__")).startswith("more_itertools")
        if not (helps_us or in_library(frame.f_code.co_filename)):
            return Place(frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return NOWHERE


def suspended_at(stack: Sequence[Any]) -> Place:
    """Return the innermost user's line at which a stack of generators waits.

    A library generator that drives others by hand names their stack `driven`.
    """
    for generator in reversed(stack):
        place = NOWHERE
        while (frame := getattr(generator, "gi_frame", None)) is not None:
            if not in_library(frame.f_code.co_filename):
                place = Place(frame.f_code.co_filename, frame.f_lineno)
            elif (inner := suspended_at(frame.f_locals.get("driven", ()))) is not NOWHERE:
                return inner
            generator = generator.gi_yieldfrom
        if place is not NOWHERE:
            return place
    return NOWHERE


def raised_at(traceback: TracebackType | None) -> Place:
    """Return the innermost user's line of a traceback."""
    place = NOWHERE
    while traceback is not None:
        if not in_library(file := traceback.tb_frame.f_code.co_filename):
            place = Place(file, traceback.tb_lineno)
        traceback = traceback.tb_next
    return place


def defined_at(function: object) -> Place:
    code = getattr(function, "__code__", None)
    return NOWHERE if code is None else Place(code.co_filename, code.co_firstlineno)


def name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


_short = reprlib.Repr()
_short.maxstring = _short.maxother = 120
_short.maxlist = _short.maxtuple = _short.maxset = _short.maxfrozenset = _short.maxdict = 16
_short.maxlevel = 4


def show(value: object) -> str:
    """Return a `repr` of bounded length, even if the value's own is broken."""
    try:
        return _short.repr(value)
    except Exception:
        return f"<{type(value).__name__}>"


def show_path(path: Sequence[int]) -> str:
    if len(path) <= 40:
        return str(tuple(path))
    return f"({', '.join(map(str, path[:4]))}, ... {len(path) - 12:,} more, {', '.join(map(str, path[-8:]))})"


def one_line(text: str) -> str:
    """Spell out control characters, so that users' text cannot act on a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
