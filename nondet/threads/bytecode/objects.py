"""What an operation in C does to an object. Whatever is not known here counts as a write.

None of this runs the program's code, so it asks classes and the collector, and never the objects themselves.
"""

import _thread
import types
import weakref
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from nondet.base.classes import ATOMS, KINDS, Kind
from nondet.base.cpython import class_dict, held_by, is_python_class
from nondet.base.frames import EMPTY
from nondet.threads.footprints import ORDER, WHOLE, WORLD, Footprint
from nondet.world import timekeeping

_MOST_OBJECTS = 2_000
"""An operation that reaches more than this is taken to touch everything."""
_MOST_CLASSES = 2_000
_IMMUTABLE_TYPE = 1 << 8


# Of wrappers and machinery, another thread can see nothing that `primitives` does not control.
_KIND_OF_NATIVE = {
    **{cls: Kind.INERT if kind in (Kind.WRAPPER, Kind.MACHINERY) else kind for cls, kind in KINDS.items()},
    bytearray: Kind.FOREIGN,  # Other objects may share its memory.
}
_INERT_MODULES = frozenset("datetime decimal zoneinfo _contextvars typing _asyncio".split())
_IN_MEMORY = frozenset(
    """
    builtins.bytearray builtins.memoryview builtins.managedbuffer _io.BytesIO _io.StringIO _io._BytesIOBuffer
    _io.BufferedReader _io.BufferedWriter _io.BufferedRWPair _io._RawIOBase _io._BufferedIOBase _io._IOBase
    _blake2 _bz2 _codecs _csv _elementtree _hashlib _hmac _json _lzma _md5 _random _sha1 _sha2 _sha256 _sha3 _sha512
    _sre _struct array binascii numpy pyexpat unicodedata xml zlib
    """.split()
)
_OF_NETWORK = frozenset(
    "_socket _ssl http.client http.server select selectors socket socketserver ssl urllib.request".split()
)
_ITERATOR_MODULES = frozenset("builtins itertools collections _collections".split())
_PROXIES = (weakref.ProxyType, weakref.CallableProxyType)
_LABELS = frozenset({"__name__", "__qualname__", "__doc__", "__module__", "__wrapped__"})
SYNCHRONISED = ("threading", "queue", "concurrent.futures._base", "concurrent.futures.thread")
"""The classes of these modules touch their state only under their own locks, but for a few methods that only read."""
_LEAVES = frozenset(
    {
        ("Logger", "logging"),
        ("Thread", "threading"),
        ("Enum", "enum"),
        ("AbstractEventLoop", "asyncio.events"),
        ("Future", "_asyncio"),
    }
)
_WITH_FIELDS = frozenset({Kind.FOREIGN, Kind.GENERATOR, Kind.CONTAINER})


@dataclass(slots=True)
class Nature:
    """What is known of a class."""

    cls: type
    """Holding it keeps its id from being used again."""
    kind: Kind
    native: type
    """The nearest of its bases that is written in C."""
    class_dicts: list[dict[str, Any]]
    """Those in which an attribute is looked up, and which can change."""
    has_attributes: bool
    safe_methods: frozenset[str]
    """Those that it has from a class with its own lock. Their calls count as writing every attribute, but not these."""
    is_in_memory: bool
    """Whether the methods of a foreign class touch nothing but their object and their arguments."""


_natures: dict[int, Nature] = {}


def nature_of(thing: object) -> Nature:
    return _natures.get(id(type(thing))) or nature_of_class(type(thing))


def nature_of_class(cls: type) -> Nature:
    if id(cls) not in _natures:
        if len(_natures) > _MOST_CLASSES:
            _natures.clear()
        _natures[id(cls)] = _study(cls)
    return _natures[id(cls)]


def _study(cls: type) -> Nature:
    native = next(base for base in cls.__mro__ if not is_python_class(base))
    kind = _kind_of_native(native)
    dicts = [class_dict(base) for base in cls.__mro__ if not base.__flags__ & _IMMUTABLE_TYPE]
    has_state = cls is not native or kind in (Kind.INSTANCE, Kind.CODE) or bool(cls.__dictoffset__)
    has_attributes = has_state and cls is not object and native is not _thread._local
    safe = [vars(base) for base in cls.__mro__ if base.__module__ in SYNCHRONISED]
    methods = frozenset(
        name for names in safe for name, each in names.items() if type(each) is types.FunctionType
    )
    return Nature(
        cls, kind, native, dicts, has_attributes, methods, is_in_memory(native.__module__, native.__name__)
    )


