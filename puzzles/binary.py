"""Every string of bits of a given length: the smallest program that branches."""

from nondet import Nondet, choice, nondet


@nondet
def binary(size: int = 3) -> Nondet[list[int]]:
    bits = []
    for _ in range(size):
        bit = yield choice((0, 1))
        bits.append(bit)
    return bits
