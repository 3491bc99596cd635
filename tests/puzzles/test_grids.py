"""Sudoku and KenKen: every way of writing them, and the real files."""

import itertools
import json
import pprint
import re

import pytest

from puzzles.kenken import Cage, kenken
from puzzles.readers import kenken as kenkens
from puzzles.readers import sudoku as sudokus
from puzzles.readers.text import read_lines, split_lines
from puzzles.sudoku import sudoku, usual_box_height
from tests.puzzles.rules import is_kenken, is_sudoku


def made_up(side):
    """Return givens with an empty first row, an empty last column, and an empty row in the middle."""
    height = usual_box_height(side)
    full = [[(r * (side // height) + r // height + c) % side + 1 for c in range(side)] for r in range(side)]
    return [
        [n * (r not in (0, 2) and c < side - 1 and (r + c) % 3 > 0) for c, n in enumerate(row)]
        for r, row in enumerate(full)
    ]


def rows(grid, blank, gap, end="\n"):
    return end.join(gap.join(str(n or blank) for n in row) for row in grid)


def framed(grid, rule, bar="|", blank="."):
    side, height = len(grid), usual_box_height(len(grid))
    lines = [rule]
    for r, row in enumerate(grid, 1):
        boxes = [
            " ".join(f"{n or blank:>2}" for n in row[c : c + side // height])
            for c in range(0, side, side // height)
        ]
        lines += [f"{bar}{bar.join(boxes)}{bar}", *[rule] * (r % height == 0)]
    return "\n".join(lines)


def letters(grid, alphabet):
    return [[alphabet[n - 1] if n else 0 for n in row] for row in grid]


FORMS = {
    "spaced": lambda g: rows(g, 0, " "),
    "double spaced": lambda g: "Grid 01\n" + rows(g, "_", "  ", "\n\n"),
    "dashes": lambda g: rows(g, "-", " "),
    "stars": lambda g: framed(g, "+-----+-----+", blank="*"),
    "packed": lambda g: "#A 123\n" + rows(letters(g, "123456789ABCDEFG"), "x", ""),
    "one line": lambda g: rows(letters(g, "123456789ABCDEFG"), ".", "", "") + " # hard",
    "csv": lambda g: rows(g, "", ","),
    "csv with title": lambda g: "My puzzle" + ";" * (len(g) - 1) + "\n" + rows(g, "", ";"),
    "csv with a spare column": lambda g: rows(g, "", ",", ",\n") + ",",
    "quoted csv": lambda g: '"' + rows(g, "", '","', '"\n"') + '"',
    "spreadsheet": lambda g: rows(g, "", "\t"),
    "forum": lambda g: (
        "Stuck on this one, any hints?\n[code]\n" + framed(g, " *-----------*") + "\n[/code]\nThanks"
    ),
    "rounded": lambda g: framed(g, ".------.------:"),
    "bands": lambda g: framed(g, "", " "),
    "box drawing": lambda g: framed(g, "├───┼───┤", "│"),
    "markdown": lambda g: "| " + rows(g, " ", " | ", " |\n| ") + " |",
    "markdown with a rule": lambda g: FORMS["markdown"](g).replace("\n", "\n" + "|---" * len(g) + "|\n", 1),
    "long rules": lambda g: "2024\nPuzzle(1)\n```\n" + framed(g, "|" + "-" * 23 + "|") + "\n```",
    "printed rows": lambda g: "\n".join(map(str, g)),
    "java": lambda g: "int[][] board = " + str(g).replace("[", "{").replace("]", "}") + ";",
    "labelled": lambda g: rows(
        [["", *map(str, range(len(g)))], *([str(r), *row] for r, row in enumerate(g))], "", ","
    ),
    "list": lambda g: f"board = {pprint.pformat(g)}",
    "json": lambda g: json.dumps([[n or None for n in row] for row in g], indent=2),
    "strings": lambda g: str([[str(n or ".") for n in row] for row in g]),
    "numpy": lambda g: f"grid = np.array({g})  # mine",
    "minus one": lambda g: rows(g, -1, " "),
    "minus one in a list": lambda g: str([[n or -1 for n in row] for row in g]),
    "minizinc": lambda g: "x = [| " + rows(g, "<>", ", ", "\n | ") + " |];",
    "indexed minizinc": lambda g: (
        "x = [" + ", ".join(f"{i}: {n}" for i, n in enumerate(itertools.chain(*g), 1)) + "];"
    ),
    "flat": lambda g: str([n or None for row in g for n in row]),
}


@pytest.mark.parametrize("side", [4, 6, 9, 12, 16])
@pytest.mark.parametrize("form", FORMS)
def test_sudoku_forms(form, side):
    grid = made_up(side)
    found = list(sudokus.read(split_lines("", FORMS[form](grid) + "\n")))
    assert [getattr(each, "args", each) for each in found] == [
        (tuple(map(tuple, grid)), usual_box_height(side))
    ]


@pytest.mark.parametrize("side", sudokus.SIDES)
def test_sudoku_of_each_side(side):
    assert is_sudoku(sudoku(made_up(side)).first(), made_up(side), usual_box_height(side))


def test_empty_grids_have_the_known_counts():
    assert sudoku([[0] * 4] * 4).count() == 288
    everything = tuple((r, c) for r in range(4) for c in range(4))
    assert (
        kenken(4, [Cage(40, "+", everything)]).count()
        == kenken(4, [Cage(24**4, "*", everything)]).count()
        == 576
    )
    assert not kenken(4, [Cage(24**4 * 11, "*", everything)]).exists()


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("above", [0, 1])
def test_a_grid_that_does_not_start_at_a1(delimiter, above):
    grid = [row[::-1] for row in made_up(9)[::-1]]
    grid[0][0] = 9
    text = rows([[0] * 10] * above + [[0, *row] for row in grid], "", delimiter)
    assert [found.args[0] for found in sudokus.read(split_lines("", text))] == [tuple(map(tuple, grid))]


@pytest.mark.parametrize("between", ["", "------"])
@pytest.mark.parametrize("height", [2, 3])
def test_bands_that_are_not_as_high_as_the_boxes_get_a_remark(between, height):
    bands = [rows(made_up(6)[top : top + height], ".", "") for top in range(0, 6, height)]
    [found] = sudokus.read(split_lines("", f"\n{between}\n".join(bands)))
    assert (found.args[1], bool(found.remarks)) == (2, height == 3)


DIAGONAL = [[r + 1 if c == r else 0 for c in range(9)] for r in range(9)]


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("empty", [None, 0, 1, 3, 8])
def test_a_header_of_numbers_is_no_row(first, empty):
    grid = [[0] * 9 if r == empty else row for r, row in enumerate(DIAGONAL)]
    text = ",".join(str(n + first) for n in range(9)) + "\n" + rows(grid, "", ",")
    [found] = sudokus.read(split_lines("", text))
    if empty == 8:
        assert "If this row numbers the columns" in str(found)
    else:
        assert found.args[0] == tuple(map(tuple, grid))


@pytest.mark.parametrize(
    ("places", "is_read"), [((3, 6), True), ((0, 9), True), (range(1, 9), True), ((1,), False)]
)
def test_empty_rows_are_dropped_only_where_they_part_something(places, is_read):
    grid, spaced = DIAGONAL, DIAGONAL.copy()
    for place in reversed(places):
        spaced.insert(place, [0] * 9)
    [found] = sudokus.read(split_lines("", rows(spaced, "", ",")))
    assert found.args[0] == tuple(map(tuple, grid)) if is_read else "10 rows of 9" in str(found)


LINE = rows(made_up(9), ".", "", "")
CAGES = kenkens.EXAMPLE


@pytest.mark.parametrize(
    ("kind", "text", "status", "solved", "message"),
    [
        ("sudoku", f"{LINE}\n{LINE[1:]}\n{LINE}", 2, 2, ":2: 80 cells"),
        ("sudoku", "11" + LINE[2:], 1, 0, "row 1 has 1 twice"),
        ("sudoku", "q" + LINE[1:], 2, 0, ":1: 'q' is neither"),
        ("sudoku", rows(made_up(9)[1:], 0, "") + "\n\n" + rows(made_up(9), 0, ""), 2, 1, ":1: 8 rows of 9"),
        ("sudoku", rows(made_up(9), 0, "")[:-1], 2, 0, ":9: this row has 8 cells"),
        ("sudoku", "5...\n....\n....\n....", 2, 0, ":1: '5' is neither"),
        ("sudoku", "2:1_2n", 0, 1, ""),
        ("sudoku", "1,#DIV/0!,,\n,,,\n,,,\n,,,1", 2, 0, ":1: '#DIV/0!' is neither"),
        ("sudoku", rows(made_up(9), 0, "") + "\n" + "0" * 35, 2, 1, ":10: 35 cells"),
        ("sudoku", "#REF!,1,2,\n,,,\n,,,\n,,,1", 2, 0, ":1: '#REF!' is neither"),
        ("sudoku", ",,,,\n,1,,,\n,,2,,\n,,,3,\n,,,,", 2, 0, ":1: which empty rows and columns are a margin?"),
        ("kenken", "Puzzle 1: 4:__a_a3bb_6a, s1d2s2m4m4a5a9", 0, 1, ""),
        ("kenken", CAGES.replace(";", ",") + "\n" + CAGES.replace("; ", "\t"), 0, 2, ""),
        ("sudoku", "2x2x:p", 2, 0, "plain puzzles"),
        ("sudoku", "\t|", 2, 0, "no puzzle"),
        ("sudoku", "Nothing here", 2, 0, "no puzzle"),
        ("kenken", f"{CAGES}\n{CAGES} a1\n{CAGES}", 2, 2, ":2: the cell A1 is in two cages"),
        ("kenken", CAGES.replace("; ", "\n") + " c1", 2, 0, ":7: the cell C1 is in two cages"),
        ("kenken", CAGES.replace(" c1", ""), 2, 0, "C1 is in no cage"),
        ("kenken", CAGES.replace("8x", "8-"), 2, 0, "needs two"),
        ("kenken", CAGES.replace("8x", "8^"), 2, 0, "is not a cage"),
        ("kenken", CAGES.replace("8x", "7x"), 1, 0, "no digits from 1 to 4 make 7*"),
        ("kenken", "4:__a_a3bb_6a,s1d2", 2, 0, "7 cages"),
        ("kenken", "4:__a_a3bb_9a,s1d2", 2, 0, "edges"),
    ],
)
def test_impossible_and_malformed(command, kind, text, status, solved, message):
    result = command(kind, "-", "--json", stdin=text)
    assert (result.status, len(result.firsts)) == (status, solved)
    assert message in result.err


@pytest.mark.parametrize(("gap", "end"), [(" ", "\n"), (",", "\n"), (",", ",")])
def test_a_grid_that_is_too_large_gets_one_message(command, gap, end):
    result = command("sudoku", "-", stdin=rows(made_up(25), 0, gap, end))
    assert result.err == "<stdin>:1: this grid has side 25, which is past the limit of 16\n"


def test_cage_forms(command):
    listed = CAGES.replace("; ", "\n")
    texts = [
        CAGES,
        "Puzzle 2 (4x4)\n" + listed.upper(),
        listed.replace("x", " × ").replace("-", "−").replace("/", "÷"),
    ]
    result = command(
        "kenken",
        "-",
        "--json",
        stdin="\n\n".join([*texts, listed.replace("\n", "\n\n"), listed.replace(" ", ",")]),
    )
    assert result.firsts == [[[4, 2, 1, 3], [2, 3, 4, 1], [3, 1, 2, 4], [1, 4, 3, 2]]] * 5


def flat(grid):
    return [n for row in grid for n in row]


def answers(path):
    known = path.with_suffix(".solutions.txt")
    return [list(map(int, line.split(",") if "," in line else line)) for line in known.read_text().split()]


def test_real_sudokus(data):
    for path in (data / "sudoku").iterdir():
        if "solutions" in path.name or "tdoku" in path.name:
            continue
        puzzles = [instance.args for instance in sudokus.read(read_lines(str(path)))]
        grids = [sudoku(*puzzle).one() for puzzle in puzzles]
        assert grids and all(is_sudoku(grid, *puzzle) for grid, puzzle in zip(grids, puzzles, strict=True))
        if path.name.startswith("solo"):
            assert list(map(flat, grids)) == answers(path)
        if path.name.startswith("p096"):
            assert sum(100 * a + 10 * b + c for a, b, c, *_ in map(flat, grids)) == 24702
        if path.suffix == ".csv":
            assert ["".join(map(str, flat(grid))) for grid in grids] == re.findall(
                r",(\d+)", path.read_text()
            )


def test_tdoku_counts(command, data):
    path = data / "sudoku/tdoku-counts.txt"
    counts = [line["count"] for line in command("sudoku", path, "--count", "--json").lines]
    assert counts == [int(line.split(":")[1]) for line in path.read_text().split()]


def test_real_kenkens(data):
    for path in (data / "kenken").glob("*[!s].txt"):
        check_kenkens(path)
    check_kenkens(data / "kenken/cages.txt")


def check_kenkens(path):
    puzzles = [instance.args for instance in kenkens.read(read_lines(str(path)))]
    grids = [kenken(*puzzle).one() for puzzle in puzzles]
    assert list(map(flat, grids)) == answers(path)
    assert all(is_kenken(grid, cages) for grid, (_, cages) in zip(grids, puzzles, strict=True))