def is_in_memory(module: str, name: str) -> bool:
    """Tell a class or function in C that has no effect on files, or on any state of its module's own."""
    package = module.partition(".")[0]
    return f"{module}.{name}" in _IN_MEMORY or (
        package in _IN_MEMORY and "file" not in name and "numpy.random" not in module
    )


def is_simulated(module: str) -> bool:
    """Tell a module of the standard library that only uses the network, while that is simulated."""
    return module in _OF_NETWORK and getattr(timekeeping.kept.by, "traffic", None) is not None


def _outside(footprint: Footprint, thing: Any, is_write: bool) -> list[object]:
    """Add what a foreign object touches beside itself. Return the objects whose memory it may share."""
    if not (nature_of(thing).is_in_memory or is_simulated(nature_of(thing).native.__module__)):
        footprint.add(WORLD, WHOLE, is_write)
        return []
    is_array = nature_of(thing).native.__name__ == "ndarray"
    return [nature_of(thing).native.base.__get__(thing)] if is_array else held_by(thing)  # type: ignore[attr-defined]


def _kind_of_native(native: type) -> Kind:
    if native in _KIND_OF_NATIVE:
        return _KIND_OF_NATIVE[native]
    if issubclass(native, BaseException):
        return Kind.INSTANCE
    if issubclass(native, tuple):
        return Kind.FROZEN
    if native.__module__ == "itertools" and not hasattr(native, "__next__"):
        return Kind.VIEW  # It is the buffer of a `tee`.
    if native.__module__ in _INERT_MODULES or native.__name__ == "TaskStepMethWrapper":
        return Kind.INERT
    return (
        Kind.ITERATOR
        if hasattr(native, "__next__") and native.__module__ in _ITERATOR_MODULES
        else Kind.FOREIGN
    )


def namespace(thing: object) -> object:
    """Return what stands for an object's attributes: the dict that `vars` would give, if it has one."""
    if issubclass(cls := type(thing), type):
        return class_dict(thing)  # type: ignore[arg-type]
    try:
        return object.__getattribute__(thing, "__dict__") if cls.__dictoffset__ else thing
    except AttributeError:
        return thing


def is_simple_key(key: object) -> bool:
    """Tell whether hashing and comparing this is sure to run none of the program's code."""
    return type(key) in ATOMS or (type(key) is tuple and all(map(is_simple_key, key)))


# Attributes and items


def attribute(footprint: Footprint, owner: object, name: str, is_write: bool) -> None:
    if type(owner) is super:
        owner = object.__getattribute__(owner, "__self__")
    nature = nature_of(owner)
    if type(owner) in _PROXIES or (is_write and _is_used_by_python(nature, name)):
        footprint.is_everything = True
        return
    if nature.has_attributes and (is_write or name not in nature.safe_methods):
        footprint.add(namespace(owner), name, is_write)
    class_dicts = nature.class_dicts
    if nature.native is type:
        class_dicts = [*class_dicts, *nature_of_class(owner).class_dicts]  # type: ignore[arg-type]
    for holder in class_dicts:
        footprint.read(holder, name)
        if type(found := holder.get(name)) is property and type(found.fget) is not types.FunctionType:
            inspect_deeply(footprint, [owner])
    if nature.kind in _WITH_FIELDS and _is_field(nature, name):
        footprint.add(owner, WHOLE, is_write)
        if nature.kind is Kind.FOREIGN:
            _outside(footprint, owner, is_write)


def _is_used_by_python(nature: Nature, name: str) -> bool:
    """Tell an attribute that Python reads with no instruction, such as a class's special method."""
    return name in ("__dict__", "__class__") or (
        nature.kind is Kind.CODE and name.startswith("__") and name not in _LABELS
    )


def _is_field(nature: Nature, name: str) -> bool:
    if nature.kind is Kind.CONTAINER and nature.has_attributes and not hasattr(nature.native, name):
        return False  # It is an attribute of a subclass.
    return type(getattr(nature.native, name, None)) not in (
        types.MethodDescriptorType,
        types.WrapperDescriptorType,
    )


