"""What a function does with the containers that it names: makes, reads, changes, or lets out of sight."""

import ast
import inspect
from collections.abc import Iterable
from types import CodeType
from typing import Any

from nondet.compiler import source
from nondet.compiler.names import CONSUMERS, LAZY, Scope, resolve
from nondet.compiler.syntax import COMPREHENSIONS, Suspend, Unresumable, binds, bound_by

_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_READING = frozenset(
    "copy count difference get index intersection isdisjoint issubset issuperset union".split()
)
VIEWING = frozenset("items keys values".split())
_REMOVING = frozenset("clear discard pop popitem remove reverse sort".split())
ADDING = frozenset("add append insert setdefault".split())
MERGING = frozenset("extend update".split())


def fresh_type(node: ast.expr, scope: Scope) -> str | None:
    """Return "list", "set" or "dict" if this expression makes a new one."""
    match node:
        case ast.List() | ast.ListComp():
            return "list"
        case ast.BinOp(ast.List(), ast.Mult(), ast.Constant() | ast.Name() | ast.BinOp() | ast.Call()):
            return "list"
        case ast.BinOp(left, ast.Add(), right) if (
            fresh_type(left, scope) == "list" == fresh_type(right, scope)
        ):
            return "list"
        case ast.Set() | ast.SetComp():
            return "set"
        case ast.Dict() | ast.DictComp():
            return "dict"
        case ast.Call(func):
            return {"list": "list", "sorted": "list", "set": "set", "dict": "dict"}.get(scope.meaning(func))
    return None


def containers(scope: Scope, nodes: Iterable[ast.AST]) -> dict[str, str]:
    """Return the locals that are only ever bound to new containers of one built-in type, with that type."""
    nodes = list(nodes)
    made: dict[ast.AST, str | None] = {}
    for node in nodes:
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                made.update((part, fresh_type(given, scope)) for part, given in paired(target, value))
            case ast.AugAssign(target):
                made[target] = "same"
    types: dict[str, set[str | None]] = {name: {None} for name in scope.parameters}
    for node in nodes:
        if (name := bound_by(node)) and made.get(node) != "same":
            types.setdefault(name, set()).add(made.get(node))
    only = {name: found.pop() for name, found in types.items() if len(found) == 1}
    return {name: kind for name, kind in only.items() if kind and name in scope.locals - scope.cells}


