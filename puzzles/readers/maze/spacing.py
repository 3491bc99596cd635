"""Pictures with something between their cells. If the gaps were read as cells, routes would go through walls."""

import re
from math import gcd

from puzzles.readers.text import Line

_DELIMITED = re.compile(r" *[^,;\t]? *(?P<delimiter>[,;\t])(?: *[^,;\t ]? *(?P=delimiter))*+ *[^,;\t ]? *")
_TOUCHING = re.compile(r"\S\S")
_WALL_WITH_GAPS = re.compile(r"\s*[#Xx](?: {1,3}[#Xx]){2,}\s*")
_ADVICE = "Draw each open cell as a dot, and put a space between all cells or none"


def closed_up(lines: list[Line]) -> list[Line]:
    """Return a picture with one character for each cell, or raise if it may have been drawn either way."""
    drawn = [line for line in lines if line.text.strip()]
    if all(_DELIMITED.fullmatch(line.text) for line in drawn):
        return [_joined(line, re.split("[,;\t]", line.text)) for line in lines if line.text.strip(" ")]
    spaced = [line for line in drawn if not _TOUCHING.search(line.text)]
    if len(spaced) < len(drawn):  # Then only rows of three cells or more are evidence of gaps.
        spaced = [line for line in spaced if len(line.text.split()) > 2]
    if 2 * len(spaced) >= len(drawn) and any(
        "." in line.text and " " in line.text.strip() for line in spaced
    ):
        return _without_gaps(lines, drawn)
    if any(_TOUCHING.search(line.text) for line in (drawn[0], drawn[-1])):
        return lines
    return _by_columns(lines, drawn)


def _joined(line: Line, cells: list[str]) -> Line:
    return line._replace(text="".join(cell.strip() or "." for cell in cells))


def _without_gaps(lines: list[Line], drawn: list[Line]) -> list[Line]:
    """Where open cells are dots, the spaces are only gaps, however many there are."""
    for line in drawn:
        if found := _TOUCHING.search(line.text):
            raise line.bad(f"the cells in column {found.start() + 1} touch, unlike the others. {_ADVICE}")
    if (pitch := _pitch(drawn)) > 1:
        return _every(pitch, lines, drawn)
    rows = [line._replace(text="".join(line.text.split())) for line in drawn]
    for row in rows:
        if len(row.text) != len(rows[0].text):
            raise row.bad(
                f"this row has {len(row.text)} cells, and the first has {len(rows[0].text)}. {_ADVICE}"
            )
    return rows


def _by_columns(lines: list[Line], drawn: list[Line]) -> list[Line]:
    """Where open cells are spaces too, only an outer wall can show which spaces are gaps."""
    edges = [line for line in (drawn[0], drawn[-1]) if _WALL_WITH_GAPS.fullmatch(line.text)]
    has_sides = all(line.text.strip()[0] in "#Xx" and line.text.strip()[-1] in "#Xx" for line in drawn)
    pitch = _pitch(drawn)
    if pitch > 1 and edges and (len(edges) == 2 or has_sides):
        return _every(pitch, lines, drawn)
    walls = sum(line.text.count(wall) for line in drawn for wall in "#Xx")
    if len(drawn) > 1 and (walls > 1 if pitch > 1 else len(edges) == 2):
        raise drawn[0].bad(f"are the spaces open cells, or gaps between the cells? {_ADVICE}")
    return lines


def _pitch(drawn: list[Line]) -> int:
    """Return the greatest step between columns that reaches all that is drawn."""
    pitch, left = 0, _indent(drawn)
    for line in drawn:
        if pitch and len(line.text[left::pitch].replace(" ", "")) == len(line.text.replace(" ", "")):
            continue
        pitch = gcd(pitch, *(found.start() - left for found in re.finditer(r"\S", line.text)))
    return pitch or 1


def _indent(drawn: list[Line]) -> int:
    return min(len(line.text) - len(line.text.lstrip()) for line in drawn)


def _every(pitch: int, lines: list[Line], drawn: list[Line]) -> list[Line]:
    start = _indent(drawn) % pitch
    return [line._replace(text=line.text[start::pitch]) for line in lines]
