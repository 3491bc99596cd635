"""Make each yield a statement of its own, keeping Python's order of evaluation.

Afterwards only `if`, `while` and `match` hold a `Suspend`, and the library's instructions are control flow.
"""

import ast
import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

from nondet.compiler.translation.freshness import Freshness, Made, made_by
from nondet.compiler.translation.names import COMBINATORS, LAZY, Scope
from nondet.compiler.translation.source import define
from nondet.compiler.translation.syntax import (
    COMPREHENSIONS,
    FUNCTIONS,
    Plan,
    Stop,
    Suspend,
    assign,
    binds,
    blocks,
    call,
    captures,
    has_yield,
    load,
    store,
    template,
    tuple_of,
    unless,
    walk,
)

_IN_ORDER = {
    ast.Attribute: ("value",),
    ast.BinOp: ("left", "right"),
    ast.FormattedValue: ("value",),
    ast.JoinedStr: ("values",),
    ast.List: ("elts",),
    ast.NamedExpr: ("value",),
    ast.Raise: ("exc", "cause"),
    ast.Return: ("value",),
    ast.Set: ("elts",),
    ast.Slice: ("lower", "upper", "step"),
    ast.Starred: ("value",),
    ast.Subscript: ("value", "slice"),
    ast.Tuple: ("elts",),
    ast.UnaryOp: ("operand",),
}
"""Nodes that evaluate all these fields, one after the other."""


def lower(scope: Scope, freshness: Freshness, observed: bool, plan: Plan | None) -> list[ast.stmt]:
    """Return the function's body. An observer needs each failure's line, so then those stay instructions."""
    for node in scope.own:
        _prepare(node, scope)
    ending = ast.copy_location(ast.Return(None), scope.tree.body[-1])
    return _Lowering(scope, freshness, observed, plan).block([*scope.tree.body, ending])


def _prepare(node: ast.AST, scope: Scope) -> None:
    if (
        isinstance(node, ast.Call)
        and not node.args
        and scope.parameters
        and scope.meaning(node.func) == "super"
    ):
        node.args = [load("__class__"), load(scope.parameters[0])]
    elif isinstance(node, ast.Call) and len(node.args) == 1 and scope.meaning(node.func) == "choice":
        if isinstance(options := node.args[0], ast.Call) and scope.meaning(options.func) in LAZY:
            _steadied(options, scope)
    elif node in scope.offered:
        assert isinstance(node, ast.GeneratorExp)
        for clause in node.generators:
            clause.iter = _steadied(clause.iter, scope)


def _steadied(iterable: ast.expr, scope: Scope) -> ast.expr:
    """Keep a lazy loop off dicts and sets themselves, whose iterators do not survive a restore."""
    if isinstance(iterable, ast.Call) and ((name := scope.meaning(iterable.func)) == "range" or name in LAZY):
        if name != "range":
            iterable.args = [a if isinstance(a, ast.Starred) else _steadied(a, scope) for a in iterable.args]
        return iterable
    return call("$steady", iterable)


