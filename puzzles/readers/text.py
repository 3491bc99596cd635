"""The one way in which files become lines, and the things that every reader gives.

chardet picks the encoding, from the whole file and among those that the manual names. Left to choose among all
that it knows, it could take a short file with one accent for another code page. Line ends, invisible characters
and the fences of a forum post are dealt with here, so that no reader meets them.
"""

import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias
from unicodedata import normalize

import chardet

MAX_FILE_BYTES = 64 * 2**20
MAX_LINE_LENGTH = 100_000

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_INVISIBLE = str.maketrans("\xa0\u202f\u2009", "   ", "\ufeff\u200b\u200e\u200f\u2060\xad\x1a\x0c\0")
_COMMENT = re.compile(r"\s*(#|//|%)")
_FENCE = re.compile(r"\s*(```\w*|\[/?code\])\s*", re.IGNORECASE)
_DATE = re.compile(r"\s*(\d{4}-\d\d-\d\d|\d\d?([/.])\d\d?\2(19|20)\d\d)[\s,;]*")
_LINE_END = re.compile(r"\r{0,2}\n|[\r\x85\u2028\u2029]")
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
    remarks: tuple[str, ...] = ()  # what the user should know about how it was read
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
        """Tell a title from a row with a slip in it: a title has a word with two different letters that rows lack."""
        words = _WORD.findall(self.text)
        return any(len(set(word).difference(alphabet)) > 1 for word in words)

    def uncommented(self) -> "Line":
        return self._replace(text=re.split(r"(?:^|\s)(?:#|//|%)", self.text, maxsplit=1)[0].strip())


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


def read_lines(path: str) -> list[Line]:
    """Return the lines of a file, or of standard input for `-`."""
    name = "<stdin>" if path == "-" else path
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


def _decode(name: str, data: bytes) -> str:
    encoding = chardet.detect(data, max_bytes=MAX_FILE_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise BadInput(f"{name}:1: this is not a text file. Save it as text or CSV, in UTF-8")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        number = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{name}:{number}: the text is not UTF-8, UTF-16 or Windows-1252") from None


def split_lines(name: str, text: str) -> list[Line]:
    lines = []
    for number, part in enumerate(_LINE_END.split(normalize("NFC", text.translate(_INVISIBLE))), 1):
        if len(part) > MAX_LINE_LENGTH:
            raise BadInput(f"{name}:{number}: the line is longer than {MAX_LINE_LENGTH:,} characters")
        lines.append(Line(name, number, "" if _FENCE.fullmatch(part) else part))
    return lines
