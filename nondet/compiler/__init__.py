"""The compiled engine: resume a branch at its choice instead of replaying it.

The passes, in order:

- `source` finds a generator function's syntax tree, and checks that it is the code that runs.
- `names` tells locals from cells, and finds what the outer names mean.
- `lower` makes each yield a statement, and gives loops a position that can be saved.
- `uses` sees what is done with each container, and `kinds` proves which locals need no snapshot.
- `flow` finds the locals that each yield has to keep.
- `split` writes one resume function for each yield.
- `link` compiles the result and caches it.

`engine` drives those functions. It has `interpreter` for calls, `snapshot`, `savers` and `outside` for
putting state back, and `views` for loops.
"""
