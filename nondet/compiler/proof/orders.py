"""Find the places at which a set may be changed, because nothing reads its order.

Undoing a change puts a set's items back but not their order, which depends on the set's whole history. So a set may
only change if no loop, `pop` or unknown function can ever meet it, or a set made from it.

This is Steensgaard's analysis. Each expression has a *pool* of the objects that it may stand for, and two pools are
merged as soon as an object may get from one to the other. What is not understood goes into the pool of lost objects.
"""

import ast
from collections import defaultdict, deque
from collections.abc import Iterable

from nondet.compiler.proof.shape import Trait
from nondet.compiler.proof.syntax import COMPREHENSIONS, blocks, children, heads, is_simple, parameters, walk
from nondet.compiler.proof.unit import Routine, Unit
from nondet.compiler.proof.uses import is_built_in_method

_DERIVING = frozenset({"copy", "difference", "intersection", "symmetric_difference", "union"})
_BLIND = frozenset({"clear", "discard", "isdisjoint", "issubset", "issuperset", "remove"})
_PLAIN = (
    *(ast.Name, ast.Constant, ast.Tuple, ast.Compare, ast.BoolOp, ast.UnaryOp, ast.BinOp),
    *(ast.cmpop, ast.boolop, ast.unaryop, ast.Add, ast.Sub, ast.Mult),
)
_OF_CONTAINERS = frozenset({*dir(set), *dir(dict), *dir(list), *dir(deque), "args", "keywords", "mapping"})


class _Pool:
    """A node of a union-find structure."""

    def __init__(self) -> None:
        self.into: _Pool | None = None
        self.held: _Pool | None = None
        self.is_read = False

    @property
    def root(self) -> "_Pool":
        pool = self
        while pool.into is not None:
            pool = pool.into
        return pool

    @property
    def items(self) -> "_Pool":
        """The pool of what these objects hold."""
        root = self.root
        root.held = root.held or _Pool()
        return root.held

    def read(self) -> "_Pool":
        """Say that these objects are gone through in order, and return the pool of their items."""
        self.root.is_read = True
        return self.items

    def merge(self, other: "_Pool") -> "_Pool":
        one, other = self.root, other.root
        if one is not other:
            other.into = one
            one.is_read |= other.is_read
            if one.held is None:
                one.held = other.held
            elif other.held is not None:
                one.held.merge(other.held)
        return one


