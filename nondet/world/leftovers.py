"""Name the state that one branch has left behind for another, once that has made a replay go wrong.

To hold on to what a branch has written would change when its objects die. So only their addresses are kept, each with a
token of what was left there. A later object at the same address is unlikely to have the same token.
"""

from collections.abc import Hashable, Iterable
from types import CellType
from typing import Any, NamedTuple

from nondet.base.cpython import held_by
from nondet.base.formatting import show
from nondet.base.locations import Location

_MOST_HOLDERS = 20_000


class Touch(NamedTuple):
    """A thread's access to a part of a dict, list, set or cell. A part of None is the whole."""

    holder: Any
    part: Hashable
    is_write: bool
    location: Location

    def token(self) -> int:
        holder = self.holder
        if type(holder) is dict and self.part is not None:
            return id(holder.get(self.part))
        return sum(map(id, held_by(holder))) if type(holder) is CellType else len(holder)


class _Left(NamedTuple):
    """What the last write has left."""

    token: int
    location: Location


class Leftovers:
    """What the branches of one test have written."""

    def __init__(self) -> None:
        self._left: dict[int, dict[Hashable, _Left]] = {}
        self.suspect: str | None = None
        """What the latest run that did not repeat an earlier one has read of it."""

    def remember(self, writes: Iterable[Touch]) -> None:
        for touch in writes:
            if len(self._left) < _MOST_HOLDERS:
                self._left.setdefault(id(touch.holder), {})[touch.part] = _Left(touch.token(), touch.location)

    def examine(self, touches: list[Touch]) -> None:
        """Find the suspect among the accesses of a run. A global is likelier than the rest, and so is a late one."""
        names = {
            id(touch.holder.get(touch.part)): touch.part
            for touch in touches
            if type(touch.holder) is dict and type(touch.part) is str
        }
        written = {(id(touch.holder), touch.part) for touch in touches if touch.is_write}
        for touch in sorted(
            touches, key=lambda touch: type(touch.holder) is dict and "__name__" in touch.holder
        ):
            for part, left in self._left.get(id(touch.holder), {}).items():
                is_read = None in (part, touch.part) or part == touch.part
                if (
                    is_read
                    and (id(touch.holder), part) not in written
                    and touch._replace(part=part).token() == left.token
                ):
                    name = names.get(id(touch.holder))
                    variable = part if name is None else name if part is None else f"{name}[{show(part)}]"
                    self.suspect = f"{variable or 'an object'}, written at {left.location},"
