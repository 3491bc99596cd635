"""Which code is watched."""

import enum
import os
import sys
import sysconfig
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import CodeType, FrameType

from nondet.base.locations import in_library
from nondet.threads.bytecode.opcodes import Site, sites_of

_STANDARD = tuple({os.path.dirname(os.__file__) + os.sep, sysconfig.get_path("stdlib") + os.sep})
_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")
_RUNNERS = frozenset("_pytest pytest pluggy xdist execnet coverage pytest_cov pytest_timeout".split())
_PASS_CALLS_ON = {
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
    """Whether it is watched, or a relay."""


class Scope(dict[int, Script]):
    """The scripts by the id of their code, for one value of `watch`."""

    def __init__(self, packages: Sequence[str] | None) -> None:
        self._prefixes = None if packages is None else tuple(f"{name}." for name in packages)

    def script(self, frame: FrameType) -> Script:
        if (script := self.get(id(code := frame.f_code))) is None:
            module = _module_of(frame)
            script = self[id(code)] = Script(code, module, self._role(code, module))
            if script.role in (Role.WATCHED, Role.RELAY):
                try:
                    script.sites = sites_of(code, only_calls=script.role is Role.RELAY)
                    script.is_traced = True
                except ValueError:
                    script.role = Role.UNREADABLE
        return script

    def trim(self) -> None:
        if len(self) > _MOST_CODES:
            self.clear()

    def _role(self, code: CodeType, module: str) -> Role:
        is_ours = in_library(code.co_filename) or module.startswith("nondet.")
        if not is_ours and self._is_watched(code.co_filename, module):
            return Role.WATCHED
        relays = _PASS_CALLS_ON.get(module, ())
        if relays is None or code.co_qualname in relays:
            return Role.RELAY
        return Role.OURS if is_ours else Role.UNWATCHED

    def _is_watched(self, file: str, module: str) -> bool:
        if self._prefixes is not None:
            return f"{module}.".startswith(self._prefixes) and module not in ("threading", "queue")
        package = module.partition(".")[0]
        if file.startswith("<"):  # The code is frozen, or was made by `exec`.
            is_standard = package in sys.stdlib_module_names or package.startswith("namedtuple_")
        else:
            is_standard = file.startswith(_STANDARD) and not any(part in file for part in _INSTALLED)
        return not is_standard and package not in _RUNNERS


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def warn_unwatched(what: str) -> None:
    warnings.warn(
        f"threads.run cannot watch {what}, so it may miss races there", RuntimeWarning, stacklevel=4
    )
