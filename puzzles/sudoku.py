"""Sudoku (Howard Garns, 1979): fill the grid so that each row, column and box has every number once."""

from collections.abc import Sequence
from functools import cache
from math import isqrt

from nondet import Nondet, nondet
from nondet.domains import Model, solve

Cell = tuple[int, int]  # row, column


def usual_box_height(side: int) -> int:
    """Boxes are as near square as they can be, and no higher than wide."""
    return max(height for height in range(1, isqrt(side) + 1) if side % height == 0)


@cache
def units(side: int, box_height: int) -> dict[str, list[Cell]]:
    found: dict[str, list[Cell]] = {}
    for r in range(side):
        for c in range(side):
            box = r // box_height * box_height + c // (side // box_height)
            for name in (f"row {r + 1}", f"column {c + 1}", f"box {box + 1}"):
                found.setdefault(name, []).append((r, c))
    return found


@nondet
def sudoku(givens: Sequence[Sequence[int]], box_height: int | None = None) -> Nondet[list[list[int]]]:
    """`givens` are rows of numbers, with 0 for a blank."""
    side = len(givens)

    def rules(model: Model) -> object:
        digits = range(1, side + 1)
        grid = [
            [model.variable([n] if n else digits, f"row {r}, column {c}") for c, n in enumerate(row, 1)]
            for r, row in enumerate(givens, 1)
        ]
        for name, unit in units(side, box_height or usual_box_height(side)).items():
            model.all_different([grid[r][c] for r, c in unit], reason=f"{name} has each number once")
        return grid

    solution: list[list[int]] = yield solve(rules)
    return solution
