"""What each line of a file is: a row, a whole grid, a title, a gap, or the start of some code."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from more_itertools import peekable

from puzzles.readers.sudoku import code, solo
from puzzles.readers.sudoku.rows import BLANKS, LONG, Mark, Row, cells_in, is_cell
from puzzles.readers.tables import split
from puzzles.readers.text import BadInput, Instance, Line, attempt

Item: TypeAlias = Row | Mark | Instance | BadInput

_BARS = re.compile(r"[|!\u2502\u2503\u2551]")
_RULE = re.compile(r"[-+|*=\s\u2500-\u257f]+|[-+|=:.'\s]*(---|===|:-)[-+|=:.'\s]*")
_MARKUP = re.compile(r"\[/?(code|pre|font)[^\]]*\]|</?(pre|code)>|`+|^(> ?)+", re.IGNORECASE)
_SMALL_GRID = re.compile(rf"[1-4{re.escape(BLANKS)}]{{16}}")
_SHEET_ERROR = re.compile(r"#[A-Z][A-Z/0_]*[!?]|#N/[AVD]|Err:\d+|NaN|nan|N/?A")


def items_in(lines: list[Line]) -> Iterator[Item]:
    rest = peekable(lines)
    for line in rest:
        if row := _row_with_a_word(line):
            yield row
        elif line.is_comment():
            continue
        elif game := solo.game_in((bare := _bare(line)).text.strip()):
            yield attempt(solo.from_game, line, game)
        elif code.starts_a_list(bare):
            yield from code.items_in(bare, rest)
        elif not bare.text.strip() and (not bare.text.strip(" ") or bare.text.count("\t") < 3):
            yield Mark.GAP
        elif item := _grid_in_a_field(bare) or _title(bare) or _delimited(bare) or _drawn(bare):
            yield item


def _bare(line: Line) -> Line:
    """Take off a forum's markup, and a comment at the end."""
    return line._replace(text=re.split(r"\s(#|//|%)", _MARKUP.sub("", line.text))[0])


def _row_with_a_word(line: Line) -> Row | None:
    """A spreadsheet's row with an error or one stray word is no title or comment. It is reported with its grid."""
    if (row := _delimited(line)) is None or len(row.cells) < 4:
        return None
    words = [cell for cell in row.cells if not is_cell(cell)]
    has_errors = bool(words) and all(map(_SHEET_ERROR.fullmatch, words))
    is_stray = len(words) == 1 and words[0].isalpha() and len(words[0]) < 16 and words != row.cells[:1]
    return row if has_errors or (is_stray and any(map(str.isdigit, row.cells))) else None


def _grid_in_a_field(line: Line) -> Row | None:
    text = line.text.strip()
    for field in re.split(r"[\s,;:\"']+", text):
        is_large = len(field) >= LONG and not (_RULE.fullmatch(field) or _BARS.search(field) or "/" in field)
        if is_large or (field != text and _SMALL_GRID.fullmatch(field) and field.strip("-*")):
            return Row(line, list(field))
    return None


def _title(line: Line) -> Mark | None:
    text = line.text.strip()
    is_date = (line.is_date() and len(text) != 9) or re.fullmatch(r"19\d\d|20[2-9]\d", text)
    return Mark.TITLE if is_date or _has_words(text.strip(",;")) else None


def _has_words(text: str) -> bool:
    """Letters up to P are numbers in a large grid, so a title needs a word that is plainly one."""
    words = [word for word in re.findall(r"[^\W\d_]{2,}", text) if word.strip("xX")]
    if any(re.search(r"[^a-pA-PxX]|[A-P][a-p]{2}", word) for word in words):
        return True
    if re.fullmatch(r"(\d\d?) ?[x×] ?\1|No\.? ?\d+", text) and len(text) != 9:
        return text[1:2] != "x" or text[0] in "69"
    letters = re.sub(r"[\s,;|]", "", text)
    is_row_of_letters = len(letters) == 16 and not (letters.upper() == "ABCDEFGHIJKLMNOP" and "\t" in text)
    return letters.isalpha() and not set(letters) & set("xX") and not is_row_of_letters


def _delimited(line: Line) -> Row | None:
    delimiters = [each for each in ",;" if line.text.count(each) >= 3]
    delimiters += ["\t"] * ("\t" in line.text and " " not in line.text.strip())
    if not delimiters:
        return None
    return Row(line, [cell for cell in split(line, delimiters[0]) if cell != "|"], delimiters[0])


def _drawn(line: Line) -> Row | Mark | None:
    """Read a row of a Markdown table, or one with or without bars between its boxes. A rule is nothing."""
    text = line.text.strip()
    between = [cell.strip() for cell in _BARS.split(text)]
    if len(between) > 5 and not between[0] and not between[-1] and all(map(is_cell, between)):
        return Row(line, between[1:-1], "|")
    if _RULE.fullmatch(text) and not re.fullmatch(r"[-*\s|]+", text):
        return None
    cells, boxes = cells_in(_BARS.sub(" ", text)), sum(map(bool, between))
    if len(cells) < 4:
        return Mark.TITLE
    return Row(line, cells, bar=len(cells) // boxes if boxes > 1 else 0)
