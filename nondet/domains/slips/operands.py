"""Find the set or dict in which a running frame is looking something up.

Python tells a key nothing of the container that asks for its hash, so this reads the frame's stack. Only the operands
of the running instruction are read, since the frame keeps just those alive.
"""

import dis
from collections.abc import Collection, Iterator, Mapping, Set
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FrameType, MethodDescriptorType, MethodWrapperType
from typing import Any, NamedTuple

from nondet.base import frames
from nondet.base.bytecode import effect_of, stack_heights
from nondet.base.cpython import held_by

_FUNCTIONS = BuiltinFunctionType, MethodDescriptorType, MethodWrapperType
_LOOKUPS = "get pop setdefault getitem contains isdisjoint issuperset intersection difference".split()


class _Operands(NamedTuple):
    """The first and the number of the slots that an instruction takes, or else the one that it searches."""

    first: int
    slots: int
    is_call: bool


def searched_by(frame: FrameType) -> Collection[Any] | None:
    if not frames.ARE_READABLE or (operands := _operands_in(frame.f_code).get(frame.f_lasti)) is None:
        return None
    values = [it for it in frames.read(frame, operands.first, operands.slots) if it is not frames.EMPTY]
    for candidate in _receivers(values) if operands.is_call else values:
        if isinstance(candidate, Mapping | Set):
            return candidate
    return None


def _receivers(call: list[Any]) -> Iterator[object]:
    """Give what a call may search, from its function and arguments. A `map` among those is a call too."""
    function, *arguments = call
    if isinstance(function, _FUNCTIONS) and function.__name__.strip("_") in _LOOKUPS:
        yield getattr(function, "__self__", None)
        yield from arguments[:1]
    for argument in arguments:
        for part in held_by(argument) if type(argument) in (map, filter) else ():
            yield from _receivers([part])


@lru_cache(maxsize=256)
def _operands_in(code: CodeType) -> dict[int, _Operands]:
    """Return the operands of each instruction that may look a key up, by its offset."""
    found, steps = {}, list(dis.get_instructions(code))
    heights, bottom = stack_heights(code, steps), frames.count_locals(code)
    for step in [step for step in steps if step.offset in heights]:
        first = bottom + heights[step.offset] + effect_of(step) - 1  # The result will be here.
        if step.opname == "CONTAINS_OP":
            found[step.offset] = _Operands(first + 1, 1, False)
        elif step.opname == "BINARY_SUBSCR" or (step.opname, step.argrepr) == ("BINARY_OP", "[]"):
            found[step.offset] = _Operands(first, 1, False)
        elif step.opname in ("CALL", "PRECALL"):
            found[step.offset] = _Operands(first - (step.opname == "PRECALL"), 2 + step.argval, True)
    return found
