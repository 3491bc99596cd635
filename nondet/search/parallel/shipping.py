"""Pickle what passes between processes, with errors that say what could not travel.

A class or function that no other process can import, such as one in `__main__`, travels by value. Those
are the job's *definitions*. On the way back each is named by its number, so the caller gets its own
again, and not a copy.
"""

import enum
import functools
import importlib
import io
import linecache
import marshal
import os
import pickle
import sys
import typing
from collections.abc import Callable, Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary, WeakSet

import cloudpickle

from nondet.base.cpython import CachedFunction
from nondet.base.errors import UsageError
from nondet.engine.instructions import program_function
from nondet.tabling.calls import Tabled

Definitions: TypeAlias = Sequence[Any]
Sources: TypeAlias = dict[str, list[str]]
"""The lines of each file whose functions travel by value. The compiler and tracebacks need them."""


_home_process: WeakKeyDictionary[type, int] = WeakKeyDictionary()
"""For each class that was sent by value from where it was defined, that process's id. A fork has another."""
_copies: WeakSet[type] = WeakSet()
"""The classes that have arrived in this process by value."""


class _Filling(NamedTuple):
    """The attributes of a class that travels by value."""

    set_state: Callable[[type, Any], object]
    state: Any
    members: dict[str, dict[str, Any]]
    """For an enum, the attributes of each member, which cloudpickle leaves out."""


def _member_attributes(cls: type) -> dict[str, dict[str, Any]]:
    members = cls.__members__.items() if issubclass(cls, enum.Enum) else ()
    return {
        name: {key: value for key, value in vars(member).items() if not (key[0] == key[-1] == "_")}
        for name, member in members
    }


def _fill_class(cls: Any, filling: _Filling) -> None:
    """Give a class that has arrived by value its attributes, unless it is this process's original.

    cloudpickle recognises a class that comes home, and would replace its methods with copies that see
    copies of the globals. That also happens on the way out, if an executor's workers are threads.
    """
    if _home_process.get(cls) != os.getpid():
        _copies.add(cls)
        filling.set_state(cls, filling.state)
        for name, attributes in filling.members.items():
            vars(cls[name]).update(attributes)


def _definition(number: int) -> Any:
    """Stand in a pickle for one of the job's definitions. `Unpickler` puts the real look-up in its place."""
    raise pickle.UnpicklingError(f"definition {number} has no meaning apart from its job")


def _cached(function: Callable[..., Any], maxsize: int | None, typed: bool) -> Any:
    return functools.lru_cache(maxsize, typed)(function)


def _has_own_init(error: BaseException) -> bool:
    """Pickle would call such an exception's class with its `args`, which that may not expect."""
    cls: Any = type(error)
    pickles_by_default = (
        cls.__reduce__ is BaseException.__reduce__ and cls.__reduce_ex__ is object.__reduce_ex__
    )
    return pickles_by_default and type(cls.__init__) is FunctionType


def _exception(cls: Any, args: tuple[Any, ...]) -> BaseException:
    built_in = next(base for base in cls.__mro__ if base.__module__ == "builtins")
    error: BaseException = built_in.__new__(cls, *args)
    built_in.__init__(error, *args)
    return error


