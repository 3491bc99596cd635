"""The solver behind `optimize`.

`translation` states the rules to CP-SAT, over its `variables`. `attempts` solves them, and `clashes` says why not.
"""
