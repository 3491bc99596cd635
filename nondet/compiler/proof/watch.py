"""Notice that a search's surroundings have been changed from outside, as by the consumer of its solutions.

Replay would see such a change from the start of the program on, and a resumed branch only from its choice on.
"""

from collections.abc import Callable, Mapping
from functools import partial
from types import CellType, ModuleType
from typing import Any

from nondet.base.outline import fields_of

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
        self._code: list[tuple[Callable[[], object], object]] = []
        """The variables that hold functions, classes and modules."""
        self._containers: list[Any] = []
        self._copies: list[Any] = []
        self._others: list[tuple[Callable[[], object], object]] = []
        """How to read each object that is no container, and what that gave."""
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
        is_code = callable(value) or type(value) in (ModuleType, property, staticmethod, classmethod)
        (self._code if is_code else self._variables).append((read, value))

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
        self._others.append((is_unchanged, True))
        if is_root:
            self._roots.append(self._others[-1])

    def add_array(self, array: Any) -> None:
        self._size += 8 + array.size // 8
        self._others.append((array.tobytes, array.tobytes()))

    def ignore(self, attribute: str) -> None:
        self._ignored.add(attribute)

    def has_changed(self, nodes: int) -> bool:
        try:
            for read, value in self._variables:
                if read() is not value:
                    return True
            if nodes < self._due:
                for read, value in self._roots:
                    if read() != value:
                        return True
                return False
            self._due = nodes + (self._size // 2 if self._size > _SMALL else 0)
            return (
                self._containers != self._copies
                or any(read() != value for read, value in self._others)
                or any(read() is not value for read, value in self._code)
            )
        except Exception:  # A variable has been deleted, or an item replaced by one that cannot be compared.
            return True
