"""Find the syntax tree of a function, and make sure that it is the code that runs."""

import __future__

import ast
import linecache
import warnings
from functools import lru_cache
from types import CodeType, FunctionType

from nondet.base.bytecode import nested_codes
from nondet.base.cpython import gist, source_lines
from nondet.base.locations import defined_at
from nondet.compiler.proof.syntax import define
from nondet.compiler.unproved import Unproved

FUTURE = __future__.annotations.compiler_flag


def find(function: FunctionType) -> ast.FunctionDef:
    """Return a tree that is shared, and must be left as it is."""
    code = function.__code__
    for _ in range(2):
        text = "".join(source_lines(function))
        definitions, codes = _parse(text, code.co_filename, code.co_flags & FUTURE)
        key = code.co_name, code.co_firstlineno
        if len(definitions.get(key, ())) == 1 and any(_matches(code, other) for other in codes.get(key, ())):
            return definitions[key][0]
        linecache.checkcache(code.co_filename)
    problem = "has changed since it was loaded, or is ambiguous" if text else "is not available"
    raise Unproved(f"the source of {code.co_name} {problem}", defined_at(function))


def _mangled(attribute: str, owner: str | None) -> str:
    """Return the name that an attribute within this class has at run time."""
    prefix = (owner or "").lstrip("_")
    return (
        f"_{prefix}{attribute}"
        if prefix and attribute.startswith("__") and not attribute.endswith("__")
        else attribute
    )


Key = tuple[str, int]


@lru_cache(maxsize=32)
def _parse(
    text: str, file: str, flags: int
) -> tuple[dict[Key, list[ast.FunctionDef]], dict[Key, list[CodeType]]]:
    definitions: dict[Key, list[ast.FunctionDef]] = {}
    codes: dict[Key, list[CodeType]] = {}
    try:
        with warnings.catch_warnings(action="ignore"):  # Python gave them when it loaded the file.
            module = ast.parse(text)
            compiled = compile(
                module, file, "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True
            )
    except (SyntaxError, ValueError):
        return definitions, codes
    for code in nested_codes(compiled):
        codes.setdefault((code.co_name, code.co_firstlineno), []).append(code)
    pending: list[tuple[ast.AST, str | None]] = [(module, None)]
    while pending:
        node, owner = pending.pop()
        pending += [
            (child, node.name if isinstance(node, ast.ClassDef) else owner)
            for child in ast.iter_child_nodes(node)
        ]
        if isinstance(node, ast.Attribute):
            node.attr = _mangled(node.attr, owner)
        if isinstance(node, ast.Lambda):
            node = ast.copy_location(
                define("<lambda>", node.args, [ast.copy_location(ast.Return(node.body), node)]), node
            )
        if isinstance(node, ast.FunctionDef):
            line = min([node.lineno, *(part.lineno for part in node.decorator_list)])
            definitions.setdefault((node.name, line), []).append(node)
    return definitions, codes


def _matches(running: CodeType, found: CodeType) -> bool:
    if running == found:
        return True
    if any("@pytest_ar" in code.co_names for code in nested_codes(running)):
        return True  # pytest has just made it from this file, and rewrote its assertions.
    return gist(running) == gist(found)
