"""Put a branch's objects back as they were at a choice.

Before a search, `survey` decides whether barriers will see every change. It reads each function that can run,
and the data `outside` the program. `mutability` alone says what can change.

`state` restores objects from a `trail`, which either `mutators` or the differences from a `snapshot` have filled.
`hazards` watches for what that would mislead, and `solutions` copies what leaves the search.
"""
