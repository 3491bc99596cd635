"""Run the jobs of a `ThreadPoolExecutor`, with few schedules of its own.

The real pool's semaphore and queue race in thousands of ways, none of which changes what the jobs can do. So `submit`
and `shutdown` are one step each here. A job goes to a worker whose last result the submitter has seen, since that one
is sure to be free. Otherwise it gets a new worker, or joins the backlog once there are as many as the pool allows.
If the program can tell threads apart, as with a `threading.local`, each job is also tried on each other worker.

The real code runs where a stored path needs its steps, which is with `delays=0` and outside an event loop.
"""

import threading
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.thread import BrokenThreadPool
from contextvars import Context
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from nondet.base.locations import Location
from nondet.engine.plugins import Schedule, Skipping
from nondet.threads import futures
from nondet.threads.controlled import Caller, ControlledThread, For, Wait, as_step, call, running
from nondet.threads.footprints import WHOLE, Footprint
from nondet.threads.primitives import REAL, Primitives
from nondet.threads.scheduler import Scheduler, last_steps
from nondet.world.branch import Abort, running_loop
from nondet.world.hosts import Life, current_life
from nondet.world.ordered import OrderedSet
from nondet.world.world import World

_HEAD, _TAIL = "the next job", "the last job"


@dataclass(slots=True, eq=False)
class _Job:
    """A call that has been submitted."""

    future: futures.Future
    function: Callable[[], Any]
    step: int
    location: Location
    life: Life | None = field(default_factory=current_life.get)


@dataclass(slots=True, eq=False)
class _Worker:
    """A thread of a pool."""

    handed: deque[_Job]
    free_for: ControlledThread | None = None
    """The thread that has seen it end its last job."""
    thread: ControlledThread = field(init=False)

    def is_idle(self) -> bool:
        wait = self.thread.operation.wait
        return wait is not None and wait.kind is For.JOB and not wait.is_over()


@dataclass(eq=False)
class _Pool:
    """What stands for an executor's own queue and threads."""

    workers: list[_Worker] = field(default_factory=list)
    backlog: deque[_Job] = field(default_factory=deque)
    has_been_full: bool = False
    is_closed: bool = False
    broken_by: BaseException | None = None

    def free_for(self, thread: ControlledThread) -> _Worker | None:
        return next(
            (each for each in self.workers if each.free_for is thread and not self.has_been_full), None
        )


