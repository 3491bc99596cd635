"""Bring an exception back from a worker, whether or not it can be pickled."""

import traceback
from contextlib import suppress
from typing import NamedTuple

from nondet.base.errors import NondetError, UsageError
from nondet.search.parallel.shipping import Definitions, pack, unpack


class RemoteTraceback(Exception):
    """Where in a worker an exception was raised."""


class ShippedError(NamedTuple):
    """An exception in a form that always arrives."""

    whole: bytes | None
    cls: bytes | None
    name: str
    message: str
    notes: list[str]
    traceback: str

    @staticmethod
    def of(error: BaseException, known: Definitions) -> "ShippedError":
        def packed(value: object) -> bytes | None:
            try:
                return pack(value, "an exception", known)
            except UsageError:
                return None

        text = "".join(traceback.format_exception(error))
        notes = list(getattr(error, "__notes__", ()))
        return ShippedError(
            packed(error), packed(type(error)), type(error).__name__, _words(error), notes, text
        )

    def rebuilt(self, known: Definitions) -> BaseException:
        """Return the exception; failing that, one of its class with its message; failing that, a stand-in."""
        error = self._revived(self.whole, known)
        if error is None:
            error = self._revived(self.cls, known)
        if error is None:
            error = NondetError(f"a worker raised {self.name}: {self.message}")
        error.__notes__ = self.notes
        error.__cause__ = RemoteTraceback(f"in a worker:\n\n{self.traceback}")
        return error

    def _revived(self, packed: bytes | None, known: Definitions) -> BaseException | None:
        """Return an exception with the right message from a pickled one or its class, if that can be done."""
        with suppress(Exception):
            made = unpack(packed or b"", "an exception", known)
            if isinstance(made, type):
                made = made.__new__(made)  # type: ignore[call-overload]
                made.args = (self.message,)
            if isinstance(made, BaseException) and _words(made) == self.message:
                return made
        return None


def _words(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(no message)"
