"""Battleships boards as pictures, as CSPLib text, and as MiniZinc data.

The last two are known by their keywords, and anything else is a picture. There, a line of numbers is the column
tallies and ends a board, and a line with words is a title. The tallies and the fleet must all have one total, so a
row that is lost or misread shows itself.
"""

import re
from collections.abc import Callable, Iterator

from more_itertools import split_after, split_before

from puzzles.battleships import STANDARD_FLEET, Board, Cell
from puzzles.readers.tables import split
from puzzles.readers.text import Found, Instance, Line, attempt, quote, whole

MAX_SIDE = 40
MARKS = {"?": "", ".": "", "w": ".", "~": ".", **{mark: mark for mark in "ctblrm#"}}
KINDS = {"water": ".", "circle": "c", "top": "t", "bottom": "b", "left": "l", "right": "r", "middle": "m"}
CODES = ["", ".", "c", "l", "r", "t", "b", "m"]

# By Mark Gottlieb, Games Magazine, August 1998, as Ian Gent gives it in CSPLib.
EXAMPLE = """\
. . . . . . . . . . 0
. . . . . . . . . . 2
. . . . . . . . . . 3
. . . . . . . . . . 1
. . . . . . . . . . 2
. . . . . . . . . . 4
. . . . . . . . . . 2
c . . . . . . . . . 1
. . . . . . . . . . 2
. . . . . . . . . . 3
1 3 3 1 5 1 2 4 0 0
"""


def read(lines: list[Line], no_hints: bool = False) -> Found:
    def instance(parse: Callable[[list[Line]], Board], block: list[Line], name: str) -> Instance:
        rows, columns, fleet, hints = parse(block)
        if not (0 < len(rows) <= MAX_SIDE and 0 < len(columns) <= MAX_SIDE):
            raise block[0].bad(f"the board is {len(rows)} by {len(columns)}, and a side is 1 to {MAX_SIDE}")
        hints = tuple(hint for hint in hints if hint[1] and not no_hints)
        board = Board(rows, columns, tuple(sorted(fleet, reverse=True)), hints)
        return Instance(name, (board,), _impossible(board))

    if any(_is_csplib_start(line) or re.match(r"\s*row tallies:", line.text, re.I) for line in lines):
        return (attempt(instance, _csplib, *each) for each in _csplib_boards(lines))
    if any(re.search(r"\b(rowsum|colsum)\s*=", line.text) for line in lines):
        return iter([attempt(instance, _minizinc, lines, lines[0].where)])
    return (attempt(instance, _picture, *each) for each in _pictures(lines))


def _impossible(board: Board) -> str | None:
    height, width, total = len(board.rows), len(board.columns), sum(board.rows)
    if total != sum(board.columns):
        return f"the row tallies total {total}, but the column tallies total {sum(board.columns)}"
    if total != sum(board.fleet):
        fleet = "standard fleet" if board.fleet == STANDARD_FLEET else "fleet"
        return f"the tallies total {total}, but the {fleet} has {sum(board.fleet)} squares"
    if max(board.fleet, default=0) > max(board.rows + board.columns):
        return f"no tally has room for the ship of length {max(board.fleet)}"
    occupied = {cell for cell, hint in board.hints if hint != "."}
    for axis, name, tallies, room in (0, "row", board.rows, width), (1, "column", board.columns, height):
        for number, tally in enumerate(tallies):
            hinted = sum(cell[axis] == number for cell in occupied)
            if not hinted <= tally <= room:
                return f"{name} {number + 1} has a tally of {tally}, but {room} squares, {hinted} hinted as ships"
    return None


def _numbers(line: Line, text: str, what: str) -> tuple[int, ...]:
    return tuple(whole(line, part, what) for part in re.findall(r"[^\s,;]+", text))


def _lengths(line: Line, text: str) -> tuple[int, ...]:
    lengths = _numbers(line, text, "a ship's length")
    if not lengths or not all(lengths):
        raise line.bad("a fleet is its ships' lengths, each 1 or more, such as: fleet 3 2 2 1")
    return lengths


# Pictures


