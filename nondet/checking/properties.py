"""What should happen in the end, in every fair behaviour."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

from nondet.base.errors import misuse
from nondet.base.formatting import name_of
from nondet.checking.predicates import Predicate, check_plain

Operator: TypeAlias = Literal["eventually", "always_eventually", "eventually_always", "leads_to"]


class Formula(NamedTuple):
    """What a property says. Only `leads_to` has a trigger."""

    operator: Operator
    goal: Predicate
    trigger: Predicate | None = None


class Property:
    """A claim about endless behaviours, for `check(..., properties={name: property})`.

    >>> leads_to(abs, bool)
    leads_to(abs, bool)
    """

    def __init__(self, operator: Operator, *predicates: Predicate) -> None:
        for predicate in predicates:
            check_plain(predicate, f"the argument of {operator}")
        self._formula = Formula(operator, *reversed(predicates))

    def __repr__(self) -> str:
        operator, goal, trigger = self._formula
        return f"{operator}({', '.join(name_of(each) for each in (trigger, goal) if each is not None)})"

    def __bool__(self) -> bool:
        raise misuse(
            "a property has no truth of its own: give each to check(..., properties={name: property})"
        )


def formula_of(claim: Property) -> Formula:
    return claim._formula  # noqa: SLF001 (users have no need of it)


def eventually(predicate: Callable[[Any], object]) -> Property:
    """Every behaviour comes to a state in which the predicate holds. That may be its first.

    >>> check([0], nondet(lambda n: (n + 1) % 3), properties={"two": eventually(lambda n: n == 2)}).ok
    True
    """
    return Property("eventually", predicate)


def always_eventually(predicate: Callable[[Any], object]) -> Property:
    """In every behaviour the predicate holds again and again, without end.

    >>> check([0], nondet(lambda n: min(n + 1, 2)), properties=[always_eventually(lambda n: n == 1)]).ok
    False
    """
    return Property("always_eventually", predicate)


def eventually_always(predicate: Callable[[Any], object]) -> Property:
    """Every behaviour comes to a state from which the predicate holds for ever.

    >>> check([0], nondet(lambda n: min(n + 1, 2)), properties=[eventually_always(lambda n: n == 2)]).ok
    True
    """
    return Property("eventually_always", predicate)


def leads_to(trigger: Callable[[Any], object], goal: Callable[[Any], object]) -> Property:
    """Whenever the trigger holds, the goal holds then or later.

    >>> check([0], nondet(lambda n: (n + 1) % 3), properties=[leads_to(lambda n: n == 2, lambda n: n == 1)]).ok
    True
    """
    return Property("leads_to", trigger, goal)
