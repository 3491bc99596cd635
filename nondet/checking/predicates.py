"""The functions that users give a check, and the slips that would make one always true."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping
from types import FunctionType
from typing import Any, TypeAlias

from nondet.base import bytecode
from nondet.base.errors import UsageError, misuse
from nondet.base.formatting import name_of, show
from nondet.base.locations import defined_at
from nondet.base.truth import truth

Predicate: TypeAlias = Callable[..., object]


def named(given: Any, name: Callable[[Any], str] = name_of) -> dict[str, Any]:
    """Take a dict by name, a list, or a single one."""
    if isinstance(given, Mapping):
        return dict(given)
    listed = list(given) if hasattr(given, "__iter__") else [given]
    names = list(map(name, listed))
    return {f"{n} {i + 1}" if names.count(n) > 1 else n: listed[i] for i, n in enumerate(names)}


def named_predicates(given: Any) -> dict[str, Predicate]:
    predicates = named([given] if callable(given) and not isinstance(given, Mapping) else given)
    for name, predicate in predicates.items():
        check_plain(predicate, f"the predicate {name!r}")
    check_bound_early(predicates.values())
    return predicates


def check_bound_early(predicates: Iterable[object]) -> None:
    """Refuse functions that a loop has made and that are all alike, since they see its variable's last value."""
    seen: dict[Hashable, object] = {}
    for each in predicates:
        if isinstance(each, FunctionType) and not (each.__defaults__ or each.__kwdefaults__):
            key = id(each.__code__), *map(id, each.__closure__ or ())
            if seen.setdefault(key, each) is not each and bytecode.read(each.__code__).loads:
                raise UsageError(
                    "a loop has made this predicate several times, and all see the last value of its variable. "
                    "Pass that as a default: lambda state, i=i: ...",
                    defined_at(each),
                )


def check_plain(predicate: Any, role: str) -> None:
    inner = inspect.unwrap(predicate) if callable(predicate) else None
    if inner is None or inspect.isgeneratorfunction(inner) or inspect.iscoroutinefunction(inner):
        hint = ". A property belongs in properties=, by itself" * hasattr(predicate, "_formula")
        raise misuse(f"{role} must be a plain function that takes a state, unlike {show(predicate)}{hint}")


def check_takes_two(predicate: Predicate, name: str) -> None:
    try:
        inspect.signature(predicate).bind(None, None)
    except TypeError:
        raise misuse(f"the rule on steps {name!r} must take two states, before and after") from None
    except ValueError:  # Some built-in functions have no signature.
        return


def is_true(verdict: object, name: str) -> bool:
    return verdict if type(verdict) is bool else truth(verdict, f"the predicate {name!r} gave")
