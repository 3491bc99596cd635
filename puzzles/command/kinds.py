"""The table of puzzles."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rich.console import RenderableType

from nondet import Search
from nondet.temporal import Property
from puzzles import jugs, peterson, twophase
from puzzles.battleships import battleships
from puzzles.binary import binary
from puzzles.command import draw, encode
from puzzles.command.inputs import BUILT_IN, ITEMS, Input, files, size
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


@dataclass(frozen=True)
class Kind:
    """A program, and how the command is asked to run it."""

    program: Callable[..., Search[Any]]
    summary: str
    example: str
    input: Input = BUILT_IN

    @property
    def name(self) -> str:
        return self.program.__name__


@dataclass(frozen=True)
class Puzzle(Kind):
    """A kind whose solutions are searched for and shown."""

    draw: Callable[..., RenderableType] = draw.line
    encode: Callable[[Any], object] = lambda solution: solution
    strategy: str = "dfs"
    just_one: bool = False  # whether the program takes `just_one`, to prune when one solution will do
    summed: bool = False  # whether the solutions are numbers that people add up


@dataclass(frozen=True, kw_only=True)
class Check(Kind):
    """A kind whose program is a model's step. `start` gets the instance's arguments, and gives the first state."""

    start: Callable[..., Any]
    invariant: Callable[[Any], bool]
    has_bug: bool = False  # whether the step takes `bug`
    wants_trace: bool = False  # whether breaking the invariant is the aim
    properties: Mapping[str, Property] = field(default_factory=dict)


_ENDS = {
    "--from": {"metavar": "PLACE", "help": "the start"},
    "--to": {"metavar": "PLACE", "help": "the goal"},
}
_SCENARIO = {"--scenario": {"metavar": "FILE", "help": "the queries for a MovingAI map"}}
_HINTS = {"--no-hints": {"action": "store_true", "help": "use the tallies alone"}}

KINDS: list[Puzzle | Check] = [
    Puzzle(binary, "strings of bits", "--size 4 --all", size(3, 100_000, least=0)),
    Puzzle(powerset, "subsets", "tea milk sugar --all", ITEMS, draw.subset),
    Puzzle(permutations, "orders", "a b c --all", ITEMS),
    Puzzle(queens, "queens that do not attack each other", "--size 6 --count", size(8, 1000), draw.queens),
    Puzzle(magic, "magic squares", "--size 4", size(3, 30), draw.numbers),
    Puzzle(fish, "the riddle of five houses", "--all", draw=draw.houses),
    Puzzle(triples, "Pythagorean triples", "--limit 5", strategy="fair"),
    Puzzle(
        travel,
        "routes over one-way links",
        "--from metz --to raglan --all",
        files(links, _ENDS),
        draw.journey,
        encode.journey,
        just_one=True,
    ),
    Puzzle(
        maze,
        "routes through a maze",
        "arena.map --scenario arena.scen",
        files(mazes, _SCENARIO),
        draw.route,
        encode.route,
        just_one=True,
    ),
    Puzzle(segments, "miswired seven-segment displays", "input.txt", files(displays), summed=True),
    Puzzle(sudoku, "sudoku, of sides 4 to 16", "top95.txt --count", files(grids), draw.sudoku),
    Puzzle(kenken, "KenKen, of sides 3 to 9", "cages.txt", files(cages), draw.numbers),
    Puzzle(battleships, "solitaire Battleships", "--no-hints --count", files(boards, _HINTS), draw.fleet),
    Check(
        twophase.twophase,
        "check two-phase commit",
        "--size 5 --bug",
        size(3, 12),
        start=twophase.start,
        invariant=twophase.consistent,
        has_bug=True,
    ),
    Check(
        peterson.peterson,
        "check Peterson's mutual exclusion, and that no process starves",
        "--bug",
        start=peterson.State,
        invariant=peterson.exclusive,
        has_bug=True,
        properties=peterson.NO_STARVING,
    ),
    Check(
        jugs.jugs,
        "measure 4 gallons with jugs of 5 and 3",
        "--json",
        start=jugs.State,
        invariant=jugs.never_four,
        wants_trace=True,
    ),
]
