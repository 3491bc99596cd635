"""Mistakes that Python lets pass while rules are stated, and that would give wrong solutions in silence.

Expressions tell `watcher` what the user's code does with them, and it finds look-ups with the help of `operands`.
`snapshots` keeps a rule's function as it was, and `symmetry` tests the claim that variables are interchangeable.
"""
