"""What the instances of each built-in class are. Whatever has to look into the user's objects asks here."""

import _queue
import _thread
import enum
import re
import types
from collections import OrderedDict, defaultdict, deque
from functools import partial
from typing import Any

ATOMS = frozenset({int, bool, float, complex, str, bytes, type(None), range})


class Kind(enum.IntEnum):
    """What an instance holds, and what can change in it."""

    INERT = enum.auto()
    """Nothing can change it, or anything that it holds."""
    WRAPPER = enum.auto()
    """It has a few parts, which it can never replace."""
    FROZEN = enum.auto()
    CONTAINER = enum.auto()
    VIEW = enum.auto()
    ITERATOR = enum.auto()
    GENERATOR = enum.auto()
    INSTANCE = enum.auto()
    """Its state is its attributes."""
    CODE = enum.auto()
    """A class, module or function."""
    CALLABLE = enum.auto()
    """A C function, or one that has arguments bound."""
    MACHINERY = enum.auto()
    """A part of the interpreter, or of its support for threads."""
    FOREIGN = enum.auto()
    """Nothing is known of it."""


CONTAINERS = (list, dict, set, deque, OrderedDict, defaultdict, bytearray)
_MAPPINGS: Any = {}, OrderedDict()
_CLASSES: dict[Kind, Any] = {
    Kind.INERT: (
        *(*ATOMS, re.Pattern, re.Match, types.CodeType, types.EllipsisType, types.NotImplementedType),
        *(types.GenericAlias, types.UnionType),
    ),
    Kind.WRAPPER: (slice, property, classmethod, staticmethod),
    Kind.FROZEN: (tuple, frozenset),
    Kind.CONTAINER: (*CONTAINERS, types.CellType),
    Kind.VIEW: (
        *(type(view()) for mapping in _MAPPINGS for view in (mapping.keys, mapping.values, mapping.items)),
        types.MappingProxyType,
    ),
    Kind.GENERATOR: (types.GeneratorType, types.CoroutineType, types.AsyncGeneratorType),
    Kind.INSTANCE: (object, types.SimpleNamespace, BaseException),
    Kind.CODE: (type, types.ModuleType, types.FunctionType),
    Kind.CALLABLE: (
        *(
            types.BuiltinFunctionType,
            types.MethodType,
            types.MethodWrapperType,
            partial,
            type(re.compile("").match),
        ),
        *(types.MethodDescriptorType, types.WrapperDescriptorType, types.ClassMethodDescriptorType),
    ),
    Kind.MACHINERY: (
        *(types.TracebackType, types.FrameType, super),
        *(_thread.LockType, _thread.RLock, _thread._local, _queue.SimpleQueue),
    ),
}
KINDS: dict[type, Kind] = {cls: kind for kind, classes in _CLASSES.items() for cls in classes}

_VALUE_MODULES = frozenset("datetime decimal fractions pathlib pathlib._local uuid".split())

READING_METHODS = frozenset(
    """
    copy count difference elements fromkeys get index intersection isdisjoint issubset issuperset items keys maxlen
    most_common symmetric_difference total union values
    __contains__ __eq__ __getitem__ __iter__ __len__ __ne__ __repr__ __reversed__
    """.split()
)
"""The methods of containers that leave them as they are."""


def is_standard_value(cls: Any) -> bool:
    """Tell the class of a date, an exact number, a path or a UUID. It goes by name, so none need be imported."""
    return cls.__module__ in _VALUE_MODULES and cls.__hash__ not in (None, object.__hash__)
