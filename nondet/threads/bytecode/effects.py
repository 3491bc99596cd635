"""What each instruction does to its operands."""

from collections.abc import Callable
from functools import partial
from types import FrameType, FunctionType, MethodType
from typing import Any, TypeAlias

from nondet.base.classes import ATOMS, Kind
from nondet.base.frames import EMPTY
from nondet.threads.bytecode import calls, objects
from nondet.threads.bytecode.opcodes import Action, Site
from nondet.threads.footprints import NOTHING, Footprint

Effect: TypeAlias = Callable[[Footprint], None]

_SPECIAL_METHODS: dict[Action | None, tuple[int, str]] = {
    Action.GET_ITEM: (0, "__getitem__"),
    Action.SET_ITEM: (1, "__setitem__"),
    Action.DELETE_ITEM: (0, "__delitem__"),
    Action.CONTAINS: (1, "__contains__"),
}
"""For each, which operand is the container, and the method that is called."""
_IS_GLOBAL_WRITE: dict[Action | None, bool] = {Action.GET_GLOBAL: False, Action.SET_GLOBAL: True}


def effect_of(frame: FrameType, site: Site, operands: list[Any]) -> Effect | None:
    """Return what fills in an instruction's footprint, or None if it plainly has none."""
    action = site.action
    if action in _IS_GLOBAL_WRITE:
        return partial(_global, frame, site.name, _IS_GLOBAL_WRITE[action])
    if action is Action.CALL:
        function, *arguments = [operand for operand in operands if operand is not EMPTY]
        if type(function.__func__ if type(function) is MethodType else function) is FunctionType:
            return None
        return partial(calls.c_call, function=function, arguments=arguments)
    if action in _SPECIAL_METHODS and _is_in_python(operands, *_SPECIAL_METHODS[action]):
        return _nothing
    for operand in operands:
        if type(operand) not in ATOMS:
            return partial(_EFFECTS[action], site.name, *operands)
    return _everything if action is Action.UNKNOWN else None


def _is_in_python(operands: list[Any], position: int, method: str) -> bool:
    """Tell a subclass of a container that has its own method, which is seen for itself."""
    nature = objects.nature_of(operands[position])
    return nature.kind is Kind.CONTAINER and type(getattr(nature.cls, method, None)) is FunctionType


def _nothing(footprint: Footprint) -> None:
    footprint.read(NOTHING)


def _global(frame: FrameType, name: str, is_write: bool, footprint: Footprint) -> None:
    footprint.add(names := frame.f_globals, name, is_write)
    if name not in names:
        footprint.read(frame.f_builtins, name)


def _everything(footprint: Footprint) -> None:
    footprint.is_everything = True


def _call_unpacked(name: str, *operands: Any) -> None:
    function, positional, *keywords, footprint = [operand for operand in operands if operand is not EMPTY]
    objects.use(footprint, [positional])
    is_listed = type(positional) in (tuple, list)
    arguments = [
        *(positional if is_listed else [positional]),
        *(dict.values(keywords[0]) if keywords else ()),
    ]
    calls.c_call(footprint, function, arguments)


def _enter(name: str, manager: object, footprint: Footprint) -> None:
    if objects.nature_of(manager).kind is Kind.FOREIGN:
        objects.change(footprint, [manager])


def _start_loop(name: str, iterable: object, footprint: Footprint) -> None:
    objects.truth(footprint, iterable)  # An iterator notes the size of its container.


def _match_class(name: str, subject: object, cls: object, names: object, footprint: Footprint) -> None:
    if objects.nature_of(subject).has_attributes:
        footprint.read(objects.namespace(subject))
    objects.truth(footprint, subject)


def _delete_item(name: str, container: object, key: object, footprint: Footprint) -> None:
    objects.update(footprint, container, [])


# Each takes the instruction's name, its operands, and the footprint.
_EFFECTS: dict[Action | None, Callable[..., None]] = {
    Action.GET_ATTRIBUTE: lambda name, owner, found: objects.attribute(found, owner, name, False),
    Action.SET_ATTRIBUTE: lambda name, owner, found: objects.attribute(found, owner, name, True),
    Action.GET_CELL: lambda name, cell, found: found.read(cell, name),
    Action.SET_CELL: lambda name, cell, found: found.write(cell, name),
    Action.GET_ITEM: lambda name, container, key, found: objects.get_item(found, container, key),
    Action.SET_ITEM: lambda name, value, container, key, found: objects.set_item(
        found, container, key, value
    ),
    Action.DELETE_ITEM: _delete_item,
    Action.CONTAINS: lambda name, item, container, found: objects.contains(found, item, container),
    Action.TEST: lambda name, value, found: objects.truth(found, value),
    Action.READ: lambda name, *rest: objects.use(rest[-1], rest[:-1]),
    Action.READ_DEEP: lambda name, *rest: objects.use(rest[-1], rest[:-1], deep=True),
    Action.UPDATE: lambda name, target, value, found: objects.update(found, target, [value]),
    Action.SET_SLICE: lambda name, value, target, start, stop, found: objects.update(found, target, [value]),
    Action.START_LOOP: _start_loop,
    Action.NEXT: lambda name, iterator, found: objects.use(found, [iterator]),
    Action.ENTER: _enter,
    Action.MATCH_CLASS: _match_class,
    Action.CALL_UNPACKED: _call_unpacked,
}
