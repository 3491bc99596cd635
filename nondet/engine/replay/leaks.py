"""Notice state that one run leaves behind for the next, in an object among the arguments or in an outer variable.

Such a change need not be a slip: a cache fills, and a counter counts. It is one only if it changes what the program
does. So once a change is seen, a branch that has just run is replayed twice, with the objects as they are now and as
they were at the start. If the two end differently, that is an error. The objects are then put back as they were before
this trial, so it leaves no mark on them.

A trial takes two runs and a copy of the state. So the first few runs after a change get one, and later runs do only
within a small share of the time.
"""

import sys
import threading
from collections import Counter
from contextlib import redirect_stdout
from io import StringIO
from itertools import count
from time import perf_counter
from types import CellType
from typing import NamedTuple

from nondet.base.classes import ATOMS
from nondet.base.cpython import frames_of
from nondet.base.errors import ReplayError
from nondet.base.formatting import name_of, show, show_path
from nondet.base.locations import defined_at
from nondet.base.outline import outline
from nondet.engine.arguments import named_arguments, nodes_between_audits
from nondet.engine.bound import Bound
from nondet.engine.context import Context
from nondet.engine.copies import Copy, copies_of, global_layer, is_input, size_of
from nondet.engine.instructions import Call
from nondet.engine.plugins import Plugin
from nondet.engine.points import Leaf
from nondet.engine.reach import Reach
from nondet.engine.replay.follow import follow

_SMALL, _MOST_ITEMS = 400, 50_000
_FREE_TRIALS, _FREE_SECONDS, _SHARE_OF_TIME = 20, 0.25, 0.05

_clean_searches: Counter[object] = Counter()
"""By its code, how many searches of a program have ended with no change."""


class _Ending(NamedTuple):
    """How a branch has ended, with any solution or options."""

    verb: str
    value: object = None
    outline: str = "None"
    shown: str = ""

    def is_like(self, other: "_Ending") -> bool:
        return (self.verb, self.outline) == (other.verb, other.outline)

    def __str__(self) -> str:
        return f"{self.verb} {self.shown}".strip()


class Leaks(Plugin):
    """The state around one iteration, as it was at the start."""

    def __init__(self, call: Call, reach: Reach, context: Context) -> None:
        self._call, self._context, self._reach = call, context, reach
        # To copy large data for each of many small searches would take longer than they do.
        self._program = getattr(call.function, "__code__", None)
        clean = _clean_searches[self._program]
        most = _SMALL if clean & (clean - 1) else _MOST_ITEMS
        self._copies = [*copies_of(named_arguments(call), most), *_outer_state(reach, most)]
        self._size = size_of(self._copies)
        self._last: Leaf | None = None
        self._trials, self._started, self._seconds = 0, perf_counter(), 0.0
        _clean_searches[self._program] += 1

    def on_audit(self, last: Leaf | None, nodes: int) -> int:
        # An audit interrupts the compiled engine, so those of a long search come ever more rarely.
        usual = max(nodes_between_audits(nodes, self._size), nodes // 2) if self._copies else sys.maxsize // 2
        if last is not None:
            self._last = Leaf(None, last.point, last.index, last.ledger)  # It outlasts the descent.
        if not (changed := [copy for copy in self._copies if copy.has_changed()]):
            return usual
        _clean_searches[self._program] = 0
        started = perf_counter()
        is_free = self._trials < _FREE_TRIALS and self._seconds < _FREE_SECONDS
        has_time = self._seconds < _SHARE_OF_TIME * (started - self._started)
        if self._last is not None and (is_free or has_time) and not self._is_shared():
            self._try(self._last.path(), changed)
        self._trials, self._seconds = self._trials + 1, self._seconds + perf_counter() - started
        return 1 if is_free else usual

    def _is_shared(self) -> bool:
        """Tell whether another thread runs the program's modules, and so might see a trial or lose a change to it."""
        others = sys._current_frames().keys() - {threading.get_ident()}  # noqa: SLF001 (it is documented)
        return any(
            self._reach.modules.get(id(frame.f_globals)) for thread in others for frame in frames_of(thread)
        )

    def _try(self, path: tuple[int, ...], changed: list[Copy]) -> None:
        roots = [*named_arguments(self._call), *(("", each) for each in self._reach.collections)]
        present = [
            *map(Copy.renewed, self._copies),
            *copies_of(roots),
            *_outer_state(self._reach, sys.maxsize),
        ]
        held = [*(value for _, value in roots), *(part for copy in present for part in copy.contents)]
        if any(type(part) not in ATOMS and type(part) is not count and is_input(part) for part in held):
            return  # An iterator cannot be put back, and nor then can a cache of what it has given.
        try:
            now, fresh = self._ending(path, present), self._ending(path, self._copies)
            # If the branch changes nothing itself, what it returns may be an object that the consumer has changed.
            if not any(copy.has_changed() for copy in self._copies):
                now = now._replace(outline=outline(now.value, without_caches=True))
            # A branch that differs even from the same state, as one that reads the time does, shows nothing.
            if now.is_like(fresh) or not self._ending(path, self._copies).is_like(fresh):
                return
        finally:
            for copy in present:
                copy.restore()
        names = " or ".join(dict.fromkeys(repr(copy.name) for copy in changed))
        raise ReplayError(
            f"{names} has changed since the search began, and that changes what {name_of(self._call.function)} does: "
            f"on the path {show_path(path)} it {fresh}, but now it {now}. Make that state inside the program, "
            "or work on a copy.deepcopy of it",
            defined_at(self._call.function),
        )

    def _ending(self, path: tuple[int, ...], state: list[Copy]) -> _Ending:
        """Replay a branch from this state."""
        for copy in state:
            copy.restore()
        context = self._context.aside()
        context.bound = Bound(cost=self._context.bound.cost, keeps_ties=True)
        try:
            with redirect_stdout(StringIO()):
                found = follow(self._call, path, context)
        except ReplayError:
            return _Ending("does not make all those choices")
        except Exception as error:
            return _Ending(f"raises {type(error).__name__}")
        finally:
            context.streams.close_parked()
        if found is None:
            return _Ending("fails")
        value = found.value if isinstance(found, Leaf) else found.options
        verb = "returns" if isinstance(found, Leaf) else "comes to a choice of"
        price = f"pays {found.ledger.cost} and " if found.ledger.cost else ""
        return _Ending(price + verb, value, outline(value, without_caches=True), show(value))


def _outer_state(reach: Reach, most: int) -> list[Copy]:
    copies = [
        copy
        for name, home in reach.variables.values()
        for copy in (
            copies_of([(name, home)], 1)
            if isinstance(home, CellType)
            else [Copy(name, home, global_layer(name), [home[name]])]
        )
    ]
    roots = [(copy.name, copy.contents[0]) for copy in copies]
    return copies + copies_of([*roots, *reach.held], most)
