"""The barriers: each refuses a change to the surroundings, and logs how to undo any other."""

import operator
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from types import BuiltinMethodType, FunctionType, MethodDescriptorType, MethodType
from typing import Any, NoReturn, TypeAlias

from nondet.base.classes import ATOMS
from nondet.base.outline import fields_of
from nondet.base.plain import parts_of
from nondet.compiler.proof import library
from nondet.compiler.proof.survey import Survey
from nondet.compiler.unproved import Site, Unproved
from nondet.engine.context import Context

Entry: TypeAlias = tuple[Callable[..., object], tuple[Any, ...]]
"""A function that undoes a change, and its arguments. It is a bare tuple, since one is made for each change."""

_MISSING: Any = object()
_SAME_ONLY: object = object.__eq__
_SEQUENCES = (list, deque, bytearray)
_RESTORABLE = frozenset({*_SEQUENCES, set, dict, defaultdict, Counter})
_IN_PLACE: dict[str, Callable[[Any, Any], Any]] = {
    **{"Add": operator.iadd, "Sub": operator.isub, "Mult": operator.imul, "Div": operator.itruediv},
    **{
        "FloorDiv": operator.ifloordiv,
        "Mod": operator.imod,
        "Pow": operator.ipow,
        "MatMult": operator.imatmul,
    },
    **{"BitAnd": operator.iand, "BitOr": operator.ior, "BitXor": operator.ixor},
    **{"LShift": operator.ilshift, "RShift": operator.irshift},
}
"""By the name of its class in `ast`."""
_MOST_SHARED = _MOST_COPIED = 1_000_000
_MOST_COPIED_A_NODE = 2000
_MOST_UNDONE, _MOST_UNDONE_A_NODE = 50_000, 40
"""Logging a change takes many times as long as making it. Beyond these, replay is faster unless paths are long."""
_UNDOS_BETWEEN_CHECKS = 25_000


