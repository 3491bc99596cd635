"""Put `Primitives` in place of the real ones, for as long as a run lasts. Other threads pass straight through.

The methods are replaced in the classes themselves, so that a lock is controlled whenever it was made.
"""

import _queue
import _thread
import queue
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import _base as futures
from contextlib import ExitStack
from functools import partial
from itertools import count
from types import BuiltinFunctionType, FrameType, MethodDescriptorType, MethodType
from typing import Any

from nondet.base.cpython import pause_collection
from nondet.threads.controlled import running
from nondet.threads.primitives import REAL, Caller, Primitives, RLock
from nondet.world.clocks import CLOCKS
from nondet.world.ordered import OrderedSet
from nondet.world.patching import Patch, apply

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
    threading.Thread: {name: getattr(Primitives, name) for name in ("start", "join", "is_alive")},
    time: {
        "sleep": Primitives.sleep,
        **{name: partial(Primitives.clock, name=name) for name in CLOCKS},
        **{f"{name}_ns": partial(Primitives.clock_ns, name=name) for name in CLOCKS},
    },
}


def _is_for_coverage(frame: FrameType, args: tuple[object, ...]) -> bool:
    """The callbacks of coverage.py take locks, from Python or from C. Paths have to be the same without them."""
    collector = getattr(sys.modules.get("coverage.collector"), "Collector", None)
    locks = [getattr(each, "data_lock", None) for each in getattr(collector, "_collectors", ())]
    return frame.f_globals.get("__package__") == "coverage" or any(lock is args[0] for lock in locks if args)


def _controlled(real: Any, operation: Callable[..., Any]) -> Callable[..., Any]:
    def controlled(*args: Any, **kwargs: Any) -> Any:
        thread = running.thread
        if thread is None or thread.in_library_code:
            return real(*args, **kwargs)
        frame = sys._getframe(1)
        if "coverage" in sys.modules and _is_for_coverage(frame, args):
            return real(*args, **kwargs)
        thread.in_library_code = True
        if (tracer := thread.tracer) is not None and sys.gettrace() is tracer:
            sys.settrace(None)  # Tracing would make the scheduler much slower.
        else:
            tracer = None
        try:
            return operation(thread.control.primitives, Caller(thread, frame), *args, **kwargs)
        finally:
            if tracer is not None and sys.gettrace() is None:
                sys.settrace(tracer)
            thread.in_library_code = False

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
    if (thread := running.thread) is None or thread.in_library_code:
        return _find_and_load(*args)
    thread.in_library_code = True
    try:
        return _find_and_load(*args)
    finally:
        thread.in_library_code = False


_ranks = count()


def _rank(future: object) -> int:
    """Stands for `id` where futures are sorted by it, to be locked in that order."""
    return int(vars(future).setdefault("_nondet_rank", next(_ranks)))


_PATCHES = [
    *(Patch(owner, found) for owner, found in _STAND_INS.items() if owner is not time),
    Patch(
        threading.Condition,
        {name: _bound_early(name) for name in ("acquire", "release", "_release_save", "_acquire_restore")},
    ),
    Patch(threading, {"_time": _STAND_INS[time]["monotonic"]}),
    Patch(queue, {"time": _STAND_INS[time]["monotonic"]}),
    Patch(futures, {"set": OrderedSet, "id": _rank}),
    Patch(sys.modules["importlib._bootstrap"], {"_find_and_load": _import_in_one_piece}),
]
# A builtin function does not become a method when a class stores it, and neither must these.
_OF_TIME = {name: staticmethod(function) for name, function in _STAND_INS[time].items()}


def install(undo: ExitStack) -> None:
    pause_collection(undo)
    # A test that has put its own clock in place keeps it.
    of_time = {name: each for name, each in _OF_TIME.items() if vars(time)[name] is REAL[time][name]}
    apply([*_PATCHES, Patch(time, of_time)], undo)
