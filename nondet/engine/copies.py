"""Shallow copies of the user's objects, to see whether they change, and to put them back."""

import io
import operator
import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from types import CellType, SimpleNamespace
from typing import Any, NamedTuple

from nondet.base.classes import ATOMS, KINDS, Kind
from nondet.base.cpython import is_python_class
from nondet.base.layers import (
    BASE_LAYERS,
    CELL,
    CLASS_ATTRIBUTES,
    Layer,
    attributes_of,
    slot_layer,
    slots_of,
)
from nondet.base.plain import agree, parts_of


class Copy(NamedTuple):
    """One layer of an object, as it was."""

    name: str
    """That of the argument or variable that leads to the object."""
    value: Any
    layer: Layer
    contents: list[Any]

    def has_changed(self) -> bool:
        now = self.layer.read(self.value)
        return len(now) != len(self.contents) or not (
            all(map(operator.is_, now, self.contents)) or all(map(is_unchanged, now, self.contents))
        )

    def renewed(self) -> "Copy":
        return self._replace(contents=self.layer.read(self.value))

    def restore(self) -> None:
        if self.has_changed():
            self.layer.write(self.value, self.contents)


def is_unchanged(one: object, other: object) -> bool:
    immutable = type(one) is type(other) and parts_of(type(one)) is not None  # type: ignore[arg-type]
    return one is other or (immutable and agree(one, other) and one == other)


def size_of(copies: Iterable[Copy]) -> int:
    return sum(8 + len(copy.contents) for copy in copies)


def copies_of(roots: Iterable[tuple[str, Any]], most: int = sys.maxsize) -> list[Copy]:
    """Copy what the named values lead to, the nearest first, until that is about `most` items."""
    found, seen, queue = [], set(), deque(roots)
    while queue and most > 0:
        name, value = queue.popleft()
        if id(value) in seen:
            continue
        seen.add(id(value))
        cls: type = type(value)
        if (parts := parts_of(cls)) is not None:
            held = [*parts(value)]
        else:
            copies = [Copy(name, value, layer, layer.read(value)) for layer in _layers_of(value)]
            found += copies
            held = [part for copy in copies for part in copy.contents]
            if copies and cls not in KINDS:  # A class may hold state for all its instances.
                held += value.__bases__ if isinstance(value, type) else [cls]
        most -= 8 + len(held)
        if not ATOMS.issuperset(map(type, held)):
            queue += [(name, part) for part in held if type(part) not in ATOMS]
    return found


def global_layer(name: str) -> Layer:
    """Return the layer of a module's dict that is one of its variables."""
    return Layer(lambda names: [names.get(name)], lambda names, contents: names.update({name: contents[0]}))


def is_input(value: object) -> bool:
    """Tell an iterator from a file that is only written."""
    if isinstance(value, io.StringIO | io.BytesIO) and not value.closed:
        return value.tell() < len(value.getvalue())
    return issubclass(type(value), Iterator) and not (
        isinstance(value, io.IOBase) and (value.closed or value.writable())
    )


def _layers_of(value: Any) -> tuple[Layer, ...]:
    """A library's object that holds a socket, a lock or the like has none, since restoring the rest might spoil it."""
    cls: Any = type(value)
    if cls in BASE_LAYERS and cls is not SimpleNamespace:
        return BASE_LAYERS[cls]
    if isinstance(value, type):
        return (CLASS_ATTRIBUTES,) * _is_users(value)
    layers = _layers_of_class(cls)
    if layers is None:
        return (_BYTES,) * _has_bytes(value)
    return () if _is_installed(cls) and any(map(_is_foreign, attributes_of(value).values())) else layers


@lru_cache(maxsize=1024)
def _layers_of_class(cls: type) -> tuple[Layer, ...] | None:
    """Return None for a class that is written in C."""
    if cls is CellType or cls is random.Random:
        return (CELL if cls is CellType else _RANDOM,)
    if not all(is_python_class(base) or base in BASE_LAYERS for base in cls.__mro__):
        return None
    if not (_is_users(cls) or cls.__module__ in ("collections", "types")):
        return ()
    cached = {
        name for base in cls.__mro__ for name, each in vars(base).items() if type(each) is cached_property
    }
    own = next(BASE_LAYERS[base] for base in cls.__mro__ if base in BASE_LAYERS)
    return (*own, slot_layer(slots_of(cls)), _attribute_layer(cached))


def _attribute_layer(left_out: set[str]) -> Layer:
    def read(instance: Any) -> list[Any]:
        attributes = {name: part for name, part in attributes_of(instance).items() if name not in left_out}
        return [*attributes, *attributes.values()]

    def write(instance: Any, items: list[Any]) -> None:
        attributes, half = attributes_of(instance), len(items) // 2
        for name in attributes.keys() - items[:half] - left_out:
            del attributes[name]
        attributes.update(zip(items[:half], items[half:], strict=True))

    return Layer(read, write, columns=2)


def _is_users(cls: type) -> bool:
    package = str(cls.__module__).partition(".")[0]
    is_own = package not in sys.stdlib_module_names and package != "nondet"
    return is_own and is_python_class(cls) and not getattr(cls, "__nondet_constant__", False)


def _is_installed(cls: type) -> bool:
    return "-packages" in str(getattr(sys.modules.get(cls.__module__), "__file__", ""))


def _is_foreign(value: object) -> bool:
    cls: type = type(value)
    is_known = parts_of(cls) is not None or is_python_class(cls) or isinstance(value, type)
    return not is_known and KINDS.get(cls, Kind.FOREIGN) in (Kind.FOREIGN, Kind.MACHINERY)


def _has_bytes(value: Any) -> bool:
    """Tell an array of numbers, such as NumPy's, that can be written."""
    try:
        with memoryview(value) as view:
            return (
                view.c_contiguous and not view.readonly and view.format != "O" and 0 < view.nbytes < 1_000_000
            )
    except (TypeError, ValueError):
        return False


def _write_bytes(array: Any, contents: list[Any]) -> None:
    memoryview(array).cast("B")[:] = contents[0]


_BYTES = Layer(lambda array: [memoryview(array).tobytes()], _write_bytes)
_RANDOM = Layer(lambda source: [source.getstate()], lambda source, contents: source.setstate(contents[0]))
