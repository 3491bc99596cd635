"""The compiled engine: resume a branch at its choice instead of replaying it.

`translation` writes a function for each of a program's `sites`, and `link` compiles them. `engine` drives those
functions through a `stack`, and has `interpreter` for calls. `restoring` puts objects back between nodes, and
`crosscheck` compares samples of its work with replay's.
"""
