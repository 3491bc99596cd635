"""The flags that kinds share."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from typing import NamedTuple

from puzzles.command.inputs import whole_number

STRATEGIES = ("dfs", "bfs", "fair", "best-first", "shuffled", "improving", "deepening", "beam", "restarts")


class Position(NamedTuple):
    """Where the command has stopped: the number of an instance, from 1, and the position of its search."""

    instance: int = 1
    within: tuple[int, ...] = ()

    def numbers(self) -> list[int]:
        return [self.instance, *self.within]

    def __str__(self) -> str:
        return ",".join(map(str, self.numbers()))


def _position(text: str) -> Position:
    """Read a position as the command prints it, or as a list in its JSON."""
    try:
        instance, *within = map(int, text.strip("[]() ").replace(",", " ").split())
        if instance > 0:
            return Position(instance, tuple(within))
    except ValueError:
        pass
    raise ArgumentTypeError(f"must be a position that this command has printed, not {text!r}")


def _seconds(text: str) -> float:
    try:
        if 0 <= (seconds := float(text)) < math.inf:
            return seconds
    except ValueError:
        pass
    raise ArgumentTypeError(f"must be a number of seconds, not {text!r}")


def add_common_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--engine", choices=("replay", "compiled"), help="replay branches, or resume them")
    add("--timeout", type=_seconds, metavar="SECONDS", help="the time allowed for each instance")
    add("--stats", action="store_true", help="show what each search took")
    add("--json", action="store_true", help="print one line of JSON for each instance")


def add_search_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--all", action="store_true", help="give every solution, not just the first")
    add("--count", action="store_true", help="count the solutions, and give none")
    add("--limit", type=whole_number(1, 2**62), metavar="N", help="stop after N solutions")
    add("--strategy", choices=STRATEGIES, help="the order of the search")
    add("--width", type=whole_number(1, 10**7), metavar="N", help="what --strategy beam keeps")
    add("--after", type=_position, metavar="POSITION", help="go on from where an earlier run has stopped")
    add("--workers", type=whole_number(1, 512), metavar="N", help="search in N processes")
    add("--scheduler", metavar="ADDRESS", help="search on the Dask cluster at tcp://HOST:PORT")
    add("--tree", metavar="FILE", help="save the search tree as a page; as text for a .txt name or -")
    add_common_flags(parser)