def paired(target: ast.expr, value: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    """Split `a, b = x, y` into its two assignments."""
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and len(target.elts) == len(value.elts):
        if not any(isinstance(part, ast.Starred) for part in (*target.elts, *value.elts)):
            return [pair for both in zip(target.elts, value.elts, strict=True) for pair in paired(*both)]
    return [(target, value)]


class Uses:
    """Tells what each mention of a container does with it."""

    def __init__(self, scope: Scope, body: list[ast.stmt]) -> None:
        self.scope = scope
        self.nodes = [node for statement in body for node in ast.walk(statement)]
        self.parent: dict[Any, Any] = {
            child: node for node in self.nodes for child in ast.iter_child_nodes(node)
        }

    def of(self, name: str) -> dict[ast.Name, str]:
        """Return "read", "grow", "change", "loop", "return" or "escape" for each mention."""
        return {
            node: self._use(node) for node in self.nodes if isinstance(node, ast.Name) and node.id == name
        }

    def within(self, node: ast.AST, kinds: Any) -> bool:
        while node in self.parent:
            if isinstance(node := self.parent[node], kinds):
                return True
        return False

    def _use(self, node: ast.Name) -> str:
        use = self._bare_use(node)
        inner = (*COMPREHENSIONS, ast.Lambda, ast.FunctionDef)
        return "escape" if use != "read" and self.within(node, inner) else use

    def _bare_use(self, node: ast.Name) -> str:
        parent = self.parent[node]
        match parent:
            case ast.AugAssign(target, op) if target is node:
                return "grow" if isinstance(op, ast.Add) else "change"
            case _ if not isinstance(node.ctx, ast.Load):
                return "read"
            case ast.Subscript(value, _, context) if value is node:
                return "read" if isinstance(context, ast.Load) else "change"
            case ast.Attribute(_, method) if getattr(self.parent[parent], "func", None) is parent:
                if method in VIEWING:
                    return "read" if self._is_spent(self.parent[parent]) else "escape"
                if method in _REMOVING | ADDING | MERGING:
                    return "grow" if method in ("append", "extend") else "change"
                return "read" if method in _READING else "escape"
            case ast.Call(ast.Name("$remove")):
                return "change"
            case ast.Call(ast.Name("$view" | "$reversed")):
                return "loop"
            case ast.Return():
                return "return"
            case ast.Tuple() if isinstance(self.parent[parent], ast.Return):
                return "return"
        return "read" if self._is_spent(node) else "escape"

    def _is_spent(self, node: ast.expr) -> bool:
        """Tell whether nothing holds on to this value, or changes it, once its statement is done."""
        parent = self.parent[node]
        match parent:
            case ast.UnaryOp() | ast.Starred() | ast.FormattedValue() | ast.Expr():
                return True
            case ast.Compare(_, [ast.Is() | ast.IsNot()]) | ast.Compare(_, [ast.In() | ast.NotIn()], [_]) if (
                parent.left is not node or isinstance(parent.ops[0], ast.Is | ast.IsNot)
            ):
                return True
            case ast.Compare(left, _, [right]) | ast.BinOp(left, _, right):
                # An operator of another class could keep its operand.
                other = right if left is node else left
                return (
                    isinstance(other, ast.Constant | ast.Tuple) or fresh_type(other, self.scope) is not None
                )
            case ast.If(test) | ast.While(test) | ast.Assert(test) | ast.For(_, test) | ast.IfExp(test):
                return test is node
            case Suspend():
                return parent.how in ("choice", "pick")
            case ast.BoolOp():
                return self._is_spent(parent)
            case ast.Assign([ast.Tuple()]):
                return True
            case ast.comprehension():
                owner = self.parent[parent]
                lazy = isinstance(owner, ast.GeneratorExp)
                return not lazy or owner in self.scope.prompt or owner in self.scope.offered
            case ast.Call(ast.Attribute(ast.Constant(str()), "join")):
                return True
            case ast.Call(func, args) if node in args:
                meaning = self.scope.meaning(func)
                if meaning == "$steady" or meaning in LAZY:
                    return self._is_spent(parent)
                if isinstance(meaning, CodeType):
                    return self._only_reads(parent, args.index(node))
                return len(args) == 1 and (meaning in CONSUMERS or meaning in ("bool", "len", "repr", "str"))
        return False

    def _only_reads(self, called: ast.Call, position: int) -> bool:
        """Look into a helper, to see whether it does more than read its argument."""
        helper = _helper(self.scope, called.func)
        if helper is None or any(isinstance(argument, ast.Starred) for argument in called.args):
            return False
        if position >= len(helper.tree.args.posonlyargs + helper.tree.args.args):
            return False
        name = helper.parameters[position]
        return name not in helper.cells and set(Uses(helper, helper.tree.body).of(name).values()) <= {"read"}


def changed_parameters(scope: Scope) -> set[str]:
    """Return the parameters in which the source shows a change being made, at any depth, or by a helper."""

    def origins(node: ast.expr) -> set[str]:
        while isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice):
            node = node.value
        return parts.get(node.id, set()) if isinstance(node, ast.Name) else set()

    rebound = binds(
        *(target for node in scope.own if isinstance(node, ast.Assign) for target in node.targets)
    )
    parts = {name: {name} for name in scope.parameters if name not in rebound}
    for node in scope.own * 2:  # twice, for a part of a part
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.For(ast.Name(name), value):
                parts[name] = parts.get(name, set()) | origins(value)
    changed = set()
    for node in (inner for statement in scope.tree.body for inner in ast.walk(statement)):
        match node:
            case ast.Subscript(value, _, ast.Store() | ast.Del()):
                changed |= origins(value)
            case ast.Call(ast.Attribute(value, method)) if method in _REMOVING | ADDING | MERGING:
                changed |= origins(value)
            case ast.Call(func, args) if any(map(origins, args)) and (helper := _helper(scope, func)):
                inner_changes = changed_parameters(helper)
                for argument, name in zip(args, helper.parameters, strict=False):
                    changed |= origins(argument) if name in inner_changes else set()
    return changed


def _helper(scope: Scope, func: ast.expr) -> Scope | None:
    """Return the scope of a plain function that is called by name, if its source can be trusted."""
    route = scope.route_to(func)
    if route is None or len(route) > 3 or not isinstance(code := scope.meaning(func), CodeType):
        return None
    try:
        helper = Scope(source.find(resolve(scope.function, route)).tree, scope.function, scope.facts, route)
        helper.check(is_root=False)
    except Unresumable:
        return None
    return None if code.co_flags & _SUSPENDS else helper
