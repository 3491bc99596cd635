"""The controlled threads of a branch, from the first start to leaving nothing behind."""

import _thread
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

from nondet.base import frames
from nondet.base.errors import misuse
from nondet.base.interruptions import is_interruption
from nondet.base.locations import Location
from nondet.engine.instructions import current
from nondet.engine.plugins import Skipping
from nondet.threads import patches
from nondet.threads.bytecode.scope import Scope, scope_for, warn_unwatched
from nondet.threads.bytecode.tracing import hooks_for
from nondet.threads.bytecode.watcher import Watcher
from nondet.threads.controlled import (
    Caller,
    ControlledThread,
    For,
    Wait,
    as_library,
    caller_at,
    is_for_library,
    running,
)
from nondet.threads.footprints import WHOLE
from nondet.threads.pools import Pools
from nondet.threads.primitives import Primitives
from nondet.threads.report import Remark, Report
from nondet.threads.scheduler import Scheduler, last_steps
from nondet.threads.starts import starts
from nondet.threads.supervisor import Supervisor
from nondet.world.branch import Abort, Branch, running_loop
from nondet.world.deadlock import Deadlock
from nondet.world.leftovers import Touch
from nondet.world.world import world_of

_one_at_a_time = _thread.allocate_lock()
"""The patches and the hooks belong to the whole process."""
_SERVE_PROCESSES = ("multiprocessing.", "concurrent.futures.process", "loky.", "subprocess")
"""The threads of these modules only wait for other processes."""


class Execution:
    """Making one puts the patches in place, and `close` takes them away."""

    def __init__(self, branch: Branch, scope: Scope, home: Location, preemptions: int | None) -> None:
        if not frames.ARE_READABLE:
            raise misuse(
                f"nondet cannot control threads, since it cannot read the frames of Python {sys.version}"
            )
        branch.insist_on_replay()
        self.branch, self.world = branch, world_of(branch)
        if any(type(each) is str for each in scope.given):
            self.world.depart()
        self.world.start_clock()
        self.world.now()
        self.scheduler = scheduler = Scheduler(branch, self.world, self, home)
        scheduler.bound(preemptions)
        self.watcher = Watcher(scheduler, scope, patches.stand_in, home, self.world)
        self.watcher.tells_callers = branch.is_observed
        self._hooks = hooks_for(self.world.series)
        self._supervisor = supervisor = Supervisor(branch, scheduler, self, self._hooks, home)
        self.primitives = Primitives(scheduler, self.watcher, supervisor.adopt)
        self.pools = Pools(self.world, scheduler, self.primitives, supervisor.start_worker)
        self._home: ControlledThread | None = None
        self._line = home
        with ExitStack() as undo:
            undo.enter_context(_one_at_a_time)
            patches.install(undo)
            self._hooks.install(self.watcher, undo)
            undo.callback(self._end)
            self._undo = undo.pop_all()
        self.world.threads = self

    def fail(self, error: BaseException | None) -> None:
        self.scheduler.stop(error)

    # `Threads`

    def controls(self, frame: FrameType) -> bool:
        return caller_at(frame) is not None

    def sleep(self, seconds: float, frame: FrameType) -> None:
        if (caller := caller_at(frame)) is not None:
            as_library(caller.thread, self.primitives.sleep, caller, seconds)

    def note_reading(self) -> None:
        if (thread := running.thread) is not None:
            self.scheduler.note_reading(thread)

    def tell(self, text: str, location: Location) -> None:
        if not (scheduler := self.scheduler).is_over:
            thread = running.thread.number if running.thread and running_loop() else None
            scheduler.remarks.append(Remark(len(scheduler.steps), text, location, thread))

    # Running

    def run(self, functions: Sequence[Callable[[], Any]]) -> tuple[Any, ...]:
        """Run these as the only threads, while the calling one looks on."""
        __tracebackhide__ = True
        started = []
        try:
            started = self._supervisor.start(functions, None)
        except BaseException as error:
            self.scheduler.stop(error)
        self.close()
        return tuple(thread.result for thread in started)

    def run_beside(self, caller: Caller, functions: Sequence[Callable[[], Any]]) -> tuple[Any, ...]:
        """Run these for a thread that is under control itself, and wait for them and for those that they start."""
        __tracebackhide__ = True
        scheduler, started = self.scheduler, self._supervisor.start(functions, caller.thread)

        def family() -> list[ControlledThread]:
            found = [*started]
            for thread in scheduler.threads:
                found += [thread] * (thread.starter in found)
            return found

        done = Wait(lambda: scheduler.have_done(family()), lambda: "waits in threads.run", kind=For.THREAD)
        done.after = lambda: last_steps(family())
        self.primitives.step(caller, lambda footprint: None, done)
        failed = [thread for thread in scheduler.failed if thread in family()]
        scheduler.failed = [thread for thread in scheduler.failed if thread not in failed]
        if (chief := self.branch.chief_error(thread.error for thread in failed if thread.error)) is not None:
            raise chief
        return tuple(thread.result for thread in started)

    def enlist_home(self, frame: FrameType) -> None:
        """Put the running thread under control, from this frame outwards."""
        self._home = self._supervisor.enlist_home(self._undo)
        self._hooks.enlist(self._home, frame)

    # Ending

    def close(self, error: BaseException | None = None) -> None:
        """Let the threads finish, unless the home thread has raised this error. Raise what explains most."""
        __tracebackhide__ = True
        scheduler, supervisor = self.scheduler, self._supervisor
        with self._undo:
            if (home := self._home) is not None:
                home.breaker.close()
                self._hooks.dismiss(home)
                running.thread, home.is_finished = None, True
                scheduler.wind_up()
            if error is not None:
                scheduler.stop(error)
            if not scheduler.is_over:
                scheduler.pass_turn()
                supervisor.supervise()
            if not supervisor.lost and not (scheduler.stopped_by and is_interruption(scheduler.stopped_by)):
                scheduler.finish()
                self.pools.finish()
        for name in self.watcher.unreadable:
            warn_unwatched(name)
        if self._hooks.was_displaced:
            warn_unwatched("a thread whose trace function was replaced")
        errors = [*(thread.error for thread in scheduler.failed), scheduler.stopped_by, error]
        if scheduler.stopped_by is None or isinstance(scheduler.stopped_by, Deadlock):
            errors[:0] = self.world.take_unseen_errors(only_if_lost=scheduler.stopped_by is None)
        chief = self.branch.chief_error(each for each in errors if each and not isinstance(each, Abort))
        if chief is not None and chief is not error:
            context = chief.__context__
            try:
                raise chief
            finally:
                chief.__context__ = context  # How the home thread was stopped explains nothing.

    def _end(self) -> None:
        branch, scheduler = self.branch, self.scheduler
        self._supervisor.end()
        self.world.threads = None
        self.pools.forget_workers()
        if self.primitives.holds_locks():
            # Until the branch ends, the program may want to see that they are held.
            self.world.undo.callback(self.primitives.release_all)
        if branch.is_observed and branch.skipping is Skipping.NONE:  # In a whole tree this would be noise.
            for line in Report(scheduler, self._line).lines():
                branch.note_after_all(*line)
        if scheduler.places.caches:
            self.world.undo.callback(_empty_again, [*scheduler.places.caches.values()])
        if self.world.series.is_of_test:
            leftovers = self.world.series.leftovers
            if branch.is_repeating:
                leftovers.examine([*self._touches(only_writes=False)])
            leftovers.remember(self._touches(only_writes=True))
        scheduler.forget()

    def _touches(self, only_writes: bool) -> Iterator[Touch]:
        places = self.scheduler.places
        for step in self.scheduler.steps:
            for access in step.footprint.accesses:
                if (access.is_write or not only_writes) and (holder := places.holder(access)) is not None:
                    yield Touch(
                        holder, None if access.part is WHOLE else access.part, access.is_write, step.location
                    )


