"""Put the proof's guards into expressions and simple statements, as calls of `runtime.trail`."""

import ast
from collections.abc import Container
from typing import Any

from nondet.compiler.proof import uses
from nondet.compiler.proof.guards import Guard, Proof, Risk
from nondet.compiler.proof.library import FAILING
from nondet.compiler.proof.syntax import (
    FUNCTIONS,
    PREFIX,
    as_value,
    assign,
    binds,
    call,
    has_yield,
    load,
    mapped,
    reads,
    signature,
    walk,
)
from nondet.compiler.proof.unit import Routine
from nondet.compiler.unproved import Unproved

_OWN_BARRIERS = ("add", "append")
"""The methods that are common enough to have a quicker barrier than `call`."""


def barrier(name: str, site: str, *arguments: ast.expr) -> ast.Call:
    return call(PREFIX + name, load(site), *arguments)


class Barriers:
    """Makes guarded copies of nodes. It has to be made before the routines are lowered."""

    def __init__(self, proof: Proof) -> None:
        self._proof, self._unit = proof, proof.unit
        self.unbound: Container[str] = ()
        """The variables that may hold the mark for having no value."""
        self.closures: dict[ast.AST, Routine] = {}
        """The scopes that run later. A routine's variables belong to another branch by then, so they get copies."""
        self.raises_failures = False
        """Whether a failure can come as an exception."""
        self._unguarded: Container[str | None] = ()
        for routine in self._unit.routines:
            for node in routine.nodes:
                self.raises_failures |= self._unit.named(node) in FAILING and not self._is_inline(
                    routine, node
                )
                if routine.is_resumable and isinstance(node, (*FUNCTIONS, ast.GeneratorExp)):
                    self._add_closure(routine, node)

    def _above(self, node: ast.AST) -> list[ast.AST]:
        """Return a node and those that it is within, out to a statement of its routine's body."""
        nodes = [node]
        while (node := self._unit.parents[node]) in self._unit.parents:
            nodes.append(node)
        return nodes

    def _is_inline(self, routine: Routine, name: ast.AST) -> bool:
        above = self._above(name)
        is_statement = isinstance(above[1], ast.Yield | ast.YieldFrom) or isinstance(
            above[2], ast.Expr | ast.Yield
        )
        return (
            routine.is_resumable and is_statement and not any(isinstance(each, FUNCTIONS) for each in above)
        )

    def _add_closure(self, routine: Routine, node: ast.AST) -> None:
        unit, above = self._unit, self._above(node)
        if not uses.outlives(unit, node) and "choice" not in map(unit.called, above):
            return
        self.closures[node] = routine
        is_brief = isinstance(node, ast.GeneratorExp) and any(
            isinstance(each, ast.expr) and uses.is_tested(unit, each) and not has_yield(each)
            for each in above
        )
        if any(
            isinstance(each, ast.NamedExpr) and each.target.id in routine.variables for each in walk(node)
        ):
            raise routine.refuse(node, "assigns a variable from within an inner scope")
        if uses.outlives(unit, node) and not is_brief:
            for name in sorted(_captured(node) & routine.variables):
                if not self._is_settled(routine, name, node, above[-1]):
                    shown = name.rpartition("_")[0]
                    raise routine.refuse(
                        node, f"has an inner function or generator that reads {shown!r}, which changes"
                    )

    def _is_settled(self, routine: Routine, name: str, scope: ast.AST, statement: ast.AST) -> bool:
        """Tell whether a variable has its last value when a scope is made, within a statement of the routine's body."""
        bindings = routine.bindings[name]
        if name in routine.parameters or len(bindings) != 1:
            return not bindings
        earlier = routine.tree.body[: routine.tree.body.index(statement)]  # type: ignore[arg-type]
        return bindings[0] is scope is statement or name in binds(*earlier)

    def copied_variables(self, scope: ast.AST) -> list[str]:
        return sorted(reads(scope) & self.closures[scope].variables - {getattr(scope, "name", None)})

    def text(self, node: ast.AST, unguarded: Container[str | None] = ()) -> str:
        """Return a node's source with its guards, less those for changes of some private variables."""
        self._unguarded = unguarded
        return ast.unparse(self._guarded(node))

    def pattern(self, node: ast.pattern) -> str:
        """Return a pattern's source. It can name a value or a class only as it stands."""
        for part in walk(node):
            if isinstance(part, ast.Name) and self._name(part) is not part:
                raise Unproved("a pattern names a variable that may have no value")
            if isinstance(part, ast.MatchValue) and isinstance(part.value, ast.Name):
                raise Unproved("a pattern names a value of a module")
        return ast.unparse(node)

    def _guard_of(self, node: ast.AST) -> Guard | None:
        guard = self._proof.guards.get(node)
        return None if guard is None or guard.private in self._unguarded else guard

    def _guarded(self, node: Any) -> Any:
        if isinstance(node, ast.Name):
            return self._name(node)
        if (
            isinstance(node, ast.Assign)
            and len(node.targets) == 1
            and (guard := self._guard_of(node.targets[0]))
        ):
            return self._assignment(guard, mapped(node.targets[0], self._guarded), self._guarded(node.value))
        made = mapped(node, self._guarded)
        if isinstance(node, ast.AugAssign):
            return self._augment(node, made)
        if (guard := self._guard_of(node)) is not None:
            made = self._with_barrier(guard, made)
        if node in self.closures and (names := self.copied_variables(node)):
            made = ast.Call(ast.Lambda(signature(names), made), [*map(load, names)], [])
        if (site := self._proof.kept_iterators.get(node)) is not None:
            made = barrier("once", site, made)
        return made

    def _name(self, node: ast.Name) -> ast.expr:
        if (name := self._unit.named(node)) in FAILING:
            return load(f"{PREFIX}{name}")
        if (
            routine := self._unit.routine(self._unit.meaning(node))
        ) in self._proof.twins and routine is not None:
            return load(f"{PREFIX}twin{routine.number}")
        if node.id in self.unbound and isinstance(node.ctx, ast.Load):
            has_value = ast.Compare(node, [ast.IsNot()], [load(f"{PREFIX}unbound")])
            return ast.IfExp(has_value, node, call(f"{PREFIX}raise_unbound"))
        return node

    def _assignment(self, guard: Guard, target: Any, value: ast.expr) -> ast.stmt:
        if guard.risk is Risk.ITEM:
            return ast.Expr(barrier("set_item", guard.site, value, target.value, as_value(target.slice)))
        return ast.Expr(barrier("set_attribute", guard.site, value, target.value, ast.Constant(target.attr)))

    def _augment(self, node: ast.AugAssign, made: Any) -> Any:
        name = made.target.id
        current = self._name(load(name))
        if (guard := self._guard_of(node)) is None:
            # The mark for having no value has no operators, so this raises for it, unless the other operand obliges.
            return made
        is_fixed = ast.Compare(call(f"{PREFIX}type", current), [ast.In()], [load(f"{PREFIX}immutable")])
        changed = barrier("augment", guard.site, current, ast.Constant(type(node.op).__name__), made.value)
        return assign(name, ast.IfExp(is_fixed, ast.BinOp(current, node.op, made.value), changed))

    def _with_barrier(self, guard: Guard, made: Any) -> ast.expr:
        match guard.risk, made:
            case Risk.METHOD, ast.Call(ast.Attribute(owner, name), [item], []) if (
                name in _OWN_BARRIERS and not isinstance(item, ast.Starred)
            ):
                return barrier(name, guard.site, owner, item)
            case Risk.METHOD | Risk.FUNCTION, _:
                name = "call" if guard.risk is Risk.METHOD else "apply"
                return ast.Call(load(PREFIX + name), [load(guard.site), made.func, *made.args], made.keywords)
            case Risk.LOOKUP, _:
                return barrier("look_up", guard.site, made.value, ast.Constant(made.attr))
            case Risk.DEFAULT, _:
                return barrier("get_item", guard.site, made.value, as_value(made.slice))
        made.value = barrier("target", guard.site, made.value)
        return made  # type: ignore[no-any-return]


def _captured(scope: ast.AST) -> set[str]:
    """Return the names that a scope reads when it runs, as opposed to when it is made."""
    match scope:
        case ast.GeneratorExp(item, [first, *others]):
            return reads(item, first.target, *first.ifs, *others)
        case ast.FunctionDef(body=body):
            return reads(*body)
    return reads(getattr(scope, "body", None))
