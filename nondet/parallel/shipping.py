"""Pickle programs, solutions and exceptions, with errors that say what could not travel."""

import io
import linecache
import marshal
import pickle
import sys
import traceback
from functools import reduce
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import cloudpickle

from nondet.errors import NondetError, UsageError
from nondet.instructions import program_function


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.sources: dict[str, list[str]] = {}

    def reducer_override(self, value: Any) -> Any:
        if (
            type(value) is CodeType
        ):  # cloudpickle may drop the file's name, which tracebacks and the compiler need
            return marshal.loads, (marshal.dumps(value),)
        if type(value) is not FunctionType:
            return super().reducer_override(value)
        # A program's own function has lost its name to the program. Pickling it by value would copy its globals.
        if value.__module__ != "__main__":
            module: Any = sys.modules.get(value.__module__)
            named = reduce(
                lambda owner, name: getattr(owner, name, None), value.__qualname__.split("."), module
            )
            if program_function(named) is value:
                return program_function, (named,)
        reduced = super().reducer_override(value)
        if reduced is not NotImplemented:  # it goes by value, and the compiler will want its source
            self.sources[value.__code__.co_filename] = linecache.getlines(value.__code__.co_filename)
        return reduced


def pack(value: object, what: str, with_sources: bool = False) -> bytes:
    pickler = _Pickler(file := io.BytesIO())
    try:
        pickler.dump(value)
    except Exception as error:
        raise UsageError(
            f"{what} cannot be pickled, and so cannot pass between processes: {error}"
        ) from error
    return pickle.dumps((pickler.sources if with_sources else {}, file.getvalue()))


def unpack(packed: bytes, what: str) -> Any:
    sources, data = pickle.loads(packed)
    for name, lines in sources.items():
        if lines and linecache.getlines(name) != lines:
            linecache.cache[name] = sum(map(len, lines)), None, lines, name
    try:
        return pickle.loads(data)
    except Exception as error:
        raise UsageError(
            f"{what} cannot be unpickled ({type(error).__name__}: {error}). "
            "Every process needs the same Python and the same modules"
        ) from error


class RemoteTraceback(Exception):
    """Where in a worker an exception was raised."""


class ShippedError(NamedTuple):
    """An exception in a form that always arrives."""

    whole: bytes | None
    cls: bytes | None
    name: str
    message: str
    notes: list[str]
    traceback: str

    @staticmethod
    def of(error: BaseException) -> "ShippedError":
        def packed(value: object) -> bytes | None:
            try:
                return pack(value, "")
            except UsageError:
                return None

        text = "".join(traceback.format_exception(error))
        notes = list(getattr(error, "__notes__", ()))
        return ShippedError(
            packed(error), packed(type(error)), type(error).__name__, _words(error), notes, text
        )

    def rebuilt(self) -> BaseException:
        """Return the exception; failing that, one of its class with its message; failing that, a stand-in."""
        error: BaseException = NondetError(f"a worker raised {self.name}: {self.message}")
        for packed in (self.whole, self.cls):
            try:
                made = unpack(packed or b"", "")
                if isinstance(made, type):
                    made = made.__new__(made)  # type: ignore[call-overload]
                    made.args = (self.message,)
                if _words(made) == self.message:
                    error = made
                    break
            except Exception:
                continue
        error.__notes__ = self.notes
        error.__cause__ = RemoteTraceback(f"in a worker:\n\n{self.traceback}")
        return error


def _words(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(no message)"
