"""What depends on which thread runs a job, and on which threads are alive."""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

from nondet import nondet, threads


def outcomes(function):
    return set(nondet(lambda: threads.run(function)[0])())


def test_a_job_may_get_a_worker_that_has_run_another():
    def main():
        def job():
            local.jobs = getattr(local, "jobs", 0) + 1
            return local.jobs

        local = threading.local()
        with ThreadPoolExecutor(3) as pool:
            return tuple([each.result() for each in [pool.submit(job) for _ in range(3)]])

    assert outcomes(main) == {(1, 1, 1), (1, 1, 2), (1, 2, 1), (1, 2, 3)}


def test_a_job_may_get_any_idle_worker():
    def main():
        barrier = threading.Barrier(2)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda _: barrier.wait(), range(2)))
            return pool.submit(threading.get_ident).result() == pool.submit(threading.get_ident).result()

    assert outcomes(main) == {True, False}


def test_a_thread_may_have_ended_before_it_is_counted():
    def main():
        before = threading.active_count()
        threading.Thread(target=int).start()
        return threading.active_count() - before

    assert outcomes(main) == {0, 1}


def test_setdefault_on_weak_values_is_not_atomic():
    def main():
        known = weakref.WeakValueDictionary()
        one, other = threads.run(*[lambda: known.setdefault(1, set())] * 2)
        return one is other

    assert outcomes(main) == {True, False}
