"""Nondeterministic programming: say `yield choice(...)` and `yield fail`, and explore every branch."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from nondet.stored import install as _find_stored_names

_find_stored_names()

if TYPE_CHECKING:
    from nondet.api import *  # noqa: F403
else:
    # pytest imports this package for its plug-in in every run, so nothing loads until it is asked for.

    # A program needs only these. Any other name loads the rest, checking and testing too.
    _INSTRUCTIONS = "Nondet choice choose cost fail note pick record require visit".split()
    _HOMES = {"nondet": "nondet.search.program", **dict.fromkeys(_INSTRUCTIONS, "nondet.engine.instructions")}

    def _import(module):
        try:
            return import_module(module)
        except AttributeError as error:  # Python would take this to mean that nondet lacks the name.
            raise ImportError(f"a module that {module} needs has failed to load: {error}") from error

    def _load():
        api = _import("nondet.api")
        globals().update({name: getattr(api, name) for name in api.__all__}, __all__=api.__all__)

    def __getattr__(name):
        if name in _HOMES:
            return globals().setdefault(name, getattr(_import(_HOMES[name]), name))
        if name.isidentifier() and not name.startswith("_") and find_spec(f"nondet.{name}"):
            return _import(f"nondet.{name}")
        if name == "__all__" or not name.startswith("_"):
            _load()
        if name not in globals():
            raise AttributeError(f"module 'nondet' has no attribute {name!r}")
        return globals()[name]

    def __dir__():
        _load()
        return list(globals())
