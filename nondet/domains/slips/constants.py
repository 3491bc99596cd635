"""Refuse a constant that a variable is compared with and that can only be a mistake.

That a variable cannot take a constant is no slip in itself: a rule for every nurse and every shift is right even if
some nurse cannot work nights, or if nobody can. So the constant has to be a value of no variable at all, and also be of
another class than this one's values, or be written out in the code and look like one of them misspelt.
"""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

from nondet.base.errors import UsageError
from nondet.base.formatting import show
from nondet.base.locations import Location
from nondet.domains.modelling.exact import is_number
from nondet.domains.modelling.expressions import Expression, Variable


class Stranger(NamedTuple):
    """A constant that has been compared with something that cannot take it."""

    subject: Expression
    value: Any
    location: Location
    is_literal: bool


def refuse_strangers(strangers: Sequence[Stranger], variables: Sequence[Variable[Any]]) -> None:
    for subject, value, location, is_literal in strangers:
        own = subject.given_values if isinstance(subject, Variable) else range(1)
        own = own[:1] if isinstance(own, range) else own
        likely = _likely_meant(value, own, is_literal)
        peers = (other for other in variables if _is_attribute(other) == _is_attribute(subject))
        if likely and not any(_has(peer, value) for peer in peers):
            raise UsageError(
                f"{subject!r} is never {show(value)}: its values are like {show(likely[0])}. Compare it with "
                "such a value, or compare an attribute of it, as in x.attribute('name') == 'Ada'",
                location,
            )


def _likely_meant(value: Any, own: Sequence[Any], is_literal: bool) -> list[Any]:
    """Return a value to suggest, or none if the constant is not suspect."""
    if value is not None and not any(_are_alike(value, each) for each in own):
        return [each for each in own if each is not None][:1]
    words = {each.casefold(): each for each in own if is_literal and isinstance(each, str)}
    return [words[word] for word in get_close_matches(value.casefold(), words, 1, 0.75)] if words else []


def _are_alike(one: object, other: object) -> bool:
    return (
        isinstance(one, type(other)) or isinstance(other, type(one)) or (is_number(one) and is_number(other))
    )


def _is_attribute(subject: Expression) -> bool:
    return isinstance(subject, Variable) and subject.root_variable is not subject


def _has(variable: Variable[Any], value: object) -> bool:
    """Numbers count as one value here, since rules often go through more of them than a variable has."""
    if is_number(value):
        return any(map(is_number, variable.given_values))
    return not variable.is_numeric and value in variable.given_values
