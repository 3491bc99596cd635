"""Routes through a maze. `maze(...).best_first()` is A*, and gives a shortest route first."""

from dataclasses import dataclass
from functools import cached_property
from math import inf, sqrt
from typing import TypeAlias

from nondet import Nondet, choice, cost, nondet, require, visit

Cell = tuple[int, int]  # row, column
Trail: TypeAlias = "tuple[Cell, Trail] | None"  # a route backwards, which grows without being copied

# √2 to 32 binary places: sums of it are exact, so routes of equal length have equal costs.
DIAGONAL = round(sqrt(2) * 2**32) / 2**32


@dataclass(frozen=True)
class Grid:
    """A maze's squares, and the moves that it allows."""

    rows: tuple[str, ...]  # "#" is blocked
    diagonal: bool = False
    walls: frozenset[tuple[Cell, Cell]] = frozenset()  # between open cells, the lesser first
    water: str = ""  # the square, if any, that leads only to more of its kind

    def neighbours(self, here: Cell) -> list[Cell]:
        """Return where an open cell leads. A diagonal may not cut a corner."""
        r, c = here
        rows = self._water if self.rows[r][c] == self.water else self._land
        sides = [(y, x) for y, x in ((r - 1, c), (r, c + 1), (r + 1, c), (r, c - 1)) if rows[y][x] != "#"]
        if self.walls:
            sides = [cell for cell in sides if (min(here, cell), max(here, cell)) not in self.walls]
        if not self.diagonal:
            return sides
        return sides + [(y, x) for y, _ in sides if y != r for _, x in sides if x != c and rows[y][x] != "#"]

    @cached_property
    def _land(self) -> list[str]:
        return _fenced([row.replace(self.water or "#", "#") for row in self.rows])

    @cached_property
    def _water(self) -> list[str]:
        return _fenced(["".join([s if s == self.water else "#" for s in row]) for row in self.rows])

    def distance(self, cell: Cell, goals: tuple[Cell, ...]) -> float:
        """Return how far the nearest goal would be, if nothing stood in the way."""
        least, saved = inf, 2 - DIAGONAL if self.diagonal else 0
        for row, column in goals:
            down, across = abs(row - cell[0]), abs(column - cell[1])
            length = down + across - saved * (down if down < across else across)
            if length < least:
                least = length
        return least


def _fenced(rows: list[str]) -> list[str]:
    """Add a blocked row and a blocked column. An index of -1 finds those too."""
    width = max(map(len, rows)) + 1
    return [row.ljust(width, "#") for row in [*rows, ""]]


def cells(trail: Trail) -> list[Cell]:
    route = []
    while trail is not None:
        cell, trail = trail
        route.append(cell)
    return route[::-1]


@nondet
def maze(grid: Grid, start: Cell, goals: tuple[Cell, ...], just_one: bool = False) -> Nondet[list[Cell]]:
    """Give each route that visits no cell twice. With `just_one`, only a shortest is sure to come."""
    here = start
    trail: Trail = (start, None)
    yield visit(start)
    while here not in goals:
        row, column = here
        here = yield choice(grid.neighbours(here))
        yield cost(1 if here[0] == row or here[1] == column else DIAGONAL)
        if just_one:
            yield visit(here)
        else:
            require(here not in cells(trail))
        yield cost(0, estimate=grid.distance(here, goals))
        trail = (here, trail)
    return cells(trail)
