"""Tell which hosts share no memory, so that only packets can take news from one to another.

Hosts live in one process, and a test may well have two of them append to one list. Whatever is not understood here
counts as shared.
"""

import dis
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from nondet.base.bytecode import nested_codes
from nondet.base.classes import ATOMS
from nondet.base.cpython import is_python_class
from nondet.base.layers import slots_of

_STATELESS = frozenset(
    "abc asyncio builtins collections contextlib functools itertools json math random re struct time typing".split()
)
_REACH_OUT = frozenset("all_tasks eval exec globals open print setattr vars __import__".split())
_WRITES_OUTSIDE = ("STORE_GLOBAL", "DELETE_GLOBAL", "IMPORT_NAME")


class _Shares(Exception):
    """A host can reach something that others may."""


class _Uses(NamedTuple):
    """What a function's code does with names, including the code within it."""

    read: frozenset[str]
    attributes_set: frozenset[str]
    reaches_out: bool


@lru_cache(maxsize=1024)
def _uses(code: CodeType) -> _Uses:
    def names(*operations: str) -> frozenset[str]:
        return frozenset(each.argval for each in instructions if each.opname in operations)

    instructions = [each for part in nested_codes(code) for each in dis.get_instructions(part)]
    read = names("LOAD_GLOBAL", "LOAD_NAME")
    writes = names(*_WRITES_OUTSIDE) | (names("STORE_DEREF", "DELETE_DEREF") & set(code.co_freevars))
    reaches_out = writes or _REACH_OUT & (read | names("LOAD_ATTR", "LOAD_METHOD"))
    return _Uses(read, names("STORE_ATTR", "DELETE_ATTR"), bool(reaches_out))


class _Reach:
    """All that some programs can get hold of."""

    def __init__(self, programs: Iterable[object]) -> None:
        self.changeable: set[int] = set()
        self._attributes_set: set[str] = set()
        self._of_definitions: set[str] = set()
        seen, left = dict[int, object](), list(programs)
        while left:
            if type(value := left.pop()) not in ATOMS and id(value) not in seen:
                seen[id(value)] = value
                left += self._parts(value)
        if self._attributes_set & self._of_definitions:
            raise _Shares

    def _parts(self, value: Any) -> Iterable[object]:
        cls = type(value)
        if cls in (tuple, frozenset):
            return [*value]
        if cls in (list, set, dict):
            self.changeable.add(id(value))
            return [*value.items()] if cls is dict else [*value]
        if cls is partial:
            return [value.func, *value.args, *value.keywords.values()]
        if cls is MethodType:
            return [value.__func__, value.__self__]
        if isinstance(value, type | ModuleType) or cls is FunctionType:
            return self._parts_of_definition(value)
        is_all_in_dict = (
            hasattr(value, "__dict__") and all(map(is_python_class, cls.__mro__[:-1])) and not slots_of(cls)
        )
        if _package(cls.__module__) in _STATELESS or not is_all_in_dict:
            raise _Shares
        self.changeable.add(id(value))
        return [cls, *vars(value).values()]

    def _parts_of_definition(self, value: Any) -> Iterable[object]:
        is_module = isinstance(value, ModuleType)
        if _package(value.__name__ if is_module else value.__module__) in _STATELESS:
            return ()
        if is_module:
            raise _Shares
        self._of_definitions.update(vars(value))
        if isinstance(value, type):
            return [
                *value.__bases__,
                *(part for name, part in vars(value).items() if name not in _OF_ANY_CLASS),
            ]
        if (uses := _uses(value.__code__)).reaches_out:
            raise _Shares
        self._attributes_set |= uses.attributes_set
        return [
            *(value.__globals__.get(name) for name in uses.read),
            *(cell.cell_contents for cell in value.__closure__ or ()),
            *vars(value).values(),
            value.__defaults__,
            value.__kwdefaults__,
        ]


_OF_ANY_CLASS = ("__dict__", "__weakref__", "__annotations__")


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def isolated(programs: Mapping[str, Iterable[object]]) -> set[str]:
    """Return the names of the hosts, given their programs, whose memory no other of them can reach."""
    try:
        reaches = {name: _Reach(own).changeable for name, own in programs.items()}
    except (_Shares, ValueError):  # The latter is for a variable that has no value yet.
        return set()
    owners = Counter(number for reach in reaches.values() for number in reach)
    return {name for name, reach in reaches.items() if all(owners[number] == 1 for number in reach)}
