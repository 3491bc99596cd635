"""Refuse a verdict that would be true only because of a slip."""

from collections.abc import Iterator
from functools import partial
from types import BuiltinMethodType, CoroutineType, FunctionType, MethodType, MethodWrapperType

from nondet.base.errors import misuse

_UNCALLED = (FunctionType, MethodType, BuiltinMethodType, MethodWrapperType, partial)
_PLAINLY_MEANT = frozenset({bool, int, str, type(None), set, dict})


def truth(verdict: object, source: str = "require was given") -> bool:
    """Return the truth of a condition. `source` is the start of a sentence that says where it comes from."""
    if type(verdict) in _PLAINLY_MEANT:
        return bool(verdict)
    if isinstance(verdict, _UNCALLED):
        problem = "a function or method, which is always true. Is a call missing? Otherwise add `is not None`"
    elif isinstance(verdict, Iterator):
        problem = "an iterator, which is always true. Is all() or any() missing?"
    elif isinstance(verdict, CoroutineType):
        verdict.close()
        problem = "a coroutine, which is always true. Is an await missing?"
    elif type(verdict) is list and verdict and all(type(item) is bool for item in verdict):
        problem = "a list of truth values, which is true even if they are not. Write all(...), any(...) or len(...) > 0"
    elif type(verdict) is tuple and len(verdict) > 1 and type(verdict[0]) is bool:
        problem = "a tuple that starts with a truth value, and is true even if that is not. Join conditions with `and`"
    else:
        return bool(verdict)
    raise misuse(f"{source} {problem}")