def _empty_again(caches: list[tuple[dict[Any, Any], set[Any]]]) -> None:
    """Take out of some `functools` caches what the branch has put in, so that each branch is their first user."""
    for cache, keys in caches:
        for key in cache.keys() - keys:
            del cache[key]


@contextmanager
def controlling(branch: Branch, home: Location) -> Iterator[None]:
    """Control the threads that a block starts, and the block itself from then on. They end with it."""
    __tracebackhide__ = True
    if running.thread is not None or (running.take_control is not None and running.host is current.host):
        yield
        return
    executions: list[Execution] = []

    def take_control(frame: FrameType) -> None:
        module, loop = str(frame.f_globals.get("__name__")), running_loop()
        is_real_loop = loop is not None and not type(loop).__module__.startswith("nondet.")
        if module == "multiprocessing.dummy":
            raise misuse(
                "the threads of multiprocessing's ThreadPool cannot be controlled: use a ThreadPoolExecutor"
            )
        world = world_of(branch)
        is_ours = current.host is branch.context and not branch.is_halted and world.threads is None
        if is_ours and not (is_real_loop or module.startswith(_SERVE_PROCESSES) or is_for_library(frame)):
            world.depart()
            executions.append(execution := Execution(branch, scope_for(world.watch), home, world.preemptions))
            execution.enlist_home(frame)

    outer = running.take_control, running.host
    running.take_control, running.host = take_control, current.host
    try:
        with starts:
            yield
    except BaseException as error:
        if executions:
            executions.pop().close(error)
        raise
    else:
        if executions:
            executions.pop().close()
    finally:
        running.take_control, running.host = outer
