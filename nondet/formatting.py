"""Short and safe forms of the user's values, for messages."""

import re
import reprlib
from collections.abc import Mapping, Sequence

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 120
_short.maxlist = _short.maxtuple = _short.maxset = _short.maxfrozenset = _short.maxdict = 16
_short.maxlevel = 4


def name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def show(value: object) -> str:
    """Return a `repr` of bounded length, even if the value's own is broken."""
    try:
        return _short.repr(value)
    except Exception:
        return f"<{type(value).__name__}>"


def show_call(function: object, args: Sequence[object], kwargs: Mapping[str, object]) -> str:
    arguments = [*map(show, args), *(f"{name}={show(value)}" for name, value in kwargs.items())]
    return f"{name_of(function)}({', '.join(arguments)})"


def show_path(path: Sequence[int]) -> str:
    if len(path) <= 40:
        return str(tuple(path))
    return f"({', '.join(map(str, path[:4]))}, ... {len(path) - 12:,} more, {', '.join(map(str, path[-8:]))})"


def one_line(text: str) -> str:
    """Spell out control characters, so that users' text cannot act on a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
