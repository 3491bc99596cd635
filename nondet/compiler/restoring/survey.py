"""Decide whether barriers will see every change that a search makes.

The survey follows each name from the program to all the code and data that it can reach. The search's *world*
is *closed* if all of that is on a list of what is understood. Then no other kind of object can ever arise, and
code that runs without barriers changes nothing. Anything else is an *obstacle*, and means snapshots.
"""

import abc
import bisect
import builtins
import copy
import dataclasses
import decimal
import enum
import fractions
import functools
import heapq
import inspect
import itertools
import math
import operator
import sys
import types
from collections import Counter, defaultdict, deque
from collections.abc import Container
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Generic

from nondet.base.bytecode import nested_codes
from nondet.base.cpython import CachedFunction, is_python_class
from nondet.base.formatting import name_of
from nondet.compiler.restoring.mutability import Restorable, declares_constant, may_thaw, mutability
from nondet.compiler.restoring.outside import Outside
from nondet.compiler.translation.effects import MUTATORS, Effects, Use, effects_of
from nondet.compiler.translation.freshness import INITIALISERS
from nondet.compiler.translation.names import ITERATOR_MAKERS, UNKNOWN, Route, resolve
from nondet.compiler.translation.syntax import Plan
from nondet.engine import instructions
from nondet.engine.calls import SearchedApart
from nondet.engine.instructions import Call, program_function


def _named(module: object, names: str) -> list[Any]:
    return [getattr(module, name) for name in names.split()]


_HARMLESS = {
    id(value)
    for value in (
        *_named(
            builtins,
            "abs all any bin bool bytes chr complex dict divmod float format frozenset hash hex id int",
        ),
        *_named(
            builtins, "isinstance len list max min next object oct ord pow print range repr round set slice"
        ),
        *_named(builtins, "sorted str sum super tuple NotImplemented"),
        *_named(instructions, "action choice cost fail note pick require visit"),
        *_named(operator, "add sub mul neg eq ne lt le gt ge itemgetter"),
        *_named(bisect, "bisect_left bisect_right"),
        *_named(heapq, "nlargest nsmallest"),
        *(value for value in vars(math).values() if callable(value)),
        *(
            value
            for value in vars(builtins).values()
            if isinstance(value, type) and issubclass(value, Exception)
        ),
        *(deque, Counter, decimal.Decimal, fractions.Fraction, copy.copy, functools.reduce),
    )
}
"""Code that changes none of its arguments, and calls only their special methods and the functions among them."""
_LAZY = {id(getattr(builtins, name, None) or getattr(itertools, name)) for name in ITERATOR_MAKERS}
LIST_CHANGERS = (
    *_named(heapq, "heapify heappop heappush heappushpop heapreplace"),
    *_named(bisect, "insort_left insort"),
)
"""Functions that change the list that is their first argument, and nothing else."""
_SPECIAL = _LAZY | set(map(id, (*LIST_CHANGERS, copy.deepcopy, dataclasses.replace)))
_UNDERSTOOD = frozenset({list, set, dict, deque, Counter, object, slice, decimal.Decimal, fractions.Fraction})
_UNDERSTOOD_BASES = frozenset(
    {object, Generic, abc.ABC, enum.Enum, enum.IntEnum, enum.StrEnum, enum.ReprEnum}
)
_REFLECTED = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor".split()
_MEDDLING = frozenset(
    {f"__{name}__" for name in "getattr getattribute setattr delattr del get set delete new next".split()}
    | {f"__r{name}__" for name in _REFLECTED}
)
"""Special methods that would make an attribute or an operator mean something that barriers do not expect."""


@dataclass
class Reach:
    """All that a search can reach."""

    outside: Outside
    plan: Plan | None
    """None unless the world is closed."""
    obstacle: str | None
    changing: set[Any]
    """The functions, and the classes through their `__init__`, that need barriers."""
    instance_classes: set[type]
    """The classes whose instances have all their state in plain attributes."""
    may_change_arguments: bool
    thaws: bool
    """Whether any code may change a frozen dataclass."""


