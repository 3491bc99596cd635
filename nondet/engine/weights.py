"""Options that carry their chances with them, so that no engine has to know of weights."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set, Sized
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from numbers import Integral, Rational, Real
from typing import Any

from nondet.base.chances import Chance, Rounded
from nondet.base.errors import misuse
from nondet.base.formatting import show

_MOST_READ = 1_000_000
NEVER = "its weight is 0"


class Weighted(tuple[Any, ...]):
    """Options with a chance for each."""

    chances: Sequence[Chance]
    has_zero = False

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) is True and self.chances == getattr(other, "chances", None)

    __hash__ = tuple.__hash__


class Results(Weighted):
    """Those of a tabled call. Each has its number of ways, or a chance that leaves room for the call to fail."""


@dataclass(frozen=True)
class Never:
    """Stands for an option of weight 0, and ends its branch at once. So the other options keep their paths."""

    option: Any

    def __repr__(self) -> str:
        return repr(self.option)


def weighted(options: Iterable[Any], weights: Iterable[Any] | None) -> Any:
    if weights is None:
        return options
    if isinstance(weights, Mapping):
        raise misuse(
            "the weights are in the order of the options, and a dict would give its keys: pass its .values()"
        )
    if type(options) in (set, frozenset) or isinstance(weights, Set):
        raise misuse("a set has no order by which to match options and weights: use lists")
    listed, given = _listed(options, "options"), _listed(weights, "weights")
    if len(listed) != len(given):
        raise misuse(
            f"each option needs one weight, but the options are {len(listed):,} and the weights {len(given):,}"
        )
    try:
        chances, has_zero = _chances(*given)
    except TypeError:
        raise misuse(f"a weight is a number, unlike some of {show(given)}") from None
    if has_zero:
        listed = tuple(
            option if weight else Never(option) for option, weight in zip(listed, given, strict=True)
        )
    result = Weighted(listed)
    result.chances, result.has_zero = chances, has_zero
    return result


def _listed(items: Iterable[Any], role: str) -> tuple[Any, ...]:
    if type(items) in (tuple, list) or isinstance(items, Sized):
        return tuple(items)
    if not isinstance(items, Iterable):
        raise misuse(f"the {role} have to be a list, and not {show(items)}")
    if len(listed := tuple(islice(items, _MOST_READ))) == _MOST_READ:
        raise misuse(f"the {role} seem to have no end, and a choice with weights has to read them all")
    return listed


@lru_cache(maxsize=256, typed=True)
def _chances(*weights: Any) -> tuple[list[Chance], bool]:
    """Return the weights divided by their sum, and whether any is 0."""
    exact = list(map(_exact, weights))
    if exact and not any(exact):
        raise misuse("all the weights are 0. To end the branch, use require")
    total = sum(exact)
    chances: list[Chance] = [weight / total for weight in exact]
    if any(isinstance(weight, Real) and not isinstance(weight, Rational) for weight in weights):
        chances = list(map(Rounded.of, chances))
    return chances, not all(exact)


def _exact(weight: Any) -> Fraction:
    if isinstance(weight, Integral) or type(weight).__name__ in ("bool", "bool_"):
        weight = int(weight)
    elif not isinstance(weight, Real | Decimal):
        raise TypeError
    if not (isinstance(weight, Rational) or math.isfinite(weight)) or weight < 0:
        raise misuse(f"a weight is a finite number, 0 or more, and not {show(weight)}")
    return Fraction(weight if isinstance(weight, Rational | Decimal) else repr(float(weight)))


@lru_cache(maxsize=256)
def _one_in(count: int) -> Fraction:
    return Fraction(1, count)


def chance_of(options: Sequence[Any], index: int) -> Chance:
    return options.chances[index] if isinstance(options, Weighted) else _one_in(len(options))
