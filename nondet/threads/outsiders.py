"""Tell a wait for a thread from outside the branch, which runs freely, from a deadlock or a timeout."""

import sys
import threading
from collections import deque
from collections.abc import Container, Iterator
from types import FunctionType, ModuleType

from nondet.base.classes import ATOMS
from nondet.base.cpython import frames_of, held_by
from nondet.base.locations import in_library
from nondet.threads.sources import is_users

_MOST_OBJECTS = 3_000


def waits_for_outsider(waiter: str, outsider: threading.Thread) -> str:
    return (
        f"{waiter} waits for the thread {outsider.name!r}, which was started outside the branch, and so runs at "
        "moments that no search can repeat. Start it in the body of the test, or within threads.run"
    )


def outsider_with(primitive: object, own: Container[object]) -> threading.Thread | None:
    """Return a thread of the user's, other than these, whose running code can reach a lock or a queue."""
    for thread in threading.enumerate():
        if (
            thread not in own
            and thread.ident is not None
            and _reaches(deque(_roots(thread.ident)), primitive)
        ):
            return thread
    return None


def _roots(thread_id: int) -> Iterator[object]:
    frames = list(frames_of(thread_id))
    if not any(in_library(frame.f_code.co_filename) for frame in frames):  # Otherwise it runs the search.
        for frame in frames:
            if is_users(frame.f_code.co_filename, str(frame.f_globals.get("__name__"))):
                yield from list(frame.f_locals.values())
                yield from map(frame.f_globals.get, frame.f_code.co_names)


def _reaches(pending: deque[object], target: object) -> bool:
    seen = {id(sys.modules)}
    while pending and len(seen) < _MOST_OBJECTS:
        if (thing := pending.popleft()) is target:
            return True
        if (
            type(thing) not in ATOMS
            and id(thing) not in seen
            and not issubclass(type(thing), type | ModuleType)
        ):
            seen.add(id(thing))
            pending += thing.__closure__ or () if type(thing) is FunctionType else held_by(thing)
    return False