def _tidied(line: Line) -> Line:
    """Put spaces for a spreadsheet's delimiters, dots for its empty cells, and 2 for its 2.0."""
    text = re.sub(r'(?<=\d)(\s+(#|//|%).*|\.0\b)|"', "", line.text.lower())
    if delimiter := next((each for each in ",;\t" if each in text), None):
        fields = split(line._replace(text=text.rstrip(f"{delimiter} ")), delimiter)
        text = " ".join(field or "." for field in fields)
    return line._replace(text=text.replace("|", " ").strip())


def _role(line: Line) -> str:
    if re.fullmatch(r"(fleet|ships)\b\D*\d[\d\s.]*|fleet\b[:=\s]*(\d.*)?", line.text):
        return "fleet"
    if re.fullmatch(r"[\d\s]+", line.text):
        return "tallies"
    has_word = any(not set(word) <= set(MARKS) for word in re.findall(r"[^\W\d]{2,}", line.text))
    is_prose = line.is_prose("".join(MARKS)) or (has_word and not re.search(r"[.?~].*[.?~]", line.text))
    is_label = line.is_date() or re.fullmatch(r"(//|%).*|# ?\d+ ?x ?\d+|[-+=# ]*", line.text)
    return "title" if is_prose or is_label else "row"


def _pictures(lines: list[Line]) -> Iterator[tuple[list[Line], str]]:
    """Give the lines of each board, and its name."""
    data = [line for line in map(_tidied, lines) if _role(line) != "title"]
    if any(re.match(r"\D ?[^\d\s]", line.text) for line in data if _role(line) == "row"):
        data = [line for line in data if not re.fullmatch(r"# ?\d+", line.text)]  # a number, not a narrow row
    boards = list(split_after(data, lambda line: _role(line) == "tallies"))
    for board, after in zip(boards, [*boards[1:], []], strict=False):
        if board and after and _takes_fleet(board, after):
            board.append(after.pop(0))
        if board:
            yield board, next((line for line in board if _role(line) == "row"), board[0]).where


def _takes_fleet(board: list[Line], after: list[Line]) -> bool:
    """A fleet between two boards goes with the one above only if it follows that at once."""
    follows = len(after) == 1 or after[0].number == board[-1].number + 1
    return follows and _role(after[0]) == "fleet" and "fleet" not in map(_role, board)


def _picture(lines: list[Line]) -> Board:
    fleets, drawn, last = (
        [each for each in lines if _role(each) == role] for role in ("fleet", "row", "tallies")
    )
    if len(fleets) > 1:
        raise fleets[1].bad("a second fleet for one board")
    if not drawn:
        raise lines[0].bad("expected rows of squares that end in their tally, then the column tallies")
    rows, hints, width = [], [], None
    for r, line in enumerate(drawn):
        if not (found := re.fullmatch(r"(\D+)(\d+)", line.text)):
            raise line.bad("expected a row of squares, and then its tally")
        squares = "".join(found[1].split())
        if stray := set(squares) - set(MARKS):
            raise line.bad(f"{min(stray)!r} is not a square: use one of {' '.join(MARKS)}")
        if len(squares) != (width := width or len(squares)):
            raise line.bad(f"this row has {len(squares)} squares, and the first has {width}")
        rows.append(whole(line, found[2], "a tally"))
        hints += [((r, c), MARKS[mark]) for c, mark in enumerate(squares)]
    if not last:
        raise drawn[-1].bad("the line of column tallies is missing after this row")
    text = last[0].text
    columns = _numbers(last[0], " ".join(text) if text.isdigit() and width != 1 else text, "a tally")
    if len(columns) != width:
        raise last[0].bad(f"{len(columns)} column tallies for {width} columns")
    fleet = _lengths(fleets[0], re.sub(r"^\D*", "", fleets[0].text)) if fleets else STANDARD_FLEET
    return Board(tuple(rows), columns, fleet, tuple(hints))


# CSPLib


def _is_csplib_start(line: Line) -> bool:
    return line.text.strip().upper().startswith("START-NEW-BOARD")


