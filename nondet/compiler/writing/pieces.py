"""Cut the resumable routines into pieces: the code from a start, a choice or a call on to the next ones.

A piece is ordinary structured code in which every way through comes to one of the `ENDINGS`. One that starts within
a loop has the rest of that turn, then the loop again, and then what follows the loop.
"""

import ast
import copy
from dataclasses import dataclass, field
from typing import NamedTuple

from nondet.compiler.proof.guards import Proof
from nondet.compiler.proof.syntax import binds, blocks, heads, name_bound_by, reads, walk
from nondet.compiler.proof.unit import Routine
from nondet.compiler.writing.lower import lower
from nondet.compiler.writing.statements import ENDINGS, Choose, Invoke, Leave

Block = list[ast.stmt]


@dataclass(eq=False)
class Piece:
    """It starts after a choice or a call, or else at the top of its routine."""

    label: int
    routine: Routine
    after: Choose | Invoke | None
    body: Block
    live: list[str] = field(default_factory=list)
    """The variables whose values it needs. At the top of a routine, those that may be read before they have one."""

    def __post_init__(self) -> None:
        self.nodes = walk(*self.body)
        self.binds = binds(*self.body) & self.routine.variables


class _Loop(NamedTuple):
    """What follows a `break`, and what follows a `continue`."""

    done: Block
    again: Block


class Pieces:
    """All the pieces of a unit. A piece's label is its index in `all`."""

    def __init__(self, proof: Proof) -> None:
        self.all: list[Piece] = []
        self.tops: dict[Routine, Piece] = {}
        self.after: dict[ast.AST, Piece] = {}
        for routine in proof.unit.routines:
            if routine.is_resumable:
                body = lower(proof, routine)
                self.tops[routine] = self._add(routine, None, _resolved(body, None, routine))
                self._cut(routine, body, [], None)
        self._find_live()
        self.choices = [piece for piece in self.all if isinstance(piece.after, Choose)]
        self.unbound = {name for piece in self.tops.values() for name in piece.live}

    def returns_of(self, routine: Routine) -> list[Piece]:
        """Return the pieces that may follow a return from a routine."""
        return [each for each in self.all if isinstance(each.after, Invoke) and each.after.callee is routine]

    def within_node(self, pieces: list[Piece]) -> list[Piece]:
        """Return the pieces that calls and returns may lead to from these, with no choice on the way."""
        found: list[Piece] = []
        for piece in (pending := list(pieces)):
            for node in piece.nodes:
                following = self.returns_of(node.routine) if isinstance(node, Leave) else []
                for each in [self.tops[node.callee]] if isinstance(node, Invoke) else following:
                    if each not in found:
                        found.append(each)
                        pending.append(each)
        return found

    def rebound_after(self, choice: Piece) -> set[str]:
        """Return the variables that may get another value in a node of a choice."""
        names = {*choice.binds, getattr(choice.after, "target", "")}
        for piece in self.within_node([choice]):
            names.update(
                piece.binds, piece.live, [piece.after.target] if piece.after else piece.routine.parameters
            )
        return names

    def _add(self, routine: Routine, after: Choose | Invoke | None, body: Block) -> Piece:
        self.all.append(piece := Piece(len(self.all), routine, after, body))
        return piece

    def _cut(self, routine: Routine, block: Block, then: Block, loop: _Loop | None) -> None:
        for place, statement in enumerate(block):
            if not any(isinstance(node, Choose | Invoke) for node in walk(statement)):
                continue
            following = _joined(_resolved(block[place + 1 :], loop, routine), then)
            if isinstance(statement, Choose | Invoke):
                self.after[statement] = self._add(routine, statement, following)
            elif isinstance(statement, ast.While):
                again = _joined(_resolved([statement], loop, routine), following)
                self._cut(routine, statement.body, again, _Loop(following, again))
                self._cut(routine, statement.orelse, following, loop)
            else:
                for inner in blocks(statement):
                    self._cut(routine, inner, following, loop)

    def _find_live(self) -> None:
        needs = {piece: _Needs(piece) for piece in self.all}
        is_growing = True
        while is_growing:
            is_growing = False
            for piece, each in needs.items():
                live = each.reads.union(*(set(self.after[end].live) - known for end, known in each.endings))
                is_growing |= len(live) > len(piece.live)
                piece.live = sorted(live)


