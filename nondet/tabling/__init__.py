"""Tabling: search a call once, and let each caller choose among its results.

To an untabled program, a tabled call is a generator that has the call searched, chooses among its results, and pays
the cost. So no engine knows of tables.

- `calls` is that generator.
- `solver` searches calls with the replay engine, until their `tables` grow no more.
- `totals` then works out each result's least cost and its number of derivations.
- `shortcut` does plain recursion without cycles several times as fast, and leaves all else to the solver.
- `ways` adds the numbers of derivations up over a whole search.

`tests/tabling/oracle.py` compares the results with a fixed point that is worked out by hand.
"""
