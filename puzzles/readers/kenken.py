"""KenKen as game IDs of Simon Tatham's Keen, or in cage notation.

A line is an ID, or cages, or a title if it has a word and names no cell. Cages are gathered until a cell comes again
after a blank line or in a line of several cages, which starts the next puzzle. The cages must cover a square exactly
once, so one that is lost or mistyped is an error.
"""

import re

from puzzles.kenken import LARGE, Cage, Cell, fillings
from puzzles.readers.text import Found, Instance, Line, attempt, quote, whole

OPERATORS = {sign: signs[0] for signs in ("+", "-−–", "*×x·", "/÷", "=") for sign in signs} | {"": "="}
EXAMPLE = "2- a1 b1; 8x a2 a3 b3; 4+ a4 b4; 7+ b2 c2 c1; 1- c3 d3; 2/ c4 d4; 3- d1 d2"

_KEEN = re.compile(r"\b(\d+)[a-z]*:([_a-z\d]*)\s*,\s*(\S*)$")
_LIKE_KEEN = re.compile(r"^\d+[a-z]*:\S*[_,]|\d[a-z]*:\w+,\s*([amsd]\d+){2}")
_KEEN_OPERATORS = {"a": "+", "m": "*", "s": "-", "d": "/"}
_BETWEEN_CAGES = re.compile(r";|(?<=[a-i]\d) *[,\t](?=\s*\d)")
_CAGE = re.compile(r"(\d+)[\s,]*([^\w\s,:]|x|)[\s,:]*((?:[a-z]\d+[\s,]*)+)")


def read(lines: list[Line]) -> Found:
    puzzle: list[tuple[Line, str]] = []
    for line in lines:
        text = line.uncommented().text.lower().replace('"', "").strip(";, \t")
        line = line._replace(text=re.sub(r"^[-*•]\s+", "", text))
        cages = [(line, text.strip()) for text in _BETWEEN_CAGES.split(line.text) if text.strip()]
        is_id = _LIKE_KEEN.search(line.text) and not _CAGE.fullmatch(cages[0][1])
        if not is_id and (not re.search(r"\d", line.text) or _is_title(line)):
            continue
        # A cell that comes again starts a new puzzle, unless it is in the very next cage of a list.
        apart = puzzle and (len(cages) > 1 or line.number > puzzle[-1][0].number + 1)
        if puzzle and (is_id or (apart and _cell_names(cages) & _cell_names(puzzle))):
            yield attempt(_from_cages, puzzle)
            puzzle = []
        if is_id:
            yield attempt(_from_keen, line)
        else:
            puzzle += cages
    if puzzle:
        yield attempt(_from_cages, puzzle)


def _is_title(line: Line) -> bool:
    has_word = re.search(r"[^\W\d_]{3}|^no\b", line.text) and not re.search(r"\b[a-i]\d\b", line.text)
    return bool(has_word or re.fullmatch(r"(\d) ?[x×] ?\1", line.text)) or line.is_date()


def _cell_names(cages: list[tuple[Line, str]]) -> set[str]:
    return {name for _, text in cages for name in re.findall(r"[a-w]\d+", text)}


def _name(cell: Cell) -> str:
    return f"{chr(ord('A') + cell[0])}{cell[1] + 1}"


def _check_side(line: Line, side: int) -> None:
    if not 3 <= side <= 9:
        raise line.bad(f"the side is {side}, and it may be from 3 to 9")


def _cage(line: Line, target: int, operator: str, cells: list[Cell]) -> Cage:
    if len(cells) == 1:
        return Cage(target, "+", tuple(cells))
    where = f"the cage at {_name(cells[0])} has {len(cells)} cells"
    if operator == "=":
        raise line.bad(f"{where}, so it needs one of + - x /")
    if operator in "-/" and len(cells) > 2:
        raise line.bad(f"{where}, but a difference or quotient needs two")
    return Cage(target, operator, tuple(cells))


