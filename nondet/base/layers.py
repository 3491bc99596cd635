"""Read the state of an object as lists of values, and put it back."""

import types
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic

from nondet.base.cpython import is_python_class


class Unbound:
    """Stands for the value of a variable, slot or attribute that has none."""


def contents_of(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return Unbound


@dataclass(frozen=True, eq=False)
class Layer:
    """One part of an object's state, as a list of the values that it holds."""

    read: Callable[[Any], list[Any]]
    write: Callable[[Any, list[Any]], object]
    columns: int = 1
    """A mapping reads as two columns of one length: all its keys, and then all its values."""


def attributes_of(value: Any) -> dict[str, Any]:
    """Return an object's `__dict__`, or an empty one, without running any code of its class."""
    attributes: dict[str, Any] = (
        object.__getattribute__(value, "__dict__") if type(value).__dictoffset__ else {}
    )
    return attributes


def slots_of(cls: type) -> list[Any]:
    python_bases = filter(is_python_class, cls.__mro__)
    return [
        slot
        for base in python_bases
        for slot in vars(base).values()
        if type(slot) is types.MemberDescriptorType
    ]


# Layers. They use the methods of the built-in base, since a subclass may have given those another meaning.


def _sequence_layer(base: Any) -> Layer:
    def write(container: Any, items: list[Any]) -> None:
        base.clear(container)
        (set.update if base is set else base.extend)(container, items)

    return Layer(list.copy if base is list else lambda container: list(base.__iter__(container)), write)


def _mapping_layer(base: Any) -> Layer:
    def write(mapping: Any, items: list[Any]) -> None:
        base.clear(mapping)
        half = len(items) // 2
        for key, value in zip(items[:half], items[half:], strict=True):
            base.__setitem__(mapping, key, value)

    keys, values = base.keys, base.values
    return Layer(lambda mapping: [*keys(mapping), *values(mapping)], write, columns=2)


def slot_layer(slots: list[Any]) -> Layer:
    def read(slot: Any, instance: Any) -> Any:
        try:
            return slot.__get__(instance)
        except AttributeError:
            return Unbound

    def write(instance: Any, values: list[Any]) -> None:
        for slot, value in zip(slots, values, strict=True):
            if read(slot, instance) is not value:
                slot.__set__(instance, value)
                if value is Unbound:
                    slot.__delete__(instance)

    return Layer(lambda instance: [read(slot, instance) for slot in slots], write)


def _write_cell(cell: types.CellType, contents: list[Any]) -> None:
    cell.cell_contents = contents[0]
    if contents[0] is Unbound:
        del cell.cell_contents


def _own_attributes(cls: type) -> dict[str, Any]:
    """Return a class's attributes, less the bookkeeping that Python and its libraries leave there."""
    return {
        name: value
        for name, value in vars(cls).items()
        if type(value) is types.FunctionType or not (name[0] == name[-1] == "_" or name == "_abc_impl")
    }


def _read_class(cls: type) -> list[Any]:
    attributes = _own_attributes(cls)
    return [*attributes, *attributes.values()]


def _write_class(cls: type, items: list[Any]) -> None:
    half, now = len(items) // 2, _own_attributes(cls)
    for name in now.keys() - items[:half]:
        type.__delattr__(cls, name)
    for name, value in zip(items[:half], items[half:], strict=True):
        if now.get(name, Unbound) is not value:
            type.__setattr__(cls, name, value)


def fixed_layer(parts: Callable[[Any], Iterable[Any]]) -> Layer:
    """Return a layer for what a restorable object holds and can never replace."""
    return Layer(lambda value: list(parts(value)), lambda value, items: None)


LIST = _sequence_layer(list)
SET = _sequence_layer(set)
DEQUE = _sequence_layer(deque)
DICT = _mapping_layer(dict)
_ORDERED_DICT = _mapping_layer(OrderedDict)
CLASS_ATTRIBUTES = Layer(_read_class, _write_class, columns=2)
BASE_LAYERS: dict[Any, tuple[Layer, ...]] = {
    list: (LIST,),
    set: (SET,),
    deque: (DEQUE,),
    dict: (DICT,),
    bytearray: (_sequence_layer(bytearray),),
    OrderedDict: (_ORDERED_DICT,),
    defaultdict: (DICT, slot_layer([vars(defaultdict)["default_factory"]])),
    tuple: (fixed_layer(tuple.__iter__),),
    frozenset: (fixed_layer(frozenset.__iter__),),
    **dict.fromkeys((object, types.SimpleNamespace, int, float, complex, str, bytes), ()),
}
"""The classes written in C that a restorable class may derive from."""
BASE_LAYERS[Generic] = ()

CELL = Layer(lambda cell: [contents_of(cell)], _write_cell)
