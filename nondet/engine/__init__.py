"""Engines run a program's branches.

- `interface` is what the layers above know of an engine, and `points` the tree that passes through it.
- `context` is the state of one iteration. `budget`, `bound`, `visits`, `streams` and `arguments` each own a part.
- `semantics` says what each instruction means, and `calls` and `cleanup` how generators are driven and stopped.
- `replay` is the engine that defines all answers. `reread` and `repetition` check that a run repeats the last.
"""
