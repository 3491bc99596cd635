"""Store what users would: `python -m tests.release.store FOLDER`, in a checkout of a release.

Files that the folder has already are left as they are.
"""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import cloudpickle

from nondet import nondet
from tests.release import programs


def without_checkout(pickled):
    """Errors carry their file's name. A mask of the same length keeps the pickle valid."""
    checkout = os.getcwd().encode()
    return pickled.replace(checkout, b"_" * len(checkout))


def positions(search):
    """Return the position after each solution, after the last, and at each of some limits on nodes."""
    found = []
    with search.run() as run:
        found += [run.position for _ in run]
        found.append(run.position)
    for nodes in (0, 4, 9):
        with search.limit(nodes=nodes, quiet=True).run() as run:
            run.count()
            found.append(run.position)
    return [[position, repr(search.after(position).all())] for position in found]


def schedules(program):
    solutions = nondet(program)().detailed().all()
    return [[path, value] for value, _, path in solutions[:: len(solutions) // 24 + 1]]


def as_json(rows_by_name):
    parts = [
        f'"{name}": [\n' + ",\n".join(map(json.dumps, rows)) + "\n]" for name, rows in rows_by_name.items()
    ]
    return ("{\n" + ",\n".join(parts) + "\n}\n").encode()


def files():
    """Give each file's name, and a function that makes its contents."""
    searches = dict(programs.SEARCHES)
    with suppress(ImportError):
        from tests.release import later_programs as later

        searches |= later.SEARCHES
        yield "positions.json", lambda: as_json({n: positions(s) for n, s in later.RESUMABLE.items()})
        of_all = later.OF_TASKS | later.OF_THREADS
        yield "schedules.json", lambda: as_json({n: schedules(p) for n, p in of_all.items()})
    for name, search in searches.items():
        yield (
            f"{name}.pickle",
            lambda search=search: without_checkout(cloudpickle.dumps(search.detailed().all())),
        )


if __name__ == "__main__":
    for name, make in files():
        if not (file := Path(sys.argv[1], name)).exists():
            file.write_bytes(make())