class _Lowering:
    """Rewrites one function's statements, emitting them into the current block."""

    def __init__(self, scope: Scope, freshness: Freshness, observed: bool, plan: Plan | None) -> None:
        self.scope, self.inline = scope, not observed
        self.freshness, self.plan = freshness, plan
        self.numbers = count(1)
        self.out: list[ast.stmt] = []
        self.origin: ast.AST = scope.tree

    def emit(self, statement: ast.stmt) -> None:
        self.out.append(
            statement if hasattr(statement, "lineno") else ast.copy_location(statement, self.origin)
        )

    def temporary(self, stem: str = "") -> str:
        self.scope.locals.add(name := f"${stem}{next(self.numbers)}")
        return name

    def keep(self, value: ast.expr, stem: str = "") -> ast.Name:
        self.emit(assign(name := self.temporary(stem), value))
        return load(name)

    @contextmanager
    def into(self, block: list[ast.stmt]) -> Iterator[None]:
        outer, self.out, origin = self.out, block, self.origin
        yield
        self.out, self.origin = outer, origin

    def when(self, test: ast.expr) -> ast.If:
        self.emit(branch := ast.If(test, [], []))
        return branch

    def block(self, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
        lowered: list[ast.stmt] = []
        with self.into(lowered):
            for statement in statements:
                self.origin = statement
                self.statement(statement)
        return lowered

    # Statements

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None) | ast.Expr(ast.Constant()):
                pass
            case ast.AnnAssign(target, _, ast.expr() as value):
                self.statement(ast.copy_location(ast.Assign([target], value), node))
            case ast.Expr(value):
                if not (self.inline and self.failing(value)):
                    self.discard(self.expression(value))
            case ast.If(test, body, orelse):
                self.emit(ast.If(self.condition(self.expression(test)), self.block(body), self.block(orelse)))
            case ast.While():
                self.loop_while(node)
            case ast.For():
                self.loop_for(node)
            case ast.Match():
                self.match(node)
            case _:
                self.simple_statement(node)

    def simple_statement(self, node: ast.stmt) -> None:
        match node:
            case _ if not has_yield(node):
                self.emit(self.guarded(node))
            case ast.Assign(targets, value):
                self.assignment(targets, value)
            case ast.AugAssign():
                self.augment(node)
            case ast.Return() | ast.Raise():
                self.emit(self.in_order(node))
            case ast.Delete(targets):
                self.delete(targets)
            case ast.Assert(test, message):
                with self.into(self.when(load("__debug__")).body):
                    with self.into(self.when(ast.UnaryOp(ast.Not(), self.expression(test))).body):
                        self.emit(ast.Assert(ast.Constant(False), message and self.expression(message)))
            case _:
                what = {ast.With: "with", ast.Try: "try", ast.TryStar: "try"}.get(type(node))
                raise self.scope.refuse(
                    node, f"a yield is within `{what}`" if what else "a yield is in a definition"
                )

    def assignment(self, targets: list[ast.expr], value: ast.expr) -> None:
        match targets, value:
            case [ast.Name(name)], ast.Yield() | ast.YieldFrom() as waiting:
                result = self.suspend(waiting, name)
                if not (isinstance(result, ast.Name) and result.id == name):
                    self.emit(assign(name, result))
            case _ if not has_yield(*targets):
                self.emit(ast.Assign(targets, self.expression(value)))
            case _:
                kept = self.keep(self.expression(value))
                for part in targets:
                    self.assign(part, load(kept.id))

    def delete(self, targets: list[ast.expr]) -> None:
        for part in targets:
            if isinstance(part, ast.Tuple | ast.List):
                self.delete(part.elts)
            else:
                self.emit(ast.Delete([self.expression(part)]))

    def guarded(self, node: ast.stmt) -> ast.stmt:
        """Return a statement that has no yield. In `try` and `with`, a failure must stay an exception."""
        inline, self.inline = self.inline, False
        for block in blocks(node):
            block[:] = self.block(block)
        self.inline = inline
        return node

    def discard(self, value: ast.expr) -> None:
        if not (isinstance(value, ast.Constant) or (isinstance(value, ast.Name) and value.id[0] == "$")):
            self.emit(ast.Expr(value))

    def assign(self, target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Tuple | ast.List) and has_yield(target):
            parts = [(part, self.temporary()) for part in target.elts]
            stores = [
                ast.Starred(store(n), ast.Store()) if isinstance(p, ast.Starred) else store(n)
                for p, n in parts
            ]
            self.emit(ast.Assign([ast.Tuple(list(stores), ast.Store())], value))
            for part, name in parts:
                self.assign(part.value if isinstance(part, ast.Starred) else part, load(name))
        else:
            self.emit(ast.Assign([self.expression(target)], value))

    def augment(self, node: ast.AugAssign) -> None:
        target: Any = self.expression(node.target)
        if isinstance(target, ast.Name) and self.scope.is_stable(target.id):
            self.spill(load(target.id))
            self.emit(ast.AugAssign(target, node.op, self.expression(node.value)))
            return
        if not isinstance(target, ast.Name) and not self.scope.is_global(target.value):
            target.value = self.spill(target.value)
        if isinstance(target, ast.Subscript):
            target.slice = self.spill(target.slice)
        current = copy.deepcopy(target)
        current.ctx = ast.Load()
        kept = self.keep(current)
        self.emit(ast.AugAssign(store(kept.id), node.op, self.expression(node.value)))
        self.emit(ast.Assign([target], load(kept.id)))

    def loop_while(self, node: ast.While) -> None:
        if not has_yield(node.test):
            self.emit(ast.While(node.test, self.block(node.body), self.block(node.orelse)))
            return
        again = self.keep(ast.Constant(True), "again")
        self.emit(loop := ast.While(again, [], self.block(node.orelse)))
        with self.into(loop.body):
            branch = self.when(self.expression(node.test))
            branch.body, branch.orelse = self.block(node.body), [assign(again.id, ast.Constant(False))]

    def loop_for(self, node: ast.For) -> None:
        iterable = self.expression(node.iter)
        if not has_yield(node.target, *node.body, *node.orelse):
            self.emit(ast.For(node.target, iterable, self.block(node.body), self.block(node.orelse)))
            return
        at, item = self.temporary("at"), None
        match iterable:
            case ast.Call(func, [_] | [_, _] as args, []) if self.scope.meaning(func) == "range" and not any(
                isinstance(argument, ast.Starred) for argument in args
            ):
                stop = self.temporary("stop")
                self.emit(
                    ast.Assign([ast.Tuple([store(at), store(stop)], ast.Store())], call("$bounds", iterable))
                )
                end: ast.expr = load(stop)
            case _:
                for name in _removes_from(node.body) & _sources(iterable):
                    self.emit(ast.Expr(call("$no_dict", load(name))))
                items = self.keep(self.view(iterable), "items")
                self.emit(assign(at, ast.Constant(0)))
                end, item = call("$len", items), ast.Subscript(load(items.id), load(at), ast.Load())
        self.emit(loop := ast.While(ast.Compare(load(at), [ast.Lt()], [end]), [], self.block(node.orelse)))
        with self.into(loop.body):
            value = item or load(at)
            self.assign(node.target, self.keep(value) if has_yield(node.target) else value)
            self.emit(ast.AugAssign(store(at), ast.Add(), ast.Constant(1)))
            self.out += self.block(node.body)

    def view(self, iterable: ast.expr) -> ast.expr:
        """Return an expression for something with a length and indices, which acts as the iterable would."""
        if made_by(iterable, self.scope) in (Made.LIST, Made.SET, Made.DICT):  # Nothing else can reach it.
            return call("$tuple", iterable)
        if isinstance(iterable, ast.Call):
            name, args, keywords = self.scope.meaning(iterable.func), iterable.args, iterable.keywords
            starred = any(isinstance(argument, ast.Starred) for argument in args)
            if name in COMBINATORS:
                return call("$listed", iterable)
            if name == "zip":
                views = [
                    ast.Starred(call("$views", a.value), ast.Load())
                    if isinstance(a, ast.Starred)
                    else self.view(a)
                    for a in args
                ]
                return ast.Call(load("$zip"), list(views), keywords)
            if name == "enumerate" and args and not starred:
                return ast.Call(load("$enumerate"), [self.view(args[0]), *args[1:]], keywords)
            if name == "reversed" and len(args) == 1 and not keywords and not starred:
                return call("$reversed", args[0])
        return call("$view", iterable)

    def match(self, node: ast.Match) -> None:
        subject = self.expression(node.subject)
        if not has_yield(*(case.guard for case in node.cases)):
            self.emit(
                ast.Match(
                    subject, [ast.match_case(c.pattern, c.guard, self.block(c.body)) for c in node.cases]
                )
            )
            return
        kept, unmatched = self.keep(subject).id, self.keep(ast.Constant(True), "unmatched").id
        for case in node.cases:
            alone = ast.match_case(case.pattern, None, [])
            self.when(load(unmatched)).body.append(ast.Match(load(kept), [alone]))
            with self.into(alone.body):
                branch = self.when(self.expression(case.guard or ast.Constant(True)))
                branch.body = [assign(unmatched, ast.Constant(False)), *self.block(case.body)]

    # Expressions

    def expression(self, node: ast.expr) -> ast.expr:
        """Emit the part of an expression up to its last yield, and return the rest."""
        if not has_yield(node):
            return node
        match node:
            case ast.Yield() | ast.YieldFrom():
                return self.suspend(node, None)
            case ast.Call():
                return self.call(node)
            case ast.BoolOp() | ast.IfExp() | ast.Compare():
                return self.conditional(node)
            case ast.Dict(keys, values):
                parts = self.sequence([p for k, v in zip(keys, values, strict=True) for p in _entry(k, v)])
                node.keys, node.values = parts[::2], [getattr(p, "mapping", p) for p in parts[1::2]]
                return node
            case _ if isinstance(node, COMPREHENSIONS):
                node.generators[0].iter = self.expression(node.generators[0].iter)
                return node
            case _ if type(node) in _IN_ORDER and not has_yield(getattr(node, "format_spec", None)):
                return self.in_order(node)  # type: ignore[no-any-return]
        raise self.scope.refuse(node, "a yield is in a lambda's defaults or in a format")

    def conditional(self, node: ast.expr) -> ast.expr:
        """Lower an expression whose later parts may not be evaluated."""
        match node:
            case ast.BoolOp(op, [first, *rest]):
                result = self.keep(self.expression(first))
                test = load(result.id) if isinstance(op, ast.And) else ast.UnaryOp(ast.Not(), load(result.id))
                with self.into(self.when(test).body):
                    others = rest[0] if len(rest) == 1 else ast.BoolOp(op, rest)
                    self.emit(assign(result.id, self.expression(others)))
                return result
            case ast.IfExp(test, body, orelse):
                name, branch = self.temporary(), self.when(self.expression(test))
                for block, value in ((branch.body, body), (branch.orelse, orelse)):
                    with self.into(block):
                        self.emit(assign(name, self.expression(value)))
                return load(name)
            case ast.Compare(left, [op], [right]):
                left, right = self.sequence([left, right])
                return ast.copy_location(ast.Compare(left, [op], [right]), node)
            case ast.Compare(left, [op, *ops], [middle, *rights]):
                left = self.spill(self.expression(left))
                middle = self.keep(self.expression(middle))
                links: list[ast.expr] = [
                    ast.Compare(left, [op], [middle]),
                    ast.Compare(load(middle.id), ops, rights),
                ]
                return self.expression(ast.BoolOp(ast.And(), links))
        raise AssertionError(node)

    def in_order(self, node: Any) -> Any:
        fields = _IN_ORDER[type(node)]
        if isinstance(listed := getattr(node, fields[0]), list):
            listed[:] = self.sequence(listed)
        else:
            for field, value in zip(fields, self.sequence([getattr(node, f) for f in fields]), strict=True):
                setattr(node, field, value)
        return node

    def sequence(self, nodes: Sequence[Any]) -> list[Any]:
        """Lower operands that are evaluated from left to right, keeping those before a yield."""
        last = max((i for i, node in enumerate(nodes) if has_yield(node)), default=-1)
        lowered = list(nodes)
        for i, node in enumerate(nodes[: last + 1]):
            if isinstance(node, _Unpacked):
                node.mapping = self.expression(node.mapping)
                if i < last:
                    node.mapping = self.keep(ast.Dict([None], [node.mapping]))
            elif node is not None:
                lowered[i] = self.spill(self.expression(node)) if i < last else self.expression(node)
        return lowered

    def spill(self, node: ast.expr) -> ast.expr:
        """Evaluate now, and return an expression that gives the same value after a yield."""
        match node:
            case ast.Constant():
                return node
            case ast.Name(name) if self.scope.is_stable(name):
                if name not in self.scope.parameters:
                    self.discard(load(name))  # If it is unbound, that shows now.
                return node
            case ast.Starred():
                return ast.Starred(self.keep(tuple_of([node])), ast.Load())
            case ast.FormattedValue():
                return ast.FormattedValue(self.keep(ast.JoinedStr([node])), -1, None)
        return self.keep(node)

    def call(self, node: ast.Call) -> ast.Call:
        values = [_entry(k.arg, k.value)[1] for k in node.keywords]
        node.func = self.expression(node.func)
        if has_yield(*node.args, *values):
            match node.func:
                case func if self.scope.meaning(func) or self.is_changing_function(func):
                    pass
                case ast.Attribute(owner) if self.scope.is_global(owner):
                    pass
                case ast.Attribute(owner, name) if self.has_fixed_method(owner, name):
                    node.func.value = self.spill(owner)
                case func:
                    node.func = self.spill(func)
        match node.args:
            case [ast.Starred() as alone]:  # Python unpacks it only at the call.
                alone.value, *values = self.sequence([alone.value, *values])
            case args:
                lowered = self.sequence([*args, *values])
                node.args, values = lowered[: len(args)], lowered[len(args) :]
        for keyword, value in zip(node.keywords, values, strict=True):
            keyword.value = getattr(value, "mapping", value)
        return node

    def is_changing_function(self, func: ast.expr) -> bool:
        """Barriers find a function that needs a twin by its name, so that must stay in the call."""
        route = self.scope.route_to(func)
        return self.plan is not None and route is not None and route[-1] in self.plan.changing_functions

    def has_fixed_method(self, owner: ast.expr, name: str) -> bool:
        """Tell whether looking a method up after a yield gives what it would have given before."""
        is_built_in = self.freshness.of(owner) in (Made.LIST, Made.SET, Made.DICT)
        return is_built_in or (self.plan is not None and name in self.plan.changing_methods)

    def with_own_variables(self, options: ast.expr) -> ast.expr:
        """Bind a generator expression of options to the present values of the locals, which the next option reuses."""
        assert isinstance(options, ast.GeneratorExp)
        names = sorted((captures(options) & self.scope.locals) - self.scope.cells)
        if not names:
            return options
        first = options.generators[0]
        source, first.iter = first.iter, load("$source")
        maker = ast.Lambda(define("", ["$source", *names], []).args, options)
        return ast.Call(maker, [source, *map(load, names)], [])

    def condition(self, test: ast.expr) -> ast.expr:
        """Emit `all` or `any` of a generator expression as a loop, which is faster. Return what is left to test."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                test.operand = self.condition(operand)
            case ast.Call(func, [ast.GeneratorExp(element, [clause]) as items], []) if (
                self.inline and self.scope.meaning(func) in ("all", "any") and _is_flat(items)
            ):
                is_any, result = self.scope.meaning(func) == "any", self.temporary("verdict")
                renamed = {name: self.temporary(name) for name in binds(clause.target)}
                for part in (node for tree in (clause.target, element, *clause.ifs) for node in walk(tree)):
                    if isinstance(part, ast.Name):
                        part.id = renamed.get(part.id, part.id)
                tests = [*clause.ifs, element if is_any else ast.UnaryOp(ast.Not(), element)]
                settled: list[ast.stmt] = [assign(result, ast.Constant(is_any)), ast.Break()]
                self.emit(assign(result, ast.Constant(not is_any)))
                check = ast.If(ast.BoolOp(ast.And(), tests) if clause.ifs else tests[0], settled, [])
                self.emit(ast.For(clause.target, clause.iter, [check], []))
                return load(result)
        return test

    # Instructions

    def instruction(self, node: ast.expr) -> tuple[Any, list[ast.expr]]:
        """Return the meaning and the arguments of a call that has no `*` and no keywords."""
        if isinstance(node, ast.Call) and not any(
            isinstance(argument, ast.Starred) for argument in node.args
        ):
            name = self.scope.meaning(node.func)
            last = _SECOND_PARAMETERS.get(name) if len(node.args) == 1 else None
            if [keyword.arg for keyword in node.keywords] in ([], [last or ""]):
                return name, [*node.args, *(keyword.value for keyword in node.keywords)]
        return None, []

    def failing(self, node: ast.expr) -> bool:
        """Emit a call of `fail` or `require` as control flow, if that is what this is."""
        match self.instruction(node):
            case "fail", [] | [_] as reasons:
                for reason in reasons:
                    self.remark(self.expression(reason))
                self.emit(Stop())
            case "require", [_] | [_, _] as args:
                condition, *reasons = self.sequence(args)
                if not all(map(_is_idle, reasons)) or any(
                    isinstance(n, ast.NamedExpr) for n in walk(condition)
                ):
                    condition = self.spill(condition)
                for reason in reasons:
                    self.remark(reason)
                test = self.condition(condition) if self.is_verdict(args[0]) else call("$truth", condition)
                self.emit(unless(test, Stop()))
            case _:
                return False
        return True

    def is_verdict(self, node: ast.expr) -> bool:
        """Tell a condition whose form rules out the slips that `truth` looks for."""
        match node:
            case ast.BoolOp(_, values):
                return all(map(self.is_verdict, values))
            case ast.Call(function):
                return self.scope.meaning(function) in ("all", "any")
        return isinstance(node, ast.Compare | ast.UnaryOp | ast.Constant)

    def remark(self, text: ast.expr) -> None:
        names = [node for node in walk(text) if isinstance(node, ast.Name)]
        for part in names if _is_idle(text) else [text]:  # An unbound name is an error even so.
            self.discard(part)

    def suspend(self, node: ast.Yield | ast.YieldFrom, target: str | None) -> ast.expr:
        value = node.value or ast.Constant(None)
        if self.inline and self.effect(value):
            # A time limit has to stop an endless loop of these.
            if self.instruction(value)[0] in ("note", "require"):
                self.emit(template("if $budget.overdue:\n    $budget.check_time()")[0])
            return ast.Constant(None)
        statement = ast.copy_location(Suspend(), node)
        name, args = self.instruction(value)
        if name in ("choice", "pick") and len(args) == 1:
            statement.how, statement.value = name, self.expression(args[0])
            if args[0] in self.scope.offered:
                statement.value = self.with_own_variables(args[0])
        else:
            statement.how = "yield" if isinstance(node, ast.Yield) else "from"
            statement.value = self.expression(value)
        items = getattr(statement.value, "id", None)
        if statement.how == "pick" and items not in self.scope.locals:
            statement.value = self.keep(statement.value)
            items = statement.value.id
        if target is None or target == items or target not in self.scope.locals:
            target = self.temporary()
        statement.target = store(target)
        self.emit(statement)
        if statement.how == "pick":
            self.emit(ast.Expr(call("$remove", load(str(items)), load("$index"), load(target))))
        return load(target)

    def effect(self, node: ast.expr) -> bool:
        """Emit an instruction that gives nothing back, if that is what this is."""
        match self.instruction(node):
            case ("cost", [_] | [_, _] as args) | ("visit", [_] as args):
                method = "pay" if self.instruction(node)[0] == "cost" else "visit"
                function = ast.Attribute(load("$context"), method, ast.Load())
                arguments = self.sequence(args)
                if method == "visit":
                    self.emit(template("$context.level = $level")[0])
                    arguments.append(template("$scope($frame, $site0) if $frame[2] else ()")[0].value)  # type: ignore[attr-defined]
                self.emit(ast.If(ast.Call(function, arguments, []), [Stop()], []))
            case "action", [_] | [_, _] as args:
                function = ast.Attribute(load("$context"), "act", ast.Load())
                self.emit(ast.Expr(ast.Call(function, self.sequence(args), [])))
            case "note", [text]:
                self.remark(self.expression(text))
            case _ if self.scope.meaning(node) == "fail":
                self.emit(Stop())
            case _:
                return self.failing(node)
        return True


_SECOND_PARAMETERS = {"action": "fair", "cost": "estimate", "require": "reason"}


class _Unpacked(ast.expr):
    """`**mapping`, in a call or a dict."""

    _fields = ("mapping",)
    mapping: ast.expr


def _entry(key: Any, value: ast.expr) -> tuple[Any, ast.expr]:
    if key is not None:
        return key, value
    unpacked = _Unpacked()
    unpacked.mapping = value
    return None, unpacked


def _is_flat(items: ast.GeneratorExp) -> bool:
    """Tell whether a generator expression has no scope within it, and binds only its own variables."""
    inner = (*COMPREHENSIONS, *FUNCTIONS, ast.NamedExpr)
    return not any(isinstance(node, inner) for node in walk(items) if node is not items)


def _is_idle(text: ast.expr) -> bool:
    """Tell whether a note or reason only formats names, and so need not be made when nobody reads it."""
    parts = (ast.Constant, ast.JoinedStr, ast.FormattedValue, ast.Name, ast.Load)
    return all(isinstance(node, parts) for node in walk(text))


def _removes_from(block: list[ast.stmt]) -> set[str]:
    names = set()
    for node in (inner for statement in block for inner in walk(statement)):
        match node:
            case ast.Attribute(ast.Name(name), "pop" | "popitem" | "clear") | ast.Subscript(
                ast.Name(name), _, ast.Del()
            ):
                names.add(name)
    return names


def _sources(iterable: ast.expr) -> set[str]:
    """Return the name that a loop goes over, by itself or by a dict view."""
    match iterable:
        case ast.Name(name) | ast.Call(ast.Attribute(ast.Name(name), "keys" | "values" | "items")):
            return {name}
    return set()
