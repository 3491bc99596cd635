"""Watch what the user's code does with expressions, while a function states its rules."""

from collections import Counter
from collections.abc import Callable
from dis import opmap
from types import FrameType
from typing import Any

from nondet.base.errors import UsageError
from nondet.base.formatting import show
from nondet.base.locations import Location, caller, in_library, line_of, running_frames
from nondet.domains.modelling.exact import exact, is_number
from nondet.domains.modelling.expressions import (
    Condition,
    Expression,
    OpenVariable,
    Variable,
    number,
    watcher,
)
from nondet.domains.slips.constants import Stranger, refuse_strangers
from nondet.domains.slips.holders import is_standard

_POP_TOP = opmap["POP_TOP"]


class Watcher:
    """Finds the slips of one function of rules."""

    def __init__(self) -> None:
        self.variables: list[OpenVariable[Any]] = []
        """The open variables, and their attributes."""
        self._stored_at: Location | None = None
        """The line that has put an expression into a set or a dict, if one has since the last rule."""
        self._is_tallied = False
        self._newest = 0
        """The id of the latest condition, unless a rule has been stated since."""
        self._makers: dict[int, int] = {}
        """The offsets at which the running frames were when that was made, by the frames' ids."""
        self._dropped: UsageError | None = None
        self._strangers: list[Stranger] = []

    def watch(self, state_rules: Callable[[], object]) -> object:
        """Return what the function does, unless it has made a slip."""
        token = watcher.set(self)
        try:
            shape = state_rules()
        finally:
            watcher.reset(token)
        for variable in self.variables:
            variable.seal()
        if self._dropped is not None:
            raise self._dropped
        refuse_strangers(self._strangers, self.variables)
        return shape

    def note_rule(self, given: object = None) -> None:
        """To a set or a Counter, all variables differ. That leaves a plain rule or objective."""
        if self._stored_at and is_number(given) and (self._is_tallied or self._stored_at == caller()):
            raise UsageError(
                f"this is a plain {given}, since a set or a Counter holds the variables themselves and "
                "not their values. Write model.all_different(variables), or sum(x == value for x in variables)"
            )
        self._stored_at, self._is_tallied, self._newest = None, False, 0

    def note_hash(self, expression: Expression, asker: FrameType) -> None:
        """A look-up finds only the expression itself. That is wrong just if it could equal a key that is there."""
        if in_library(asker.f_code.co_filename):
            return
        from nondet.domains.slips.operands import searched_by  # Few models need ctypes.

        if (container := searched_by(asker)) is None:
            self._stored_at = line_of(asker)
            self._is_tallied |= asker.f_code is Counter.update.__code__
        for key in () if container is None else container:
            parts = _parts(key)
            if any(isinstance(part, Expression) for part in parts):
                return
            if any(_may_equal(expression, part) for part in parts):
                raise _looked_up(expression, key)

    def note_condition(self, condition: Condition, frame: FrameType | None) -> None:
        self._newest, self._makers = id(condition), {}
        while frame is not None and frame.f_code is not Watcher.watch.__code__:
            self._makers[id(frame)], frame = frame.f_lasti, frame.f_back

    def note_death(self, condition: Condition, frame: FrameType) -> None:
        """A condition is a slip if the statement that has made it throws it away.

        One that ends up in no rule need not be: a model may name more conditions than it uses. Only the newest
        counts, and only until the next rule, since a helper that states rules may return some to spare.
        """
        code, made = frame.f_code, self._makers.get(id(frame))
        if id(condition) == self._newest and made is not None and code.co_code[frame.f_lasti] == _POP_TOP:
            spans = [position[:2] for position in code.co_positions()]
            (first, last), line = spans[frame.f_lasti // 2], spans[made // 2][0] or 0
            if self._dropped is None and (first or line) <= line <= (last or line):
                message = f"{condition!r} is thrown away, so it has no effect. Write model.add(condition)"
                self._dropped = UsageError(message, Location(code.co_filename, line))

    def note_stranger(self, subject: Expression, value: object) -> None:
        """Call this when `==` or `!=` is given a constant that the other side cannot take."""
        frame = next(running_frames())
        is_literal = type(value) is str and value in frame.f_code.co_consts
        self._strangers.append(Stranger(subject, value, line_of(frame), is_literal))


def _parts(key: object) -> list[object]:
    """Return a key, and all that it holds if it is a tuple or a frozenset."""
    inner = key if isinstance(key, tuple | frozenset) else ()
    return [key, *[part for each in inner for part in _parts(each)]]


def _may_equal(expression: Expression, value: Any) -> bool:
    if isinstance(expression, Variable) and not expression.is_numeric:
        return value in expression.value_positions
    low, high = number(expression).value_span
    return is_number(value) and low <= exact(value) <= high


def _looked_up(expression: Expression, key: object) -> UsageError:
    frames = (frame for frame in running_frames() if not is_standard(frame.f_globals.get("__name__")))
    return UsageError(
        f"{expression!r} has no value yet, so to look it up can never find the key {show(key)}. In place of "
        "`x in allowed` and `prices[x]`, write x.attribute(lambda value: value in allowed) and "
        "x.attribute(prices.get). For several variables, use model.table or model.require",
        next(map(line_of, frames), None),
    )
