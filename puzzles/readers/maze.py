"""Mazes as pictures, as micromouse files, and as MovingAI maps with scenarios."""

import re
from itertools import pairwise
from pathlib import PureWindowsPath

from more_itertools import split_at

from puzzles.maze import Cell, Grid
from puzzles.readers.text import BadInput, Found, Instance, Line, attempt, quote, read_lines, whole

MAX_SIDE = 2048
WALLS, OPEN, STARTS, GOALS = "#X", " .", "S^", "GE>"
ALPHABET = WALLS + OPEN + STARTS + GOALS

EXAMPLE = """\
#################
#S..#.......#...#
#.#.#.#####.#.#.#
#.#...#...#...#.#
#.#####.#######.#
#.......#.#.....#
###.#####.#.#####
#..............G#
#################
"""

_POSTS = re.compile(r"\s*([o+.])((---|   )\1)+\s*")


def read(lines: list[Line], scenario: str | None = None) -> Found:
    if any(re.match(r"\s*(type\s+octile|height\s+\d+\s*$)", line.text, re.IGNORECASE) for line in lines[:50]):
        if scenario is None:
            raise lines[0].bad("a MovingAI map has no start or goal: give its queries with --scenario FILE")
        yield from _queries(_map(lines), lines[0].file, read_lines(scenario))
    elif scenario is not None:
        raise lines[0].bad("--scenario needs a MovingAI map, which starts with 'type octile'")
    elif any("---" in line.text and _POSTS.fullmatch(line.text) for line in lines):
        yield _micromouse(lines)
    else:
        yield from _pictures(lines)


def _check_size(line: Line, height: int, width: int) -> None:
    if max(height, width) > MAX_SIDE:
        raise line.bad(f"the maze is {height} by {width}, and the limit is {MAX_SIDE} a side")


def _instance(name: str, grid: Grid, top: Line, marks: list[tuple[Line, Cell, str]]) -> Instance:
    starts = [(line, cell) for line, cell, mark in marks if mark in STARTS]
    goals = tuple(cell for _, cell, mark in marks if mark in GOALS)
    if not starts:
        raise top.bad("the maze has no start: mark it with S")
    if len(starts) > 1:
        raise starts[1][0].bad(f"a second start; the first is on line {starts[0][0].number}")
    if not goals:
        raise top.bad("the maze has no goal: mark it with G")
    return Instance(name, (grid, starts[0][1], goals), costed=True)


def _is_comment(line: Line) -> bool:
    text = line.text.lstrip()
    return text.startswith(("//", "%")) or (
        text[:1] == "#" and bool(re.match(r"#+ ?[\w\"'(]", text)) and _has_words(line)
    )


def _has_words(line: Line) -> bool:
    return (
        line.is_prose(ALPHABET + "x") or line.is_date() or bool(re.fullmatch(r"\s*# ?\d[\dx ]*", line.text))
    )


def _is_title(line: Line) -> bool:
    return _has_words(line) and not re.fullmatch(r"\s*[#X]\S.*[#X]\s*", line.text)


def _without_comment(line: Line) -> Line:
    for found in re.finditer(r"(?<=\S)\s+(//|%|#(?= \w))", line.text):
        row, rest = (
            line._replace(text=line.text[: found.start()]),
            line._replace(text=line.text[found.start() :]),
        )
        if (
            set(row.text) <= set(ALPHABET)
            and len(row.text.split()[0]) > 1
            and "#" not in rest.text.lstrip()[1:]
            and _is_comment(rest)
        ):
            return row
    return line


