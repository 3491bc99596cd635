"""What each line of a file is: a row, a whole grid, a title, a gap, or the start of some code.

The forms are tried from the most distinctive to the least, and the first that fits decides.
"""

import re
from collections.abc import Iterator

from puzzles.readers.sudoku import code, solo
from puzzles.readers.sudoku.rows import BLANKS, LONG, Mark, Row, cells_in, is_cell
from puzzles.readers.tables import split
from puzzles.readers.text import BadInput, Instance, Line, attempt

_BARS = re.compile(r"[|!\u2502\u2503\u2551]")
_RULE = re.compile(r"[-+|*=\s\u2500-\u257f]+|[-+|=:.'\s]*(---|===|:-)[-+|=:.'\s]*")
_MARKUP = re.compile(r"\[/?(code|pre|font)[^\]]*\]|</?(pre|code)>|`+|^(> ?)+", re.IGNORECASE)
_SMALL_GRID = re.compile(rf"[1-4{re.escape(BLANKS)}]{{16}}")
_SHEET_ERROR = re.compile(r"(#[A-Z/0]+[!?]|#N/A)[,;\t]")
_TITLE = re.compile(r"19\d\d|20[2-9]\d|(\d\d|[69]) ?x ?\1|(\d\d?)( x | ?× ?)\2|No\.? ?\d+")
"""A year, a size or a number."""


def items_in(lines: list[Line]) -> Iterator[Row | Mark | Instance | BadInput]:
    rest = iter(lines)
    for line in rest:
        if line.is_comment() and not _SHEET_ERROR.match(line.text):
            continue
        if game := solo.game_in((bare := _bare(line)).text.strip()):
            yield attempt(solo.from_game, line, game)
        elif code.starts_a_list(bare):
            yield from code.items_in(bare, rest)
        elif not bare.text.strip() and (not bare.text.strip(" ") or bare.text.count("\t") < 3):
            yield Mark.GAP
        elif item := _grid_in_a_field(bare) or _delimited(bare) or _title(bare) or _drawn(bare):
            yield item


def _bare(line: Line) -> Line:
    """Take off a forum's markup, and a comment at the end. A spreadsheet's `#REF!` is no comment."""
    return line._replace(text=re.split(r"(?!\t#[A-Z])\s(#|//|%)", _MARKUP.sub("", line.text))[0])


def _grid_in_a_field(line: Line) -> Row | None:
    text = line.text.strip()
    for field in re.split(r"[\s,;:\"']+", text):
        is_large = len(field) >= LONG and not (_RULE.fullmatch(field) or _BARS.search(field) or "/" in field)
        if is_large or (field != text and _SMALL_GRID.fullmatch(field) and field.strip("-*")):
            return Row(line, list(field))
    return None


def _title(line: Line) -> Mark | None:
    """Letters up to P are numbers in a large grid, so a title needs a word that is plainly one."""
    text, letters = line.text.strip(",; \t"), re.sub(r"[\s,;|]", "", line.text)
    words = [word for word in re.findall(r"[^\W\d_]{2,}", text) if word.strip("xX")]
    has_word = any(re.search(r"[^a-pA-PxX]|[A-P][a-p]{2}", word) for word in words)
    is_label = (line.is_date() or _TITLE.fullmatch(text)) and len(text) != 9
    is_row = set(letters) & set("xX") or (len(letters) == 16 and text != "\t".join("ABCDEFGHIJKLMNOP"))
    return Mark.TITLE if has_word or is_label or (letters.isalpha() and not is_row) else None


def _delimited(line: Line) -> Row | None:
    """A spreadsheet's row with numbers and one stray word is no title. It is reported with its grid."""
    delimiters = [each for each in ",;" if line.text.count(each) >= 3]
    delimiters += ["\t"] * ("\t" in line.text and " " not in line.text.strip())
    cells = [cell for cell in split(line, delimiters[0]) if cell != "|"] if delimiters else []
    if len(cells) < 2:
        return None
    words = [cell for cell in cells if not is_cell(cell)]
    # A title may have a number too, as in "Puzzle,1,,,".
    has_slip = len(set(words)) == 1 and len(cells) > 3 and sum(map(str.isdigit, cells)) > (words == cells[:1])
    return Row(line, cells, delimiters[0]) if has_slip or not _title(line) else None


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
