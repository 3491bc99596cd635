"""What users call: the decorator, `Search` and `Run`."""

from nondet.search.search import Search, _NoTruthValue

__all__ = ["Search", "_NoTruthValue"]  # Stored paths look for both here.
