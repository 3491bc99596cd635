"""`choose`, `require` and `fail`, within a thread under control."""

import sys
from functools import partial
from typing import Any, NoReturn

from nondet.base.errors import Failure
from nondet.threads.bytecode import objects
from nondet.threads.bytecode.watcher import Watcher
from nondet.threads.controlled import Strand
from nondet.threads.scheduler import Scheduler
from nondet.world.branch import Branch


class ThreadHost:
    """The `Host` of one thread, and its `Shield`. It keeps the engine's own code from being watched."""

    halted: Failure | None = None

    def __init__(self, branch: Branch, scheduler: Scheduler, watcher: Watcher, strand: Strand) -> None:
        self._branch, self._scheduler, self._watcher, self._strand = branch, scheduler, watcher, strand
        self.shield: Any = self
        self.chooser: Any = self._choose

    def _choose(self, options: Any, label: object = None) -> Any:
        strand, frame = self._strand, sys._getframe(2)
        was_inside, strand.is_inside = strand.is_inside, True
        try:
            if not was_inside:
                self._watcher.run_unseen(strand, frame, partial(objects.use, values=[options]))
            strand.has_progressed = True
            if not self._scheduler.is_over and not self._branch.is_halted:
                return self._branch.choose_for_program(options, label)
            if self.is_cleaning_up():
                for option in options:
                    return option
            self._watcher.abort(strand, frame)
        finally:
            strand.is_inside = was_inside

    def end(self, failure: Failure) -> NoReturn:
        strand = self._strand
        was_inside, strand.is_inside = strand.is_inside, True
        try:
            if self._scheduler.is_over or self._branch.is_halted:
                self._watcher.abort(strand, sys._getframe(2))
            self._scheduler.is_over = True
            strand.aborts += 1
            self._branch.end(failure)
        finally:
            strand.is_inside = was_inside

    def is_cleaning_up(self) -> bool:
        return sys.exception() is not None
