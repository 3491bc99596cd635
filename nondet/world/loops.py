"""Break out of a loop that catches every exception, which no exception from within it can leave.

A trace function raises the exception as the loop goes round, outside its `try`, where Ctrl-C could strike
too. This is used only on code that has been seen to swallow the end of its branch.
"""

import sys
from collections.abc import Iterable
from contextlib import suppress
from types import FrameType
from typing import Any

from nondet.base.cpython import handler_lines
from nondet.base.errors import Failure
from nondet.base.locations import in_library, suspended_frames

_MOST_THROWS = 100


class _Trap:
    """The trace function of one frame."""

    def __init__(self, frame: FrameType, failure: BaseException, handled: BaseException | None) -> None:
        """`handled` is the exception that is being handled where the frame is not cleaning up."""
        self._line, self._failure, self._handled = frame.f_lineno, failure, handled
        self._sprung_in: FrameType | None = None

    def __call__(self, frame: FrameType, event: str, argument: object) -> "_Trap":
        if event == "line":
            previous, self._line = self._line, frame.f_lineno
            is_cleanup = sys.exception() is not self._handled or self._line in handler_lines(frame.f_code)
            if self._line <= previous and not is_cleanup:
                self._sprung_in, failure = frame, self._failure
                del self  # The traceback must not keep this trap alive.
                raise failure
        return self

    def __del__(self) -> None:
        """Python stops tracing and drops a trace function that raises. An outer loop needs a trap too."""
        if (frame := self._sprung_in) is not None:
            frame.f_trace = _Trap(frame, self._failure, self._handled)
            sys.settrace(_trace_nothing)


def _trace_nothing(frame: FrameType, event: str, argument: object) -> None:
    """Python calls a frame's own trace function only while the thread has one too."""


class LoopBreaker:
    """Sets traps in frames. `close` gives the thread's tracing back to any debugger or coverage tool."""

    def __init__(self) -> None:
        self._thread_tracer: Any = None
        self._frame_tracers: dict[FrameType, Any] = {}

    def trap(self, frames: Iterable[FrameType], failure: BaseException) -> None:
        """Have each frame raise the failure when it next goes back to an earlier line."""
        if not self._frame_tracers:
            self._thread_tracer = sys.gettrace()
        for frame in frames:
            if not in_library(frame.f_code.co_filename):
                self._frame_tracers.setdefault(frame, frame.f_trace)
                frame.f_trace, frame.f_trace_lines = _Trap(frame, failure, sys.exception()), True
        if self._frame_tracers:
            sys.settrace(_trace_nothing)

    def force_to_end(self, waiting: Any) -> None:
        """End a suspended generator or coroutine that has ignored a request to, and ignore what it raises."""
        for _ in range(_MOST_THROWS):
            if not (frames := list(suspended_frames(waiting))):
                return
            self.trap(frames, failure := Failure(None))
            with suppress(Failure, Exception, BaseExceptionGroup):
                waiting.throw(failure)

    def close(self) -> None:
        if self._frame_tracers:
            sys.settrace(self._thread_tracer)
            for frame, tracer in self._frame_tracers.items():
                frame.f_trace = tracer
            self._frame_tracers.clear()
