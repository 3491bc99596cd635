"""Read a seven-segment display whose wires are mixed up (Eric Wastl, Advent of Code 2021, day 8).

Given the ten digits' patterns in any order, find which wire drives each segment, then read the output.
"""

from collections.abc import Sequence

from nondet import Nondet, nondet, pick, require

SEGMENTS = "abcdefg"
DIGITS = ("abcefg", "cf", "acdeg", "acdfg", "bcdf", "abdfg", "abdefg", "acf", "abcdefg", "abcdfg")


def sizes(letter: str, patterns: Sequence[str]) -> list[int]:
    """Return the sizes of the patterns that use a letter, which rewiring does not change."""
    return sorted(len(pattern) for pattern in patterns if letter in pattern)


@nondet
def segments(patterns: Sequence[str], output: Sequence[str]) -> Nondet[int]:
    loose, wire = list(SEGMENTS), {}
    for segment in SEGMENTS:
        wire[segment] = yield pick(loose)
        require(sizes(wire[segment], patterns) == sizes(segment, DIGITS))
    shown = [frozenset(wire[segment] for segment in digit) for digit in DIGITS]
    require(set(shown) == set(map(frozenset, patterns)))
    require(all(frozenset(pattern) in shown for pattern in output))
    return int("".join(str(shown.index(frozenset(pattern))) for pattern in output))
