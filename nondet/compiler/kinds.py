"""Prove which locals need no snapshot.

A local has a *level* if it only ever holds built-in data that nothing changes: level 0 is immutable, and
a higher level is part of the search's arguments, with containers nested that deep. A local is *private*
if it holds a list, set or dict of level 0 values that nothing else can reach: a branch copies it before
changing it. All other locals are snapshotted, so every doubt here must end in None or False.
"""

import ast
import inspect
from collections.abc import Iterable, Mapping
from types import CodeType
from typing import Any

from nondet.compiler import source
from nondet.compiler.names import COMBINATORS, CONSUMERS, LAZY, MAX_LEVEL, Scope, resolve
from nondet.compiler.syntax import COMPREHENSIONS, Suspend, Unresumable, binds, bound_by, walk_own

Level = int | None
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

_ALWAYS_PLAIN = frozenset("$bounds $len bool chr isinstance len ord range".split())
_PLAIN_OF_PLAIN = frozenset("abs divmod float int repr round str".split())
_SAME_ITEMS = frozenset(
    "$listed $reversed $steady $tuple $view frozenset list reversed set sorted tuple".split()
)
_PAIRING = frozenset("$enumerate $zip enumerate zip".split())
_READING = frozenset(
    "copy count difference get index intersection isdisjoint issubset issuperset union".split()
)
_VIEWING = frozenset("items keys values".split())
_REMOVING = frozenset("clear discard pop popitem remove reverse sort".split())
_ADDING = frozenset("add append insert setdefault".split())
_MERGING = frozenset("extend update".split())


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
                made.update((part, fresh_type(given, scope)) for part, given in _paired(target, value))
            case ast.AugAssign(target):
                made[target] = "same"
    types: dict[str, set[str | None]] = {name: {None} for name in scope.parameters}
    for node in nodes:
        if (name := bound_by(node)) and made.get(node) != "same":
            types.setdefault(name, set()).add(made.get(node))
    only = {name: found.pop() for name, found in types.items() if len(found) == 1}
    return {name: kind for name, kind in only.items() if kind and name in scope.locals - scope.cells}


