"""Build Python source line by line, with jumps out of nested loops, which Python itself lacks."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from nondet.compiler.unproved import Unproved

_MOST_LINES = 20_000


class _Jump(NamedTuple):
    """A `break` or `continue` of some loop."""

    loop: "Loop"
    keyword: Literal["break", "continue"]


@dataclass(eq=False)
class Loop:
    """A loop that is being written."""

    passing: dict[_Jump, int] = field(default_factory=dict)
    """The jumps that leave it on their way to an outer loop, each with the value that `jump` then has."""


class Text:
    """Source that is being written. A function that has a jump in it has to start with `jump = 0`."""

    def __init__(self) -> None:
        self._lines: list[str | Callable[[], None]] = []
        self._indent = ""
        self._loops: list[Loop] = []
        self._jumps: dict[_Jump, int] = {}

    def line(self, text: str) -> None:
        if len(self._lines) > _MOST_LINES:
            raise Unproved("its calls and loops branch too much")
        self._lines.append(self._indent + text)

    def later(self, write: Callable[[], None]) -> None:
        """Keep a place for lines that depend on what is written after them."""
        indent = self._indent

        def write_here() -> None:
            self._indent = indent
            write()

        self._lines.append(write_here)

    def finish(self) -> str:
        items, self._lines = self._lines, []
        for item in items:
            if isinstance(item, str):
                self._lines.append(item)
            else:
                item()
        return "\n".join(map(str, self._lines)) + "\n"

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(f"{header}:")
        outer, count = self._indent, len(self._lines)
        self._indent += "    "
        yield
        if len(self._lines) == count:
            self.line("pass")
        self._indent = outer

    @contextmanager
    def loop(self, header: str, otherwise: Callable[[], object] | None = None) -> Iterator[Loop]:
        """`otherwise` writes the loop's `else`."""
        self._loops.append(loop := Loop())
        with self.block(header):
            yield loop
        self._loops.pop()
        if otherwise is not None:
            with self.block("else"):
                otherwise()
        for jump, number in loop.passing.items():
            with self.block(f"if jump == {number}"):
                if jump.loop is self._loops[-1]:
                    self.line(f"jump = 0; {jump.keyword}")
                else:
                    self._loops[-1].passing[jump] = number
                    self.line("break")

    def jump(self, loop: Loop, keyword: Literal["break", "continue"]) -> None:
        if loop is self._loops[-1]:
            self.line(keyword)
            return
        jump = _Jump(loop, keyword)
        self._loops[-1].passing[jump] = number = self._jumps.setdefault(jump, len(self._jumps) + 1)
        self.line(f"jump = {number}; break")


def row(items: Iterable[str]) -> str:
    """Return the source of a tuple, which also serves as a target."""
    listed = list(items)
    return f"({', '.join(listed)}{',' * (len(listed) == 1)})"
