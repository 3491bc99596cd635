"""One search on many processes.

- `pieces` describes unexplored work as plain data, and `tasks` the messages that carry it.
- `worker` explores one piece for a short time. `guide` leads it down to that piece.
- `coordinator` hands pieces out, and `agenda` puts their results in order.
- Tasks run in `pools` that are the caller's, in `processes` of our own, or on a `dask` cluster.
- `job`, `shipping` and `exceptions` pickle what travels, and `digests` shows that two processes saw the same options.
"""
