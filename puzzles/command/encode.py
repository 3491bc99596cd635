"""Solutions as JSON, where that is not the generator's own result."""

from itertools import pairwise
from math import sqrt
from typing import Any

from puzzles.maze import Cell
from puzzles.travel import Link


def journey(links: list[Link]) -> list[dict[str, str]]:
    return [{"from": link.start, "to": link.end, "mode": link.mode} for link in links]


def route(cells: list[Cell]) -> dict[str, object]:
    diagonals = sum(a[0] != b[0] and a[1] != b[1] for a, b in pairwise(cells))
    straight = len(cells) - 1 - diagonals
    return {"length": straight + diagonals * sqrt(2) if diagonals else straight, "route": cells}


def state(value: Any) -> object:
    if hasattr(value, "_asdict"):
        return {name: state(part) for name, part in value._asdict().items()}
    if isinstance(value, frozenset):
        return sorted(value)
    return list(map(state, value)) if isinstance(value, tuple | list) else value
