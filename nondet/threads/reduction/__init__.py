"""Skip the schedules that differ from another only in the order of independent steps.

Two threads of ten steps have 184,756 schedules, but swapping two neighbouring steps changes nothing unless their
footprints conflict. So it is enough to run one schedule of each class that such swaps connect. Which steps conflict
is known only once they have run, so the reduction is dynamic: a choice first tries one thread, and after each run
`races` finds the pairs of conflicting steps that could have come the other way round, and adds a thread to the
earlier choice. `sleep_sets` keeps the search from reaching one class by two ways. `delays` finds the races that
need time to pass.

Adding options to a choice above the running one needs a depth-first search. Under other strategies only the sleep
sets apply, which depend on the path alone, and a branch that takes a sleeping thread fails.

The invariant is that the reduction only skips options: every thread that can run is always listed. So a path means
the same with and without it, and is replayed without. It is sound as long as no footprint is too small. One that
is too large only costs schedules. `tests/threads/oracle.py` compares the outcomes with those of every order.
"""