def survey(call: Call, guarded: Container[int]) -> Reach:
    return _Survey(call, guarded).world()


class _Survey:
    """The work of one survey. After an obstacle it goes on, to learn what lies outside the program."""

    def __init__(self, call: Call, guarded: Container[int]) -> None:
        self._outside = Outside(guarded)
        self._obstacle: str | None = None
        self._effects: dict[FunctionType, Effects] = {}
        self._done: dict[tuple[int, Use], Any] = {}
        """The values are kept, so that no other object gets the id of one."""
        self._pending: list[tuple[Any, Use]] = []
        self._must_be_pure: set[Any] = set()
        self._callees: defaultdict[Any, dict[Route, Any]] = defaultdict(dict)
        """For each function, what it calls by each route. A class calls its `__init__`."""
        self._classes: set[type] = set()
        self._members: defaultdict[str, list[Any]] = defaultdict(list)
        self._attribute_uses: defaultdict[str, set[Use]] = defaultdict(set)
        self._class_attributes: set[str] = set()
        self._cached_properties: set[str] = set()
        self._makes_any_class = self._has_ledger = self._changes_lists = False

        function: Any
        function, arguments = call.function, [*call.args, *call.kwargs.values()]
        if type(function) is types.MethodType:
            function, arguments = function.__func__, [function.__self__, *arguments]
        self._root = function
        if type(function) is not FunctionType:
            self._object(f"{name_of(function)} is no plain function")
        self._outside.of_arguments.walk(arguments)
        self._pending.append((function, Use.YIELDED))
        for name in ("keys", "write"):  # `dict` and `print` call these.
            self._use_attribute(name, Use.VALUE)
        self._follow_all()

    def _follow_all(self) -> None:
        while self._take_findings() or self._pending:
            while self._pending:
                self._use(*self._pending.pop())

    def _object(self, obstacle: str) -> None:
        self._obstacle = self._obstacle or obstacle

    def _take_findings(self) -> bool:
        """Survey the classes and the code that the data holds. Tell whether any was new."""
        was_new = False
        for found in (self._outside.of_arguments, self._outside.of_globals):
            while found.code:
                self._pending.append((found.code.pop(), Use.VALUE))
            for cls in found.classes - self._classes:
                was_new = True
                self._add_class(cls)
        return was_new

    # Values

    def _use(self, value: Any, use: Use) -> None:
        self._has_ledger |= any(
            value is each for each in (instructions.cost, instructions.visit, instructions.action)
        )
        if id(value) in _HARMLESS or value is UNKNOWN or (id(value), use) in self._done:
            return
        self._done[id(value), use] = value
        cls = type(value)
        if id(value) in _SPECIAL:
            self._use_special(value, use)
        elif cls is FunctionType:
            self._use_function(value, use)
        elif issubclass(cls, type):
            self._use_class(value, use)
        elif cls is CachedFunction:
            self._use_cache(value)
        elif cls in (types.BuiltinFunctionType, types.ModuleType):
            self._object(f"{name_of(value)} is not understood")
            self._outside.add_global(getattr(value, "__self__", None))
        else:
            self._outside.add_global(value)

    def _use_special(self, value: Any, use: Use) -> None:
        """Survey a function of the standard library that is understood only if it is used in a certain way."""
        if id(value) in _LAZY:
            if use is not Use.ITERATED:
                self._object(f"an iterator from {name_of(value)} may be kept")
        elif value is copy.deepcopy:
            if use is Use.VALUE:  # A call by name is seen to have no memo, which it would change.
                self._object("deepcopy is passed around")
        elif value is dataclasses.replace:
            self._makes_any_class = True
        else:
            self._changes_lists = True
            self._require_pure(value, use)

    def _require_pure(self, value: Any, use: Use) -> None:
        """Only a call by name can be sent to a twin."""
        if use is Use.VALUE:
            self._must_be_pure.add(value)

    def _use_cache(self, cache: Any) -> None:
        self._object(f"{name_of(cache)} has a cache")
        self._outside.fixed[id(cache)] = cache
        self._outside.caches.append(cache)
        self._pending.append((cache.__wrapped__, Use.VALUE))

    def _use_function(self, function: FunctionType, use: Use) -> None:
        self._outside.fixed[id(function)] = function
        if (inner := program_function(function)) is not None:
            if isinstance(inner, SearchedApart):  # Only replay runs its code, and what that gives is plain.
                self._object(f"{name_of(inner)} is tabled")
                self._outside.fixed[id(inner)] = inner
                return
            if use is not Use.YIELDED:
                self._object(f"the program {name_of(inner)} is not simply yielded")
            self._pending.append((inner, use if inspect.isgeneratorfunction(inner) else Use.VALUE))
            return
        self._outside.fixed.update((id(cell), cell) for cell in function.__closure__ or ())
        self._outside.add_global((function.__defaults__, *(function.__kwdefaults__ or {}).values()))
        effects = None if _is_standard(function) and function is not self._root else effects_of(function)
        if effects is None or function.__code__.co_flags & (
            inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
        ):
            self._object(f"the source of {function.__name__} cannot be read")
            return
        self._effects[function] = effects
        if effects.obstacle is not None or vars(function):
            self._object(f"{function.__name__} has {effects.obstacle or 'attributes'}")
        roles = self._roles(function, effects, use)
        self._require_pure(function, Use.VALUE if roles is _IN_ITERATOR else use)
        for route, inner_use in effects.outer:
            self._pending.append((value := resolve(function, route), roles.get(inner_use, inner_use)))
            if inner_use is not Use.VALUE:
                self._callees[function][route] = value
        for name, inner_use in effects.attributes:
            self._use_attribute(name, roles.get(inner_use, inner_use))

    def _roles(self, function: FunctionType, effects: Effects, use: Use) -> dict[Use, Use]:
        """Return what the uses within a function come to, given how the function itself is used."""
        is_generator = bool(function.__code__.co_flags & inspect.CO_GENERATOR)
        is_in_program = use in (Use.YIELDED, Use.DELEGATED)
        if effects.returns_inner_generator and (is_generator or not is_in_program):
            self._object(f"a generator from within {function.__name__} may be kept")
        if not is_generator:
            return {Use.RETURNED: use if is_in_program or use is Use.ITERATED else Use.CALLED}
        if not is_in_program and (use is not Use.ITERATED or effects.has_inner_generator):
            self._object(f"a generator from {function.__name__} may be kept")
        return {Use.RETURNED: Use.CALLED} if is_in_program else _IN_ITERATOR

    # Classes

    def _use_class(self, cls: type, use: Use) -> None:
        self._add_class(cls)
        initialiser = inspect.getattr_static(cls, "__init__")
        if type(initialiser) is FunctionType and not _is_generated(initialiser):
            self._callees[cls][("__init__",)] = initialiser
            self._pending.append((initialiser, Use.CALLED))
        self._require_pure(cls, use)

    def _add_class(self, cls: Any) -> None:
        if cls in self._classes:
            return
        self._classes.add(cls)
        self._outside.fixed[id(cls)] = cls
        if cls in _UNDERSTOOD:
            return
        if type(cls) not in (type, abc.ABCMeta, enum.EnumType):
            self._object(f"{cls.__name__} has a metaclass")
        if issubclass(cls, enum.Enum):
            self._outside.add_global(tuple(cls))
        for base in cls.__mro__:
            if _is_understood_base(base, cls):
                continue
            if not is_python_class(base) or (_is_standard(base) and not declares_constant(base)):
                self._object(f"the class {base.__name__} is not understood")
            else:
                self._add_members(base)

    def _add_members(self, cls: Any) -> None:
        fields = vars(cls).get("__dataclass_fields__", {})
        for field in fields.values():
            defaults = field.default, field.default_factory
            self._pending += [
                (default, Use.VALUE) for default in defaults if default is not dataclasses.MISSING
            ]
        always_set = {name for name, field in fields.items() if field.init and cls.__dataclass_params__.init}
        for name, member in vars(cls).items():
            if name in always_set or _is_bookkeeping(cls, name, member):
                continue
            if name.startswith("__") and name != "__init__":
                self._add_special_method(name, member)
                continue
            if type(member) is functools.cached_property and not declares_constant(cls):
                self._cached_properties.add(name)
            self._class_attributes.add(name)
            self._members[name].append(member)
            for use in self._attribute_uses.get(name, ()):
                self._use_member(name, member, use)

    def _add_special_method(self, name: str, member: Any) -> None:
        """Python calls these by itself, so they run without barriers."""
        if name in _MEDDLING or type(member) is not FunctionType or _is_misnamed(member, name):
            self._object(f"a class has {name}")
        else:
            self._must_be_pure.add(member)
        self._pending.append((member, Use.ITERATED if name == "__iter__" else Use.VALUE))

    def _use_attribute(self, name: str, use: Use) -> None:
        if use not in self._attribute_uses[name]:
            self._attribute_uses[name].add(use)
            if name == "elements" and use not in (Use.ITERATED, Use.VALUE):
                self._object("an iterator from Counter.elements may be kept")
            for member in self._members.get(name, ()):
                self._use_member(name, member, use)

    def _use_member(self, name: str, member: Any, use: Use) -> None:
        cls = type(member)
        if cls is staticmethod or cls is classmethod:
            self._makes_any_class |= cls is classmethod
            member = member.__func__
        elif cls is property or cls is functools.cached_property:
            if cls is property and (member.fset or member.fdel):
                self._object(f"the property {name} can be assigned")
            member, use = member.fget if cls is property else member.func, Use.VALUE
        elif cls is not FunctionType:
            use = Use.VALUE
        if _is_misnamed(member, name):
            self._object(f"{name} is another name for an initialiser")
        self._pending.append((member, use))

    # The verdict

    def world(self) -> Reach:
        if self._makes_any_class:
            self._pending += [(cls, Use.VALUE) for cls in self._classes - _UNDERSTOOD]
            self._follow_all()
        changing, methods = self._find_changing()
        self._check_names(changing, methods)
        outside, effects = self._outside, self._effects.values()
        names = {
            route[-1]
            for callees in self._callees.values()
            for route, value in callees.items()
            if _is_in(value, changing)
        }
        plan = Plan(
            frozenset(names),
            frozenset(methods),
            bool(outside.foreign()),
            any(each.has_changing_closure or (each.changes and each.has_inner_generator) for each in effects),
            self._has_ledger,
        )
        return Reach(
            outside,
            plan if self._obstacle is None else None,
            self._obstacle,
            changing,
            {cls for cls in self._classes - _UNDERSTOOD if type(mutability(cls)) is Restorable},
            self._changes_lists or any(each.changes_containers for each in effects),
            any(may_thaw(code) for function in self._effects for code in nested_codes(function.__code__)),
        )

    def _find_changing(self) -> tuple[set[Any], set[str]]:
        """Return the functions that may change something, also through their calls, and their names as methods."""
        changing: set[Any] = {function for function, effects in self._effects.items() if effects.changes}
        changing.update(LIST_CHANGERS)
        while True:
            methods = set(MUTATORS)
            for name in self._attribute_uses.keys() & self._members.keys():
                if any(
                    _is_in(getattr(member, "__func__", member), changing) for member in self._members[name]
                ):
                    methods.add(name)
            callers = {
                caller
                for caller, callees in self._callees.items()
                if any(_is_in(c, changing) for c in callees.values())
            }
            callers |= {
                f for f, effects in self._effects.items() if any(n in methods for n, _ in effects.attributes)
            }
            if callers <= changing:
                return changing, methods
            changing |= callers

    def _check_names(self, changing: set[Any], methods: set[str]) -> None:
        """Object to each way in which a change could be made other than by a call or store with a barrier."""
        outside = self._outside
        stored = {name for effects in self._effects.values() for name in effects.stored}
        held = outside.of_arguments.attribute_names | outside.of_globals.attribute_names
        as_values = {name for name, uses in self._attribute_uses.items() if Use.VALUE in uses}
        fed = {name for effects in self._effects.values() for name in effects.fed}
        for problem, names in {
            "is passed around, or called by Python itself": set(map(name_of, self._must_be_pure & changing)),
            "is both a method and data": (stored | held | as_values) & (methods | {"elements"}),
            "is both in a class and in its instances": stored & self._class_attributes,
            "is a cached property": self._cached_properties & self._attribute_uses.keys(),
            "may keep an iterator": fed & self._members.keys(),
        }.items():
            if names:
                self._object(f"{min(names)} {problem}")
        if not outside.of_globals.is_complete:
            self._object("the globals are too large to look at")


