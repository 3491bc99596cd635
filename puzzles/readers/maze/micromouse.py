"""Micromouse mazes, whose walls stand between the cells.

The maze runs from the first row of posts to the last, and rows of posts and of cells take turns. Every row must
have the width of the first, so a lost or shifted line is an error.
"""

import re

from puzzles.maze import Grid
from puzzles.readers.maze.marks import check_size, instance
from puzzles.readers.text import Instance, Line

_POSTS = re.compile(r"\s*([o+.])((---|   )\1)+\s*")


def has_posts(lines: list[Line]) -> bool:
    return any("---" in line.text and _POSTS.fullmatch(line.text) for line in lines)


def read(lines: list[Line]) -> Instance:
    posts = [n for n, line in enumerate(lines) if _POSTS.fullmatch(line.text)]
    top = lines[posts[0]]
    for line in lines[: posts[0]] + lines[posts[-1] + 1 :]:
        if re.match(r"\s*(\||[o+]---|[o+]   [o+])", line.text):
            raise line.bad("this row lies outside the maze's first and last complete rows of posts")
    body = [line for line in lines[posts[0] : posts[-1] + 1] if line.text.strip() and not line.is_comment()]
    indent = len(top.text) - len(top.text.lstrip())
    height, width = len(body) // 2, len(top.text.strip()) // 4
    check_size(top, height, width)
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
    return instance(top.file, Grid(("." * width,) * height, walls=frozenset(walls)), top, marks)
