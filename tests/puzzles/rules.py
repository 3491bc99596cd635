"""The rules of the hard puzzles, written apart from their solvers."""

import re
from math import prod


def is_latin(grid):
    return all(sorted(line) == list(range(1, len(grid) + 1)) for line in [*grid, *zip(*grid, strict=True)])


def is_sudoku(grid, givens, height):
    side, width = len(grid), len(grid) // height
    boxes = {(r // height, c // width, grid[r][c]) for r in range(side) for c in range(side)}
    kept = all(givens[r][c] in (0, grid[r][c]) for r in range(side) for c in range(side))
    return is_latin(grid) and len(boxes) == side * side and kept


def is_kenken(grid, cages):
    def makes(target, operator, cells):
        digits = sorted(grid[r][c] for r, c in cells)
        made = {"+": sum(digits), "*": prod(digits), "-": digits[-1] - digits[0], "/": digits[-1] / digits[0]}
        return made[operator] == target

    return is_latin(grid) and all(makes(*cage) for cage in cages)


def is_fleet(rows, board):
    columns = ["".join(column) for column in zip(*rows, strict=True)]
    if tuple(len(line) - line.count(".") for line in rows + columns) != board.rows + board.columns:
        return False
    ships = [(r, m.start(), r, m.end() - 1) for r, row in enumerate(rows) for m in re.finditer("c|lm*r", row)]
    ships += [
        (m.start(), c, m.end() - 1, c) for c, line in enumerate(columns) for m in re.finditer("tm*b", line)
    ]
    apart = all(
        a == b or a[0] > b[2] + 1 or b[0] > a[2] + 1 or a[1] > b[3] + 1 or b[1] > a[3] + 1
        for a in ships
        for b in ships
    )
    lengths = sorted(bottom - top + right - left + 1 for top, left, bottom, right in ships)
    hinted = all(rows[r][c] != "." if hint == "#" else rows[r][c] == hint for (r, c), hint in board.hints)
    return apart and hinted and lengths == sorted(board.fleet) and sum(lengths) == sum(board.rows)
