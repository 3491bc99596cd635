"""One search on many processes.

`pieces` describes unexplored work as plain data, and `worker` explores one piece for a short time.
`coordinator` hands pieces out and puts the results in order, through an executor from `pools`.
`shipping` pickles what travels, and `digests` shows that two processes saw the same options.
"""
