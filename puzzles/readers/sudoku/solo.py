"""The game IDs of Simon Tatham's Solo, such as `3x3:3_2_1a7b...`. A letter stands for a run of blanks."""

import re

from more_itertools import chunked

from puzzles.readers.sudoku.grids import check_shape, instance
from puzzles.readers.sudoku.rows import SIDES
from puzzles.readers.text import Instance, Line, whole

_GAME = re.compile(r"(?:\S*#)?(?P<height>\d+)(?:x(?P<width>\d+))?(?P<options>[a-z\d]*):(?P<cells>[\w,]+)")
_HARMLESS_OPTIONS = re.compile(r"d[a-z]|[mr]d?\d|a")
"""These say how a puzzle was made: its difficulty and its symmetry."""


def game_in(text: str) -> re.Match[str] | None:
    """`3:` is short for `3x3:`, but it may also be the number of a grid that is written out on one line."""
    if (game := _GAME.fullmatch(text)) is None or game["width"]:
        return game
    cells = game["cells"]
    is_written_out = len(cells) in [side**2 for side in SIDES] and not re.search(r"[a-wyz]", cells)
    has_runs = re.fullmatch(r"[1-9a-z_][\da-z_,]*", cells) and re.search(r"[a-z_]", cells)
    is_game = len(game["height"]) == 1 and has_runs and not is_written_out and len(cells) != 256
    return game if is_game else None


def from_game(line: Line, game: re.Match[str]) -> Instance:
    height = whole(line, game["height"], "a box's height")
    side = height * whole(line, game["width"] or game["height"], "a box's width")
    if height in (1, side) or _HARMLESS_OPTIONS.sub("", game["options"]) or "," in game["cells"]:
        raise line.bad("only Solo's plain puzzles are read, with sides from 4 to 16: no X, jigsaw or killer")
    check_shape(line, side, side)
    cells = []
    for part in re.findall(r"\d+|[^\d_]", game["cells"]):
        if "a" <= part <= "z":
            cells += [0] * (ord(part) - ord("a") + 1)
        elif 1 <= (given := whole(line, part, "a given")) <= side:
            cells.append(given)
        else:
            raise line.bad(f"{part} is not a number from 1 to {side}")
    if len(cells) != side * side:
        raise line.bad(f"{len(cells)} cells, but a grid of side {side} has {side * side}")
    return instance(line, list(chunked(cells, side)), height)
