"""Python's hooks: `sys.monitoring` where there is that, and a trace function on 3.11."""

import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from types import CodeType, FrameType
from typing import Any

from nondet.base.cpython import frames_of
from nondet.base.errors import misuse
from nondet.threads.bytecode.opcodes import Action
from nondet.threads.bytecode.scope import Role, Scope, Script
from nondet.threads.bytecode.watcher import Watcher
from nondet.threads.controlled import ControlledThread, running
from nondet.world.branch import Abort
from nondet.world.patching import Shared
from nondet.world.series import Series

_ENTERED = frozenset({Role.UNWATCHED, Role.UNREADABLE, Role.STANDARD})
_TOOLS = (4, 3, 5, 2, 1, 0)
"""The ids of `sys.monitoring`, those first that are meant for no debugger, coverage tool or profiler."""


def _deliver(thread: ControlledThread, event: Callable[..., None], *details: object) -> None:
    """Call the watcher. An error of its own must not reach the program, which might go on without it."""
    thread.in_library_code = True
    try:
        event(thread, *details)
    except Exception as error:
        thread.control.fail(error)
        raise Abort from None
    finally:
        thread.in_library_code = False


class TraceFunctions:
    """Sets a trace function in each thread. One that is there already, as for coverage, gets its events too."""

    def __init__(self) -> None:
        self.was_displaced = False
        self._tracers: dict[ControlledThread, _Tracer] = {}

    def install(self, watcher: Watcher, undo: ExitStack) -> None:
        self._watcher = watcher

    def enlist(self, thread: ControlledThread, frame: FrameType | None) -> None:
        """Trace the running thread, and its frames from this one outwards."""
        self._tracers[thread] = tracer = _Tracer(self._watcher, self._watcher.scope, thread)
        tracer.take_over(frame)
        thread.in_library_code = False

    def dismiss(self, thread: ControlledThread) -> None:
        thread.in_library_code = True
        self.was_displaced |= not self._tracers.pop(thread).hand_back() and not thread.aborts


