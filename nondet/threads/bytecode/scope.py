"""Which code is watched."""

import enum
import sys
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any

from nondet.base.errors import misuse
from nondet.base.formatting import show
from nondet.base.locations import in_library
from nondet.threads.bytecode.calls import is_exempt
from nondet.threads.bytecode.opcodes import Site, sites_of
from nondet.threads.sources import is_users

_ON_CALLERS_DATA: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(
        """
        _collections_abc bisect collections collections.abc configparser copy csv dbm.dumb graphlib heapq
        http.cookiejar http.cookies json json.decoder json.encoder pprint random sched shelve statistics
        xml.etree.ElementTree
        """.split(),
        ("",),
    ),
    **dict.fromkeys(
        ("pathlib", "pathlib._abc", "pathlib._local"),
        tuple(
            f"{cls}.{name}" for cls in ("Path", "PathBase") for name in ("read_", "write_", "mkdir", "touch")
        ),
    ),
    "codecs": ("StreamReader", "StreamWriter", "StreamRecoder"),
    "dataclasses": ("asdict", "astuple", "replace", "_asdict_inner", "_astuple_inner", "_replace"),
    "functools": ("cached_property.__get__",),
    "os": ("makedirs", "removedirs", "renames", "walk", "_walk"),
    "weakref": ("WeakValueDictionary.setdefault",),
    "shutil": ("copy", "move", "rmtree"),
}
"""By module, how the names of the standard library's watched functions start.

The rest either works on values that cannot change, or fills a cache of its own on first use. That would take other
steps in the first run than in the next.
"""
_FILL_CACHES = ("namedtuple", "__subclasshook__")
_PASS_CALLS_ON = {
    "asyncio.events": ("Handle._run",),
    "contextlib": None,
    "threading": ("Thread.run", "Timer.run"),
    "concurrent.futures._base": ("Future._invoke_callbacks", "Future.add_done_callback"),
    "concurrent.futures.thread": ("_WorkItem.run", "WorkerContext.run", "WorkerContext.initialize"),
    "nondet.threads.controlled": ("call",),
}
"""By module, the functions that call what the user has given them, which may be a C function. None is all."""
_MOST_CODES = 20_000


class Role(enum.Enum):
    """How a function is treated."""

    WATCHED = enum.auto()
    STANDARD = enum.auto()
    """It is watched when traced code calls it, and its lines are shown as that caller's."""
    RELAY = enum.auto()
    """Only its calls are watched."""
    UNWATCHED = enum.auto()
    OURS = enum.auto()
    UNREADABLE = enum.auto()
    """It should be watched, but is not understood."""


@dataclass(slots=True)
class Script:
    """What is known of a code object. Holding that keeps its id from being used again."""

    code: CodeType
    module: str
    role: Role
    sites: dict[int, Site] = field(default_factory=dict)
    is_traced: bool = False
    """Whether its instructions are looked at, in some calls at least."""


class Scope(dict[int, Script]):
    """The scripts by the id of their code, for one value of `watch`."""

    def __init__(self, packages: tuple[str, ...] | None, given: frozenset[CodeType | str]) -> None:
        """`given` has what is watched only for being a thread's function: its module, or else its code."""
        self.packages, self.given = packages, given

    def traces(self, frame: FrameType | None) -> bool:
        """Tell whether the instructions of this call are looked at."""
        while frame is not None:
            script = self.script(frame)
            if script.module == "contextlib" and script.is_traced:
                return not self._serves_library(frame)
            if script.role is not Role.STANDARD:
                return script.is_traced
            frame = frame.f_back
        return False

    def _serves_library(self, frame: FrameType | None) -> bool:
        while frame is not None and self.script(frame).module == "contextlib":
            frame = frame.f_back
        script = frame and self.script(frame)
        return script is not None and (script.role is Role.OURS or script.module in ("bdb", "pdb"))

    def script(self, frame: FrameType) -> Script:
        if (script := self.get(id(code := frame.f_code))) is None:
            module = _module_of(frame)
            script = self[id(code)] = Script(code, module, self._role(code, module))
            if script.role in (Role.WATCHED, Role.STANDARD, Role.RELAY):
                try:
                    script.sites = sites_of(code, script.role is Role.RELAY, script.role is Role.WATCHED)
                    script.is_traced = True
                except ValueError:
                    script.role = Role.UNREADABLE
        return script

    def _role(self, code: CodeType, module: str) -> Role:
        is_ours = in_library(code.co_filename) or module.startswith("nondet.")
        if not is_ours and (module in self.given or _is_watched(code.co_filename, module, self.packages)):
            return Role.WATCHED
        if code in self.given or (self.packages is None and _works_on_callers_data(code, module)):
            return Role.STANDARD
        relays = _PASS_CALLS_ON.get(module, ())
        if relays is None or code.co_qualname in relays:
            return Role.RELAY
        return Role.OURS if is_ours else Role.UNWATCHED


def _works_on_callers_data(code: CodeType, module: str) -> bool:
    return code.co_qualname.startswith(_ON_CALLERS_DATA.get(module, ())) and code.co_name not in _FILL_CACHES


def _is_watched(file: str, module: str, packages: tuple[str, ...] | None) -> bool:
    if packages is None:
        return is_users(file, module)
    return f"{module}.".startswith(tuple(f"{name}." for name in packages)) and module not in (
        "threading",
        "queue",
    )


_scope = lru_cache(maxsize=8)(Scope)


def scope_for(watch: Sequence[str] | None, functions: Iterable[Any] = ()) -> Scope:
    packages, given = None if watch is None else tuple(watch), set[CodeType | str]()
    for function in functions:
        while type(function) in (partial, MethodType):
            function = function.func if type(function) is partial else function.__func__
        if type(function) is FunctionType and not in_library((code := function.__code__).co_filename):
            module = str(function.__globals__.get("__name__"))
            if not (_is_watched(code.co_filename, module, packages) or is_exempt(module)):
                given.add(module if is_users(code.co_filename, module) else code)
    scope = _scope(packages, frozenset(given))
    if len(scope) > _MOST_CODES:
        scope.clear()
    return scope


def check_watch(watch: Any) -> None:
    if watch is None:
        return
    if not isinstance(watch, list | tuple | set | frozenset) or not all(
        isinstance(name, str) for name in watch
    ):
        raise misuse(f"watch must be a list of the names of modules or packages, not {show(watch)}")
    for name in watch:
        if name not in sys.modules:
            raise misuse(f"watch names {name!r}, and no such module has been imported")


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def warn_unwatched(what: str) -> None:
    warnings.warn(
        f"threads.run cannot watch {what}, so it may miss races there", RuntimeWarning, stacklevel=4
    )
