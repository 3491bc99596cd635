"""Warn of a function whose outer names change between its rule being stated and the search."""

import warnings
from collections.abc import Iterator
from dis import get_instructions
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from nondet.base.locations import Location


class OuterNames:
    """What a function's closure and globals held when its rule was stated."""

    def __init__(self, function: object, location: Location) -> None:
        while isinstance(function, partial | MethodType):
            function = function.func if isinstance(function, partial) else function.__func__
        self._function, self._location = function, location
        self._before = dict(_outer_values(function))

    def warn_of_changes(self) -> None:
        for name, now in _outer_values(self._function):
            before = self._before.get(name, now)
            if before is not now and not (type(before) is type(now) in (int, float, str) and before == now):
                message = (
                    f"this rule's function reads `{name}`, which has changed since the rule was stated, so it "
                    f"sees only the last value. To keep the one of its time, add the parameter {name}={name}"
                )
                warnings.warn_explicit(message, RuntimeWarning, *self._location)


def _outer_values(function: object) -> Iterator[tuple[str, Any]]:
    if not isinstance(function, FunctionType):
        return
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:  # The name is not bound yet, so the function is meant to see a later value.
            continue
    for name in _globals_read(function.__code__):
        if name in function.__globals__:
            yield name, function.__globals__[name]


@lru_cache(maxsize=256)
def _globals_read(code: CodeType) -> tuple[str, ...]:
    names = [step.argval for step in get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    inner = [name for part in code.co_consts if isinstance(part, CodeType) for name in _globals_read(part)]
    return tuple(dict.fromkeys(names + inner))
