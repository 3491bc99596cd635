import random
import re
from collections import Counter
from itertools import combinations, product

import pytest

from puzzles.battleships import Board, battleships
from puzzles.readers.battleships import EXAMPLE, read
from puzzles.readers.text import read_lines
from tests.puzzles.rules import is_fleet

GENT = "..........|....c.t...|.lr...b...|....t.....|....m..t..|.lr.m..m..|....b..b..|c.........|.....c.c..|.lmr......"


def test_gents_board(command):
    assert command("battleships", "--all", "--json").lines[0]["solutions"] == [GENT.split("|")]
    assert command("battleships", "--no-hints", "--count", "--json").lines[0]["count"] == 89


def pictures(height, width, fleet):
    """Give every way to lay a fleet out, by brute force."""

    def places(n):
        across = [
            {(r, c + i): "c" if n == 1 else "lmr"[(i > 0) + (i == n - 1)] for i in range(n)}
            for r in range(height)
            for c in range(width - n + 1)
        ]
        down = [
            {(r + i, c): "tmb"[(i > 0) + (i == n - 1)] for i in range(n)}
            for r in range(height - n + 1)
            for c in range(width)
        ]
        return across + down * (n > 1)

    for groups in product(*(combinations(places(n), count) for n, count in Counter(fleet).items())):
        ships = [ship for group in groups for ship in group]
        if all(
            max(abs(r - y), abs(c - x)) > 1 for a, b in combinations(ships, 2) for r, c in a for y, x in b
        ):
            marks = {cell: mark for ship in ships for cell, mark in ship.items()}
            yield ["".join(marks.get((r, c), ".") for c in range(width)) for r in range(height)]


@pytest.mark.parametrize(
    ("height", "width", "fleet"), [(4, 6, (3, 2, 1)), (5, 4, (2, 2, 1)), (1, 7, (2, 1, 1)), (5, 5, (1, 1, 1))]
)
def test_against_brute_force(height, width, fleet):
    rng, by_tallies = random.Random(height), {}
    for rows in pictures(height, width, fleet):
        tallies = tuple(
            tuple(len(line) - line.count(".") for line in lines) for lines in (rows, zip(*rows, strict=True))
        )
        by_tallies.setdefault(tallies, []).append(rows)
    for tallies in sorted(by_tallies, key=lambda t: -len(by_tallies[t]))[:25]:
        r, c = rng.randrange(height), rng.randrange(width)
        for hints in [(), *((((r, c), hint),) for hint in ".#ctblrm")]:
            board = Board(*tallies, fleet, hints)
            assert sorted(battleships(board)) == sorted(
                rows for rows in by_tallies[tallies] if is_fleet(rows, board)
            )


SMALL = ["lr.", "...", "c.."]


@pytest.mark.parametrize(
    "text",
    [
        "My board\n# a comment\nfleet 2 1\nL ? ~ 2\n? ? ? 0\n? ? ? 1\n2 1 0\n",
        "2026-01-02\n# 1\nShips (lengths): 2 1 # mine\nl . ~ 2\n. . . 0  # empty row\n. . . 1\n2 1 0",
        "#.w2\n...0\n...1\n210\nFleet: 1, 2",
        '"fleet","2","1",""\n"l","","~","2.0"\n"","","","0.0"\n"","","","1.0"\n"2","1","0",""',
        "fleet;2;1;\n;r;;2\n;;;0\n;;;1\n2;1;0;",
        "% rowsum\nheight=3; width=3; maxship=2;\nship=[1,1];\n"
        "hint=[|3,0,1|0,0,0|0,0,0|];\nrowsum=[2,0,1];colsum=[2,1,0]",
        "START-NEW-BOARD 3 3\nHint: 0 1 Right 9\nPLACESHIP 2 9 9 E\nPLACESHIP 1 9 9 S\n"
        "Row tallies: 2 0 1\nColumn tallies: 2 1 0",
    ],
)
def test_formats(command, text):
    assert command("battleships", "-", "--all", "--json", stdin=text).lines[0]["solutions"] == [SMALL]


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ("4 0 0\n", "4 0 1\n", 1, "row tallies total 20, but the column tallies total 21"),
        ("4 0 0\n", "4 0 0\nfleet 4 4", 1, "the fleet has 8"),
        ("c . .", "c # .", 1, "row 8 has a tally of 1"),
        ("c . .", "c .", 2, ":8: this row has 9 squares"),
        ("c . .", "q . .", 2, ":8: 'q' is not a square"),
        ("4 0 0\n", "4 0\n", 2, ":11: 9 column tallies"),
        ("1 3 3 1 5 1 2 4 0 0", "", 2, ":10: the line of column tallies is missing"),
    ],
)
def test_impossible_and_malformed(command, old, new, status, message):
    result = command("battleships", "-", stdin=EXAMPLE.replace(old, new))
    assert (result.status, message in result.err) == (status, True)


@pytest.mark.parametrize("part", range(2))
def test_csplib(data, part):
    text = (path := data / "battleships/csplib-first200.txt").read_text()
    drawn = re.findall(r"^([.a-zA-Z]{10}) \d+$", text, re.M)
    counts = re.findall(r"Solutions: (\d+)", text)
    boards = [instance.args[0] for instance in read(read_lines(str(path)))]
    assert len(boards) == 200
    for number in range(part, 200, 2):
        answer = [row.lower().replace("w", ".") for row in drawn[10 * number : 10 * number + 10]]
        assert battleships(boards[number]).all() == [answer]
        if int(counts[number]) <= 30:
            assert battleships(boards[number]._replace(hints=())).count() == int(counts[number])


def test_minizinc(command, data):
    for number in (0, 1, 3):
        [instance] = read(read_lines(str(data / f"battleships/solbat/sb_12_12_5_{number}.dzn")))
        assert is_fleet(battleships(*instance.args).first(), *instance.args)
    assert (
        "total 53, but the column tallies total 51"
        in command("battleships", data / "battleships/solbat/sb_13_13_5_5.dzn").err
    )
