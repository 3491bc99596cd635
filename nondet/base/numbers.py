"""Check the numbers that users give as arguments."""

import operator
from typing import Any

from nondet.base.errors import misuse
from nondet.base.formatting import show


def is_number(value: Any) -> bool:
    try:
        return bool(value >= 0 or value < 0)  # NaN fails both comparisons.
    except (TypeError, ArithmeticError):
        return False


def whole(name: str, number: Any, least: int = 0) -> int:
    try:
        found = int(number) if isinstance(number, float) and number.is_integer() else operator.index(number)
    except TypeError:
        found = -1
    if found < least or isinstance(number, bool):
        raise misuse(f"{name} must be a whole number, {least} or more, not {show(number)}")
    return found


def optional_whole(name: str, number: object, least: int = 0) -> int | None:
    return None if number is None else whole(name, number, least)
