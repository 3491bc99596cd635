"""What a call does, when its code is not watched: a C function, or Python code out of scope."""

import logging
import queue
import threading
import types
import weakref
from contextvars import Context, ContextVar
from functools import partial
from types import FrameType
from typing import Any

from nondet.base.classes import READING_METHODS, Kind
from nondet.base.cpython import CachedFunction, cache_of
from nondet.base.frames import local_values
from nondet.threads.bytecode import objects
from nondet.threads.bytecode.objects import SYNCHRONISED, nature_of, nature_of_class
from nondet.threads.footprints import NOTHING, WHOLE, WORLD, Footprint

_LOOK_AT_NOTHING = frozenset(
    """
    builtins.__build_class__ builtins.__import__ builtins.callable builtins.globals builtins.id builtins.isinstance
    builtins.issubclass builtins.locals builtins.vars sys._getframe sys.exc_info sys.exception sys.intern
    builtins.breakpoint posix.getpid nt.getpid
    """.split()
)
_QUIET_C_MODULES = frozenset("_thread _abc _contextvars _typing time _warnings _asyncio".split())
_CHANGE_ARGUMENTS = frozenset("_heapq _bisect _operator _functools _collections".split())
_NAME_THREAD = frozenset("current_thread get_ident get_native_id".split())
_OF_THREAD = (ContextVar, threading.local)
_SHALLOW_BUILTINS = frozenset("len iter next".split())
_SHALLOW_CLASSES = (list, tuple, set, frozenset, bool, enumerate, zip, reversed, range, slice)
_STORING_METHODS = frozenset(
    "add append appendleft clear discard insert move_to_end pop popitem popleft reverse rotate setdefault".split()
)
_VIEW_METHODS = frozenset("items keys values".split())
_ATTRIBUTE_FUNCTIONS = {
    **dict.fromkeys(("getattr", "hasattr", "__getattribute__"), False),
    **dict.fromkeys(("setattr", "delattr", "__setattr__", "__delattr__"), True),
}
"""By name, whether each writes."""


def c_call(footprint: Footprint, function: Any, arguments: list[Any]) -> None:
    """Add a call. If it goes straight to Python code, that is nothing, since the code is seen when it starts."""
    cls = type(function)
    if cls is types.FunctionType:
        return
    nature = nature_of(function)
    if cls is types.MethodType:
        c_call(footprint, function.__func__, [function.__self__, *arguments])
    elif nature.native is partial:
        c_call(footprint, function.func, [*function.args, *arguments, *function.keywords.values()])
    elif nature.native is type:
        _construct(footprint, function, arguments)
    elif nature.kind is Kind.CALLABLE:
        _builtin(footprint, function, arguments)
    elif nature.native is weakref.ref:
        footprint.is_everything = True  # Any step may drop the last reference to its object.
    elif cls is CachedFunction:
        _cached(footprint, function, arguments)
    elif nature.kind is Kind.FOREIGN:
        _foreign(footprint, nature.is_in_memory, [function, *arguments])


def _cached(footprint: Footprint, function: Any, arguments: list[Any]) -> None:
    footprint.write(function)
    if id(cache := cache_of(function)) not in footprint.places.caches:
        footprint.places.caches[id(cache)] = cache, set(cache)
    c_call(footprint, function.__wrapped__, arguments)


def _construct(footprint: Footprint, cls: type, arguments: list[Any]) -> None:
    nature = nature_of_class(cls)
    if nature.kind is Kind.FOREIGN:
        _foreign(footprint, nature.is_in_memory, arguments)
    elif nature.kind not in (Kind.INSTANCE, Kind.CODE, Kind.CALLABLE) and cls is not super:
        objects.use(footprint, arguments, deep=nature.native not in _SHALLOW_CLASSES)


def _builtin(footprint: Footprint, function: Any, arguments: list[Any]) -> None:
    name, owner = function.__name__, getattr(function, "__self__", None)
    is_of_module = issubclass(type(owner), types.ModuleType) and not hasattr(types.ModuleType, name)
    if not is_of_module and owner is not None:
        arguments = [owner, *arguments]
    if name in _NAME_THREAD or (
        name in ("set", "setattr") and arguments and type(arguments[0]) in _OF_THREAD
    ):
        footprint.places.tells_threads_apart = True
    if name == "run" and len(arguments) > 1 and type(arguments[0]) is Context:
        c_call(footprint, arguments[1], arguments[2:])
    elif name in _ATTRIBUTE_FUNCTIONS and len(arguments) > 1 and isinstance(arguments[1], str):
        objects.attribute(footprint, arguments[0], str.__str__(arguments[1]), _ATTRIBUTE_FUNCTIONS[name])
    elif is_of_module:
        _function(footprint, function, arguments)
    elif arguments:
        _method(footprint, name, arguments[0], arguments[1:])