class Orders:
    """The pools of all the expressions of a unit."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._lost = lost = _Pool()
        lost.merge(lost.read())
        self._pools: dict[ast.AST, _Pool] = {}
        self._variables: defaultdict[tuple[Routine, str], _Pool] = defaultdict(_Pool)
        self._attributes: defaultdict[str, _Pool] = defaultdict(_Pool)
        self._results: defaultdict[Routine, _Pool] = defaultdict(_Pool)
        self._derived: list[tuple[_Pool, _Pool]] = []
        """Each new set, and one on whose order its own depends."""
        methods = {unit.routine(meaning) for _, meaning in unit.shape.methods}
        for self._routine in unit.routines:
            if self._routine.unseen or self._routine in methods:
                self._lose_track_of(self._routine)
            is_last = self._routine is unit.entry and not self._routine.is_invoked
            self._block(self._routine.tree.body, None if is_last else self._results[self._routine])
        while sources := [old for new, old in self._derived if new.root.is_read and not old.root.is_read]:
            for source in sources:
                source.read()

    def is_hidden(self, node: ast.AST) -> bool:
        """Tell whether nothing reads the order of the object that an expression stands for."""
        has_special_methods = self._unit.has(Trait.OPERATORS | Trait.COMPARISONS)
        return not has_special_methods and not self._pools[node].root.is_read

    def _lose_track_of(self, routine: Routine) -> None:
        self._lost.merge(self._results[routine])
        for name in routine.parameters:
            self._lost.merge(self._variables[routine, name])

    def _lose(self, nodes: Iterable[ast.AST]) -> _Pool:
        for node in nodes:
            if isinstance(node, ast.expr):
                self._lost.merge(self._pool(node))
            else:
                self._lose_names(node)
                self._lose(children(node))
        return self._lost

    def _lose_names(self, node: ast.AST) -> None:
        """Lose what a pattern, a definition or a parameter binds."""
        for name in (getattr(node, field, None) for field in ("name", "rest", "arg")):
            if name is not None and not isinstance(node, ast.keyword):
                self._lost.merge(self._variables[self._routine, name])
        for name in getattr(node, "kwd_attrs", ()):
            self._lost.merge(self._attributes[name])

    # Statements

    def _block(self, block: list[ast.stmt], result: _Pool | None) -> None:
        for statement in block:
            self._statement(statement, result)
            for inner in blocks(statement):
                self._block(inner, self._lost if isinstance(statement, ast.FunctionDef) else result)

    def _statement(self, node: ast.stmt, result: _Pool | None) -> None:
        match node:
            case ast.Assign(targets, value):
                pool = self._pool(value)
                for target in targets:
                    self._bind(target, pool)
            case ast.AugAssign(target, op, value):
                self._pool(target).items.merge(self._pool(value).read())
                if isinstance(
                    op, ast.Mod | ast.BitOr
                ):  # One formats the value, and with the other a dict unpacks it.
                    self._lost.merge(
                        self._pool(value) if isinstance(op, ast.Mod) else self._pool(value).items
                    )
            case ast.For(target, iterable):
                self._bind(target, self._pool(iterable).read())
            case ast.Return(ast.expr() as value) if result is not None:
                result.merge(self._pool(value))
            case ast.Return(ast.expr() as value) | ast.If(value) | ast.While(value) | ast.Expr(value):
                self._glance(value)
            case _:
                self._lose(heads(node))

    def _glance(self, node: ast.expr) -> None:
        """Go through an expression whose value goes nowhere, without merging the items of a tuple."""
        if isinstance(node, ast.Tuple):
            for part in node.elts:
                self._glance(part)
        else:
            self._pool(node)

    def _bind(self, target: ast.expr, pool: _Pool) -> None:
        match target:
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self._bind(part, pool.read())
            case ast.Starred(rest):
                self._pool(rest).items.merge(pool)
            case _:
                if isinstance(target, ast.Subscript) and isinstance(target.slice, ast.Slice):
                    pool.read()
                self._pool(target).merge(pool)

    # Expressions

    def _pool(self, node: ast.expr) -> _Pool:
        self._pools[node] = pool = self._evaluate(node)
        return pool

    def _evaluate(self, node: ast.expr) -> _Pool:  # noqa: C901 (a case for each kind of expression)
        made = _Pool()
        match node:
            case ast.Name(name):
                return self._name(node, name)
            case ast.Attribute(owner, name):
                if name in _OF_CONTAINERS or name in self._unit.shape.fields:
                    return self._lose([owner])
                self._pool(owner)
                return self._attributes[name]
            case ast.Subscript(owner, key):
                self._lose([key])
                return self._pool(owner) if isinstance(key, ast.Slice) else self._pool(owner).items
            case ast.Starred(value):
                return self._pool(value).read()
            case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                for part in parts:
                    made.items.merge(self._pool(part))
            case ast.Dict(keys, values):
                self._lose(filter(None, keys))
                for entry, value in zip(keys, values, strict=True):
                    (made if entry is None else made.items).merge(self._pool(value))
            case _ if isinstance(node, COMPREHENSIONS):
                self._comprehension(node, made)
            case ast.BinOp(left, op, right) if not isinstance(op, ast.Mod):
                return self._derive(left, right)
            case ast.BoolOp(values=parts):
                for part in parts:
                    made.merge(self._pool(part))
            case ast.IfExp(test, one, other):
                self._glance(test)
                return self._pool(one).merge(self._pool(other))
            case ast.NamedExpr(target, value):
                return self._pool(target).merge(self._pool(value))
            case ast.Compare(left, _, parts):
                for part in (left, *parts):
                    self._glance(part)
            case ast.UnaryOp(operand=value):
                return self._derive(value)
            case ast.Yield(ast.expr() as value) | ast.YieldFrom(value) if self._routine.is_resumable:
                return self._pool(value)
            case ast.Call():
                return self._call(node)
            case ast.Constant():
                pass
            case _:
                return self._lose(children(node))
        return made

    def _name(self, node: ast.expr, name: str) -> _Pool:
        if (meaning := self._unit.meaning(node)) is None:
            return self._variables[self._routine, name]
        if (routine := self._unit.routine(meaning)) is not None:
            self._lose_track_of(routine)
        return _Pool()

    def _comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, made: _Pool
    ) -> None:
        for clause in node.generators:
            self._bind(clause.target, self._pool(clause.iter).read())
            for test in clause.ifs:
                self._glance(test)
        self._lose([node.key] if isinstance(node, ast.DictComp) else [])
        made.items.merge(self._pool(node.value if isinstance(node, ast.DictComp) else node.elt))

    def _derive(self, *sources: ast.expr) -> _Pool:
        made = _Pool()
        for source in map(self._pool, sources):
            self._derived.append((made, source))
            made.items.merge(source.items)
        return made

    def _call(self, node: ast.Call) -> _Pool:
        unit, known = self._unit, None
        callee = unit.routine(unit.meaning(node.func))
        if not is_simple(node):
            pass
        elif isinstance(node.func, ast.Attribute) and is_built_in_method(unit, node.func.attr):
            known = self._method(node.func.value, node.func.attr, node.args)
        elif callee is None:
            known = self._function(unit.called(node), node.args)
        elif len(node.args) <= callee.code.co_argcount:
            for name, argument in zip(parameters(callee.tree.args), node.args, strict=False):
                self._variables[callee, name].merge(self._pool(argument))
            known = self._results[callee] if callee.is_resumable or not callee.is_generator else self._lost
        if known is None and isinstance(node.func, ast.Attribute):
            self._lose([node.func.value])
        return known or self._lose(children(node))

    def _function(self, name: str | None, arguments: list[ast.expr]) -> _Pool | None:
        made = _Pool()
        match name, arguments:
            case "bool" | "isinstance" | "len" | "require" | "visit", _:
                for argument in arguments:
                    self._glance(argument)
            case "set" | "frozenset", [] | [_]:
                return self._derive(*arguments)
            case "choice" | "pick", [options]:
                return self._pool(options).items
            case "all" | "any" | "sorted", [ast.GeneratorExp(_, [clause]) as items] if self._is_blind(
                name, items
            ):
                self._bind(clause.target, self._pool(clause.iter).items)
                for test in clause.ifs:
                    self._glance(test)
                made.items.merge(self._pool(items.elt))
            case "all" | "any" | "list" | "tuple" | "reversed", [items]:
                made.items.merge(self._pool(items).read())
            case "max" | "min" | "sorted", [items] if not self._unit.has(Trait.PARTIAL_ORDERS):
                (made.items if name == "sorted" else made).merge(self._pool(items).items)
            case "defaultdict", [factory] if self._unit.named(factory):
                pass
            case _:
                return None
        return made

    def _is_blind(self, consumer: str, items: ast.GeneratorExp) -> bool:
        """Tell a test or a sorting of items by comparisons and plain arithmetic, to which their order is nothing."""
        parts = walk(items.elt, *items.generators[0].ifs)
        is_plain = all(isinstance(part, _PLAIN) or self._unit.called(part) == "abs" for part in parts)
        return is_plain and not (consumer == "sorted" and self._unit.has(Trait.PARTIAL_ORDERS))

    def _method(self, owner: ast.expr, name: str, arguments: list[ast.expr]) -> _Pool | None:
        match name, arguments:
            case _ if name in _DERIVING:
                return self._derive(owner, *arguments)
            case _ if name in _BLIND:
                for part in (owner, *arguments):
                    self._pool(part)
                return _Pool()
            case "add" | "append" | "appendleft", [item]:
                return self._pool(owner).items.merge(self._pool(item))
            case "extend" | "difference_update" | "intersection_update", [items]:
                return self._pool(owner).items.merge(self._pool(items).read())
            case "update", [items]:  # The items may be pairs, which a dict takes apart.
                self._lose([items])
                return self._lost.merge(self._pool(owner).items)
            case "get" | "setdefault", [key, *default]:
                self._lose([key])
                return self._pool(owner).items.merge(self._pool(default[0]) if default else _Pool())
            case "values", []:
                return self._pool(owner)
        return None