def _part(container: Any, key: object) -> object:
    """Return the part that a key names, or WHOLE if the operation may involve others."""
    native = nature_of(container).native
    if issubclass(native, dict):
        return key if is_simple_key(key) and key == key else WHOLE
    if native is list and type(key) is int:
        return key if key >= 0 else key + list.__len__(container)
    return WHOLE


def get_item(footprint: Footprint, container: Any, key: object) -> None:
    nature = nature_of(container)
    if nature.kind is Kind.CONTAINER:
        footprint.read(container, part := _part(container, key))
        if nature.native is defaultdict and (part is WHOLE or not dict.__contains__(container, key)):
            set_item(footprint, container, key)
            use(footprint, [container.default_factory])
    elif nature.kind in (Kind.VIEW, Kind.FOREIGN):
        use(footprint, [container, key])


def contains(footprint: Footprint, item: object, container: object) -> None:
    if nature_of(container).native in (dict, defaultdict, OrderedDict, set) and is_simple_key(item):
        footprint.read(container, _part(container, item))
    else:
        use(footprint, [container, item], deep=True)


def set_item(footprint: Footprint, container: Any, key: object, value: object = None) -> None:
    if nature_of(container).kind is not Kind.CONTAINER or (part := _part(container, key)) is WHOLE:
        update(footprint, container, [key, value] if type(key) is slice or _is_foreign(container) else [])
        return
    footprint.write(container, part)
    if issubclass(type(container), dict) and not dict.__contains__(container, key):
        footprint.write(container, ORDER)


def _is_foreign(thing: object) -> bool:
    return nature_of(thing).kind is Kind.FOREIGN


def update(footprint: Footprint, target: object, others: list[Any], deep: bool = False) -> None:
    """Add an operation that may change its target, and reads other values."""
    if nature_of(target).kind is Kind.CONTAINER:
        footprint.write(target)
    elif _is_foreign(target):
        change(footprint, [target])
    use(footprint, [target, *others] if deep else others, deep)


def truth(footprint: Footprint, thing: object) -> None:
    if nature_of(thing).kind in (Kind.CONTAINER, Kind.VIEW, Kind.FOREIGN):
        use(footprint, [thing])


# Whole objects


def use(footprint: Footprint, values: Iterable[object], deep: bool = False) -> None:
    """Add C code that reads these, runs their iterators, and calls their functions.

    With `deep` it reads all that they hold too.
    """
    values = [value for value in values if type(value) not in ATOMS]
    if values and _Reading(footprint, deep).walk(values).calls_unknown_code:
        unknown_code(footprint, values)


def inspect_deeply(footprint: Footprint, values: Iterable[object]) -> None:
    """Add code that reads all that these lead to, attributes too, as copying does."""
    _Inspection(footprint, deep=True).walk(values)


def change(footprint: Footprint, values: Iterable[object]) -> None:
    """Add code that may change these, and anything that they lead to."""
    _Changing(footprint, deep=True).walk(values)


def unknown_code(footprint: Footprint, values: Iterable[object]) -> None:
    """Add code of which nothing is known but that it is given these."""
    change(footprint, values)
    footprint.write(WORLD)


class _Walk:
    """Visits objects, and those that each visit leads to."""

    def __init__(self, footprint: Footprint, deep: bool) -> None:
        self._footprint, self._deep = footprint, deep
        self.calls_unknown_code = False

    def walk(self, values: Iterable[object]) -> "_Walk":
        pending, seen = list(values), set[int]()
        while pending:
            thing = pending.pop()
            if type(thing) in ATOMS or thing is EMPTY or id(thing) in seen:
                continue
            seen.add(id(thing))
            if len(seen) > _MOST_OBJECTS or type(thing) in _PROXIES:
                self._footprint.is_everything = True
                break
            pending += self._visit(thing, nature_of(thing))
        return self

    def _visit(self, thing: Any, nature: Nature) -> Iterable[object]:
        raise NotImplementedError

    def _advance(self, iterator: object) -> list[object]:
        """Add the use of an iterator, and return what it reads from."""
        sources = _sources(iterator)
        # A generator has to end when the program drops it, so its wrappers are not kept. It stands for them.
        if not any(nature_of(source).kind in (Kind.GENERATOR, Kind.ITERATOR) for source in sources):
            self._footprint.write(iterator)
        return sources


