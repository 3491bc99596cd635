"""Make each yield of a resumable routine a statement of its own, keeping Python's order of evaluation.

Afterwards only `if`, `while` and `match` have a choice or a call within them. Nodes are changed in place, since the
proof knows them by their identity.
"""

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

from nondet.compiler.proof import uses
from nondet.compiler.proof.guards import Proof
from nondet.compiler.proof.shape import Trait
from nondet.compiler.proof.syntax import (
    COMPREHENSIONS,
    PREFIX,
    assign,
    blocks,
    call,
    has_yield,
    is_simple,
    load,
    walk,
)
from nondet.compiler.proof.unit import Routine
from nondet.compiler.writing.statements import Choose, Invoke, Leave, Step, Stop, Unpick

_IN_ORDER = {
    ast.Attribute: ("value",),
    ast.BinOp: ("left", "right"),
    ast.FormattedValue: ("value",),
    ast.JoinedStr: ("values",),
    ast.List: ("elts",),
    ast.NamedExpr: ("value",),
    ast.Set: ("elts",),
    ast.Slice: ("lower", "upper", "step"),
    ast.Starred: ("value",),
    ast.Subscript: ("value", "slice"),
    ast.Tuple: ("elts",),
    ast.UnaryOp: ("operand",),
}
"""Nodes that evaluate all these fields, one after the other."""
_PARAMETERS = {
    "action": ("name", "fair"),
    "choice": ("options", "label"),
    "cost": ("amount", "estimate"),
    "fail": ("reason",),
    "note": ("text",),
    "pick": ("items",),
    "require": ("condition", "reason"),
    "visit": ("key",),
}


def lower(proof: Proof, routine: Routine) -> list[ast.stmt]:
    """Return the routine's body."""
    return _Lowering(proof, routine).block([*routine.tree.body, ast.Return(None)])


