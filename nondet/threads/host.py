"""`choose`, `require` and `fail`, within a thread under control."""

import sys
from functools import partial
from typing import Any, NoReturn

from nondet.base.errors import Failure
from nondet.threads.bytecode import objects
from nondet.threads.bytecode.watcher import Watcher
from nondet.threads.controlled import ControlledThread
from nondet.threads.scheduler import Scheduler
from nondet.world.branch import Branch


class ThreadHost:
    """The `Host` of one thread, and its `Shield`. It keeps the engine's own code from being watched."""

    halted: Failure | None = None

    def __init__(
        self, branch: Branch, scheduler: Scheduler, watcher: Watcher, thread: ControlledThread
    ) -> None:
        self._branch, self._scheduler, self._watcher, self._thread = branch, scheduler, watcher, thread
        self.shield: Any = self
        self.engine = self

    def choose(self, options: Any, label: object = None) -> Any:
        thread, frame = self._thread, sys._getframe(2)
        was_in_library, thread.in_library_code = thread.in_library_code, True
        try:
            if not was_in_library:
                self._watcher.run_unseen(thread, frame, partial(objects.use, values=[options]))
            thread.has_progressed = True
            if not self._scheduler.is_over and not self._branch.is_halted:
                return self._branch.choose_for_program(options, label)
            if self.is_cleaning_up():
                for option in options:
                    return option
            self._watcher.abort(thread, frame)
        finally:
            thread.in_library_code = was_in_library

    def end(self, failure: Failure) -> NoReturn:
        thread = self._thread
        was_in_library, thread.in_library_code = thread.in_library_code, True
        try:
            if self._scheduler.is_over or self._branch.is_halted:
                self._watcher.abort(thread, sys._getframe(2))
            self._scheduler.is_over = True
            thread.aborts += 1
            self._branch.end(failure)
        finally:
            thread.in_library_code = was_in_library

    def is_cleaning_up(self) -> bool:
        return sys.exception() is not None