def _pictures(lines: list[Line]) -> Found:
    """Blank lines and titles part mazes, unless the parts only make sense as one."""
    file = lines[0].file
    lines = [line for line in map(_without_comment, lines) if not (_is_comment(line) and _is_title(line))]
    lines = [line for line in lines if not line.text.lstrip().startswith(("//", "%"))]
    blocks = list(split_at(lines, lambda line: not line.text or _is_title(line)))
    blocks = [block for block in blocks if any(line.text.strip() for line in block)]
    if not blocks:
        raise BadInput(
            f"{file}:1: there is no maze here: draw one with # for walls, S for the start and G for the goal"
        )
    marks = [set("".join(line.text for line in block)) for block in blocks]
    whole_ones = [
        block for block, has in zip(blocks, marks, strict=True) if has & set(STARTS) and has & set(GOALS)
    ]
    if len(blocks) > 1 and (
        sum(bool(has & set(STARTS)) for has in marks) > 1 or any(len(b) > 1 for b in whole_ones)
    ):
        yield from (attempt(_picture, block[0].where, block) for block in blocks)
    else:  # a title between rows is a row with a slip in it, and is reported as one
        first, last = blocks[0][0].number, blocks[-1][-1].number
        yield _picture(file, [line for line in lines if line.text and first <= line.number <= last])


def _picture(name: str, lines: list[Line]) -> Instance:
    drawn = [line for line in lines if line.text.strip()]
    texts = [line.text.rstrip() for line in drawn]
    indent, width = min(len(text) - len(text.lstrip()) for text in texts), max(map(len, texts))

    def is_closed(column: int) -> bool:
        return all(text[column : column + 1].strip(OPEN) for text in texts)

    # Spaces are open cells, but those outside a closed border are only a margin.
    dotted = not any(" " in text.strip() for text in texts) and any("." in text for text in texts)
    if not (dotted or is_closed(indent)):
        indent = 0
    if not (dotted or is_closed(width - 1)) and len({len(line.text) for line in drawn}) == 1:
        width = len(drawn[0].text)
    if not (dotted or (is_closed(indent) and is_closed(width - 1))):
        drawn = [line for line in lines if line.text.strip() or len(line.text) == width]
        for above, below in pairwise(drawn):
            if below.number > above.number + 1:
                raise above.bad("is the next line an open row? Draw it with dots, or remove it")
    _check_size(drawn[0], len(drawn), width - indent)

    rows, marks = [], []
    for r, line in enumerate(drawn):
        row = line.text.rstrip()[indent:]
        if stray := re.search(f"[^{re.escape(ALPHABET)}x]", row):
            raise line.bad(
                f"{stray[0]!r} in column {stray.start() + indent + 1} is not a wall (# X), "
                "an open cell (space or .), the start (S ^) or a goal (G E >)"
            )
        if len(row) < width - indent and (dotted or (len(row) > 0 and _is_boxed(texts, width))):
            raise line.bad(f"this row has {len(row)} cells, and the longest has {width - indent}")
        marks += [(line, (r, c), mark) for c, mark in enumerate(row) if mark in STARTS + GOALS]
        rows.append("".join("#" if mark in WALLS + "x" else "." for mark in row.ljust(width - indent)))
    return _instance(name, Grid(tuple(rows)), drawn[0], marks)


def _is_boxed(texts: list[str], width: int) -> bool:
    """Tell whether the top or bottom row is short: then short rows have lost more than their spaces."""
    return any(len(text) < width and not text.strip(WALLS) for text in (texts[0], texts[-1]))


def _micromouse(lines: list[Line]) -> Instance:
    posts = [n for n, line in enumerate(lines) if _POSTS.fullmatch(line.text)]
    top = lines[posts[0]]
    for line in lines[: posts[0]] + lines[posts[-1] + 1 :]:
        if re.match(r"\s*(\||[o+]---|[o+]   [o+])", line.text):
            raise line.bad("this row lies outside the maze's first and last complete rows of posts")
    body = [line for line in lines[posts[0] : posts[-1] + 1] if line.text.strip() and not line.is_comment()]
    indent = len(top.text) - len(top.text.lstrip())
    height, width = len(body) // 2, len(top.text.strip()) // 4
    _check_size(top, height, width)
    walls, marks = set(), []
    for n, line in enumerate(body):
        text, r = line.text.rstrip()[indent:], n // 2
        if n % 2 == 0:
            if not _POSTS.fullmatch(text) or len(text) != 4 * width + 1:
                raise line.bad(f"expected a row of {width + 1} posts, with --- or three spaces between them")
            walls |= {((r - 1, c), (r, c)) for c in range(width) if text[4 * c + 2] == "-"}
            continue
        text = text.ljust(4 * width + 1)
        if not re.fullmatch(rf"([| ] [ SG] ){{{width}}}[| ]", text):
            raise line.bad(f"expected a row of {width} cells: | under a post, and S or G in a cell's middle")
        walls |= {((r, c - 1), (r, c)) for c in range(width) if text[4 * c] == "|"}
        marks += [(line, (r, c), text[4 * c + 2]) for c in range(width) if text[4 * c + 2] != " "]
    return _instance(top.file, Grid(("." * width,) * height, walls=frozenset(walls)), top, marks)