class Pools:
    """The pools that the threads of one run use."""

    def __init__(
        self,
        world: World,
        scheduler: Scheduler,
        primitives: Primitives,
        spawn: Callable[..., ControlledThread],
    ) -> None:
        self._world, self._scheduler, self._primitives, self._spawn = world, scheduler, primitives, spawn
        self._pools: dict[weakref.ref[ThreadPoolExecutor], _Pool | None] = {}
        """None for one that runs its real code. A `WeakKeyDictionary` would add a step when one dies."""
        self._untried: list[Callable[[], None]] = []

    def stands_for(self, executor: ThreadPoolExecutor) -> bool:
        if (key := weakref.ref(executor)) not in self._pools:
            is_real = not self._world.delays and running_loop() is None
            self._pools[key] = None if is_real else _Pool()
            if is_real:  # `shutdown` joins them in this set's order.
                executor._threads = OrderedSet(executor._threads)
        return self._pools[key] is not None

    def _pool_of(self, executor: ThreadPoolExecutor) -> _Pool:
        if not self._scheduler.is_over:
            self._world.depart()
        pool = self._pools[weakref.ref(executor)]
        assert pool is not None
        return pool

    def submit(
        self, caller: Caller, executor: Any, function: Any, /, *args: Any, **kwargs: Any
    ) -> Future[Any]:
        pool = self._pool_of(executor)
        other = self._other_worker(caller, pool, executor._max_workers)
        step = self._primitives.step(caller, lambda footprint: footprint.write(pool, _TAIL))
        if self._scheduler.is_over:
            raise Abort
        if pool.broken_by is not None:
            raise _broken(pool)
        if executor._shutdown:
            raise RuntimeError("cannot schedule new futures after shutdown")
        future = futures.track(Future(), self._world, futures.PoolFuture)
        job = _Job(
            future, partial(call, partial(function, *args, **kwargs)), step, caller.thread.operation.location
        )
        if (free := other if other and other.is_idle() else pool.free_for(caller.thread)) is not None:
            free.free_for = None
            free.handed.append(job)
        elif len(pool.workers) < executor._max_workers:
            name = f"{executor._thread_name_prefix}_{len(pool.workers)}"
            pool.workers.append(worker := _Worker(deque([job])))
            work = partial(self._work, pool, worker, _initializer_of(executor))
            # A pool may serve several hosts, so its workers belong to none.
            native = threading.Thread(name=name, daemon=False)
            worker.thread = Context().run(self._spawn, native, "worker", work, caller.thread)
        else:
            pool.has_been_full = True
            pool.backlog.append(job)
        return job.future

    def _other_worker(self, caller: Caller, pool: _Pool, most: int) -> _Worker | None:
        """Perhaps choose a worker that would not get the next job, and wait until it is idle."""
        usual = pool.free_for(caller.thread)
        others = [worker for worker in pool.workers if worker is not usual]
        if not others or self._scheduler.is_over or (usual is None and len(pool.workers) == most):
            return None
        options = [
            "the job takes the first worker",
            *(f"the job waits for {each.thread.name}" for each in others),
        ]
        branch, label = caller.thread.control.branch, Schedule(None, True, rare=len(others))
        if branch.skipping is Skipping.LAZILY:
            index, agenda = branch.choose_lazily(options, label, 0, [self._world.switches] * len(options))
            self._untried += [partial(agenda.add, rank) for rank in range(1, len(options)) if agenda]
        else:
            index = options.index(branch.choose(options, label))
        if not index:
            return None
        worker: _Worker = others[index - 1]
        idle = Wait(worker.is_idle, str, after=lambda: [worker.thread.last_step], ends_when_quiet=True)
        self._primitives.step(caller, lambda footprint: None, idle)
        return worker

    def finish(self) -> None:
        """Tell the search what else to try."""
        if self._scheduler.places.tells_threads_apart:
            for add in self._untried:
                add()

    def shutdown(
        self, caller: Caller, executor: Any, wait: bool = True, *, cancel_futures: bool = False
    ) -> Any:
        """Return what is left to do, which may call the program's code."""
        pool = self._pool_of(executor)
        self._primitives.step(
            caller, lambda footprint: footprint.write(pool, WHOLE if cancel_futures else _TAIL)
        )
        pool.is_closed = True
        REAL[ThreadPoolExecutor]["shutdown"](executor, wait=False)
        return partial(self._drain, pool, _take_all(pool) if cancel_futures else [], wait)

    def _drain(self, pool: _Pool, cancelled: list[_Job], wait: bool) -> None:
        for job in cancelled:
            job.future.cancel()
        threads = [worker.thread for worker in pool.workers]
        if wait:
            ended = Wait(
                lambda: all(thread.is_finished for thread in threads),
                lambda: "waits for the jobs of a pool",
                after=partial(last_steps, threads),
                kind=For.THREAD,
            )
            as_step(self._primitives.step, lambda footprint: None, ended)

    # Workers

    def _work(self, pool: _Pool, worker: _Worker, initialize: Callable[[], object]) -> None:
        try:
            call(initialize)
        except Exception as error:
            as_step(self._primitives.step, lambda footprint: footprint.write(pool))
            pool.broken_by = error
            for each in _take_all(pool):
                each.future.set_exception(_broken(pool))
            return
        while (job := as_step(self._take, pool, worker)) is not None:
            if job.life is not None:
                self._run_on_host(job, job.life)
            elif job.future.set_running_or_notify_cancel():
                _run(job)
            del job

    def _run_on_host(self, job: _Job, life: Life) -> None:
        """A crash ends the job, but not the worker."""
        thread = running.thread
        assert thread is not None
        if life.is_over:
            return
        thread.life = life
        life.on_crash(lambda: setattr(thread, "is_killed", thread.life is life or thread.is_killed))
        try:
            if job.future.set_running_or_notify_cancel():
                _run(job)
        except Abort:
            if self._scheduler.is_over or not thread.is_killed:
                raise
        thread.life, thread.is_killed, thread.aborts = None, False, 0

    def _take(self, caller: Caller, pool: _Pool, worker: _Worker) -> _Job | None:
        def touch(footprint: Footprint) -> None:
            if worker.handed:
                footprint.write(pool, id(worker))
            else:
                footprint.add(pool, _HEAD, bool(pool.backlog))

        has_work = Wait(lambda: bool(worker.handed or pool.backlog) or pool.is_closed, str, kind=For.JOB)
        # This step follows no other, since it could have taken an earlier job than the one that it finds.
        self._primitives.step(caller, touch, has_work)
        if self._scheduler.is_over or not (jobs := worker.handed or pool.backlog):
            return None
        job = jobs.popleft()
        job.future.on_seen = lambda: setattr(worker, "free_for", running.thread)
        caller.thread.origin = job.location
        current_life.set(job.life)
        self._primitives.step(
            caller, lambda footprint: None, Wait(lambda: True, str, after=lambda: [job.step])
        )
        return None if self._scheduler.is_over else job

    def forget_workers(self) -> None:
        """Tell each real pool that its workers are gone, so that it starts new ones if it gets more jobs."""
        gone = {thread.native for thread in self._scheduler.threads}
        executor: Any
        for executor in [reference() for reference in self._pools]:
            if executor is not None and not gone.isdisjoint(executor._threads):
                executor._threads -= gone
                while executor._idle_semaphore.acquire(blocking=False):
                    pass


def _run(job: _Job) -> None:
    try:
        result = job.function()
    except Abort:
        raise
    except BaseException as error:
        job.future.set_exception(error)
        del job  # The traceback must not keep the future alive.
    else:
        job.future.set_result(result)


def _take_all(pool: _Pool) -> list[_Job]:
    jobs: list[_Job] = []
    for waiting in (*(worker.handed for worker in pool.workers), pool.backlog):
        jobs += waiting
        waiting.clear()
    return jobs


def _initializer_of(executor: Any) -> Callable[[], object]:
    if hasattr(executor, "_create_worker_context"):  # This is Python 3.14's way.
        return partial(executor._create_worker_context().initialize)
    return partial(executor._initializer, *executor._initargs) if executor._initializer else lambda: None


def _broken(pool: _Pool) -> BrokenThreadPool:
    error = BrokenThreadPool("A thread initializer failed, the thread pool is not usable anymore")
    error.__cause__ = pool.broken_by
    return error
