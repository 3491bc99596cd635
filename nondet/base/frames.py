"""Read the operands of the instruction that a frame is about to run. Python offers no way to, so this uses ctypes.

A frame keeps its locals and then its stack in one array. Where that lies is found by trying a frame whose
contents are known, and how high the stack is at each instruction follows from the code, as in the compiler.
"""

import _ctypes
import ctypes
import sys
from types import CodeType, FrameType
from typing import Any

_WORD = ctypes.sizeof(ctypes.c_size_t)
_TAG = 3
"""From Python 3.14 the low bits of a slot say what it holds. With both set, that is no object."""
_MEMORY: Any = (ctypes.c_size_t * (sys.maxsize // _WORD)).from_address(0)
"""All words, each at its address divided by their size."""
_object_at: Any = getattr(_ctypes, "PyObj_FromPtr", None)
EMPTY: Any = object()
"""What a slot with no object in it reads as."""


def _find_layout(first: object, second: object) -> tuple[int, int]:
    """Return, in words, where a frame object points to its data and where the array starts in that, or zeros."""
    if sys.implementation.name == "cpython" and _object_at:
        frame = sys._getframe()
        pointer = object.__basicsize__ // _WORD + 1  # It follows the link to the calling frame.
        data = _MEMORY[id(frame) // _WORD + pointer] // _WORD
        words = [word & ~_TAG for word in _MEMORY[data : data + 16]] if data else []
        for n in range(len(words) - 1):
            if words[n : n + 2] == [id(first), id(second)] and id(frame.f_code) in words[:n]:
                return pointer, n
    return 0, 0


_DATA, _ARRAY = _find_layout(object(), object())
ARE_READABLE = bool(_DATA)
"""Nothing else here may be called unless this is true."""


def read(frame: FrameType, start: int, count: int) -> list[Any]:
    """Return the contents of some slots. They have to be locals, or below the top of a paused stack."""
    first, values = _MEMORY[id(frame) // _WORD + _DATA] // _WORD + _ARRAY + start, []
    for word in _MEMORY[first : first + count]:
        values.append(EMPTY if word <= _TAG or word & _TAG == _TAG else _object_at(word & ~_TAG))
    return values


def replace(frame: FrameType, slot: int, value: object) -> None:
    """Put another operand on a paused stack."""
    index = _MEMORY[id(frame) // _WORD + _DATA] // _WORD + _ARRAY + slot
    old, is_owned = _object_at(_MEMORY[index] & ~_TAG), not _MEMORY[index] & _TAG
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    _MEMORY[index] = id(value)
    if is_owned:
        ctypes.pythonapi.Py_DecRef(ctypes.py_object(old))


def count_locals(code: CodeType) -> int:
    cells = code.co_cellvars
    return (len({*code.co_varnames, *cells}) if cells else code.co_nlocals) + len(code.co_freevars)


def local_values(frame: FrameType) -> list[Any]:
    """Return a running frame's locals. `f_locals` would not do: Python 3.11 writes it back, over others' changes."""
    return read(frame, 0, count_locals(frame.f_code))
