"""Tabling: search a call once, and let each caller choose among its results.

- `calls` is what a tabled program does when it is called.
- `solver` searches calls with the replay engine, until their `tables` grow no more.
- `totals` then works out each result's least cost and its number of derivations.
- `shortcut` does plain recursion without cycles several times as fast, and leaves all else to the solver.
- `ways` adds the numbers of derivations up over a whole search.
"""
