"""Write out statements. A subclass says what a choice, a failure and a solution turn into."""

import ast
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

from nondet.compiler.proof.guards import Proof
from nondet.compiler.proof.ownership import Made
from nondet.compiler.proof.shape import Trait
from nondet.compiler.proof.syntax import PREFIX, heads, is_simple, name_bound_by, walk
from nondet.compiler.proof.unit import Routine
from nondet.compiler.writing.barriers import Barriers
from nondet.compiler.writing.pieces import Block, Piece, Pieces, can_finish, has_jump
from nondet.compiler.writing.statements import INDEX, Choose, Invoke, Leave, Step, Stop, Unpick
from nondet.compiler.writing.text import Loop, Text, row

RETURN, SCOPE = "callers", "scope"
"""The variables that hold the calls in progress, as nested tuples, and the scope of `visit`."""


@dataclass(frozen=True)
class Trace:
    """What the code of a node has done on the way to a statement."""

    is_last: bool = True
    """Whether all that is left of the node is written in this block, and is not within a loop."""
    undo: tuple[str, ...] = ()
    """The lines that take back its changes, the latest first."""
    kept: tuple[str, ...] = ()
    """The variables that those lines need."""
    marks: tuple[str, ...] = ()
    """For each such change that may have needed its barrier after all, 0 or else the length of the trail after it."""
    logged: frozenset[str | None] = frozenset()
    """The private variables whose changes it may have put on the trail, and None for anything else."""
    rebound: frozenset[str] = frozenset()
    """The variables that it may have assigned."""
    copied: frozenset[str] = frozenset()
    """The private variables that hold copies of their own."""


