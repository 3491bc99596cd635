"""Rules as plain data, which both solvers take.

`expressions` has the variables and operators, and `rules` what is stated over them. `slips` and `late_binding`
catch the mistakes that Python lets pass. `flattening` turns arithmetic into the few primitives of `flat`.
"""
