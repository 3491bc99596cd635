"""The solver behind `solve`.

`building` makes a `network` of propagators over `stores`. `branching` says what to choose, and `nodes` holds the
domains after each choice. A domain is an integer with a bit for each of the model's values, and an attribute is a
set of masks on its owner's domain.
"""
