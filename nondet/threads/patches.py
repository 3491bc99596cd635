"""Put `Primitives` in place of the real ones, for as long as a run lasts. Other threads pass straight through.

The methods are replaced in the classes themselves, so that a lock is controlled whenever it was made.
"""

import _queue
import _thread
import sys
import threading
from collections.abc import Callable
from concurrent.futures import _base as futures
from contextlib import ExitStack, suppress
from contextvars import Context
from functools import partial
from itertools import count
from types import BuiltinFunctionType, FrameType, MethodDescriptorType, MethodType
from typing import Any

from nondet.threads.controlled import as_library, caller_at, running
from nondet.threads.primitives import REAL, Primitives, RLock
from nondet.threads.starts import starts
from nondet.world.ordered import OrderedSet
from nondet.world.patching import Patch, apply, no_collection

_OF_LOCKS = {
    **dict.fromkeys(("acquire", "acquire_lock", "__enter__"), Primitives.acquire),
    **dict.fromkeys(("release", "release_lock", "__exit__"), Primitives.release),
    **dict.fromkeys(("locked", "locked_lock"), Primitives.locked),
    "_release_save": Primitives.release_save,
    "_acquire_restore": Primitives.acquire_restore,
}
_OPERATIONS: dict[Any, dict[str, Any]] = {
    _thread.LockType: _OF_LOCKS,
    RLock: _OF_LOCKS,
    _queue.SimpleQueue: {
        **{name: getattr(Primitives, name) for name in ("put", "get", "get_nowait", "qsize", "empty")},
        "put_nowait": Primitives.put,
    },
    threading.Thread: {name: getattr(Primitives, name) for name in ("join", "is_alive")},
}


def _is_for_coverage(frame: FrameType, args: tuple[object, ...]) -> bool:
    """The callbacks of coverage.py take locks, from Python or from C. Paths have to be the same without them."""
    collector = getattr(sys.modules.get("coverage.collector"), "Collector", None)
    locks = [getattr(each, "data_lock", None) for each in getattr(collector, "_collectors", ())]
    return frame.f_globals.get("__package__") == "coverage" or any(lock is args[0] for lock in locks if args)


def _controlled(real: Any, operation: Callable[..., Any]) -> Callable[..., Any]:
    def controlled(*args: Any, **kwargs: Any) -> Any:
        if (caller := caller_at(frame := sys._getframe(1))) is None or (
            "coverage" in sys.modules and _is_for_coverage(frame, args)
        ):
            return real(*args, **kwargs)
        return as_library(caller.thread, operation, caller.thread.control.primitives, caller, *args, **kwargs)

    controlled.__name__ = real.__name__
    return controlled


_STAND_INS: dict[Any, dict[str, Any]] = {
    owner: {
        name: _controlled(REAL[owner][name], operations[name]) for name in operations if name in REAL[owner]
    }
    for owner, operations in _OPERATIONS.items()
}
_BY_REAL = {
    id(REAL[owner][name]): each for owner, found in _STAND_INS.items() for name, each in found.items()
}
_PRIMITIVES = (_thread.LockType, RLock, _queue.SimpleQueue)


def stand_in(function: Any) -> Any:
    """Return what to call in place of a real function or bound method, or None if it needs no control."""
    cls = type(function)
    if cls is BuiltinFunctionType or cls is MethodDescriptorType or cls.__base__ is BuiltinFunctionType:
        owner = getattr(function, "__self__", None)
        if not issubclass(type(owner), _PRIMITIVES):
            return _BY_REAL.get(id(function))
        native = next(native for native in _PRIMITIVES if isinstance(owner, native))
        method = _STAND_INS[native].get(function.__name__)
        return None if method is None else MethodType(method, owner)
    if cls is partial and (inner := stand_in(function.func)) is not None:
        return partial(inner, *function.args, **function.keywords)
    if cls is partial and type(getattr(function.func, "__self__", None)) is Context and function.args:
        inner = stand_in(function.args[0])  # This is how `asyncio.to_thread` passes a function on.
        return inner and partial(function.func, inner, *function.args[1:], **function.keywords)
    return None


def _bound_early(name: str) -> property:
    """A `Condition` keeps its lock's methods as it found them. A property outranks those."""
    default = vars(threading.Condition).get(name)

    def get(condition: object) -> Any:
        if (method := vars(condition).get(name)) is None:
            return MethodType(default, condition)  # type: ignore[arg-type]
        return stand_in(method) or method

    return property(get, lambda condition, method: vars(condition).__setitem__(name, method))


_find_and_load = vars(sys.modules["importlib._bootstrap"])["_find_and_load"]


def _import_in_one_piece(*args: Any) -> Any:
    """A module is loaded only in the first run, so that must take no turns."""
    thread = running.thread
    return _find_and_load(*args) if thread is None else as_library(thread, _find_and_load, *args)


_ranks = count()


def _rank(future: object) -> int:
    """Stands for `id` where futures are sorted by it, to be locked in that order."""
    return int(vars(future).setdefault("_nondet_rank", next(_ranks)))


_DoneAndNotDone = futures.DoneAndNotDoneFutures


def _in_order(*sets: set[Any]) -> Any:
    return _DoneAndNotDone(*(OrderedSet(sorted(each, key=_rank)) for each in sets))


_PATCHES = [
    *(Patch(owner, found) for owner, found in _STAND_INS.items()),
    Patch(
        threading.Condition,
        {name: _bound_early(name) for name in ("acquire", "release", "_release_save", "_acquire_restore")},
    ),
    Patch(futures, {"set": OrderedSet, "id": _rank, "DoneAndNotDoneFutures": _in_order}),
    Patch(sys.modules["importlib._bootstrap"], {"_find_and_load": _import_in_one_piece}),
]


def install(undo: ExitStack) -> None:
    undo.enter_context(no_collection)
    undo.enter_context(starts)
    apply(_PATCHES, undo)
    if (tempfile := sys.modules.get("tempfile")) is not None:  # It would take a lock in the first run alone.
        tempfile._get_candidate_names()
        with suppress(OSError):
            tempfile.gettempdir()
