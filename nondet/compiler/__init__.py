"""The compiled engine: resume a branch at its choice instead of replaying it.

`translation` writes a function for each of a program's `sites`, and `link` compiles them. Each choice becomes a
generator with a real `for` over its options, which delegates to the choices below it. So locals are restored by being
the arguments of those generators, and `restoring` has only objects to put back.

`engine` *lends* such a generator some options, through a `stack`, and it descends alone until a check is due or a new
choice needs a plug-in, a snapshot or a queue. Then the engine *settles*: it reads the generators' frames, and makes a
choice point of each. So a plain depth-first search makes almost none. `interpreter` carries out calls.

Correctness rests on these, and `tests/compiler/fuzz.py` compares the result with replay's on random programs:

1. `mutability` shows a class to be immutable or restorable, or else refuses it.
2. Barriers are trusted only in a *closed world*, in which `survey` has found all the reachable code and data on its
   list of what is understood. A barrier that meets anything unexpected *escapes*: it logs a copy of the whole state,
   and snapshots take over.
3. On `Unresumable`, replay does all that remains. A node that was half done is done again, with its ledger so far.
4. `crosscheck` compares samples of the restored state with a replay's.

What the passes assume of outer names is kept as `Facts`, and checked each time that compiled code is looked up.
"""
