"""Small searches. Each stands three times: as a program, by hand, and as constraints where it has that form."""

import ast
import inspect
from dataclasses import dataclass, field
from itertools import combinations

import constraint

from nondet import choice, pick, require


def free(columns, column):
    for r, c in enumerate(columns):
        if c == column or abs(c - column) == len(columns) - r:
            return False
    return True


def queens(n=8):
    columns = []
    while len(columns) < n:
        column = yield choice(range(n))
        require(free(columns, column))
        columns.append(column)
    return tuple(columns)


def queens_by_hand(found, columns, n=8):
    if len(columns) == n:
        return found.append(tuple(columns))
    for column in range(n):
        if free(columns, column):
            columns.append(column)
            queens_by_hand(found, columns)
            columns.pop()


def queens_as_constraints(problem, n=8):
    problem.addVariables(range(n), range(n))
    for a, b in combinations(range(n), 2):
        problem.addConstraint(lambda x, y, gap=b - a: abs(x - y) not in (0, gap), (a, b))


def orders(n=8):
    left, order = list(range(n)), []
    while left:
        order.append((yield pick(left)))
    return tuple(order)


def orders_by_hand(found, order, left=None):
    left = list(range(8)) if left is None else left
    if not left:
        found.append(tuple(order))
    for i in range(len(left)):
        order.append(left.pop(i))
        orders_by_hand(found, order, left)
        left.insert(i, order.pop())


def orders_as_constraints(problem):
    problem.addVariables(range(8), range(8))
    problem.addConstraint(constraint.AllDifferentConstraint())


COINS = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53)


def change():
    total, counts = 0, ()
    for coin in COINS:
        count = yield choice((0, 1))
        total += count * coin
        require(total <= 170)
        counts += (count,)
    require(total == 170)
    return counts


def change_by_hand(found, _, total=0, counts=()):
    if len(counts) == len(COINS):
        return total == 170 and found.append(counts)
    for count in (0, 1):
        if (more := total + count * COINS[len(counts)]) <= 170:
            change_by_hand(found, _, more, (*counts, count))


def change_as_constraints(problem):
    problem.addVariables(range(len(COINS)), (0, 1))
    problem.addConstraint(constraint.ExactSumConstraint(170, COINS), range(len(COINS)))


def fits(square, r, c, digit):
    return digit not in square[r] and all(line[c] != digit for line in square)


def latin(n=5):
    square = [[(r + c) % n + 1 if r * c == 0 and r < 2 else 0 for c in range(n)] for r in range(n)]
    square[2][0] = 3
    for r in range(n):
        for c in range(n):
            if not square[r][c]:
                digit = yield choice(range(1, n + 1))
                require(fits(square, r, c, digit))
                square[r][c] = digit
    return tuple(digit for line in square for digit in line)


def latin_by_hand(found, square, at=0, n=5):
    square = square or [[1, 2, 3, 4, 5], *([r, 0, 0, 0, 0] for r in (2, 3, 0, 0))]
    while at < n * n and square[at // n][at % n]:
        at += 1
    if at == n * n:
        return found.append(tuple(digit for line in square for digit in line))
    r, c = divmod(at, n)
    for digit in range(1, n + 1):
        if fits(square, r, c, digit):
            square[r][c] = digit
            latin_by_hand(found, square, at + 1)
            square[r][c] = 0


def latin_as_constraints(problem, n=5):
    for at in range(n * n):
        problem.addVariable(at, [at + 1] if at < n else [at // n + 1] if at in (5, 10) else range(1, n + 1))
    for i in range(n):
        problem.addConstraint(constraint.AllDifferentConstraint(), range(i * n, i * n + n))
        problem.addConstraint(constraint.AllDifferentConstraint(), range(i, n * n, n))


JUMPS = ((1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2))


def knight():
    r, c, seen, route = 0, 0, {(0, 0)}, []
    while len(seen) < 20:
        down, across = yield choice(JUMPS)
        r, c = r + down, c + across
        require(0 <= r < 4 and 0 <= c < 5 and (r, c) not in seen)
        seen.add((r, c))
        route.append((r, c))
    return tuple(route)


def knight_by_hand(found, route, r=0, c=0, seen=None):
    seen = seen or {(0, 0)}
    if len(seen) == 20:
        return found.append(tuple(route))
    for down, across in JUMPS:
        y, x = r + down, c + across
        if 0 <= y < 4 and 0 <= x < 5 and (y, x) not in seen:
            seen.add((y, x))
            route.append((y, x))
            knight_by_hand(found, route, y, x, seen)
            seen.remove(route.pop())


@dataclass
class Bin:
    load: int = 0
    items: list = field(default_factory=list)


def packing():
    bins = [Bin(), Bin(), Bin()]
    for size in COINS[12::-1]:
        chosen = yield choice(bins)
        require(chosen.load + size <= 84)
        chosen.load += size
        chosen.items.append(size)
    return tuple(tuple(each.items) for each in bins)


def packing_by_hand(found, bins, at=12):
    bins = bins or [Bin(), Bin(), Bin()]
    if at < 0:
        return found.append(tuple(tuple(each.items) for each in bins))
    for chosen in bins:
        if chosen.load + COINS[at] <= 84:
            chosen.load += COINS[at]
            chosen.items.append(COINS[at])
            packing_by_hand(found, bins, at - 1)
            chosen.load -= chosen.items.pop()


def partitions(n=36, most=36):
    if n == 0:
        return ()
    first = yield choice(range(1, min(n, most) + 1))
    return (first, *(yield from partitions(n - first, first)))


def partitions_by_hand(found, parts, n=36, most=36):
    if n == 0:
        return found.append(tuple(parts))
    for first in range(1, min(n, most) + 1):
        parts.append(first)
        partitions_by_hand(found, parts, n - first, first)
        parts.pop()


PROBLEMS = {
    "8 queens": queens,
    "permutations of 8": orders,
    "subset sum": change,
    "knight's tours (a set)": knight,
    "Latin squares (nested lists)": latin,
    "bin packing (objects)": packing,
    "partitions (recursive calls)": partitions,
}


class Rejected(Exception):
    pass


class Unyield(ast.NodeTransformer):
    def visit_Yield(self, node):
        return self.visit(node.value)

    visit_YieldFrom = visit_Yield


def without_yields(program):
    """Return a plain function with globals of its own, in which to put a `choice` and a `pick` that are calls."""

    def insist(condition):
        if not condition:
            raise Rejected

    names = {**globals(), "require": insist}
    exec(compile(Unyield().visit(ast.parse(inspect.getsource(program))), "<plain>", "exec"), names)
    return names[program.__name__]
