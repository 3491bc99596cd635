"""The flags that kinds share."""

import math
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

Flags: TypeAlias = Mapping[str, Mapping[str, Any]]
"""What `add_argument` gets for each flag."""

STRATEGIES = ("dfs", "bfs", "fair", "best-first", "shuffled", "improving", "deepening", "beam", "restarts")


def _checked(
    metavar: str, parse: Callable[[str], Any], is_valid: Callable[[Any], bool], what: str
) -> dict[str, Any]:
    def convert(text: str) -> Any:
        with suppress(ValueError):
            if is_valid(value := parse(text)):
                return value
        raise ArgumentTypeError(f"must be {what}, not {text!r}")

    return {"type": convert, "metavar": metavar}


def whole_number(least: int, most: int) -> dict[str, Any]:
    what = f"a whole number from {least} to {most:,}"
    return _checked("N", int, lambda number: least <= number <= most, what)


def _numbers(text: str) -> list[int]:
    """Read a position as the command prints it, or as a list in its JSON."""
    return list(map(int, text.strip("[]() ").replace(",", " ").split()))


_SECONDS = _checked("SECONDS", float, lambda seconds: 0 <= seconds < math.inf, "a number of seconds")
# A position is the number of an instance, from 1, and then the position of its search.
_POSITION = _checked("POSITION", _numbers, lambda numbers: numbers >= [1], "a position that was printed")

COMMON: Flags = {
    "--engine": {
        "choices": ("replay", "compiled"),
        "help": "always replay branches, or resume them from the start",
    },
    "--timeout": {**_SECONDS, "help": "the time allowed for each instance"},
    "--stats": {"action": "store_true", "help": "show what each search took"},
    "--json": {"action": "store_true", "help": "print one line of JSON for each instance"},
}
SEARCH: Flags = {
    "--all": {"action": "store_true", "help": "give every solution, not just the first"},
    "--count": {"action": "store_true", "help": "count the solutions, and give none"},
    "--limit": {**whole_number(1, 2**62), "help": "stop after N solutions"},
    "--strategy": {"choices": STRATEGIES, "help": "the order of the search"},
    "--width": {**whole_number(1, 10**7), "help": "what --strategy beam keeps"},
    "--after": {**_POSITION, "help": "go on from where an earlier run has stopped"},
    "--workers": {**whole_number(1, 512), "help": "search in N processes"},
    "--scheduler": {"metavar": "ADDRESS", "help": "search on the Dask cluster at tcp://HOST:PORT"},
    "--tree": {"metavar": "FILE", "help": "save the search tree as a page; as text for a .txt name or -"},
    **COMMON,
}


def wanted(options: Namespace) -> int | None:
    """Return how many solutions the flags ask for, or None for all."""
    limit: int | None = options.limit
    return limit or (None if options.all or options.count else 1)
