"""Put n queens on an n by n board so that none attacks another (Max Bezzel, 1848).

A solution gives the column of the queen in each row.
"""

from nondet import Nondet, choice, fail, nondet


def attacked(columns: list[int], column: int) -> bool:
    """Tell whether the queens in the rows above attack this column of the next row."""
    row = len(columns)
    for r, c in enumerate(columns):
        if c == column or abs(c - column) == row - r:
            return True
    return False


@nondet
def queens(n: int = 8) -> Nondet[list[int]]:
    columns: list[int] = []
    for _ in range(n):
        column = yield choice(range(n))
        if attacked(columns, column):
            yield fail
        columns.append(column)
    return columns