def _map(lines: list[Line]) -> Grid:
    data = [
        line._replace(text=line.text.strip()) for line in lines if line.text.strip() and not line.is_comment()
    ]
    start = next((n for n, line in enumerate(data) if line.text.lower() == "map"), None)
    sizes = {
        found[1].lower(): whole(line, found[2], f"the {found[1]}")
        for line in data[:start]
        if (found := re.fullmatch(r"(height|width)\s+(.*)", line.text, re.IGNORECASE))
    }
    if start is None or len(sizes) < 2:
        raise data[0].bad("a MovingAI map needs the lines 'height N', 'width N' and 'map'")
    height, width, body = sizes["height"], sizes["width"], data[start + 1 :]
    _check_size(data[start], height, width)
    for line in body[:height]:
        if len(line.text) != width:
            raise line.bad(f"this row has {len(line.text)} cells, but the width is {width}")
        if stray := re.search(r"[^.G@OT]", line.text):
            raise line.bad(f"{stray[0]!r} in column {stray.start() + 1} is not open (. G) or blocked (@ O T)")
    if len(body) != height:
        raise data[-1].bad(f"the map has {len(body)} rows, but its height is {height}")
    squares = str.maketrans("G@OT", ".###")
    return Grid(tuple(line.text.translate(squares) for line in body), diagonal=True)


def _queries(grid: Grid, map_file: str, lines: list[Line]) -> Found:
    rows = [(line, re.split(r"[\s,;]+", line.text.strip())) for line in lines if not line.is_comment()]
    rows = [
        (line, fields) for line, fields in rows if fields[0].isdigit() or sum(map(str.isdigit, fields)) > 3
    ]
    if not rows:
        raise lines[0].bad("there are no queries here")
    maps = {PureWindowsPath(fields[1]).name for _, fields in rows if len(fields) > 1}
    wanted = PureWindowsPath(map_file).name

    def query(line: Line, fields: list[str]) -> Instance:
        fields = line.text.strip().split("\t") if line.text.strip().count("\t") == 8 else fields
        if len(fields) not in (9, 10) or (len(fields) == 10 and not re.search(r"\d,\d+\s*$", line.text)):
            raise line.bad("expected bucket, map, width, height, start x, start y, goal x, goal y and length")
        if wanted in maps and PureWindowsPath(fields[1]).name != wanted:
            raise line.bad(f"this query is for the map {quote(fields[1])}")
        width, height, x, y, goal_x, goal_y = (
            whole(line, field, "a size or position") for field in fields[2:8]
        )
        if (height, width) != (len(grid.rows), len(grid.rows[0]) if grid.rows else 0):
            raise line.bad(f"this query is for a map {width} wide and {height} high, which {map_file} is not")
        for what, row, column in (("start", y, x), ("goal", goal_y, goal_x)):
            if row >= height or column >= width or grid.rows[row][column] == "#":
                raise line.bad(f"the {what}, x {column} and y {row}, is not an open cell of the map")
        return Instance(line.where, (grid, (y, x), ((goal_y, goal_x),)), costed=True)

    return (attempt(query, line, fields) for line, fields in rows)
