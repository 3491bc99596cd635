"""Short and safe forms of the user's values, for messages."""

import re
import reprlib
from collections.abc import Callable, Mapping, Sequence
from itertools import islice

_LONGEST = 100_000


class _Repr(reprlib.Repr):
    """It keeps the keys of a dict in their order, where its base would sort them."""

    def repr_dict(self, x: dict[object, object], level: int) -> str:
        if x and level <= 0:
            return "{...}"
        pairs = [
            f"{self.repr1(key, level - 1)}: {self.repr1(x[key], level - 1)}"
            for key in islice(x, self.maxdict)
        ]
        return "{" + ", ".join(pairs + ["..."] * (len(x) > self.maxdict)) + "}"


def _bounded_repr(characters: int, items: int, levels: int) -> reprlib.Repr:
    bounded = _Repr()
    bounded.maxstring = bounded.maxother = characters
    bounded.maxlist = bounded.maxtuple = bounded.maxset = bounded.maxfrozenset = bounded.maxdict = items
    bounded.maxlevel = levels
    return bounded


_short, _long = _bounded_repr(120, 16, 4), _bounded_repr(_LONGEST, _LONGEST, 16)
_long.maxlong = _long.maxdeque = _long.maxarray = _LONGEST


def name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def show(value: object) -> str:
    """Return a `repr` of bounded length, even if the value's own is broken."""
    try:
        return _short.repr(value)
    except Exception:
        return f"<{type(value).__name__}>"


def show_whole(value: object) -> str:
    """Return a `repr` that leaves nothing out, unless the value is huge or very deep."""
    try:
        text = _long.repr(value)
    except Exception:
        return show(value)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."


def show_call(
    function: object,
    args: Sequence[object],
    kwargs: Mapping[str, object],
    show: Callable[[object], str] = show,
) -> str:
    arguments = [*map(show, args), *(f"{name}={show(value)}" for name, value in kwargs.items())]
    return f"{name_of(function)}({', '.join(arguments)})"


def show_path(path: Sequence[int]) -> str:
    if len(path) <= 40:
        return str(tuple(path))
    return f"({', '.join(map(str, path[:4]))}, ... {len(path) - 12:,} more, {', '.join(map(str, path[-8:]))})"


def one_line(text: str) -> str:
    """Spell out control characters, so that users' text cannot act on a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
