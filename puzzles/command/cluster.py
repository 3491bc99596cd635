"""The connection that `--scheduler` asks for."""

import importlib
from typing import Any

from nondet import UsageError


def connect(address: str) -> Any:
    """Return a Dask client, which is a context manager."""
    try:
        distributed = importlib.import_module("distributed")
    except ImportError:
        raise UsageError("--scheduler needs Dask: in the checkout, run pip install '.[dask]'") from None
    if not address.strip():  # Dask would start a cluster of its own
        raise UsageError("--scheduler needs an address, such as tcp://127.0.0.1:8786")
    try:
        return distributed.Client(address, timeout=10, set_as_default=False)
    except Exception as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
