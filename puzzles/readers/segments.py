"""Lines of ten patterns, a bar, and four patterns.

A line with no bar, most of whose words cannot be patterns, is a title. Any other line must be a whole display.
"""

import re

from puzzles.readers.text import Found, Instance, Line, attempt, quote
from puzzles.segments import SEGMENTS

EXAMPLE = "ae acbfeg cfdegb deac afgdb fgabced dfaceb cdfbe bedaf eab | ae dcfeba gedfbc bfdea"


def read(lines: list[Line]) -> Found:
    data = [
        line for line in map(Line.uncommented, lines) if line.text.strip("|,; \t") and not _is_title(line)
    ]
    data.reverse()
    while data:
        line = data.pop()
        if line.text.endswith("|") and data and "|" not in data[-1].text:  # as the puzzle's page wraps it
            line = line._replace(text=f"{line.text} {data.pop().text}")
        yield attempt(_display, line)


def _is_title(line: Line) -> bool:
    words = line.text.lower().split()
    return "|" not in line.text and sum(set(word) <= set(SEGMENTS) for word in words) * 2 < len(words)


def _display(line: Line) -> Instance:
    halves = [tuple(re.findall(r'[^\s,;"]+', half)) for half in line.text.lower().split("|")]
    if len(halves) != 2:
        raise line.bad("expected ten patterns, one bar (|) and four patterns")
    patterns, output = halves
    if (len(patterns), len(output)) != (10, 4):
        raise line.bad(f"expected 10 patterns, a bar and 4 more, not {len(patterns)} and {len(output)}")
    for pattern in patterns + output:
        if not set(pattern) <= set(SEGMENTS) or len(set(pattern)) < len(pattern):
            raise line.bad(f"the pattern {quote(pattern)} must consist of different letters from a to g")
    return Instance(line.where, (patterns, output))
