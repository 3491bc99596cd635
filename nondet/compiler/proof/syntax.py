"""Small tools for syntax trees."""

import ast
import copy
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

N = TypeVar("N", bound=ast.AST)

FUNCTIONS = (ast.FunctionDef, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
YIELDS = (ast.Yield, ast.YieldFrom)
SET_OPERATORS = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Sub)
PREFIX = "nd_"
"""The start of each name that the compiler makes up."""


def children(node: ast.AST) -> list[ast.AST]:
    """Return the nodes directly below this one, less those that only say `Load` or `Store`."""
    found: list[ast.AST] = []
    for field in node._fields:
        value = getattr(node, field, None)
        if type(value) is list:
            found += [item for item in value if isinstance(item, ast.AST)]
        elif field != "ctx" and isinstance(value, ast.AST):
            found.append(value)
    return found


def walk(*roots: ast.AST | None) -> list[ast.AST]:
    found = [root for root in roots if root is not None]
    for node in found:
        found += children(node)
    return found


def has_yield(*roots: ast.AST | None) -> bool:
    return any(isinstance(node, YIELDS) for node in walk(*roots))


def name_bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.FunctionDef(name) | ast.arg(name):
            return name
        case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar():
            return node.name
        case ast.MatchMapping():
            return node.rest
    return None


def binds(*roots: ast.AST | None) -> set[str]:
    return {name for node in walk(*roots) if (name := name_bound_by(node)) is not None}


def reads(*roots: ast.AST | None) -> set[str]:
    names = set()
    for node in walk(*roots):
        match node:
            case ast.Name(name, ast.Load()) | ast.AugAssign(ast.Name(name)):
                names.add(name)
    return names


def blocks(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    """Give the lists of statements directly within a statement."""
    for part in (statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        if hasattr(part, "body"):
            yield part.body
    if hasattr(statement, "orelse"):
        yield statement.orelse


def heads(statement: ast.stmt) -> list[ast.AST]:
    """Return the parts of a statement that lie in none of its blocks."""
    clauses = ast.ExceptHandler | ast.match_case
    parts = [
        inner
        for part in children(statement)
        for inner in (children(part) if isinstance(part, clauses) else [part])
    ]
    return [part for part in parts if not isinstance(part, ast.stmt)]


def mapped(node: N, function: Callable[[Any], Any]) -> N:
    """Return a copy of a node with the function applied to each node directly below it."""
    made = copy.copy(node)
    for field in node._fields:
        value = getattr(node, field, None)
        if type(value) is list:
            setattr(made, field, [function(item) if isinstance(item, ast.AST) else item for item in value])
        elif field != "ctx" and isinstance(value, ast.AST):
            setattr(made, field, function(value))
    return made


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def store(name: str) -> ast.Name:
    return ast.Name(name, ast.Store())


def assign(target: str | ast.expr, value: ast.expr) -> ast.Assign:
    return ast.Assign(
        [store(target) if isinstance(target, str) else target], value, lineno=getattr(value, "lineno", 0)
    )


def call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(load(function), list(arguments), [])


def signature(names: list[str]) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def parameters(arguments: ast.arguments) -> list[str]:
    listed = [
        *arguments.posonlyargs,
        *arguments.args,
        *arguments.kwonlyargs,
        arguments.vararg,
        arguments.kwarg,
    ]
    return [each.arg for each in listed if each is not None]


def define(name: str, arguments: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    """Return a definition, with whatever fields this version of Python wants."""
    tree = ast.parse("def f(): pass").body[0]
    assert isinstance(tree, ast.FunctionDef)
    tree.name, tree.args, tree.body = name, arguments, body
    return tree


def is_simple(node: ast.Call) -> bool:
    """Tell a call that has positional arguments alone, with no `*`."""
    return not node.keywords and not any(isinstance(each, ast.Starred) for each in node.args)


def as_value(key: ast.expr) -> ast.expr:
    """Return an expression for what stands in square brackets, where alone a slice can be written."""
    if any(isinstance(part, ast.Slice) for part in (key, *getattr(key, "elts", ()))):
        return ast.Subscript(load(f"{PREFIX}key"), key, ast.Load())
    return key
