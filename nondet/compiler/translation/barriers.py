"""Rewrite a function so that each change to an object logs its undo. This is right only in a closed world.

The commonest changes log inline. All others go through `mutators`, whose names start with `$` here.
"""

import ast
import copy
from collections.abc import Sequence
from itertools import count

from nondet.compiler.translation.freshness import Freshness, Made
from nondet.compiler.translation.names import Scope
from nondet.compiler.translation.syntax import (
    Block,
    Plan,
    assign,
    binds,
    call,
    has_yield,
    load,
    store,
    template,
    tuple_of,
    walk,
)

_CLASS_NAMES = {Made.LIST: "$list", Made.SET: "$set", Made.DICT: "$dict"}
_MARKS = ("$log", "$before_", "$method_", "$call_", "$twins", "$escape", "$remove")


def with_barriers(body: Block, scope: Scope, freshness: Freshness, plan: Plan) -> Block:
    rewritten = _Barriers(scope, freshness, plan).block(body)
    return (
        [ast.copy_location(ast.Expr(call("$escape")), body[0]), *rewritten]
        if _rebinds_cells(scope)
        else rewritten
    )


def may_log(node: ast.AST) -> bool:
    """Tell whether rewritten code has a barrier of its own."""
    return any(isinstance(part, ast.Name) and part.id.startswith(_MARKS) for part in walk(node))


def _rebinds_cells(scope: Scope) -> bool:
    """A variable that closures share has no barrier, so it must have its last value by the first yield."""
    body = scope.tree.body
    first = next((position for position, statement in enumerate(body) if has_yield(statement)), len(body))
    return bool(scope.cells & binds(*body[first:]))


