"""Solitaire Battleships (CSPLib problem 14, from Ian Gent).

Ships lie across or down, no two touch even at a corner, and the tallies count the occupied squares of each
line. The model is Gent's: a placement for each ship, a ship for each square, and a channel between the two.

A hint is a table on its square, and a tally is a sum. One propagator for each line rules out placements that would
touch an occupied square, overfill the line, or leave it too few squares. Water is a square's blank value, so the search
branches on a square that must be occupied, or else on the ship with the fewest places.
"""

from collections.abc import Callable
from functools import lru_cache
from math import perm, prod
from typing import NamedTuple

from nondet import Nondet, nondet
from nondet.domains import Domains, Mask, Model, Variable, solve

Cell = tuple[int, int]  # row, column
Footprint = tuple[int, int]  # the squares of a line that a ship covers, and those it makes water, as bits
STANDARD_FLEET = (4, 3, 3, 2, 2, 2, 1, 1, 1, 1)


class Board(NamedTuple):
    """What a Battleships puzzle gives."""

    rows: tuple[int, ...]  # the tallies
    columns: tuple[int, ...]
    fleet: tuple[int, ...] = STANDARD_FLEET
    hints: tuple[tuple[Cell, str], ...] = ()  # a part as `Ship.part` gives it, or "#" for any


class Ship(NamedTuple):
    """A ship where it lies. Ships of one length are told apart by nothing else."""

    length: int
    row: int
    column: int
    across: bool

    @property
    def cells(self) -> list[Cell]:
        row, column = self.row, self.column
        return [(row, column + i) if self.across else (row + i, column) for i in range(self.length)]

    @property
    def is_ship(self) -> bool:
        return self.length > 0

    def part(self, cell: Cell) -> str:
        if self.length < 2:
            return ".c"[self.length]
        i = cell[0] - self.row + cell[1] - self.column
        return ("lmr" if self.across else "tmb")[(i > 0) + (i == self.length - 1)]


WATER = Ship(0, 0, 0, False)


@lru_cache(maxsize=4)
def placements(height: int, width: int, lengths: frozenset[int]) -> list[Ship]:
    ships = [
        Ship(length, r, c, across)
        for length in sorted(lengths, reverse=True)
        for r in range(height)
        for c in range(width)
        for across in (True, False)[:length]  # a submarine lies only one way
    ]
    return [ship for ship in ships if ship.cells[-1][0] < height and ship.cells[-1][1] < width]


@lru_cache(maxsize=4)
def footprints(height: int, width: int, lengths: frozenset[int]) -> list[dict[Footprint, list[Ship]]]:
    """For each row and then each column, group the ships by what they do to that line."""
    lines: list[dict[Footprint, list[Ship]]] = [{} for _ in range(height + width)]
    for ship in placements(height, width, lengths):
        (top, left), (bottom, right) = ship.cells[0], ship.cells[-1]
        for offset, size, first, last, start, end in (
            (0, height, top, bottom, left, right),
            (height, width, left, right, top, bottom),
        ):
            span = (2 << end) - (1 << start)
            for line in range(max(first - 1, 0), min(last + 2, size)):
                covered = span if first <= line <= last else 0
                cleared = (span << 1 | span | span >> 1) & ~covered
                lines[offset + line].setdefault((covered, cleared), []).append(ship)
    return lines


def likelihood(ship: Ship, board: Board) -> float:
    length, r, c, across = ship
    along, crossed = (board.rows[r], board.columns[c:]) if across else (board.columns[c], board.rows[r:])
    return float((perm(along, length) * prod(crossed[:length])) ** (1 / length))


def rules(model: Model, board: Board) -> dict[Cell, Variable[Ship]]:
    height, width = len(board.rows), len(board.columns)
    layout = height, width, frozenset(board.fleet)

    # Branches try first the ships whose squares have the highest tallies. Some ships no tally has room for.
    likely = {ship: chance for ship in placements(*layout) if (chance := likelihood(ship, board))}
    ships = sorted(likely, key=likely.__getitem__, reverse=True)

    fleet = []
    for length in sorted(set(board.fleet), reverse=True):
        places = [ship for ship in ships if ship.length == length]
        equals = [
            model.variable(places, f"a ship of length {length}") for _ in range(board.fleet.count(length))
        ]
        model.all_different(equals, interchangeable=True)
        fleet += equals

    covering: dict[Cell, list[Ship]] = {(r, c): [] for r in range(height) for c in range(width)}
    for ship in ships:
        for cell in ship.cells:
            covering[cell].append(ship)
    squares = {
        (r, c): model.variable([*over, WATER], f"row {r + 1}, column {c + 1}", blank=WATER)
        for (r, c), over in covering.items()
    }
    model.channel(fleet, squares.values(), reason="the squares hold the fleet")

    for cell, hint in board.hints:
        parts = set("ctblrm" if hint == "#" else hint)
        model.table(
            [squares[cell]],
            [[ship] for ship in [*covering[cell], WATER] if ship.part(cell) in parts],
            "a hint",
        )

    occupied = {cell: square.attribute("is_ship") for cell, square in squares.items()}
    lines = [[occupied[r, c] for c in range(width)] for r in range(height)]
    lines += [[occupied[r, c] for r in range(height)] for c in range(width)]
    names = [f"row {r + 1}" for r in range(height)] + [f"column {c + 1}" for c in range(width)]
    for name, line, tally, groups in zip(
        names, lines, board.rows + board.columns, footprints(*layout), strict=True
    ):
        model.sum(line, tally, reason=f"{name} has {tally} squares of ships")
        masks = [
            (*footprint, model.mask(fitting))
            for footprint, group in groups.items()
            if (fitting := [ship for ship in group if ship in likely])
        ]
        model.propagator(make_room(fleet, line, tally, masks), line, reason=f"the ships have room in {name}")
    return squares


def make_room(
    fleet: list[Variable[Ship]], line: list[Variable[bool]], tally: int, groups: list[tuple[int, int, Mask]]
) -> Callable[[Domains], None]:
    """Rule out ships that would touch a line's occupied squares, overfill it, or leave it too few squares."""

    memo: dict[tuple[tuple[bool, ...], ...], Mask] = {}

    def ruled_out(squares: tuple[tuple[bool, ...], ...]) -> Mask:
        known = possible = 0
        for values in reversed(squares):
            known, possible = known * 2 + (False not in values), possible * 2 + (True in values)
        misfits = [
            group
            for covered, cleared, group in groups
            if known & cleared
            or not (known | covered).bit_count() <= tally <= (possible & ~cleared).bit_count()
        ]
        return Mask(sum(misfits))  # the groups do not overlap

    def propagate(domains: Domains) -> None:
        squares = tuple(map(domains.__getitem__, line))
        if (ships := memo.get(squares)) is None:
            ships = memo[squares] = ruled_out(squares)
        for ship in fleet if ships else ():
            domains.remove(ship, ships)

    return propagate


@nondet
def battleships(board: Board) -> Nondet[list[str]]:
    ship_at = yield solve(rules, board)
    columns = range(len(board.columns))
    return ["".join(ship_at[r, c].part((r, c)) for c in columns) for r in range(len(board.rows))]
