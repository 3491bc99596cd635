"""Notice that a search's surroundings have been changed from outside, as by the consumer of its solutions.

Replay would see such a change from the start of the program on, and a resumed branch only from its choice on. So a
change that is seen at once sends the search back to replay. One that is seen late is an error, if the program can
read it.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from operator import call
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

from nondet.base.classes import ATOMS
from nondet.base.cpython import held_by
from nondet.base.outline import fields_of
from nondet.compiler.proof.library import name_in_library
from nondet.compiler.unproved import BetweenNodes

# Work is counted in comparisons of one item of a dict.
_WORK_AN_ITEM: dict[type, float] = {list: 1 / 8, bytearray: 1 / 64, Counter: 8}
_WORK_A_CONTAINER, _WORK_AN_INSTANCE = 2, 32
_SMALL = 64
"""So much work is done after every solution."""
_FREE_WORK, _WORK_A_NODE = 100_000, 2
"""What a search may spend on larger data."""
_CODE = (type, FunctionType, ModuleType)
"""What these hold has been added under names of its own."""
_MISSING = object()
_CHANGED = "something that it reads has been changed from outside"


class _Named(NamedTuple):
    """Data from which the program starts to read, and what a message calls it."""

    name: str
    value: Any


class Watch:
    """Shallow copies of the surroundings.

    Every look covers the variables, and the containers and objects that those hold directly, or their lengths if they
    are large. It covers all the rest too, unless that would take more than the nodes so far have paid for.
    """

    def __init__(self) -> None:
        self._variables: list[tuple[Callable[[], object], object]] = []
        self._roots: dict[int, tuple[Callable[[], object], object]] = {}
        """What every look reads of the objects that variables hold, by their ids."""
        self._imports: list[tuple[Callable[[], object], object]] = []
        """The modules and library functions that go by their own names."""
        self._containers: list[Any] = []
        self._copies: list[Any] = []
        self._checks: list[Callable[[], bool]] = []
        """For each instance and array, a function that tells whether it is unchanged."""
        self._fields: dict[int, dict[str, Any]] = {}
        """What each instance has held, by its id."""
        self._arrays: dict[int, bytes] = {}
        self._named: list[_Named] = []
        self._ignored: set[str] = set()
        self._work: float = 0
        """What it takes to compare all the data once."""
        self._spent: float = -_FREE_WORK
        self._due: float = 0
        self._is_behind = False
        """Whether the search has gone on from a solution without comparing all the data."""

    @property
    def has_data(self) -> bool:
        return bool(self._variables or self._work)

    @property
    def may_fall_behind(self) -> bool:
        return self._work > _SMALL

    def add_variable(self, home: CellType | Mapping[str, Any], name: str, value: object) -> None:
        read = (
            partial(getattr, home, "cell_contents") if isinstance(home, CellType) else partial(home.get, name)
        )
        is_import = type(value) is ModuleType or (callable(value) and name_in_library(value) == name)
        (self._imports if is_import else self._variables).append((read, value))

    def add_defaults(self, function: FunctionType) -> None:
        if function.__defaults__:
            self._variables.append((partial(getattr, function, "__defaults__"), function.__defaults__))
        for name, value in (function.__kwdefaults__ or {}).items():
            self._variables.append((partial(_keyword_default, function, name), value))

    def add_name(self, name: str, value: object) -> None:
        self._named.append(_Named(name, value))

    def add_container(self, container: Any, is_root: bool) -> None:
        self._containers.append(container)
        self._copies.append(copy := container.copy())
        self._work += _WORK_A_CONTAINER + len(container) * _WORK_AN_ITEM.get(type(container), 1)
        if is_root and len(container) > _SMALL:
            self._roots[id(container)] = container.__len__, len(container)
        elif is_root:
            self._roots[id(container)] = (lambda: container), copy

    def add_instance(self, instance: object, is_root: bool) -> None:
        before, ignored = dict(fields_of(instance)), self._ignored
        self._fields[id(instance)] = before

        def is_unchanged() -> bool:
            now = fields_of(instance)
            return not _differ(now, before) or all(
                now.get(key, _MISSING) is before.get(key, _MISSING) for key in {*now, *before} - ignored
            )

        self._checks.append(is_unchanged)
        self._work += _WORK_AN_INSTANCE
        if is_root:
            self._roots[id(instance)] = is_unchanged, True

    def add_array(self, array: Any) -> None:
        self._arrays[id(array)] = before = array.tobytes()
        self._checks.append(lambda: array.tobytes() == before)
        self._work += _WORK_A_CONTAINER + array.nbytes * _WORK_AN_ITEM[bytearray]

    def ignore(self, attribute: str) -> None:
        self._ignored.add(attribute)

    def look(self, nodes: int) -> None:
        """Raise `Unproved` if the code that has just had control has made a change."""
        try:
            for read, value in self._variables:
                if read() is not value:
                    raise _Changed
            if self._work > _SMALL:
                for read, value in self._roots.values():
                    if read() != value:
                        raise _Changed
                if self._spent > nodes * _WORK_A_NODE:
                    self._is_behind = True
                    return
                self._spent += self._work
        except Exception:  # A variable may also have been deleted, or an item be one that cannot be compared.
            raise BetweenNodes(_CHANGED) from None
        if self._has_data_changed():
            raise BetweenNodes(_CHANGED)
        self._is_behind = False

    def look_if_due(self, nodes: int) -> None:
        """Do the same at intervals, for the imports and for what another thread may change."""
        if nodes >= self._due:
            self._due = nodes + max(self._work, _SMALL)
            try:
                is_same = all(read() is value for read, value in (*self._variables, *self._imports))
            except ValueError:  # A closure's variable has been deleted.
                is_same = False
            if not is_same or self._has_data_changed():
                raise BetweenNodes(_CHANGED)
            self._is_behind = False

    def catch_up(self) -> bool:
        """Tell whether the data has changed, and the search may have gone on from a solution since then."""
        was_behind, self._is_behind = self._is_behind, False
        return was_behind and self._has_data_changed()

    def name_of_late_change(self, attributes: set[str]) -> str | None:
        """Return the name of data whose change was not seen at once. Of an instance, only these attributes count."""
        copies, seen = dict(zip(map(id, self._containers), self._copies, strict=True)), set()
        attributes = attributes - self._ignored
        old: object
        new: object
        for name, root in self._named:
            for value in (pending := [root]):
                if type(value) in ATOMS or id(value) in seen or isinstance(value, _CODE):
                    continue
                seen.add(id(value))
                if (before := self._fields.get(id(value))) is not None:
                    fields = _only(attributes, fields_of(value))
                    old, new = _only(attributes, before), fields
                    pending += fields.values()
                elif id(value) in self._arrays:
                    old, new = self._arrays[id(value)], value.tobytes()
                else:
                    old, new = copies.get(id(value), value), value
                    pending += held_by(value)
                if _differ([old], [new]) and not self._was_seen_at_once(value):
                    return name
        return None

    def _was_seen_at_once(self, changed: object) -> bool:
        if id(changed) not in self._roots:
            return False
        read, value = self._roots[id(changed)]
        return _differ(read(), value)

    def _has_data_changed(self) -> bool:
        if _differ(self._containers, self._copies):
            return True
        return bool(self._checks) and not all(map(call, self._checks))


def _keyword_default(function: FunctionType, name: str) -> object:
    return (function.__kwdefaults__ or {}).get(name, _MISSING)


def _differ(one: object, other: object) -> bool:
    try:
        return one != other
    except Exception:  # An item that has been replaced may be one that cannot be compared.
        return True


def _only(names: set[str], fields: dict[str, Any]) -> dict[str, Any]:
    return {name: fields[name] for name in names.intersection(fields)}


class _Changed(Exception):
    """The surroundings are not as they were."""
