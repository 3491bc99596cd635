"""Pickle the solutions of `programs.SEARCHES`, with their paths and records, into the folder that is named."""

import os
import pickle
import sys
from pathlib import Path

import cloudpickle

from tests.release.programs import HOLD_BYTECODE, SEARCHES


def without_checkout(pickled):
    """Errors and closures carry their file's name. A mask of the same length keeps the pickle valid."""
    checkout = os.getcwd().encode()
    return pickled.replace(checkout, b"_" * len(checkout))


if __name__ == "__main__":
    for name, search in SEARCHES.items():
        pickler = cloudpickle if name in HOLD_BYTECODE else pickle
        pickled = pickler.dumps(search.detailed().all())
        Path(sys.argv[1], f"{name}.pickle").write_bytes(without_checkout(pickled))