class Trail:
    """The log of one search. Its first entry is never undone, and is replaced when all the others are dropped."""

    def __init__(self, survey: Survey, can_undo: bool) -> None:
        self.entries: list[Entry] = []
        self.twins: dict[object, FunctionType] = {}
        self._undone = self._copied = 0
        self._context: Context
        self._first_node = 0
        self._next_alarm = _UNDOS_BETWEEN_CHECKS
        self._outside, self._classes = survey.objects, survey.classes
        self._cached_properties = survey.cached_properties
        self._log: Callable[[Entry], None] = self.entries.append if can_undo else _refuse_to_log
        self.forget()

    def start(self, context: Context) -> None:
        self._context, self._first_node = context, context.nodes

    def review(self) -> None:
        allowed = (self._context.nodes - self._first_node) * (_MOST_UNDONE_A_NODE + self._context.depth)
        if self._undone > _MOST_UNDONE + allowed:
            raise Unproved("each node changes so much that undoing it takes longer than replay")

    def forget(self) -> None:
        self.entries[:] = [(tuple, ([],))]

    def undo(self, mark: int) -> None:
        entries = self.entries
        self._undone += len(entries) - mark
        if self._undone > self._next_alarm:
            self._next_alarm = self._undone + _UNDOS_BETWEEN_CHECKS
            self._context.request_check()
        while len(entries) > mark:
            function, arguments = entries.pop()
            try:
                function(*arguments)
            except LookupError:
                pass  # The object is younger than the mark, and has had changes that needed no log. Nothing needs it.

    def _check(self, site: Site, target: object) -> None:
        if id(target) in self._outside:
            kind = "class" if isinstance(target, type) else type(target).__name__
            raise site.refuse(f"it changes a {kind} that it has not made itself")
        if type(target) is set and not site.hides_order:
            raise site.refuse("it changes a set whose order it may depend on, as a loop over that set does")

    def _save(self, site: Site, container: Any) -> None:
        """Get ready for any change at all."""
        self._check(site, container)
        if type(container) not in _RESTORABLE:
            raise site.refuse(f"it changes an object of the class {type(container).__name__}")
        self._copied += len(container)
        if self._copied > _MOST_COPIED + _MOST_COPIED_A_NODE * (self._context.nodes - self._first_node):
            raise site.refuse("it changes so large a container so often that replay is faster")
        self._log((_restore, (container, container.copy())))

    # Items and attributes

    def set_item(self, site: Site, value: object, container: Any, key: Any) -> None:
        cls = type(container)
        if id(container) in self._outside:
            self._check(site, container)
        elif cls is list and type(key) is int:
            self._log((operator.setitem, (container, key, container[key])))
        elif cls is dict or cls is Counter or cls is defaultdict:
            old = container.get(key, _MISSING)
            self._log(
                (dict.popitem, (container,)) if old is _MISSING else (operator.setitem, (container, key, old))
            )
        else:
            self._save(site, container)
        container[key] = value

    def get_item(self, site: Site, container: Any, key: Any) -> Any:
        if type(container) is defaultdict and key not in container and container.default_factory is not None:
            self.set_item(site, container.default_factory(), container, key)
        return container[key]

    def set_attribute(self, site: Site, value: object, target: object, name: str) -> None:
        if (
            id(target) in self._outside
            or type(target) not in self._classes
            or name in self._cached_properties
        ):
            self._check(site, target)
            raise site.refuse(f"it sets the attribute {name} of a {type(target).__name__}")
        old = getattr(target, name, _MISSING)
        setattr(target, name, value)
        self._log((delattr, (target, name)) if old is _MISSING else (setattr, (target, name, old)))

    def target(self, site: Site, owner: Any) -> "_Target":
        return _Target(self, site, owner)

    def delete_item(self, site: Site, container: Any, key: Any) -> None:
        if type(container) is list and type(key) is int:
            self.call(site, container.pop, key)
        else:
            self._save(site, container)
            del container[key]

    def look_up(self, site: Site, owner: object, name: str) -> Any:
        is_cached = name in self._cached_properties
        if is_cached and id(owner) not in self._outside:
            raise site.refuse(f"it reads the cached property {name} of an object that it has made")
        value = getattr(owner, name)
        if is_cached:
            self.share(value)
        elif callable(value):
            raise site.refuse(f"it keeps the method {name} to call it later")
        return value

    # Calls

    def append(self, site: Site, owner: Any, item: object) -> Any:
        if type(owner) is not list or id(owner) in self._outside:
            return self.call(site, owner.append, item)
        self._log((list.pop, (owner,)))
        return owner.append(item)

    def add(self, site: Site, owner: Any, item: object) -> Any:
        if type(owner) is not set or id(owner) in self._outside or not site.hides_order:
            return self.call(site, owner.add, item)
        if item not in owner:
            self._log((set.remove, (owner, item)))
        return owner.add(item)

    def call(self, site: Site, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        cls = type(function)
        if cls is MethodType and (twin := self.twins.get(function.__func__)) is not None:
            return twin(function.__self__, *args, **kwargs)
        if cls is FunctionType and function.__module__ != "collections":
            return self.twins.get(function, function)(*args, **kwargs)
        if cls in (FunctionType, MethodDescriptorType):
            raise site.refuse(f"it calls {function.__qualname__} by way of its class")
        if cls in (BuiltinMethodType, MethodType) and function.__name__ in library.CHANGING_METHODS:
            owner = function.__self__
            if cls is BuiltinMethodType or type(owner) in library.CONTAINERS:
                self._before_method(site, owner, function.__name__, args)
        return function(*args, **kwargs)

    def _before_method(self, site: Site, owner: Any, name: str, args: tuple[Any, ...]) -> None:
        self._check(site, owner)
        cls = type(owner)
        if cls is list and name == "pop" and len(args) < 2:
            index = args[0] if args else -1
            item = owner[index]
            self._log((list.insert, (owner, index % len(owner), item)))
        elif cls is set and name in ("remove", "discard") and len(args) == 1 and type(args[0]) is not set:
            if args[0] in owner:
                self._log((set.add, (owner, _member_like(args[0], owner))))
        elif cls is deque and name in _UNDOING_OF_DEQUES and owner.maxlen is None:
            undo, end = _UNDOING_OF_DEQUES[name]
            self._log((undo, (owner,) if end is None else (owner, owner[end])))
        elif cls in (dict, defaultdict, Counter) and name == "setdefault" and 0 < len(args) < 3:
            if args[0] not in owner:
                self._log((dict.popitem, (owner,)))
        else:
            self._save(site, owner)

    def apply(self, site: Site, function: Callable[..., Any], container: Any, *args: Any) -> Any:
        self._save(site, container)
        return function(container, *args)

    def augment(self, site: Site, target: Any, operation: str, value: Any) -> Any:
        cls: type = type(target)
        if cls is list and operation == "Add":
            self._check(site, target)
            self._log((operator.delitem, (target, slice(len(target), None))))
        elif cls not in self._classes and parts_of(cls) is None and not _is_scalar(target):
            self._save(site, target)
        return _IN_PLACE[operation](target, value)

    def unpick(self, site: Site, items: Any, index: int, item: object) -> None:
        self._check(site, items)
        if type(items) is list:
            self._log((list.insert, (items, index, items.pop(index))))
        else:
            self._log((set.add, (items, item)))
            items.remove(item)

    # What outlives a branch

    def cached(self, site: Site, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return what to call in the place of a function that has a cache."""
        outside, is_risky = self._outside, bool(self._classes)

        def call(*args: Any, **kwargs: Any) -> Any:
            if is_risky:
                self.lasting(site, (args, *kwargs.values()))
            result = function(*args, **kwargs)
            if type(result) not in ATOMS and id(result) not in outside:
                self.share(result)
            return result

        return call

    def share(self, value: object) -> None:
        """Add to the surroundings what a cache has given."""
        for part in (pending := [value]):
            if type(part) not in ATOMS and id(part) not in self._outside:
                self._outside[id(part)] = part
                pending += part if isinstance(part, (*_SEQUENCES, tuple, set, frozenset, dict)) else ()
                pending += part.values() if isinstance(part, dict) else ()
                pending += fields_of(part).values() if type(part) in self._classes else ()
        if len(self._outside) > _MOST_SHARED:
            raise Unproved("a cache gives very many different objects")

    def lasting(self, site: Site, key: object) -> object:
        """Return a key that is kept for later branches, if another run would have made an equal one."""
        for part in (pending := [key]):
            cls: type = type(part)
            if cls not in ATOMS and id(part) not in self._outside:
                if (parts := parts_of(cls)) is None or cls.__eq__ is _SAME_ONLY:
                    raise site.refuse(
                        f"it uses a {cls.__name__} that it has made as a key for later branches"
                    )
                pending += parts(part)
        return key


_UNDOING_OF_DEQUES: dict[str, tuple[Callable[..., object], int | None]] = {
    "append": (deque.pop, None),
    "appendleft": (deque.popleft, None),
    "pop": (deque.append, -1),
    "popleft": (deque.appendleft, 0),
}
"""For each method its inverse, and the index of the item that that needs."""


class _Target:
    """Stands for the owner of an item or attribute among several targets, or in a `del`."""

    def __init__(self, trail: Trail, site: Site, owner: Any) -> None:
        vars(self)["place"] = trail, site, owner

    def __setitem__(self, key: Any, value: object) -> None:
        trail, site, owner = vars(self)["place"]
        trail.set_item(site, value, owner, key)

    def __delitem__(self, key: Any) -> None:
        trail, site, owner = vars(self)["place"]
        trail.delete_item(site, owner, key)

    def __setattr__(self, name: str, value: object) -> None:
        trail, site, owner = vars(self)["place"]
        trail.set_attribute(site, value, owner, name)


class _Probe:
    """Is compared with the members of a set that have some hash, and remembers the one that equals an item."""

    __slots__ = ("found", "item")
    found: object
    item: object

    def __hash__(self) -> int:
        return hash(self.item)

    def __eq__(self, member: object) -> bool:
        self.found = member
        return member is self.item or member == self.item


def _member_like(item: object, members: set[Any]) -> object:
    """Return the very member that equals an item. It may be 1.0 where the item is 1."""
    probe = _Probe()
    probe.item = item
    return probe.found if probe in members else next(each for each in members if each is item or each == item)


def _is_scalar(value: object) -> bool:
    return type(value).__module__ == "numpy" and type(value).__name__ != "ndarray"


def _restore(container: Any, contents: Any) -> None:
    container.clear()
    if isinstance(container, _SEQUENCES):
        container.extend(contents)
    else:
        (dict if isinstance(container, dict) else set).update(container, contents)


def _refuse_to_log(entry: Entry) -> NoReturn:
    raise Unproved("it is tabled, and changes an object in place")
