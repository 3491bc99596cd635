"""KenKen (Tetsuya Miyamoto, 2004): each row and column has every digit once, and each cage makes its target."""

from collections.abc import Sequence
from functools import lru_cache, partial
from math import prod
from typing import NamedTuple

from nondet import Nondet, nondet, require
from nondet.domains import Model, solve

Cell = tuple[int, int]  # row, column
PRIMES = (2, 3, 5, 7)
LARGE = 6  # a cage of more cells has too many fillings to list


class Cage(NamedTuple):
    """Cells whose digits combine to a target."""

    target: int
    operator: str  # + or *; for two cells, also - or /
    cells: tuple[Cell, ...]


@lru_cache(maxsize=256)
def fillings(cage: Cage, side: int) -> list[tuple[int, ...]]:
    """Return the ways to make a cage's target with no digit twice in a line."""
    target, operator, cells = cage
    rows: list[tuple[int, ...]] = [()]
    for i, (r, c) in enumerate(cells):
        in_line, left = [j for j in range(i) if cells[j][0] == r or cells[j][1] == c], len(cells) - i - 1
        rows = [
            (*row, d) for row in rows for d in set(range(1, side + 1)).difference(row[j] for j in in_line)
        ]
        if operator == "+":
            rows = [row for row in rows if left <= target - sum(row) <= left * side]
        elif operator == "*":
            rows = [row for row in rows if target % prod(row) == 0 and prod(row) * side**left >= target]
    if operator == "-":
        return [row for row in rows if max(row) - min(row) == target]
    return [row for row in rows if operator != "/" or max(row) == min(row) * target]


def power(prime: int, number: int) -> int:
    """Return how many times a prime divides a number."""
    return 0 if number % prime or not number else 1 + power(prime, number // prime)


@nondet
def kenken(side: int, cages: Sequence[Cage]) -> Nondet[list[list[int]]]:
    def rules(model: Model) -> object:
        numbers = range(1, side + 1)
        grid = [[model.variable(numbers, f"row {r}, column {c}") for c in numbers] for r in numbers]
        for line in [*grid, *zip(*grid, strict=True)]:
            model.all_different(line)
        for cage in cages:
            digits = [grid[r][c] for r, c in cage.cells]
            if len(digits) <= LARGE:
                model.table(digits, fillings(cage, side))
            elif cage.operator == "+":
                model.sum(digits, cage.target)
            else:  # a product is a sum of powers of each prime
                require(cage.target == prod(prime ** power(prime, cage.target) for prime in PRIMES))
                for prime in PRIMES:
                    model.sum([d.attribute(partial(power, prime)) for d in digits], power(prime, cage.target))
        return grid

    solution: list[list[int]] = yield solve(rules)
    return solution
