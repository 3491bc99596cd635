"""What written code calls that depends on no search."""

from typing import Any, NoReturn

from nondet.base.errors import Failure
from nondet.base.truth import truth
from nondet.compiler.unproved import Site, Unproved
from nondet.engine.instructions import PROCEED, Proceed

__all__ = ["arguments", "fail", "key", "owner", "raise_unbound", "recurse", "require", "unbound"]

unbound = object()
"""What a variable holds while it has no value."""


def raise_unbound() -> NoReturn:
    raise UnboundLocalError


def recurse() -> NoReturn:
    raise Unproved("it makes very many calls without a choice")


def fail(reason: object = None) -> NoReturn:
    raise Failure(reason)


def require(condition: object, reason: object = None) -> Proceed:
    if condition is True or truth(condition):
        return PROCEED
    raise Failure(reason)


def arguments(*given: Any, **named: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return given, named


def owner(site: Site, method: object, function: object) -> object:
    """Return the object of a bound method, after making sure that it is the method that was compiled."""
    if getattr(method, "__func__", None) is not function:
        raise site.refuse("it yields a call of something other than an ordinary method")
    return method.__self__  # type: ignore[attr-defined]


class _Key:
    """Gives back what stands in its square brackets."""

    def __getitem__(self, index: object) -> object:
        return index


key = _Key()
