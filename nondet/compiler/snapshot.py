"""Save what some values reach, and put it back in place, so that aliases and closures stay true."""

import gc
import sys
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from typing import Any

from nondet.compiler.outside import Outside
from nondet.compiler.savers import (
    Saver,
    Snapshot,
    immutable_parts,
    save_attributes,
    save_nothing,
    save_referents,
    saver_of,
)
from nondet.compiler.syntax import Unresumable
from nondet.instructions import Call
from nondet.plain import ATOMS

are_atoms = ATOMS.issuperset
_GUARDED = frozenset({list, dict, set, deque, defaultdict, OrderedDict, Counter})


def restore(snapshot: Snapshot) -> None:
    for target, saved, how in snapshot:
        if how is None:
            target[:] = saved
        elif how is False:
            target.update(saved)
            if len(target) != len(saved):
                target.clear()
                target.update(saved)
        elif how is True:
            target.clear()
            target.update(saved)
        else:
            how(target, saved)


class Snapshots:
    """Takes one search's snapshots, and remembers what needs none."""

    def __init__(self, call: Call) -> None:
        self.constant: dict[int, object] = {}  # by id; holding each keeps its id from being reused
        self._call = call
        self.outside: Outside | None = None  # found when first needed
        self._sweep_at = 4096
        self._tuples: set[type] = {tuple, frozenset}  # and the named tuples seen so far
        self._ordinary: set[type] = set()  # classes whose state is all in `__dict__`
        arguments = [*call.args, *call.kwargs.values()]
        self._skip_outer_cells([getattr(call.function, "__func__", call.function), *arguments])
        for argument in arguments:
            self._skip_if_guarded(argument)

    def _skip_outer_cells(self, functions: list[Any]) -> None:
        """Variables of the functions around a program are, like globals, not its state."""
        for function in functions:
            for cell in (type(function) is types.FunctionType and function.__closure__) or ():
                if id(cell) not in self.constant:
                    self.constant[id(cell)] = cell
                    functions += gc.get_referents(cell)

    def _skip_if_guarded(self, argument: Any) -> None:
        """Skip an argument in which the search would notice any change."""
        pending, found = [argument], {}
        while pending:
            if id(value := pending.pop()) in found or self.is_constant(value):
                continue
            cls: Any = type(value)
            if cls not in _GUARDED and immutable_parts(cls) is None:
                return
            found[id(value)] = value
            pending += (immutable_parts(cls) or iter)(value)
            pending += value.values() if isinstance(value, dict) else ()
        self.constant.update(found)

    def is_constant(self, value: Any) -> bool:
        """Tell whether a value reaches nothing that can change, in time for only what is new in it."""
        constant, pending, new = self.constant, [value], {}
        for value in pending:  # breadth first, so that a mutable part near the top ends it early
            cls: Any = type(value)
            if cls in ATOMS or id(value) in constant or id(value) in new:
                continue
            if cls in self._tuples:
                pending += value
            elif (parts := immutable_parts(cls)) is not None:
                if parts is iter:
                    self._tuples.add(cls)
                pending += parts(value)
            else:
                return False
            new[id(value)] = value
        constant.update(reversed(new.items()))
        if len(constant) > self._sweep_at:
            self._sweep()
        return True

    def _is_shallow(self, value: Any, room: int = 2) -> bool:
        """The quick case of `is_constant`: a few layers of tuples and frozensets, over atoms and known values."""
        long = len(value) > 16
        for part in value:
            if type(part) not in ATOMS:
                if id(part) in self.constant:
                    long = True  # it may be the head of a chain
                elif not (type(part) in self._tuples and room and self._is_shallow(part, room - 1)):
                    return False
        if long:
            self.constant[id(value)] = value
        return True

    def _sweep(self) -> None:
        """Forget what only this table holds. Holders come after what they hold, so chains go in one pass."""
        constant = self.constant
        constant[0] = []
        alone = sys.getrefcount(constant[0])
        for key in reversed(list(constant)):
            if sys.getrefcount(constant[key]) <= alone:
                del constant[key]
        self._sweep_at = max(4096, 2 * len(constant))

    def take(self, values: list[Any], iterator: object = None, lean: bool = False) -> Snapshot:
        """Save all that the values reach. Of iterators, only the one that gives options may be among it.

        `lean` leaves out large containers that only the iterator reaches, which its branches cannot change.
        """
        snapshot: Snapshot = []
        seen: set[int] = set()
        self._walk(values, snapshot, seen, saver_of, False)
        if snapshot:
            outside = self._outside()
            for key in outside.objects.keys() & seen:
                outside.saved[key] = outside.objects[key]
        if iterator is not None:
            self._walk([iterator], snapshot, seen, self._option_saver, lean)
        return snapshot

    def _outside(self) -> Outside:
        if self.outside is None:
            self.outside = Outside(self._call)
        return self.outside

    def _walk(
        self,
        pending: list[Any],
        snapshot: Snapshot,
        seen: set[int],
        saver: Callable[[Any], Saver],
        lean: bool,
    ) -> None:
        constant, atoms, ordinary, tuples = self.constant, ATOMS, self._ordinary, self._tuples
        doubts = 0
        for value in pending:  # it grows meanwhile
            cls: Any = type(value)
            if cls in atoms or (key := id(value)) in constant or key in seen:
                continue
            # Asking at every link of a long chain that ends in something mutable would be quadratic.
            if cls in tuples and (self._is_shallow(value) or (doubts < 32 and self.is_constant(value))):
                continue
            seen.add(key)
            if lean and (cls is list or cls is dict) and len(value) > 32:
                continue
            if cls is list or cls is set:
                snapshot.append((value, value.copy(), None if cls is list else False))
                if len(value) < 5 or not are_atoms(map(type, value)):
                    pending += value
            elif cls in ordinary:
                attributes = value.__dict__
                snapshot.append((attributes, attributes.copy(), False))
                pending += attributes.values()
            elif cls in tuples:
                pending += value
                doubts += 1
            elif cls is dict:
                snapshot.append((value, value.copy(), True))
                for parts in (value, value.values()):
                    if not are_atoms(map(type, parts)):
                        pending += parts
            elif immutable_parts(cls) is None or not self.is_constant(value):
                (save := saver(cls))(value, snapshot, pending)
                if save is save_attributes and cls.__getattribute__ is object.__getattribute__:
                    ordinary.add(cls)
        if len(constant) > self._sweep_at:
            self._sweep()

    def _option_saver(self, cls: Any) -> Saver:
        if cls is types.FrameType:
            return save_nothing
        if not hasattr(cls, "__next__") or cls.__module__ not in ("builtins", "itertools"):
            return saver_of(cls)
        if cls.__name__.startswith(("dict_", "set_", "odict_")):
            return self._check_source
        return save_referents

    def _check_source(self, iterator: Any, snapshot: Snapshot, pending: list[Any]) -> None:
        """Restoring a dict or set would derail its iterator."""
        sources = [part for part in gc.get_referents(iterator) if isinstance(part, dict | set | frozenset)]
        if not all(map(self.is_constant, sources)):
            raise Unresumable("an iterator of options goes over a dict or set that may change")

    def detach(self, value: Any, copies: dict[int, Any]) -> Any:
        """Return a copy of built-in data that later branches cannot change, or raise `Unresumable`."""
        cls = type(value)
        if cls in ATOMS or id(value) in self.constant:
            return value
        if len(self.constant) > self._sweep_at:
            self._sweep()
        if cls in self._tuples and self._is_shallow(value):
            return value
        if id(value) in copies:
            return copies[id(value)]
        if cls in (list, dict, set) and id(value) in self._outside().objects:
            raise Unresumable("the solution holds a container that the program may not have built")
        if cls is list:
            twin = copies[id(value)] = value.copy()
            if not are_atoms(map(type, value)):
                twin[:] = [self.detach(item, copies) for item in value]
        elif cls in (dict, set) and all(map(self.is_constant, value)):
            twin = copies[id(value)] = value.copy()
            if cls is dict:
                twin.update({key: self.detach(item, copies) for key, item in value.items()})
        elif self.is_constant(value):
            return value
        elif cls is tuple:
            twin = copies.setdefault(id(value), tuple([self.detach(item, copies) for item in value]))
        else:
            raise Unresumable("the solution holds an object")
        return twin