class _Barriers(ast.NodeTransformer):
    """Visiting a statement gives the statements that replace it."""

    def __init__(self, scope: Scope, freshness: Freshness, plan: Plan) -> None:
        self._scope, self._freshness, self._plan = scope, freshness, plan
        self._numbers = count(1)
        self._inner_scopes = 0

    def block(self, statements: Sequence[ast.stmt]) -> Block:
        return self.generic_visit(ast.Module(list(statements), [])).body  # type: ignore[attr-defined,no-any-return]

    def visit(self, node: ast.AST) -> ast.AST | Block:
        made = super().visit(node)
        return [ast.copy_location(part, node) for part in made] if isinstance(made, list) else made

    def _inner_scope(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.FunctionDef) and has_yield(*node.body):
            return node  # It is compiled by itself when it is called.
        self._inner_scopes += 1
        self.generic_visit(node)
        self._inner_scopes -= 1
        return node

    visit_FunctionDef = visit_Lambda = _inner_scope
    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _inner_scope

    def _expression(self, node: ast.expr) -> ast.expr:
        return self.visit(node)  # type: ignore[return-value]

    def _made(self, node: ast.expr) -> Made | None:
        return None if self._inner_scopes else self._freshness.of(node)

    def _is_exempt(self, owner: ast.expr) -> bool:
        is_engines = isinstance(owner, ast.Name) and owner.id == "$context"
        return is_engines or (not self._inner_scopes and self._freshness.needs_no_undo(owner))

    def _kept(self, node: ast.expr, out: Block) -> ast.expr:
        """Evaluate an expression now, and return one that gives the same value each time that it is used."""
        if isinstance(node, ast.Constant) or (isinstance(node, ast.Name) and self._is_steady(node.id)):
            return node
        out.append(assign(name := f"$kept{next(self._numbers)}", node))
        return load(name)

    def _is_steady(self, name: str) -> bool:
        return name.startswith("$kept") or (not self._inner_scopes and self._scope.is_stable(name))

    def _is_plain(self, owner: ast.expr, kind: Made | None) -> ast.expr:
        """Return the test that an object is of this class, or else an instance, and is the program's to change."""
        if kind is not None and self._made(owner) is kind:
            return ast.Constant(True)
        test = "$type(owner) in $instances" if kind is None else f"$type(owner) is {_CLASS_NAMES[kind]}"
        test += " and $id(owner) not in $foreign" * self._plan.has_foreign_objects
        return template(test, owner=owner)[0].value  # type: ignore[attr-defined,no-any-return]

    def _or_on_a_copy(self, owner: ast.expr, change: Block, logging: Block) -> Block:
        """A short list that nothing else refers to is quicker to copy than to change and change back."""
        if self._inner_scopes or not self._freshness.is_private_list(owner):
            return logging
        return template(_ON_A_COPY, owner=owner, change=change, logging=logging)

    # Stores

    def visit_Assign(self, node: ast.Assign) -> Block:
        value = self._expression(node.value)
        if not any(map(_is_store, node.targets)):
            return [ast.Assign(node.targets, value)]
        out: Block = []
        if len(node.targets) > 1:
            out.append(assign(name := f"$kept{next(self._numbers)}", value))
            value = load(name)
        for target in node.targets:
            self._assign(target, value, out)
        return out

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Block:
        if node.value is None or isinstance(node.target, ast.Name):
            node.value = node.value and self._expression(node.value)
            return [node]
        return self.visit_Assign(ast.Assign([node.target], node.value))

    def _assign(self, target: ast.expr, value: ast.expr, out: Block) -> None:
        if isinstance(target, ast.Tuple | ast.List) and _is_store(target):
            names = [f"$kept{next(self._numbers)}" for _ in target.elts]
            parts: list[ast.expr] = [
                ast.Starred(store(name), ast.Store()) if isinstance(part, ast.Starred) else store(name)
                for name, part in zip(names, target.elts, strict=True)
            ]
            out.append(ast.Assign([ast.Tuple(parts, ast.Store())], value))
            for name, part in zip(names, target.elts, strict=True):
                self._assign(part.value if isinstance(part, ast.Starred) else part, load(name), out)
        elif isinstance(target, ast.Subscript | ast.Attribute):
            value = self._kept(value, out)
            out += self._store(self._located(target, out), value)
        else:
            out.append(ast.Assign([target], value))

    def _located(self, target: ast.Subscript | ast.Attribute, out: Block) -> ast.Subscript | ast.Attribute:
        """Evaluate the parts of a target, and return a target that only names them."""
        owner = self._kept(self._expression(target.value), out)
        if isinstance(target, ast.Attribute):
            return ast.Attribute(owner, target.attr, target.ctx)
        key = _as_value(self._expression(target.slice))
        return ast.Subscript(owner, self._kept(key, out), target.ctx)

    def _store(
        self, target: ast.Subscript | ast.Attribute, value: ast.expr, old: ast.expr | None = None
    ) -> Block:
        owner, storing = target.value, ast.Assign([target], value)
        if self._is_exempt(owner):
            return [storing]
        if isinstance(target, ast.Attribute):
            parts = {
                "plain": self._is_plain(owner, None),
                "name": ast.Constant(target.attr),
                "storing": storing,
            }
            text = _STORE_ATTRIBUTE if old is None else _UPDATE_ATTRIBUTE
            return template(text, owner=owner, old=old, **parts)
        if self._made(owner) is Made.DICT:
            return template(_STORE_IN_DICT, owner=owner, key=target.slice, storing=storing)
        plain = self._is_plain(owner, Made.LIST)
        return template(_STORE_ITEM, owner=owner, key=target.slice, plain=plain, storing=storing)

    def visit_AugAssign(self, node: ast.AugAssign) -> Block:
        out: Block = []
        in_place = bool(self._inner_scopes) or self._freshness.may_work_in_place(node)
        if isinstance(node.target, ast.Name):
            if not in_place:
                return [ast.AugAssign(node.target, node.op, self._expression(node.value))]
            target, old = None, self._kept(load(node.target.id), out)
            result = node.target.id
        else:
            target = self._located(node.target, out)
            reading = copy.copy(target)
            reading.ctx = ast.Load()
            old, result = self._kept(reading, out), f"$kept{next(self._numbers)}"
        value = self._kept(self._expression(node.value), out)
        if in_place:
            out += template(_IN_PLACE, old=old, adds=ast.Constant(isinstance(node.op, ast.Add)))
        if getattr(old, "id", None) != result:
            out.append(assign(result, old))
        out.append(ast.AugAssign(store(result), node.op, value))
        return out if target is None else out + self._store(target, load(result), old)

    def visit_Delete(self, node: ast.Delete) -> Block:
        out: Block = []
        for target in node.targets:
            if isinstance(target, ast.Tuple | ast.List):
                out += self.visit_Delete(ast.Delete(target.elts))
                continue
            if isinstance(target, ast.Subscript | ast.Attribute):
                target = self._located(target, out)
                key = target.slice if isinstance(target, ast.Subscript) else ast.Constant(None)
                if not self._is_exempt(target.value):
                    out.append(ast.Expr(call("$before_delete", target.value, key)))
            out.append(ast.Delete([target]))
        return out

    # Calls

    def visit_Expr(self, node: ast.Expr) -> Block:
        out: Block = []
        match node.value:
            case ast.Call(ast.Name("$remove"), [owner, index, value]):
                plain = self._is_plain(owner, Made.LIST)
                logging = template(_FINISH_PICK, owner=owner, index=index, value=value, plain=plain)
                return self._or_on_a_copy(
                    owner, template("del owner[index]", owner=owner, index=index), logging
                )
            case ast.Call(ast.Attribute(owner, "append" | "add" as name), [value], []) if not (
                self._is_exempt(owner)
                or isinstance(value, ast.Starred)
                or self._scope.route_to(node.value.func)
            ):
                owner = self._kept(self._expression(owner), out)
                value = self._kept(self._expression(value), out)
                text, kind = (_APPEND, Made.LIST) if name == "append" else (_ADD, Made.SET)
                logging = template(text, owner=owner, value=value, plain=self._is_plain(owner, kind))
                change = template(f"owner.{name}(value)", owner=owner, value=value)
                return out + self._or_on_a_copy(owner, change, logging)
        return [ast.Expr(self._expression(node.value))]

    def visit_Call(self, node: ast.Call) -> ast.expr:
        route = self._scope.route_to(node.func)
        self.generic_visit(node)
        match node.func:
            case ast.Name("$view" | "$listed" | "$reversed"):
                return ast.copy_location(call("$escape_if_live", node), node)
            case ast.Name() | ast.Attribute() if route is not None:
                if route[-1] in self._plan.changing_functions:
                    node.func = ast.Subscript(load("$twins"), node.func, ast.Load())
            case ast.Attribute(owner, name) if name in self._plan.changing_methods and not self._is_exempt(
                owner
            ):
                node.args.insert(0, owner)
                node.func = load(f"$call_{name}")
                if isinstance(owner, ast.Name):
                    node.func = ast.Subscript(load(f"$method_{name}"), call("$type", owner), ast.Load())
        return node


