"""Read a function into a simple form, as far as that does not depend on what its outer names mean.

Afterwards no two variables of a function share a name, whatever scopes it has, and only names are augmented.
"""

import ast
import pickle
from itertools import count
from types import CodeType, FunctionType
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from nondet.base.locations import Location
from nondet.compiler.proof import source
from nondet.compiler.proof.syntax import (
    COMPREHENSIONS,
    FUNCTIONS,
    PREFIX,
    as_value,
    assign,
    binds,
    blocks,
    children,
    has_yield,
    load,
    name_bound_by,
    parameters,
    reads,
    store,
    walk,
)
from nondet.compiler.unproved import Unproved

Route: TypeAlias = tuple[str, ...]
"""A global or a variable of an enclosing function, and the attributes that are taken of it one after the other."""

OUTER = "^"
"""In a reading, a name that starts with this stands for the start of a route, and ends in the number of that."""

_UNSUPPORTED = {
    ast.With: "`with`",
    ast.ClassDef: "a class definition",
    ast.Import: "`import`",
    ast.ImportFrom: "`import`",
    ast.AsyncFunctionDef: "`async`",
    ast.TryStar: "`except*`",
}


class Reading:
    """One function's code. Every function that has this code shares it."""

    def __init__(self, function: FunctionType) -> None:
        self.code = function.__code__.replace()  # The cache must not keep its own key alive.
        self.routes: list[Route] = []
        self.lines: list[int] = []
        """Where each route first comes."""
        self.attributes: set[str] = set()
        """The name of each attribute that it may look up."""
        self._numbers = count(1)
        # Pickling is several times as fast as `deepcopy`.
        tree: ast.FunctionDef = pickle.loads(pickle.dumps(source.find(function)))
        tree.decorator_list, tree.args.defaults = [], []
        tree.args.kw_defaults = [None] * len(tree.args.kwonlyargs)
        self._keywords = {node.arg for node in walk(tree) if isinstance(node, ast.keyword)}
        for node in walk(tree):
            self._check(node, tree)
        self.variables = _bound_in(tree)
        """Its own, as opposed to those of the scopes within it."""
        for statement in tree.body:
            self._resolve(statement, {name: name for name in self.variables})
        self._simplify(tree.body, self.variables, in_try=False)
        self._pickled = pickle.dumps(tree)

    def tree(self) -> ast.FunctionDef:
        """Return a tree that the caller may change. It has no defaults, since the function holds their values."""
        tree: ast.FunctionDef = pickle.loads(self._pickled)
        return tree

    def _refuse(self, node: ast.AST, reason: str) -> Unproved:
        line = getattr(node, "lineno", self.code.co_firstlineno)
        return Unproved(f"{self.code.co_name} {reason}", Location(self.code.co_filename, line))

    def _check(self, node: ast.AST, tree: ast.FunctionDef) -> None:
        if (construct := _unsupported(node, tree)) is not None:
            raise self._refuse(node, f"has {construct}")
        if (name_bound_by(node) or "").startswith(PREFIX):
            raise self._refuse(node, f"has a variable whose name starts with {PREFIX}")
        match node:
            case ast.Global(names) | ast.Nonlocal(names) if changed := binds(*tree.body).intersection(names):
                raise self._refuse(node, f"assigns the outer variable {min(changed)!r}")
            case ast.Attribute(attr=name):
                self.attributes.add(name)
            case ast.MatchClass(kwd_attrs=names):
                self.attributes.update(names)
            case ast.arg():
                node.annotation = None
            case ast.FunctionDef():
                node.returns = None
            case ast.AnnAssign():
                node.annotation = ast.Constant(None)

    # Names

    def _resolve(self, node: Any, scope: dict[str, str]) -> None:
        """Give each variable below a node its lasting name. `scope` has those that the node can see."""
        if isinstance(node, ast.Call) and _is_bare_super(node, scope) and self.code.co_argcount:
            node.args = [load("__class__"), load(self.code.co_varnames[0])]
        if (route := _route(node, scope)) is not None:
            self._add_route(node, route)
            return
        rename(node, scope)
        outside = _evaluated_outside(node)
        for part in outside:
            self._resolve(part, scope)
        if isinstance(node, FUNCTIONS + COMPREHENSIONS):
            scope = scope | {
                name: f"{PREFIX}{name}{next(self._numbers)}_" for name in sorted(_bound_in(node))
            }
            if isinstance(node, FUNCTIONS) and self._keywords.intersection(parameters(node.args)):
                raise self._refuse(node, "may call an inner function with keywords")
        for child in children(node):
            for inner in children(child) if isinstance(child, ast.arguments | ast.comprehension) else [child]:
                if not any(inner is other for other in outside):
                    self._resolve(inner, scope)

    def _add_route(self, node: Any, route: Route) -> None:
        if route not in self.routes:
            self.routes.append(route)
            self.lines.append(getattr(node, "lineno", self.code.co_firstlineno))
        while isinstance(node, ast.Attribute):
            node = node.value
        node.id = f"{OUTER}{self.routes.index(route)}"

    # Statements

    def _simplify(self, block: list[ast.stmt], variables: set[str], in_try: bool) -> None:
        for statement in block:
            own = set() if isinstance(statement, ast.FunctionDef) else variables
            for inner in blocks(statement):
                self._simplify(inner, own, in_try or isinstance(statement, ast.Try))
        simple = [
            ast.fix_missing_locations(part if part is each else ast.copy_location(part, each))
            for each in block
            for part in self._simplified(each, variables, in_try)
        ]
        block[:] = simple or ([ast.copy_location(ast.Pass(), block[0])] if block else [])

    def _simplified(self, node: ast.stmt, variables: set[str], in_try: bool) -> list[ast.stmt]:
        made: list[ast.stmt] = []

        def keep(value: ast.expr) -> str:
            variables.add(name := f"{PREFIX}t{next(self._numbers)}")
            made.append(assign(name, value))
            return name

        def twice(value: ast.expr) -> tuple[ast.expr, ast.expr]:
            value = as_value(value)
            name = value.id if isinstance(value, ast.Name) and value.id not in binds(node) else keep(value)
            return load(name), load(name)

        match node:
            case ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None) | ast.Expr(ast.Constant()):
                return []
            case ast.AnnAssign(target, _, ast.expr() as value):
                return [assign(target, value)]
            case ast.AugAssign(ast.Attribute(owner, name), op, value):
                read, written = twice(owner)
                kept = keep(ast.Attribute(read, name, ast.Load()))
                target = ast.Attribute(written, name, ast.Store())
                return [*made, ast.AugAssign(store(kept), op, value), assign(target, load(kept))]
            case ast.AugAssign(ast.Subscript(owner, key), op, value):
                (read, written), (read_key, written_key) = twice(owner), twice(key)
                kept = keep(ast.Subscript(read, read_key, ast.Load()))
                target = ast.Subscript(written, written_key, ast.Store())
                return [*made, ast.AugAssign(store(kept), op, value), assign(target, load(kept))]
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if (
                _pair_up(targets, values) and not in_try
            ):
                if not _are_independent(targets, values):
                    values = [load(keep(value)) for value in values]
                return [*made, *map(assign, targets, values)]
        return [node]


