"""What one function does, as far as its own source shows: what it names, how, and whether it changes anything."""

import ast
import enum
from collections import Counter, deque
from dataclasses import dataclass, field
from types import FunctionType

from nondet.base.classes import READING_METHODS
from nondet.compiler.translation import source, syntax
from nondet.compiler.translation.freshness import INITIALISERS, Freshness, Made, made_by
from nondet.compiler.translation.names import CONSUMERS, ITERATOR_MAKERS, ByFacts, Facts, Route, Scope
from nondet.compiler.translation.syntax import COMPREHENSIONS, FUNCTIONS, Unresumable

MUTATORS = frozenset(
    {name for cls in (list, set, dict, deque, Counter, BaseException) for name in dir(cls) if name[0] != "_"}
    - {*READING_METHODS, "args"}
)
"""The methods of built-in containers and exceptions that are not known to leave them as they are."""
FEEDERS = frozenset("difference extend intersection isdisjoint issubset issuperset join union update".split())
"""Built-in methods that are done with an iterator when they return."""


class Use(enum.Enum):
    """What is done with a function, or with any other value, where it is named."""

    VALUE = enum.auto()
    CALLED = enum.auto()
    ITERATED = enum.auto()
    """It is called, and whatever takes the result only iterates over it."""
    RETURNED = enum.auto()
    """It is called, and the function returns the result."""
    YIELDED = enum.auto()
    DELEGATED = enum.auto()
    """It is called, and the result goes to `yield from`."""


@dataclass
class Effects:
    """A function's source, inner functions included, boiled down to what a survey needs."""

    outer: set[tuple[Route, Use]] = field(default_factory=set)
    attributes: set[tuple[str, Use]] = field(default_factory=set)
    stored: set[str] = field(default_factory=set)
    """The attributes that it assigns."""
    fed: set[str] = field(default_factory=set)
    """The methods that it hands an iterator to."""
    changes: bool = False
    """Whether it changes an object that may be older than the last choice."""
    changes_containers: bool = False
    has_changing_closure: bool = False
    has_inner_generator: bool = False
    returns_inner_generator: bool = False
    obstacle: str | None = None
    """Why barriers could not see all that it does."""


def _analyse(function: FunctionType, facts: Facts, variant: None) -> Effects | None:
    try:
        return _Reading(Scope(source.find(function).tree, function, facts)).effects
    except (Unresumable, RecursionError):
        return None


_KNOWN = ByFacts(_analyse)


def effects_of(function: FunctionType) -> Effects | None:
    """Return None if the function's source cannot be had."""
    return _KNOWN.get(function, None)


_UNSEEN = (
    *(ast.Global, ast.Nonlocal, ast.Import, ast.ImportFrom, ast.With, ast.TryStar, ast.ClassDef),
    *(ast.AsyncFunctionDef, ast.Await, ast.MatchMapping),
)
"""Statements that change or call something in a way that has no barrier."""


