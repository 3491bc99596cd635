"""Find the variable that a choice is assigned to."""

import ast
import linecache
import warnings
from collections import Counter

_CHOICES = ("choice", "choose", "pick")


def assigned_names(file: str) -> dict[int, str]:
    """Return, by line, what is given the very value of the one choice on that line."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = [*ast.walk(ast.parse("".join(linecache.getlines(file))))]
    except (SyntaxError, ValueError):
        return {}
    choices = Counter(line for node in nodes if _is_choice(node) for line in _lines(node))
    names = {}
    for node in nodes:
        match node:
            case (
                ast.Assign([target], value)
                | ast.AnnAssign(target, _, ast.expr() as value)
                | ast.NamedExpr(target, value)
            ):
                call = value.value if isinstance(value, ast.Yield | ast.YieldFrom) else value
                if call is not None and _is_choice(call):
                    name = ", ".join(map(ast.unparse, getattr(target, "elts", [target])))
                    names.update({line: name for line in _lines(call) if choices[line] == 1})
    return names


def _is_choice(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name in _CHOICES
    return False


def _lines(node: ast.AST) -> range:
    assert isinstance(node, ast.expr)
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)
