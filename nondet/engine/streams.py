"""Options that come from an iterator, and are read only as far as the search needs them.

An iterator is true only in the run that made it, since it may read that run's locals. Reading it afresh in each run
makes n options cost n squared. So that is done for the first few, and after that one run is stopped at the choice,
if it has no clean-up, and its iterator is *parked*: it outlives the run, whose locals can then never change.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from types import GeneratorType
from typing import Any

from nondet.base.cpython import binds_outer_name, held_by
from nondet.base.errors import Failure
from nondet.engine.budget import Budget
from nondet.engine.cleanup import close_each
from nondet.engine.instructions import Chooser, Host

END: Any = object()
"""Stands for the option after an iterator's last."""


class Streams:
    """The generators of options that one iteration has open, and whether reading them is harmless."""

    __slots__ = ("budget", "host", "no_engine", "of_run", "parked", "trusted")

    def __init__(self, host: Host, budget: Budget, no_engine: Chooser) -> None:
        """`no_engine` refuses any `choose` while options are being read."""
        self.host, self.budget, self.no_engine = host, budget, no_engine
        self.of_run: dict[Stream | _Callback, None] = {}
        """Those to close when the current run ends, the oldest first."""
        self.parked: dict[Stream, None] = {}
        """Those to close when the pass ends."""
        self.trusted = True
        """True until reading an iterator is seen to have side effects."""

    def call_at_end_of_run(self, callback: Callable[[], None]) -> None:
        self.of_run[_Callback(self, callback)] = None

    def close_run(self, earlier: BaseException | None = None) -> None:
        close_each([stream.close for stream in self.of_run], earlier)

    def close_parked(self, earlier: BaseException | None = None) -> None:
        if self.parked:
            close_each([stream.close for stream in self.parked], earlier)


class _Callback:
    """Something else to do when a run ends. It goes with the streams, so that other runs need not look for it."""

    def __init__(self, owner: Streams, callback: Callable[[], None]) -> None:
        self._owner, self._callback = owner, callback

    def close(self) -> None:
        del self._owner.of_run[self]
        self._callback()


class Stream:
    """An iterator of options, with the last one that was read from it."""

    __slots__ = ("head", "index", "is_parked", "iterator", "owner", "value")

    def __init__(self, iterator: Iterator[Any], owner: Streams) -> None:
        self.iterator, self.owner = iterator, owner
        self.index, self.value = -1, END
        self.head: list[Any] = []
        """The first few options, which the replay engine compares with each later run's."""
        self.is_parked = False
        if isinstance(iterator, GeneratorType):
            owner.of_run[self] = None

    def begin(self) -> bool:
        """Read the first option, and tell whether there is one.

        An option can be remembered in place of a reading only if readings do nothing else. So watch
        for a generator that changes its arguments, as one that makes and unmakes moves does.
        """
        if not isinstance(generator := self.iterator, GeneratorType):
            return self.seek(0) is not END
        given = [part for part in held_by(generator) if type(part) in (list, dict, set)]
        before = list(map(_outline, given))
        self.seek(0)
        if before != list(map(_outline, given)) or binds_outer_name(generator.gi_code):
            self.owner.trusted = False
        return self.value is not END

    def seek(self, index: int) -> Any:
        """Return the option at an index no lower than the last, or END."""
        if index > self.index:
            found = self.read(islice(self.iterator, index - self.index - 1, None), 1)
            self.index, self.value = index, found[0] if found else END
        return self.value

    def read(self, iterator: Iterator[Any], count: int) -> list[Any]:
        """Return up to `count` items of this stream's iterator, or of a slice of it."""
        host, budget = self.owner.host, self.owner.budget
        values: list[Any] = []
        engine, host.engine = host.engine, self.owner.no_engine
        shield, host.shield = host.shield, None  # A failure here ends the options, and not the branch.
        try:
            if budget.deadline is None:
                values += islice(iterator, count)
            else:
                budget.read_in_time(lambda: values.extend(islice(iterator, count)))
        except Failure:  # Every later option lies behind the same failure, so the options end here.
            host.halted = None
        finally:
            host.engine, host.shield = engine, shield
        return values

    def park(self) -> None:
        """Let the iterator outlive the run that made it."""
        self.is_parked = True
        if self in self.owner.of_run:
            del self.owner.of_run[self]
            self.owner.parked[self] = None

    def close(self) -> None:
        """Run the clean-up of a generator now, not whenever it is collected."""
        if isinstance(self.iterator, GeneratorType):
            self.owner.of_run.pop(self, None)
            self.owner.parked.pop(self, None)
            self.iterator.close()

    def abandon(self) -> None:
        """Stop relying on a parked iterator, because the state that it reads is no longer kept."""
        self.is_parked = False
        self.close()


def _outline(container: Any) -> object:
    """Return something that changes if the container does, at a cost that does not grow with its size."""
    return list(map(id, held_by(container))) if len(container) <= 256 else len(container)
