"""Find the code that a function still runs after one of its yields, as far as its next."""

import ast
import copy

from nondet.compiler.translation.syntax import Block, Stop, Suspend, blocks, store, tuple_of

_LEAVES = (Suspend, Stop, ast.Return, ast.Raise)


def continuation(body: Block, point: Suspend) -> Block:
    return reachable(_after(body, point) or [])


def always_leaves(block: Block) -> bool:
    """Tell whether a reachable block never gets to its end, unless by a `break` or `continue`."""
    last = block[-1] if block else None
    return isinstance(last, _LEAVES) or (isinstance(last, ast.If) and all(map(always_leaves, blocks(last))))


def rebuilt(statement: ast.stmt, new_blocks: list[Block]) -> ast.stmt:
    """Return a copy of a statement with other blocks. The continuations share the rest."""
    if not new_blocks:
        return statement
    twin = copy.copy(statement)
    for field in ("cases", "handlers", "body", "orelse", "finalbody"):
        if hasattr(twin, field):
            parts = getattr(twin, field)
            setattr(
                twin, field, [copy.copy(part) for part in parts] if field in ("cases", "handlers") else []
            )
    for part in (*getattr(twin, "cases", ()), *getattr(twin, "handlers", ())):
        part.body = []
    for old, new in zip(blocks(twin), new_blocks, strict=True):
        old += new
    _fill(twin)
    return twin


def reachable(block: Block) -> Block:
    """Drop what follows a yield or a jump, since one continuation never runs it."""
    kept = []
    for statement in block:
        inner = list(map(reachable, blocks(statement)))
        kept.append(rebuilt(statement, inner))
        both_end = isinstance(statement, ast.If) and all(
            part and isinstance(part[-1], (*_LEAVES, ast.Break, ast.Continue)) for part in inner
        )
        if isinstance(statement, (*_LEAVES, ast.Break, ast.Continue)) or both_end:
            break
    return kept


def has_jump(block: Block) -> bool:
    """Tell whether a block has a break or continue for the loop around it."""
    for statement in block:
        inner = [statement.orelse] if isinstance(statement, ast.For | ast.While) else blocks(statement)
        if isinstance(statement, ast.Break | ast.Continue) or any(map(has_jump, inner)):
            return True
    return False


def _after(block: Block, point: Suspend) -> Block | None:
    """Return what a block still runs once `point` has its value, or None if that is not in it."""
    for position, statement in enumerate(block):
        if statement is point:
            return block[position + 1 :]
        for inner in blocks(statement):
            if (rest := _after(inner, point)) is None:
                continue
            if isinstance(statement, ast.While) and inner is statement.body:
                # In a loop of one round, `continue` leads to the else, and `break` past it.
                once = ast.For(store("$once"), tuple_of([ast.Constant(None)]), rest, [statement])
                rest = (
                    [ast.copy_location(once, statement)] if has_jump(reachable(rest)) else [*rest, statement]
                )
            return rest + block[position + 1 :]
    return None


def _fill(statement: ast.stmt) -> None:
    """Give a `pass` to each block that Python does not allow to be empty."""
    for part in (statement, *getattr(statement, "cases", ()), *getattr(statement, "handlers", ())):
        if getattr(part, "body", True) == []:
            part.body.append(ast.Pass())  # type: ignore[union-attr]
    if isinstance(statement, ast.Try) and not statement.handlers and not statement.finalbody:
        statement.finalbody.append(ast.Pass())