def _paired(target: ast.expr, value: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    """Split `a, b = x, y` into its two assignments."""
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and len(target.elts) == len(value.elts):
        if not any(isinstance(part, ast.Starred) for part in (*target.elts, *value.elts)):
            return [pair for both in zip(target.elts, value.elts, strict=True) for pair in _paired(*both)]
    return [(target, value)]


def _deepest(levels: Iterable[Level]) -> Level:
    listed = list(levels)
    return None if None in listed else max(filter(None, listed), default=0)


def _holding(level: Level) -> Level:
    """Return the level of a tuple whose items have this one."""
    return level and (level + 1 if level < MAX_LEVEL else None)


def _within(level: Level) -> Level:
    return level and level - 1


def _if_plain(*levels: Level) -> Level:
    return 0 if _deepest(levels) == 0 else None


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
                if method in _VIEWING:
                    return "read" if self._is_spent(self.parent[parent]) else "escape"
                if method in _REMOVING | _ADDING | _MERGING:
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


class Kinds:
    """Starts from the best case, and gives up claims until the rest support each other."""

    def __init__(
        self, scope: Scope, body: list[ast.stmt], arguments: Mapping[str, Level], is_root: bool
    ) -> None:
        self.scope, self.is_root = scope, is_root
        self.uses = Uses(scope, body)
        self.nodes = [node for statement in body for node in walk_own(statement)]
        self.private = {
            name: kind
            for name, kind in containers(scope, self.nodes).items()
            if "escape" not in (uses := set(self.uses.of(name).values()))
            and not ("loop" in uses and uses & {"grow", "change"})  # a loop has to see those changes
        }
        self.levels: dict[str, Level] = {name: 0 for name in scope.locals if name not in self.private}
        self.levels |= arguments
        self.levels |= dict.fromkeys(scope.cells)
        before = None
        while before != (now := (dict(self.levels), dict(self.private))):
            before = now
            self._judge()

    def _judge(self) -> None:
        explained: set[ast.AST] = set()
        for node in self.nodes:
            match node:
                case ast.Assign(targets, value):
                    for part, given in (pair for target in targets for pair in _paired(target, value)):
                        if isinstance(part, ast.Name) and part.id in self.private:
                            self._require(part.id, self.items(given) == 0)
                            explained.add(part)
                        else:
                            self._bind(part, self.level(given), self.items(given), explained)
                case ast.AugAssign(ast.Name(name) as target, _, value) if name in self.private:
                    self._require(name, self.items(value) == 0)
                    explained.add(target)
                case ast.AugAssign(target, _, value):
                    self._bind(target, _if_plain(self.level(target), self.level(value)), None, explained)
                case ast.NamedExpr(target, value) if not self.uses.within(node, COMPREHENSIONS):
                    self._bind(target, self.level(value), None, explained)
                case Suspend(target, value) if node.how in ("choice", "pick"):
                    self._bind(target, self.items(value), None, explained)
                case ast.For(target, value):
                    self._bind(target, self.items(value), _within(self.items(value)), explained)
                case ast.comprehension(target):
                    explained.update(part for part in ast.walk(target) if isinstance(part, ast.Name))
                case ast.Call(ast.Attribute(ast.Name(name), method), args, keywords) if name in self.private:
                    if method in _ADDING | _MERGING:
                        measure = self.level if method in _ADDING else self.items
                        self._require(name, not keywords and _deepest(map(measure, args)) == 0)
        for node in self.nodes:
            stores = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
            if node not in explained and (stores or bound_by(node)):
                self._bind(
                    ast.Name(name, ast.Store()) if (name := bound_by(node) or "") else node, None, None, set()
                )

    def _require(self, name: str, holds: bool) -> None:
        if not holds and name in self.private:
            del self.private[name]
            self.levels[name] = None

    def _bind(self, target: ast.AST, level: Level, items: Level, explained: set[ast.AST]) -> None:
        explained.add(target)
        match target:
            case ast.Name(name) if name in self.levels:
                self.levels[name] = _deepest([self.levels[name], level])
            case ast.Name(name):
                self._require(name, False)
            case ast.Tuple(parts) | ast.List(parts):
                items = _within(level) if items is None else items
                for part in parts:
                    self._bind(part, items, None, explained)
            case ast.Subscript(ast.Name(name), key) if name in self.private:
                self._require(name, level == 0 and (self.private[name] == "list" or self.level(key) == 0))

    def level(self, node: ast.AST | None) -> Level:
        match node:
            case None | ast.Constant() | ast.JoinedStr() | ast.UnaryOp(ast.Not()):
                return 0
            case ast.Name(name) if name in self.levels:
                return self.levels[name]
            case ast.Name():
                return _if_plain(self.scope.data(node, self.is_root))
            case ast.Compare(_, ops) if all(
                isinstance(op, ast.In | ast.NotIn | ast.Is | ast.IsNot) for op in ops
            ):
                return 0
            case ast.BinOp(left, _, right):
                return _if_plain(self.level(left), self.level(right))
            case ast.Compare(left, _, rights):
                return _if_plain(*map(self.level, [left, *rights]))
            case ast.UnaryOp(_, operand):
                return _if_plain(self.level(operand))
            case ast.BoolOp(_, values):
                return _deepest(map(self.level, values))
            case ast.IfExp(_, body, orelse):
                return _deepest(map(self.level, [body, orelse]))
            case ast.Tuple():
                return _holding(self.items(node))
            case ast.Subscript(value, ast.Slice()):
                return _if_plain(self.level(value))
            case ast.Subscript(value, key):  # a key of unknown kind may be a slice, which copies a list
                sure = self.level(key) == 0 or self.level(value) == 0 or self._private(value) == "dict"
                return self.items(value) if sure and not isinstance(value, ast.Call) else None
            case ast.Call():
                return self._call_level(node)
        return None

    def _call_level(self, node: ast.Call) -> Level:
        args = node.args
        if isinstance(node.func, ast.Attribute) and self._private(node.func.value):
            gives_item = node.func.attr in ("count", "get", "index", "pop", "popitem", "setdefault")
            return _if_plain(*map(self.level, args)) if gives_item else None
        name = self.scope.meaning(node.func)
        if name in _ALWAYS_PLAIN or name in ("all", "any"):
            return 0
        if name in ("$view", "$reversed", "$enumerate", "$zip"):
            unchanging = all(self.level(part) is not None or self._is_flat_name(part) for part in args)
            return _holding(self.items(node)) if unchanging else None
        if node.keywords or not args:
            return 0 if name in ("tuple", "frozenset") and not node.keywords else None
        if name in ("tuple", "frozenset", "$tuple"):
            return _holding(self.items(args[0]))
        if name in ("max", "min", "sum") and len(args) == 1:
            return _if_plain(self.items(args[0]))
        return (
            _if_plain(*map(self.level, args)) if name in _PLAIN_OF_PLAIN or name in ("max", "min") else None
        )

    def _is_flat_name(self, node: ast.expr) -> bool:
        """A private container that a loop goes over never changes, and changes to a global are not undone."""
        return isinstance(node, ast.Name) and node.id not in self.levels and self.items(node) == 0

    def items(self, node: ast.expr) -> Level:
        """Return the level of all that iterating or indexing an expression can give."""
        match node:
            case ast.Name() if self._private(node):
                return 0
            case ast.Name(name) if name not in self.levels:
                return None if self.scope.data(node, self.is_root) is None else 0
            case ast.Tuple(parts) | ast.List(parts) | ast.Set(parts):
                return _deepest(
                    self.items(p.value) if isinstance(p, ast.Starred) else self.level(p) for p in parts
                )
            case ast.Dict(keys, values) if None not in keys:
                return _deepest(map(self.level, [*keys, *values]))
            case ast.BinOp(ast.List() as left, ast.Mult(), right) if self.level(right) == 0:
                return self.items(left)
            case ast.BinOp(left, ast.Add(), right) if fresh_type(node, self.scope):
                return _deepest([self.items(left), self.items(right)])
            case ast.Subscript(value, ast.Slice()) if not isinstance(value, ast.Call):
                return self.items(value)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension_items(node)
            case ast.Call(ast.Attribute(ast.Name() as owner, method), []) if method in _VIEWING | {"copy"}:
                if self._private(owner) or self.levels.get(owner.id):
                    return _holding(self.items(owner)) if method == "items" else self.items(owner)
            case ast.Call(func, args, keywords) if not any(isinstance(part, ast.Starred) for part in args):
                name = self.scope.meaning(func)
                if name in _SAME_ITEMS:
                    return _deepest(map(self.items, args))
                if name in _PAIRING or name in COMBINATORS:
                    return _holding(_deepest(map(self.items, args)))
                if name == "dict" and not keywords:
                    return _if_plain(*map(self.items, args))
        return _within(self.level(node))

    def _comprehension_items(
        self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
    ) -> Level:
        outer, self.levels = self.levels, dict(self.levels)
        try:
            for clause in node.generators:
                level = self.items(clause.iter)
                parts = list(ast.walk(clause.target))
                if any(isinstance(part, ast.Starred | ast.Subscript | ast.Attribute) for part in parts):
                    return None
                level = level if isinstance(clause.target, ast.Name) else _within(level)
                self.levels |= {part.id: level for part in parts if isinstance(part, ast.Name)}
            return _deepest(
                map(self.level, [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
            )
        finally:
            self.levels = outer

    def _private(self, node: ast.expr) -> str | None:
        """Return the type of a private local, unless a comprehension's variable hides it."""
        return (
            self.private.get(node.id) if isinstance(node, ast.Name) and node.id not in self.levels else None
        )

    def needs_snapshot(self, name: str) -> bool:
        return name not in self.private and self.levels.get(name) is None

    def is_own(self, value: ast.expr | None) -> bool:
        """Tell whether a returned value shares nothing mutable with other branches."""
        if value is None or self.level(value) is not None or self._private(value):
            return True
        if isinstance(value, ast.Tuple):
            return all(map(self.is_own, value.elts))
        return fresh_type(value, self.scope) is not None and self.items(value) is not None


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
            case ast.Call(ast.Attribute(value, method)) if method in _REMOVING | _ADDING | _MERGING:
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
