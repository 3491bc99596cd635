"""What a program means, and the seams by which everything else attaches to it.

- `instructions` is what a program yields, and `semantics` what each instruction does. `calls` and `cleanup` say how
  generators are driven and stopped.
- `interface` has the seams for engines and strategies, and `plugins` that for features. `points` is the tree that
  passes through them.
- `context` is the state of one iteration. `budget`, `bound`, `visits`, `records`, `streams` and `arguments` each
  own a part of it.
- `replay` is the engine that defines all answers.
"""
