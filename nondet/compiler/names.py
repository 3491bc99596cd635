"""What a function's names are: locals, cells that closures share, or outer names with a known meaning."""

import ast
import builtins
import itertools
from functools import lru_cache
from inspect import CO_GENERATOR
from types import CodeType, FunctionType, ModuleType
from typing import Any

from nondet import instructions
from nondet.compiler import syntax
from nondet.compiler.syntax import COMPREHENSIONS, FUNCTIONS, Unresumable
from nondet.locations import Location
from nondet.plain import ATOMS

CONSUMERS = frozenset("all any dict frozenset list max min set sorted sum tuple".split())
"""Built-in functions that are done with their one iterable when they return."""
LAZY = frozenset("enumerate reversed zip".split())
INTROSPECTORS = frozenset("dir eval exec locals vars".split())
COMBINATORS = frozenset("combinations combinations_with_replacement permutations product".split())
_OTHERS = "abs bool chr divmod enumerate float int isinstance len ord range repr reversed round str super zip"
_MEANINGS = {
    id(getattr(module, name)): name
    for module, names in [
        (builtins, [*CONSUMERS, *INTROSPECTORS, *_OTHERS.split()]),
        (itertools, [*COMBINATORS]),
        (instructions, "choice choose cost fail note pick require visit".split()),
    ]
    for name in names
}
MAX_LEVEL = 6
_UNKNOWN = object()

Route = tuple[str, ...]
"""A name, then names within the module or function that it stands for."""


def resolve(function: FunctionType, route: Route) -> Any:
    value: Any = function
    for name in route:
        if type(value) is not FunctionType:
            value = vars(value).get(name, _UNKNOWN) if isinstance(value, ModuleType) else _UNKNOWN
        elif value.__closure__ and name in (free := value.__code__.co_freevars):
            try:
                value = value.__closure__[free.index(name)].cell_contents
            except ValueError:
                return _UNKNOWN
        elif (found := value.__globals__.get(name, _UNKNOWN)) is not _UNKNOWN:
            value = found
        else:
            value = vars(builtins).get(name, _UNKNOWN)
    return value


def meaning_of(value: object) -> str | CodeType | None:
    """Return the name of a function that the compiler knows, or the code of a plain one."""
    known = _MEANINGS.get(id(value))
    if known is None and type(value) is FunctionType and not value.__code__.co_flags & CO_GENERATOR:
        return value.__code__
    return known


def level_of(value: Any, room: int = MAX_LEVEL) -> int | None:
    """Return how deep mutable containers nest in built-in data: 0 if it is immutable. None for the rest."""
    cls: Any = type(value)
    if cls in ATOMS:
        return 0
    immutable = _is_immutable(cls)
    if not room or not (immutable or cls in (list, set, dict)):
        return None
    deepest = 0
    parts = [*value, *value.values()] if cls is dict else value
    if not ATOMS.issuperset(map(type, parts)):
        for part in parts:
            if (level := level_of(part, room - 1)) is None:
                return None
            deepest = max(deepest, level)
    return 0 if immutable and not deepest else deepest + 1


_NAMEDTUPLE_METHODS = frozenset({"__new__", "__repr__", "__getnewargs__", "__replace__", "__class_getitem__"})


def quick_level(value: Any, room: int = 2) -> int | None:
    """Return 0 if a value is seen at a glance to have that level. Each call of a helper asks this."""
    cls: Any = type(value)
    if cls in ATOMS:
        return 0
    if not (room and (cls is tuple or _is_immutable(cls)) and len(value) <= 32):
        return None
    for part in value:
        if type(part) not in ATOMS and quick_level(part, room - 1) is None:
            return None
    return 0


@lru_cache(maxsize=256)
def _is_immutable(cls: Any) -> bool:
    """Tell a tuple, a frozenset, or a named tuple with no operators of its own."""
    if cls is tuple or cls is frozenset:
        return True
    if cls.__bases__ != (tuple,) or cls.__dictoffset__:
        return False
    return not any(
        n[:2] == "__" and callable(v) and n not in _NAMEDTUPLE_METHODS for n, v in vars(cls).items()
    )


def data_of(value: Any) -> int | None:
    """Return 0 or 1 as `level_of` does, for data that is quick to look at before each search."""
    if isinstance(value, tuple | frozenset | list):
        if len(value) > 256 and not ATOMS.issuperset(map(type, value)):
            return None
    elif type(value) not in ATOMS:
        return None
    level = level_of(value, 3)
    return level if level in (0, 1) else None


class Facts(dict[tuple[Any, Route], object]):
    """What the compiler has assumed of outer names: the answer of a test on the value at a route."""

    def hold(self, function: FunctionType) -> bool:
        for (test, route), answer in self.items():
            if test(resolve(function, route)) != answer:
                return False
        return True