def _unsupported(node: ast.AST, tree: ast.FunctionDef) -> str | None:
    match node:
        case ast.Try(finalbody=[_, *_]):
            return "`finally`"
        case ast.ExceptHandler(type=None):
            return "a bare `except`"
        case ast.ExceptHandler(name=str()):
            return "`except ... as`"  # Written code does not keep to the wording of errors.
        case ast.Name(ctx=ast.Del()) | ast.Attribute(ctx=ast.Del()):
            return "`del` of a variable or an attribute"
        case ast.FunctionDef(decorator_list=[_, *_]):
            return "an inner function with a decorator"
        case ast.FunctionDef() | ast.Lambda() if node is not tree and has_yield(node):
            return "an inner generator function"
        case ast.FunctionDef() | ast.Lambda() if node is not tree and node.args.kwarg:
            return "an inner function that takes `**`"
    return _UNSUPPORTED.get(type(node))


def rename(node: Any, names: dict[str, str]) -> None:
    """Change the name of the variable that this very node reads or binds."""
    if (name := node.id if isinstance(node, ast.Name) else name_bound_by(node)) in names:
        field = {ast.Name: "id", ast.arg: "arg", ast.MatchMapping: "rest"}.get(type(node), "name")
        setattr(node, field, names[str(name)])


def _evaluated_outside(node: ast.AST) -> list[ast.expr]:
    """Return the parts of a scope that belong to the scope around it."""
    if isinstance(node, FUNCTIONS):
        return [*node.args.defaults, *filter(None, node.args.kw_defaults)]
    return [node.generators[0].iter] if isinstance(node, COMPREHENSIONS) else []


def _bound_in(scope: Any) -> set[str]:
    if isinstance(scope, COMPREHENSIONS):
        targets = [part for clause in scope.generators for part in walk(clause.target)]
        return {part.id for part in targets if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
    names = set(parameters(scope.args))
    pending: list[ast.AST] = [*scope.body] if isinstance(scope, ast.FunctionDef) else [scope.body]
    for node in pending:
        if (name := name_bound_by(node)) is not None:
            names.add(name)
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        else:
            pending += _evaluated_outside(node) if isinstance(node, FUNCTIONS) else children(node)
    return names


def _route(node: ast.AST, scope: dict[str, str]) -> Route | None:
    match node:
        case ast.Name(name, ast.Load()) if name not in scope:
            return (name,)
        case ast.Attribute(owner, name, ast.Load()) if (start := _route(owner, scope)) is not None:
            return (*start, name)
    return None


def _is_bare_super(node: ast.Call, scope: dict[str, str]) -> bool:
    return not node.args and _route(node.func, scope) == ("super",)


def _pair_up(targets: list[ast.expr], values: list[ast.expr]) -> bool:
    return len(targets) == len(values) and not any(
        isinstance(each, ast.Starred) for each in (*targets, *values)
    )


def _are_independent(targets: list[ast.expr], values: list[ast.expr]) -> bool:
    """Tell whether it makes no difference to assign each target before the next value is worked out."""
    if any(isinstance(node, ast.Subscript | ast.Attribute) for node in walk(*targets)):
        return False
    return not any(binds(*targets[:i]) & (reads(value) | binds(value)) for i, value in enumerate(values))


_readings: WeakKeyDictionary[CodeType, Reading] = WeakKeyDictionary()


def reading_of(function: FunctionType) -> Reading:
    code = function.__code__
    if (known := _readings.get(code)) is None or known.code.co_filename != code.co_filename:
        known = _readings[code] = Reading(function)
    return known
