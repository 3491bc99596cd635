"""Replace the entries of classes and modules, even of those written in C, and put them back."""

import _thread
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, NamedTuple

from nondet.base.cpython import class_dict, note_changed_class, pause_collection

_ABSENT = object()
# The library's own locks must not go through the patches on their class.
_acquire, _release = _thread.LockType.acquire, _thread.LockType.release


class Patch(NamedTuple):
    """Some entries of a class's or a module's dict."""

    owner: Any
    entries: dict[str, Any]


def apply(patches: Iterable[Patch], undo: ExitStack) -> None:
    """Put the patches in place until `undo` closes."""
    originals: list[Patch] = []
    undo.callback(_write, originals)
    for patch in patches:
        names = _names_of(patch.owner)
        originals.insert(0, Patch(patch.owner, {name: names.get(name, _ABSENT) for name in patch.entries}))
        _write([patch])


def _names_of(owner: Any) -> dict[str, Any]:
    return class_dict(owner) if isinstance(owner, type) else vars(owner)


def _write(patches: list[Patch]) -> None:
    for owner, entries in patches:
        names = _names_of(owner)
        for name, value in entries.items():
            if value is _ABSENT:
                names.pop(name, None)
            else:
                names[name] = value
        if isinstance(owner, type):
            note_changed_class(owner)


class Shared:
    """A block that any number of threads may be in at once. The first installs something, and the last undoes it."""

    def __init__(self, install: Callable[[ExitStack], None]) -> None:
        self._install, self._undo = install, ExitStack()
        self._lock, self._users = _thread.allocate_lock(), 0

    def __enter__(self) -> None:
        _acquire(self._lock)
        try:
            if not self._users:
                with ExitStack() as undo:
                    self._install(undo)
                    self._undo = undo.pop_all()
            self._users += 1
        finally:
            _release(self._lock)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _acquire(self._lock)
        try:
            self._users -= 1
            if not self._users:
                self._undo.close()
        finally:
            _release(self._lock)


no_collection = Shared(pause_collection)
