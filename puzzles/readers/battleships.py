"""Battleships boards as pictures, as CSPLib text, and as MiniZinc data."""

import re

from more_itertools import split_before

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
    if any(_is_csplib_start(line) or re.match(r"\s*row tallies:", line.text, re.I) for line in lines):
        found = _csplib_boards(lines)
    elif any(re.search(r"\b(rowsum|colsum)\s*=", line.text) for line in lines):
        found = iter([attempt(_minizinc, lines)])
    else:
        found = _pictures(lines)
    for instance in found:
        if isinstance(instance, Instance):
            board = instance.args[0]._replace(hints=()) if no_hints else instance.args[0]
            instance = Instance(instance.name, (board,), _impossible(board))
        yield instance


def _instance(
    line: Line,
    rows: list[int],
    columns: list[int],
    fleet: list[int],
    hints: list[tuple[Cell, str]],
    title: str = "",
) -> Instance:
    if not (0 < len(rows) <= MAX_SIDE and 0 < len(columns) <= MAX_SIDE):
        raise line.bad(f"the board is {len(rows)} by {len(columns)}, and a side may be from 1 to {MAX_SIDE}")
    board = Board(
        tuple(rows), tuple(columns), tuple(sorted(fleet, reverse=True)), tuple(h for h in hints if h[1])
    )
    return Instance(line.where + title, (board,))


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
    for axis, (name, tallies, room) in enumerate(
        [("row", board.rows, width), ("column", board.columns, height)]
    ):
        for number, tally in enumerate(tallies):
            hinted = sum(cell[axis] == number for cell in occupied)
            if not hinted <= tally <= room:
                return f"{name} {number + 1} has a tally of {tally}, but {room} squares, {hinted} hinted as ships"
    return None


def _numbers(line: Line, text: str, what: str) -> list[int]:
    return [whole(line, part, what) for part in re.findall(r"[^\s,;]+", text)]


def _lengths(line: Line, text: str) -> list[int]:
    lengths = _numbers(line, text, "a ship's length")
    if not lengths or not all(lengths):
        raise line.bad("a fleet is its ships' lengths, each 1 or more, such as: fleet 3 2 2 1")
    return lengths


# Pictures


def _tidied(line: Line) -> Line:
    """Put spaces for a spreadsheet's delimiters, and dots for its empty cells."""
    text = re.sub(r"(?<=\d)\s+(#|//|%).*", "", line.text.lower())
    for delimiter in ",;\t":
        if delimiter in text:
            fields = split(line._replace(text=text.rstrip(f"{delimiter} ")), delimiter)
            text = " ".join(field or "." for field in fields)
            break
    return line._replace(text=text.replace("|", " ").strip())


def _role(line: Line) -> str:
    if re.fullmatch(r"(fleet|ships)\b\D*\d[\d\s.]*|fleet\b[:=\s]*(\d.*)?", line.text):
        return "fleet"
    if re.fullmatch(r"[\d\s]+", line.text):
        return "tallies"
    words = re.findall(r"[^\W\d]{2,}", line.text)
    is_title = line.is_prose("".join(MARKS)) or (line.is_comment() and line.text[0] != "#")
    is_title |= line.is_date() or bool(re.fullmatch(r"# ?\d+ ?x ?\d+", line.text))
    is_title |= any(not set(word) <= set(MARKS) for word in words) and not re.search(
        r"[.?~].*[.?~]", line.text
    )
    return "title" if is_title or not line.text.strip("-+=# ") else "row"


def _pictures(lines: list[Line]) -> Found:
    boards: list[list[Line]] = []
    closed = True
    data = [line for line in map(_tidied, lines) if _role(line) != "title"]
    if any(re.match(r"\D ?[^\d\s]", line.text) for line in data if _role(line) == "row"):
        data = [line for line in data if not re.fullmatch(r"# ?\d+", line.text)]  # a number, not a narrow row
    for position, line in enumerate(data):
        if closed:
            # A fleet between two boards goes with the one above only if it follows that at once.
            trailing = _role(line) == "fleet" and boards and "fleet" not in map(_role, boards[-1])
            if trailing and (position == len(data) - 1 or line.number == data[position - 1].number + 1):
                boards[-1].append(line)
                continue
            boards.append([])
        boards[-1].append(line)
        closed = _role(line) == "tallies"
    return (attempt(_picture, board) for board in boards)


def _picture(lines: list[Line]) -> Instance:
    fleets, drawn, last = (
        [line for line in lines if _role(line) == role] for role in ("fleet", "row", "tallies")
    )
    if len(fleets) > 1:
        raise fleets[1].bad("a second fleet for one board")
    if not drawn:
        raise lines[0].bad(
            "expected a board: rows of squares that end in their tally, then the column tallies"
        )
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
    fleet = _lengths(fleets[0], re.sub(r"^\D*", "", fleets[0].text)) if fleets else list(STANDARD_FLEET)
    return _instance(drawn[0], rows, columns, fleet, hints)


