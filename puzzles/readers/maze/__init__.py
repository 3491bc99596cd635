"""Mazes as pictures, as micromouse files, and as MovingAI maps with scenarios.

A map is known by its `type octile` or `height` line, and a micromouse file by a row of posts. Anything else is a
picture.
"""

from puzzles.readers.maze import micromouse, movingai, pictures
from puzzles.readers.text import Found, Line, read_lines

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


def read(lines: list[Line], scenario: str | None = None) -> Found:
    if movingai.is_map(lines):
        if scenario is None:
            raise lines[0].bad("a MovingAI map has no start or goal: give its queries with --scenario FILE")
        yield from movingai.queries(movingai.grid_of(lines), lines[0].file, read_lines(scenario))
    elif scenario is not None:
        raise lines[0].bad("--scenario needs a MovingAI map, which starts with 'type octile'")
    elif micromouse.has_posts(lines):
        yield micromouse.read(lines)
    else:
        yield from pictures.read(lines)
