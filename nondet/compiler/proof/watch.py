"""Notice that a search's surroundings have been changed from outside, as by the consumer of its solutions.

Replay would see such a change from the start of the program on, and a resumed branch only from its choice on.
"""

from collections.abc import Callable, Mapping
from functools import partial
from operator import call
from types import CellType, ModuleType
from typing import Any

from nondet.base.outline import fields_of
from nondet.compiler.unproved import BetweenNodes

_SMALL = 64
"""So many items are compared at every look."""
_MISSING = object()


class Watch:
    """Shallow copies of the surroundings.

    Every look covers the variables, and the containers and objects that those hold directly, or their lengths if they
    are large. All the rest is compared as often as the nodes between looks have paid for.
    """

    def __init__(self) -> None:
        self._variables: list[tuple[Callable[[], object], object]] = []
        self._containers: list[Any] = []
        self._copies: list[Any] = []
        self._readers: list[Callable[[], object]] = []
        """One for each object that is no container, and each variable that holds a function, class or module."""
        self._readings: list[object] = []
        self._roots: list[tuple[Callable[[], object], object]] = []
        self._ignored: set[str] = set()
        self._size = self._due = 0

    @property
    def has_data(self) -> bool:
        return bool(self._variables or self._size)

    def add_variable(self, home: CellType | Mapping[str, Any], name: str, value: object) -> None:
        read = (
            partial(getattr, home, "cell_contents") if isinstance(home, CellType) else partial(home.get, name)
        )
        if callable(value) or type(value) in (ModuleType, property, staticmethod, classmethod):
            self._add_reader(read)
        else:
            self._variables.append((read, value))

    def _add_reader(self, read: Callable[[], object]) -> None:
        self._readers.append(read)
        self._readings.append(read())

    def add_container(self, container: Any, is_root: bool) -> None:
        self._containers.append(container)
        self._copies.append(copy := container.copy())
        self._size += 4 + len(container)
        if is_root and len(container) > _SMALL:
            self._roots.append((container.__len__, len(container)))
        elif is_root:
            self._roots.append((lambda: container, copy))

    def add_instance(self, instance: object, is_root: bool) -> None:
        before, ignored = dict(fields_of(instance)), self._ignored

        def is_unchanged() -> bool:
            now = fields_of(instance)
            return now == before or all(
                now.get(key, _MISSING) is before.get(key, _MISSING) for key in {*now, *before} - ignored
            )

        self._size += 32
        self._add_reader(is_unchanged)
        if is_root:
            self._roots.append((is_unchanged, True))

    def add_array(self, array: Any) -> None:
        self._size += 8 + array.size // 8
        self._add_reader(array.tobytes)

    def ignore(self, attribute: str) -> None:
        self._ignored.add(attribute)

    def look(self, nodes: int) -> None:
        """Raise `Unproved` if there has been a change."""
        try:
            for read, value in self._variables:
                if read() is not value:
                    raise _Changed
            if nodes < self._due:
                if self._size <= _SMALL and self._containers != self._copies:
                    raise _Changed
                for read, value in self._roots:
                    if read() != value:
                        raise _Changed
                return
            self._due = nodes + max(self._size // 4, _SMALL)
            if self._containers != self._copies or [*map(call, self._readers)] != self._readings:
                raise _Changed
        except Exception:  # A variable may also have been deleted, or an item be one that cannot be compared.
            raise BetweenNodes("something that it reads has been changed from outside") from None


class _Changed(Exception):
    """The surroundings are not as they were."""
