"""Turn a generator function into one function for each of its sites, by these passes:

- `source` finds its syntax tree, and checks that it is the code that runs.
- `names` tells locals from cells, and finds what the outer names mean. `effects` says what a function does.
- `lower` makes each yield a statement, and gives loops a position that can be saved, through `views`.
- `barriers` makes each change to an object log how to undo it. `freshness` says where that can be simpler.
- `flow` finds the locals that each yield has to keep, and `continuations` the code that follows it.
- `codegen` writes the functions.
"""
