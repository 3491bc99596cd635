"""Pythagorean triples, from three choices without end.

Depth-first search would try every c for a = b = 1, for ever. Search it with `triples().fair()`.
"""

from itertools import count

from nondet import Nondet, choice, nondet, require


@nondet
def triples() -> Nondet[tuple[int, int, int]]:
    a = yield choice(count(1))
    b = yield choice(count(a))
    c = yield choice(count(b + 1))
    require(a * a + b * b == c * c)
    return a, b, c
