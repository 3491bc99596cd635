"""Objects that were there before the search, and that code outside the program may change or expect back.

A restore would undo what the consumer of a solution, or a recorded function, did to such an object.
"""

import gc
import operator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from nondet.instructions import Call
from nondet.plain import ATOMS

_MOST = 20_000  # objects to look at


class Outside:
    """The objects that a search's arguments and globals reach."""

    def __init__(self, call: Call) -> None:
        function = getattr(call.function, "__func__", call.function)
        pending = [*call.args, *call.kwargs.values()]
        if type(function) is FunctionType:
            pending += [function, *map(function.__globals__.get, function.__code__.co_names)]
        self.objects: dict[int, object] = {}
        self.saved: dict[int, object] = {}  # those of them that snapshots hold
        for value in pending:
            if len(pending) > _MOST:
                del pending[_MOST:]
            if type(value) is FunctionType:
                if id(value) not in self.objects:
                    self.objects[id(value)] = value
                    pending += value.__closure__ or ()
            elif not (type(value) in ATOMS or id(value) in self.objects or isinstance(value, _CODE)):
                self.objects[id(value)] = value
                pending += [part for part in gc.get_referents(value) if type(part) not in ATOMS]

    def look(self) -> list[Any]:
        """Return what the saved objects hold now."""
        parts: list[Any] = []
        for value in self.saved.values():
            attributes = getattr(value, "__dict__", None)
            parts += gc.get_referents(value, attributes)
            parts += value if isinstance(value, dict) else attributes or ()
        return parts

    def has_changed(self, before: list[Any]) -> bool:
        now = self.look()
        return len(now) != len(before) or not all(map(operator.is_, now, before))


_CODE = (type, ModuleType, CodeType)
