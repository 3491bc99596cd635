"""Prove which locals need no snapshot.

A local has a *level* if it only ever holds built-in data that nothing changes: level 0 is immutable, and
a higher level is part of the search's arguments, with containers nested that deep. A local is *private*
if it holds a list, set or dict of level 0 values that nothing else can reach: a branch copies it before
changing it. All other locals are snapshotted, so every doubt here must end in None or False.
"""

import ast
from collections.abc import Iterable, Mapping

from nondet.compiler.names import COMBINATORS, MAX_LEVEL, Scope
from nondet.compiler.syntax import COMPREHENSIONS, Suspend, bound_by, walk_own
from nondet.compiler.uses import ADDING, MERGING, VIEWING, Uses, containers, fresh_type, paired

Level = int | None

_ALWAYS_PLAIN = frozenset("$bounds $len bool chr isinstance len ord range".split())
_PLAIN_OF_PLAIN = frozenset("abs divmod float int repr round str".split())
_SAME_ITEMS = frozenset(
    "$listed $reversed $steady $tuple $view frozenset list reversed set sorted tuple".split()
)
_PAIRING = frozenset("$enumerate $zip enumerate zip".split())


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
                    for part, given in (pair for target in targets for pair in paired(target, value)):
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
                    if method in ADDING | MERGING:
                        measure = self.level if method in ADDING else self.items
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
            case ast.Call(ast.Attribute(ast.Name() as owner, method), []) if method in VIEWING | {"copy"}:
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
