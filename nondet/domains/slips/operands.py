"""Find the set or dict in which a running frame is looking something up.

Python tells a key nothing of the container that asks for its hash, and offers no way to read a frame's stack. So this
reads it with ctypes. A frame keeps its locals and then its stack in one array, whose place is found by trying a frame
with known contents. Only the operands of the running instruction are read, since the frame keeps just those alive.
"""

import _ctypes
import ctypes
import dis
import sys
from collections.abc import Collection, Iterator, Mapping, Set
from functools import lru_cache, partial
from types import BuiltinFunctionType, CodeType, FrameType, MethodDescriptorType, MethodWrapperType
from typing import Any, NamedTuple

from nondet.base.cpython import held_by

_WORD = ctypes.sizeof(ctypes.c_size_t)
_TAG = 3
"""From Python 3.14 the low bits of a slot say what it holds. With both set, that is no object."""
_object_at: Any = _ctypes.PyObj_FromPtr
_NO_NEXT = ("JUMP_FORWARD", "JUMP_BACKWARD", "RAISE_VARARGS", "RERAISE", "RETURN_CONST", "RETURN_VALUE")
_FUNCTIONS = BuiltinFunctionType, MethodDescriptorType, MethodWrapperType
_LOOKUPS = "get pop setdefault getitem contains isdisjoint issuperset intersection difference".split()


class _Operands(NamedTuple):
    """The slots that an instruction takes, or else the one that it searches."""

    slots: range
    is_call: bool


def _word_at(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def _slot(frame: FrameType, number: int) -> int:
    data = _word_at(id(frame) + object.__basicsize__ + _WORD)  # It follows the link to the calling frame.
    return _word_at(data + number * _WORD)


def _find_array(first: object, second: object) -> int | None:
    """Return where a frame's array starts, or None on a Python whose frames are not known to be like this."""
    if sys.implementation.name != "cpython" or sys.version_info >= (3, 16):
        return None
    frame = sys._getframe()  # noqa: SLF001 (the public way takes far longer)
    words, known = [_slot(frame, number) & ~_TAG for number in range(16)], [id(first), id(second)]
    return next((n for n in range(15) if words[n : n + 2] == known), None)


_ARRAY = _find_array(object(), object())


def searched_by(frame: FrameType) -> Collection[Any] | None:
    if _ARRAY is None or (operands := _operands_in(frame.f_code).get(frame.f_lasti)) is None:
        return None
    words = [_slot(frame, _ARRAY + number) for number in operands.slots]
    values = [_object_at(word & ~_TAG) for word in words if word > _TAG and word & _TAG != _TAG]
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
    found = {}
    bottom = len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars)
    for step, height in _heights(code):
        first = bottom + height + dis.stack_effect(step.opcode, step.arg) - 1  # The result will be here.
        if step.opname == "CONTAINS_OP":
            found[step.offset] = _Operands(range(first + 1, first + 2), False)
        elif step.opname == "BINARY_SUBSCR" or (step.opname, step.argrepr) == ("BINARY_OP", "[]"):
            found[step.offset] = _Operands(range(first, first + 1), False)
        elif step.opname in ("CALL", "PRECALL"):
            first -= step.opname == "PRECALL"
            found[step.offset] = _Operands(range(first, first + 2 + step.argval), True)
    return found


def _heights(code: CodeType) -> Iterator[tuple[dis.Instruction, int]]:
    """Give each instruction that can run, with the height of the stack before it."""
    steps = list(dis.get_instructions(code))
    unseen = {step.offset: number for number, step in enumerate(steps)}
    entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    pending = [(entry.target, entry.depth + entry.lasti + 1) for entry in entries]
    pending.append((next(step.offset for step in steps if step.opname == "RESUME"), 0))
    while pending:
        offset, height = pending.pop()
        if offset in unseen:
            step = steps[number := unseen.pop(offset)]
            effect = partial(dis.stack_effect, step.opcode, step.arg)
            yield step, height
            if step.opcode in dis.hasjrel and step.opname != "END_ASYNC_FOR":
                pending.append((step.argval, height + effect(jump=True)))
            if not step.opname.startswith(_NO_NEXT):
                pending.append((steps[number + 1].offset, height + effect(jump=False)))
