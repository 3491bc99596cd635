"""Wait for simulated sockets, as a blocking call does, and as `select`, `poll` and `selectors` do."""

import inspect
import select
import selectors
import socket
import sys
from collections.abc import Callable, Iterable, Sequence
from types import FrameType
from typing import Any

from nondet.base.errors import misuse
from nondet.net.endpoints import READ, WRITE, Endpoint
from nondet.net.table import Table, refuse, table
from nondet.threads.controlled import Caller, For, as_library, caller_at, running
from nondet.threads.footprints import Footprint
from nondet.threads.starts import take_control
from nondet.world.patching import Patch


def _asker() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame


def step(
    endpoints: Sequence[Endpoint], is_ready: Callable[[], bool], seconds: float | None, what: str
) -> None:
    """Take a step that uses these, once it is ready or the seconds are up. To wait puts the thread under control."""
    if seconds == 0 and running.thread is None:
        return
    if (caller := caller_at(frame := _asker())) is None:
        if seconds == 0 or is_ready():
            return
        if (caller := take_control(frame)) is None:
            raise misuse(
                "a call that blocks on the simulated network has to be in a test, threads.run or aio.run"
            )
    as_library(caller.thread, _perform, caller, endpoints, is_ready, seconds, what)


def _perform(
    caller: Caller,
    endpoints: Sequence[Endpoint],
    is_ready: Callable[[], bool],
    seconds: float | None,
    what: str,
) -> None:
    def touch(footprint: Footprint) -> None:
        for endpoint in endpoints:
            footprint.write(endpoint, "the socket")
            if endpoint.is_local and (peer := getattr(endpoint, "peer", None)) is not None:
                footprint.write(peer, "the socket")

    primitives = caller.thread.control.primitives
    operation = primitives.operation(caller, touch)
    operation.wait = primitives.wait(is_ready, lambda: f"waits in {what}()", seconds, For.SIGNAL)
    caller.thread.has_progressed = True
    primitives.perform(caller, operation)


def _ready(sockets: Table, wanted: dict[Any, int], seconds: float | None) -> dict[Any, int] | None:
    """Wait for sockets or their descriptors. Return what each is ready for, or None if none is simulated."""
    descriptors = {each: each if isinstance(each, int) else each.fileno() for each in wanted}
    endpoints = [
        sockets.endpoint_of(each) if isinstance(each, socket.socket) else sockets.find(descriptor)
        for each, descriptor in descriptors.items()
    ]
    if endpoints and not any(endpoints):
        return None
    if not all(endpoints):
        refuse("a wait for both a socket and something else")

    def found() -> dict[Any, int]:
        return {
            each: ready for each in wanted if (ready := sockets.readiness(descriptors[each]) & wanted[each])
        }

    step(
        [*filter(None, endpoints)],
        lambda: bool(found()),
        None if seconds is None else max(seconds, 0),
        "select",
    )
    return found()


def selecting(real: Callable[..., Any]) -> Callable[..., Any]:
    def stand_in(
        readers: Iterable[Any], writers: Iterable[Any], others: Any, timeout: float | None = None, /
    ) -> Any:
        readers, writers = list(readers), list(writers)
        wanted = {each: READ * (each in readers) | WRITE * (each in writers) for each in (*readers, *writers)}
        if (sockets := table()) is None or (ready := _ready(sockets, wanted, timeout)) is None:
            return real(readers, writers, others, timeout)
        return (
            [each for each in readers if ready.get(each, 0) & READ],
            [each for each in writers if ready.get(each, 0) & WRITE],
            [],
        )

    return stand_in


class _Poll:
    """What `select.poll` gives."""

    def __init__(self, real: Any) -> None:
        self._real, self._masks = real, dict[int, int]()

    def register(self, file: Any, mask: int = 7) -> None:
        self._real.register(file, mask)
        self._masks[file if isinstance(file, int) else file.fileno()] = mask

    modify = register

    def unregister(self, file: Any) -> None:
        self._real.unregister(file)
        del self._masks[file if isinstance(file, int) else file.fileno()]

    def poll(self, milliseconds: float | None = None) -> Any:
        masks = self._masks.items()
        wanted = {
            each: READ * bool(mask & select.POLLIN) | WRITE * bool(mask & select.POLLOUT)
            for each, mask in masks
        }
        seconds = None if milliseconds is None or milliseconds < 0 else milliseconds / 1000
        if (sockets := table()) is None or (ready := _ready(sockets, wanted, seconds)) is None:
            return self._real.poll(milliseconds)
        return [
            (each, select.POLLIN * bool(events & READ) | select.POLLOUT * bool(events & WRITE))
            for each, events in ready.items()
        ]


def polling(real: Callable[[], Any]) -> Callable[[], Any]:
    return lambda: real() if table() is None else _Poll(real())


def _of_selector(real: Callable[..., Any]) -> Callable[..., Any]:
    def stand_in(selector: selectors.BaseSelector, timeout: float | None = None) -> Any:
        if (sockets := table()) is None:
            return real(selector, timeout)
        keys = {
            key.fileobj if isinstance(key.fileobj, socket.socket) else key.fd: key
            for key in selector.get_map().values()
        }
        if (ready := _ready(sockets, {each: key.events for each, key in keys.items()}, timeout)) is None:
            return real(selector, timeout)
        return [(keys[each], events) for each, events in ready.items()]

    return stand_in


def _refusing(name: str, real: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: real(*args, **kwargs) if table() is None else refuse(f"select.{name}()")


PATCHES = [
    *(
        Patch(cls, {"select": _of_selector(vars(cls)["select"])})
        for cls in vars(selectors).values()
        if isinstance(cls, type) and "select" in vars(cls) and not inspect.isabstract(cls)
    ),
    Patch(
        select,
        {name: _refusing(name, vars(select)[name]) for name in ("epoll", "kqueue") if name in vars(select)},
    ),
]