def _instance(line: Line, side: int, cages: list[Cage]) -> Instance:
    for cage in cages:
        if len(cage.cells) <= LARGE and not fillings(cage, side):
            clue = f"{cage.target}{cage.operator * (len(cage.cells) > 1)}"
            reason = f"no digits from 1 to {side} make {clue} in the cage at {_name(cage.cells[0])}"
            return Instance(line.where, (side, tuple(cages)), reason)
    return Instance(line.where, (side, tuple(cages)))


def _from_cages(texts: list[tuple[Line, str]]) -> Instance:
    cages = []
    owners: dict[Cell, int] = {}
    for line, text in texts:
        if not (found := _CAGE.fullmatch(text)) or found[2] not in OPERATORS:
            raise line.bad(f"{quote(text)} is not a cage: a target, an operator and cells, as in 12x A1 A2")
        names = re.findall(r"([a-z])(\d+)", found[3])
        cells = [(ord(row) - ord("a"), whole(line, column, "a column") - 1) for row, column in names]
        for cell in cells:
            if not (cell[0] < 9 and 0 <= cell[1] < 9):
                raise line.bad(f"there is no cell {_name(cell)}: cells go from A1 to I9")
            if cell in owners:
                raise line.bad(f"the cell {_name(cell)} is in two cages, here and on line {owners[cell]}")
            owners[cell] = line.number
        cages.append(_cage(line, whole(line, found[1], "a target"), OPERATORS[found[2]], cells))
    first, side = texts[0][0], 1 + max(map(max, owners))
    _check_side(first, side)
    missing = [(r, c) for r in range(side) for c in range(side) if (r, c) not in owners]
    if missing:
        far = max(owners, key=max)
        raise first.bad(f"the cell {_name(missing[0])} is in no cage, and {_name(far)} makes the side {side}")
    return _instance(first, side, cages)


def _from_keen(line: Line) -> Instance:
    if not (found := _KEEN.search(line.text)):
        raise line.bad("a Keen ID looks like 4:__a_a3bb_6a,s1d2s2m4m4a5a9")
    _check_side(line, side := whole(line, found[1], "the side"))
    edges = [((r, c), (r, c + 1)) for r in range(side) for c in range(side - 1)]
    edges += [((r, c), (r + 1, c)) for c in range(side) for r in range(side - 1)]
    opens = _open_edges(line, found[2], len(edges))
    groups = {(r, c): [(r, c)] for r in range(side) for c in range(side)}
    for (one, other), is_open in zip(edges, opens, strict=False):
        if is_open and groups[one] is not groups[other]:
            joined = sorted(groups[one] + groups[other])
            groups.update(dict.fromkeys(joined, joined))
    shapes = [cells for cell, cells in groups.items() if cells[0] == cell]
    clues = re.findall(r"([amsd])(\d+)", found[3])
    if not re.fullmatch(r"([amsd]\d+)*", found[3]) or len(clues) != len(shapes):
        raise line.bad(f"the walls make {len(shapes)} cages. Each needs a clue: a, m, s or d, and a number")
    cages = [
        _cage(line, whole(line, target, "a target"), _KEEN_OPERATORS[letter], cells)
        for (letter, target), cells in zip(clues, shapes, strict=True)
    ]
    return _instance(line, side, cages)


def _open_edges(line: Line, walls: str, count: int) -> list[bool]:
    """Each symbol is a run of open edges and then a wall, but z is 25 open edges with none."""
    opens: list[bool] = []
    for symbol, repeat in re.findall(r"([_a-z])(\d*)", walls):
        run = [True] * 25 if symbol == "z" else [True] * "_abcdefghijklmnopqrstuvwxy".index(symbol) + [False]
        opens += run * min(whole(line, repeat or "1", "a repeat count"), count + 2)
    if len(opens) != count + 1 or walls[0].isdigit():
        raise line.bad(f"the walls describe {len(opens) - 1} edges, and the grid has {count}")
    return opens