def _function(footprint: Footprint, function: Any, arguments: list[Any]) -> None:
    module, name = function.__self__.__name__, function.__name__
    if module in _QUIET_C_MODULES or f"{module}.{name}" in _LOOK_AT_NOTHING:
        return
    if objects.is_pure_function(function):
        objects.use(footprint, arguments, deep=name not in _SHALLOW_BUILTINS)
    elif module == "builtins" and name == "print":
        objects.use(footprint, arguments, deep=True)
        footprint.write(WORLD)
    elif module in _CHANGE_ARGUMENTS:
        objects.change(footprint, arguments)
    else:
        _foreign(footprint, objects.is_in_memory(module, name) or objects.is_simulated(module), arguments)


def _foreign(footprint: Footprint, is_in_memory: bool, values: list[Any]) -> None:
    objects.change(footprint, values)
    footprint.add(NOTHING if is_in_memory else WORLD, WHOLE, not is_in_memory)


def _method(footprint: Footprint, name: str, owner: Any, arguments: list[Any]) -> None:
    nature = nature_of(owner)
    if nature.kind is Kind.CONTAINER:
        _container_method(footprint, name, owner, arguments)
    elif nature.native is type and name == "__new__":
        _construct(footprint, owner, arguments)
    elif nature.native is type and nature_of_class(owner).kind is not Kind.FOREIGN:
        objects.use(footprint, arguments, deep=True)
    elif nature.kind in (Kind.INSTANCE, Kind.CODE, Kind.FOREIGN, Kind.CALLABLE):
        if name not in ("__init__", "__hash__", "with_traceback") or nature.kind is Kind.FOREIGN:
            objects.change(footprint, [owner, *arguments])
        if nature.kind is Kind.CODE or "file" in name:
            footprint.write(WORLD)
    elif nature.native is str and name.startswith("format"):  # A field may name attributes and items.
        objects.inspect_deeply(footprint, arguments)
    elif nature.native.__module__ not in ("_thread", "_queue", "_contextvars", "_asyncio"):
        objects.use(footprint, [owner, *arguments], deep=True)


def _container_method(footprint: Footprint, name: str, owner: Any, arguments: list[Any]) -> None:
    is_dict = issubclass(type(owner), dict)
    if name == "__getitem__" and arguments:
        objects.get_item(footprint, owner, arguments[0])
    elif name == "__setitem__" and len(arguments) == 2:
        objects.set_item(footprint, owner, *arguments)
    elif is_dict and name in ("get", "__contains__") and arguments:
        objects.contains(footprint, arguments[0], owner)
    elif name in _STORING_METHODS:
        footprint.write(owner)
    elif name in READING_METHODS:
        if name not in _VIEW_METHODS:
            objects.use(footprint, [owner, *arguments], deep=name not in ("copy", "__len__"))
    else:
        objects.update(footprint, owner, arguments, deep=True)


# Python code that is not watched

_LOCK_FREE = frozenset("is_set isSet n_waiting broken".split())
_ONLY_LOOK = frozenset("empty full qsize done running cancelled".split())
_READ_COLLECTIONS = frozenset("map wait as_completed result_iterator".split())
_QUIET_PACKAGES = frozenset(
    """
    abc anyio asyncio bdb codecs copyreg encodings enum importlib _frozen_importlib linecache pdb typing warnings
    _py_warnings
    """.split()
)
_READING_PACKAGES = frozenset("copy dataclasses fractions json pprint re reprlib string textwrap".split())
_USE_STREAMS = frozenset("dump load pp pprint".split())
"""These functions of those packages do more than read."""
_SELF_CONTAINED = frozenset("collections _collections_abc heapq bisect".split())
_KEEP_NO_STATE = frozenset(
    """
    base64 calendar difflib email fnmatch fractions hashlib hmac html ipaddress numbers shlex urllib.parse _strptime
    """.split()
)
"""Nothing that the functions of these modules do can be seen other than through their arguments."""
_OF_WEAK_REFERENCES = ("weakref", "_weakrefset")
"""What these give depends on which objects are alive, and any step may change that."""
_CHANGE_SETTINGS = frozenset(
    """
    ABCMeta.register singledispatch.<locals>.register catch_warnings.__enter__ catch_warnings.__exit__
    filterwarnings resetwarnings simplefilter
    """.split()
)
"""These change what calls that count as touching nothing do."""