def _is_in(value: Any, collection: Any) -> bool:
    """Only code is looked up, since data may refuse to be hashed or compared."""
    return issubclass(type(value), FunctionType | types.BuiltinFunctionType | type) and value in collection


_IN_ITERATOR = {Use.YIELDED: Use.CALLED, Use.DELEGATED: Use.ITERATED, Use.RETURNED: Use.CALLED}
"""What a plain iterator yields is an item, and no call of the program's."""


def _is_misnamed(member: Any, name: str) -> bool:
    """An initialiser needs no barriers only because its instance is new."""
    return (
        type(member) is FunctionType
        and member.__code__.co_name in INITIALISERS
        and member.__code__.co_name != name
    )


def _is_standard(code: Any) -> bool:
    """The standard library and nondet are not read, since they soon lead to C. What is understood of them is listed."""
    package = str(
        code.__globals__.get("__name__") if type(code) is FunctionType else code.__module__
    ).partition(".")[0]
    return package in sys.stdlib_module_names or package == "nondet"


def _is_understood_base(base: Any, cls: Any) -> bool:
    is_value = base is tuple or (base in (int, str) and issubclass(cls, enum.Enum))
    # A handler of `BaseException` could swallow a failure, which generated code with barriers does not look for.
    is_error = (
        base.__module__ == "builtins" and issubclass(base, BaseException) and issubclass(cls, Exception)
    )
    return is_value or is_error or base in _UNDERSTOOD_BASES


def _is_generated(member: Any) -> bool:
    """Tell a method that `dataclass`, `namedtuple` or `Enum` has written. None changes an existing object."""
    function = inspect.unwrap(getattr(member, "__func__", member))
    if type(function) is not FunctionType:
        return False
    home = str(function.__globals__.get("__name__"))
    is_written = function.__code__.co_qualname.startswith("__create_fn__") or home.startswith("namedtuple_")
    return is_written or home in ("collections", "dataclasses", "enum", "typing")


def _is_bookkeeping(cls: type, name: str, member: Any) -> bool:
    kind = type(member)
    if kind in (types.MemberDescriptorType, types.GetSetDescriptorType) or kind.__name__ == "_tuplegetter":
        return True
    if kind in (FunctionType, staticmethod, classmethod):
        return (
            name in ("__init_subclass__", "__class_getitem__") or "annotate" in name or _is_generated(member)
        )
    if issubclass(cls, enum.Enum):
        return name[0] == name[-1] == "_" or name in cls.__members__ or name == "_hashable_values_"
    return name == "_abc_impl" or (name.startswith("__") and not callable(member))
