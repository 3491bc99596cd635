"""Read what a thread is about to do from its running code. This is the part that depends on CPython's version.

- `tracing` sets Python's hooks, for the code that `scope` says is watched.
- `opcodes` knows the instructions that may touch shared state, and `base.frames` reads their operands.
- `effects` says what an instruction does to those, `calls` what a call does, and `objects` what C code does.
- `watcher` turns all that into switch points.
"""
