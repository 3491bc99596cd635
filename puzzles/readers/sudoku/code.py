"""Grids as the lists of a program: Python, JSON, C, Java or MiniZinc."""

import re
from collections.abc import Iterator

from puzzles.readers.sudoku.rows import LONG, Mark, Row, cells_in, counts_up
from puzzles.readers.text import BadInput, Line

_ASSIGNMENT = r"[\w.\"' ]+(\[\][\w\[\] ]*)?(:[\w\[\], ]+)?[=:]\s*"
_LIST_START = re.compile(rf"\s*({_ASSIGNMENT})?[\w.]*[\[({{]+\s*($|[\d\"'\[({{.#|_<]|-1|null)")
_TITLE_WITH_BRACKETS = re.compile(r"\([^)]*[a-z]{3}|^\s*\(\d+\)\s*$|\w \(")
_INNERMOST = re.compile(r"[\[({]([^\[\](){}]*)[\])}]")
_ITEM = re.compile(r"\"[^\"]*\"|'[^']*'|[^\s,]+")
_INDEX = re.compile(r"(?<![\w\"'])(\d+)\s*:")  # MiniZinc may give one for the first item, or for each.
_NO_VALUE = ("None", "null", "<>")


def starts_a_list(line: Line) -> bool:
    text = line.text.replace("None", "0")
    return bool(_LIST_START.match(text)) and not _TITLE_WITH_BRACKETS.search(text)


def items_in(first: Line, rest: Iterator[Line]) -> Iterator[Row | Mark | BadInput]:
    """Take the lines up to the last closing bracket. Each innermost list is a row, and so is each long string."""
    lines, depth = [first], _depth(first)
    while depth > 0 and (line := next(rest, None)) is not None:
        lines.append(line.uncommented())
        depth += _depth(lines[-1])
    text = re.sub(r"^[^=\n]*=", "", "\n".join(line.text for line in lines))
    if "[|" in text:  # MiniZinc parts the rows of a matrix with bars.
        text = text.replace("[|", "[[").replace("|]", "]]").replace("|", "][")
    lists = list(_INNERMOST.finditer(text))
    # Several lists are a grid of their own, where one may be just a row.
    edge = [Mark.TITLE] if len(lists) > 1 else []
    yield from edge
    for found in lists:
        line = lines[text.count("\n", 0, found.end() - len(found[1].lstrip()) - 1)]
        if counts_up(_INDEX.findall(found[1])) or len(_INDEX.findall(found[1])) == 1:
            yield from _rows(line, _ITEM.findall(_INDEX.sub("", found[1])))
        else:
            yield line.bad("the indices of this list do not count up one by one. Give every cell, in order")
    yield from edge


def _depth(line: Line) -> int:
    return sum(map(line.text.count, "[({")) - sum(map(line.text.count, "])}"))


def _rows(line: Line, items: list[str]) -> Iterator[Row | Mark]:
    cells = ["." if item in _NO_VALUE else item.strip("\"' ") or "." for item in items]
    if whole_grids := [cell for cell in cells if len(cell) >= LONG]:
        yield from (Row(line, list(cell)) for cell in whole_grids)
    elif len(items) < 4:
        yield Mark.TITLE
    elif all(item[0] in "\"'" and len(item) > 5 for item in items):
        yield from (Row(line, cells_in(cell)) for cell in cells)
    else:
        yield Row(line, cells)
