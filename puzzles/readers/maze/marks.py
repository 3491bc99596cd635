"""What all drawn mazes have in common: a size, a start and goals."""

from typing import NamedTuple

from puzzles.maze import Cell, Grid
from puzzles.readers.text import Instance, Line

MAX_SIDE = 2048

Mark = tuple[Line, Cell, str]  # a letter in a cell


class Legend(NamedTuple):
    """The letters that mark the start and the goals."""

    starts: str
    goals: str


USUAL = Legend("S^", "GE>")
LEGENDS = (USUAL, Legend("S^", "F"), Legend("A", "B"), Legend("s", "ge"), Legend("s", "f"), Legend("a", "b"))


def legend_for(text: str) -> Legend:
    """Return the first legend that has most of its two kinds of mark in a picture."""
    return max(LEGENDS, key=lambda legend: sum(any(mark in text for mark in marks) for marks in legend))


def check_size(line: Line, height: int, width: int) -> None:
    if max(height, width) > MAX_SIDE:
        raise line.bad(f"the maze is {height} by {width}, and the limit is {MAX_SIDE} a side")


def instance(name: str, grid: Grid, top: Line, marks: list[Mark], legend: Legend = USUAL) -> Instance:
    starts = [(line, cell) for line, cell, letter in marks if letter in legend.starts]
    goals = tuple(cell for _, cell, letter in marks if letter in legend.goals)
    if not starts:
        raise top.bad(f"the maze has no start: mark it with {legend.starts[0]}")
    if len(starts) > 1:
        raise starts[1][0].bad(f"a second start; the first is on line {starts[0][0].number}")
    if not goals:
        raise top.bad(f"the maze has no goal: mark it with {legend.goals[0]}")
    return Instance(name, (grid, starts[0][1], goals), costed=True)
