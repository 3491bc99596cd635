"""Solutions as people read them. Each function takes the solution, then the instance's arguments."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from puzzles.battleships import Board
from puzzles.command import encode
from puzzles.maze import Cell, Grid
from puzzles.travel import Link


def text(value: object, style: str = "") -> Text:
    """Return users' text as text: no markup is read in it, and no control code reaches the terminal."""
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], str(value)), style)


def line(solution: object, *instance: object) -> Text:
    return text(" ".join(map(str, solution)) if isinstance(solution, list | tuple) else solution)


def subset(items: list[str], *instance: object) -> Text:
    return text("{" + ", ".join(items) + "}")


def picture(rows: Iterable[str], styles: dict[str, str]) -> Text:
    drawn = Text("\n".join(rows))
    for pattern, style in styles.items():
        drawn.highlight_regex(pattern, style)
    return drawn


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Table:
    drawn = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        drawn.add_row(*map(text, row))
    return drawn


def queens(columns: list[int], size: int) -> Text:
    rows = (" ".join("Q" if c == column else "." for c in range(size)) for column in columns)
    return picture(rows, {"Q": "bold yellow"})


def numbers(rows: list[list[int]], *instance: object) -> Text:
    width = max(len(str(number)) for row in rows for number in row)
    return Text("\n".join(" ".join(f"{number:{width}}" for number in row) for row in rows))


def sudoku(rows: list[list[int]], givens: Sequence[Sequence[int]], box_height: int) -> Text:
    side, width, drawn = len(rows), len(str(len(rows))), Text()
    box_width = side // box_height
    for r, row in enumerate(rows):
        if r and r % box_height == 0:
            drawn.append("-+-".join(["-" * (box_width * (width + 1) - 1)] * box_height) + "\n", "dim")
        for c, number in enumerate(row):
            drawn.append(" | " if c and c % box_width == 0 else " " * (c > 0), "dim")
            drawn.append(f"{number:{width}}", "bold" if givens[r][c] else "green")
        drawn.append("\n" * (r < side - 1))
    return drawn


def fleet(rows: list[str], board: Board) -> Text:
    width = len(str(max(board.columns)))
    lines = [[*row, tally] for row, tally in zip(rows, board.rows, strict=True)] + [list(board.columns)]
    return picture(
        (" ".join(f"{mark:>{width}}" for mark in line) for line in lines),
        {"[a-z]": "bold yellow", r"\.": "blue"},
    )


def houses(street: list[dict[str, str]]) -> RenderableType:
    keeper = next(house["nationality"] for house in street if house["pet"] == "fish")
    rows = [(number, *house.values()) for number, house in enumerate(street, 1)]
    return Group(table(["house", *street[0]], rows), text(f"The {keeper} keeps the fish."))


def journey(route: list[Link], links: Sequence[Link], *ends: object) -> RenderableType:
    if not route:
        return text("already there")
    columns: dict[str, list[object]] = {
        "from": [link.start for link in route],
        "to": [link.end for link in route],
    }
    if any(link.mode for link in links):
        columns["mode"] = [link.mode for link in route]
    if any(link.cost for link in links):
        columns["cost"] = [*(link.cost for link in route), sum(link.cost for link in route)]
        columns["from"].append("total")
    return table(list(columns), zip_longest(*columns.values(), fillvalue=""))


def route(cells: list[Cell], grid: Grid, start: Cell, goals: tuple[Cell, ...]) -> RenderableType:
    squares = [list(row.replace(".", " ")) for row in grid.rows]
    for mark, marked in (("*", cells), ("G", goals), ("S", [start])):
        for r, c in marked:
            squares[r][c] = mark
    rows = _between_walls(squares, grid) if grid.walls else map("".join, squares)
    drawn = picture(rows, {r"\*+": "bold green", "[SG]": "bold yellow"})
    return Group(drawn, text(f"length {encode.route(cells)['length']:.10g}"))


def _between_walls(squares: list[list[str]], grid: Grid) -> Iterator[str]:
    columns = range(len(squares[0]))
    for r in range(len(squares) + 1):
        yield "".join("o---" if ((r - 1, c), (r, c)) in grid.walls else "o   " for c in columns) + "o"
        if r < len(squares):
            walls = ["|" if ((r, c - 1), (r, c)) in grid.walls else " " for c in columns]
            yield "".join(f"{wall} {square} " for wall, square in zip(walls, squares[r], strict=True)) + "|"