def _sources(iterator: object) -> list[object]:
    """Return what an iterator holds. `zip`, `map` and `chain` have their own iterators in tuples."""
    found = [part for part in held_by(iterator) if part is not type(iterator)]
    if type(iterator).__name__ == "tuple_iterator":
        return found
    in_tuples = [item for part in found if type(part) is tuple for item in part]
    return found + [
        item for item in in_tuples if nature_of(item).kind in (Kind.ITERATOR, Kind.GENERATOR, Kind.FOREIGN)
    ]


class _Reading(_Walk):
    """The walk of `use`."""

    def _visit(self, thing: Any, nature: Nature) -> Iterable[object]:
        match nature.kind:
            case Kind.CONTAINER | Kind.FROZEN:
                if nature.kind is Kind.CONTAINER:
                    # Formatting looks keys up, which adds them to a `defaultdict`.
                    self._footprint.add(thing, WHOLE, self._deep and nature.native is defaultdict)
                return held_by(thing) if self._deep else ()
            case Kind.VIEW:
                return held_by(thing)
            case Kind.ITERATOR:
                self._deep |= type(thing).__module__ == "itertools"  # `chain` reads the items of its items.
                return self._advance(thing)
            case Kind.GENERATOR:
                self._footprint.write(thing)
            case Kind.INSTANCE if self._deep and nature.native is not object:
                return [namespace(thing), *held_by(thing)]
            case Kind.CALLABLE | Kind.FOREIGN:
                return self._visit_unknown(thing, nature)
        return ()

    def _visit_unknown(self, thing: Any, nature: Nature) -> Iterable[object]:
        if type(thing) is types.MethodType:
            return [thing.__func__]
        if (
            nature.kind is Kind.CALLABLE
            or hasattr(nature.native, "__next__")
            or "__call__" in vars(nature.native)
        ):
            self.calls_unknown_code |= not is_pure_function(thing)
            self._deep = True
        else:
            self._footprint.read(thing)
            return _outside(self._footprint, thing, False)
        return ()


class _Inspection(_Reading):
    """The walk of `inspect_deeply`."""

    def _visit(self, thing: Any, nature: Nature) -> Iterable[object]:
        if _is_leaf(nature):
            return ()
        if nature.has_attributes:
            self._footprint.read(namespace(thing))
            return [*held_by(thing), *super()._visit(thing, nature)]
        return super()._visit(thing, nature)


class _Changing(_Walk):
    """The walk of `change`."""

    def _visit(self, thing: Any, nature: Nature) -> Iterable[object]:
        if _is_leaf(nature):
            return ()
        if (
            nature.is_in_memory
            and nature.native.__module__.startswith("numpy")
            and nature.native.__name__ != "ndarray"
        ):
            self._footprint.read(thing)  # It is a function, a number or a type.
            return ()
        if nature.has_attributes:
            self._footprint.write(namespace(thing))
        if nature.kind in (Kind.CONTAINER, Kind.GENERATOR, Kind.FOREIGN):
            self._footprint.write(thing)
        if nature.kind is Kind.FOREIGN:
            return [*_outside(self._footprint, thing, True), *held_by(thing)]
        if nature.kind is Kind.ITERATOR:
            return self._advance(thing)
        return () if nature.kind is Kind.GENERATOR else held_by(thing)


def _is_leaf(nature: Nature) -> bool:
    """Loggers, threads and event loops lead to most of the process, and keep their own state safe."""
    is_inert = nature.kind is Kind.CODE or (nature.kind is Kind.INERT and not nature.has_attributes)
    return is_inert or any((base.__name__, base.__module__) in _LEAVES for base in nature.cls.__mro__)


PURE_BUILTINS = frozenset(
    """
    abs all any ascii bin callable chr divmod format hash hex id isinstance issubclass iter len max min next oct
    ord pow repr round sorted sum
    """.split()
)


def is_pure_function(function: Any) -> bool:
    """Tell a C function that changes nothing, other than by running the iterators that it is given."""
    if type(function) is types.BuiltinFunctionType and type(function.__self__) is types.ModuleType:
        module = function.__self__.__name__
        return module in ("math", "cmath") or (module == "builtins" and function.__name__ in PURE_BUILTINS)
    if type(function).__module__ == "operator":
        return type(function).__name__ == "itemgetter"
    owner = getattr(function, "__objclass__", None) or type(getattr(function, "__self__", function))
    return owner in ATOMS and owner is not type(None)