# CSPLib


def _is_csplib_start(line: Line) -> bool:
    return line.text.strip().upper().startswith("START-NEW-BOARD")


def _csplib_boards(lines: list[Line]) -> Found:
    title = ""
    blocks = list(split_before(lines, _is_csplib_start))
    for block in blocks:
        if _is_csplib_start(block[0]) or len(blocks) == 1:
            yield attempt(_csplib, block, title)
        ids = re.findall(r"Board ID:\s*(\w+)", "\n".join(line.text for line in block))
        title = f" (board {ids[-1]})" if ids else ""


def _csplib_hint(line: Line, text: str) -> tuple[tuple[int, int], str]:
    found = re.fullmatch(r"hint:\s*(\d{1,9})\s+(\d{1,9})\s+([a-z]+)(\s+\S+)?", text)
    if not found or found[3] not in KINDS:
        raise line.bad(f"expected 'Hint: row column kind', the kind one of {', '.join(KINDS)}")
    return (int(found[1]), int(found[2])), KINDS[found[3]]


def _csplib(lines: list[Line], title: str) -> Instance:
    tallies: dict[str, list[int]] = {}
    fleet, hinted = [], []
    for line in lines:
        text = line.text.strip().lower()
        if found := re.match(r"(row|column) tallies:(.*)", text):
            if found[1] in tallies:
                raise line.bad(f"{found[1]} tallies again: is a START-NEW-BOARD line missing?")
            tallies[found[1]] = _numbers(line, found[2], "a tally")
        elif text.startswith("placeship"):
            fleet += _lengths(line, "".join(text.split()[1:2]))
        elif text.startswith("hint"):
            hinted.append((line, *_csplib_hint(line, text)))
    if len(tallies) < 2:
        raise lines[0].bad("this board needs a line 'Row tallies:' and a line 'Column tallies:'")
    rows, columns = tallies["row"], tallies["column"]
    stated = re.findall(r"\d+", lines[0].text) if _is_csplib_start(lines[0]) else []
    if stated and sorted(stated) != sorted(map(str, (len(rows), len(columns)))):
        raise lines[0].bad(
            f"the board is {' by '.join(stated)}, with {len(rows)} row and {len(columns)} column tallies"
        )
    for line, (r, c), _ in hinted:
        if r >= len(rows) or c >= len(columns):
            raise line.bad("this hint lies outside the board; rows and columns count from 0")
    return _instance(
        lines[0], rows, columns, fleet or list(STANDARD_FLEET), [hint[1:] for hint in hinted], title
    )


# MiniZinc


def _minizinc(lines: list[Line]) -> Instance:
    text = "\n".join(line.text for line in lines)
    text = re.sub(r"/\*.*?\*/|%[^\n]*", lambda comment: "\n" * comment[0].count("\n"), text, flags=re.S)
    values: dict[str, tuple[Line, list[int]]] = {}
    for found in re.finditer(r"\b(height|width|ship|hint|rowsum|colsum)\s*=([^;]*)", text):
        first = text.count("\n", 0, found.start())
        if found[1] in values:
            raise lines[first].bad(f"{found[1]} is given twice")
        body = re.sub(r"array\dd\s*\([^\[]*", lambda head: "\n" * head[0].count("\n"), found[2])
        parts = zip(lines[first:], re.sub(r"[\[\]|)]", " ", body).split("\n"), strict=False)
        values[found[1]] = (
            lines[first],
            [n for line, part in parts for n in _numbers(line, part, quote(found[1]))],
        )
    for name in ("ship", "rowsum", "colsum"):
        if name not in values:
            raise lines[0].bad(f"there is no '{name} = [...];'")
    rows, columns = values["rowsum"][1], values["colsum"][1]
    for name, sums, tallies in (("height", "rowsum", rows), ("width", "colsum", columns)):
        if name in values and values[name][1] != [len(tallies)]:
            raise values[sums][0].bad(f"{sums} has {len(tallies)} numbers, which is not the {name}")
    line, codes = values.get("hint", (lines[0], [0] * (len(rows) * len(columns))))
    if len(codes) != len(rows) * len(columns) or max(codes, default=0) >= len(CODES):
        raise line.bad(f"hint must have {len(rows)} rows of {len(columns)} numbers, each from 0 to 7")
    line, counts = values["ship"]
    if sum(counts) > MAX_SIDE**2:
        raise line.bad("there are more ships than any board can hold")
    fleet = [length for length, count in enumerate(counts, 1) for _ in range(count)]
    hints = [(divmod(at, len(columns)), CODES[code]) for at, code in enumerate(codes)]
    return _instance(lines[0], rows, columns, fleet, hints)
