"""Which locals only ever hold objects that the function itself has just made.

No other code can have such an object before the function hands it on, and its class is known.
"""

import ast
import enum
from collections.abc import Iterator
from typing import Any

from nondet.compiler.translation.names import Scope
from nondet.compiler.translation.syntax import binds, bound_by, captures, children, has_yield, walk

INITIALISERS = ("__init__", "__post_init__")


class Made(enum.Enum):
    """What a fresh local holds."""

    LIST = enum.auto()
    SET = enum.auto()
    DICT = enum.auto()
    VALUE = enum.auto()
    """A number, string or tuple, which an operator such as `+=` replaces and does not change."""
    OTHER = enum.auto()


_CALLS = {
    **{"list": Made.LIST, "sorted": Made.LIST, "set": Made.SET, "dict": Made.DICT},
    **{"deque": Made.OTHER, "Counter": Made.OTHER},
    **dict.fromkeys(("len", "int", "float", "str", "tuple"), Made.VALUE),
}
_LOOKERS = ("len", "tuple", "list", "sorted", "set", "sum", "min", "max")
_KEEPS_CLASS = {
    Made.LIST: (ast.Add, ast.Mult),
    Made.SET: (ast.BitOr, ast.BitAnd, ast.BitXor, ast.Sub),
    Made.DICT: (ast.BitOr,),
    Made.VALUE: (ast.Add,),
    Made.OTHER: (),
}
"""The augmented assignments that leave a local of the same class, whatever their right side is."""


def made_by(node: ast.expr, scope: Scope) -> Made | None:
    """Return what an expression gives, if that is surely new or immutable."""
    match node:
        case ast.List() | ast.ListComp() | ast.BinOp(ast.List() | ast.ListComp(), ast.Mult() | ast.Add()):
            return Made.LIST
        case ast.Set() | ast.SetComp():
            return Made.SET
        case ast.Dict() | ast.DictComp():
            return Made.DICT
        case ast.Constant() | ast.Tuple() | ast.JoinedStr() | ast.UnaryOp(ast.USub(), ast.Constant()):
            return Made.VALUE
        case ast.Call(function):
            return _CALLS.get(scope.meaning(function))
    return None


def is_arithmetic(node: ast.AugAssign) -> bool:
    """Tell an augmented assignment such as `x += 1`, which no built-in container accepts."""
    return (
        isinstance(node.value, ast.Constant)
        and type(node.value.value) in (int, float)
        and not (isinstance(node.op, ast.Mult))
    )


def _pairs(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Split `a, b = x, y` into its two assignments."""
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and len(target.elts) == len(value.elts):
        if not any(isinstance(part, ast.Starred) for part in (*target.elts, *value.elts)):
            for pair in zip(target.elts, value.elts, strict=True):
                yield from _pairs(*pair)
            return
    yield target, value


class Freshness:
    """The fresh locals of one function. They mean nothing within its comprehensions and inner functions."""

    def __init__(self, scope: Scope) -> None:
        self._made = _fresh_locals(scope)
        self._can_pause = has_yield(*scope.tree.body)
        lists = {name for name, made in self._made.items() if made is Made.LIST} - scope.cells
        self._private_lists = lists - _shared_names(scope) if self._can_pause and lists else set()
        is_initialiser = scope.tree.name in INITIALISERS and scope.parameters
        self._new_instance = set(scope.parameters[:1]) - binds(*scope.tree.body) if is_initialiser else set()

    def of(self, node: ast.expr) -> Made | None:
        return self._made.get(node.id) if isinstance(node, ast.Name) else None

    def is_private_list(self, node: ast.expr) -> bool:
        """Tell a local that is the only reference to its list, so that a copy can take that list's place."""
        return isinstance(node, ast.Name) and node.id in self._private_lists

    def needs_no_undo(self, changed: ast.expr) -> bool:
        """Tell whether this object was surely made after the last choice, so that no branch can miss it."""
        is_new_instance = isinstance(changed, ast.Name) and changed.id in self._new_instance
        return not self._can_pause and (is_new_instance or self.of(changed) is not None)

    def may_work_in_place(self, node: ast.AugAssign) -> bool:
        """Tell whether an augmented assignment may change the target's old value in a way that needs an undo."""
        return not (
            is_arithmetic(node) or self.of(node.target) is Made.VALUE or self.needs_no_undo(node.target)
        )


def _shared_names(scope: Scope) -> set[str]:
    """Return the names whose value may be held by anything else, a loop included, once a statement is over."""
    shared = set()
    for parent in (node for statement in scope.tree.body for node in walk(statement)):
        harmless = _only_looked_at(parent, scope)
        for child in children(parent):
            if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Load) and child not in harmless:
                shared.add(child.id)
    methods = {node.func for node in walk(scope.tree) if isinstance(node, ast.Call)}
    for node in walk(scope.tree):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node not in methods:
            shared.add(node.value.id)
    return shared.union(*(captures(node) for node in scope.offered))


def _is_offering(node: ast.Call, scope: Scope) -> bool:
    return scope.meaning(node.func) in ("choice", "pick") and any(
        isinstance(own, ast.Yield | ast.YieldFrom) and own.value is node for own in scope.own
    )


def _only_looked_at(parent: ast.AST, scope: Scope) -> list[Any]:
    match parent:
        case ast.If(test) | ast.While(test) | ast.UnaryOp(ast.Not(), test) | ast.Return(test):
            return [test]
        case ast.Attribute(owner) | ast.Subscript(owner) | ast.Compare(_, [ast.In() | ast.NotIn()], [owner]):
            return [owner]
        case ast.Call(function, [only], []) if scope.meaning(function) in _LOOKERS or _is_offering(
            parent, scope
        ):
            return [only]
    return []


def _fresh_locals(scope: Scope) -> dict[str, Made]:
    given: dict[ast.AST, Made | None] = {}
    updates: dict[ast.AST, ast.AugAssign] = {}
    for node in scope.own:
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                given.update((part, made_by(source, scope)) for part, source in _pairs(target, value))
            case ast.AugAssign(ast.Name() as target):
                updates[target] = node
    found: dict[str, set[Made | None]] = {name: {None} for name in scope.parameters}
    for node in scope.own:
        if (name := bound_by(node)) and node not in updates:
            found.setdefault(name, set()).add(given.get(node))
    rebindable = {name for node in walk(scope.tree) if isinstance(node, ast.Nonlocal) for name in node.names}
    fresh = {
        name: (kinds.pop() if len(kinds) == 1 else None) or Made.OTHER
        for name, kinds in found.items()
        if None not in kinds and name in scope.locals - rebindable
    }
    for updated, update in updates.items():
        name = bound_by(updated) or ""
        if name in fresh and not (isinstance(update.op, _KEEPS_CLASS[fresh[name]]) or is_arithmetic(update)):
            fresh[name] = Made.OTHER
    return fresh
