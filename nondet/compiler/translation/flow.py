"""Which locals each yield must keep (those that may be read later), and which of them may be unbound."""

import ast
from dataclasses import dataclass, field

from nondet.compiler.translation.syntax import Stop, Suspend, binds, blocks, reads, walk_own

Names = frozenset[str]
_NONE: Names = frozenset()


@dataclass
class Flow:
    """Which locals are live, and which are bound, at each point of a function."""

    live: dict[Suspend, Names] = field(default_factory=dict)
    """What may be read after each yield, other than its target."""
    bound: dict[ast.stmt, Names] = field(default_factory=dict)
    """What is sure to be bound before each statement."""


def analyse(body: list[ast.stmt], parameters: list[str]) -> Flow:
    flow = Flow()
    _live(body, _NONE, (_NONE, _NONE), flow)
    nodes = [node for statement in body for node in walk_own(statement)]
    fickle = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Del)}
    fickle |= {node.name for node in nodes if isinstance(node, ast.ExceptHandler) and node.name}
    _bound(body, frozenset(parameters), flow)
    flow.bound = {statement: names - fickle for statement, names in flow.bound.items()}
    return flow


def _sets(statement: ast.stmt) -> set[str]:
    """Return the names that a simple statement binds whenever it completes."""
    match statement:
        case ast.Assign(targets):
            parts = [part for target in targets for part in ast.walk(target)]
            return binds(*targets) - {part.target.id for part in parts if isinstance(part, ast.NamedExpr)}
        case Suspend():
            return {statement.target.id}
        case ast.FunctionDef(name):
            return {name}
    return set()


def _live(block: list[ast.stmt], live: Names, jumps: tuple[Names, Names], flow: Flow) -> Names:
    """Return what is live before a block, given what is live after it, after a break and after a continue."""
    for statement in reversed(block):
        if isinstance(statement, ast.Break | ast.Continue):
            live = jumps[isinstance(statement, ast.Continue)]
        elif isinstance(statement, ast.Return | ast.Raise | Stop):
            live = frozenset(reads(statement))
        elif blocks(statement):
            live = _live_before_compound(statement, live, jumps, flow)
        else:
            if isinstance(statement, Suspend):
                flow.live[statement] = live - _sets(statement)
            live = (live - _sets(statement)) | reads(statement)
    return live


def _live_before_compound(statement: ast.stmt, after: Names, jumps: tuple[Names, Names], flow: Flow) -> Names:
    match statement:
        case ast.If(test, body, orelse):
            live = _live(body, after, jumps, flow) | _live(orelse, after, jumps, flow) | reads(test)
        case ast.While(test, body, orelse):
            live = _live(orelse, after, jumps, flow) | reads(test)
            while (again := live | _live(body, live, (after, live), flow)) != live:
                live = again
        case ast.For(target, iterable, body, orelse):
            live = _live(orelse, after, jumps, flow) | reads(target)
            live |= _live(body, live, (after, live), flow) - _sets(ast.Assign([target], iterable))
            live |= reads(iterable)
        case ast.Match(subject, cases):
            live = after | reads(subject)
            for case in cases:
                inner = _live(case.body, after, jumps, flow) | reads(case.guard or ast.Pass())
                live |= (inner - binds(case.pattern)) | reads(case.pattern)
        case ast.With(items, body):  # The body may be cut short anywhere.
            named = set().union(*map(binds, items))
            live = ((after | _live(body, after, jumps, flow)) - named).union(*map(reads, items))
        case ast.Try() | ast.TryStar():
            types = [handler.type for handler in statement.handlers if handler.type]
            live = after.union(*(_live(inner, after, jumps, flow) for inner in blocks(statement)))
            live = live.union(*map(reads, types))
    return live


def _bound(block: list[ast.stmt], bound: Names, flow: Flow) -> Names | None:
    """Return what is bound after a block, or None if it never gets to its end."""
    ends = True
    for statement in block:
        flow.bound[statement] = bound
        inner = [_bound(part, bound, flow) for part in blocks(statement)]
        if isinstance(statement, ast.Return | ast.Raise | ast.Break | ast.Continue | Stop):
            ends = False
        elif isinstance(statement, ast.If):
            reaching = [names for names in inner if names is not None]
            ends &= bool(reaching)
            bound = frozenset.intersection(*reaching or [bound])
        else:
            bound |= _sets(statement)
    return bound if ends else None