class Scope:
    """The names of `tree`, which defines the function that `route` leads to from `function`."""

    def __init__(
        self, tree: ast.FunctionDef, function: FunctionType, facts: Facts, route: Route = ()
    ) -> None:
        self.tree, self.function, self.facts, self.route = tree, function, facts, route
        self.parameters = syntax.parameters(tree.args)
        self.globals = syntax.declared(tree.body, ast.Global)
        self.nonlocals = syntax.declared(tree.body, ast.Nonlocal)
        self.locals = (syntax.binds(*tree.body) | set(self.parameters)) - self.globals - self.nonlocals
        everything = [node for statement in tree.body for node in ast.walk(statement)]
        self._shadowed = self.locals | {name for node in everything if (name := syntax.bound_by(node))}
        self._shadowed |= {node.arg for node in everything if isinstance(node, ast.arg)}
        self.own = [node for statement in tree.body for node in syntax.walk_own(statement)]
        self.prompt: set[ast.AST] = set()  # generator expressions and lambdas that end with their statement
        self.offered: set[ast.AST] = set()  # generator expressions that are a choice's options
        for node in self.own:
            self._find_prompt(node)
        self.cells: set[str] = set()
        for node in self.own:
            lasting = isinstance(node, (*FUNCTIONS, ast.GeneratorExp)) and node not in self.prompt
            if lasting and node not in self.offered:
                self.cells |= syntax.captures(node) & self.locals
            if lasting and isinstance(node, COMPREHENSIONS):
                self.cells |= syntax.binds(node) & self.locals
        self.walruses = {node.target.id for node in self.own if isinstance(node, ast.NamedExpr)}

    def _find_prompt(self, node: ast.AST) -> None:
        match node:
            case ast.Call(func, [only], keywords) if not syntax.has_yield(*keywords):
                joins = isinstance(func, ast.Attribute) and isinstance(func.value, ast.Constant)
                if isinstance(only, ast.GeneratorExp) and (joins or self.meaning(func) in CONSUMERS):
                    self.prompt.add(only)
                if keywords and self.meaning(func) in ("max", "min", "sorted"):
                    self.prompt.update(
                        k.value for k in keywords if k.arg == "key" and isinstance(k.value, ast.Lambda)
                    )
            case ast.Yield(ast.Call(func, [ast.GeneratorExp() as only], [])) | ast.YieldFrom(
                ast.Call(func, [ast.GeneratorExp() as only], [])
            ) if self.meaning(func) == "choice":
                self.offered.add(only)

    def route_to(self, node: ast.expr) -> Route | None:
        match node:
            case ast.Name(name) if name not in self._shadowed and name[0] != "$" and name[:2] != "__":
                return (*self.route, name)
            case ast.Attribute(ast.Name() as module, name) if route := self.route_to(module):
                return (*route, name) if self._ask(_is_module, route) else None
        return None

    def _ask(self, test: Any, route: Route) -> Any:
        answer = test(resolve(self.function, route))
        if answer is not None and answer is not False:  # knowing nothing assumes nothing
            self.facts[test, route] = answer
        return answer

    def meaning(self, node: ast.expr) -> Any:
        """Return `meaning_of` an outer name. A generated name means itself."""
        if isinstance(node, ast.Name) and node.id[0] == "$":
            return node.id
        route = self.route_to(node)
        return route and self._ask(meaning_of, route)

    def data(self, node: ast.Name, is_root: bool) -> int | None:
        """Return `data_of` an outer name. A helper's free variables may be its caller's state."""
        route = self.route_to(node)
        if route is None or (not is_root and node.id in self.function.__code__.co_freevars):
            return None
        level: int | None = self._ask(data_of, route)
        return level

    def is_stable(self, name: str) -> bool:
        """Tell whether a name keeps its binding throughout any one expression."""
        return name[0] == "$" or (
            name in self.locals and name not in self.cells and name not in self.walruses
        )

    def refuse(self, node: Any, reason: str) -> Unresumable:
        return Unresumable(reason, Location(self.function.__code__.co_filename, node.lineno))

    def check(self, is_root: bool) -> None:
        """Refuse what would behave otherwise in resume functions."""
        outer = self.globals | (self.nonlocals if is_root else set())
        loaded = {
            node.id for node in self.own if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        }
        for node in (node for statement in self.tree.body for node in ast.walk(statement)):
            if isinstance(node, ast.ClassDef) or type(node).__name__ == "TypeAlias":
                raise self.refuse(node, "the program defines a class or type")
        for node in self.own:
            if isinstance(node, ast.Assign) and (state := syntax.binds(*node.targets) & outer & loaded):
                raise self.refuse(
                    node, f"the program keeps state in {min(state)!r}, which is not one of its locals"
                )
            if isinstance(node, ast.Call) and (name := self.meaning(node.func)) in INTROSPECTORS:
                if name in ("eval", "exec") or not node.args:
                    raise self.refuse(node, f"{name}() sees the program's locals")


def _is_module(value: object) -> bool:
    return isinstance(value, ModuleType)
