"""The report that nothing can go on, for every kind of thread and task."""

from collections.abc import Iterable

from nondet.base.errors import NondetError
from nondet.base.locations import Location

MOST_BEATS = 5_000
"""A wait that outlasts so many timers, with nothing else to end it, counts as a deadlock."""
ONLY_BEATS = (
    f". Others have woken from {MOST_BEATS:,} sleeps meanwhile, as a heartbeat does. If the wait may really last "
    "longer, set a limit on seconds"
)


class Deadlock(NondetError):
    """Every thread that has not finished is waiting.

    >>> def stuck():
    ...     yield wait(lambda: False)
    >>> nondet(lambda: interleave(stuck()))().all()
    Traceback (most recent call last):
    nondet.Deadlock: ...no thread can go on: stuck waits at ...
    """

    __module__ = "nondet"


def deadlock(kind: str, waits: Iterable[str], location: Location | None = None, remark: str = "") -> Deadlock:
    """Return the error for threads or tasks, as `kind` says, of which each waits as one of these clauses tells."""
    return Deadlock(f"no {kind} can go on: {'; '.join(waits)}{remark}", location)