class _Reading:
    """One walk over a function's tree."""

    def __init__(self, scope: Scope) -> None:
        self.effects = Effects()
        self._scope, self._freshness = scope, Freshness(scope)
        self._outer_names = syntax.captures(scope.tree)
        self._parents: dict[ast.AST, ast.AST] = {}
        nodes: list[ast.AST] = [*scope.tree.body]
        for node in nodes:
            skipped = (getattr(node, "annotation", None), getattr(node, "returns", None))
            children = [child for child in ast.iter_child_nodes(node) if child not in skipped]
            self._parents.update(dict.fromkeys(children, node))
            nodes += children
        inner = [node for node in nodes if isinstance(node, ast.FunctionDef)]
        self._generators = {node.name for node in inner if syntax.has_yield(*node.body)}
        self.effects.has_inner_generator = bool(self._generators)
        for node in nodes:
            if self._is_obstacle(node):
                self._object(node)
            self._read(node)

    def _object(self, node: ast.AST) -> None:
        self.effects.obstacle = self.effects.obstacle or f"`{ast.unparse(node).splitlines()[0][:60]}`"

    def _is_obstacle(self, node: ast.AST) -> bool:
        match node:
            case ast.Try(finalbody=[_, *_]) | ast.ExceptHandler(None) | ast.ExceptHandler(_, str()):
                return True
            case ast.For(target) | ast.comprehension(target):
                return any(isinstance(part, ast.Subscript | ast.Attribute) for part in ast.walk(target))
            case ast.GeneratorExp():
                return not self._is_only_iterated(node)
            case ast.Call(function, arguments, keywords) if self._scope.meaning(function) == "deepcopy":
                return bool(keywords) or len(arguments) != 1 or isinstance(arguments[0], ast.Starred)
            case ast.Lambda(_, body):
                return syntax.has_yield(body)
            case ast.FunctionDef(name, decorator_list=[_, *_]):
                return name in self._generators
            case ast.Name(name, ast.Load()) if name in self._generators:
                return self._use(node) not in (Use.YIELDED, Use.DELEGATED, Use.RETURNED)
            case ast.Attribute(_, name) if name.startswith("__"):
                return name != "__name__" and not self._is_initialising_base(node)
        return isinstance(node, _UNSEEN)

    def _is_initialising_base(self, node: ast.Attribute) -> bool:
        is_super = isinstance(node.value, ast.Call) and self._scope.meaning(node.value.func) == "super"
        is_own = (
            node.attr == self._scope.tree.name
            and node.attr in INITIALISERS
            and not self._within(node, FUNCTIONS)
        )
        return is_super and is_own and not node.value.args and self._use(node) is Use.CALLED  # type: ignore[attr-defined]

    def _read(self, node: ast.AST) -> None:
        match node:
            case ast.Name(name, ast.Load()) if name in self._generators and self._use(node) is Use.RETURNED:
                self.effects.returns_inner_generator = True
            case ast.Name(name, ast.Load()) if name in self._outer_names:
                self._read_outer(node)
            case ast.Attribute(owner, name, ast.Load()) if self._scope.route_to(node) is None:
                self._read_attribute(node)
            case ast.Attribute(owner, name, ast.Store() | ast.Del()):
                self.effects.stored.add(name)
                self._note_change(node, owner, is_container=False)
            case ast.Subscript(owner, _, ast.Store() | ast.Del()):
                self._note_change(node, owner)
            case ast.AugAssign(target) if self._within(node, FUNCTIONS) or self._freshness.may_work_in_place(
                node
            ):
                self._note_change(node, None)
                self.effects.changes_containers |= made_by(node.value, self._scope) in (
                    Made.LIST,
                    Made.SET,
                    Made.DICT,
                )
                if isinstance(target, ast.Attribute):
                    self.effects.attributes.add((target.attr, Use.VALUE))
            case ast.MatchClass(kwd_attrs=names):
                self.effects.attributes.update((name, Use.VALUE) for name in names)

    def _read_outer(self, node: ast.Name) -> None:
        named: ast.expr = node
        if isinstance(parent := self._parents[node], ast.Attribute) and self._scope.route_to(parent):
            named = parent
            if not isinstance(parent.ctx, ast.Load):
                self._object(parent)
        route = self._scope.route_to(named)
        if route is None:  # An inner scope binds the same name, so this mention may mean either.
            self.effects.outer.add(((node.id,), Use.VALUE))
        elif self._scope.meaning(named) == "type":
            # A class that is found at run time may be called, and would run with no barriers.
            if not isinstance(self._parents[self._parents[named]], ast.Compare):
                self._object(node)
        else:
            self.effects.outer.add((route, self._use(named)))

    def _read_attribute(self, node: ast.Attribute) -> None:
        use = self._use(node)
        is_built_in = self._freshness.of(node.value) is not None and not self._within(node, _INNER)
        if use is Use.VALUE or not is_built_in or node.attr == "elements":
            self.effects.attributes.add((node.attr, use))
        if node.attr in MUTATORS and use is not Use.VALUE:
            self._note_change(node, node.value)

    def _note_change(self, node: ast.AST, owner: ast.expr | None, is_container: bool = True) -> None:
        if owner is None or self._within(node, _INNER) or not self._freshness.needs_no_undo(owner):
            self.effects.changes = True
            self.effects.has_changing_closure |= self._within(node, FUNCTIONS)
            is_fresh = owner is not None and self._freshness.of(owner) is not None
            self.effects.changes_containers |= is_container and not is_fresh and owner is not None

    def _within(self, node: ast.AST, kinds: tuple[type, ...]) -> bool:
        while node in self._parents:
            if isinstance(node := self._parents[node], kinds):
                return True
        return False

    def _use(self, node: ast.expr) -> Use:
        called = self._parents[node]
        if not isinstance(called, ast.Call) or called.func is not node:
            return Use.VALUE
        match self._parents[called]:
            case ast.Yield():
                return Use.YIELDED
            case ast.YieldFrom():
                return Use.DELEGATED
            case ast.Return() if self._scope.tree.name != "__iter__" and not self._within(node, FUNCTIONS):
                return Use.RETURNED
        return Use.ITERATED if self._is_only_iterated(called) else Use.CALLED

    def _is_only_iterated(self, node: ast.expr) -> bool:
        """Tell whether nothing could keep this value, if it were an iterator. That has state with no barrier."""
        match self._parents[node]:
            case ast.For(_, iterable) | ast.comprehension(_, iterable):
                return iterable is node
            case ast.Starred() | ast.Assign([ast.Tuple()]):
                return True
            case ast.Compare(_, [ast.In() | ast.NotIn()], [right]):
                return right is node
            case ast.Return():
                return self._scope.tree.name == "__iter__" and not self._within(node, FUNCTIONS)
            case ast.Call(ast.Attribute(_, method), [only], []) if method in FEEDERS and only is node:
                if isinstance(node, ast.GeneratorExp) or isinstance(node, ast.Call):
                    self.effects.fed.add(method)
                return True
            case ast.Call(function, arguments) as call if node in arguments:
                return self._only_iterates(call, self._scope.meaning(function), arguments.index(node))
        return False

    def _only_iterates(self, call: ast.Call, meaning: object, position: int) -> bool:
        if meaning == "choice":
            return isinstance(self._parents[call], ast.Yield | ast.YieldFrom)
        if meaning in ("min", "max"):
            return len(call.args) == 1
        return meaning in ITERATOR_MAKERS or (meaning in CONSUMERS and position == 0)


_INNER = (*FUNCTIONS, *COMPREHENSIONS)
