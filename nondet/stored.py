"""Let pickle find a class or function under the name that it had when a user stored it.

A stored path has its records, and a record may hold any object of the library. So whatever moves or is renamed
gets a row here, unless its old module still has it. `tests/release` opens what each release has stored.
"""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "checking.threads": "world.deadlock",
    "compiler.engine": "search.engines",
    "domains.alphabet": "domains.modelling.alphabet",
    "domains.expressions": "domains.modelling.expressions",
    "domains.expressions:element": "domains",
    "domains.expressions:maximum": "domains",
    "domains.expressions:minimum": "domains",
    "domains.labelling": "domains.solving",
    "domains.labelling:_State": "domains.propagation.migration:State",
    "domains.own_propagators": "domains.propagation.own_propagators",
    "domains.steps": "domains.propagation.stages",
    "domains.steps:Step": "domains.propagation.stages:Stage",
    "domains.variables": "domains",
    "domains.variables:Network": "domains.propagation.migration:Unneeded",
    "domains.variables:SETTLED": "domains.propagation.migration:Unneeded",
    "domains.variables:Variable": "domains.propagation.migration:Variable",
    "errors": "base.errors",
    "instructions": "engine.instructions",
    "locations": "base.locations",
    "passes": "strategies",
    "places:Place": "base.locations:Location",
    "positions": "strategies.positions",
    "program": "search.program",
    "run": "search.run",
    "run:Settings": "search.settings:StoredSettings",
    "settings": "search.settings",
    "settings:Settings": "search.settings:StoredSettings",
}
"""Where a module of `nondet`, or one name of it, is now."""


def _find(module: str, name: str) -> object:
    home = MOVED.get(f"{module}:{name}") or MOVED.get(module)
    if home is None or name.startswith("__"):
        raise AttributeError(f"module 'nondet.{module}' has no attribute {name!r}")
    new_module, _, new_name = home.partition(":")
    return getattr(import_module(f"nondet.{new_module}"), new_name or name)


class _OldModules:
    """An importer of the modules that are gone. Python asks it only after its own have found nothing."""

    _names = frozenset(f"nondet.{old.partition(':')[0]}" for old in MOVED)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self._names else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's usual module will do."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_find, module.__name__.removeprefix("nondet."))


def install() -> None:
    sys.meta_path.append(_OldModules())