def _csplib_boards(lines: list[Line]) -> Iterator[tuple[list[Line], str]]:
    """Give the lines of each board, and its name. A board's ID stands above its first line."""
    blocks, title = list(split_before(lines, _is_csplib_start)), ""
    for block in blocks:
        if _is_csplib_start(block[0]) or len(blocks) == 1:
            yield block, block[0].where + title
        ids = re.findall(r"Board ID:\s*(\w+)", "\n".join(line.text for line in block))
        title = f" (board {ids[-1]})" if ids else ""


def _csplib(lines: list[Line]) -> Board:
    def starting(word: str) -> list[Line]:
        return [line for line in lines if line.text.strip().lower().startswith(word)]

    def tallies(name: str) -> tuple[int, ...]:
        if not (found := starting(f"{name} tallies:")):
            raise lines[0].bad("this board needs a line 'Row tallies:' and a line 'Column tallies:'")
        if len(found) > 1:
            raise found[1].bad(f"{name} tallies again: is a START-NEW-BOARD line missing?")
        return _numbers(found[0], found[0].text.partition(":")[2], "a tally")

    rows, columns = tallies("row"), tallies("column")
    stated = re.findall(r"\d+", lines[0].text) if _is_csplib_start(lines[0]) else []
    if stated and sorted(stated) != sorted(map(str, (len(rows), len(columns)))):
        raise lines[0].bad(f"the tallies are for {len(rows)} by {len(columns)}, not {' by '.join(stated)}")
    fleet = [n for line in starting("placeship") for n in _lengths(line, "".join(line.text.split()[1:2]))]
    hints = [_csplib_hint(line, len(rows), len(columns)) for line in starting("hint")]
    return Board(rows, columns, tuple(fleet) or STANDARD_FLEET, tuple(hints))


def _csplib_hint(line: Line, height: int, width: int) -> tuple[Cell, str]:
    found = re.fullmatch(r"hint:\s*(\d{1,9})\s+(\d{1,9})\s+([a-z]+)(\s+\S+)?", line.text.strip().lower())
    if not found or found[3] not in KINDS:
        raise line.bad(f"expected 'Hint: row column kind', the kind one of {', '.join(KINDS)}")
    if int(found[1]) >= height or int(found[2]) >= width:
        raise line.bad("this hint lies outside the board; rows and columns count from 0")
    return (int(found[1]), int(found[2])), KINDS[found[3]]


# MiniZinc


def _minizinc(lines: list[Line]) -> Board:
    text = "\n".join(line.text for line in lines)
    text = re.sub(r"/\*.*?\*/|%[^\n]*", lambda comment: "\n" * comment[0].count("\n"), text, flags=re.S)
    where: dict[str, Line] = {}
    values = {}
    for found in re.finditer(r"\b(height|width|ship|hint|rowsum|colsum)\s*=([^;]*)", text):
        name, line = found[1], lines[text.count("\n", 0, found.start())]
        if name in where:
            raise line.bad(f"{name} is given twice")
        where[name] = line
        values[name] = _numbers(line, re.sub(r"array\dd\s*\([^\[]*|[\[\]|)]", " ", found[2]), quote(name))
    if missing := {"ship", "rowsum", "colsum"} - set(values):
        raise lines[0].bad(f"there is no '{min(missing)} = [...];'")
    rows, columns = values["rowsum"], values["colsum"]
    for size, sums in ("height", "rowsum"), ("width", "colsum"):
        if size in values and values[size] != (len(values[sums]),):
            raise where[sums].bad(f"{sums} has {len(values[sums])} numbers, which is not the {size}")
    codes = values.get("hint", ())
    if "hint" in values and (len(codes) != len(rows) * len(columns) or max(codes, default=0) >= len(CODES)):
        raise where["hint"].bad(f"hint must have {len(rows)} rows of {len(columns)} numbers from 0 to 7")
    if sum(values["ship"]) > MAX_SIDE**2:
        raise where["ship"].bad("there are more ships than any board can hold")
    fleet = tuple(length for length, count in enumerate(values["ship"], 1) for _ in range(count))
    hints = tuple((divmod(at, len(columns)), CODES[code]) for at, code in enumerate(codes))
    return Board(rows, columns, fleet, hints)
