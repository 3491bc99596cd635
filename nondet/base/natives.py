"""Make a C function call a Python one, for all who hold it. Replacing its name would miss `from time import time`."""

import ctypes
import sys
from collections.abc import Callable
from contextlib import ExitStack
from types import ModuleType
from typing import Any

from nondet.base.errors import misuse

_Word = ctypes.c_size_t
_TAKES_TUPLE_AND_DICT = 3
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


def _twin(function: Any) -> Any:
    """Return another function object for the C code that this one has now."""
    make = ctypes.PYFUNCTYPE(ctypes.py_object, _Word, _Word, _Word)(("PyCFunction_NewEx", ctypes.pythonapi))
    fields = _fields_of(function)
    return make(fields.definition, fields.owner, fields.module)


class Detour:
    """For a function of a module. The function object is made to call its owner, and gets a callable owner."""

    def __init__(self, function: Any, make_target: Callable[[Any], Callable[..., Any]]) -> None:
        """`make_target` is given a function that does what the real one does."""
        self._fields = _fields_of(function)
        target = staticmethod(make_target(_twin(function)))
        # As a module, the new owner leaves the function its usual `repr` and pickle.
        self._owner = type("Owner", (ModuleType,), {"__call__": target})(function.__self__.__name__)
        real = _Definition.from_address(self._fields.definition)
        call = ctypes.cast(ctypes.pythonapi.PyObject_Call, ctypes.c_void_p).value
        self._definition = _Definition(real.name, call, _TAKES_TUPLE_AND_DICT, real.doc)

    def install(self, undo: ExitStack) -> None:
        fields = self._fields
        undo.callback(self._point_at, fields.definition, fields.owner, fields.call)
        self._point_at(ctypes.addressof(self._definition), id(self._owner), 0)

    def _point_at(self, definition: int, owner: int, call: int) -> None:
        """The write is one step, so no other thread can call a function that is half changed."""
        fields = self._fields
        changed = _Function(definition, owner, fields.module, fields.weak_references, call)
        memoryview(fields).cast("B")[:] = bytes(changed)


class ClassDetour:
    """For a class method that takes keywords, or none. Each look-up makes a new function object, so it is the
    definition that changes. The target gets the class first, and an exception of its own cannot get out.
    """

    def __init__(self, method: Any, target: Callable[..., Any]) -> None:
        self._definition = _Definition.from_address(_fields_of(method).definition)

        def with_arguments(cls: type, values: Any, count: int, names: int | None) -> Any:
            keywords = ctypes.cast(names, ctypes.py_object).value if names else ()
            given = values[: count + len(keywords)] if values else []
            return target(cls, *given[:count], **dict(zip(keywords, given[count:], strict=True)))

        takes_none = self._definition.flags & 4
        bare = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.c_void_p)
        self._callback = bare(lambda cls, _: target(cls)) if takes_none else _FastCall(with_arguments)

    def install(self, undo: ExitStack) -> None:
        undo.callback(setattr, self._definition, "code", self._definition.code)
        self._definition.code = ctypes.cast(self._callback, ctypes.c_void_p).value
