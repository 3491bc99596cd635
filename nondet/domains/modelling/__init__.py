"""Rules as plain data, which both solvers take.

`expressions` and `functions` make expressions, and `rules` is what is stated over them. `flattening` turns
arithmetic into the few primitives of `flat`.
"""
