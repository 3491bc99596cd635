"""Rules as plain data, which both solvers take.

`expressions` and `functions` make expressions, and `rules` is what is stated over them. `slips` and `late_binding`
catch the mistakes that Python lets pass. `flattening` turns arithmetic into the few primitives of `flat`.
"""
