"""The compiled engine: resume a branch at its choice instead of replaying it.

Each generator function becomes one function for each of its `sites`, by these passes:

- `source` finds its syntax tree, and checks that it is the code that runs.
- `names` tells locals from cells, and finds what the outer names mean.
- `lower` makes each yield a statement, and gives loops a position that can be saved, through `views`.
- `barriers` makes each change to an object log how to undo it. `freshness` says where that can be simpler.
- `flow` finds the locals that each yield has to keep, and `continuations` the code that follows it.
- `codegen` writes the functions, and `link` compiles them.

Before a search, `survey` decides whether barriers will see every change. It reads the `effects` of each
function that can run, and the data `outside` the program. `mutability` alone says what can change.

`engine` drives those functions through a `stack`. It has `interpreter` for calls, `solutions`
for what leaves the search, and `net` to compare its work with replay's. `state` puts objects back, from a
`trail` that either `mutators` or the differences from a `snapshot` have filled. `hazards` watches for
what that would mislead.
"""
