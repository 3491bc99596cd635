"""The structure that the rules return, in which variables and expressions stand for their values."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from nondet.base.errors import UsageError
from nondet.domains.modelling.expressions import Expression


def substitute(shape: Any, value_of: Callable[[Any], Any]) -> Any:
    if isinstance(shape, Expression):
        return value_of(shape)
    if isinstance(shape, dict):
        _refuse_variables(shape, "a dict's keys")
        return {key: substitute(part, value_of) for key, part in shape.items()}
    if isinstance(shape, list | tuple):
        parts = [substitute(part, value_of) for part in shape]
        return getattr(shape, "_make", list if isinstance(shape, list) else tuple)(parts)
    if dataclasses.is_dataclass(shape) and not isinstance(shape, type):
        fields = {field.name: getattr(shape, field.name) for field in dataclasses.fields(shape) if field.init}
        return dataclasses.replace(shape, **substitute(fields, value_of))
    if isinstance(shape, Iterator):
        raise UsageError("the rules returned an iterator: make it a list")
    if isinstance(shape, Collection) and not isinstance(shape, str | range):
        _refuse_variables(getattr(shape, "flat", shape), f"a {type(shape).__name__}")
    _refuse_variables(getattr(shape, "__dict__", {}).values(), f"a {type(shape).__name__}")
    return shape


def expressions_in(shape: Any) -> list[Expression]:
    """Return what `substitute` would replace."""
    found: list[Expression] = []

    def note(expression: Expression) -> Expression:
        found.append(expression)
        return expression

    substitute(shape, note)
    return found


def _refuse_variables(parts: Iterable[object], holder: str) -> None:
    if any(isinstance(part, Expression) for part in parts):
        raise UsageError(f"the rules returned variables in {holder}: use a list, tuple, dict or dataclass")