def _global(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _sentinels() -> dict[int, tuple[str, str]]:
    """Return by id the module and name of each bare `object()` that can be imported. Only identity gives it meaning."""
    found: dict[int, tuple[str, str]] = {}
    for module_name, module in list(sys.modules.items()):
        if type(module) is ModuleType and module.__name__ not in ("__main__", "__mp_main__"):
            for name, value in list(vars(module).items()):
                if type(value) is object:
                    found.setdefault(id(value), (module_name, name))
    return found


def _under_own_name(value: Any) -> Any:
    """Return what another process would find under this function's name, or None."""
    module_name = getattr(value, "__module__", None)
    found: Any = None if module_name in (None, "__main__") else sys.modules.get(str(module_name))
    for name in getattr(value, "__qualname__", "?").split("."):
        found = getattr(found, name, None)
    return found


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles by value what has to, but names the `known` definitions by their numbers."""

    def __init__(self, file: io.BytesIO, known: Definitions = ()) -> None:
        super().__init__(file)
        self._numbers = {id(definition): number for number, definition in enumerate(known)}
        self.definitions: list[Any] = []
        self.sources: Sources = {}
        self._sentinels: dict[int, tuple[str, str]] | None = None

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self._numbers:
            return _definition, (self._numbers[id(value)],)
        if type(value) is CodeType:  # cloudpickle may drop the name of the file.
            return marshal.loads, (marshal.dumps(value),)
        if type(value) is functools.cached_property:  # Before Python 3.12 it holds a lock.
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        if (
            type(value) in (FunctionType, Tabled)
            and program_function(named := _under_own_name(value)) is value
        ):
            # A program has taken over its function's name. By value, that would copy the module's globals.
            return program_function, (named,)
        if issubclass(type(value), BaseException) and _has_own_init(value):
            return _exception, (type(value), value.args), vars(value)
        if type(value) is object:
            return self._sentinel(value)
        if (ship := getattr(type(value), "__nondet_ship__", None)) is not None:
            return ship(value)  # It takes more along to a worker than it puts into a user's pickle.
        reduced = self._by_value(value)
        if reduced is not NotImplemented:
            self.definitions.append(value)
        return reduced

    def _sentinel(self, value: object) -> Any:
        if self._sentinels is None:
            self._sentinels = _sentinels()
        if id(value) in self._sentinels:
            return _global, self._sentinels[id(value)]
        self.definitions.append(value)
        return object, ()

    def _by_value(self, value: Any) -> Any:
        """Return how to rebuild a definition that cannot be imported, and NotImplemented for all else."""
        kind: Any = type(value)
        if kind is CachedFunction and _under_own_name(value) is not value:
            parameters = value.cache_parameters()
            attributes = {name: part for name, part in vars(value).items() if name != "cache_parameters"}
            return _cached, (value.__wrapped__, parameters["maxsize"], parameters["typed"]), attributes
        if kind is typing.NewType and _under_own_name(value) is not value:
            return typing.NewType, (value.__name__, value.__supertype__), vars(value)
        reduced = super().reducer_override(value)
        if reduced is NotImplemented:
            return reduced
        if kind is FunctionType:
            self.sources[value.__code__.co_filename] = linecache.getlines(value.__code__.co_filename)
        elif isinstance(value, type) and len(reduced) == 6:
            make, arguments, state, items, entries, set_state = reduced
            if value not in _copies:
                _home_process[value] = os.getpid()
            return (
                make,
                arguments,
                _Filling(set_state, state, _member_attributes(value)),
                items,
                entries,
                _fill_class,
            )
        return reduced

    def dump_or_explain(self, value: object, what: str) -> None:
        try:
            self.dump(value)
        except Exception as error:
            raise UsageError(
                f"{what} cannot be pickled, and so cannot pass between processes: {error}"
            ) from error


class Unpickler(pickle.Unpickler):
    """Reads what a `Pickler` wrote, given this process's side of the definitions that that one knew."""

    def __init__(self, packed: bytes, known: Definitions = ()) -> None:
        super().__init__(io.BytesIO(packed))
        self._known = known

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _definition.__name__):
            return self._known.__getitem__
        return super().find_class(module, name)

    def load_or_explain(self, what: str) -> Any:
        try:
            return self.load()
        except Exception as error:
            raise UsageError(
                f"{what} cannot be unpickled ({type(error).__name__}: {error}). "
                "Every process needs the same Python and the same modules"
            ) from error


def pack(value: object, what: str, known: Definitions = ()) -> bytes:
    """Pickle a value. `what` names it in an error."""
    Pickler(file := io.BytesIO(), known).dump_or_explain(value, what)
    return file.getvalue()


def unpack(packed: bytes, what: str, known: Definitions = ()) -> Any:
    return Unpickler(packed, known).load_or_explain(what)
