"""The table of puzzles."""

from puzzles import jugs, peterson, twophase
from puzzles.battleships import battleships
from puzzles.binary import binary
from puzzles.command import draw, encode
from puzzles.command.checks import Check
from puzzles.command.inputs import Files, Items, Size
from puzzles.command.solve import Puzzle
from puzzles.fish import fish
from puzzles.kenken import kenken
from puzzles.magic import magic
from puzzles.maze import maze
from puzzles.permutations import permutations
from puzzles.powerset import powerset
from puzzles.queens import queens
from puzzles.readers import battleships as boards
from puzzles.readers import kenken as cages
from puzzles.readers import maze as mazes
from puzzles.readers import segments as displays
from puzzles.readers import sudoku as grids
from puzzles.readers import travel as links
from puzzles.segments import segments
from puzzles.sudoku import sudoku
from puzzles.travel import travel
from puzzles.triples import triples

_ENDS = {
    "--from": {"metavar": "PLACE", "help": "the start"},
    "--to": {"metavar": "PLACE", "help": "the goal"},
}
_SCENARIO = {"--scenario": {"metavar": "FILE", "help": "the queries for a MovingAI map"}}
_HINTS = {"--no-hints": {"action": "store_true", "help": "use the tallies alone"}}

KINDS: list[Puzzle | Check] = [
    Puzzle(binary, "strings of bits", "--size 4 --all", Size(3, 100_000, least=0)),
    Puzzle(powerset, "subsets", "tea milk sugar --all", Items(), draw.subset),
    Puzzle(permutations, "orders", "a b c --all", Items()),
    Puzzle(queens, "queens that do not attack each other", "--size 6 --count", Size(8, 1000), draw.queens),
    Puzzle(magic, "magic squares", "--size 4", Size(3, 30), draw.numbers),
    Puzzle(fish, "the riddle of five houses", "--all", draw=draw.houses),
    Puzzle(triples, "Pythagorean triples", "--limit 5", strategy="fair"),
    Puzzle(
        travel,
        "routes over one-way links",
        "--from metz --to raglan --all",
        Files(links.read, links.EXAMPLE, _ENDS),
        draw.journey,
        encode.journey,
        just_one=True,
    ),
    Puzzle(
        maze,
        "routes through a maze",
        "arena.map --scenario arena.scen",
        Files(mazes.read, mazes.EXAMPLE, _SCENARIO),
        draw.route,
        encode.route,
        engine="compiled",
        just_one=True,
    ),
    Puzzle(
        segments,
        "miswired seven-segment displays",
        "input.txt",
        Files(displays.read, displays.EXAMPLE),
        summed=True,
    ),
    Puzzle(
        sudoku, "sudoku, of sides 4 to 16", "top95.txt --count", Files(grids.read, grids.EXAMPLE), draw.sudoku
    ),
    Puzzle(kenken, "KenKen, of sides 3 to 9", "cages.txt", Files(cages.read, cages.EXAMPLE), draw.numbers),
    Puzzle(
        battleships,
        "solitaire Battleships",
        "--no-hints --count",
        Files(boards.read, boards.EXAMPLE, _HINTS),
        draw.fleet,
    ),
    Check(
        twophase.twophase,
        twophase.start,
        twophase.consistent,
        "check two-phase commit",
        "--size 5 --bug",
        Size(3, 12),
        has_bug=True,
    ),
    Check(
        peterson.peterson,
        peterson.State,
        peterson.exclusive,
        "check Peterson's mutual exclusion, and that no process starves",
        "--bug",
        has_bug=True,
        properties=peterson.NO_STARVING,
    ),
    Check(
        jugs.jugs,
        jugs.State,
        jugs.never_four,
        "measure 4 gallons with jugs of 5 and 3",
        "--json",
        wants_trace=True,
    ),
]