class _Tracer:
    """The trace functions of one thread."""

    def __init__(self, watcher: Watcher, scope: Scope, thread: ControlledThread) -> None:
        self._watcher, self._scope, self._thread = watcher, scope, thread
        self._outer: Any = None
        self._own, self._is_done = self._on_call, False

    def take_over(self, frame: FrameType | None) -> None:
        """Get in front of whatever traces the thread, and these frames."""
        self._outer = sys.gettrace()
        self._thread.tracer = self._own if self._outer is None else None
        while frame is not None:
            if (script := self._scope.script(frame)).is_traced:
                frame.f_trace = self._for_frame(
                    frame, script, getattr(frame.f_trace, "theirs", frame.f_trace)
                )
            frame = frame.f_back
        sys.settrace(self._own)

    def hand_back(self) -> bool:
        """Return False if something else has taken over meanwhile."""
        was_in_place, self._is_done = sys.gettrace() is self._own, True
        sys.settrace(self._outer)
        self._thread.tracer = None
        for frame in frames_of(threading.get_ident()):
            if hasattr(frame.f_trace, "theirs"):
                frame.f_trace_opcodes, frame.f_trace_lines = False, True
                frame.f_trace = frame.f_trace.theirs  # type: ignore[union-attr]
        return was_in_place

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        if self._is_done:  # Something that had set this aside has put it back.
            sys.settrace(self._outer)
            return self._outer and self._outer(frame, event, argument)
        theirs = None
        if self._outer is not None:
            theirs = self._outer(frame, event, argument)
            self._stay_in_front(frame)
        if self._thread.in_library_code:
            return theirs
        script = self._scope.script(frame)
        if script.role in _ENTERED:
            _deliver(self._thread, self._watcher.entry, frame, script)
        if script.module == "bdb" and frame.f_code.co_name == "set_trace":
            return self._after_set_trace
        return self._for_frame(frame, script, theirs) if script.is_traced else theirs

    def _stay_in_front(self, frame: FrameType) -> None:
        """The C tracer of coverage.py puts itself back, and a debugger goes away when it is told to continue."""
        if (tracer := sys.gettrace()) is self._outer:
            sys.settrace(self._own)
        elif tracer is not self._own:
            self.take_over(frame)

    def _after_set_trace(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "return":
            self.take_over(frame.f_back)
        return self._after_set_trace

    def _for_frame(self, frame: FrameType, script: Script, theirs: Any) -> Any:
        watcher, thread, sites = self._watcher, self._thread, script.sites

        def on_event(frame: FrameType, event: str, argument: object) -> Any:
            if event == "opcode":
                if frame.f_lasti in sites and not thread.in_library_code:
                    _deliver(thread, watcher.instruction, frame, sites[frame.f_lasti])
                return None
            if theirs is not None:
                theirs(frame, event, argument)
                if not self._is_done:
                    self._stay_in_front(frame)
            if event == "return":
                frame.f_trace_opcodes, frame.f_trace_lines = False, True  # A generator may outlive the run.
                site = sites.get(frame.f_lasti)
                if (site is None or site.action is not Action.YIELD) and not thread.in_library_code:
                    _deliver(thread, watcher.exit, frame)
                frame.f_trace = None
            return None  # That leaves the frame's trace function as it is.

        on_event.theirs = theirs  # type: ignore[attr-defined]
        frame.f_trace_opcodes, frame.f_trace_lines = True, theirs is not None
        return on_event


class Monitoring:
    """Has Python report the start of every function, and the instructions of those that are traced."""

    was_displaced = _was_debugged = False

    def __init__(self) -> None:
        self.switched_on = Shared(self._switch_on)
        self._watcher: Any = None
        self._scope: Any = None
        self._monitoring: Any = vars(sys).get("monitoring")
        self._instrumented: dict[int, Script] = {}

    def _switch_on(self, undo: ExitStack) -> None:
        monitoring, events = self._monitoring, self._monitoring.events
        free = [tool for tool in _TOOLS if monitoring.get_tool(tool) is None]
        if not free:
            raise misuse("threads.run needs one of the tool ids of sys.monitoring, and all are in use")
        self._tool = tool = free[0]
        monitoring.use_tool_id(tool, "nondet")
        undo.callback(monitoring.free_tool_id, tool)
        callbacks = {
            **dict.fromkeys((events.PY_START, events.PY_RESUME, events.PY_THROW), self._on_start),
            **dict.fromkeys((events.PY_RETURN, events.PY_UNWIND), self._on_exit),
            events.INSTRUCTION: self._on_instruction,
            events.LINE: self._on_line,
        }
        for event, callback in callbacks.items():
            monitoring.register_callback(tool, event, callback)
            undo.callback(monitoring.register_callback, tool, event, None)
        # When the last tool turns off a line's event, as coverage.py and pdb do, Python skips that of the line's
        # first instruction. So keep the lines' events on.
        self._local_events = events.INSTRUCTION | events.PY_RETURN | events.LINE
        monitoring.set_events(tool, events.PY_START | events.PY_RESUME | events.PY_THROW | events.PY_UNWIND)
        undo.callback(self._forget_code)
        undo.callback(monitoring.set_events, tool, 0)

    def install(self, watcher: Watcher, undo: ExitStack) -> None:
        if watcher.scope is not self._scope:
            self._forget_code()
        self._watcher, self._scope, self._was_debugged = watcher, watcher.scope, False
        undo.callback(setattr, self, "_watcher", None)

    def _forget_code(self) -> None:
        while self._instrumented:
            self._monitoring.set_local_events(self._tool, self._instrumented.popitem()[1].code, 0)

    def enlist(self, thread: ControlledThread, frame: FrameType | None) -> None:
        """Watch the running thread, and its frames from this one outwards."""
        while frame is not None:
            self._instrument(self._scope.script(frame))
            frame = frame.f_back
        thread.in_library_code = False

    def dismiss(self, thread: ControlledThread) -> None:
        thread.in_library_code = True

    def _instrument(self, script: Script) -> None:
        if script.is_traced and id(code := script.code) not in self._instrumented:
            self._instrumented[id(code)] = script
            self._monitoring.set_local_events(self._tool, code, self._local_events)

    def _on_start(self, code: CodeType, offset: int, error: object = None) -> Any:
        if (thread := running.thread) is None or self._watcher is None:
            return None
        script = self._scope.script(frame := sys._getframe(1))
        if script.role is Role.OURS:
            return self._monitoring.DISABLE if error is None else None
        if thread.in_library_code:
            return None
        if script.role in _ENTERED:
            _deliver(thread, self._watcher.entry, frame, script)
        self._was_debugged |= script.module == "bdb"
        self._instrument(script)
        return None

    def _on_line(self, code: CodeType, line: int) -> None:
        """Before Python 3.14, a debugger that starts or stops takes the events of instructions away."""
        if self._was_debugged:
            self._monitoring.set_local_events(self._tool, code, 0)
            self._monitoring.set_local_events(self._tool, code, self._local_events)

    def _on_instruction(self, code: CodeType, offset: int) -> Any:
        if (site := self._instrumented[id(code)].sites.get(offset)) is None:
            return self._monitoring.DISABLE
        if (
            (thread := running.thread) is not None
            and not thread.in_library_code
            and self._watcher is not None
        ):
            _deliver(thread, self._watcher.instruction, sys._getframe(1), site)
        return None

    def _on_exit(self, code: CodeType, offset: int, value: object) -> None:
        if (
            (thread := running.thread) is not None
            and not thread.in_library_code
            and id(code) in self._instrumented
            and self._watcher is not None
        ):
            _deliver(thread, self._watcher.exit, sys._getframe(1))


_MONITORING = Monitoring()
"""There is one, since Python 3.12 loses events when two tools ask for those of one instruction."""


def hooks_for(series: Series) -> Monitoring | TraceFunctions:
    if not hasattr(sys, "monitoring"):
        return TraceFunctions()
    # Python instruments all code anew when the events change, so they stay on from branch to branch.
    series.keep(Monitoring, lambda undo: undo.enter_context(_MONITORING.switched_on))
    return _MONITORING
