"""What barriers call at run time: changes to built-in containers that log their undos, and twins of helpers.

Whatever is not handled here *escapes*: the search goes on with snapshots, which need no barriers.
"""

import functools
import inspect
from collections import Counter, deque
from collections.abc import Callable
from operator import delitem, setitem
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

from nondet.base.layers import DEQUE, DICT, LIST, SET, Layer
from nondet.compiler.restoring.state import State
from nondet.compiler.restoring.survey import LIST_CHANGERS, Reach
from nondet.compiler.restoring.trail import overwriting
from nondet.compiler.translation import views

LAYERS: dict[type, Layer] = {list: LIST, set: SET, dict: DICT, Counter: DICT, deque: DEQUE}
_LARGEST_COPY = 256
"""A change that needs a copy of a larger container escapes, since a snapshot keeps only the difference."""
_OPPOSITE_ENDS = {
    "append": deque.pop,
    "appendleft": deque.popleft,
    "pop": deque.append,
    "popleft": deque.appendleft,
}


class Table(dict[Any, Any]):
    """A dict that makes each value when it is first asked for."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make = make

    def __missing__(self, key: Any) -> Any:
        value = self[key] = self._make(key)
        return value


class _Probe:
    """Finds which member of a set equals a value. That may be another object, as `True` is for 1."""

    __slots__ = ("member", "value")

    def __init__(self, value: Any) -> None:
        self.value = self.member = value

    def __hash__(self) -> int:
        return hash(self.value)

    def __eq__(self, member: Any) -> bool:
        if is_equal := member is self.value or member == self.value:
            self.member = member
        return bool(is_equal)


class Mutators:
    """The barriers of one search."""

    def __init__(self, world: Reach, state: State, make_twin: Callable[[FunctionType], Any]) -> None:
        self._world, self._state, self._make_twin = world, state, make_twin
        self.foreign = world.outside.foreign()
        self.twins = Table(self._twin)

    def _is_ours(self, container: Any) -> bool:
        """Tell whether a change to this container is to be logged. If it is foreign, escape."""
        if id(container) in self.foreign:
            self._state.escape()
        return self._state.has_barriers

    def before_any(self, container: Any) -> None:
        """Get ready for any change to a container."""
        if (layer := LAYERS.get(type(container))) is not None and self._is_ours(container):
            if len(container) > _LARGEST_COPY:
                self._state.escape()
            else:
                self._state.log(overwriting(container, layer, layer.read(container)))

    def before_store(self, container: Any, key: Any) -> None:
        if type(container) not in (dict, Counter):
            self.before_any(container)
        elif self._is_ours(container):
            self._state.log(
                (setitem, container, key, container[key]) if key in container else (dict.pop, container, key)
            )

    def before_delete(self, owner: Any, key: Any) -> None:
        if (
            type(owner) is list
            and type(key) is int
            and -len(owner) <= key < len(owner)
            and self._is_ours(owner)
        ):
            self._state.log((list.insert, owner, key % len(owner), owner[key]))
        elif type(owner) in LAYERS:
            self.before_any(owner)
        else:
            self._state.escape()

    def before_update(self, container: Any, adds: bool) -> None:
        """Get ready for an operator such as `+=`."""
        if not adds or type(container) is not list:
            self.before_any(container)
        elif self._is_ours(container):
            self._state.log((delitem, container, slice(len(container), None)))

    def before_pick(self, container: Any, member: Any) -> None:
        if type(container) is not set:
            self.before_any(container)
        elif self._is_ours(container):
            self._state.log((set.add, container, member))

    def escape_if_live(self, view: Any) -> Any:
        if views.is_live(view):
            self._state.escape()
        return view

    # Methods

    def methods(self, name: str) -> Table:
        """Return, by the class of the receiver, a function that calls its method of this name with barriers."""
        return Table(functools.partial(self._method, name))

    def caller(self, name: str) -> Callable[..., Any]:
        methods = self.methods(name)
        return lambda receiver, /, *args, **kwargs: methods[type(receiver)](receiver, *args, **kwargs)

    def _method(self, name: str, cls: type) -> Callable[..., Any]:
        member = inspect.getattr_static(cls, name, None)
        if cls in LAYERS and member is not None:
            logging = getattr(self, f"_{cls.__name__}_{name}", None)
            if cls is deque and name in _OPPOSITE_ENDS:
                logging = functools.partial(self._deque_end, name)
            return logging or functools.partial(self._after_copy, getattr(cls, name))
        if type(member) is FunctionType and not issubclass(cls, type):
            return self.twins[member]  # type: ignore[no-any-return]
        return functools.partial(self._call_found, name)

    def _call_found(self, name: str, receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Call a static or class method, a method through `super()` or its class, or something unknown."""
        found = getattr(receiver, name)
        if type(found) is MethodType:
            return self.twins[found.__func__](found.__self__, *args, **kwargs)
        is_base_initialiser = name == "__init__"
        if type(found) is not FunctionType and not is_base_initialiser:
            self._state.escape()
        return (self.twins[found] if type(found) is FunctionType else found)(*args, **kwargs)

    def _after_copy(self, function: Callable[..., Any], container: Any, /, *args: Any, **kwargs: Any) -> Any:
        self.before_any(container)
        return function(container, *args, **kwargs)

    def _changing_list(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if args:
            self.before_any(args[0])
        else:
            self._state.escape()
        return function(*args, **kwargs)

    def _list_append(self, items: list[Any], value: Any, /) -> None:
        if self._is_ours(items):
            self._state.log((list.pop, items))
        items.append(value)

    def _list_pop(self, items: list[Any], index: Any = -1, /) -> Any:
        self.before_delete(items, index)
        return items.pop(index)

    def _list_remove(self, items: list[Any], value: Any, /) -> None:
        if value in items:
            self.before_delete(items, items.index(value))
        items.remove(value)

    def _list_extend(self, items: list[Any], more: Any, /) -> None:
        self.before_update(items, adds=True)
        items.extend(more)

    def _set_add(self, members: set[Any], value: Any, /) -> None:
        hash(value)  # `in` would let a set by.
        if value not in members and self._is_ours(members):
            self._state.log((set.discard, members, value))
        members.add(value)

    def _set_discard(self, members: set[Any], value: Any, /) -> None:
        self._before_removal(members, value)
        members.discard(value)

    def _set_remove(self, members: set[Any], value: Any, /) -> None:
        self._before_removal(members, value)
        members.remove(value)

    def _before_removal(self, members: set[Any], value: Any) -> None:
        # A member with an `__eq__` of its own may not hand the comparison on to a probe.
        if type(value) not in (int, str, tuple) or self._world.instance_classes:
            self.before_any(members)
        elif (probe := _Probe(value)) in members:
            self.before_pick(members, probe.member)

    def _dict_setdefault(self, mapping: dict[Any, Any], key: Any, value: Any = None, /) -> Any:
        if key not in mapping:
            self.before_store(mapping, key)
        return mapping.setdefault(key, value)

    def _deque_end(self, name: str, queue: deque[Any], /, *value: Any) -> Any:
        if queue.maxlen is not None:
            return self._after_copy(getattr(deque, name), queue, *value)
        is_ours = self._is_ours(queue)
        taken = getattr(queue, name)(*value)
        if is_ours:
            self._state.log((_OPPOSITE_ENDS[name], queue) if value else (_OPPOSITE_ENDS[name], queue, taken))
        return taken

    # Twins

    def _twin(self, callee: Any) -> Any:
        """Return what to call in place of a function or class, so that its changes are logged."""
        if type(callee) is BuiltinMethodType and callee in LIST_CHANGERS:
            return functools.partial(self._changing_list, callee)
        if callee not in self._world.changing or inspect.isgeneratorfunction(callee):
            return callee
        if type(callee) is FunctionType:
            return self._make_twin(callee)

        def construct(*args: Any, **kwargs: Any) -> Any:
            instance = callee.__new__(callee, *args)
            self.twins[callee.__init__](instance, *args, **kwargs)
            return instance

        return construct
