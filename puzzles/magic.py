"""A magic square holds 1 to n², and its rows, columns and two diagonals have the same sum."""

from functools import cache

from nondet import Nondet, choice, nondet

Line = tuple[int, ...]  # of cells, numbered in reading order


@cache
def plan(n: int) -> tuple[tuple[int, tuple[Line, ...]], ...]:
    """Return each cell with its lines, in an order that finishes lines early."""
    lines = [tuple(range(0, n * n, n + 1)), tuple((i + 1) * (n - 1) for i in range(n))]
    for i in range(n):
        lines += [tuple(range(i * n, i * n + n)), tuple(range(i, n * n, n))]
    order: dict[int, None] = {}
    while unfinished := [rest for line in lines if (rest := [cell for cell in line if cell not in order])]:
        shortest = min(unfinished, key=len)
        order.update(dict.fromkeys(shortest))
    return tuple((cell, tuple(line for line in lines if cell in line)) for cell in order)


@nondet
def magic(n: int = 3) -> Nondet[list[list[int]]]:
    total = n * (n * n + 1) // 2
    square = [0] * (n * n)
    unused = list(range(1, n * n + 1))
    for cell, lines in plan(n):
        # A line's other blanks take at least the smallest unused numbers, and at most the greatest.
        low, high = 1, n * n
        for line in lines:
            numbers = [square[other] for other in line]
            missing, others = total - sum(numbers), numbers.count(0) - 1
            low = max(low, missing - sum(unused[len(unused) - others :]))
            high = min(high, missing - sum(unused[:others]))
        number = yield choice([number for number in unused if low <= number <= high])
        square[cell] = number
        unused.remove(number)
    return [square[row * n : row * n + n] for row in range(n)]
