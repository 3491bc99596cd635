"""The one way in which files become lines, and the things that every reader gives."""

import codecs
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

MAX_FILE_BYTES = 64 * 2**20
MAX_LINE_LENGTH = 100_000

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_INVISIBLE = {0xFEFF: None, 0x200B: None, 0x1A: None, 0x0C: None, 0xA0: " ", 0x202F: " ", 0x2009: " "}
_COMMENT = re.compile(r"\s*(#|//|%)")
_FENCE = re.compile(r"\s*(```\w*|\[/?code\])\s*", re.IGNORECASE)
_DATE = re.compile(r"\s*(\d{4}-\d\d-\d\d|\d\d?([/.])\d\d?\2(19|20)\d\d)[\s,;]*")
_OTHER_LINE_ENDS = ("\r\r\n", "\r\n", "\r", "\x85", "\u2028", "\u2029")
_LONG_GAP = re.compile(r"\n[ \t\n]{100,}\n")
_BLANKS_KEPT = 2100
"""At each end of a run of blank lines. They may be rows of open cells, but no puzzle has so many rows."""
_WORD = re.compile(r"[^\W\d_]{2,}")


class BadInput(Exception):
    """Input that is malformed or ambiguous. The message names the place and the cause."""


@dataclass(frozen=True)
class Instance:
    """One puzzle, as the arguments of its program."""

    name: str
    args: tuple[Any, ...] = ()
    impossible: str | None = None  # why there can be no solution, if that is plain to see
    costed: bool = False  # whether solutions are to come cheapest first
    position: tuple[int, ...] = ()  # where an earlier search of it has stopped
    remark: str | None = None  # what the user should know about how it was read
    seconds: float = field(default=0.0, compare=False)  # how long it took to read
    is_unread: bool = False  # whether it stands for the rest of a file that there was no time to read


Found: TypeAlias = Iterator[Instance | BadInput]
"""A bad instance is given, not raised, so that the good ones beside it are still solved."""


class Line(NamedTuple):
    """A line of input, which knows where it came from."""

    file: str
    number: int
    text: str

    @property
    def where(self) -> str:
        return f"{self.file}:{self.number}"

    def bad(self, cause: str) -> BadInput:
        return BadInput(f"{self.where}: {cause}")

    def is_comment(self) -> bool:
        return bool(_COMMENT.match(self.text))

    def is_date(self) -> bool:
        return bool(_DATE.fullmatch(self.text))

    def is_prose(self, alphabet: str) -> bool:
        """Tell a title from a row with a slip in it: a title has a word that rows cannot spell."""
        words = _WORD.findall(self.text)
        return any(sum(letter not in alphabet for letter in word) > 1 for word in words)

    def uncommented(self, marks: str = "#|//|%") -> "Line":
        return self._replace(text=re.split(rf"(?:^|\s)(?:{marks})", self.text, maxsplit=1)[0].strip())


def attempt(parse: Callable[..., Instance], *args: Any) -> Instance | BadInput:
    try:
        return parse(*args)
    except BadInput as bad:
        return bad


def quote(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:37] + "...")


def whole(line: Line, text: str, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}(\.0+)?", text := text.strip()):
        raise line.bad(f"{what} must be a whole number, not {quote(text)}")
    return int(text.partition(".")[0])


def source_name(path: str) -> str:
    return "<stdin>" if path == "-" else path


def read_lines(path: str) -> list[Line]:
    """Return the lines of a file, or of standard input for `-`."""
    name = source_name(path)
    try:
        if path != "-":
            with open(path, "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        else:
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if sys.stdin else b""
    except OSError as error:
        raise BadInput(f"{name}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise BadInput(f"{name}: the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    lines = split_lines(name, _decode(name, data))
    if not any(line.text.strip() for line in lines):
        raise BadInput(f"{name}:1: the file is empty")
    return lines


def split_lines(name: str, text: str) -> list[Line]:
    text = unicodedata.normalize(
        "NFC", text if text.isascii() and "\x1a" not in text else text.translate(_INVISIBLE)
    )
    for line_end in _OTHER_LINE_ENDS:
        text = text.replace(line_end, "\n")
    lines = [
        Line(name, number, "" if _FENCE.fullmatch(part) else part)
        for first, stretch in _stretches(text)
        for number, part in enumerate(stretch.split("\n"), first)
    ]
    for line in lines:
        if len(line.text) > MAX_LINE_LENGTH:
            raise line.bad(f"the line is longer than the limit of {MAX_LINE_LENGTH:,} characters")
    return lines


def _stretches(text: str) -> Iterator[tuple[int, str]]:
    """Leave out the middle of each very long run of blank lines. Give what is left, with its first line's number."""
    start, number = 0, 1
    for gap in _LONG_GAP.finditer(text):
        if gap[0].count("\n") > 2 * _BLANKS_KEPT:
            end = gap.end() - len(gap[0].split("\n", _BLANKS_KEPT)[-1]) - 1
            yield number, text[start:end]
            resumed = gap.start() + len(gap[0].rsplit("\n", _BLANKS_KEPT)[0]) + 1
            start, number = resumed, number + text.count("\n", start, resumed)
    yield number, text[start:]


def _decode(name: str, data: bytes) -> str:
    encodings = [encoding for mark, encoding in _MARKS if data.startswith(mark)][:1]
    if not encodings and (start := data[:4096]).count(0) > len(start) // 4:
        encodings = ["utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"]
    problem = "1: this is not a text file. Save it as text or CSV"
    for encoding in encodings or ["utf-8", "cp1252"]:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError as error:
            if b"\0" not in data:
                problem = (
                    f"{data.count(10, 0, error.start) + 1}: the text is not UTF-8, UTF-16 or Windows-1252"
                )
        else:
            if "\0" not in text:
                return text
    raise BadInput(f"{name}:{problem}")
