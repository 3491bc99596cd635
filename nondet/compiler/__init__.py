"""The compiled engine, which resumes a branch at its choice where replay would run the program again.

It takes a search over only if it can prove that nobody could tell. Where it cannot, it raises `Unproved`.

- `proof` finds all the code and data that a program can reach, and each place at which that code may change something.
- `writing` cuts the program into the pieces that lie between choices, and writes them out as Python.
- `runtime` has what that code calls, and `running` the engine that calls it.

Written code never reports an error of the program's. It hands the node back to replay, which meets the same one.
"""
