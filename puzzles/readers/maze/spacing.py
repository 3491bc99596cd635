"""Which of a picture's spaces are open cells, and which are gaps between cells or a margin.

If gaps were read as cells, routes would go through walls, and if a margin were, round them. There may be gaps if all
that is drawn stands in every second column, or third, and so on. Dots for the open cells or an outer wall show that
there are. With neither, the picture could be read both ways. It is refused if it has a wall to go through, and
otherwise gets a remark.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from math import gcd

from puzzles.readers.text import Line

WALLS = "#Xx"
_DELIMITED = re.compile(r" *[^,;\t]? *(?P<delimiter>[,;\t])(?: *[^,;\t ]? *(?P=delimiter))*+ *[^,;\t ]? *")
_TOUCHING = re.compile(r"\S\S")
_SPACED = re.compile(r"\s*\S(?:\s+\S){2,}\s*")
_WALL_WITH_GAPS = re.compile(r"\s*[#Xx](?: {1,3}[#Xx]){2,}\s*")
_ADVICE = "Draw each open cell as a dot, and put a space between all cells or none"


def closed_up(lines: list[Line]) -> list[Line]:
    """Return a picture with one character for each cell, or raise if it may have been drawn either way."""
    drawn = [line for line in lines if line.text.strip()]
    if all(_DELIMITED.fullmatch(line.text) for line in drawn):
        return _from_sheet(lines)
    left, pitch = _indent(drawn), _pitch(drawn)
    spaced = drawn if pitch > 1 else [line for line in drawn if _SPACED.fullmatch(line.text)]
    has_dots = 2 * len(spaced) >= len(drawn) and any("." in line.text for line in spaced)
    if pitch > 1 and (has_dots or _edges(drawn) + _has_sides(drawn) > 1):
        return [line._replace(text=line.text[left % pitch :: pitch]) for line in lines]
    if has_dots:
        return list(map(_without_spaces, drawn))
    _check_for_gaps(drawn, pitch)
    return lines


def _from_sheet(lines: list[Line]) -> list[Line]:
    """An empty row is open cells, unless the other rows have a wall all round."""
    rows = {line: _joined(line, re.split("[,;\t]", line.text)) for line in lines if line.text.strip(" ")}
    filled = [row for line, row in rows.items() if line.text.strip(" ,;\t")]
    is_walled = filled and _has_sides(filled) and "." not in filled[0].text + filled[-1].text
    return filled if is_walled else list(rows.values())


def _edges(drawn: list[Line]) -> int:
    """Count the top and the bottom row, if they are walls with gaps."""
    return sum(bool(_WALL_WITH_GAPS.fullmatch(line.text)) for line in (drawn[0], drawn[-1]))


def _has_sides(drawn: list[Line]) -> bool:
    return all(line.text.strip()[0] in WALLS and line.text.strip()[-1] in WALLS for line in drawn)


def _check_for_gaps(drawn: list[Line], pitch: int) -> None:
    has_wall = any(wall in line.text for line in drawn for wall in WALLS)
    if len(drawn) > 1 and (has_wall if pitch > 1 else _edges(drawn) == 2):
        raise drawn[0].bad(f"are the spaces open cells, or gaps between the cells? {_ADVICE}")


def _without_spaces(line: Line) -> Line:
    """Where open cells are dots, the spaces are only gaps, however many there are."""
    if found := _TOUCHING.search(line.text):
        raise line.bad(f"the cells in column {found.start() + 1} touch, unlike the others. {_ADVICE}")
    return _joined(line, line.text.split())


def _joined(line: Line, cells: list[str]) -> Line:
    return line._replace(text="".join(cell.strip() or "." for cell in cells))


def _indent(drawn: list[Line]) -> int:
    return min(len(line.text) - len(line.text.lstrip()) for line in drawn)


def _pitch(drawn: list[Line]) -> int:
    """Return the greatest step between columns that reaches all that is drawn."""
    if any(_TOUCHING.search(line.text) for line in drawn):
        return 1
    left = _indent(drawn)
    return gcd(*{found.start() - left for line in drawn for found in re.finditer(r"\S", line.text)})


def without_margins(lines: list[Line]) -> list[Line]:
    """Return rows of one width. Spaces are open cells, except outside a closed side or around a picture with dots."""
    drawn = [line for line in lines if line.text.strip()]
    texts = [line.text.rstrip() for line in drawn]
    left, right = _indent(drawn), max(map(len, texts))
    ends_left, ends_right = _is_closed(texts, left), _is_closed(texts, right - 1)
    left = left if ends_left else 0
    if not ends_right and len({len(line.text) for line in drawn}) == 1:
        right = len(drawn[0].text)
    _check_widths(drawn, texts, left, right)
    rows = drawn if ends_left and ends_right else _with_open_rows(lines, right)
    return [line._replace(text=line.text.rstrip().ljust(right)[left:]) for line in rows]


def doubts(rows: list[Line]) -> Iterator[str]:
    """Say which of the spaces that were read as open cells may not have been meant so."""
    drawn = [line for line in rows if line.text.strip()]
    if _pitch(drawn) > 1:
        yield f"{rows[0].where}: the spaces are read as open cells, not as gaps between them. {_ADVICE}"
    if _indent(drawn):
        yield f"{rows[0].where}: the spaces on the left are read as open cells. If they are a margin, remove them"


def _check_widths(drawn: list[Line], texts: list[str], left: int, right: int) -> None:
    """Editors take the spaces off the end of a line. A row of dots, or an outer wall, has lost more than that."""
    if _is_dotted(texts) or any(
        len(text) < right and not text.strip(WALLS) for text in (texts[0], texts[-1])
    ):
        for line, text in zip(drawn, texts, strict=True):
            if len(text) < right:
                raise line.bad(f"this row has {len(text) - left} cells, and the longest has {right - left}")


def _with_open_rows(lines: list[Line], width: int) -> list[Line]:
    rows = [line for line in lines if line.text.strip() or len(line.text) == width]
    for above, below in pairwise(rows):
        if below.number > above.number + 1:
            raise above.bad("is the next line an open row? Draw it with dots, or remove it")
    return rows


def _is_dotted(texts: list[str]) -> bool:
    return not any(" " in text.strip() for text in texts) and any("." in text for text in texts)


def _is_closed(texts: list[str], column: int) -> bool:
    return _is_dotted(texts) or all(text[column : column + 1].strip(" .") for text in texts)
