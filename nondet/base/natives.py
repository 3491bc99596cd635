"""Make a C function call a Python one, for all who hold it. Replacing its name would miss `from time import time`."""

import ctypes
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from nondet.base.errors import misuse

_Word = ctypes.c_size_t
_TAKES_TUPLE_AND_DICT, _TAKES_NOTHING = 3, 4
_BareCall = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.c_void_p)
_FastCall = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.py_object, ctypes.POINTER(ctypes.py_object), ctypes.c_ssize_t, ctypes.c_void_p
)


class _Definition(ctypes.Structure):
    """CPython's `PyMethodDef`."""

    _fields_ = (("name", _Word), ("code", _Word), ("flags", ctypes.c_int), ("doc", _Word))


class _Function(ctypes.Structure):
    """CPython's `PyCFunctionObject`, after the head that every object has."""

    _fields_ = tuple((name, _Word) for name in ("definition", "owner", "module", "weak_references", "call"))


def _fields_of(function: Any) -> _Function:
    if sys.implementation.name == "cpython":
        fields = _Function.from_address(id(function) + object.__basicsize__)
        if fields.owner == id(function.__self__):
            return fields
    raise misuse(f"nondet cannot simulate {function!r} on this Python, {sys.version}")


def _function_for(definition: int, like: Any) -> Any:
    make = ctypes.PYFUNCTYPE(ctypes.py_object, _Word, _Word, _Word)(("PyCFunction_NewEx", ctypes.pythonapi))
    fields = _fields_of(like)
    return make(definition, fields.owner, fields.module)


class ObjectDetour:
    """The function object is made to call its owner, and gets a callable one. That lets exceptions through."""

    def __init__(self, function: Any, make_target: Callable[[Any], Callable[..., Any]]) -> None:
        """`make_target` is given a function that does what the real one does."""
        self._fields = _fields_of(function)
        target = staticmethod(make_target(_function_for(self._fields.definition, function)))
        # As a module, the new owner leaves the function its usual `repr` and pickle.
        self._owner = type("Owner", (ModuleType,), {"__call__": target})(function.__self__.__name__)
        real = _Definition.from_address(self._fields.definition)
        call = ctypes.cast(ctypes.pythonapi.PyObject_Call, ctypes.c_void_p).value
        self._definition = _Definition(real.name, call, _TAKES_TUPLE_AND_DICT, real.doc)
        self._real = self._fields.definition, self._fields.owner, self._fields.call

    def install(self) -> None:
        self._point_at(ctypes.addressof(self._definition), id(self._owner), 0)

    def remove(self) -> None:
        self._point_at(*self._real)

    def _point_at(self, definition: int, owner: int, call: int) -> None:
        """The write is one step, so no other thread can call a function that is half changed."""
        fields = self._fields
        changed = _Function(definition, owner, fields.module, fields.weak_references, call)
        memoryview(fields).cast("B")[:] = bytes(changed)


class CodeDetour:
    """The C code in the function's definition is replaced, as the time-machine package does, so the two can nest.

    This also serves a class method, of which each look-up makes a new object. No exception can get out of the target.
    """

    def __init__(self, function: Any, make_target: Callable[[Any], Callable[..., Any]]) -> None:
        """The target gets the function's module or class, and then any arguments."""
        self._definition = _Definition.from_address(_fields_of(function).definition)
        self._before = _Definition.from_buffer_copy(self._definition)
        target = make_target(_function_for(ctypes.addressof(self._before), function))

        def with_arguments(owner: object, values: Any, count: int, names: int | None) -> Any:
            keywords = ctypes.cast(names, ctypes.py_object).value if names else ()
            given = values[: count + len(keywords)] if values else []
            return target(owner, *given[:count], **dict(zip(keywords, given[count:], strict=True)))

        takes_none = self._definition.flags & _TAKES_NOTHING
        self._callback = (
            _BareCall(lambda owner, _: target(owner)) if takes_none else _FastCall(with_arguments)
        )
        self._code = ctypes.cast(self._callback, ctypes.c_void_p).value
        self._is_covered = False

    def install(self) -> None:
        if not self._is_covered:
            self._before.code, self._definition.code = self._definition.code, self._code

    def remove(self) -> None:
        """If another patch has come on top, this one stays below it."""
        self._is_covered = self._definition.code != self._code
        if not self._is_covered:
            self._definition.code = self._before.code
