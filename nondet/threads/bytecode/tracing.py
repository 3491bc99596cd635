"""Python's hooks: `sys.monitoring` where there is that, and a trace function on 3.11."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from types import CodeType, FrameType
from typing import Any

from nondet.base.errors import misuse
from nondet.threads.bytecode.opcodes import Action
from nondet.threads.bytecode.scope import Role, Scope
from nondet.threads.bytecode.watcher import Watcher
from nondet.threads.controlled import Abort, ControlledThread, call, running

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

    def __init__(self, watcher: Watcher, scope: Scope) -> None:
        self._watcher, self._scope = watcher, scope
        self.was_displaced = False

    def install(self, undo: ExitStack) -> None:
        pass

    def run(self, thread: ControlledThread, function: Callable[[], Any]) -> Any:
        outer: Any = sys.gettrace()

        def on_call(frame: FrameType, event: str, argument: object) -> Any:
            theirs = None
            if outer is not None:
                theirs = outer(frame, event, argument)
                sys.settrace(on_call)  # The C tracer of coverage.py puts itself back.
            return theirs if thread.in_library_code else self._enter(thread, frame, theirs)

        thread.tracer = on_call if outer is None else None
        sys.settrace(on_call)
        thread.in_library_code = False
        try:
            return call(function)
        finally:
            thread.in_library_code = True
            self.was_displaced |= sys.gettrace() is not on_call and not thread.aborts
            sys.settrace(outer)
            thread.tracer = None

    def _enter(self, thread: ControlledThread, frame: FrameType, theirs: Any) -> Any:
        watcher, script = self._watcher, self._scope.script(frame)
        if not script.is_traced:
            if script.role is not Role.OURS:
                _deliver(thread, watcher.entry, frame, script)
            return theirs
        sites = script.sites

        def on_event(frame: FrameType, event: str, argument: object) -> Any:
            if event == "opcode":
                if frame.f_lasti in sites:
                    _deliver(thread, watcher.instruction, frame, sites[frame.f_lasti])
                return on_event
            if theirs is not None:
                theirs(frame, event, argument)
            if event == "return":
                frame.f_trace_opcodes, frame.f_trace_lines = False, True  # A generator may outlive the run.
                if (site := sites.get(frame.f_lasti)) is None or site.action is not Action.YIELD:
                    _deliver(thread, watcher.exit, frame)
                frame.f_trace = None
                return None
            return on_event

        frame.f_trace_opcodes, frame.f_trace_lines = True, theirs is not None
        return on_event


class Monitoring:
    """Has Python report the start of every function, and the instructions of those that are traced."""

    was_displaced = False

    def __init__(self, watcher: Watcher, scope: Scope) -> None:
        self._watcher, self._scope = watcher, scope
        self._monitoring: Any = vars(sys)["monitoring"]
        self._instrumented: dict[int, CodeType] = {}

    def install(self, undo: ExitStack) -> None:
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
            events.LINE: lambda code, line: None,
        }
        for event, callback in callbacks.items():
            monitoring.register_callback(tool, event, callback)
            undo.callback(monitoring.register_callback, tool, event, None)
        self._local_events = events.INSTRUCTION | events.PY_RETURN
        if len(free) < len(_TOOLS):
            # When the last tool turns off a line's event, as coverage.py does, Python skips that of the line's
            # first instruction. So keep the lines' events on.
            self._local_events |= events.LINE
        monitoring.set_events(tool, events.PY_START | events.PY_RESUME | events.PY_THROW | events.PY_UNWIND)
        undo.callback(self._stop)

    def _stop(self) -> None:
        self._monitoring.set_events(self._tool, 0)
        for code in self._instrumented.values():
            self._monitoring.set_local_events(self._tool, code, 0)

    def run(self, thread: ControlledThread, function: Callable[[], Any]) -> Any:
        thread.in_library_code = False
        try:
            return call(function)
        finally:
            thread.in_library_code = True

    def _on_start(self, code: CodeType, offset: int, error: object = None) -> Any:
        if (thread := running.thread) is None:
            return None
        script = self._scope.script(frame := sys._getframe(1))
        if script.role is Role.OURS:
            return self._monitoring.DISABLE if error is None else None
        if thread.in_library_code:
            return None
        if not script.is_traced:
            _deliver(thread, self._watcher.entry, frame, script)
        elif id(code) not in self._instrumented:
            self._instrumented[id(code)] = code
            self._monitoring.set_local_events(self._tool, code, self._local_events)
        return None

    def _on_instruction(self, code: CodeType, offset: int) -> Any:
        if (site := self._scope[id(code)].sites.get(offset)) is None:
            return self._monitoring.DISABLE
        if (thread := running.thread) is not None and not thread.in_library_code:
            _deliver(thread, self._watcher.instruction, sys._getframe(1), site)
        return None

    def _on_exit(self, code: CodeType, offset: int, value: object) -> None:
        if (
            (thread := running.thread) is not None
            and not thread.in_library_code
            and id(code) in self._instrumented
        ):
            _deliver(thread, self._watcher.exit, sys._getframe(1))


Hooks = Monitoring if hasattr(sys, "monitoring") else TraceFunctions
