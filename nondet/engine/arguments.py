"""Notice a program that changes a container in the arguments of its search, or advances an iterator there."""

import inspect
import io
import itertools
import operator
from collections.abc import Iterator
from types import GeneratorType, MethodType
from typing import Any, NamedTuple

from nondet.base.classes import ATOMS, CONTAINERS
from nondet.base.cpython import held_by
from nondet.base.errors import ReplayError
from nondet.base.formatting import name_of
from nondet.base.locations import defined_at
from nondet.base.plain import parts_of
from nondet.engine.copies import is_input, is_unchanged
from nondet.engine.instructions import Call
from nondet.engine.plugins import Plugin
from nondet.engine.points import Leaf


class _Watched(NamedTuple):
    """A container or iterator that an argument reaches, and its contents or position at the start."""

    name: str
    value: Any
    before: Any


class Arguments(Plugin):
    """A shallow copy of each container that the arguments reach, and the position of each iterator."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._copies: list[_Watched] = []
        self._positions: list[_Watched] = []
        self._parts: set[int] = set()
        self._containers: set[int] = set()
        self.size = 0
        for name, value in named_arguments(call):
            if name != "self":
                self._watch(name, value)

    def _watch(self, name: str, argument: Any) -> None:
        pending, seen = [argument], self._parts
        while pending:
            value = pending.pop()
            cls: type = type(value)
            if cls in ATOMS or id(value) in seen:
                continue
            seen.add(id(value))
            if (parts := parts_of(cls)) is not None:
                pending += parts(value)
            elif isinstance(value, CONTAINERS):
                contents = _contents(value)
                self._copies.append(_Watched(name, value, contents))
                self._containers.add(id(value))
                self.size += 8 + len(contents)
                pending += contents
            elif is_input(value):
                self._positions.append(_Watched(name, value, _position(value)))
                self.size += 32

    def __contains__(self, key: object) -> bool:
        """Tell whether this is the id of a container in which a change would be noticed."""
        return key in self._containers

    def on_audit(self, last: Leaf | None, nodes: int) -> int:
        for name, container, before in self._copies:
            if isinstance(container, set):
                same = len(container) == len(before) and container.issuperset(before)
            else:
                now = _contents(container)
                same = len(now) == len(before) and (
                    all(map(operator.is_, now, before)) or all(map(is_unchanged, now, before))
                )
            if not same:
                hint = " (reading a missing key adds it)" if hasattr(container, "default_factory") else ""
                raise self._error(
                    name,
                    f"a {type(container).__name__} in it has changed{hint}",
                    "Work on a copy that the program makes, such as copy.deepcopy({})",
                )
        for name, iterator, position in self._positions:
            if _position(iterator) != position:
                raise self._error(name, "it has advanced an iterator", "Pass list({}) instead")

        return nodes_between_audits(nodes, self.size)

    def _error(self, name: str, what: str, advice: str) -> ReplayError:
        function = self._call.function
        return ReplayError(
            f"{name_of(function)} did not leave its argument {name!r} as it found it: {what}, "
            f"so runs would differ. {advice.format(name)}",
            defined_at(function),
        )


def nodes_between_audits(nodes: int, size: int) -> int:
    """Audits come often at first, and then at intervals in proportion to what one costs."""
    return max(size // 8, min(nodes, 256 + 4 * size)) if nodes > 1 else 1


def named_arguments(call: Call) -> list[tuple[str, Any]]:
    function: Any
    function, args = call.function, call.args
    if type(function) is MethodType:
        function, args = function.__func__, (function.__self__, *args)
    code = getattr(inspect.unwrap(function), "__code__", None)
    names = () if code is None else code.co_varnames[: code.co_argcount]
    named = [
        (names[slot] if slot < len(names) else f"args[{slot}]", value) for slot, value in enumerate(args)
    ]
    return [*named, *call.kwargs.items()]


def watch(call: Call) -> Arguments | None:
    """Return a watch on a call's arguments, or None if they hold nothing to watch."""
    pending = [*call.args, *call.kwargs.values()]
    # Model checking starts a search for each state, so small plain arguments must be quick to pass.
    for count, value in enumerate(pending):
        if type(value) in ATOMS:
            continue
        if count > 200 or not isinstance(value, tuple | frozenset):
            arguments = Arguments(call)
            return arguments if arguments.size else None
        if not ATOMS.issuperset(map(type, value)):
            pending += value
    return None


def _contents(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _position(value: Any, depth: int = 6) -> object:
    """Return something that changes when an iterator advances. Python has no direct way to ask."""
    if type(value) in ATOMS:
        return repr(value) if isinstance(value, float) else value
    if isinstance(value, io.IOBase):
        try:
            return value.tell()
        except (OSError, ValueError):  # A text file does this once `next` has read from it.
            return None
    if isinstance(value, itertools.count):
        return repr(value)
    if isinstance(value, tuple) and len(value) <= 16 and depth:
        return [_position(part, depth - 1) for part in value]
    if not isinstance(value, Iterator) or not depth:
        return len(value) if isinstance(value, CONTAINERS) else None
    frame = value.gi_frame if isinstance(value, GeneratorType) else None
    parts = vars(value).values() if hasattr(value, "__dict__") else held_by(value)
    inner = [_position(part, depth - 1) for part in parts]
    return operator.length_hint(value, -1), frame and frame.f_lasti, inner
