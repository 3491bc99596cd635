"""Run ordinary threaded code, one thread at a time, in every order that matters.

A thread *announces* an operation, with its *footprint* of reads and writes, and waits for its turn. A *step* is that
operation and the private work up to the next. Correctness rests on two things. No access is missed: `bytecode` sees
each instruction of watched code, and counts what it does not know as writing all that it can reach. And every lock
is controlled: `patches` replaces the methods in the C classes themselves, so it does not matter when a lock was made.

| File | Job |
| --- | --- |
| `runner`, `starts`, `execution` | `run`; the other ways to start a thread; the parts put together |
| `supervisor`, `carriers` | starting, supervising and ending the real threads; using them again |
| `scheduler`, `controlled`, `holds` | who has the turn; a thread, and what it is about to do; delays |
| `footprints`, `reduction` | what a step touches; which turns are worth trying |
| `primitives`, `patches` | locks, queues, threads and sleeps under control; putting those in place |
| `pools`, `futures` | a `ThreadPoolExecutor`; the errors of its jobs |
| `host`, `outsiders`, `sources` | `choose` within a thread; threads that are not under control; whose code is whose |
| `linearizability`, `histories` | `linearizable`; the verdict on its calls, which `aio` shares |
| `report` | the turns of a run, for a reader |
"""

from nondet.threads.linearizability import linearizable
from nondet.threads.runner import run

__all__ = ["linearizable", "run"]
