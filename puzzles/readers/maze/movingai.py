"""The maps and scenarios of Nathan Sturtevant's MovingAI benchmarks.

The format is fixed, so little is guessed. In a scenario, a line that starts with a number, or has several, is a query,
and any other is a title. The format lets a query ask for its map at another size, but does not say how to scale one.
A guess would give lengths that nobody has published, so such a query is refused.
"""

import re
from pathlib import PureWindowsPath

from puzzles.maze import Grid
from puzzles.readers.maze.marks import check_size
from puzzles.readers.text import Found, Instance, Line, attempt, quote, whole

_WATER = "~"
_SQUARES = str.maketrans("GS@OTW", "..###" + _WATER)


def is_map(lines: list[Line]) -> bool:
    return any(re.match(r"(?i)\s*(type\s+octile|height\s+\d+\s*$)", line.text) for line in lines[:50])


def grid_of(lines: list[Line]) -> Grid:
    data = [line for line in map(Line.uncommented, lines) if line.text]
    start = next((n for n, line in enumerate(data) if line.text.lower() == "map"), None)
    sizes = {
        found[1].lower(): whole(line, found[2], f"the {found[1]}")
        for line in data[:start]
        if (found := re.fullmatch(r"(height|width)\s+(.*)", line.text, re.IGNORECASE))
    }
    if start is None or len(sizes) < 2:
        raise data[0].bad("a MovingAI map needs the lines 'height N', 'width N' and 'map'")
    height, width, body = sizes["height"], sizes["width"], data[start + 1 :]
    check_size(data[start], height, width)
    for line in body[:height]:
        if len(line.text) != width:
            raise line.bad(f"this row has {len(line.text)} cells, but the width is {width}")
        if stray := re.search(r"[^.GSW@OT]", line.text):
            raise line.bad(f"{stray[0]!r} in column {stray.start() + 1} is not one of . G S W @ O T")
    if len(body) != height:
        raise data[-1].bad(f"the map has {len(body)} rows, but its height is {height}")
    return Grid(tuple(line.text.translate(_SQUARES) for line in body), diagonal=True, water=_WATER)


def queries(grid: Grid, map_file: str, lines: list[Line]) -> Found:
    rows = [(line, fields) for line in lines if not line.is_comment() and _is_query(fields := _fields(line))]
    if not rows:
        raise lines[0].bad("there are no queries here")
    maps = {PureWindowsPath(fields[1]).name for _, fields in rows if len(fields) > 1}
    wanted = PureWindowsPath(map_file).name
    doubt = f"no query names the map {wanted!r}. They are solved on it all the same"

    def query(line: Line, fields: list[str]) -> Instance:
        if len(fields) != 9:
            raise line.bad("expected bucket, map, width, height, start x, start y, goal x, goal y and length")
        if wanted in maps and PureWindowsPath(fields[1]).name != wanted:
            raise line.bad(f"this query is for the map {quote(fields[1])}")
        width, height, x, y, goal_x, goal_y = (whole(line, text, "a size, x or y") for text in fields[2:8])
        if (height, width) != (len(grid.rows), len(grid.rows[0]) if grid.rows else 0):
            raise line.bad(f"this query is for a map {width} wide and {height} high, which {map_file} is not")
        for what, row, column in (("start", y, x), ("goal", goal_y, goal_x)):
            if row >= height or column >= width or grid.rows[row][column] == "#":
                raise line.bad(f"the {what}, x {column} and y {row}, is not an open cell of the map")
        remarks = () if wanted in maps or line != rows[0][0] else (f"{line.where}: {doubt}",)
        return Instance(line.where, (grid, (y, x), ((goal_y, goal_x),)), costed=True, remarks=remarks)

    return (attempt(query, line, fields) for line, fields in rows)


def _is_query(fields: list[str]) -> bool:
    return fields[0].isdigit() or sum(map(str.isdigit, fields)) > 3


def _fields(line: Line) -> list[str]:
    """Tabs let a map's name have spaces. The last field is left whole, since it may have a decimal comma."""
    text = line.text.strip()
    fields = re.split("\t" if text.count("\t") == 8 else r"[\s,;]+", text, maxsplit=8)
    return fields[:8] + " ".join(fields[8:]).split()
