"""Run ordinary threaded code, one thread at a time, in every order that matters.

| File | Job |
| --- | --- |
| `runner`, `supervisor` | `run`; starting, supervising and ending the real threads |
| `scheduler`, `threads` | who has the turn, and the clock; a thread, and what it is about to do |
| `reduction`, `races` | which turns are worth trying; which steps of a run could have gone the other way |
| `watcher`, `tracing`, `scope` | turns instructions into switch points; Python's hooks; which code is watched |
| `opcodes`, `frames`, `effects` | the instructions that touch shared state; their operands; what they do to those |
| `footprints`, `objects`, `calls` | what a step touches; what C code does to an object; what a call does |
| `primitives`, `patches` | locks, queues, threads and time under control; putting those in place |
| `pools`, `host` | what a `ThreadPoolExecutor` needs; `choose` and `require` within a thread |
| `report` | the turns of a run, for a reader |
"""

from nondet.threads.runner import run

__all__ = ["run"]