def _as_value(key: ast.expr) -> ast.expr:
    """Return an expression for what a subscript passes on, since a slice can stand only between brackets."""
    if isinstance(key, ast.Slice):
        return call("$slice", *(part or ast.Constant(None) for part in (key.lower, key.upper, key.step)))
    return tuple_of(map(_as_value, key.elts)) if isinstance(key, ast.Tuple) else key


def _is_store(target: ast.expr) -> bool:
    return any(isinstance(part, ast.Subscript | ast.Attribute) for part in walk(target))


_ON_A_COPY = """
if $len(owner) < 24:
    owner = owner.copy()
    change
else:
    logging
"""
_STORE_ITEM = """
if plain and $type(key) is $int:
    try:
        $log(($setitem, owner, key, owner[key]))
    except $IndexError:
        pass
else:
    $before_store(owner, key)
storing
"""
_STORE_IN_DICT = """
$log(($setitem, owner, key, owner[key]) if key in owner else ($pop_key, owner, key))
storing
"""
_STORE_ATTRIBUTE = """
if plain:
    $old = $getattr(owner, name, $Unbound)
    storing
    $log(($delattr, owner, name) if $old is $Unbound else ($setattr, owner, name, $old))
else:
    $escape()
    storing
"""
_UPDATE_ATTRIBUTE = """
if plain:
    storing
    $log(($setattr, owner, name, old))
else:
    $escape()
    storing
"""
_IN_PLACE = """
if $type(old) in $containers:
    $before_update(old, adds)
"""
_APPEND = """
if plain:
    owner.append(value)
    $log(($pop, owner))
else:
    $method_append[$type(owner)](owner, value)
"""
_ADD = """
if plain:
    $old = $len(owner)
    owner.add(value)
    if $len(owner) != $old:
        $log(($discard, owner, value))
else:
    $method_add[$type(owner)](owner, value)
"""
_FINISH_PICK = """
if plain:
    del owner[index]
    $log(($insert, owner, index, value))
else:
    $before_pick(owner, value)
    $remove(owner, index, value)
"""
