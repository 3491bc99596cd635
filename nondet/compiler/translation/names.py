"""What a function's names are: locals, cells that closures share, or outer names with a known meaning."""

import ast
import builtins
import collections
import copy
import itertools
import math
from collections.abc import Callable, Hashable
from functools import lru_cache
from inspect import CO_GENERATOR
from types import CodeType, FunctionType, ModuleType
from typing import Any, Generic, TypeAlias, TypeVar

from nondet.base.locations import Location
from nondet.compiler.translation import syntax
from nondet.compiler.translation.syntax import COMPREHENSIONS, FUNCTIONS, Unresumable
from nondet.engine import instructions

T = TypeVar("T")
V = TypeVar("V", bound=Hashable)

CONSUMERS = frozenset(
    "all any dict frozenset list max min next set sorted sum tuple Counter deque fsum prod".split()
)
"""Functions that are done with their first argument, an iterable, when they return."""
LAZY = frozenset("enumerate reversed zip".split())
COMBINATORS = frozenset("combinations combinations_with_replacement permutations product".split())
ITERATOR_MAKERS = (
    LAZY | COMBINATORS | set("accumulate chain count filter islice iter map pairwise zip_longest".split())
)
_INTROSPECTORS = frozenset("dir eval exec locals vars".split())
_OTHERS = "float int len range str super type deepcopy action choice choose cost fail note pick require visit".split()
_MEANINGS = {
    id(
        next(
            getattr(home, name)
            for home in (builtins, itertools, collections, math, copy, instructions)
            if hasattr(home, name)
        )
    ): name
    for name in (*CONSUMERS, *ITERATOR_MAKERS, *_INTROSPECTORS, *_OTHERS)
}
UNKNOWN = object()

Route: TypeAlias = tuple[str, ...]
"""An outer name and, if that is a module, a name within it."""


def resolve(function: FunctionType, route: Route) -> Any:
    name, free = route[0], function.__code__.co_freevars
    if function.__closure__ and name in free:
        try:
            value = function.__closure__[free.index(name)].cell_contents
        except ValueError:
            return UNKNOWN
    elif (value := function.__globals__.get(name, UNKNOWN)) is UNKNOWN:
        value = vars(builtins).get(name, UNKNOWN)
    if len(route) == 1:
        return value
    return vars(value).get(route[1], value) if _is_module(value) else value


def meaning_of(value: object) -> str | CodeType | None:
    """Return the name of a function that the compiler knows, or the code of a plain one."""
    known = _MEANINGS.get(id(value))
    if known is None and type(value) is FunctionType and not value.__code__.co_flags & CO_GENERATOR:
        return value.__code__
    return known


class Facts(dict[tuple[Any, Route], object]):
    """What the compiler has assumed of outer names: the answer of a test on the value at a route."""

    def hold(self, function: FunctionType) -> bool:
        for (test, route), answer in self.items():
            if test(resolve(function, route)) != answer:
                return False
        return True


class ByFacts(Generic[V, T]):
    """Keeps what was made of a function, for every function with the same code of which the same facts hold."""

    def __init__(self, make: Callable[[FunctionType, Facts, V], T]) -> None:
        self._make = make
        self._known: Callable[..., list[tuple[Facts, T]]] = lru_cache(maxsize=1024)(lambda *key: [])

    def get(self, function: FunctionType, variant: V) -> T:
        known = self._known(function.__code__, function.__code__.co_filename, variant)
        for facts, made in known:
            if facts.hold(function):
                return made
        made = self._make(function, facts := Facts(), variant)
        known.insert(0, (facts, made))
        del known[8:]
        return made


