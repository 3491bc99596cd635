"""The two statements that the passes add to Python's, and tools for syntax trees.

Generated names start with `$`, so that they cannot clash with the program's.
"""

import ast
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

from nondet.base.errors import Failure
from nondet.base.locations import Location

Block: TypeAlias = list[ast.stmt]
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class Unresumable(Failure):
    """The search has to go on by replay. Like any `Failure`, this passes the program's handlers."""

    def __init__(self, reason: str, location: Location | None = None, fix: str = "") -> None:
        super().__init__(reason)
        self.location, self.fix = location, fix


class Suspend(ast.stmt):
    """`target = yield value`; for `choice` and `pick`, the value is the options."""

    _fields = __match_args__ = ("target", "value")
    target: ast.Name
    value: ast.expr
    how: Literal["choice", "pick", "yield", "from"]


class Stop(ast.stmt):
    """The branch fails."""

    _fields = ()


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def store(name: str) -> ast.Name:
    return ast.Name(name, ast.Store())


def call(name: str, *args: ast.expr) -> ast.Call:
    return ast.Call(load(name), list(args), [])


def assign(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([store(name)], value)


def tuple_of(items: Iterable[ast.expr]) -> ast.Tuple:
    return ast.Tuple(list(items), ast.Load())


def unless(test: ast.expr, *body: ast.stmt) -> ast.If:
    return ast.If(ast.UnaryOp(ast.Not(), test), list(body), [])


def template(text: str, **parts: Any) -> Block:
    """Parse code in which `$` may start a name, and put nodes or blocks in place of the names in `parts`."""
    tree = ast.parse(text.replace("$", _DOLLAR))
    for node in walk(tree):
        if hasattr(node, "lineno"):  # The new code takes the line of the statement that it ends up in.
            del node.lineno, node.end_lineno, node.col_offset, node.end_col_offset  # type: ignore[attr-defined]
    return _Filling(parts).visit(tree).body  # type: ignore[no-any-return]


_DOLLAR = "DOLLAR_"


class _Filling(ast.NodeTransformer):
    """Fills in a template."""

    def __init__(self, parts: dict[str, Any]) -> None:
        self._parts = parts

    def visit_Expr(self, node: ast.Expr) -> Any:
        part = self._parts.get(getattr(node.value, "id", ""))
        return part if isinstance(part, list | ast.stmt) else self.generic_visit(node)

    def visit_If(self, node: ast.If) -> Any:
        self.generic_visit(node)
        return node.body if isinstance(node.test, ast.Constant) and node.test.value is True else node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        part = self._parts.get(node.id)
        if isinstance(part, ast.Name):  # It may be read in one place, and be the target of `del` in another.
            return ast.Name(part.id, node.ctx)
        return part or ast.Name(node.id.replace(_DOLLAR, "$"), node.ctx)


def children(node: ast.AST) -> list[ast.AST]:
    """This is `ast.iter_child_nodes` less the contexts, at several times the speed. The passes do little else."""
    found = []
    for name in node._fields:
        if type(part := getattr(node, name, None)) is list:
            found += [item for item in part if isinstance(item, ast.AST)]
        elif isinstance(part, ast.AST) and name != "ctx":
            found.append(part)
    return found


def walk(*nodes: ast.AST) -> list[ast.AST]:
    found = list(nodes)
    for node in found:
        if type(node) is not ast.Name:
            found += children(node)
    return found


def walk_own(*nodes: ast.AST) -> list[ast.AST]:
    """Walk nodes, but not the bodies of the functions defined in them."""
    found = list(nodes)
    for node in found:
        if isinstance(node, FUNCTIONS):
            found += evaluated_at_once(node)
        elif type(node) is not ast.Name:
            found += children(node)
    return found


def has_yield(*nodes: ast.AST | None) -> bool:
    return any(isinstance(n, ast.Yield | ast.YieldFrom) for n in walk_own(*filter(None, nodes)))


def blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    """Return the blocks of statements that run as part of this one."""
    if isinstance(statement, FUNCTIONS):
        return []
    parts = [*getattr(statement, "cases", ()), *getattr(statement, "handlers", ())]
    own = [
        getattr(statement, field) for field in ("body", "orelse", "finalbody") if hasattr(statement, field)
    ]
    return own + [part.body for part in parts]


def parameters(arguments: ast.arguments) -> list[str]:
    listed = [
        *arguments.posonlyargs,
        *arguments.args,
        *arguments.kwonlyargs,
        arguments.vararg,
        arguments.kwarg,
    ]
    return [argument.arg for argument in listed if argument]


def bound_by(node: ast.AST) -> str | None:
    """Return the name that this one node binds or deletes."""
    match node:
        case ast.Name(name, ast.Store() | ast.Del()):
            return name
        case ast.alias(name, other):
            return other or name.partition(".")[0]
        case (
            ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar()
        ):
            return node.name
        case ast.MatchMapping():
            return node.rest
    return None


def binds(*nodes: ast.AST) -> set[str]:
    """Return the names that these nodes bind in their own scope."""
    own = walk_own(*nodes)
    inner = {part for n in own if isinstance(n, ast.comprehension) for part in ast.walk(n.target)}
    return {name for n in own if n not in inner and (name := bound_by(n))}


def reads(node: ast.AST) -> set[str]:
    """Return the names of the surrounding scope that a node needs."""
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Store) else {node.id}
    if isinstance(node, (*FUNCTIONS, *COMPREHENSIONS)):
        return captures(node).union(*map(reads, evaluated_at_once(node)))
    names = set().union(*map(reads, children(node)))
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        names.add(node.target.id)
    return names


def evaluated_at_once(scope: ast.AST) -> list[ast.AST]:
    """Return the parts of a function or comprehension that belong to the scope around it."""
    if isinstance(scope, COMPREHENSIONS):
        return [scope.generators[0].iter]
    assert isinstance(scope, FUNCTIONS)
    body = scope.body if isinstance(scope.body, list) else [scope.body]
    return [child for child in ast.iter_child_nodes(scope) if child not in body]


def captures(scope: ast.AST) -> set[str]:
    """Return the outer names that a function's body, or a comprehension, uses when it runs."""
    if isinstance(scope, COMPREHENSIONS):
        first = scope.generators[0]
        parts = [child for child in ast.iter_child_nodes(scope) if child is not first] + [
            first.target,
            *first.ifs,
        ]
        own = set().union(*(binds(clause.target) for clause in scope.generators))
        return set().union(*map(reads, parts)) - own
    assert isinstance(scope, FUNCTIONS)
    body: list[ast.AST] = [*scope.body] if isinstance(scope.body, list) else [scope.body]
    own = binds(*body) | set(parameters(scope.args)) | declared(body, ast.Global)
    return (set().union(*map(reads, body)) - own) | declared(body, ast.Nonlocal)


def declared(body: Iterable[ast.AST], kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    return {name for part in body for node in walk_own(part) if isinstance(node, kind) for name in node.names}


class Plan(NamedTuple):
    """What generated code has to know of a closed world."""

    changing_functions: frozenset[str]
    """The outer names whose calls must go to a twin with barriers."""
    changing_methods: frozenset[str]
    has_foreign_objects: bool
    has_changing_closures: bool
    has_ledger: bool
    """Whether any code uses `cost`, `visit` or `action`."""