class Writer:
    """As it stands, this writes helpers, which have none of the statements that take the place of yields."""

    copies = False
    """Whether a private variable is copied before it is changed, so that there is nothing to undo."""

    def __init__(self, proof: Proof, barriers: Barriers, pieces: Pieces, text: Text) -> None:
        self.proof, self.unit, self.barriers, self.pieces, self.text = (
            proof,
            proof.unit,
            barriers,
            pieces,
            text,
        )
        self.line = text.line
        self.is_pick = {piece.label: getattr(piece.after, "is_pick", False) for piece in pieces.all}
        self._open: dict[tuple[Piece, ...], Loop] = {}
        steps = [node.name for piece in pieces.all for node in piece.nodes if isinstance(node, Step)]
        self.has_ledger, self.has_visits = any(steps), "visit" in steps
        has_calls = any(isinstance(piece.after, Invoke) for piece in pieces.all)
        self.ambient = [RETURN, SCOPE][: has_calls * (1 + self.has_visits)]
        if self.has_visits and any(not routine.is_generator for routine in pieces.tops):
            raise self.unit.entry.refuse(
                self.unit.entry.tree, "has visit, and calls a program through a function"
            )

    def source(self, node: ast.AST) -> str:
        return self.barriers.text(node, self.proof.private if self.copies else ())

    def value(self, node: ast.expr) -> str:
        """Return an expression's source, such that it can stand anywhere."""
        text = self.source(node)
        return (
            text
            if isinstance(node, ast.Name | ast.Call | ast.Tuple | ast.Subscript) and " if " not in text
            else f"({text})"
        )

    # What subclasses define

    def stop(self, trace: Trace) -> None:
        raise NotImplementedError

    def choose(self, statement: Choose, trace: Trace) -> None:
        raise NotImplementedError

    def solve(self, value: ast.expr, trace: Trace) -> None:
        raise NotImplementedError

    def change_inline(self, statement: ast.stmt, trace: Trace) -> Trace | None:
        """Write a statement that changes a private variable with no barrier, if that can be done."""
        return None

    def wants_split(self, statement: ast.If, trace: Trace) -> bool:
        """Tell whether to write what follows an `if` in both of its arms."""
        return False

    # Statements

    def block(self, block: Block, trace: Trace) -> Trace:
        for place, statement in enumerate(block):
            if (
                isinstance(statement, ast.While)
                and not can_finish(statement.body)
                and not has_jump(statement.body)
            ):
                statement = ast.If(statement.test, statement.body, statement.orelse)
            if isinstance(statement, ast.If) and trace.is_last and self.wants_split(statement, trace):
                rest = block[place + 1 :]
                return self._if(
                    ast.If(statement.test, [*statement.body, *rest], [*statement.orelse, *rest]), trace
                )
            trace = self.change_inline(statement, trace) or self.statement(statement, trace)
            if not can_finish([statement]):
                break
        return trace

    def statement(self, node: ast.stmt, trace: Trace) -> Trace:
        if isinstance(node, ast.If):
            return self._if(node, trace)
        trace = self._before([node], trace)
        match node:
            case Stop():
                self.stop(trace)
            case Choose():
                self.choose(node, trace)
            case Invoke():
                self.invoke(node, replace(trace, copied=frozenset()))
            case Leave():
                self.leave(node, replace(trace, copied=frozenset()))
            case Step():
                self.step(node, trace)
            case Unpick():
                self._unpick(node)
            case ast.While() | ast.For() | ast.Match() | ast.Try() | ast.FunctionDef():
                self._compound(node, replace(trace, is_last=False))
            case _ if not self._is_needless(node):
                self.line(self.source(node))
        return trace

    def _is_needless(self, node: ast.stmt) -> bool:
        match node:
            case ast.Expr(ast.Name(name)):
                return name not in self.pieces.unbound
        return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)

    def _before(self, parts: list[ast.AST], trace: Trace) -> Trace:
        """Get ready for the changes that these parts may make."""
        nodes = walk(*parts)
        changed = {guard.private for guard in map(self.proof.guards.get, nodes) if guard is not None}
        if self.copies:
            names = sorted(name for name in changed - trace.copied if name is not None)
            for name in names:
                self.line(
                    f"{name} = {f'nd_copy({name})' if self.proof.private[name] is Made.OTHER else f'{name}.copy()'}"
                )
            return replace(trace, copied=trace.copied.union(names))
        if (self.proof.twins or self.barriers.closures) and any(
            isinstance(node, ast.Call | ast.For) for node in nodes
        ):
            changed.add(None)
        rebound = set(filter(None, map(name_bound_by, nodes)))
        if any(
            isinstance(node, Invoke) or (isinstance(node, Leave) and node.routine.is_invoked)
            for node in nodes
        ):
            rebound.update(self.ambient, *(routine.variables for routine in self.pieces.tops))
        return replace(trace, logged=trace.logged | changed, rebound=trace.rebound | rebound)

    def _if(self, node: ast.If, trace: Trace) -> Trace:
        trace = self._before([node.test], trace)
        ends = []
        for header, arm in ((f"if {self.source(node.test)}", node.body), ("else", node.orelse)):
            end = trace
            if arm or header != "else":
                with self.text.block(header):
                    end = self.block(arm, replace(trace, is_last=trace.is_last and not can_finish(arm)))
            ends += [end] if can_finish(arm) else []
        return replace(
            trace,
            logged=trace.logged.union(*(end.logged for end in ends)),
            rebound=trace.rebound.union(*(end.rebound for end in ends)),
            copied=frozenset.intersection(*(end.copied for end in ends or [trace])),
        )

    def _compound(self, node: ast.stmt, trace: Trace) -> None:
        source, text = self.source, self.text
        match node:
            case ast.While(body=body, orelse=orelse) | ast.For(body=body, orelse=orelse):
                header = ("while {}" if isinstance(node, ast.While) else "for {} in {}").format(
                    *map(source, heads(node))
                )
                with text.loop(header, partial(self.block, orelse, trace) if orelse else None):
                    self.block(body, trace)
            case ast.Match(subject, cases):
                with text.block(f"match {source(subject)}"):
                    for case in cases:
                        guard = "" if case.guard is None else f" if {source(case.guard)}"
                        self._clause(f"case {self.barriers.pattern(case.pattern)}{guard}", case.body, trace)
            case ast.Try(body, handlers, orelse):
                self._clause("try", body, trace)
                for handler in handlers:
                    self._clause(f"except {source(handler.type or ast.Pass())}", handler.body, trace)
                self._clause("else", orelse, trace)
            case ast.FunctionDef() if node in self.barriers.closures:
                names = ", ".join(self.barriers.copied_variables(node))
                with text.block(f"def define_({names})"):
                    self._clause(f"def {node.name}({source(node.args)})", node.body, trace)
                    self.line(f"return {node.name}")
                self.line(f"{node.name} = define_({names})")
            case ast.FunctionDef(name, arguments, body):
                self._clause(f"def {name}({source(arguments)})", body, trace)

    def _clause(self, header: str, body: Block, trace: Trace) -> None:
        with self.text.block(header):
            self.block(body, trace)

    def _unpick(self, node: Unpick) -> None:
        guard, items, item = self.proof.guards[node], self.value(node.items), node.item.id
        if self.copies and guard.private:
            self.line(f"nd_remove({items}, {INDEX}, {item})")
        else:
            self.line(f"nd_unpick({guard.site}, {items}, {INDEX}, {item})")

    def step(self, node: Step, trace: Trace) -> None:
        arguments = [*map(self.value, node.arguments)]
        if node.name is None:
            self.line("if budget.overdue: budget.check_time()")
        elif node.name == "action":
            self.line(f"accounts.act({', '.join(arguments)})")
        else:
            if node.name == "visit":
                is_risky = self.unit.has(Trait.OBJECTS)
                key = f"nd_lasting({self.proof.site(node.routine, node.arguments[0])}, {arguments[0]})"
                scope = f"nd_seen_from(nd_code{node.routine.number}, {SCOPE})" if self.ambient else "()"
                arguments = [key if is_risky else arguments[0], scope]
            with self.text.block(
                f"if accounts.{'pay' if node.name == 'cost' else 'visit'}({', '.join(arguments)})"
            ):
                self.stop(trace)

    def options(self, node: Choose, name: str, trace: Trace) -> None:
        """Put a choice's options into a variable, in a form that later changes leave alone. With none, fail."""
        options, test = node.options, f"not {name}"
        if isinstance(options, ast.List | ast.Tuple) and not node.is_pick:
            self.line(f"{name} = {self.source(ast.Tuple(options.elts, ast.Load()))}")
            if options.elts and not any(isinstance(each, ast.Starred) for each in options.elts):
                return
        elif isinstance(options, ast.ListComp):
            self.line(f"{name} = {self.source(options)}")
        elif self.unit.called(options) == "range" and not node.is_pick:
            self.line(f"{name} = {self.source(options)}")
            test = f"not len({name})"  # This raises for a range that is too long to have a length.
        elif self.proof.private.get(getattr(options, "id", "")) is Made.LIST:
            self.line(f"{name} = tuple({self.source(options)})")
        else:
            self.line(f"{name} = {self.source(options)}")
            listing = f"{name} = nd_listed({node.site}, {name}, {node.is_pick})"
            self.line(listing if node.is_pick else f"if type({name}) is not tuple: {listing}")
        with self.text.block(f"if {test}"):
            self.stop(trace)

    # Calls and returns

    def arguments(self, node: Invoke) -> list[str]:
        """Return the source of each argument of a call, with the object first if it is that of a method."""
        given = [
            self.source(each) if isinstance(each, ast.Starred) else self.value(each)
            for each in node.call.args
        ]
        if self.unit.meaning(node.call.func) is None:
            index = [meaning.routine for _, meaning in self.unit.shape.methods].index(node.callee.number)
            site = self.proof.site(node.caller, node.call)
            given.insert(0, f"nd_owner({site}, {self.source(node.call.func)}, nd_method{index})")
        return [*given, *map(self.source, node.call.keywords)]

    def fits(self, node: Invoke, arguments: list[str]) -> bool:
        """Tell whether a call gives each parameter its value by position."""
        count = node.callee.code.co_argcount
        return is_simple(node.call) and len(arguments) == count == len(node.callee.parameters)

    def invoke(self, node: Invoke, trace: Trace) -> None:
        callee, piece, given = node.callee, self.pieces.after[node], self.arguments(node)
        if self.fits(node, given):
            targets, values = [*callee.parameters], given
        else:
            targets, values = [row(callee.parameters)], [f"{PREFIX}bind{callee.number}({', '.join(given)})"]
        match piece.body:
            case [Leave(ast.Name(node.target))] if callee is node.caller and not self.has_visits:
                pass  # The callee returns straight to this routine's own caller.
            case _:
                targets.append(RETURN)
                values.append(row([str(piece.label), *self.ambient, *piece.live]))
        self.line(f"{row(targets)} = {row(values)}")
        if SCOPE in self.ambient:
            self.line(
                f"{SCOPE} = nd_entered(nd_CallSite(nd_code{node.caller.number}, *{node.position}), {SCOPE})"
            )
        self.line("if budget.overdue: budget.check_time()")
        self._go_to((self.pieces.tops[callee],), callee, trace)

    def leave(self, node: Leave, trace: Trace) -> None:
        if not node.routine.is_invoked:
            self.solve(node.value, trace)
            return
        self.line(f"result = {self.source(node.value)}")
        self._go_to(tuple(self.pieces.returns_of(node.routine)), node.routine, trace)

    def _go_to(self, pieces: tuple[Piece, ...], routine: Routine, trace: Trace) -> None:
        """Write the top of a routine, or all that may follow its return. If that can come round again, it is a loop."""
        if pieces in self._open:
            self.text.jump(self._open[pieces], "continue")
        elif pieces[0] not in self.pieces.within_node([*pieces]):
            self._enter(pieces, routine, trace)
        else:
            is_call = pieces[0].after is None
            if is_call:
                self.line(f"calls{routine.number} = 0")
            with self.text.loop("while True") as self._open[pieces]:
                if is_call:
                    self.line(
                        f"if (calls{routine.number} := calls{routine.number} + 1) > budget.max_calls: nd_recurse()"
                    )
                looped = [part for piece in self.pieces.within_node([*pieces]) for part in piece.body]
                trace = trace if self.copies else self._before([*looped], trace)
                self._enter(pieces, routine, replace(trace, is_last=False))
            del self._open[pieces]

    def _enter(self, pieces: tuple[Piece, ...], routine: Routine, trace: Trace) -> None:
        if pieces[0].after is None:
            self.top(pieces[0], trace)
            return
        is_entry = routine is self.unit.entry
        for piece in pieces:
            assert piece.after is not None
            is_certain = piece is pieces[-1] and not is_entry
            with nullcontext() if is_certain else self.text.block(f"if {RETURN}[0] == {piece.label}"):
                self.line(f"{row(['_', *self.ambient, *piece.live])} = {RETURN}")
                self.line(f"{piece.after.target} = result")
                self.block(piece.body, trace)
        if is_entry:
            self.solve(ast.Name("result", ast.Load()), trace)

    def top(self, piece: Piece, trace: Trace) -> None:
        for name in piece.live:
            self.line(f"{name} = nd_unbound")
        self.block(piece.body, trace)
