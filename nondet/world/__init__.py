"""The world of one branch, which tests, tasks and threads share.

`world` has what lasts as long as the branch: the `clock`, the pending `events`, the delays that are left, and what
undoes the `patching`. `timekeeping` shows that clock to the program. `deadlock` is the report when nothing can happen.
`branch` is the engine as a scheduler sees it, and `departures` protects stored paths. `agendas` has the options that
are still to try, `series` what a test keeps between branches, and `leftovers` names state that leaks between branches.
"""