class _Lowering:
    """Rewrites one routine's statements, emitting them into the current block."""

    def __init__(self, proof: Proof, routine: Routine) -> None:
        self.proof, self.unit, self.routine = proof, proof.unit, routine
        self.numbers = count(1)
        self.out: list[ast.stmt] = []
        self.unstable = {node.target.id for node in routine.nodes if isinstance(node, ast.NamedExpr)}
        """The variables that may change within a statement."""
        self.has_try = any(isinstance(node, ast.Try) for node in routine.nodes)
        """If so, it could tell that a loop lets a `StopIteration` by, where a generator expression does not."""

    def temporary(self) -> str:
        self.routine.variables.add(name := f"{PREFIX}v{next(self.numbers)}_{self.routine.number}")
        return name

    def keep(self, value: ast.expr) -> ast.Name:
        self.out.append(assign(name := self.temporary(), value))
        return load(name)

    @contextmanager
    def into(self, block: list[ast.stmt]) -> Iterator[None]:
        outer, self.out = self.out, block
        yield
        self.out = outer

    def when(self, test: ast.expr) -> ast.If:
        self.out.append(branch := ast.If(test, [], []))
        return branch

    def block(self, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
        lowered: list[ast.stmt] = []
        with self.into(lowered):
            for statement in statements:
                self.statement(statement)
        return lowered

    # Statements

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value) if self.unit.called(value) in ("fail", "require"):
                self.instruction(value, None)
            case ast.Expr(value):
                self.out.append(ast.Expr(self.expression(value)))
            case ast.Return(value):
                self.out.append(Leave(self.expression(value or ast.Constant(None)), self.routine))
            case ast.If(test, body, orelse):
                self.out.append(ast.If(self.condition(test), self.block(body), self.block(orelse)))
            case ast.While():
                self.loop_while(node)
            case ast.For():
                self.loop_for(node)
            case ast.Match(subject, cases) if not has_yield(*(case.guard for case in cases)):
                node.subject = self.expression(subject)
                self.compound(node)
            case ast.Try() if not any(isinstance(part, ast.Return) for part in walk(node)) and not has_yield(
                node
            ):
                self.compound(node)
            case _:
                self.simple_statement(node)

    def compound(self, node: ast.stmt) -> None:
        for block in blocks(node):
            block[:] = self.block(block)
        self.out.append(node)

    def simple_statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Try():
                raise self.routine.refuse(node, "has a yield or `return` within `try`")
            case _ if not has_yield(node):
                self.out.append(node)
            case ast.Assign([ast.Name(name)], ast.Yield() | ast.YieldFrom() as waiting):
                if getattr(result := self.suspend(waiting, name), "id", None) != name:
                    self.out.append(assign(name, result))
            case ast.Assign(targets, value) if not has_yield(*targets):
                node.value = self.expression(value)
                self.out.append(node)
            case ast.Assign([ast.Subscript() | ast.Attribute() as target], value):
                node.value = self.keep(self.expression(value))
                self.expression(target)
                self.out.append(node)
            case ast.AugAssign(ast.Name(name), _, value) if name not in self.unstable:
                self.spill(load(name))
                node.value = self.expression(value)
                self.out.append(node)
            case _:
                raise self.routine.refuse(node, "has a yield in an unusual place")

    def loop_while(self, node: ast.While) -> None:
        if not has_yield(node.test):
            self.compound(node)
            return
        again = self.keep(ast.Constant(True))
        self.out.append(loop := ast.While(again, [], self.block(node.orelse)))
        with self.into(loop.body):
            branch = self.when(self.expression(node.test))
            branch.body, branch.orelse = self.block(node.body), [assign(again.id, ast.Constant(False))]

    def loop_for(self, node: ast.For) -> None:
        node.iter = self.expression(node.iter)
        if has_yield(node.target):
            raise self.routine.refuse(node, "has a yield in an unusual place")
        if not has_yield(*node.body, *node.orelse):
            self.compound(node)
            return
        at = self.keep(ast.Constant(0))
        tests, item = self.indexed(node.iter, at, load(self.proof.site(self.routine, node)))
        test = tests[0] if len(tests) == 1 else ast.BoolOp(ast.And(), tests)
        body = [assign(node.target, item), assign(at.id, ast.BinOp(at, ast.Add(), ast.Constant(1)))]
        self.out.append(ast.While(test, [*body, *self.block(node.body)], self.block(node.orelse)))

    def indexed(self, iterable: ast.expr, at: ast.Name, site: ast.Name) -> tuple[list[ast.expr], ast.expr]:
        """Return how to tell that a loop has an item at some count, and how to get that. An iterator cannot go back."""
        arguments = iterable.args if isinstance(iterable, ast.Call) and is_simple(iterable) else None
        match self.unit.called(iterable), arguments:
            case "range", [stop] if (
                isinstance(stop, ast.Name | ast.Constant) or self.unit.called(stop) == "len"
            ):
                return [_less(at, self.keep(call("len", iterable)))], at
            case "enumerate", [items] | [items, _]:
                tests, item = self.indexed(items, at, site)
                start = (
                    self.keep(call(f"{PREFIX}whole", arguments[1])) if arguments and arguments[1:] else None
                )
                return tests, ast.Tuple(
                    [at if start is None else ast.BinOp(start, ast.Add(), at), item], ast.Load()
                )
            case "zip", [_, *_] as lists:
                parts = [self.indexed(each, at, site) for each in lists]
                return [test for tests, _ in parts for test in tests], ast.Tuple(
                    [item for _, item in parts], ast.Load()
                )
            case "reversed", [items]:
                listed = self.keep(call(f"{PREFIX}reversible", site, items))
                last = self.keep(ast.BinOp(call("len", listed), ast.Sub(), ast.Constant(1)))
                index = ast.BinOp(last, ast.Sub(), at)
                within = ast.Compare(ast.Constant(-1), [ast.Lt(), ast.Lt()], [index, call("len", listed)])
                return [within], ast.Subscript(listed, index, ast.Load())
        listed = self.keep(call(f"{PREFIX}view", site, iterable))
        return [_less(at, call("len", listed))], ast.Subscript(listed, at, ast.Load())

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
            case ast.Dict(keys, values) if None not in keys:
                parts = self.sequence([part for pair in zip(keys, values, strict=True) for part in pair])
                node.keys, node.values = parts[::2], parts[1::2]
            case _ if isinstance(node, COMPREHENSIONS):
                node.generators[0].iter = self.expression(node.generators[0].iter)
            case _ if type(node) in _IN_ORDER and not has_yield(getattr(node, "format_spec", None)):
                self.in_order(node)
            case _:
                raise self.routine.refuse(node, "has a yield in an unusual place")
        return node

    def conditional(self, node: ast.expr) -> ast.expr:
        """Lower an expression whose later parts may not be evaluated."""
        match node:
            case ast.BoolOp(op, [first, *rest]):
                result = self.keep(self.expression(first))
                with self.into(self.when(result if isinstance(op, ast.And) else _not(result)).body):
                    others = rest[0] if len(rest) == 1 else ast.BoolOp(op, rest)
                    self.out.append(assign(result.id, self.expression(others)))
                return result
            case ast.IfExp(test, body, orelse):
                name, branch = self.temporary(), self.when(self.expression(test))
                for block, value in ((branch.body, body), (branch.orelse, orelse)):
                    with self.into(block):
                        self.out.append(assign(name, self.expression(value)))
                return load(name)
            case ast.Compare(left, [op], [right]):
                left, right = self.sequence([left, right])
                return ast.Compare(left, [op], [right])
            case ast.Compare(left, [op, *ops], [middle, *rights]):
                left, middle = self.spill(self.expression(left)), self.spill(self.expression(middle))
                links: list[ast.expr] = [ast.Compare(left, [op], [middle]), ast.Compare(middle, ops, rights)]
                return self.expression(ast.BoolOp(ast.And(), links))
        raise AssertionError(node)

    def in_order(self, node: Any) -> None:
        fields = _IN_ORDER[type(node)]
        if isinstance(listed := getattr(node, fields[0]), list):
            listed[:] = self.sequence(listed)
        else:
            for field, value in zip(fields, self.sequence([getattr(node, f) for f in fields]), strict=True):
                setattr(node, field, value)

    def sequence(self, nodes: Sequence[Any]) -> list[Any]:
        """Lower operands that are evaluated from left to right, keeping those before a yield."""
        last = max((i for i, node in enumerate(nodes) if has_yield(node)), default=-1)
        lowered = list(nodes)
        for i, node in enumerate(nodes[: last + 1]):
            if node is not None:
                lowered[i] = self.spill(self.expression(node)) if i < last else self.expression(node)
        return lowered

    def spill(self, node: ast.expr) -> ast.expr:
        """Evaluate now, and return an expression that gives the same value after a yield."""
        match node:
            case ast.Constant():
                return node
            case ast.Name(name) if name not in self.unstable:
                self.out.append(ast.Expr(load(name)))  # If it is unbound, that shows now.
                return node
            case ast.Starred():
                return ast.Starred(self.keep(ast.Tuple([node], ast.Load())), ast.Load())
            case ast.FormattedValue():
                return ast.FormattedValue(self.keep(ast.JoinedStr([node])), -1, None)
            case ast.Slice():
                raise self.routine.refuse(node, "has a yield in an unusual place")
        return self.keep(node)

    def call(self, node: ast.Call) -> ast.Call:
        values = [keyword.value for keyword in node.keywords]
        node.func = self.expression(node.func)
        if not has_yield(*node.args, *values):
            return node
        is_unpacked_late = (
            len(node.args) == 1 and isinstance(node.args[0], ast.Starred) and has_yield(*values)
        )
        if is_unpacked_late or any(keyword.arg is None for keyword in node.keywords):
            raise self.routine.refuse(node, "has a yield in a call that unpacks its arguments")
        if isinstance(node.func, ast.Attribute) and self.proof.class_of(self.routine, node.func.value):
            self.spill(node.func.value)
        else:
            node.func = self.spill(node.func)
        lowered = self.sequence([*node.args, *values])
        node.args = lowered[: len(node.args)]
        for keyword, value in zip(node.keywords, lowered[len(node.args) :], strict=True):
            keyword.value = value
        return node

    def condition(self, test: ast.expr) -> ast.expr:
        """Emit `all` or `any` of a generator expression as a loop, which is faster. Return what is left to test."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                return _not(self.condition(operand))
            case ast.Call(function, [ast.GeneratorExp() as items], []) if self.is_loop(test):
                is_any = self.unit.named(function) == "any"
                verdict = self.keep(ast.Constant(not is_any))
                self.loop_over(items, is_any, [assign(verdict.id, ast.Constant(is_any)), ast.Break()])
                return verdict
        return self.expression(test)

    def is_loop(self, node: ast.expr) -> bool:
        match node:
            case ast.Call(function, [ast.GeneratorExp(_, [_]) as items], []) if not has_yield(items):
                is_flat = not any(uses.outlives(self.unit, part) for part in walk(items))
                return is_flat and not self.has_try and self.unit.named(function) in ("all", "any")
        return False

    def loop_over(self, items: ast.GeneratorExp, wanted: bool, found: list[ast.stmt]) -> None:
        clause = items.generators[0]
        tests = [*clause.ifs, items.elt if wanted else _not(items.elt)]
        check = ast.If(ast.BoolOp(ast.And(), tests) if clause.ifs else tests[0], found, [])
        self.out.append(ast.For(clause.target, clause.iter, [check], []))

    # Instructions

    def suspend(self, node: ast.Yield | ast.YieldFrom, target: str | None) -> ast.expr:
        assert node.value is not None
        if (callee := self.unit.routine(self.unit.callees.get(node.value))) is not None:
            assert isinstance(node.value, ast.Call)
            target, position = target or self.temporary(), (node.lineno, node.col_offset)
            self.out.append(Invoke(target, self.call(node.value), self.routine, callee, position))
            return load(target)
        result = self.instruction(node.value, target)
        if self.unit.called(node.value) in ("note", "require"):
            self.out.append(Step(self.routine))
        return result

    def instruction(self, node: ast.expr, target: str | None) -> ast.expr:
        """Emit an instruction, and return an expression for what yielding it gives."""
        name = self.unit.called(node) or "fail"
        if (
            name == "choice"
            and isinstance(node, ast.Call)
            and [each.arg for each in node.keywords] == ["weights"]
        ):
            return self.choose_by_weight(node, target)
        arguments = self.arguments(node, name) if isinstance(node, ast.Call) else []
        if name == "require" and all(map(self.is_idle, arguments[1:])):
            self.remark(arguments[1:])
            self.require(arguments[0])
            return ast.Constant(None)
        arguments = self.sequence(arguments)
        if name in ("cost", "visit", "action"):
            self.out.append(Step(self.routine, name, arguments))
        elif name in ("fail", "note"):
            self.remark(arguments)
            self.out += [Stop()] if name == "fail" else []
        else:
            first = self.spill(arguments[0]) if arguments[1:] else arguments[0]
            self.remark(arguments[1:])
            if name != "require":
                return self.choose(node, first, target)
            self.when(_not(call(f"{PREFIX}truth", first))).body.append(Stop())
        return ast.Constant(None)

    def arguments(self, node: ast.Call, name: str) -> list[ast.expr]:
        expected, given = _PARAMETERS[name], [*node.args, *(keyword.value for keyword in node.keywords)]
        fits = tuple(keyword.arg for keyword in node.keywords) == expected[len(node.args) : len(given)]
        is_unpacked = any(isinstance(each, ast.Starred) for each in given)
        if is_unpacked or not fits or not (name != "fail") <= len(given) <= len(expected):
            raise self.routine.refuse(node, f"gives {name} its arguments in an unusual way")
        return given

    def choose_by_weight(self, node: ast.Call, target: str | None) -> ast.Name:
        if len(node.args) != 1 or isinstance(node.args[0], ast.Starred):
            raise self.routine.refuse(node, "gives choice its arguments in an unusual way")
        options = call(f"{PREFIX}weighted", *self.sequence([node.args[0], node.keywords[0].value]))
        chosen = self.choose(node, options, target)
        self.when(
            ast.Compare(call(f"{PREFIX}type", chosen), [ast.Is()], [load(f"{PREFIX}Never")])
        ).body.append(Stop())
        return chosen

    def choose(self, node: ast.expr, options: ast.expr, target: str | None) -> ast.Name:
        is_pick = self.unit.called(node) == "pick"
        if is_pick and (not isinstance(options, ast.Name) or options.id in self.unstable):
            options = self.keep(options)
        if target is None or (is_pick and target == getattr(options, "id", None)):
            target = self.temporary()
        self.out.append(Choose(target, options, is_pick, self.proof.site(self.routine, node)))
        if is_pick:
            assert isinstance(options, ast.Name)
            self.out.append(removal := Unpick(options, load(target)))
            self.proof.guards[removal] = self.proof.guards.pop(node)
        return load(target)

    def require(self, condition: ast.expr) -> None:
        match condition:
            case ast.BoolOp(ast.And(), parts) if self.is_verdict(condition):
                for part in parts:
                    self.require(part)
            case ast.Call(function, [ast.GeneratorExp() as items]) if self.unit.named(
                function
            ) == "all" and self.is_loop(condition):
                self.loop_over(items, False, [Stop()])
            case _ if self.is_verdict(condition):
                self.when(_not(self.condition(condition))).body.append(Stop())
            case _:
                verdict = self.keep(self.expression(condition))
                is_false = ast.Compare(verdict, [ast.Is()], [ast.Constant(False)])
                is_not_true = ast.Compare(verdict, [ast.IsNot()], [ast.Constant(True)])
                fails = ast.BoolOp(ast.Or(), [is_false, _not(call(f"{PREFIX}truth", verdict))])
                self.when(ast.BoolOp(ast.And(), [is_not_true, fails])).body.append(Stop())

    def is_verdict(self, node: ast.expr) -> bool:
        """Tell a condition whose form rules out the slips that `truth` looks for."""
        match node:
            case ast.BoolOp(_, values):
                return all(map(self.is_verdict, values))
            case ast.Call():
                return self.unit.called(node) in ("all", "any")
        return isinstance(node, ast.Compare | ast.UnaryOp | ast.Constant)

    def is_idle(self, text: ast.expr) -> bool:
        """Tell a note, reason or label that only formats variables, and so need not be made when nobody reads it."""
        parts = walk(text)
        if any(getattr(node, "format_spec", None) for node in parts) or self.unit.has(Trait.FORMATS):
            return isinstance(text, ast.Constant)
        is_plain = all(
            isinstance(node, ast.Constant | ast.JoinedStr | ast.FormattedValue | ast.Name) for node in parts
        )
        return is_plain and self.unstable.isdisjoint(getattr(node, "id", None) for node in parts)

    def remark(self, texts: list[ast.expr]) -> None:
        for text in texts:
            names = [node for node in walk(text) if isinstance(node, ast.Name)]
            # An unbound name is an error even in a text that is not made.
            self.out += map(ast.Expr, names if self.is_idle(text) else [text])


def _not(test: ast.expr) -> ast.expr:
    return ast.UnaryOp(ast.Not(), test)


def _less(left: ast.expr, right: ast.expr) -> ast.expr:
    return ast.Compare(left, [ast.Lt()], [right])