def python_call(footprint: Footprint, frame: FrameType, module: str) -> None:
    """Add what a function that is not watched may do, from its start or from a return to it."""
    package = module.partition(".")[0]
    if module in SYNCHRONISED:
        _synchronised_call(footprint, frame)
    elif package in _OF_WEAK_REFERENCES or frame.f_code.co_qualname in _CHANGE_SETTINGS:
        footprint.is_everything = True
    elif package == "logging":
        _logging_call(footprint, frame)
    elif package in _READING_PACKAGES and frame.f_code.co_name not in _USE_STREAMS:
        objects.inspect_deeply(footprint, local_values(frame))
    elif package in _SELF_CONTAINED:
        objects.change(footprint, local_values(frame))
    elif package in _KEEP_NO_STATE or module in _KEEP_NO_STATE or objects.is_simulated(module):
        _foreign(footprint, True, local_values(frame))
    elif package not in _QUIET_PACKAGES and not package.startswith("namedtuple_"):
        objects.unknown_code(footprint, local_values(frame))
        _write_globals(footprint, frame.f_globals)


def _write_globals(footprint: Footprint, names: dict[str, Any]) -> None:
    """Watched code may read a module's variables and tables for itself."""
    footprint.write(names)
    for name, value in names.items():
        if type(value) in (dict, list, set) and not name.startswith("__"):
            footprint.write(value)


def _logging_call(footprint: Footprint, frame: FrameType) -> None:
    name = frame.f_code.co_name
    if name.startswith(("set", "add", "remove")) or name.endswith("Config") or name == "disable":
        footprint.is_everything = True
    objects.inspect_deeply(footprint, values := local_values(frame))
    logger: Any = next((each for each in values if issubclass(type(each), logging.Logger)), logging.root)
    while logger is not None:
        handlers = vars(logger).get("handlers", ())  # Those of pytest hold all that a test has logged.
        objects.change(footprint, [each for each in handlers if not each.__module__.startswith("_pytest")])
        logger = vars(logger).get("parent")
    footprint.write(WORLD)
    footprint.write(logging.root.manager.loggerDict)


def _synchronised_call(footprint: Footprint, frame: FrameType) -> None:
    name = frame.f_code.co_name
    if name in _NAME_THREAD:
        footprint.places.tells_threads_apart = True
    elif name in ("active_count", "enumerate"):
        footprint.is_everything = True
    elif name in _LOCK_FREE:
        footprint.read(objects.namespace(local_values(frame)[0]))
    elif name in _READ_COLLECTIONS:
        objects.use(footprint, local_values(frame))
    elif name in ("_put", "_get"):  # A subclass that is watched has called it.
        objects.change(footprint, local_values(frame))


def critical_section(footprint: Footprint, frame: FrameType, module: str, is_acquiring: bool) -> None:
    """Add what a function that is not watched may do after it uses a lock."""
    if module not in SYNCHRONISED:
        python_call(footprint, frame, module)
    elif is_acquiring and frame.f_code.co_varnames[:1] == ("self",):
        owner = local_values(frame)[0]
        owner = owner.cell_contents if type(owner) is types.CellType else owner
        if not isinstance(owner, threading.Condition):
            state, is_write = objects.namespace(owner), frame.f_code.co_name not in _ONLY_LOOK
            footprint.add(state, WHOLE, is_write)
            if (items := state.get("queue") if type(state) is dict else None) is not None:
                footprint.add(items, WHOLE, is_write)
            if isinstance(owner, queue.PriorityQueue):  # It compares its items.
                objects.use(footprint, [items, *local_values(frame)], deep=True)


def is_synchronised(module: str) -> bool:
    return module in SYNCHRONISED


def is_exempt(module: str) -> bool:
    """Tell a module that keeps its own state safe, and whose steps would differ from run to run."""
    return module in SYNCHRONISED or module.partition(".")[0] in (*_QUIET_PACKAGES, "logging")


def forgets_the_dead(module: str, code: types.CodeType) -> bool:
    """Tell the callback of a weak container. It needs no step, since each use of one conflicts with every step."""
    return module in _OF_WEAK_REFERENCES and code.co_qualname.endswith(
        ("<locals>.remove", "<locals>._remove")
    )