class Scope:
    """The names of a function, whose syntax tree is `tree`."""

    def __init__(
        self, tree: ast.FunctionDef, function: FunctionType, facts: Facts, is_root: bool = False
    ) -> None:
        """The closure of a root, the function that the search was made of, is no part of the program's state."""
        self.tree, self.function, self.facts, self.is_root = tree, function, facts, is_root
        self.parameters = syntax.parameters(tree.args)
        self.globals = syntax.declared(tree.body, ast.Global)
        self.nonlocals = syntax.declared(tree.body, ast.Nonlocal)
        self.locals = (syntax.binds(*tree.body) | set(self.parameters)) - self.globals - self.nonlocals
        everything = [node for statement in tree.body for node in syntax.walk(statement)]
        self._shadowed = self.locals | {name for node in everything if (name := syntax.bound_by(node))}
        self._shadowed |= {node.arg for node in everything if isinstance(node, ast.arg)}
        self.own = [node for statement in tree.body for node in syntax.walk_own(statement)]
        self.prompt: set[ast.AST] = set()
        """The generator expressions and lambdas that end with their statement."""
        self.offered: set[ast.AST] = set()
        """The generator expressions that are a choice's options."""
        for node in self.own:
            self._find_prompt(node)
        self.cells: set[str] = set()
        for node in self.own:
            lasting = isinstance(node, (*FUNCTIONS, ast.GeneratorExp)) and node not in self.prompt
            if lasting and (node not in self.offered or syntax.binds(node)):
                self.cells |= syntax.captures(node) & self.locals
            if lasting and isinstance(node, COMPREHENSIONS):
                self.cells |= syntax.binds(node) & self.locals
        self.walruses = {node.target.id for node in self.own if isinstance(node, ast.NamedExpr)}

    def _find_prompt(self, node: ast.AST) -> None:
        match node:
            case ast.Call(func, [only, *others], keywords) if not syntax.has_yield(*others, *keywords):
                joins = isinstance(func, ast.Attribute) and isinstance(func.value, ast.Constant)
                consumes = self.meaning(func) in (("next", "sum") if others else CONSUMERS)
                if isinstance(only, ast.GeneratorExp) and (joins or consumes):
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
                return (name,)
            case ast.Attribute(ast.Name() as module, name) if route := self.route_to(module):
                return (*route, name) if self._ask(_is_module, route) else None
        return None

    def _ask(self, test: Any, route: Route) -> Any:
        answer = test(resolve(self.function, route))
        if answer is not None and answer is not False:  # To know nothing is to assume nothing.
            self.facts[test, route] = answer
        return answer

    def meaning(self, node: ast.expr) -> Any:
        """Return `meaning_of` an outer name. A generated name means itself."""
        if isinstance(node, ast.Name) and node.id[0] == "$":
            return node.id
        route = self.route_to(node)
        return route and self._ask(meaning_of, route)

    def is_global(self, node: ast.expr) -> bool:
        """Tell a name from around the program, whose object must not be taken for a local's by being kept in one."""
        if not isinstance(node, ast.Name) or self.route_to(node) is None:
            return False
        return self.is_root or node.id not in self.function.__code__.co_freevars

    def is_stable(self, name: str) -> bool:
        """Tell whether a name keeps its binding throughout any one expression."""
        return name[0] == "$" or (
            name in self.locals and name not in self.cells and name not in self.walruses
        )

    def refuse(self, node: Any, reason: str, fix: str = "") -> Unresumable:
        return Unresumable(reason, Location(self.function.__code__.co_filename, node.lineno), fix)

    def check(self) -> None:
        """Refuse what would behave otherwise in generated code."""
        outer = self.globals | (self.nonlocals if self.is_root else set())
        loaded = {
            node.id for node in self.own if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        }
        for node in (node for statement in self.tree.body for node in syntax.walk(statement)):
            if isinstance(node, ast.ClassDef) or type(node).__name__ == "TypeAlias":
                raise self.refuse(
                    node, "the program defines a class or type", "Define it outside the program"
                )
        for node in self.own:
            if (name := syntax.bound_by(node)) in outer and name in loaded:
                reason = f"the program keeps state in {name!r}, which is not one of its locals"
                raise self.refuse(node, reason, "Make it a local")
            if isinstance(node, ast.Try) and any(map(_jumps_out, node.finalbody)):
                raise self.refuse(node, "a finally block ends with return, break or continue")
            if isinstance(node, ast.Call) and (name := self.meaning(node.func)) in _INTROSPECTORS:
                if name in ("eval", "exec") or not node.args:
                    raise self.refuse(node, f"{name}() sees the program's locals")


def _jumps_out(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Return | ast.Break | ast.Continue) for node in syntax.walk_own(statement))


def _is_module(value: object) -> bool:
    return issubclass(type(value), ModuleType)
