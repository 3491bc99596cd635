"""One search on many processes.

A *piece* is a paused depth-first search as data: a range of ranks at each level of one path. A task replays that
path, explores for a short time, and returns its solutions and one piece for the rest. Nobody knows beforehand where
the work lies, so the coordinator splits pieces at their shallowest spare level whenever a worker would be idle. It
keeps the stretches of the search in order, and holds back those with too many solutions waiting before them.

A task has no effect but its result, so it can run again if its worker dies. A rank means nothing unless all workers
put the same option there, so each task sends digests of the options on its path, which must agree.

- `pieces` and `tasks` are the data and the messages that carry it.
- `worker` explores one piece, and `guide` leads it down there.
- `coordinator` hands pieces out, and `agenda` puts their results in order.
- Tasks run in `pools` that are the caller's, in `processes` of our own, or on a `dask` cluster.
- `job`, `shipping` and `exceptions` pickle what travels.
"""
