"""What the library needs of CPython's bytecode, collector and C API, any of which a new version may change.

`tests/test_cpython.py` tries each function, so a new version of Python shows here first what it broke.
"""

import dis
import gc
import linecache
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType
from typing import Any

CachedFunction: Any = type(lru_cache(abs))
"""The class of a function with `functools.cache`, which has no public name."""


def _calling_instruction() -> bytes:
    """Return the opcode and argument of the instruction that called the caller's caller."""
    frame = sys._getframe(2).f_back
    return b"" if frame is None else frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]


def _learn_yield_from() -> bytes | None:
    """Return the instruction by which `yield from` calls `__iter__`, or None if `for` uses the same one.

    Python 3.14 has an opcode for it, and 3.15 gives the opcode of `for` another argument.
    """
    seen = []

    def look() -> None:
        seen.append(_calling_instruction())

    class Probe:
        """An empty iterable that notes how it is asked for its iterator."""

        def __iter__(self) -> Iterator[None]:
            look()
            return iter(())

    def use_both() -> Iterator[None]:
        yield from Probe()
        for item in Probe():
            yield item, item  # type: ignore[misc]

    list(use_both())
    by_yield_from, by_for = seen
    return None if by_yield_from == by_for else by_yield_from


_YIELD_FROM = _learn_yield_from()


def called_by_yield_from() -> bool | None:
    """Tell whether `yield from` called the `__iter__` that calls this, or None if Python does not show it."""
    return None if _YIELD_FROM is None else _calling_instruction() == _YIELD_FROM


@lru_cache(maxsize=1024)
def guarded_offsets(code: CodeType) -> frozenset[int]:
    """Return the offsets of the instructions that lie within a `try` or `with` in the source."""
    entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    handlers = {offset: entry.target for entry in entries for offset in range(entry.start, entry.end, 2)}

    def is_guarded(offset: int) -> bool:
        # From Python 3.12 every generator has a handler of Python's own. So has every `yield from`
        # (CLEANUP_THROW) and every comprehension (SWAP), and these two pass the exception outwards.
        if offset not in handlers:
            return False
        name: str = dis.opname[code.co_code[handlers[offset]]]
        if name in ("CLEANUP_THROW", "SWAP"):
            return is_guarded(handlers[offset])
        return name != "CALL_INTRINSIC_1"

    return frozenset(filter(is_guarded, handlers))


@lru_cache(maxsize=1024)
def handler_lines(code: CodeType) -> frozenset[int]:
    """Return the lines of `except` and `finally` blocks, and of the `with` statements that call `__exit__`."""
    # Python covers each such block with a handler of its own, which starts by copying the exception.
    entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    blocks = [entry for entry in entries if dis.opname[code.co_code[entry.target]] == "COPY"]
    return frozenset(
        line
        for start, end, line in code.co_lines()
        if line is not None and any(start < block.end and block.start < end for block in blocks)
    )


@lru_cache(maxsize=1024)
def position_in(code: CodeType, offset: int) -> tuple[int | None, int | None]:
    """Return the line and column at which the expression of an instruction starts."""
    line, _, column, _ = list(code.co_positions())[offset // 2]
    return line, column


def frames_of(thread_id: int) -> Iterator[FrameType]:
    """Give the frames that a thread is running, the innermost first."""
    frame = sys._current_frames().get(thread_id)
    while frame is not None:
        yield frame
        frame = frame.f_back


@lru_cache(maxsize=256)
def binds_outer_name(code: CodeType) -> bool:
    """Tell whether this is a generator expression with a `:=` in it."""
    stores = [step.argval for step in dis.get_instructions(code) if step.opname == "STORE_DEREF"]
    return code.co_name == "<genexpr>" and any(name in code.co_freevars for name in stores)


def held_by(*values: object) -> list[Any]:
    """Return what objects refer to directly: a generator's locals, say, or what a `map` reads from."""
    return gc.get_referents(*values)


def is_python_class(cls: type) -> bool:
    """Tell a class that a `class` statement could have made. One from C may keep state where Python cannot see it."""
    heap_type, immutable_type = 1 << 9, 1 << 8
    is_native = isinstance(vars(cls).get("__new__"), BuiltinFunctionType)
    return not is_native and cls.__flags__ & (heap_type | immutable_type) == heap_type


def class_dict(cls: type) -> dict[str, Any]:
    """Return the dict behind a class's read-only `__dict__`."""
    found: dict[str, Any] = held_by(type.__dict__["__dict__"].__get__(cls))[0]
    return found


def note_changed_class(cls: type) -> None:
    """Have Python forget what it has cached of a class whose dict has been changed directly."""
    import ctypes

    ctypes.pythonapi.PyType_Modified(ctypes.py_object(cls))


def pause_collection(undo: ExitStack) -> None:
    """Turn the collector off until `undo` closes. It runs finalizers at moments that differ from run to run."""
    if gc.isenabled():
        gc.disable()
        undo.callback(gc.enable)


def source_lines(function: FunctionType) -> list[str]:
    """Return the text that a function was defined in, or no lines. Newer prompts keep theirs by the code object."""
    code = function.__code__
    of_prompt = getattr(linecache, "_getlines_from_code", None)
    lines: list[str] = (of_prompt and of_prompt(code)) or linecache.getlines(
        code.co_filename, function.__globals__
    )
    return lines


def gist(code: CodeType) -> list[object]:
    """Return a function's instructions, less what depends on the code around it, as in a notebook."""
    kept = [
        step for step in dis.get_instructions(code) if step.opname not in ("PUSH_NULL", "NOP", "EXTENDED_ARG")
    ]
    found: list[object] = [code.co_varnames, code.co_argcount]
    for step in kept:
        value = step.argval
        if step.opcode in dis.hasjrel:
            value = sum(other.offset < value for other in kept)
        elif isinstance(value, CodeType):
            value = gist(value)
        found.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), type(value), value))
    return found


def raise_in_thread(thread_id: int, kind: type[BaseException]) -> None:
    """Make another thread raise an exception as soon as it next runs Python code, as Ctrl-C does."""
    try:
        import ctypes
    except ImportError:  # Python can be built without it.
        return
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread_id), ctypes.py_object(kind))


def interpreter_flags() -> list[str]:
    """Return the options, such as `-O` and `-W error`, that start another Python like this one."""
    import subprocess

    flags: list[str] = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    return flags


def cache_of(function: Any) -> dict[Any, Any]:
    """Return the dict of a function with a `functools` cache. It bears the loss of a key, as threads may cause that."""
    return [part for part in held_by(function) if type(part) is dict and part is not vars(function)][-1]
