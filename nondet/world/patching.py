"""Replace the entries of classes and modules, even of those written in C, and put them back."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, NamedTuple

from nondet.base.cpython import class_dict, note_changed_class

_ABSENT = object()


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