class _Needs:
    """What a piece may read before it has assigned it, and what it is sure to have assigned at each choice or call."""

    def __init__(self, piece: Piece) -> None:
        self._variables = piece.routine.variables
        self.reads: set[str] = set()
        self.endings: list[tuple[ast.AST, set[str]]] = []
        self._block(piece.body, {piece.after.target} if piece.after else set(piece.routine.parameters))

    def _block(self, block: Block, known: set[str]) -> set[str]:
        for statement in block:
            parts = [statement] if isinstance(statement, ast.FunctionDef) else heads(statement)
            names = reads(statement) if isinstance(statement, ast.AugAssign) else reads(*parts)
            self.reads |= (names - {name_bound_by(statement)} - known) & self._variables
            known = self._statement(statement, known)
        return known if can_finish(block) else self._variables

    def _statement(self, statement: ast.stmt, known: set[str]) -> set[str]:
        match statement:
            case Choose() | Invoke():
                self.endings.append((statement, known))
            case ast.FunctionDef(name):
                return known | {name}
            case ast.Assign(targets):
                return known | _unpacked(*targets)
            case ast.If(_, body, orelse):
                return self._block(body, known) & self._block(orelse, known)
            case ast.For(target, _, body, orelse):
                self._block(body, known | _unpacked(target))
                self._block(orelse, known)
            case _:
                for inner in blocks(statement):
                    self._block(inner, known)
        return known


def _unpacked(*targets: ast.expr) -> set[str]:
    names = {target.id for target in targets if isinstance(target, ast.Name)}
    return names.union(*(_unpacked(*getattr(target, "elts", ())) for target in targets))


def can_finish(block: Block) -> bool:
    """Tell whether control may go on to what follows a block."""
    for statement in block:
        if isinstance(statement, (*ENDINGS, ast.Break, ast.Continue, ast.Raise, ast.Return)):
            return False
        if isinstance(statement, ast.If) and not (can_finish(statement.body) or can_finish(statement.orelse)):
            return False
    return True


def has_jump(block: Block) -> bool:
    """Tell whether a block has a `break` or `continue` that belongs to the loop around it."""
    return any(
        isinstance(each, ast.Break | ast.Continue)
        or any(map(has_jump, [each.orelse] if isinstance(each, ast.For | ast.While) else blocks(each)))
        for each in block
    )


def _joined(first: Block, second: Block) -> Block:
    return [*first, *second] if can_finish(first) else first


def _resolved(block: Block, loop: _Loop | None, routine: Routine) -> Block:
    """Return a block up to its first ending, with what follows each jump out of it in the place of that jump."""
    result: Block = []
    for statement in block:
        match statement:
            case ast.Break() | ast.Continue() if loop is not None:
                return [*result, *(loop.done if isinstance(statement, ast.Break) else loop.again)]
            case ast.Try() if loop is not None and has_jump([statement]):
                raise routine.refuse(statement, "jumps out of `try`, in a loop that has a choice")
            case ast.If() | ast.For() | ast.While():
                statement = copy.copy(statement)
                statement.body = _resolved(
                    statement.body, loop if isinstance(statement, ast.If) else None, routine
                )
                statement.orelse = _resolved(statement.orelse, loop, routine)
            case ast.Match(subject, cases):
                arms = [
                    ast.match_case(each.pattern, each.guard, _resolved(each.body, loop, routine))
                    for each in cases
                ]
                statement = ast.Match(subject, arms)
        result.append(statement)
        if not can_finish([statement]):
            break
    return result
